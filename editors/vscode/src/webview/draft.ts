/** Saves unsent text, so that it survives a closed prompt card or a reload of the window. */
import type { ToPanel } from "../messages";
import { request, setState } from "./host";

/** The composer's text. */
export let draft = "";
/** The text typed in each prompt's card, by prompt id. */
const cardDrafts = new Map<string, string>();

const joined = (...texts: string[]) => texts.filter(Boolean).join("\n\n");

function save(): void {
  void request("saveDraft", joined(draft, ...cardDrafts.values()));
}

export function setDraft(text: string): void {
  draft = text;
  save();
}

export function setCardDraft(promptId: string, ...texts: string[]): void {
  cardDrafts.set(promptId, joined(...texts));
  save();
}

/** Puts text that wasn't sent back in the composer, before what is already there. */
export function restoreDraft(text: string): void {
  if (!text) return;
  setDraft(joined(text, draft));
  setState({ restored: {} });
}

export function restoreCardDraft(promptId: string): void {
  const text = cardDrafts.get(promptId) ?? "";
  cardDrafts.delete(promptId);
  restoreDraft(text);
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  if (data.type === "draft") restoreDraft(data.text);
});
