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
  NewParams,
  PlanArgument,
} from "../protocol";
import { askDismissalReason } from "../review/findings";
import { showOrigin } from "../review/origin";
import { registerCommands, showError } from "../ui";
import { pickAgent } from "../views/learning";
import { showChatList } from "./list";
import { pickModel, pickSubagentModel } from "./models";
import type { Panel } from "./panel";

export function chatCommands(services: Services, panel: Panel): vscode.Disposable {
  const { server, chats, session, context } = services;
  const show = async (chatId?: string) => {
    if (chatId && chatId !== session.chat?.id) await session.resume(chatId);
    await panel.focus();
  };
  const create = async (params?: NewParams) => {
    await session.create(params);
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
    "perch.chat.newInWorktree": () => create({ worktree: true }),
    "perch.chat.retry": () => session.retry(),
    "perch.chat.stop": () => session.stop(),
    "perch.git.review": sendCommand("/review"),
    "perch.git.diff": sendCommand("/diff"),
    "perch.git.commit": sendCommand("/commit"),
    "perch.chat.history": (words?: unknown) =>
      showChatList(services, typeof words === "string" ? words : ""),
    "perch.chat.pickModel": () => pickModel(services),
    "perch.chat.pickSubagentModel": () => pickSubagentModel(services),
    "perch.chat.pickAgent": async () => {
      const agent = await pickAgent(server, "The new chat's agent");
      if (agent) await create({ agent });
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
