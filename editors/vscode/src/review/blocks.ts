/**
 * Shows lines that aren't in the buffer, in blocks between its lines. Each is a comment thread,
 * the only thing in VS Code's stable API that opens a gap in an editor.
 */
import * as vscode from "vscode";
import { anchorAbove } from "../editor/ranges";
import { escapeControls, escapeMarkup } from "../text";

export type Side = "inserted" | "removed";

export interface Block {
  id: string;
  /** The line that it lies above. */
  line: number;
  title: string;
  side: Side;
  lines: string[];
}

/** A thread is slow to lay out, so one appears only once it is this near to the viewport. */
const NEAR_LINES = 100;

/**
 * Returns the lines as highlighted code on their side's colour. Of the HTML that VS Code allows,
 * only an icon's span is a box with a background. The empty table hides the blank lines that
 * Markdown needs, and the browser moves the code out of it.
 */
export function codeBlock(side: Side, lines: string[], language: string): vscode.MarkdownString {
  const code = lines.map(escapeControls).join("\n");
  const fence = (code.match(/`{3,}/g) ?? []).reduce((a, b) => (a.length > b.length ? a : b), "``");
  const colour = `background-color:var(--vscode-diffEditor-${side}LineBackground);`;
  const markdown = new vscode.MarkdownString(
    `<div><span class="codicon codicon-none" style="${colour}"><div align="left"><small><table>` +
      `\n\n${fence}\`${language}\n${code}\n${fence}\`\n\n` +
      "</table></small></div></span></div>",
  );
  markdown.supportHtml = true;
  return markdown;
}

export class Blocks implements vscode.Disposable {
  private readonly controller: vscode.CommentController;
  private threads = new Map<string, vscode.CommentThread>();

  constructor(id: string, label: string) {
    this.controller = vscode.comments.createCommentController(id, label);
  }

  /** Shows these blocks and no others. An unchanged one keeps its thread, so it doesn't flicker. */
  show(byEditor: Map<vscode.TextEditor, Block[]>): void {
    const old = this.threads;
    this.threads = new Map();
    for (const [{ document, visibleRanges }, blocks] of byEditor) {
      const top = (visibleRanges[0]?.start.line ?? 0) - NEAR_LINES;
      const bottom = (visibleRanges.at(-1)?.end.line ?? 0) + NEAR_LINES;
      for (const block of blocks) {
        const { id, line, title, lines } = block;
        const key = JSON.stringify([String(document.uri), id, line === 0, title, lines]);
        const range = anchorAbove(line);
        const known = this.threads.get(key) ?? old.get(key);
        if (known && range && known.range.end.line !== range.end.line) known.range = range;
        if (known) this.threads.set(key, known);
        else if (top <= line && line <= bottom) {
          this.threads.set(key, this.create(document, range, block));
        }
      }
    }
    for (const [key, thread] of old) if (!this.threads.has(key)) thread.dispose();
  }

  private create(document: vscode.TextDocument, range: vscode.Range | undefined, block: Block) {
    const comment: vscode.Comment = {
      author: { name: block.side === "removed" ? "Old" : "New" },
      body: codeBlock(block.side, block.lines, document.languageId),
      mode: vscode.CommentMode.Preview,
    };
    const thread = this.controller.createCommentThread(document.uri, range as vscode.Range, [
      comment,
    ]);
    thread.label = escapeMarkup(block.title);
    thread.canReply = false;
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    return thread;
  }

  dispose(): void {
    this.controller.dispose();
  }
}
