/** Tells the commands that are typed in the composer from messages, and runs the panel's own. */
import * as vscode from "vscode";
import type { Completions } from "../protocol";
import type { Connection } from "../server/connection";
import { commandName, dottedCommandName, isShellCommand, mayBeSentence } from "../slashCommands";

const NEW = { command: "perch.chat.new", description: "Start a new chat", maxWords: 0 };
const LIST = { command: "perch.chat.history", description: "Open another chat", maxWords: 1 };
const OWN = new Map(
  Object.entries({ new: NEW, clear: NEW, resume: LIST, chats: LIST, history: LIST }),
);
const OFFERED = ["new", "resume"];

async function serverHas(server: Connection, name: string): Promise<boolean> {
  if (!server.supports("perch/commands/list")) return false;
  const { commands } = await server.request("perch/commands/list", {});
  return commands.some((command) => command.name === name);
}

export async function isCommand(server: Connection, text: string): Promise<boolean> {
  if (isShellCommand(text)) return true;
  const dotted = dottedCommandName(text);
  if (dotted) return serverHas(server, dotted);
  const name = commandName(text);
  if (!name) return false;
  return !mayBeSentence(text) || serverHas(server, name);
}

/** Runs `/new` or `/resume`, unless the user has a command of that name. Returns whether it did. */
export async function runOwnCommand(server: Connection, text: string): Promise<boolean> {
  const [name = "", words] = [commandName(text), text.trim().split(/\s+/).slice(1)];
  const own = OWN.get(name);
  if (!own || words.length > own.maxWords || (await serverHas(server, name))) return false;
  await vscode.commands.executeCommand(own.command, ...words);
  return true;
}

export async function complete(server: Connection, text: string): Promise<Completions> {
  const found = server.supports("perch/chat/complete")
    ? await server.request("perch/chat/complete", { text })
    : { prefix: "", items: [] };
  const own = OFFERED.map((name) => ({
    text: `/${name}`,
    description: OWN.get(name)?.description ?? "",
  })).filter(
    (one) => text && one.text.startsWith(text) && !found.items.some((it) => it.text === one.text),
  );
  if (!own.length) return found;
  const items = [...found.items, ...own];
  // Enter takes the first row, which must be the command that is typed in full.
  items.sort((a, b) => Number(b.text === text) - Number(a.text === text));
  return { prefix: text, items };
}
