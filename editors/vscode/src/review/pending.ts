/** Tracks and decorates edits that were applied without a prompt, and now await review. */
import * as path from "node:path";
import * as vscode from "vscode";
import { canonicalUri, applyEdits, loadDocument, reveal } from "../editor/documents";
import type { PendingRow } from "../messages";
import type { PendingFile, RejectParams } from "../protocol";
import type { Connection } from "../server/connection";
import { lines } from "../text";
import { showError, setContext, setPathsContext } from "../ui";
import { HunkDecorations } from "./decorations";
import { VirtualDocuments, fileOf } from "./virtualDocuments";

/** Returns the hunks that cover lines, leaving out whole-file changes such as a move. */
export function lineHunks(file?: PendingFile) {
  return file?.hunks.filter((hunk) => !hunk.whole) ?? [];
}

function row({ uri, path, change, hunks }: PendingFile): PendingRow {
  const sum = (side: "oldText" | "newText") =>
    hunks.reduce((total, hunk) => total + lines(hunk[side]).length, 0);
  return { uri, path, change, added: sum("newText"), removed: sum("oldText") };
}

export class PendingChanges implements vscode.Disposable {
  readonly files = new Map<string, PendingFile>();
  rows: PendingRow[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly decorations = new HunkDecorations("inserted", ({ uri }) =>
    lineHunks(this.files.get(String(uri))),
  );
  private readonly before = new VirtualDocuments("perch-before", (uri) =>
    this.textBefore(fileOf(uri)),
  );
  private readonly listeners = [
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (this.files.has(String(document.uri))) this.before.refresh();
    }),
  ];

  constructor(private readonly server: Connection) {
    server.onNotification("perch/changes/update", ({ files }) => this.update(files));
    server.onState(() => {
      this.files.clear();
      this.update([]);
      if (!server.isReady) return;
      server.request("perch/changes/list", {}).then(({ files }) => this.update(files), showError);
    });
  }

  /** Fetches a file's hunks from the server, since the last update may lag behind typing. */
  async fetchFile(uri: string): Promise<PendingFile | undefined> {
    const { files } = await this.server.request("perch/changes/list", { uri });
    return files.find((file) => canonicalUri(file.uri) === canonicalUri(uri));
  }

  async decide(verdict: "accept" | "reject", which: RejectParams): Promise<void> {
    if (verdict === "accept") await this.server.request("perch/changes/accept", which);
    else await this.server.request("perch/changes/reject", which);
  }

  async compare(uri: string): Promise<void> {
    const first = lineHunks(this.files.get(canonicalUri(uri)))[0];
    if (!first) return reveal(uri);
    const file = vscode.Uri.parse(uri);
    const title = `${path.basename(file.fsPath)} (Perch's changes)`;
    await vscode.commands.executeCommand("vscode.diff", this.before.uri(uri), file, title);
  }

  private async textBefore(uri: string): Promise<string> {
    const document = await loadDocument(uri);
    const hunks = this.server.isReady ? lineHunks(await this.fetchFile(uri)) : [];
    const edits = hunks.map(({ range, oldText }) => ({ range, newText: oldText }));
    return applyEdits(document?.getText() ?? "", edits);
  }

  private update(files: PendingFile[]): void {
    for (const file of files) {
      if (file.hunks.length) this.files.set(canonicalUri(file.uri), file);
      else this.files.delete(canonicalUri(file.uri));
    }
    this.rows = [...this.files.values()].map(row).sort((a, b) => a.path.localeCompare(b.path));
    setContext("hasPending", this.files.size > 0);
    setPathsContext("pendingPaths", [...this.files.keys()]);
    this.before.closeDiffs((uri) => !this.files.has(fileOf(uri)));
    this.before.refresh();
    this.decorations.draw();
    this.changed.fire();
  }

  dispose(): void {
    vscode.Disposable.from(this.decorations, this.before, ...this.listeners).dispose();
  }
}
