/** Provides the code lenses of pending hunks: their owners, and the choices about them. */
import * as vscode from "vscode";
import { fromText } from "../editor/cells";
import type { PendingFile, PendingHunk } from "../protocol";
import { describeWhole, obstacle } from "../reviewText";
import type { Services } from "../services";
import { count, escapeMarkup, lines, oneLine } from "../text";

function lensesOf(
  document: vscode.TextDocument,
  file: PendingFile,
  hunk: PendingHunk,
  isInline: boolean,
) {
  const which = { uri: file.uri, hunkId: hunk.hunkId };
  const lens = (line: number, title: string, command = "", argument?: unknown, tooltip?: string) =>
    new vscode.CodeLens(document.validateRange(new vscode.Range(line, 0, line, 0)), {
      title,
      command,
      tooltip,
      arguments: [argument],
    });
  const top = hunk.whole ? 0 : hunk.range.start.line;
  const uri = vscode.Uri.parse(file.uri);
  // VS Code shows no block between a cell's lines, so this lens leads to the old side.
  const old = hunk.cell === undefined ? "" : hunk.oldText;
  const verb = hunk.newText ? "Replaced" : "Removed";
  const what = fromText(old)[0]?.start === 0 ? "a cell" : count(lines(old).length, "line");
  const lenses = [
    ...(old ? [lens(top, `${verb} ${what}`, "perch.file.compare", uri, old)] : []),
    ...(hunk.whole && hunk.cell === undefined
      ? [lens(top, escapeMarkup(describeWhole(file)))]
      : []),
    lens(top, "Accept", "perch.hunk.accept", which),
    lens(top, "Reject", "perch.hunk.reject", which),
    lens(top, "Say why…", "perch.hunk.rejectWithReason", which),
    lens(top, "Compare", "perch.file.compare", uri),
  ];
  if (isInline) {
    lenses.push(
      lens(top, "Refine…", "perch.inline.refine", hunk.chatId, "Say what else to change"),
      lens(top, "Open in chat", "perch.inline.openChat", hunk.chatId),
    );
  }
  if (!hunk.whole && hunk.cell === undefined) {
    const place = { uri: file.uri, range: hunk.range };
    lenses.push(lens(top, "Note…", "perch.note.addToHunk", place, "Leave a note for Perch"));
  }
  if (hunk.owner) {
    const turn = { chatId: hunk.chatId, turnId: hunk.turnId };
    const owner = escapeMarkup(oneLine(hunk.owner, 60));
    lenses.push(lens(top, owner, "perch.all.review", turn, "Review this turn's changes"));
  }
  if (hunk.caution) lenses.push(lens(top, `$(warning) ${escapeMarkup(hunk.caution)}`));
  const [conflict] = hunk.conflicts ?? [];
  if (conflict === undefined) return lenses;
  const choices = (obstacle(hunk)?.choices ?? []).map(({ label, detail, onConflict }) =>
    lens(conflict, label, "perch.hunk.reject", { ...which, onConflict }, detail),
  );
  return [...lenses, lens(conflict, "$(warning) To reject"), ...choices];
}

export function showLenses({ server, pending, inlineEdits }: Services): vscode.Disposable {
  server.middleware.provideCodeLenses = () => []; // the server's own have only Accept and Reject
  return vscode.languages.registerCodeLensProvider(
    [{ scheme: "file" }, { scheme: "vscode-notebook-cell" }],
    {
      onDidChangeCodeLenses: pending.onChange,
      provideCodeLenses(document) {
        const file = pending.inDocument(document);
        return file?.hunks.flatMap((hunk) =>
          lensesOf(document, file, hunk, inlineEdits.all.has(hunk.chatId)),
        );
      },
    },
  );
}
