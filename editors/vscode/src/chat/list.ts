/** Shows the list of chats, and searches their content as the user types. */
import * as vscode from "vscode";
import { describeState, stateIcon } from "../chatText";
import type { ChatSummary } from "../protocol";
import type { Services } from "../services";
import { count, escapeMarkup, formatCost, formatTime, oneLine } from "../text";
import { showError } from "../ui";
import { HISTORY_ACTIONS } from "./history";

type Row = vscode.QuickPickItem & { chatId: string };

function describe(chat: ChatSummary): string {
  const { costUsd, pendingFiles, worktree } = chat;
  const facts = [
    ...describeState(chat),
    worktree && "worktree",
    pendingFiles && `pending changes in ${count(pendingFiles, "file")}`,
    costUsd !== undefined && formatCost(costUsd),
    formatTime(chat.updatedAt),
  ];
  return facts.filter(Boolean).join(" · ");
}

export async function showChatList(services: Services, words = ""): Promise<void> {
  const { server, session, summaries } = services;
  const listed = await summaries.list();
  const searches = server.supports("perch/chat/search");
  const buttons = HISTORY_ACTIONS.filter(({ method }) => server.supports(method)).map((action) => ({
    ...action,
    iconPath: new vscode.ThemeIcon(action.icon),
  }));
  const picker = vscode.window.createQuickPick<Row>();
  let found: ChatSummary[] = [];

  const toRow = (stored: ChatSummary): Row => {
    const chat = summaries.get(stored.chatId) ?? stored;
    const isShown = chat.chatId === session.chat?.id;
    const [title, facts] = [escapeMarkup(oneLine(chat.title)), describe(chat)];
    const snippet = stored.snippet && escapeMarkup(oneLine(stored.snippet, 200));
    return {
      chatId: chat.chatId,
      label: title,
      description: snippet ? facts : isShown ? "this chat" : "",
      detail: snippet ?? facts,
      iconPath: new vscode.ThemeIcon(stateIcon(chat).replace("loading", "loading~spin")),
      alwaysShow: found.includes(stored),
      buttons,
    };
  };
  const draw = () => {
    const all = [...found, ...summaries.active, ...listed];
    const rows = all
      .filter((chat, at) => all.findIndex((one) => one.chatId === chat.chatId) === at)
      .map(toRow);
    if (JSON.stringify(rows) !== JSON.stringify(picker.items)) picker.items = rows;
  };
  const search = async (text: string) => {
    const hits = searches && text.trim() && (await server.request("perch/chat/search", { text }));
    if (text !== picker.value) return;
    found = hits ? hits.chats : [];
    draw();
  };
  const run = (command: string, row?: Row) => {
    picker.hide();
    if (row) void vscode.commands.executeCommand(command, row.chatId);
  };

  picker.title = "Chats";
  picker.placeholder = !listed.length
    ? "There are no chats in this folder yet"
    : `Search their ${searches ? "titles and messages" : "titles"}`;
  picker.keepScrollPosition = true;
  picker.value = words;
  const listener = summaries.onChange(() => {
    // New rows reset the highlight, and Enter would then open another chat.
    const chatId = picker.activeItems[0]?.chatId;
    draw();
    picker.activeItems = picker.items.filter((row) => row.chatId === chatId);
  });
  picker.onDidChangeValue((text) => void search(text).catch(showError));
  picker.onDidAccept(() => run("perch.chat.show", picker.selectedItems[0]));
  picker.onDidTriggerItemButton(({ button, item }) =>
    run((button as (typeof buttons)[number]).command, item),
  );
  picker.onDidHide(() => {
    listener.dispose();
    picker.dispose();
  });
  draw();
  picker.show();
  if (words) await search(words);
}
