/** Moves ranges as the user types, and converts them to lines. */
import * as vscode from "vscode";
import type { Range } from "../protocol";
import { toEditor, toWire } from "./documents";

/** Returns the range moved so that it covers the same text after an edit. */
export function adjustRange(range: Range, change: vscode.TextDocumentContentChangeEvent): Range {
  const { start, end } = change.range;
  const rows = change.text.split("\n");
  const last = start.line + rows.length - 1;
  const column = (rows.length > 1 ? 0 : start.character) + (rows.at(-1)?.length ?? 0);
  const move = (at: vscode.Position, isEnd: boolean) => {
    if (isEnd ? at.isBeforeOrEqual(start) : at.isBefore(start)) return at;
    if (at.isBefore(end)) return isEnd ? new vscode.Position(last, column) : start;
    const character = at.line === end.line ? column + at.character - end.character : at.character;
    return new vscode.Position(last + at.line - end.line, character);
  };
  const old = toEditor(range);
  const first = move(old.start, false);
  return toWire(new vscode.Range(first, old.isEmpty ? first : move(old.end, true)));
}

/** Returns a range's first and last lines. One that ends at a line's start leaves that line out. */
export function lineSpan({ start, end }: Range): [first: number, last: number] {
  return [start.line, Math.max(start.line, end.line - (end.character ? 0 : 1))];
}

/** Returns a range that touches only the lines of `lineSpan`, for a whole-line decoration. */
export function toLines(range: Range): vscode.Range {
  const [first, last] = lineSpan(range);
  return new vscode.Range(first, 0, last, 0);
}

export function sharesLine(one: Range, other: Range): boolean {
  return toLines(one).intersection(toLines(other)) !== undefined;
}

/** Returns `3` or `3-9`: the range's lines, counted from 1. */
export function lineNumbers(range: Range): string {
  return [...new Set(lineSpan(range))].map((line) => line + 1).join("-");
}

/** Returns `line 3` or `lines 3-9`. */
export function describeLines(range: Range): string {
  return `${toLines(range).isSingleLine ? "line" : "lines"} ${lineNumbers(range)}`;
}

/** Returns the anchor of a comment thread that lies above the line. The first line has none. */
export function anchorAbove(line: number): vscode.Range | undefined {
  return line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
}
