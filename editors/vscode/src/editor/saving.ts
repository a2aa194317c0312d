/** Saves and edits files without format-on-save, which would change lines that nobody edited. */
import * as fs from "node:fs/promises";
import * as vscode from "vscode";
import { waitUntil } from "../ui";

const RELOAD_MS = 3000;
const ON_SAVE = [
  "editor.formatOnSave",
  "files.insertFinalNewline",
  "files.trimFinalNewlines",
  "files.trimTrailingWhitespace",
];

/** Documents that VS Code didn't reload when their file changed. */
const unwatched = new WeakSet<vscode.TextDocument>();

function changesOnSave(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  const actions = settings.get<object | null>("editor.codeActionsOnSave") ?? {};
  return ON_SAVE.some((key) => settings.get(key)) || Object.keys(actions).length > 0;
}

/** Returns whether this is the active document, the only one that can be saved unformatted. */
function isActive(document: vscode.TextDocument): boolean {
  return vscode.window.activeTextEditor?.document === document;
}

/** Waits for VS Code to reload a changed, unmodified document. No API can request that. */
export async function waitForReload(document: vscode.TextDocument, version: number): Promise<void> {
  const isDone = () => document.isDirty || document.isClosed || document.version !== version;
  await waitUntil(vscode.workspace.onDidChangeTextDocument, isDone, RELOAD_MS);
}

/**
 * Replaces the file's content, and returns whether it did. It does nothing unless the file holds
 * `old` in UTF-8: other bytes mean another encoding, or that someone else wrote to it.
 */
async function overwrite({ uri }: vscode.TextDocument, old: string, text: string) {
  // Truncate last, so that on a full disk there is still room to restore the old bytes.
  const write = async (bytes: Buffer) => {
    await fs.writeFile(uri.fsPath, bytes, { flag: "r+" });
    await fs.truncate(uri.fsPath, bytes.length);
  };
  const found = await fs.readFile(uri.fsPath).catch(() => undefined);
  const bom = ["", "\ufeff"].find((one) => found?.equals(Buffer.from(one + old)));
  if (!found || bom === undefined) return false;
  try {
    await write(Buffer.from(bom + text));
    return true;
  } catch {
    await write(found).catch(() => undefined);
    return false;
  }
}

/** Returns whether to edit the file on disk instead of the buffer, which a save would format. */
export function shouldEditOnDisk(document: vscode.TextDocument & { encoding?: string }): boolean {
  const files = vscode.workspace.getConfiguration("files", document);
  const isUtf8 = (document.encoding ?? files.get("encoding", "")).startsWith("utf8");
  const mayBeLocked = Object.keys(files.get("readonlyInclude", {})).length > 0;
  if (document.isDirty || !isUtf8 || mayBeLocked || unwatched.has(document)) return false;
  return changesOnSave(document) && !isActive(document);
}

/**
 * Writes the text to disk and lets VS Code reload it, which is one undo step and needs no save.
 * Returns whether the document now has that text.
 */
export async function editOnDisk(document: vscode.TextDocument, wanted: string): Promise<boolean> {
  const [old, { version }] = [document.getText(), document];
  const text = wanted.replace(/\r?\n/g, document.eol === vscode.EndOfLine.CRLF ? "\r\n" : "\n");
  if (text === old || !(await overwrite(document, old, text))) return false;
  await waitForReload(document, version);
  if (document.getText() === text) return true;
  if (document.version === version) unwatched.add(document);
  await overwrite(document, text, old);
  return false;
}

/**
 * Saves a document without formatting, and returns whether it was saved. VS Code formats an
 * inactive document anyway, so that is undone afterwards, unless the user switched to it.
 */
export async function saveWithoutFormatting(document: vscode.TextDocument): Promise<boolean> {
  if (!document.isDirty) return true;
  if (!changesOnSave(document)) return document.save();
  if (isActive(document)) {
    await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
    return document.isClosed || !(document.isDirty as boolean);
  }
  const text = document.getText();
  const focused: unknown[] = [];
  const listener = vscode.window.onDidChangeActiveTextEditor((one) => focused.push(one?.document));
  const isSaved = await Promise.resolve(document.save()).finally(() => void listener.dispose());
  const [formatted, { version }] = [document.getText(), document];
  if (!isSaved || formatted === text || focused.includes(document)) return isSaved;
  if (await overwrite(document, formatted, text)) await waitForReload(document, version);
  return true;
}
