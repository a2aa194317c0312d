/** Tracks which chat the panel shows, and sends the user's requests for that chat. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Choices } from "../messages";
import type { ContextEntry, ModelMenu, NewParams } from "../protocol";
import type { Connection } from "../server/connection";
import { commandName } from "../slashCommands";
import { messageOf } from "../text";
import type { Chat, Chats } from "./chats";
import type { Drafts } from "./drafts";
import type { SavedState } from "./savedState";
import type { Summaries } from "./summaries";

/** After a window reload, the old server may keep the chat locked for a moment. */
const RESUME_TRIES = 6;

export class Session {
  chat?: Chat;
  /** The error message, if the chat failed to open. */
  problem?: string;
  models?: ModelMenu;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  /** The latest switch to a chat, which overrides earlier ones. Unset until a chat is needed. */
  private switching?: Promise<Chat>;
  private isSwitching = false;
  private demo?: string;

  constructor(
    private readonly server: Connection,
    private readonly chats: Chats,
    private readonly saved: SavedState,
    private readonly drafts: Drafts,
    summaries: Summaries,
  ) {
    summaries.onChange((chatId) => this.noteListed(chatId));
    server.onState(() => {
      // Reopen as soon as the server is starting, so that a message sent now waits for the chat.
      const isUpOrStarting = server.isReady || server.state.kind === "starting";
      if (isUpOrStarting && this.switching && !this.isSwitching) this.retry();
    });
    chats.onChange(({ chat, item, ended }) => {
      if (chat !== this.chat) {
        if (ended) chats.closeIfIdle(chat);
        return;
      }
      this.saveChatId(chat);
      const isSetting = item !== "all" && item?.kind === "notice" && item.settings;
      if (ended || isSetting) this.refreshModels();
    });
  }

  /** Returns the current chat. The first call opens this workspace's last chat, or a new one. */
  current(): Promise<Chat> {
    return this.switching && !this.problem
      ? this.switching
      : this.switchTo(() => this.resumeLast());
  }

  retry(): void {
    this.switchTo(() => this.resumeLast()).catch(() => undefined); // the panel shows `problem`
  }

  /** Switches to a new chat. If it can't have the worktree that it asks for, nothing changes. */
  async create(params: NewParams = {}): Promise<void> {
    if (!params.worktree) {
      await this.switchTo(() => this.newChat(params));
      return;
    }
    const chat = await this.newChat(params);
    await this.switchTo(() => Promise.resolve(chat));
  }

  /** Switches to a stored chat. If it can't be loaded (another window has it), nothing changes. */
  async resume(chatId: string): Promise<void> {
    const chat = await this.chats.load(chatId);
    await this.switchTo(() => Promise.resolve(chat));
  }

  /** Sends a message to the chat with that id, or to the panel's. */
  async send(
    text: string,
    context: ContextEntry[] = [],
    { chatId, queue }: { chatId?: string; queue?: boolean } = {},
  ): Promise<void> {
    const chat = chatId ? this.chats.get(chatId) : await this.current();
    await this.keepOpen(chat, () =>
      this.server.request("perch/chat/send", { chatId: chat.id, text, context, queue }),
    );
    if (!commandName(text)) this.noteListed(chat.id);
  }

  /** Runs a button's slash command, which isn't shown as the user's message. */
  async press(chatId: string, text: string): Promise<void> {
    const method = this.server.supports("perch/chat/command")
      ? "perch/chat/command"
      : "perch/chat/send";
    await this.keepOpen(this.chats.get(chatId), () =>
      this.server.request(method, { chatId, text }),
    );
  }

  async stop(): Promise<void> {
    if (this.chat) await this.server.request("perch/chat/cancel", { chatId: this.chat.id });
  }

  async configure(choices: Choices): Promise<void> {
    const chat = await this.current();
    const params = { ...choices, chatId: chat.id };
    chat.settings = (await this.server.request("perch/chat/configure", params)).settings;
    this.changed.fire();
    this.refreshModels();
  }

  refreshModels(): void {
    const { chat } = this;
    if (!chat || !this.server.supports("perch/models/list")) return;
    this.server.request("perch/models/list", { chatId: chat.id }).then(
      (models) => {
        if (chat === this.chat) this.models = models;
        this.changed.fire();
      },
      (error: unknown) => this.server.log.warn(messageOf(error)),
    );
  }

  private async keepOpen(chat: Chat, send: () => Promise<unknown>): Promise<void> {
    chat.sending++;
    await send().finally(() => chat.sending--);
  }

  private noteListed(chatId?: string): void {
    if (chatId === this.saved.values.blankChat?.id) this.saved.update({ blankChat: undefined });
  }

  /** Starts a chat, which takes over the draft of one that can't be opened again. */
  private async newChat(params: NewParams, lostChatId?: string): Promise<Chat> {
    const { chatId, settings, worktree } = await this.server.request("perch/chat/new", params);
    if (params.worktree && !worktree) throw new Error("Update the server to use worktrees.");
    const from = lostChatId ?? this.saved.values.blankChat?.id ?? "";
    if (!this.chats.all.get(from)?.sending) this.drafts.move(from, chatId);
    this.saved.update({ blankChat: { id: chatId, worktree: params.worktree } });
    return Object.assign(this.chats.get(chatId), { settings, worktree });
  }

  private async resumeLast(): Promise<Chat> {
    await this.server.running();
    const { demo } = this.server;
    const last = demo === this.demo ? this.chat : undefined;
    const inThisDemo = last?.items.size ? last.id : undefined;
    const chatId = demo ? inThisDemo : this.saved.values.chatId;
    for (let tries = 1; chatId; tries++) {
      try {
        return await this.chats.load(chatId);
      } catch (error) {
        this.server.log.warn(messageOf(error));
        const listed = (await this.server.request("perch/chat/list", {})).chats;
        if (!listed.some((chat) => chat.chatId === chatId)) break;
        if (tries === RESUME_TRIES) throw error;
        await pause(1000);
      }
    }
    // A draft that was meant for a worktree must not start work in the user's own files.
    const worktree = demo || chatId ? undefined : this.saved.values.blankChat?.worktree;
    return this.newChat({ agent: last?.settings?.agent, worktree }, chatId);
  }

  private switchTo(find: () => Promise<Chat>): Promise<Chat> {
    this.problem = undefined;
    this.isSwitching = true;
    const switching: Promise<Chat> = find().then(
      (chat) => {
        if (switching === this.switching) this.show(chat);
        else if (chat !== this.chat) this.chats.closeIfIdle(chat);
        return chat;
      },
      (error: unknown) => {
        if (switching === this.switching) this.show(undefined, messageOf(error));
        throw error;
      },
    );
    return (this.switching = switching);
  }

  private show(chat?: Chat, problem?: string): void {
    if (this.chat && this.chat.id !== chat?.id) this.chats.closeIfIdle(this.chat);
    Object.assign(this, { chat, problem, demo: this.server.demo, isSwitching: false });
    if (chat) {
      this.drafts.shownChatId = chat.id;
      this.saveChatId(chat);
    }
    this.changed.fire();
    this.refreshModels();
  }

  /** Saves the chat's id for the next start. Empty chats and demo chats can't be reopened. */
  private saveChatId(chat: Chat): void {
    const chatId = chat.items.size ? chat.id : undefined;
    if (!this.demo && chatId !== this.saved.values.chatId) this.saved.update({ chatId });
  }
}
