/** Renames, forks, exports and deletes chats. */
import * as vscode from "vscode";
import type { Services } from "../services";
import { oneLine } from "../text";
import { setContext, showInfo, registerCommands } from "../ui";

export const HISTORY_ACTIONS = [
  { command: "perch.chat.rename", method: "perch/chat/rename", icon: "edit", tooltip: "Rename" },
  { command: "perch.chat.fork", method: "perch/chat/fork", icon: "repo-forked", tooltip: "Fork" },
  { command: "perch.chat.export", method: "perch/chat/export", icon: "export", tooltip: "Export" },
  { command: "perch.chat.delete", method: "perch/chat/delete", icon: "trash", tooltip: "Delete" },
] as const;

const FORMATS = [
  { label: "Markdown", format: "markdown" },
  { label: "JSON", format: "json" },
] as const;

async function rename({ server, chats, summaries }: Services, chatId: string): Promise<void> {
  const old = summaries.get(chatId);
  const question = { title: "Rename the chat", value: old?.title };
  const title = (await vscode.window.showInputBox(question))?.trim();
  if (!title) return;
  await server.request("perch/chat/rename", { chatId, title });
  const open = chats.all.get(chatId);
  if (open) open.title = title;
  await summaries.list();
}

/** Opens a copy of a chat: all of it, what came before a user's message, or through a turn. */
export async function fork(services: Services, chatId: string, itemId?: string): Promise<void> {
  const { server, session, drafts } = services;
  const copy = await server.request("perch/chat/fork", { chatId, itemId });
  if (copy.draft) drafts.of(copy.chatId).texts.message = copy.draft;
  drafts.save();
  await session.resume(copy.chatId);
  await vscode.commands.executeCommand("perch.open");
}

async function exportChat({ server }: Services, chatId: string): Promise<void> {
  const picked = await vscode.window.showQuickPick(FORMATS, { title: "Export the chat as" });
  if (!picked) return;
  const { format } = picked;
  const { text } = await server.request("perch/chat/export", { chatId, format });
  const document = await vscode.workspace.openTextDocument({ language: format, content: text });
  await vscode.window.showTextDocument(document);
}

async function deleteChat(services: Services, chatId: string): Promise<void> {
  const { server, chats, session, summaries, drafts } = services;
  const { text: detail } = await server.request("perch/chat/delete", { chatId, dryRun: true });
  const options = { modal: true, detail };
  if (!(await vscode.window.showWarningMessage("Delete this chat?", options, "Delete"))) return;
  const { text } = await server.request("perch/chat/delete", { chatId });
  chats.all.delete(chatId);
  summaries.remove(chatId);
  if (chatId === session.chat?.id) await session.create();
  drafts.remove(chatId);
  void showInfo(text);
}

async function copyLastAnswer({ session }: Services): Promise<void> {
  const answer = [...(await session.current()).items.values()]
    .filter((item) => item.kind === "message")
    .findLast((item) => !item.parentId && item.text.trim());
  if (!answer) throw new Error("This chat has no answer yet.");
  await vscode.env.clipboard.writeText(answer.text);
  vscode.window.setStatusBarMessage(`Copied: ${oneLine(answer.text, 40)}`, 3000);
}

export function historyCommands(services: Services): vscode.Disposable {
  const { server, session } = services;
  /** Makes a command for the chat with the given id, or else for the panel's. */
  const forChat = (run: typeof rename) => async (chatId?: unknown) => {
    if (typeof chatId === "string") return run(services, chatId);
    const chat = await session.current();
    if (!chat.items.size) throw new Error("This chat is still empty.");
    return run(services, chat.id);
  };
  return vscode.Disposable.from(
    server.onState(() => {
      const hasAll = HISTORY_ACTIONS.every(({ method }) => server.supports(method));
      setContext("hasHistory", hasAll);
    }),
    registerCommands({
      "perch.chat.rename": forChat(rename),
      "perch.chat.fork": forChat(fork),
      "perch.chat.export": forChat(exportChat),
      "perch.chat.delete": forChat(deleteChat),
      "perch.chat.copyAnswer": () => copyLastAnswer(services),
    }),
  );
}
