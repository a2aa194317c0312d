/** Hosts the side panel's webview: sends it state changes, and runs the actions that it calls. */
import * as vscode from "vscode";
import type { Actions, Call, ToPanel, View } from "../messages";
import type { Services } from "../services";
import type { Item } from "../protocol";
import { count, oneLine } from "../text";
import { loadPage, runAction } from "../webviewPage";
import { createActions } from "./actions";
import type { Chat } from "./chats";

export const PANEL = "perch.panel";
const FRAME_MS = 30;

export class Panel implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private isReady = false;
  /** While the webview renders, changes are merged here so that a slow one doesn't fall behind. */
  private isRendering = false;
  private readonly actions: Actions;
  private timer?: NodeJS.Timeout;
  private pendingFocus?: ToPanel;
  /** What the webview last received: the chat, and each key of the view as JSON. */
  private shown?: Chat;
  private readonly sent = new Map<string, string>();
  private unsent: Map<string, Item> | "all" = "all";

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly services: Services,
  ) {
    const { server, chats, session, summaries, context, pending, proposals, notes } = services;
    this.actions = createActions(services, {
      ready: () => this.ready(),
      rendered: () => {
        this.isRendering = false;
        this.schedule();
      },
    });
    const sources = [session, summaries, context, pending, proposals, notes];
    for (const event of [server.onState, ...sources.map((source) => source.onChange)]) {
      event(() => this.schedule());
    }
    chats.onChange(({ chat, item }) => {
      if (chat === this.shown && item === "all") this.unsent = item;
      else if (chat === this.shown && typeof item === "object" && this.unsent !== "all") {
        this.unsent.set(item.id, item);
      }
      this.schedule();
    });
  }

  get isVisible(): boolean {
    return this.view?.visible === true;
  }

  /** Focuses the composer, and fills it with `draft` if it is empty. */
  async focus(draft?: string): Promise<void> {
    await vscode.commands.executeCommand(`${PANEL}.focus`);
    if (draft) await this.services.session.current(); // or the previous chat would get it
    this.flush();
    if (this.isReady) this.post({ type: "focus", draft });
    else this.pendingFocus = { type: "focus", draft };
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const { webview } = view;
    this.view = view;
    this.isReady = false;
    loadPage(webview, this.extensionUri, "panel.js");
    webview.onDidReceiveMessage((call: Call) => this.handleCall(call));
    view.onDidChangeVisibility(() => this.schedule());
    view.onDidDispose(() => {
      if (this.view === view) Object.assign(this, { view: undefined, isReady: false });
    });
  }

  private ready(): void {
    this.isReady = true;
    this.sent.clear();
    this.unsent = "all";
    this.flush();
    if (this.pendingFocus) this.post(this.pendingFocus);
    this.pendingFocus = undefined;
    this.services.session.current().catch(() => undefined); // shown as the view's `problem`
  }

  private async handleCall(call: Call): Promise<void> {
    const reply = await runAction(this.actions, call);
    if (call.name !== "rendered") this.flush(); // send the action's effects before its reply
    this.post(reply);
  }

  private buildView(): View {
    const { server, session, context, pending, proposals, notes } = this.services;
    const { summaries, drafts } = this.services;
    const { chat } = session;
    return {
      server: server.state,
      inDemo: server.demo !== undefined,
      hasFolder: Boolean(server.demo ?? vscode.workspace.workspaceFolders?.length),
      problem: session.problem ?? null,
      chatId: chat?.id ?? null,
      draftId: drafts.shown.id,
      inWorktree: chat?.worktree !== undefined,
      queued: summaries.get(chat?.id)?.queued ?? [],
      mayQueue: server.supports("perch/chat/queue"),
      mayFork: server.supports("perch/chat/fork"),
      settings: chat?.settings ?? null,
      models: session.models ?? null,
      hasEarlier: chat?.before !== undefined,
      prompts: [...(chat?.prompts.values() ?? [])],
      skipped: proposals.skipped,
      otherChats: summaries.active.filter(({ chatId }) => chatId !== chat?.id),
      pending: pending.rows,
      pendingTurns: pending.turnsOf(chat?.id),
      notes: notes.all,
      ...context.view(),
    };
  }

  private schedule(): void {
    if (!this.isRendering) this.timer ??= setTimeout(() => this.flush(), FRAME_MS);
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (!this.view || !this.isReady) return;
    const { session, summaries, drafts } = this.services;
    const { chat } = session;
    if (chat && this.isVisible) summaries.markRead(chat.id);
    const unsent = chat === this.shown ? this.unsent : "all";
    const items = [...((unsent === "all" ? chat?.items : unsent)?.values() ?? [])];
    const changed = Object.entries(this.buildView()).filter(([key, value]) => {
      const [before, now] = [this.sent.get(key), JSON.stringify(value)];
      this.sent.set(key, now);
      return now !== before;
    });
    this.shown = chat;
    this.unsent = new Map();
    if (changed.length || items.length || unsent === "all") {
      const view = Object.fromEntries(changed);
      this.isRendering = true;
      const { id, texts } = drafts.shown;
      if ("draftId" in view) this.post({ type: "draft", draft: { id, texts } });
      this.post({ type: "update", view, items, replacesItems: unsent === "all" });
    }
    this.view.description = oneLine(summaries.get(chat?.id)?.title ?? chat?.title ?? "");
    const value = this.services.chats.prompts.length;
    // VS Code keeps showing the old badge if it is set to undefined, but hides a badge of 0.
    this.view.badge = { value, tooltip: value ? `Waiting for you in ${count(value, "chat")}` : "" };
  }

  private post(message: ToPanel): void {
    void this.view?.webview.postMessage(message);
  }
}
