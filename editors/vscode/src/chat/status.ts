/** Shows the status bar item, and notifications about chats that aren't visible. */
import * as vscode from "vscode";
import type { Services } from "../services";
import type { Prompt } from "../protocol";
import { capitalize, count, oneLine, statusText } from "../text";
import { showInfo } from "../ui";
import type { Change } from "./chats";
import type { Panel } from "./panel";

interface Appearance {
  text: string;
  command?: string;
  background?: "warning" | "error";
}

function appearance({ server, chats, session, pending }: Services): Appearance {
  switch (server.state.kind) {
    case "untrusted":
      return { text: "$(shield) Perch: Restricted" };
    case "missing":
      return { text: "$(cloud-download) Perch: Set up" };
    case "failed":
      return { text: "$(error) Perch: Not running", background: "error" };
    case "starting":
    case "installing":
      return { text: `$(loading~spin) Perch: ${capitalize(server.state.kind)}` };
    case "ready":
  }
  if (chats.prompts.length) {
    const command = session.chat?.prompts.size ? undefined : "perch.chat.showWaiting";
    return { text: "$(bell-dot) Perch: Waiting for you", command, background: "warning" };
  }
  if ([...chats.all.values()].some((chat) => chat.isRunning)) {
    return { text: "$(loading~spin) Perch: Working" };
  }
  const files = [...pending.files.values()];
  const hunks = files.reduce((sum, file) => sum + file.hunks.length, 0);
  if (!hunks) return { text: "$(comment-discussion) Perch" };
  const text = `$(diff) Perch: ${count(hunks, "hunk")} in ${count(files.length, "file")}`;
  return { text, command: "perch.all.review" };
}

function subject(prompt: Prompt): string {
  if (prompt.kind === "plan") return prompt.plan.title;
  return prompt.kind === "question" ? prompt.question : prompt.title;
}

function notificationText({ chat, item, newPrompt, ended }: Change): string | undefined {
  const name = chat.title && ` · ${oneLine(chat.title, 50)}`;
  if (newPrompt) return `Perch: Waiting for you${name} · ${oneLine(subject(newPrompt))}`;
  if (!ended || item === "all" || item?.kind !== "turn" || item.inline) return undefined;
  // The user caused these two, so there is nothing to report.
  if (item.stopReason === "cancelled" || item.stopReason === "rejected") return undefined;
  return `Perch: ${statusText(item)}${name}`;
}

export function showStatus(services: Services, panel: Panel): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 50);
  item.name = "Perch";
  const draw = () => {
    const { text, command = "perch.open", background } = appearance(services);
    if (text === item.text && command === item.command) return;
    item.text = text;
    item.command = command;
    item.tooltip =
      command === "perch.all.review" ? "Review the pending changes" : "Open Perch's chat";
    item.accessibilityInformation = { label: text.replace(/^\S+ /, ""), role: "button" };
    item.backgroundColor =
      background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
  };
  const notify = async (change: Change) => {
    const text = notificationText(change);
    const isVisible = panel.isVisible && change.chat === services.session.chat;
    const isEnabled = () => vscode.workspace.getConfiguration("perch").get("notifications");
    if (text && !isVisible && isEnabled() && (await showInfo(text, "Show"))) {
      await vscode.commands.executeCommand("perch.chat.show", change.chat.id);
    }
  };
  draw();
  item.show();
  const { server, chats, session, pending } = services;
  const events = [server.onState, chats.onChange, session.onChange, pending.onChange];
  return vscode.Disposable.from(item, chats.onChange(notify), ...events.map((on) => on(draw)));
}
