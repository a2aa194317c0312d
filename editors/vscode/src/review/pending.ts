/** Tracks and draws changes that were made without a prompt, and now await review. */
import * as path from "node:path";
import * as vscode from "vscode";
import { isNotebook } from "../editor/cells";
import { canonicalUri, applyEdits, loadDocument, reveal } from "../editor/documents";
import { cellOf } from "../editor/notebooks";
import type { PendingRow, Scope } from "../messages";
import type { PendingFile, PendingHunk, RejectParams } from "../protocol";
import { obstacle } from "../reviewText";
import type { Connection } from "../server/connection";
import { escapeMarkup, lines, messageOf } from "../text";
import { showError, showInfo, setContext, setPathsContext } from "../ui";
import { HunkDecorations } from "./decorations";
import { VirtualDocuments, fileOf } from "./virtualDocuments";

/** Returns the hunks that cover lines, leaving out whole-file changes such as a move. */
export function lineHunks(file?: PendingFile) {
  return file?.hunks.filter((hunk) => !hunk.whole) ?? [];
}

export function isIn({ chatId, turnId }: Scope, hunk: PendingHunk): boolean {
  return (!chatId || chatId === hunk.chatId) && (!turnId || turnId === hunk.turnId);
}

/** Sums up a file, or some of its hunks. */
export function row(file: PendingFile, hunks = file.hunks): PendingRow {
  const { uri, path, change, source, count, note } = file;
  const sum = (side: "oldText" | "newText") =>
    hunks.reduce((total, hunk) => total + lines(hunk[side]).length, 0);
  // Version 0.1.0 of the server sends no counts.
  const isCounted = hunks.length === file.hunks.length && Object.hasOwn(file, "added");
  const { added, removed } = isCounted ? file : { added: sum("newText"), removed: sum("oldText") };
  const needsChoice = hunks.some(obstacle);
  return { uri, path, change, source, count, note, added, removed, needsChoice };
}

export class PendingChanges implements vscode.Disposable {
  readonly files = new Map<string, PendingFile>();
  /** By path, with the folders last. */
  sorted: PendingFile[] = [];
  rows: PendingRow[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly decorations = new HunkDecorations("inserted", (document) =>
    lineHunks(this.inDocument(document)),
  );
  private readonly before = new VirtualDocuments("perch-before", (uri) =>
    this.textBefore(fileOf(uri)),
  );
  private readonly listener = vscode.workspace.onDidChangeTextDocument(({ document }) => {
    if (this.files.has(String(document.uri))) this.before.refresh();
  });

  constructor(private readonly server: Connection) {
    server.onNotification("perch/changes/update", ({ files }) => this.update(files));
    server.onNotification("perch/changes/rejected", ({ rejectId, text }) => {
      void showInfo(text, "Undo").then((undoes) => {
        if (undoes) this.undoReject(rejectId).catch(showError);
      });
    });
    server.onState(() => {
      this.files.clear();
      this.update([]);
      setContext("mayUndoReject", this.mayUndo);
      if (!server.isReady) return;
      server.request("perch/changes/list", {}).then(({ files }) => this.update(files), showError);
    });
  }

  get mayUndo(): boolean {
    return this.server.supports("perch/changes/undo");
  }

  /** Returns what is pending in a document, with ranges that fit it. */
  inDocument(document: vscode.TextDocument): PendingFile | undefined {
    const cell = cellOf(document);
    if (!cell) return this.files.get(String(document.uri));
    const file = this.files.get(String(cell.notebook.uri));
    const hunks = file?.hunks.filter((hunk) => hunk.cell === cell.index) ?? [];
    return file && { ...file, hunks: hunks.map((hunk) => ({ ...hunk, whole: false })) };
  }

  /** Returns the ids of a chat's turns that have hunks. */
  turnsOf(chatId?: string): string[] {
    const hunks = this.sorted.flatMap((file) => file.hunks);
    return [...new Set(hunks.filter((one) => one.chatId === chatId).map((one) => one.turnId))];
  }

  /** Fetches a file's hunks from the server, since the last update may lag behind typing. */
  async fetchFile(uri: string): Promise<PendingFile | undefined> {
    const { files } = await this.server.request("perch/changes/list", { uri });
    return files.find((file) => canonicalUri(file.uri) === canonicalUri(uri));
  }

  async decide(verdict: "accept" | "reject", which: RejectParams): Promise<void> {
    if (verdict === "accept") await this.server.request("perch/changes/accept", which);
    else await this.reject(which);
  }

  async undoReject(rejectId?: string): Promise<void> {
    const { text } = await this.server.request("perch/changes/undo", { rejectId });
    void showInfo(text);
  }

  async compare(uri: string): Promise<void> {
    const pending = this.files.get(canonicalUri(uri));
    const file = vscode.Uri.parse(uri);
    const name = path.basename(file.fsPath);
    if (pending?.change === "delete") {
      if (pending.count !== undefined || pending.note) {
        await vscode.commands.executeCommand("perch.all.review");
      } else {
        const title = `${name} (deleted by Perch)`;
        await vscode.commands.executeCommand("vscode.open", this.before.uri(uri), {}, title);
      }
    } else if (pending && (isNotebook(uri) || pending.count !== undefined)) {
      await vscode.commands.executeCommand("perch.all.review");
    } else if (lineHunks(pending).length || (pending?.change === "edit" && pending.added)) {
      const title = `${name} (Perch's changes)`;
      await vscode.commands.executeCommand("vscode.diff", this.before.uri(uri), file, title);
    } else await reveal(uri);
  }

  /** Returns a file's text as it would be with all its hunks rejected. */
  async textBefore(uri: string): Promise<string> {
    if (this.server.supports("perch/changes/original") && this.files.has(canonicalUri(uri))) {
      return (await this.server.request("perch/changes/original", { uri })).text;
    }
    const document = await loadDocument(uri);
    const hunks = this.server.isReady ? lineHunks(await this.fetchFile(uri)) : [];
    const edits = hunks.map(({ range, oldText }) => ({ range, newText: oldText }));
    return applyEdits(document?.getText() ?? "", edits);
  }

  /** Rejects hunks. Where that could lose the user's text, they choose what happens. */
  private async reject(which: RejectParams): Promise<void> {
    const { uri, hunkId, chatId, turnId } = which;
    const hunks = async () => {
      const { files } = await this.server.request("perch/changes/list", { uri, chatId, turnId });
      return files.flatMap((file) => file.hunks).filter((one) => !hunkId || one.hunkId === hunkId);
    };
    const [only, ...others] = uri && !which.onConflict ? await hunks() : [];
    const found = only && !others.length && obstacle(only);
    if (found) {
      const choice = await vscode.window.showQuickPick(found.choices, { title: found.why });
      if (choice) await this.reject({ ...which, onConflict: choice.onConflict });
      return;
    }
    try {
      await this.server.request("perch/changes/reject", which);
    } catch (error) {
      const { data } = error as { data?: { canDiscard?: boolean } };
      if (which.onConflict || !data?.canDiscard) throw error;
      this.offerChoices(which, messageOf(error)).catch(showError);
    }
  }

  private async offerChoices(which: RejectParams, problem: string): Promise<void> {
    const [look, discard] = ["Review", "Reject Anyway"];
    const text = escapeMarkup(problem.replace(":\n- ", ": ").replaceAll("\n- ", "; "));
    const choice = await vscode.window.showWarningMessage(text, look, discard);
    if (choice === discard) await this.reject({ ...which, onConflict: "discard" });
    else if (choice) await vscode.commands.executeCommand("perch.all.review", which);
  }

  private update(files: PendingFile[]): void {
    for (const file of files) {
      if (file.hunks.length) this.files.set(canonicalUri(file.uri), file);
      else this.files.delete(canonicalUri(file.uri));
    }
    const rank = (file: PendingFile) => Number(file.count !== undefined);
    this.sorted = [...this.files.values()].sort(
      (a, b) => rank(a) - rank(b) || a.path.localeCompare(b.path),
    );
    this.rows = this.sorted.map((file) => row(file));
    setContext("hasPending", this.files.size > 0);
    setPathsContext("pendingPaths", [...this.files.keys()]);
    this.before.closeObsolete((uri) => !this.files.has(fileOf(uri)));
    this.before.refresh();
    this.decorations.draw();
    this.changed.fire();
  }

  dispose(): void {
    vscode.Disposable.from(this.decorations, this.before, this.listener).dispose();
  }
}
