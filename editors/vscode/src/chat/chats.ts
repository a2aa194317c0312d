/** Tracks the items and prompts of each chat that this window has open. */
import * as vscode from "vscode";
import type { Answer } from "../messages";
import { type ChatSettings, ITEM_KEYS, type Item, type Patch } from "../protocol";
import type { Dismissal, Prompt, Update } from "../protocol";
import type { Connection } from "../server/connection";
import { showError } from "../ui";
import type { Summaries } from "./summaries";

const PAGE = 200;

export class Chat {
  /** In order of creation. An update replaces the item with a new object. */
  items = new Map<string, Item>();
  prompts = new Map<string, Prompt>();
  settings?: ChatSettings;
  title = "";
  /** The URI of its worktree, which is made at its first message. */
  worktree?: string;
  /** How many messages are on their way to it. Making a worktree can hold one up. */
  sending = 0;
  /** The cursor for loading the next older page, if there is one. */
  before?: number;
  private lastTurn = "";

  constructor(readonly id: string) {}

  get isRunning(): boolean {
    const turn = this.items.get(this.lastTurn);
    return turn?.kind === "turn" && turn.status !== "ended";
  }

  /** Whether a message, a turn, a background task or a subagent is still active. */
  get isBusy(): boolean {
    const isActive = (item: Item) =>
      "status" in item && ["running", "waiting"].includes(item.status);
    return this.sending > 0 || this.isRunning || [...this.items.values()].some(isActive);
  }

  /** Applies a patch, and returns the item. Ignores unknown kinds and items that aren't loaded. */
  applyPatch(patch: Patch): Item | undefined {
    const { append, ...keys } = patch;
    const old = this.items.get(patch.id);
    if (!old && !ITEM_KEYS[patch.kind]?.every((key) => key in keys)) return undefined;
    const entries = Object.entries<unknown>({ ...old, ...keys });
    const item = Object.fromEntries(
      entries.filter(([, value]) => value !== null),
    ) as unknown as Item;
    if (append && "text" in item) item.text += append;
    this.items.set(item.id, item);
    if (!old && item.kind === "turn") this.lastTurn = item.id;
    if (!this.title && item.kind === "userMessage") this.title = item.text;
    return item;
  }

  replaceItems(items: Item[]): void {
    this.items = new Map();
    for (const item of items) this.applyPatch(item);
  }
}

export interface Change {
  chat: Chat;
  /** The item that changed, or "all". */
  item?: Item | "all";
  /** A prompt that has just arrived. */
  newPrompt?: Prompt;
  /** Whether the item is a turn that has just ended. */
  ended?: boolean;
}

export class Chats {
  readonly all = new Map<string, Chat>();
  private readonly changed = new vscode.EventEmitter<Change>();
  readonly onChange = this.changed.event;
  /** By prompt id, a function that replies to the server's open request. */
  private readonly openRequests = new Map<string, () => void>();
  /** For each load in progress, the updates that arrived during it. */
  private readonly loads = new Set<Update[]>();

  constructor(
    private readonly server: Connection,
    private readonly summaries: Summaries,
  ) {
    summaries.onChange((chatId = "") => {
      const [chat, summary] = [this.all.get(chatId), summaries.get(chatId)];
      if (chat && summary)
        Object.assign(chat, { title: summary.title, worktree: summary.worktree });
    });
    server.onNotification("perch/chat/update", (update) => this.update(update));
    server.onNotification("perch/prompt/dismiss", (prompt) => this.dismiss(prompt));
    server.onRequest("perch/permission/request", (prompt) =>
      this.addPrompt(prompt, { decision: "reject" }),
    );
    server.onRequest("perch/plan/approve", (prompt) =>
      this.addPrompt(prompt, { decision: "reject" }),
    );
    server.onRequest("perch/question/ask", (prompt) => this.addPrompt(prompt, {}));
    server.onState(() => {
      if (!server.isReady) this.disconnect();
    });
  }

  get(id: string): Chat {
    const chat = this.all.get(id) ?? new Chat(id);
    this.all.set(id, chat);
    return chat;
  }

  get prompts(): Prompt[] {
    return [...this.all.values()].flatMap((chat) => [...chat.prompts.values()]);
  }

  async answer(promptId: string, answer: Answer): Promise<void> {
    await this.server.request("perch/prompt/answer", { ...answer, promptId });
  }

  /**
   * Loads a chat from the server. It goes back at least to the start of the last turn, and as far
   * as was loaded before, since a task may still be running there.
   */
  async load(
    chatId: string,
    limit = PAGE + (this.all.get(chatId)?.items.size ?? 0),
  ): Promise<Chat> {
    const buffered: Update[] = [];
    this.loads.add(buffered);
    const summary = this.summaries.get(chatId);
    const request = this.server.request("perch/chat/load", { chatId, limit });
    const page = await request.finally(() => this.loads.delete(buffered));
    const newer = buffered.filter((update) => update.chatId === chatId && update.seq > page.seq);
    if (newer.some(isRewind)) return this.load(chatId);
    const hasTurn = page.before === undefined || page.items.some(({ kind }) => kind === "turn");
    if (!hasTurn) return this.load(chatId, limit * 5);
    const chat = this.get(chatId);
    Object.assign(chat, { settings: page.settings, before: page.before, title: page.title });
    chat.replaceItems(page.items);
    for (const { item } of newer) chat.applyPatch(item);
    for (const prompt of page.prompts) chat.prompts.set(prompt.promptId, prompt);
    // A status that came during the load is at least as new, and so is the list's date.
    const latest = this.summaries.get(chatId);
    if (latest && latest !== summary) this.summaries.set(latest);
    else if (page.chat?.title) {
      this.summaries.set({ ...page.chat, updatedAt: latest?.updatedAt ?? page.chat.updatedAt });
    }
    this.changed.fire({ chat, item: "all" });
    return chat;
  }

  async loadEarlier(chat: Chat): Promise<void> {
    const { before } = chat;
    if (before === undefined) return;
    const page = await this.server.request("perch/chat/load", { chatId: chat.id, before });
    if (chat.before !== before) return;
    chat.replaceItems([...page.items, ...chat.items.values()]);
    chat.before = page.before;
    this.changed.fire({ chat, item: "all" });
  }

  /** Closes a chat unless it is busy, so that another window can open it. */
  closeIfIdle(chat: Chat): void {
    const { tasks, queued } = this.summaries.get(chat.id) ?? {};
    if (chat.isBusy || tasks || queued?.length || this.all.get(chat.id) !== chat) return;
    this.all.delete(chat.id);
    if (this.server.supports("perch/chat/close")) {
      this.server.request("perch/chat/close", { chatId: chat.id }).catch(showError);
    }
  }

  private update(update: Update): void {
    for (const buffered of this.loads) buffered.push(update);
    if (isRewind(update)) {
      // Reload, since only the server knows what a rewind left. A load in progress restarts itself.
      if (!this.loads.size) this.load(update.chatId).catch(showError);
      return;
    }
    const chat = this.get(update.chatId);
    const wasRunning = chat.isRunning;
    const item = chat.applyPatch(update.item);
    if (item?.kind === "notice" && item.settings) chat.settings = item.settings;
    if (item) this.changed.fire({ chat, item, ended: wasRunning && !chat.isRunning });
  }

  /**
   * Records a prompt, and keeps the server's request open until the prompt is dismissed. The real
   * answer is sent with `perch/prompt/answer`, so the server ignores this late reply.
   */
  private addPrompt<T extends Answer>(prompt: Prompt, ignored: T): Promise<T> {
    const chat = this.get(prompt.chatId);
    chat.prompts.set(prompt.promptId, prompt);
    this.changed.fire({ chat, newPrompt: prompt });
    return new Promise((resolve) => this.openRequests.set(prompt.promptId, () => resolve(ignored)));
  }

  private dismiss({ chatId, promptId }: Dismissal): void {
    this.openRequests.get(promptId)?.();
    this.openRequests.delete(promptId);
    const chat = this.all.get(chatId);
    if (chat?.prompts.delete(promptId)) this.changed.fire({ chat });
  }

  private disconnect(): void {
    const closed = [...this.all.values()];
    this.all.clear();
    this.openRequests.clear();
    for (const chat of closed) {
      chat.prompts.clear();
      this.changed.fire({ chat });
    }
  }
}

function isRewind({ item }: Update): boolean {
  return item.kind === "turn" && "rewound" in item && !item.status;
}
