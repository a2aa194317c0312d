/** Shows an inline edit above its lines: the new lines as they stream, or its answer or error. */
import * as vscode from "vscode";
import { findDocument, toEditor } from "../editor/documents";
import { anchorAbove, toLines } from "../editor/ranges";
import { codeBlock } from "../review/blocks";
import { capitalize, escapeMarkup, lines, oneLine } from "../text";
import { setPathsContext } from "../ui";
import { type InlineEdit, type InlineEdits, isShown } from "./edits";

/** A thread is slow to lay out, so a stream is drawn at most this often. */
const FRAME_MS = 80;
/** A longer preview would push away the lines where the user may be typing. */
const MAX_PREVIEW_LINES = 8;

interface Drawn {
  thread: vscode.CommentThread;
  /** VS Code draws a comment in place only if it is the same object. */
  comment: vscode.Comment;
  line: number;
  content?: string;
}

function title({ status, instruction }: InlineEdit): string {
  const state = status === "working" ? "Editing" : capitalize(status);
  return escapeMarkup(instruction ? `${state}: ${oneLine(instruction)}` : state);
}

function body({ uri, status, preview, text }: InlineEdit): string | vscode.MarkdownString {
  if (status === "working") {
    const latest = lines(preview ?? "").slice(-MAX_PREVIEW_LINES);
    const language = findDocument(uri)?.languageId ?? "";
    return latest.length ? codeBlock("inserted", latest, language) : "Working…";
  }
  if (!text) return "Nothing was changed.";
  // An image would be loaded from an address that the model chose.
  return status === "answered"
    ? new vscode.MarkdownString(text.replaceAll("![", "!\u200b["))
    : text;
}

export class InlinePreview implements vscode.Disposable {
  private readonly controller = vscode.comments.createCommentController(
    "perch.inline",
    "Perch's inline edits",
  );
  private readonly highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.inactiveSelectionBackground"),
  });
  /** By chat id. */
  private readonly drawn = new Map<string, Drawn>();
  private readonly listeners: vscode.Disposable[];
  private timer?: NodeJS.Timeout;

  constructor(private readonly edits: InlineEdits) {
    const schedule = () => (this.timer ??= setTimeout(() => this.draw(), FRAME_MS));
    this.listeners = [
      edits.onChange(schedule),
      vscode.window.onDidChangeVisibleTextEditors(schedule),
    ];
  }

  chatIdOf(thread: unknown): string | undefined {
    return [...this.drawn].find(([, one]) => one.thread === thread)?.[0];
  }

  private draw(): void {
    this.timer = undefined;
    const shown = [...this.edits.all.values()].filter(isShown);
    for (const [chatId, { thread, line }] of this.drawn) {
      const edit = shown.find((one) => one.chatId === chatId);
      // A thread above the first line has no range, and can't gain or lose one.
      if (edit && (line === 0) === (edit.range.start.line === 0)) continue;
      thread.dispose();
      this.drawn.delete(chatId);
    }
    for (const edit of shown) this.drawThread(edit);
    const replacing = shown.filter(
      (one) => one.status === "working" && !toEditor(one.range).isEmpty,
    );
    for (const editor of vscode.window.visibleTextEditors) {
      const here = replacing.filter(({ uri }) => uri === String(editor.document.uri));
      editor.setDecorations(
        this.highlight,
        here.map(({ range }) => toLines(range)),
      );
    }
    setPathsContext(
      "inlinePaths",
      shown.map(({ uri }) => uri),
    );
  }

  private drawThread(edit: InlineEdit): void {
    const { line } = edit.range.start;
    const drawn = this.drawn.get(edit.chatId) ?? this.create(edit);
    const { thread, comment } = drawn;
    const anchor = anchorAbove(line);
    if (anchor && drawn.line !== line) thread.range = anchor;
    drawn.line = line;
    const content = JSON.stringify([edit.status, edit.preview, edit.text, edit.instruction]);
    if (content === drawn.content) return;
    drawn.content = content;
    thread.label = title(edit);
    thread.contextValue = edit.status;
    comment.body = body(edit);
    thread.comments = [comment];
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
  }

  private create(edit: InlineEdit): Drawn {
    const { line } = edit.range.start;
    const comment = { author: { name: "Perch" }, body: "", mode: vscode.CommentMode.Preview };
    const [uri, anchor] = [vscode.Uri.parse(edit.uri), anchorAbove(line) as vscode.Range];
    const thread = this.controller.createCommentThread(uri, anchor, [comment]);
    thread.canReply = false;
    const drawn = { thread, comment, line };
    this.drawn.set(edit.chatId, drawn);
    return drawn;
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.listeners, this.highlight, this.controller).dispose();
  }
}
