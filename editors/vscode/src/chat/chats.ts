/** What the server has said of each chat that this window holds. */
import * as vscode from "vscode";
import type { Answer } from "../messages";
import { type ChatSettings, ITEM_KEYS, type Item, type Patch } from "../protocol";
import type { Dismissal, Prompt, Update } from "../protocol";
import type { Connection } from "../server/connection";
import { report } from "../ui";

const PAGE = 200;

export class Chat {
  /** In the order of their creation. A changed item is a new object. */
  items = new Map<string, Item>();
  prompts = new Map<string, Prompt>();
  settings?: ChatSettings;
  title = "";
  /** Where the next older page ends. */
  before?: number;
  private lastTurn = "";

  constructor(readonly id: string) {}

  get isRunning(): boolean {
    const turn = this.items.get(this.lastTurn);
    return turn?.kind === "turn" && turn.status !== "ended";
  }

  get isBusy(): boolean {
    const works = (item: Item) => "status" in item && ["running", "waiting"].includes(item.status);
    return this.isRunning || [...this.items.values()].some(works);
  }

  /** Gives nothing for an unknown kind, or for a change to an item of an older page. */
  put(patch: Patch): Item | undefined {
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

  fill(items: Item[]): void {
    this.items = new Map();
    for (const item of items) this.put(item);
  }
}

export interface Change {
  chat: Chat;
  /** The item that changed, or "all". */
  item?: Item | "all";
  /** A prompt that has just begun to wait. */
  asked?: Prompt;
  /** The item is a turn that has just ended. */
  ended?: boolean;
}

export class Chats {
  readonly all = new Map<string, Chat>();
  private readonly changed = new vscode.EventEmitter<Change>();
  readonly onChange = this.changed.event;
  /** Ends the server's open request for a prompt. */
  private readonly held = new Map<string, () => void>();
  /** For each load under way, the updates that came meanwhile. */
  private readonly loads = new Set<Update[]>();

  constructor(private readonly server: Connection) {
    server.listen("perch/chat/update", (update) => this.update(update));
    server.listen("perch/prompt/dismiss", (prompt) => this.dismiss(prompt));
    server.answer("perch/permission/request", (prompt) =>
      this.hold(prompt, { decision: "reject" }),
    );
    server.answer("perch/plan/approve", (prompt) => this.hold(prompt, { decision: "reject" }));
    server.answer("perch/question/ask", (prompt) => this.hold(prompt, {}));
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

  /** As far back as it is held, for a task may run there, and to the start of its last turn. */
  async load(
    chatId: string,
    limit = PAGE + (this.all.get(chatId)?.items.size ?? 0),
  ): Promise<Chat> {
    const early: Update[] = [];
    this.loads.add(early);
    const request = this.server.request("perch/chat/load", { chatId, limit });
    const page = await request.finally(() => this.loads.delete(early));
    const later = early.filter((update) => update.chatId === chatId && update.seq > page.seq);
    if (later.some(isRewind)) return this.load(chatId);
    const hasTurn = page.before === undefined || page.items.some(({ kind }) => kind === "turn");
    if (!hasTurn) return this.load(chatId, limit * 5);
    const chat = this.get(chatId);
    Object.assign(chat, { settings: page.settings, before: page.before, title: page.title });
    chat.fill(page.items);
    for (const { item } of later) chat.put(item);
    for (const prompt of page.prompts) chat.prompts.set(prompt.promptId, prompt);
    this.changed.fire({ chat, item: "all" });
    return chat;
  }

  async loadEarlier(chat: Chat): Promise<void> {
    const { before } = chat;
    if (before === undefined) return;
    const page = await this.server.request("perch/chat/load", { chatId: chat.id, before });
    if (chat.before !== before) return;
    chat.fill([...page.items, ...chat.items.values()]);
    chat.before = page.before;
    this.changed.fire({ chat, item: "all" });
  }

  /** Lets go of a chat, unless it is at work, so that another window can take it. */
  release(chat: Chat): void {
    if (chat.isBusy || this.all.get(chat.id) !== chat) return;
    this.all.delete(chat.id);
    if (this.server.supports("perch/chat/close")) {
      this.server.request("perch/chat/close", { chatId: chat.id }).catch(report);
    }
  }

  private update(update: Update): void {
    for (const early of this.loads) early.push(update);
    if (isRewind(update)) {
      // Only the server knows what is left. A load under way starts again by itself.
      if (!this.loads.size) this.load(update.chatId).catch(report);
      return;
    }
    const chat = this.get(update.chatId);
    const wasRunning = chat.isRunning;
    const item = chat.put(update.item);
    if (item?.kind === "notice" && item.settings) chat.settings = item.settings;
    if (item) this.changed.fire({ chat, item, ended: wasRunning && !chat.isRunning });
  }

  /** The answer goes by `perch/prompt/answer`, so the reply waits until it would be ignored. */
  private hold<T extends Answer>(prompt: Prompt, ignored: T): Promise<T> {
    const chat = this.get(prompt.chatId);
    chat.prompts.set(prompt.promptId, prompt);
    this.changed.fire({ chat, asked: prompt });
    return new Promise((resolve) => this.held.set(prompt.promptId, () => resolve(ignored)));
  }

  private dismiss({ chatId, promptId }: Dismissal): void {
    this.held.get(promptId)?.();
    this.held.delete(promptId);
    const chat = this.all.get(chatId);
    if (chat?.prompts.delete(promptId)) this.changed.fire({ chat });
  }

  private disconnect(): void {
    const lost = [...this.all.values()];
    this.all.clear();
    this.held.clear();
    for (const chat of lost) {
      chat.prompts.clear();
      this.changed.fire({ chat });
    }
  }
}

function isRewind({ item }: Update): boolean {
  return item.kind === "turn" && "rewound" in item && !item.status;
}
