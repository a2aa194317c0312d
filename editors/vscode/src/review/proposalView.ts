/** Shows changes that await permission, in their files and as diffs, without changing the files. */
import * as path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import { isNotebook } from "../editor/cells";
import { applyEdits, canonicalUri, findDocument, readFromDisk } from "../editor/documents";
import type { FilePreview, HunkPreview, PermissionPrompt } from "../protocol";
import { count, escapeMarkup, lines } from "../text";
import { HunkDecorations, isInDiff } from "./decorations";
import type { PlacedHunk } from "./placement";
import { type Proposals, fileIn, hunksOf } from "./proposals";
import { VirtualDocuments, fileOf } from "./virtualDocuments";

/** An editor is not scrolled until the user has stopped typing in it for this long. */
const TYPING_MS = 1500;
const ALL_FILES = "Proposed by Perch";
const OPERATIONS = { move: "move", copy: "copy", delete: "deletion", mkdir: "folder" };

function editorOf(uri: string): vscode.TextEditor | undefined {
  const wanted = canonicalUri(uri);
  return [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors].find(
    (editor) => editor && !isInDiff(editor) && String(editor.document.uri) === wanted,
  );
}

/** Returns whether opening the file is harmless. One that isn't UTF-8 is editable only if closed. */
async function mayOpen(uri: string): Promise<boolean> {
  if (isNotebook(uri)) return false; // its proposals are shown as a diff of its cells
  if (findDocument(uri)) return true;
  const text = await readFromDisk(uri);
  if (text === undefined || text.includes("\ufffd") || text.includes("\0")) return false;
  return new Set(text.match(/\r\n?|\n/g)).size <= 1; // a save would unify mixed line endings
}

function describe({ oldText, newText, collides }: PlacedHunk): string {
  if (collides) return "$(warning) You have changed these lines, so this can't be applied";
  const [old, now] = [oldText, newText].map((text) => count(lines(text).length, "line"));
  if (!oldText) return `Adds ${now}`;
  return newText ? `Replaces ${old}` : `Removes ${old}`;
}

function allowTitle({ files = [] }: PermissionPrompt, taken: number, all: number): string {
  const where = files.length > 1 ? ` in ${files.length} files` : "";
  return all > 1 ? `Allow ${taken} of ${all} hunks${where}` : "Allow";
}

export class ProposalView implements vscode.CodeLensProvider, vscode.Disposable {
  readonly onDidChangeCodeLenses: vscode.Event<void>;
  private readonly decorations = new HunkDecorations("removed", (document) => this.drawn(document));
  private readonly before = new VirtualDocuments("perch-present", (uri) =>
    this.proposals.originalText(uri.query, fileOf(uri)),
  );
  private readonly after = new VirtualDocuments("perch-proposed", (uri) => this.textAfter(uri));
  private readonly listeners: vscode.Disposable[];
  private typedAt = 0;

  constructor(private readonly proposals: Proposals) {
    this.onDidChangeCodeLenses = proposals.onChange;
    this.listeners = [
      vscode.languages.registerCodeLensProvider({ scheme: "file" }, this),
      proposals.onChange(() => {
        this.closeAnswered();
        this.after.refresh();
        this.decorations.draw();
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document === vscode.window.activeTextEditor?.document && document.isDirty) {
          this.typedAt = Date.now();
        }
        const isProposed = proposals.waiting.some((one) => fileIn(one, String(document.uri)));
        if (isProposed) this.decorations.draw();
      }),
    ];
  }

  /**
   * Brings a new proposal into view, and leaves the keyboard where it is. Unless the panel has the
   * keyboard, a file opens beside the active editor, since a tab in front of it would catch typing.
   */
  async announce(promptId: string, panelHasFocus: boolean): Promise<void> {
    const files = this.proposals.find(promptId)?.files ?? [];
    const file = files.find((one) => editorOf(one.uri)) ?? files[0];
    if (!file) return;
    const isTyping = () => Date.now() - this.typedAt < TYPING_MS;
    while (!panelHasFocus && editorOf(file.uri) === vscode.window.activeTextEditor && isTyping()) {
      await pause(TYPING_MS);
    }
    const isInUse = vscode.window.state.focused && vscode.window.tabGroups.activeTabGroup.activeTab;
    const viewColumn = isInUse && !panelHasFocus ? vscode.ViewColumn.Beside : undefined;
    await this.show(promptId, file.uri, { preserveFocus: true, viewColumn });
  }

  /** Shows a file's part of a proposal: in the file, or as a diff if that can't be opened. */
  async show(promptId: string, uri: string, options: vscode.TextDocumentShowOptions = {}) {
    const file = fileIn(this.proposals.find(promptId), uri);
    if (!file) return;
    if (!(await mayOpen(uri))) {
      if (file.hunks.length) await this.compare(promptId, uri, options);
      return;
    }
    const editor =
      (options.preserveFocus && editorOf(uri)) ||
      (await vscode.window.showTextDocument(vscode.Uri.parse(uri), options));
    this.scrollToProposal(editor);
  }

  /** Scrolls to the editor's first proposed hunk unless one is in view. Returns whether it did. */
  scrollToProposal(editor: vscode.TextEditor): boolean {
    const proposal = isInDiff(editor) ? undefined : this.proposals.inDocument(editor.document);
    if (!proposal) return false;
    const last = editor.document.lineCount - 1;
    const starts = proposal.hunks.map(({ range }) => Math.min(range.start.line, last));
    const [first = 0] = starts;
    const isInView = (line: number) =>
      editor.visibleRanges.some(({ start, end }) => start.line <= line && line <= end.line);
    if (isInView(first) || starts.some(isInView)) return false;
    editor.revealRange(new vscode.Range(first, 0, first, 0), vscode.TextEditorRevealType.AtTop);
    return true;
  }

  /** Opens a diff of one file of a proposal, or of all its files. */
  async compare(promptId: string, uri?: string, options?: vscode.TextDocumentShowOptions) {
    const sides = (file: string) => [this.before, this.after].map((one) => one.uri(file, promptId));
    if (uri) {
      const title = `${path.basename(vscode.Uri.parse(uri).fsPath)} (proposed by Perch)`;
      await vscode.commands.executeCommand("vscode.diff", ...sides(uri), title, options);
    } else {
      const files = this.proposals.find(promptId)?.files ?? [];
      const rows = files.map((file) => [vscode.Uri.parse(file.uri), ...sides(file.uri)]);
      await vscode.commands.executeCommand("vscode.changes", ALL_FILES, rows);
    }
    this.closeAnswered();
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const proposal = this.proposals.inDocument(document);
    if (!proposal) return [];
    const { prompt, file, hunks } = proposal;
    const { promptId } = prompt;
    const named = this.after.uri(file.uri, promptId);
    const lens = (line: number, title: string, command?: string, ...args: unknown[]) =>
      new vscode.CodeLens(document.validateRange(new vscode.Range(line, 0, line, 0)), {
        title,
        command: command ? `perch.proposal.${command}` : "",
        arguments: args,
      });
    if (!hunks.length) {
      return [
        lens(0, `Allow ${operation(file)}`, "allow", named),
        lens(0, "Reject", "reject", named),
      ];
    }
    const all = hunksOf(prompt);
    const taken = this.proposals.selected(promptId, all).map((hunk) => hunk.hunkId);
    return hunks.flatMap((hunk) => {
      // On its own line, an insertion's lenses would lie below its block.
      const line = Math.max(0, hunk.range.start.line - (hunk.oldText ? 0 : 1));
      const skip = taken.includes(hunk.hunkId) ? "Skip this hunk" : "Take this hunk";
      return [
        lens(line, describe(hunk)),
        lens(line, allowTitle(prompt, taken.length, all.length), "allow", named),
        ...(all.length > 1 ? [lens(line, skip, "skip", promptId, hunk.hunkId)] : []),
        lens(line, all.length > 1 ? "Reject all" : "Reject", "reject", named),
        lens(line, "Compare", "compare", promptId, file.uri),
      ];
    });
  }

  private drawn(document: vscode.TextDocument): HunkPreview[] {
    const proposal = this.proposals.inDocument(document);
    if (!proposal) return [];
    const { prompt, file, hunks } = proposal;
    if (file.change !== "delete") return this.proposals.selected(prompt.promptId, hunks);
    const at = (line: number) => ({ line, character: 0 });
    const range = { start: at(0), end: at(document.lineCount) };
    return [{ hunkId: "", range, oldText: "", newText: "", oldParts: [], newParts: [] }];
  }

  private async textAfter(uri: vscode.Uri): Promise<string> {
    const file = fileIn(this.proposals.find(uri.query), fileOf(uri));
    if (!file || file.change === "delete") return "";
    const text = await this.proposals.originalText(uri.query, file.uri);
    return applyEdits(text, this.proposals.selected(uri.query, file.hunks));
  }

  private closeAnswered(): void {
    this.before.closeObsolete((uri) => !this.proposals.find(uri.query));
    if (this.proposals.waiting.length) return;
    // The stable API has no type for this kind of tab.
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const stale = tabs.filter((tab) => tab.label.startsWith(ALL_FILES));
    if (stale.length) vscode.window.tabGroups.close(stale, true).then(undefined, () => undefined);
  }

  dispose(): void {
    vscode.Disposable.from(this.decorations, this.before, this.after, ...this.listeners).dispose();
  }
}

function operation({ change, destination }: FilePreview): string {
  if (change === "edit" || change === "create") return "this change";
  return escapeMarkup(
    `the ${OPERATIONS[change]} ${destination ? `to ${destination}` : "of this file"}`,
  );
}
