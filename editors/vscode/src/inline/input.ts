/** Asks for text in a box between a file's lines. The box is a comment that is being edited. */
import * as vscode from "vscode";
import { canonicalUri, toEditor } from "../editor/documents";
import { adjustRange, anchorAbove, lineSpan, toLines } from "../editor/ranges";
import type { Place } from "../editor/selection";
import type { Range } from "../protocol";
import { escapeMarkup } from "../text";
import { registerCommands, waitUntil } from "../ui";

const HINT = "Enter confirms · Shift+Enter starts a new line · Esc cancels";
const BOX_MS = 2000;

export interface Entered extends Place {
  text: string;
}

interface Box extends Place {
  thread: vscode.CommentThread;
  resolve(entered?: Entered): void;
}

export class InlineInput implements vscode.Disposable {
  private box?: Box;
  private isOpening = false;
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
      const state = this.box?.thread.collapsibleState;
      if (!this.isOpening && state === vscode.CommentThreadCollapsibleState.Collapsed) this.close();
    }),
  );

  /** Returns the text and where its lines are by then, or undefined if the user cancels. */
  async ask(place: Place, title: string, value = ""): Promise<Entered | undefined> {
    const uri = canonicalUri(place.uri);
    const editor = await showFile(uri);
    this.close();
    deselect(editor, place.range);
    // If the first lines are scrolled out of view, the box goes at the top of those in view.
    const [first, last] = lineSpan(place.range);
    const top = editor.visibleRanges[0]?.start.line ?? 0;
    const line = first < top && top < last ? top + 1 : first;
    const anchor = anchorAbove(line);
    const thread = this.controller.createCommentThread(
      editor.document.uri,
      anchor as vscode.Range,
      [{ author: { name: HINT }, body: value, mode: vscode.CommentMode.Editing }],
    );
    thread.label = escapeMarkup(title);
    thread.canReply = false;
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Collapsed;
    const entered = new Promise<Entered | undefined>((resolve) => {
      this.box = { uri, range: place.range, thread, resolve };
    });
    this.draw();
    void this.focus(thread).then(() => {
      const around = new vscode.Range(Math.max(0, line - 1), 0, line, 0);
      if (thread === this.box?.thread) editor.revealRange(around);
    });
    return entered;
  }

  /** Expands the thread once its text box exists, which is how the stable API can focus that. */
  private async focus(thread: vscode.CommentThread): Promise<void> {
    const boxes = () =>
      vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === "comment");
    const before = boxes();
    const exists = () => boxes().some((one) => !before.includes(one));
    this.isOpening = true;
    await waitUntil(vscode.workspace.onDidOpenTextDocument, exists, BOX_MS);
    if (thread !== this.box?.thread) return;
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    this.isOpening = false;
    const hasFocus = () => vscode.window.activeTextEditor?.document.uri.scheme === "comment";
    await waitUntil(vscode.window.onDidChangeActiveTextEditor, hasFocus, BOX_MS);
  }

  /** Closes the box, and gives the keyboard back to its file. */
  private async finish(text?: string): Promise<void> {
    const { box } = this;
    if (!box) return;
    const focusing = vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
    this.close(text === undefined ? undefined : { uri: box.uri, range: box.range, text });
    await focusing;
  }

  private close(entered?: Entered): void {
    this.box?.thread.dispose();
    this.box?.resolve(entered);
    this.box = undefined;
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
