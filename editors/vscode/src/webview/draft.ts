/** What the user has written and not sent. It outlasts the composer, a card and the window. */
import type { ToPanel } from "../messages";
import { ask, setState } from "./host";

/** What the composer holds. */
export let draft = "";
/** What is written in each prompt's card. */
const asides = new Map<string, string>();

const joined = (...texts: string[]) => texts.filter(Boolean).join("\n\n");

function keep(): void {
  void ask("keepDraft", joined(draft, ...asides.values()));
}

export function keepDraft(text: string): void {
  draft = text;
  keep();
}

export function keepAside(promptId: string, ...texts: string[]): void {
  asides.set(promptId, joined(...texts));
  keep();
}

/** Puts a text that went nowhere in the composer, before what that holds. */
export function giveBack(text: string): void {
  if (!text) return;
  keepDraft(joined(text, draft));
  setState({ returned: {} });
}

export function giveBackAside(promptId: string): void {
  const text = asides.get(promptId) ?? "";
  asides.delete(promptId);
  giveBack(text);
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  if (data.type === "draft") giveBack(data.text);
});
