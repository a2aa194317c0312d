/** Saves unsent text, so that it survives a closed prompt card or a reload of the window. */
import type { ToPanel } from "../messages";
import { ask, setState } from "./host";

/** The composer's text. */
export let draft = "";
/** The text typed in each prompt's card, by prompt id. */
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

/** Puts text that wasn't sent back in the composer, before what is already there. */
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
