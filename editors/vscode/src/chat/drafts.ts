/** Keeps what the user has typed or attached in each chat, and has not sent. */
import { randomUUID } from "node:crypto";
import type { Draft } from "../messages";
import type { ContextEntry } from "../protocol";
import type { SavedState } from "./savedState";

export interface ChatDraft extends Draft {
  /** The chat that it belongs to, or "" before the first one is open. */
  chatId: string;
  context: ContextEntry[];
  hidesOpenFile?: boolean;
}

export class Drafts {
  all: ChatDraft[];
  /** The chat that the panel shows, or will show once it is open. */
  shownChatId: string;

  constructor(private readonly saved: SavedState) {
    const { drafts = [], chatId, blankChat, draft, context } = saved.values;
    this.all = [...drafts];
    this.shownChatId = chatId ?? blankChat?.id ?? "";
    if (draft) this.shown.texts.message = draft;
    if (context) this.shown.context = context;
  }

  get shown(): ChatDraft {
    return this.of(this.shownChatId);
  }

  of(chatId: string): ChatDraft {
    let draft = this.all.find((one) => one.chatId === chatId);
    if (!draft) this.all.push((draft = { id: randomUUID(), chatId, texts: {}, context: [] }));
    return draft;
  }

  find(id: string): ChatDraft {
    const draft = this.all.find((one) => one.id === id);
    if (!draft) throw new Error("That chat has been deleted.");
    return draft;
  }

  /** Gives a draft to a new chat. It keeps its id, so keys typed meanwhile follow it. */
  move(fromChatId: string, toChatId: string): void {
    this.of(fromChatId).chatId = toChatId;
    if (this.shownChatId === fromChatId) this.shownChatId = toChatId;
    this.save();
  }

  remove(chatId: string): void {
    this.all = this.all.filter((one) => one.chatId !== chatId);
    this.save();
  }

  save(): void {
    const used = this.all.filter(
      ({ texts, context }) => context.length > 0 || Object.values(texts).some(Boolean),
    );
    this.saved.update({ drafts: structuredClone(used), draft: undefined, context: undefined });
  }
}
