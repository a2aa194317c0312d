/** Tracks the files and selections that will be sent with each chat's next message. */
import * as fs from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import { canonicalUri, toWire } from "../editor/documents";
import { adjustRange, lineNumbers } from "../editor/ranges";
import type { Chip, View } from "../messages";
import type { ContextEntry } from "../protocol";
import type { ChatDraft, Drafts } from "./drafts";

const PASTED_DAYS = 30;

function toChip({ kind, uri = "", range }: ContextEntry): Chip {
  const file = vscode.Uri.parse(uri);
  const lines = range ? `:${lineNumbers(range)}` : "";
  const detail = vscode.workspace.asRelativePath(file) + lines;
  return { kind, label: path.basename(file.fsPath) + lines, detail };
}

/** Returns a `file:` URI. A file dragged in a remote window has the scheme `vscode-remote`. */
function toFileUri(uri: vscode.Uri): vscode.Uri {
  if (uri.scheme === "file") return uri;
  if (uri.scheme === "vscode-remote") return vscode.Uri.file(uri.path);
  throw new Error(`${uri.toString(true)} is not a file on disk, so it can't be attached.`);
}

function has(entries: ContextEntry[], entry: ContextEntry): boolean {
  return entries.some((other) => JSON.stringify(other) === JSON.stringify(entry));
}

export class MessageContext implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly listeners = vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor(() => this.changed.fire()),
    vscode.window.onDidChangeTextEditorSelection(() => this.changed.fire()),
    vscode.workspace.onDidChangeTextDocument((event) => this.adjustRanges(event)),
  );

  constructor(
    private readonly storage: vscode.Uri,
    private readonly drafts: Drafts,
  ) {}

  private get editor(): vscode.TextEditor | undefined {
    const editor = vscode.window.activeTextEditor;
    return editor?.document.uri.scheme === "file" ? editor : undefined;
  }

  private get openFile(): ContextEntry | undefined {
    return this.editor && { kind: "file", uri: String(this.editor.document.uri) };
  }

  /** The editor's selection. The user must add it: it would be sent even from a file of secrets. */
  private get selection(): ContextEntry | undefined {
    if (!this.editor || this.editor.selection.isEmpty) return undefined;
    const { document, selection } = this.editor;
    return { kind: "selection", uri: String(document.uri), range: toWire(selection) };
  }

  view(): Pick<View, "chips" | "openFile" | "selection"> {
    const { openFile, selection } = this;
    const { context, hidesOpenFile } = this.drafts.shown;
    return {
      chips: context.map(toChip),
      openFile: openFile ? { label: toChip(openFile).label, isSent: !hidesOpenFile } : null,
      selection: selection && !has(context, selection) ? toChip(selection).label : null,
    };
  }

  add(entries: ContextEntry[], draft = this.drafts.shown): void {
    this.set(draft, [...draft.context, ...entries.filter((entry) => !has(draft.context, entry))]);
  }

  async addSelection(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (this.selection) this.add([this.selection]);
    else if (editor?.selection.isEmpty === false)
      await this.attachCopy(editor.document, editor.selection);
  }

  /** Attaches a copy of a document that the server can't read: untitled, output or a revision. */
  attachCopy(document: vscode.TextDocument, range?: vscode.Range): Promise<void> {
    return this.attachBytes(document.uri.path, Buffer.from(document.getText(range)));
  }

  attach(uris: vscode.Uri[], draft = this.drafts.shown): void {
    this.add(
      uris.map((uri) => ({ kind: "attachment", uri: String(toFileUri(uri)) })),
      draft,
    );
  }

  /** Attaches pasted or dropped bytes as a stored copy: the file may be on another machine. */
  async attachBytes(name: string, bytes: Uint8Array): Promise<void> {
    const draft = this.drafts.shown;
    const folder = path.join(this.storage.fsPath, "attachments");
    await fs.mkdir(folder, { recursive: true, mode: 0o700 });
    for (const old of (await fs.readdir(folder)).map((entry) => path.join(folder, entry))) {
      const days = (Date.now() - (await fs.stat(old)).mtimeMs) / 86_400_000;
      if (days > PASTED_DAYS) await fs.rm(old, { recursive: true, force: true });
    }
    const safeName = path.basename(name).replace(/[<>:"|?*]/g, "-"); // not allowed on Windows
    const file = path.join(await fs.mkdtemp(folder + path.sep), safeName || "pasted");
    await fs.writeFile(file, bytes);
    this.attach([vscode.Uri.file(file)], draft);
  }

  detach(index: number): void {
    const draft = this.drafts.shown;
    this.set(
      draft,
      draft.context.filter((_, at) => at !== index),
    );
  }

  toggleOpenFile(): void {
    this.drafts.shown.hidesOpenFile = !this.drafts.shown.hidesOpenFile;
    this.changed.fire();
  }

  /** Passes a draft's entries to `send`, then removes them. They stay if sending fails. */
  async consume(draft: ChatDraft, send: (context: ContextEntry[]) => Promise<void>): Promise<void> {
    const [entries, openFile] = [draft.context, this.openFile];
    await send(openFile && !draft.hidesOpenFile ? [openFile, ...entries] : entries);
    this.set(
      draft,
      draft.context.filter((entry) => !entries.includes(entry)),
    );
  }

  private adjustRanges({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    for (const draft of this.drafts.all) {
      for (const entry of draft.context) {
        if (!entry.range || canonicalUri(entry.uri ?? "") !== String(document.uri)) continue;
        entry.range = contentChanges.reduce(adjustRange, entry.range);
        this.set(draft, draft.context);
      }
    }
  }

  private set(draft: ChatDraft, entries: ContextEntry[]): void {
    draft.context = entries;
    this.drafts.save();
    this.changed.fire();
  }

  dispose(): void {
    this.listeners.dispose();
  }
}
