/**
 * Decorates hunks in the editor. An extension can't add lines to an editor, so the side of the diff
 * that isn't in the buffer is shown as ghost text: between the words that differ, or else at the
 * ends of the lines.
 */
import * as vscode from "vscode";
import { toEditor } from "../editor/documents";
import type { HunkPreview } from "../protocol";
import { lines, escapeControls } from "../text";

const MAX_GHOST_CHARACTERS = 240;
const MAX_HOVER_LINES = 200;

type Side = "inserted" | "removed";

function createDecorationTypes(side: Side) {
  const color = (name: string) => new vscode.ThemeColor(name);
  const make = vscode.window.createTextEditorDecorationType;
  const other = side === "inserted" ? "removed" : "inserted";
  const strike = (of: Side) => (of === "removed" ? "line-through" : undefined);
  const rangeBehavior = vscode.DecorationRangeBehavior.ClosedClosed;
  return {
    lines: make({
      isWholeLine: true,
      backgroundColor: color(`diffEditor.${side}LineBackground`),
      // High-contrast themes have no backgrounds for diffs.
      borderColor: color(`editorGutter.${side === "inserted" ? "added" : "deleted"}Background`),
      borderStyle: "solid",
      borderWidth: "0 0 0 2px",
      overviewRulerColor: color(
        `editorOverviewRuler.${side === "inserted" ? "added" : "deleted"}Foreground`,
      ),
      overviewRulerLane: vscode.OverviewRulerLane.Left,
    }),
    words: make({
      rangeBehavior,
      backgroundColor: color(`diffEditor.${side}TextBackground`),
      textDecoration: strike(side),
    }),
    /** A dashed border above a line, where the other side's lines would be. */
    gaps: make({
      isWholeLine: true,
      borderColor: color(`editorGutter.${other === "inserted" ? "added" : "deleted"}Background`),
      borderStyle: "dashed",
      borderWidth: "1px 0 0 0",
    }),
    ghosts: make({
      rangeBehavior,
      after: {
        color: color("editor.foreground"),
        fontStyle: "italic",
        backgroundColor: color(`diffEditor.${other}TextBackground`),
        textDecoration: strike(other),
      },
    }),
  };
}

type DecorationName = keyof ReturnType<typeof createDecorationTypes>;
type Decorations = Record<DecorationName, vscode.DecorationOptions[]>;

function hover({ oldText, newText }: HunkPreview): vscode.MarkdownString {
  const signed = (sign: string, text: string) => lines(text).map((line) => sign + line);
  const rows = [...signed("- ", oldText), ...signed("+ ", newText)];
  // Each row starts with a sign, so none can close the code fence.
  const shown = rows.slice(0, MAX_HOVER_LINES).map(escapeControls).join("\n");
  return new vscode.MarkdownString(`\`\`\`diff\n${shown}\n\`\`\``);
}

function ghostText(at: vscode.Position, text: string, margin?: string): vscode.DecorationOptions {
  const cut = text.length > MAX_GHOST_CHARACTERS ? `${text.slice(0, MAX_GHOST_CHARACTERS)}…` : text;
  const contentText = escapeControls(cut).replace(/\s/g, "\u00a0");
  return { range: new vscode.Range(at, at), renderOptions: { after: { contentText, margin } } };
}

export class HunkDecorations implements vscode.Disposable {
  private readonly types;

  /** `side` is the side of the diff that is in the buffer. */
  constructor(private readonly side: Side) {
    this.types = createDecorationTypes(side);
  }

  draw(editor: vscode.TextEditor, hunks: HunkPreview[]): void {
    const decorations: Decorations = { lines: [], words: [], gaps: [], ghosts: [] };
    for (const hunk of hunks) this.add(decorations, editor.document, hunk);
    for (const [name, type] of Object.entries(this.types)) {
      editor.setDecorations(type, decorations[name as DecorationName]);
    }
  }

  private add(decorations: Decorations, document: vscode.TextDocument, hunk: HunkPreview): void {
    const holdsNew = this.side === "inserted";
    const [own, other] = holdsNew ? [hunk.newParts, hunk.oldParts] : [hunk.oldParts, hunk.newParts];
    const absent = lines(holdsNew ? hunk.oldText : hunk.newText);
    const range = document.validateRange(toEditor(hunk.range));
    const first = range.start.line;
    const last = Math.max(first, range.end.line - (range.end.character ? 0 : 1));
    const span = new vscode.Range(first, 0, last, document.lineAt(last).text.length);
    const hoverMessage = absent.length ? hover(hunk) : undefined;
    decorations[range.isEmpty ? "gaps" : "lines"].push({ range: span, hoverMessage });

    const start = document.offsetAt(range.start);
    const at = (offset: number) => document.positionAt(start + offset);
    const isCurrent = own.length > 0 && own.join("") === document.getText(range);
    const ownChanges = changedParts(isCurrent ? own : []);
    const otherChanges = changedParts(other);
    for (const { offset, text } of ownChanges) {
      decorations.words.push({ range: new vscode.Range(at(offset), at(offset + text.length)) });
    }
    if (isCurrent && [...ownChanges, ...otherChanges].every(({ text }) => !text.includes("\n"))) {
      for (const { shared, text } of otherChanges) {
        // Where text is both removed and inserted, the removed text comes first.
        const passed = ownChanges.filter((run) => run.shared < shared + (holdsNew ? 0 : 1));
        const offset = passed.reduce((sum, run) => sum + run.text.length, shared);
        decorations.ghosts.push(ghostText(at(offset), text));
      }
      return;
    }
    // Put one ghost line after each buffer line. The last buffer line gets all the rest.
    const top = range.isEmpty ? Math.max(0, first - 1) : first;
    const bottom = range.isEmpty ? top : last;
    for (let line = top; line <= bottom && line - top < absent.length; line++) {
      const texts = absent.slice(line - top, line === bottom ? undefined : line - top + 1);
      const text = texts.map((one) => one.trim()).join(" ⏎ ") || "⏎";
      decorations.ghosts.push(ghostText(document.lineAt(line).range.end, text, "0 0 0 3ch"));
    }
  }

  dispose(): void {
    for (const type of Object.values(this.types)) type.dispose();
  }
}

/**
 * Returns the changed (odd-numbered) parts. Each has the length of all the text before it
 * (`offset`), and of the unchanged text before it (`shared`).
 */
function changedParts(parts: string[]) {
  let [offset, shared] = [0, 0];
  return parts.flatMap((text, index) => {
    const run = { offset, shared, text };
    offset += text.length;
    if (index % 2 === 0) shared += text.length;
    return index % 2 ? [run] : [];
  });
}
