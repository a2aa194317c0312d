/** Lets the user pick the chat's model, and that of its subagents. */
import * as vscode from "vscode";
import type { ModelChoice } from "../protocol";
import type { Services } from "../services";
import { escapeMarkup } from "../text";

type Row = vscode.QuickPickItem & { run?: () => Thenable<unknown> };

const INHERIT = { name: "inherit", detail: "The chat's own model" };

function modelRows(
  models: ModelChoice[],
  now: string,
  set: (name: string) => Promise<void>,
): Row[] {
  const typeName = async () => {
    const question = { title: "The model, as provider/name", value: now };
    const name = (await vscode.window.showInputBox(question))?.trim();
    if (name) await set(name);
  };
  return [
    ...models.map(({ name, detail }) => ({
      label: escapeMarkup(name),
      description: escapeMarkup(detail),
      iconPath: new vscode.ThemeIcon(name === now ? "check" : "blank"),
      run: () => set(name),
    })),
    { label: "", kind: vscode.QuickPickItemKind.Separator },
    { label: "$(edit) Another model…", run: typeName },
  ];
}

async function pick(title: string, rows: Row[]): Promise<void> {
  await (await vscode.window.showQuickPick(rows, { title, matchOnDescription: true }))?.run?.();
}

async function fetchMenu({ server, session }: Services) {
  const chat = await session.current();
  const menu = server.supports("perch/models/list")
    ? await server.request("perch/models/list", { chatId: chat.id })
    : undefined;
  return { chat, menu };
}

export async function pickModel(services: Services): Promise<void> {
  const { chat, menu } = await fetchMenu(services);
  const set = (model: string) => services.session.configure({ model });
  const run = (command: string) => () => vscode.commands.executeCommand(command);
  const subagents = {
    label: "$(organization) Subagent model…",
    description: escapeMarkup(menu?.subagentModel ?? ""),
    run: () => pickSubagentModel(services),
  };
  await pick("This chat's model", [
    ...modelRows(menu?.models ?? [], chat.settings?.model ?? "", set),
    ...(menu?.subagentModel ? [subagents] : []),
    { label: "$(key) Enter a key…", run: run("perch.setup.key") },
    { label: "$(vm) Set up a local model", run: run("perch.setup.local") },
  ]);
}

export async function pickSubagentModel(services: Services): Promise<void> {
  const { menu } = await fetchMenu(services);
  if (!menu?.subagentModel) throw new Error("Update the server to choose the subagents' model.");
  const set = (subagentModel: string) => services.session.configure({ subagentModel });
  await pick("The subagents' model", modelRows([INHERIT, ...menu.models], menu.subagentModel, set));
}
