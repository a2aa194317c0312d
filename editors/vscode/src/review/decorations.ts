/**
 * Draws hunks in their files. The side that is in the buffer is coloured. The other side is ghost
 * text if only a few words in each line differ, and otherwise a block between the lines.
 */
import * as vscode from "vscode";
import { toEditor } from "../editor/documents";
import type { HunkPreview } from "../protocol";
import { count, lines, escapeControls } from "../text";
import { type Block, Blocks, type Side } from "./blocks";

const MAX_GHOST_CHARACTERS = 40;
const MAX_GHOSTS_IN_A_LINE = 2;

export interface DrawnHunk extends HunkPreview {
  /** Lines to mark, because the user has changed them. */
  conflicts?: number[];
}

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
    ghosts: make({
      rangeBehavior,
      after: {
        color: color("editor.foreground"),
        fontStyle: "italic",
        backgroundColor: color(`diffEditor.${other}TextBackground`),
        textDecoration: strike(other),
      },
    }),
    conflicts: make({
      isWholeLine: true,
      backgroundColor: color("merge.incomingContentBackground"),
      overviewRulerColor: color("editorOverviewRuler.warningForeground"),
      after: {
        contentText: "Conflict: you changed this line",
        color: color("editorWarning.foreground"),
        fontStyle: "italic",
        margin: "0 0 0 3ch",
      },
    }),
  };
}

type DecorationName = keyof ReturnType<typeof createDecorationTypes>;
type Decorations = Record<DecorationName, vscode.DecorationOptions[]>;

/** Returns whether the editor is one side of a diff, which shows both sides already. */
export function isInDiff(editor: vscode.TextEditor): boolean {
  return editor.viewColumn === undefined && editor.document.uri.scheme !== "vscode-notebook-cell";
}

export class HunkDecorations implements vscode.Disposable {
  private readonly types;
  private readonly blocks: Blocks;
  private shown = new Map<vscode.TextEditor, Block[]>();
  private readonly listeners = [
    vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
    vscode.window.onDidChangeTextEditorVisibleRanges(() => this.blocks.show(this.shown)),
  ];

  /** `side` is the side of the diff that is in the buffer. */
  constructor(
    private readonly side: Side,
    private readonly hunksIn: (document: vscode.TextDocument) => DrawnHunk[],
  ) {
    this.types = createDecorationTypes(side);
    this.blocks =
      side === "inserted"
        ? new Blocks("perch.pending", "Lines that Perch removed")
        : new Blocks("perch.proposed", "Lines that Perch proposes");
  }

  draw(): void {
    this.shown = new Map();
    for (const editor of vscode.window.visibleTextEditors) {
      const decorations: Decorations = { lines: [], words: [], ghosts: [], conflicts: [] };
      const hunks = isInDiff(editor) ? [] : this.hunksIn(editor.document);
      const blocks = hunks.flatMap((hunk) => this.add(decorations, editor.document, hunk));
      this.shown.set(editor, blocks);
      for (const [name, type] of Object.entries(this.types)) {
        editor.setDecorations(type, decorations[name as DecorationName]);
      }
    }
    this.blocks.show(this.shown);
  }

  /** Adds a hunk's decorations, and returns its block if it needs one. */
  private add(decorations: Decorations, document: vscode.TextDocument, hunk: DrawnHunk): Block[] {
    const holdsNew = this.side === "inserted";
    const [own, other] = holdsNew ? [hunk.newParts, hunk.oldParts] : [hunk.oldParts, hunk.newParts];
    const range = document.validateRange(toEditor(hunk.range));
    const first = Math.min(hunk.range.start.line, document.lineCount);
    const after = range.isEmpty ? first : range.end.line + (range.end.character ? 1 : 0);
    if (!range.isEmpty) decorations.lines.push({ range: new vscode.Range(first, 0, after - 1, 0) });
    for (const line of hunk.conflicts ?? []) {
      decorations.conflicts.push({ range: new vscode.Range(line, 0, line, 0) });
    }

    const start = document.offsetAt(range.start);
    const at = (offset: number) => document.positionAt(start + offset);
    const isCurrent = own.length > 0 && own.join("") === document.getText(range);
    const [ownChanges, otherChanges] = [changedParts(own), changedParts(other)];
    if (isCurrent && fitsInLines(own) && fitsInLines(other)) {
      for (const { offset, text } of ownChanges) {
        decorations.words.push({ range: new vscode.Range(at(offset), at(offset + text.length)) });
      }
      for (const { shared, text } of otherChanges) {
        // Where text is both removed and inserted, the removed text comes first.
        const passed = ownChanges.filter((run) => run.shared < shared + (holdsNew ? 0 : 1));
        const place = at(passed.reduce((sum, run) => sum + run.text.length, shared));
        const contentText = escapeControls(text).replace(/\s/g, "\u00a0");
        const renderOptions = { after: { contentText } };
        decorations.ghosts.push({ range: new vscode.Range(place, place), renderOptions });
      }
      return [];
    }

    const absent = lines(holdsNew ? hunk.oldText : hunk.newText);
    if (!absent.length) return [];
    const size = count(absent.length, "line");
    const present = count(after - first, "line");
    const [added, removed] = holdsNew ? [present, size] : [size, present];
    const title = range.isEmpty
      ? `Perch ${holdsNew ? "removed" : "would add"} ${size}`
      : `Perch ${holdsNew ? "replaced" : "would replace"} ${removed} with ${added}`;
    const [line, side] = holdsNew ? [first, "removed" as const] : [after, "inserted" as const];
    return [{ id: hunk.hunkId, line, title, side, lines: absent }];
  }

  dispose(): void {
    vscode.Disposable.from(...Object.values(this.types), this.blocks, ...this.listeners).dispose();
  }
}

/** Returns whether the changed parts are few and short, and each lies within a line. */
function fitsInLines(parts: string[]): boolean {
  let inLine = 0;
  return parts.every((text, index) => {
    const endsLine = text.includes("\n");
    if (index % 2 === 0) {
      if (endsLine) inLine = 0;
      return true;
    }
    return !endsLine && text.length <= MAX_GHOST_CHARACTERS && ++inLine <= MAX_GHOSTS_IN_A_LINE;
  });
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
