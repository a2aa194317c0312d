/** Holds each chat's unsent texts, and has the extension save them for after a reload. */
import { useLayoutEffect, useState } from "preact/hooks";
import type { Draft, ToPanel, View } from "../messages";
import type { Prompt } from "../protocol";
import { request, shownView } from "./host";

/** The key of the composer's text. The other keys are made by the functions below. */
export const MESSAGE = "message";
const PLAN = "plan ";

/** A plan is known by its content, since it gets a new id when it is asked about after a reload. */
const cardKey = (prompt: Prompt) =>
  prompt.kind === "plan" ? PLAN + JSON.stringify(prompt.plan) : prompt.promptId;
export const answerKey = (prompt: Prompt) => `${cardKey(prompt)} answer`;
export const stepsKey = (prompt: Prompt) => `${cardKey(prompt)} steps`;
export const queuedKey = (id: string) => `queued ${id}`;

const drafts = new Map<string, Texts>();
const listeners = new Set<() => void>();

/** One chat's texts. Code that waits keeps this object, and so writes to the chat that it read. */
export class Texts {
  private readonly values: Map<string, string>;
  readonly id: string;
  /** The prompt that Enter in the composer answers: the one that waited when typing began. */
  answers?: string;

  constructor({ id, texts }: Draft) {
    this.id = id;
    this.values = new Map(Object.entries(texts));
  }

  get(key: string): string | undefined {
    return this.values.get(key);
  }

  set(key: string, text: string | undefined): void {
    if (text === undefined) this.values.delete(key);
    else this.values.set(key, text);
    const texts = Object.fromEntries(this.values);
    request("saveDraft", { id: this.id, texts }).catch(() => undefined); // the chat was deleted
    for (const listener of listeners) listener();
  }

  /** Puts text that wasn't sent in the composer, after or before what is there. */
  restore(text: string, place: "first" | "last"): void {
    if (!text) return;
    const parts = [text, this.get(MESSAGE)].filter(Boolean);
    this.answers = undefined;
    this.set(MESSAGE, (place === "first" ? parts : parts.reverse()).join("\n\n"));
  }

  /** Removes texts while they are being sent, and puts them back if that fails. */
  async spend(keys: string[], send: () => Promise<boolean>): Promise<boolean> {
    const taken = keys.map((key) => [key, this.get(key)] as const);
    for (const key of keys) this.set(key, undefined);
    const worked = await send();
    if (!worked) for (const [key, text] of taken) this.set(key, this.get(key) ?? text);
    return worked;
  }

  /** Moves the texts of cards and queued messages that are gone to the composer. */
  rescue({ prompts, queued }: View, isRunning: boolean): void {
    const shown = [
      MESSAGE,
      ...prompts.flatMap((prompt) => [answerKey(prompt), stepsKey(prompt)]),
      ...queued.map(({ id }) => queuedKey(id)),
    ];
    // After a reload, the turn that asks about a plan again starts before its prompt arrives.
    const mayReturn = (key: string) => key.startsWith(PLAN) && isRunning && !prompts.length;
    for (const [key, text] of [...this.values]) {
      if (shown.includes(key) || mayReturn(key)) continue;
      this.set(key, undefined);
      this.restore(text, "last");
    }
  }
}

/** Returns the texts of the chat that is shown, and renders again when one changes. */
export function useTexts(): Texts {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = () => redraw({});
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, []);
  const id = shownView()?.draftId ?? "";
  return drafts.get(id) ?? new Texts({ id, texts: {} });
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  // Once the panel has a draft, its own copy is the newer one.
  if (data.type === "draft" && !drafts.has(data.draft.id)) {
    drafts.set(data.draft.id, new Texts(data.draft));
  }
});
