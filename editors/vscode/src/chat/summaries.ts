/** Tracks the state of the workspace's chats, also of those that this window has closed. */
import * as vscode from "vscode";
import type { ChatSummary } from "../protocol";
import type { Connection } from "../server/connection";
import { messageOf } from "../text";

const urgency = ({ status, unread }: ChatSummary) =>
  [status === "waiting", unread, status === "running", true].findIndex(Boolean);

export class Summaries {
  private readonly byId = new Map<string, ChatSummary>();
  private readonly changed = new vscode.EventEmitter<string | undefined>();
  /** Fires with the id of the chat that changed, if it was only one. */
  readonly onChange = this.changed.event;

  constructor(private readonly server: Connection) {
    server.onNotification("perch/chat/status", ({ chat }) => this.set(chat));
    server.onState(() => {
      this.byId.clear();
      if (!server.supports("perch/chat/read")) return;
      this.list().catch((error: unknown) => server.log.warn(messageOf(error)));
    });
  }

  get(chatId = ""): ChatSummary | undefined {
    return this.byId.get(chatId);
  }

  /** The chats that are working, have a task, or want the user. The most urgent come first. */
  get active(): ChatSummary[] {
    return [...this.byId.values()]
      .filter((chat) => [chat.running, chat.unread, chat.tasks, chat.queued?.length].some(Boolean))
      .sort((a, b) => urgency(a) - urgency(b));
  }

  /** Fetches the latest chats, newest first. */
  async list(): Promise<ChatSummary[]> {
    const before = new Map(this.byId);
    const { chats } = await this.server.request("perch/chat/list", {});
    for (const chat of chats) {
      const hasNewerStatus = this.byId.get(chat.chatId) !== before.get(chat.chatId);
      if (!hasNewerStatus) this.byId.set(chat.chatId, chat);
    }
    this.changed.fire(undefined);
    return chats;
  }

  set(chat: ChatSummary): void {
    this.byId.set(chat.chatId, chat);
    this.changed.fire(chat.chatId);
  }

  remove(chatId: string): void {
    this.byId.delete(chatId);
    this.changed.fire(undefined);
  }

  markRead(chatId: string): void {
    const chat = this.get(chatId);
    if (!chat?.unread || !this.server.supports("perch/chat/read")) return;
    this.set({ ...chat, unread: false });
    this.server
      .request("perch/chat/read", { chatId })
      .catch((error: unknown) => this.server.log.warn(messageOf(error)));
  }
}
