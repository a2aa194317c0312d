/** Tracks which chat the panel shows, and sends the user's requests for that chat. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Choices, ContextEntry, ModelMenu } from "../protocol";
import type { Connection } from "../server/connection";
import { messageOf } from "../text";
import type { Chat, Chats } from "./chats";
import type { SavedState } from "./savedState";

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
  ) {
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

  create(choices: Choices = {}): Promise<Chat> {
    return this.switchTo(() => this.newChat(choices));
  }

  /** Switches to a stored chat. If it can't be loaded (another window has it), nothing changes. */
  async resume(chatId: string): Promise<void> {
    const chat = await this.chats.load(chatId);
    await this.switchTo(() => Promise.resolve(chat));
  }

  async send(text: string, context: ContextEntry[] = []): Promise<void> {
    const chatId = (await this.current()).id;
    await this.server.request("perch/chat/send", { chatId, text, context });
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

  private async newChat(choices: Choices): Promise<Chat> {
    const { chatId, settings } = await this.server.request("perch/chat/new", choices);
    return Object.assign(this.chats.get(chatId), { settings });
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
    return this.newChat({ agent: last?.settings?.agent });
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
    if (chat) this.saveChatId(chat);
    this.changed.fire();
    this.refreshModels();
  }

  /** Saves the chat's id for the next start. Empty chats and demo chats can't be reopened. */
  private saveChatId(chat: Chat): void {
    const chatId = chat.items.size ? chat.id : undefined;
    if (!this.demo && chatId !== this.saved.values.chatId) this.saved.update({ chatId });
  }
}
