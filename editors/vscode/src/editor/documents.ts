/** Finds and opens documents, and converts URIs and ranges between the protocol and VS Code. */
import { createHash } from "node:crypto";
import * as vscode from "vscode";
import type { Range } from "../protocol";

/** Normalizes a URI, since the server and VS Code escape different characters. */
export function canonicalUri(uri: string): string {
  return vscode.Uri.parse(uri).toString();
}

export function findDocument(uri: string): vscode.TextDocument | undefined {
  const wanted = canonicalUri(uri);
  return vscode.workspace.textDocuments.find((one) => one.uri.toString() === wanted);
}

/** Opens a document without showing it. Returns undefined if it is missing or not text. */
export async function loadDocument(uri: string): Promise<vscode.TextDocument | undefined> {
  try {
    return await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  } catch {
    return undefined;
  }
}

export async function readFromDisk(uri: string): Promise<string | undefined> {
  try {
    return new TextDecoder().decode(await vscode.workspace.fs.readFile(vscode.Uri.parse(uri)));
  } catch {
    return undefined;
  }
}

/** Hashes a text as the server does, ignoring the BOM, CRLF and the final newline. */
export function digest(text: string): string {
  const plain = text
    .replace(/^\ufeff/, "")
    .replaceAll("\r\n", "\n")
    .replace(/\n$/, "");
  return createHash("sha256").update(plain).digest("hex");
}

/** Returns a function that gives a position's offset in the text. */
export function offsetsIn(text: string): (position: Range["start"]) => number {
  const starts = [0, ...[...text.matchAll(/\r\n?|\n/g)].map((end) => end.index + end[0].length)];
  return ({ line, character }) => (starts[line] ?? text.length) + character;
}

/** Returns the text with the edits applied. They must be in order, and must not overlap. */
export function applyEdits(text: string, edits: { range: Range; newText: string }[]): string {
  const offset = offsetsIn(text);
  let [result, done] = ["", 0];
  for (const { range, newText } of edits) {
    result += text.slice(done, offset(range.start)) + newText;
    done = offset(range.end);
  }
  return result + text.slice(done);
}

export function toEditor({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** Converts a range to a plain object. A `vscode.Range` would be serialized as an array. */
export function toWire({ start, end }: vscode.Range): Range {
  return {
    start: { line: start.line, character: start.character },
    end: { line: end.line, character: end.character },
  };
}

/** Opens a file at a line (counted from 1), or shows a folder in the Explorer. */
export async function reveal(uri: string, line?: number): Promise<void> {
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  const target = vscode.Uri.parse(uri);
  if (target.scheme !== "file") throw new Error(`${uri} is not a file.`);
  const stat = await vscode.workspace.fs.stat(target).then(undefined, () => undefined);
  if (!stat && !findDocument(uri)) throw new Error(`${target.fsPath} no longer exists.`);
  const isFolder = stat && stat.type & vscode.FileType.Directory;
  if (isFolder) await vscode.commands.executeCommand("revealInExplorer", target);
  else await vscode.commands.executeCommand("vscode.open", target, { selection });
}
