/** Registers the chat's commands, and handles the commands of the server's code actions. */
import * as vscode from "vscode";
import { findDocument } from "../editor/documents";
import type { Services } from "../services";
import type {
  AddToChatArgument,
  AskArgument,
  AtLine,
  DismissArgument,
  EditArgument,
  PlanArgument,
} from "../protocol";
import { askDismissalReason } from "../review/findings";
import { showOrigin } from "../review/origin";
import { escapeMarkup, oneLine, formatTime } from "../text";
import { registerCommands, showInfo, showError } from "../ui";
import { pickAgent } from "../views/learning";
import type { Panel } from "./panel";

export function chatCommands(services: Services, panel: Panel): vscode.Disposable {
  const { server, chats, session, context } = services;
  const show = async (chatId?: string) => {
    if (chatId && chatId !== session.chat?.id) await session.resume(chatId);
    await panel.focus();
  };
  const create = async (agent?: string) => {
    await session.create({ agent });
    await panel.focus();
  };
  const sendCommand = (text: string) => async () => {
    await session.send(text);
    await panel.focus();
  };
  return registerCommands({
    "perch.open": () => panel.focus(),
    "perch.chat.show": show,
    "perch.chat.showWaiting": () =>
      show((chats.prompts.find((one) => one.chatId !== session.chat?.id) ?? {}).chatId),
    "perch.chat.new": () => create(),
    "perch.chat.retry": () => session.retry(),
    "perch.chat.stop": () => session.stop(),
    "perch.git.review": sendCommand("/review"),
    "perch.git.diff": sendCommand("/diff"),
    "perch.git.commit": sendCommand("/commit"),
    "perch.chat.history": async () => {
      const chatId = await pickChat(services);
      if (chatId) await show(chatId);
    },
    "perch.chat.pickModel": () => pickModel(services),
    "perch.chat.pickAgent": async () => {
      const agent = await pickAgent(server, "A new chat with");
      if (agent) await create(agent);
    },
    "perch.chat.addSelection": async () => {
      await context.addSelection();
      await panel.focus();
    },
    "perch.chat.addFile": async (one?: vscode.Uri, all?: unknown) => {
      const clicked = one ?? vscode.window.activeTextEditor?.document.uri;
      const document = clicked && findDocument(String(clicked));
      if (document && document.uri.scheme !== "file") await context.attachCopy(document);
      else context.attach(Array.isArray(all) ? (all as vscode.Uri[]) : clicked ? [clicked] : []);
      await panel.focus();
    },
  });
}

async function pickChat({ server, chats, session }: Services): Promise<string | undefined> {
  const listed = (await server.request("perch/chat/list", {})).chats;
  if (!listed.length) {
    void showInfo("There are no earlier chats in this folder.");
    return undefined;
  }
  const rows = listed.map(({ chatId, title, updatedAt, running }) => {
    const isWaiting = chats.all.get(chatId)?.prompts.size;
    const state = isWaiting ? "waiting for you" : running ? "working" : "";
    return {
      chatId,
      label: escapeMarkup(oneLine(title)),
      description: [formatTime(updatedAt), state].filter(Boolean).join(" · "),
      iconPath: new vscode.ThemeIcon(chatId === session.chat?.id ? "check" : "comment"),
    };
  });
  return (await vscode.window.showQuickPick(rows, { title: "Perch's chats here" }))?.chatId;
}

async function pickModel({ server, session }: Services): Promise<void> {
  const chat = await session.current();
  const menu = server.supports("perch/models/list")
    ? await server.request("perch/models/list", { chatId: chat.id })
    : undefined;
  const set = async (model?: string) => {
    if (model?.trim()) await session.configure({ model: model.trim() });
  };
  const name = { title: "The model, as provider/name", value: chat.settings?.model };
  const run = (command: string) => () => vscode.commands.executeCommand(command);
  const rows: (vscode.QuickPickItem & { run?: () => Thenable<unknown> })[] = [
    ...(menu?.models ?? []).map(({ name, detail }) => ({
      label: escapeMarkup(name),
      description: escapeMarkup(detail),
      iconPath: new vscode.ThemeIcon(name === chat.settings?.model ? "check" : "blank"),
      run: () => set(name),
    })),
    { label: "", kind: vscode.QuickPickItemKind.Separator },
    { label: "$(edit) Another model…", run: () => vscode.window.showInputBox(name).then(set) },
    { label: "$(key) Enter a key…", run: run("perch.setup.key") },
    { label: "$(vm) Set up a local model", run: run("perch.setup.local") },
  ];
  const options = { title: "This chat's model", matchOnDescription: true };
  await (await vscode.window.showQuickPick(rows, options))?.run?.();
}

/** Runs the commands of the server's code actions here, since they need the panel or an input. */
export function interceptCodeActions(services: Services, panel: Panel): void {
  const { server, session, context, pending, inlineEdits } = services;
  const start = async (command: "perch.plan" | "perch.ask", args: PlanArgument | AskArgument) => {
    const { chatId } = await server.execute(command, args);
    await session.resume(chatId);
    await panel.focus();
  };
  server.middleware.executeCommand = async (command, [argument]: unknown[]) => {
    try {
      if (command === "perch.addToChat") {
        context.add((argument as AddToChatArgument).context);
        await panel.focus();
      } else if (command === "perch.ask") {
        await start(command, argument as AskArgument);
      } else if (command === "perch.plan") {
        const args = argument as PlanArgument;
        const isOpenEnded = !args.text && args.context.some((one) => one.kind === "selection");
        const question = { title: "Plan with Perch", prompt: "What should change?" };
        const text = isOpenEnded ? await vscode.window.showInputBox(question) : args.text;
        if (!isOpenEnded || text !== undefined) await start(command, { ...args, text });
      } else if (command === "perch.edit") {
        await inlineEdits.run(argument as EditArgument);
      } else if (command === "perch.dismiss") {
        const reason = await askDismissalReason();
        const args = { ...(argument as DismissArgument), reason: reason || undefined };
        if (reason !== undefined) await server.execute(command, args);
      } else if (command === "perch.why") {
        await showOrigin(server, argument as AtLine);
      } else if (command === "perch.reject") {
        await pending.decide("reject", argument ?? {});
      } else {
        await server.execute(command as "perch.accept", argument ?? {});
      }
    } catch (error) {
      showError(error);
    }
  };
}
