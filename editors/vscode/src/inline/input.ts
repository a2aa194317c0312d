/** Asks for text in a box between a file's lines. The box is a comment that is being edited. */
import * as vscode from "vscode";
import { canonicalUri, toEditor } from "../editor/documents";
import { adjustRange, anchorAbove, lineSpan, toLines } from "../editor/ranges";
import type { Place } from "../editor/selection";
import type { Range } from "../protocol";
import { escapeMarkup } from "../text";
import { registerCommands, waitUntil } from "../ui";

const HINT = "Enter confirms, Esc cancels";
const BOX_MS = 10_000;
const { Collapsed, Expanded } = vscode.CommentThreadCollapsibleState;

export interface Entered extends Place {
  text: string;
}

interface Box extends Place {
  thread?: vscode.CommentThread;
  wasExpanded?: boolean;
  resolve(entered?: Entered): void;
}

export class InlineInput implements vscode.Disposable {
  private box?: Box;
  private readonly controller = vscode.comments.createCommentController("perch.input", "Perch");
  private readonly highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.inactiveSelectionBackground"),
  });
  private readonly listeners = vscode.Disposable.from(
    registerCommands({
      "perch.input.confirm": ({ body }: vscode.Comment) => {
        const text = (typeof body === "string" ? body : body.value).trim();
        return text && this.finish(text);
      },
      "perch.input.cancel": () => this.finish(),
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (this.box?.uri !== String(document.uri)) return;
      this.box.range = contentChanges.reduce(adjustRange, this.box.range);
    }),
    // VS Code has no event for a click on the thread's own button, which collapses it.
    vscode.window.onDidChangeTextEditorSelection(() => {
      if (this.box?.wasExpanded && this.box.thread?.collapsibleState === Collapsed) this.close();
    }),
  );

  /** Returns the text and where its lines are by then, or undefined if the user cancels. */
  async ask(place: Place, title: string, value = ""): Promise<Entered | undefined> {
    const uri = canonicalUri(place.uri);
    const editor = await showFile(uri);
    this.close();
    deselect(editor, place.range);
    return new Promise((resolve) => {
      const box: Box = { uri, range: place.range, resolve };
      this.box = box;
      this.draw();
      if (canHoldBox(editor)) void this.showInFile(box, editor, title, value);
      else void this.showInWindow(box, title, value);
    });
  }

  private async showInWindow(box: Box, title: string, value: string): Promise<void> {
    const text = (await vscode.window.showInputBox({ title, value }))?.trim();
    if (box === this.box) this.close(text);
  }

  private async showInFile(box: Box, editor: vscode.TextEditor, title: string, value: string) {
    // If the first lines are scrolled out of view, the box goes at the top of those in view.
    const [first, last] = lineSpan(box.range);
    const top = editor.visibleRanges[0]?.start.line ?? 0;
    const line = first < top && top < last ? top + 1 : first;
    const around = new vscode.Range(Math.max(0, line - 1), 0, line, 0);
    if (!editor.visibleRanges.some((range) => range.contains(around.end)))
      editor.revealRange(around);
    const anchor = anchorAbove(line) as vscode.Range;
    const comment = { author: { name: HINT }, body: value, mode: vscode.CommentMode.Editing };
    const thread = this.controller.createCommentThread(editor.document.uri, anchor, [comment]);
    thread.label = escapeMarkup(title);
    thread.canReply = false;
    thread.collapsibleState = Collapsed;
    box.thread = thread;

    // The stable API can focus the text box only by expanding its thread, once that box exists.
    const before = textBoxes();
    const exists = () => textBoxes().some((one) => !before.includes(one));
    await waitUntil(vscode.workspace.onDidOpenTextDocument, exists, BOX_MS);
    if (box !== this.box) return;
    thread.collapsibleState = Expanded;
    box.wasExpanded = true;
    const hasFocus = () =>
      textBoxes().some((one) => one === vscode.window.activeTextEditor?.document);
    await waitUntil(vscode.window.onDidChangeActiveTextEditor, hasFocus, BOX_MS);
    if (box === this.box) editor.revealRange(around);
  }

  /** Closes the box, and gives the keyboard back to its file. */
  private async finish(text?: string): Promise<void> {
    const focusing = vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
    this.close(text);
    await focusing;
  }

  private close(text?: string): void {
    const { box } = this;
    this.box = undefined;
    box?.thread?.dispose();
    box?.resolve(text ? { uri: box.uri, range: box.range, text } : undefined);
    this.draw();
  }

  private draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const box = this.box?.uri === String(editor.document.uri) ? [this.box] : [];
      editor.setDecorations(
        this.highlight,
        box.map(({ range }) => toLines(range)),
      );
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.listeners, this.highlight, this.controller).dispose();
  }
}

/** Returns whether a thread would show in this editor alone. In several, any may take the focus. */
function canHoldBox({ document }: vscode.TextEditor): boolean {
  const editors = vscode.window.visibleTextEditors.filter((one) => one.document === document);
  const showsComments = vscode.workspace.getConfiguration("comments").get("visible") !== false;
  return editors.length === 1 && showsComments;
}

function textBoxes(): vscode.TextDocument[] {
  return vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === "comment");
}

/** Moves the cursor to the selection's end, so that a stray key doesn't replace the lines. */
function deselect(editor: vscode.TextEditor, range: Range): void {
  if (editor.selection.isEmpty) return;
  const [, last] = lineSpan(range);
  const { end } = toEditor(range);
  const cursor = editor.document.validatePosition(end.line > last ? end.with(last, Infinity) : end);
  editor.selection = new vscode.Selection(cursor, cursor);
}

async function showFile(uri: string): Promise<vscode.TextEditor> {
  const active = vscode.window.activeTextEditor;
  if (active && String(active.document.uri) === uri) return active;
  const shown = vscode.window.visibleTextEditors.find((one) => String(one.document.uri) === uri);
  return vscode.window.showTextDocument(vscode.Uri.parse(uri), { viewColumn: shown?.viewColumn });
}
