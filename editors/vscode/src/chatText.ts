/** Describes a chat's state, for the list of chats and for the panel. */
import type { ChatSummary } from "./protocol";
import { count } from "./text";

export function stateIcon({ status, running, unread, tasks, queued }: ChatSummary): string {
  if (status === "waiting") return "bell-dot";
  if (running) return "loading";
  if (unread) return "circle-filled";
  if (tasks) return "terminal";
  return queued?.length ? "list-ordered" : "comment";
}

/** Returns what a chat is doing, such as ["Working", "1 task running"]. It is empty if idle. */
export function describeState(chat: ChatSummary): string[] {
  const { running, unread, tasks, queued = [] } = chat;
  return [
    chat.statusText ?? (running ? "Working" : ""),
    unread && !running ? "unread" : "",
    tasks ? `${count(tasks, "task")} running` : "",
    queued.length ? `${queued.length} queued` : "",
  ].filter(Boolean);
}
