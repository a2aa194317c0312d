/** Formats text, for both the extension and its webview. */
import type { Item } from "./protocol";

/** Returns the server's words for an item's status. Version 0.1.0 sends only the raw value. */
export function statusText(item: Extract<Item, { status: string }>): string {
  return item.statusText ?? (item.kind === "turn" ? item.stopReason : undefined) ?? item.status;
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function lines(text: string): string[] {
  return text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
}

export function oneLine(text: string, maxLength = 80): string {
  const line = text.trim().replace(/\s+/g, " ");
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}

/** Replaces control characters, which could hide or reorder text, with their code points. */
export function escapeControls(text: string): string {
  return text.replace(
    /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029]/gu,
    (found) => `‹U+${(found.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

/** Escapes `[label](command:…)` and `$(name)`, which VS Code would show as a link or an icon. */
export function escapeMarkup(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function formatCost(dollars: number): string {
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}

export function formatTime(iso: string): string {
  const date = new Date(iso);
  if (Number.isNaN(date.getTime())) return iso;
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
