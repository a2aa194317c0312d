/** Registers the commands that accept, reject and go to hunks, and that explain a line. */
import * as vscode from "vscode";
import { canonicalUri, findDocument, reveal } from "../editor/documents";
import { cellOf } from "../editor/notebooks";
import { selectedPlace } from "../editor/selection";
import type { Scope } from "../messages";
import type { Services } from "../services";
import type { AcceptParams, RejectParams } from "../protocol";
import { registerCommands } from "../ui";
import { showOrigin } from "./origin";
import { type PendingChanges, lineHunks } from "./pending";
import { type Proposals, fileIn } from "./proposals";
import { fileOf } from "./virtualDocuments";

/** Returns the file that a command is for. A title button passes its URI; a key binding doesn't. */
function targetFile(uri?: vscode.Uri): string {
  const found = uri ?? vscode.window.activeTextEditor?.document.uri;
  if (!found) throw new Error("Open one of the changed files first.");
  return fileOf(found);
}

async function hunkAtCursor(pending: PendingChanges): Promise<AcceptParams> {
  const uri = targetFile();
  const editor = vscode.window.activeTextEditor;
  const line = editor?.selection.active.line ?? 0;
  const isCell = editor && cellOf(editor.document);
  const file = isCell ? pending.inDocument(editor.document) : await pending.fetchFile(uri);
  const hunk =
    lineHunks(file).find(({ range: { start, end } }) =>
      // A deletion lies between two lines, and the cursor may be on either.
      start.line === end.line
        ? line === start.line || line === start.line - 1
        : start.line <= line && line < end.line + (end.character ? 1 : 0),
    ) ?? file?.hunks.find((one) => one.whole);
  if (!hunk) throw new Error("There is no hunk at the cursor. Go to the next one first.");
  return { uri, hunkId: hunk.hunkId };
}

/** Returns where the hunks are: those that wait for permission if any do, else the pending ones. */
function hunkPlaces({ pending, proposals }: Services) {
  const proposed = proposals.waiting.flatMap(({ promptId, files = [] }) =>
    files.flatMap(({ uri, hunks }) => {
      const document = findDocument(uri);
      const placed = (document && proposals.inDocument(document)?.hunks) ?? hunks;
      return placed.map(({ range }) => ({
        uri: canonicalUri(uri),
        line: range.start.line,
        promptId,
      }));
    }),
  );
  if (proposed.length) return proposed;
  return [...pending.files].flatMap(([uri, file]) =>
    lineHunks(file).map(({ range }) => ({ uri, line: range.start.line, promptId: undefined })),
  );
}

async function goToHunk(services: Services, by: 1 | -1): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const uri = editor ? fileOf(editor.document.uri) : "";
  const here = { uri, line: editor?.selection.active.line ?? 0 };
  const order = (a: typeof here, b: typeof here) =>
    by * (a.uri.localeCompare(b.uri) || a.line - b.line);
  const places = hunkPlaces(services).sort(order);
  const next = places.find((place) => order(place, here) > 0) ?? places[0];
  if (next?.promptId) {
    const selection = new vscode.Range(next.line, 0, next.line, 0);
    return services.proposalView.show(next.promptId, next.uri, { selection });
  }
  // A moved or deleted file has no lines to go to.
  if (next) await reveal(next.uri, next.line + 1);
  else services.reviewPage.open();
}

/** Returns the id of the prompt that would change a file. A diff's URI has it as its query. */
function promptIdFor(proposals: Proposals, uri?: vscode.Uri): string {
  const wanted = (uri ?? vscode.window.activeTextEditor?.document.uri)?.query;
  const file = targetFile(uri);
  const prompt = wanted
    ? proposals.find(wanted)
    : proposals.waiting.find((one) => fileIn(one, file));
  if (!prompt) throw new Error("No edit of this file is waiting for permission.");
  return prompt.promptId;
}

export function reviewCommands(services: Services): vscode.Disposable {
  const { server, pending, proposals, proposalView, reviewPage } = services;
  return registerCommands({
    "perch.hunk.accept": async (given?: AcceptParams) =>
      pending.decide("accept", given ?? (await hunkAtCursor(pending))),
    "perch.hunk.reject": async (given?: RejectParams) =>
      pending.decide("reject", given ?? (await hunkAtCursor(pending))),
    "perch.hunk.undoReject": () => pending.undoReject(),
    "perch.hunk.rejectWithReason": async (given?: AcceptParams) => {
      const hunk = given ?? (await hunkAtCursor(pending));
      const question = {
        title: "Reject this hunk",
        prompt: "Say why. The model is told, and Perch may learn from it.",
      };
      const feedback = await vscode.window.showInputBox(question);
      if (feedback !== undefined) await pending.decide("reject", { ...hunk, feedback });
    },
    "perch.hunk.next": () => goToHunk(services, 1),
    "perch.hunk.previous": () => goToHunk(services, -1),
    "perch.file.accept": (uri?: vscode.Uri) => pending.decide("accept", { uri: targetFile(uri) }),
    "perch.file.reject": (uri?: vscode.Uri) => pending.decide("reject", { uri: targetFile(uri) }),
    "perch.file.compare": (uri?: vscode.Uri) => pending.compare(targetFile(uri)),
    "perch.all.review": (scope?: Scope) =>
      reviewPage.open({ chatId: scope?.chatId, turnId: scope?.turnId }), // a menu passes a URI
    "perch.all.accept": () => pending.decide("accept", {}),
    "perch.all.reject": () => pending.decide("reject", {}),
    "perch.line.why": () => {
      const { uri, range } = selectedPlace();
      return showOrigin(server, { uri, line: range.start.line });
    },
    "perch.proposal.allow": async (uri?: vscode.Uri) => {
      // A key must not allow what is out of sight, so its first press scrolls there.
      const editor = vscode.window.activeTextEditor;
      if (!uri && editor && proposalView.scrollToProposal(editor)) return;
      await proposals.answer(promptIdFor(proposals, uri), { decision: "allowOnce" });
    },
    "perch.proposal.reject": (uri?: vscode.Uri) =>
      proposals.answer(promptIdFor(proposals, uri), { decision: "reject" }),
    "perch.proposal.skip": (promptId: string, hunkId: string) =>
      proposals.toggle(promptId, [hunkId]),
    "perch.proposal.compare": (promptId: string, uri: string) =>
      proposalView.compare(promptId, uri),
  });
}
