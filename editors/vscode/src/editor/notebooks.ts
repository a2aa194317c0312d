/** Shows each open notebook to the server as one document of cells, and applies its edits. */
import * as vscode from "vscode";
import type { TextEdit } from "vscode-languageclient/node";
import type { Connection } from "../server/connection";
import { waitUntil } from "../ui";
import { type Cell, fromText, isNotebook, textOfJson, toText } from "./cells";
import { applyEdits, canonicalUri, findDocument, offsetsIn, readFromDisk } from "./documents";

const LANGUAGE = "perch-notebook";
const RELOAD_MS = 3000;

/** The cells that Perch has removed, so that a reject brings their outputs back. */
const removed = new WeakMap<vscode.NotebookDocument, Map<string, vscode.NotebookCellData>>();

function isShown({ uri }: vscode.NotebookDocument): boolean {
  return uri.scheme === "file" && isNotebook(uri.path);
}

export function findNotebook(uri: string): vscode.NotebookDocument | undefined {
  const wanted = canonicalUri(uri);
  return vscode.workspace.notebookDocuments.find(
    (one) => isShown(one) && String(one.uri) === wanted,
  );
}

/** Returns the notebook's cell that has this document. */
export function cellOf(document: vscode.TextDocument): vscode.NotebookCell | undefined {
  if (document.uri.scheme !== "vscode-notebook-cell") return undefined;
  const cells = vscode.workspace.notebookDocuments.flatMap((one) => one.getCells());
  return cells.find((cell) => cell.document === document);
}

function contentOf({ kind, document }: vscode.NotebookCell): Cell {
  const code = document.languageId === "raw" ? "raw" : "code";
  const source = document.getText();
  return { kind: kind === vscode.NotebookCellKind.Markup ? "markdown" : code, source };
}

export function textOf(notebook: vscode.NotebookDocument): string {
  return toText(notebook.getCells().map(contentOf));
}

/** Returns a file's text as the server sees it, without opening the file. */
export async function currentText(uri: string): Promise<string> {
  const notebook = findNotebook(uri);
  if (notebook) return textOf(notebook);
  const text = findDocument(uri)?.getText() ?? (await readFromDisk(uri)) ?? "";
  return isNotebook(uri) ? textOfJson(text) : text;
}

function newCell(notebook: vscode.NotebookDocument, cell: Cell): vscode.NotebookCellData {
  const { Code, Markup } = vscode.NotebookCellKind;
  const sibling = notebook.getCells().find((one) => contentOf(one).kind === "code");
  const language = cell.kind === "code" ? (sibling?.document.languageId ?? "python") : cell.kind;
  return (
    removed.get(notebook)?.get(toText([cell])) ??
    new vscode.NotebookCellData(cell.kind === "markdown" ? Markup : Code, cell.source, language)
  );
}

function isSame(cell: vscode.NotebookCell, content: Cell): boolean {
  return toText([contentOf(cell)]) === toText([content]);
}

function remember(cell: vscode.NotebookCell): void {
  const { notebook, kind, document, metadata, outputs, executionSummary } = cell;
  const data = new vscode.NotebookCellData(kind, document.getText(), document.languageId);
  Object.assign(data, { metadata, outputs: [...outputs], executionSummary });
  const known = removed.get(notebook) ?? new Map<string, vscode.NotebookCellData>();
  removed.set(notebook, known.set(toText([contentOf(cell)]), data));
}

/** Applies edits of the notebook's text. A cell whose heading they leave keeps its outputs. */
export async function editNotebook(notebook: vscode.NotebookDocument, edits: TextEdit[]) {
  const before = textOf(notebook);
  const offset = offsetsIn(before);
  const spans = edits.map(({ range, newText }) => {
    const [start, end] = [offset(range.start), offset(range.end)];
    return { start, end, growth: newText.length - (end - start) };
  });
  const kept = new Map<number, number>(); // each heading's new offset, and its cell's index
  for (const [index, { start, end }] of fromText(before).entries()) {
    if (spans.some((span) => span.start < end && start < span.end)) continue;
    const above = spans.filter((span) => span.end <= start);
    kept.set(
      above.reduce((sum, span) => sum + span.growth, start),
      index,
    );
  }
  const [edit, label] = [new vscode.WorkspaceEdit(), { label: "Perch", needsConfirmation: false }];
  const replacements: vscode.NotebookEdit[] = [];
  let [passed, added] = [0, [] as vscode.NotebookCellData[]];
  const replaceUpTo = (index: number) => {
    const range = new vscode.NotebookRange(passed, index);
    if (!range.isEmpty) notebook.getCells(range).forEach(remember);
    if (!range.isEmpty || added.length) {
      replacements.unshift(vscode.NotebookEdit.replaceCells(range, added));
    }
    [passed, added] = [index + 1, []];
  };
  for (const cell of fromText(applyEdits(before, edits))) {
    const index = kept.get(cell.start);
    const isChanged = index === undefined || !isSame(notebook.cellAt(index), cell);
    if (index === undefined || (isChanged && removed.get(notebook)?.has(toText([cell])))) {
      added.push(newCell(notebook, cell));
      continue;
    }
    replaceUpTo(index);
    if (!isChanged) continue;
    const { document } = notebook.cellAt(index);
    const all = new vscode.Range(document.positionAt(0), document.positionAt(Infinity));
    edit.replace(document.uri, all, cell.source, label);
  }
  replaceUpTo(notebook.cellCount);
  edit.set(notebook.uri, replacements);
  return vscode.workspace.applyEdit(edit);
}

/** Waits for VS Code to reload an unmodified notebook whose file has changed. */
export async function reloadNotebook(notebook: vscode.NotebookDocument): Promise<void> {
  const wanted = textOfJson((await readFromDisk(String(notebook.uri))) ?? "");
  const isDone = () => notebook.isDirty || notebook.isClosed || textOf(notebook) === wanted;
  if (!isDone()) await waitUntil(vscode.workspace.onDidChangeNotebookDocument, isDone, RELOAD_MS);
}

/** Keeps the server's copy of each notebook current. It takes the place of the notebook's JSON. */
export function syncNotebooks(server: Connection): vscode.Disposable {
  const sent = new Map<string, string>();
  let version = 0;
  const open = (uri: string, languageId: string, text: string, number: number) =>
    server.notify("textDocument/didOpen", {
      textDocument: { uri, languageId, version: number, text },
    });
  const update = (notebook: vscode.NotebookDocument) => {
    // Version 0.1.0 of the server would take the cells for the file's content.
    if (!isShown(notebook) || !server.supports("perch/changes/undo")) return;
    const [uri, text] = [String(notebook.uri), textOf(notebook)];
    if (!sent.has(uri)) open(uri, LANGUAGE, text, ++version);
    else if (sent.get(uri) !== text) {
      const textDocument = { uri, version: ++version };
      server.notify("textDocument/didChange", { textDocument, contentChanges: [{ text }] });
    }
    sent.set(uri, text);
  };
  const unlessNotebook = <T>(uri: vscode.Uri, next: (data: T) => Promise<void>, data: T) =>
    sent.has(String(uri)) ? Promise.resolve() : next(data);
  server.middleware.didOpen = (document, next) => unlessNotebook(document.uri, next, document);
  server.middleware.didChange = (event, next) => unlessNotebook(event.document.uri, next, event);
  server.middleware.didClose = (document, next) => unlessNotebook(document.uri, next, document);
  return vscode.Disposable.from(
    server.onState(() => {
      sent.clear();
      vscode.workspace.notebookDocuments.forEach(update);
    }),
    vscode.workspace.onDidOpenNotebookDocument(update),
    vscode.workspace.onDidChangeNotebookDocument(({ notebook }) => update(notebook)),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      const cell = cellOf(document);
      if (cell) update(cell.notebook);
    }),
    vscode.workspace.onDidSaveNotebookDocument(({ uri }) => {
      const textDocument = { uri: String(uri) };
      if (sent.has(String(uri))) server.notify("textDocument/didSave", { textDocument });
    }),
    vscode.workspace.onDidCloseNotebookDocument(({ uri: closed }) => {
      const uri = String(closed);
      if (!sent.delete(uri)) return;
      server.notify("textDocument/didClose", { textDocument: { uri } });
      const json = findDocument(uri);
      if (json) open(uri, json.languageId, json.getText(), json.version);
    }),
  );
}
