/** Provides the code lenses of pending hunks: their owners, and the choices about them. */
import * as vscode from "vscode";
import type { Connection } from "../server/connection";
import type { PendingFile, PendingHunk } from "../protocol";
import { describeWhole, obstacle } from "../reviewText";
import { escapeMarkup, oneLine } from "../text";
import type { PendingChanges } from "./pending";

function lensesOf(document: vscode.TextDocument, file: PendingFile, hunk: PendingHunk) {
  const which = { uri: file.uri, hunkId: hunk.hunkId };
  const lens = (line: number, title: string, command = "", argument?: unknown, tooltip?: string) =>
    new vscode.CodeLens(document.validateRange(new vscode.Range(line, 0, line, 0)), {
      title,
      command,
      tooltip,
      arguments: [argument],
    });
  const top = hunk.whole ? 0 : hunk.range.start.line;
  const lenses = [
    ...(hunk.whole ? [lens(top, escapeMarkup(describeWhole(file)))] : []),
    lens(top, "Accept", "perch.hunk.accept", which),
    lens(top, "Reject", "perch.hunk.reject", which),
    lens(top, "Say why…", "perch.hunk.rejectWithReason", which),
    lens(top, "Compare", "perch.file.compare", vscode.Uri.parse(file.uri)),
  ];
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

export function showLenses(server: Connection, pending: PendingChanges): vscode.Disposable {
  server.middleware.provideCodeLenses = () => []; // the server's own have only Accept and Reject
  return vscode.languages.registerCodeLensProvider([{ scheme: "file" }], {
    onDidChangeCodeLenses: pending.onChange,
    provideCodeLenses(document) {
      const file = pending.inDocument(document);
      return file?.hunks.flatMap((hunk) => lensesOf(document, file, hunk));
    },
  });
}
