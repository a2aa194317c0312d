/** Hosts the page that lists every pending change. It gets a file's hunks only when it shows them. */
import * as vscode from "vscode";
import type { Chats } from "../chat/chats";
import { findDocument, readFromDisk, reveal } from "../editor/documents";
import type { Call, Review, ReviewActions, ReviewHunk, Scope, ToPanel } from "../messages";
import type { PendingFile, PendingHunk } from "../protocol";
import { lines, oneLine } from "../text";
import { loadPage, runAction } from "../webviewPage";
import { type PendingChanges, isIn, row } from "./pending";

const PAGE = "perch.review";
const CONTEXT_LINES = 3;
const FRAME_MS = 50;

export class ReviewPage implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private scope: Scope = {};
  private timer?: NodeJS.Timeout;
  /** A number for each state of a file, by which the page knows that it must read it again. */
  private readonly revisions = new WeakMap<PendingFile, number>();
  private lastRevision = 0;
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly pending: PendingChanges,
    private readonly chats: Chats,
  ) {
    this.listeners = [
      pending.onChange(() => (this.timer ??= setTimeout(() => this.flush(), FRAME_MS))),
      vscode.window.registerWebviewPanelSerializer(PAGE, {
        deserializeWebviewPanel: (panel) => {
          this.adopt(panel);
          return Promise.resolve();
        },
      }),
    ];
  }

  open(scope: Scope = {}): void {
    this.scope = scope;
    const options = { retainContextWhenHidden: true };
    const column = vscode.ViewColumn.Active;
    if (this.panel) this.panel.reveal();
    else this.adopt(vscode.window.createWebviewPanel(PAGE, "Review all", column, options));
    this.flush();
  }

  private adopt(panel: vscode.WebviewPanel): void {
    this.panel?.dispose();
    this.panel = panel;
    const actions: ReviewActions = {
      ready: () => this.flush(),
      narrow: (scope) => this.open(scope),
      readHunks: (uri) => this.readHunks(uri),
      review: (verdict, which) => this.pending.decide(verdict, which),
      undoReject: () => this.pending.undoReject(),
      open: reveal,
      compare: (uri) => this.pending.compare(uri),
    };
    loadPage(panel.webview, this.extensionUri, "review.js");
    panel.webview.onDidReceiveMessage(async (call: Call) => {
      this.post(await runAction(actions, call));
    });
    panel.onDidChangeViewState(() => this.flush());
    panel.onDidDispose(() => (this.panel = undefined));
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (!this.panel?.visible) return;
    const files = this.pending.sorted.flatMap((file) => {
      const hunks = file.hunks.filter((hunk) => isIn(this.scope, hunk));
      if (!this.revisions.has(file)) this.revisions.set(file, ++this.lastRevision);
      const revision = this.revisions.get(file) ?? 0;
      return hunks.length ? [{ ...row(file, hunks), revision }] : [];
    });
    const { scope, pending } = this;
    const review = { scope, scopes: this.scopes(), files, mayUndo: pending.mayUndo };
    this.post({ type: "review", review });
  }

  /** Returns each chat that has hunks, followed by its turns. */
  private scopes(): Review["scopes"] {
    const owned = this.pending.sorted.flatMap(({ path, hunks }) =>
      hunks.flatMap((hunk) => (hunk.turnId ? [{ ...hunk, path }] : [])),
    );
    const paths = (some: typeof owned) => [...new Set(some.map((hunk) => hunk.path))];
    return [...groupBy(owned, "chatId")].flatMap(([chatId, inChat]) => {
      const chat = this.chats.all.get(chatId);
      const messages = [...(chat?.items.values() ?? [])].filter(
        (one) => one.kind === "userMessage",
      );
      const entry = (scope: Scope, label: string, some: typeof owned) => ({
        scope,
        label: oneLine(label, 60),
        detail: oneLine(paths(some).slice(0, 10).join(", "), 60),
      });
      const turns = [...groupBy(inChat, "turnId")].map(([turnId, inTurn]) => {
        const said = messages.find((one) => one.turnId === turnId)?.text;
        return entry({ chatId, turnId }, `Turn: ${said ?? inTurn[0]?.owner}`, inTurn);
      });
      return [entry({ chatId }, `Chat: ${chat?.title || inChat[0]?.owner}`, inChat), ...turns];
    });
  }

  private async readHunks(uri: string): Promise<ReviewHunk[]> {
    const file = await this.pending.fetchFile(uri);
    if (!file) return [];
    if (file.change === "delete") {
      const oldText = file.count === undefined ? await this.pending.textBefore(uri) : "";
      return file.hunks
        .filter((hunk) => isIn(this.scope, hunk))
        .map((hunk) => ({ ...hunk, oldText: hunk.oldText || oldText, above: [], below: [] }));
    }
    const placed = file.hunks.filter((hunk) => !hunk.whole);
    const text = placed.length ? (findDocument(uri)?.getText() ?? (await readFromDisk(uri))) : "";
    const all = lines(text ?? "");
    const end = ({ range }: PendingHunk) => range.end.line + (range.end.character ? 1 : 0);
    const withContext = placed.map((hunk, index) => {
      const [previous, next, start] = [placed[index - 1], placed[index + 1], hunk.range.start.line];
      const top = Math.max(start - CONTEXT_LINES, previous ? end(previous) : 0);
      const bottom = Math.min(end(hunk) + CONTEXT_LINES, next?.range.start.line ?? all.length);
      return { ...hunk, above: all.slice(top, start), below: all.slice(end(hunk), bottom) };
    });
    const whole = file.hunks.filter((one) => one.whole);
    return [...whole.map((hunk) => ({ ...hunk, above: [], below: [] })), ...withContext].filter(
      (hunk) => isIn(this.scope, hunk),
    );
  }

  private post(message: ToPanel): void {
    void this.panel?.webview.postMessage(message);
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.listeners).dispose();
  }
}

function groupBy<H extends PendingHunk>(hunks: H[], key: "chatId" | "turnId"): Map<string, H[]> {
  const groups = new Map<string, H[]>();
  for (const hunk of hunks) {
    if (!groups.get(hunk[key])?.push(hunk)) groups.set(hunk[key], [hunk]);
  }
  return groups;
}
