/** Implements the actions that the webview can call. */
import * as path from "node:path";
import * as vscode from "vscode";
import { reveal } from "../editor/documents";
import { type Actions, PANEL_COMMANDS } from "../messages";
import { askDismissalReason } from "../review/findings";
import type { Services } from "../services";
import { demoProject } from "../server/client";
import { commandName, dottedCommandName, isShellCommand } from "../slashCommands";

export function createActions(
  services: Services,
  own: Pick<Actions, "ready" | "rendered">,
): Actions {
  const { saved, server, chats, session, context, pending, proposals, proposalView, reviewPage } =
    services;
  return {
    ...own,
    saveDraft: (draft) => saved.update({ draft }),
    async command(name) {
      if (PANEL_COMMANDS.includes(name)) await vscode.commands.executeCommand(name);
    },
    send: (text) => context.consume((entries) => session.send(text, entries)),
    sendCommand: (text) => session.send(text),
    async isCommand(text) {
      if (isShellCommand(text)) return true;
      const dotted = dottedCommandName(text);
      if (!dotted || !server.supports("perch/commands/list")) return Boolean(commandName(text));
      const { commands } = await server.request("perch/commands/list", {});
      return commands.some(({ name }) => name === dotted);
    },
    stop: () => session.stop(),
    configure: (choices) => session.configure(choices),
    complete: async (text) =>
      server.supports("perch/chat/complete")
        ? server.request("perch/chat/complete", { text })
        : { prefix: "", items: [] },
    answer: (promptId, answer) => proposals.answer(promptId, answer),
    skip: (promptId, ids) => proposals.toggle(promptId, ids),
    announceProposal: (promptId, hasFocus) => proposalView.announce(promptId, hasFocus),
    showProposal: (promptId, uri) => proposalView.show(promptId, uri),
    compareProposal: (promptId, uri) => proposalView.compare(promptId, uri),
    async rewind(turnId, scope) {
      const chatId = (await session.current()).id;
      await server.request("perch/chat/rewind", { chatId, turnId, scope });
    },
    loadEarlier: async () => chats.loadEarlier(await session.current()),
    async locate(name) {
      const folders = vscode.workspace.workspaceFolders?.map((folder) => folder.uri) ?? [];
      for (const root of server.demo ? [demoProject(server.demo)] : folders) {
        const file = path.resolve(root.fsPath, name);
        // Skip other network shares: on Windows, even a stat sends credentials to their host.
        const [fileRoot, own] = [file, root.fsPath].map((one) => path.parse(one).root);
        if (/^[\\/]{2}/.test(file) && fileRoot !== own) continue;
        const uri = vscode.Uri.file(file);
        if (await vscode.workspace.fs.stat(uri).then(Boolean, () => false)) return String(uri);
      }
      return null;
    },
    open: reveal,
    compare: (uri) => pending.compare(uri),
    review: (verdict, which) => pending.decide(verdict, which),
    reviewAll: (scope) => reviewPage.open(scope),
    async dismissFinding(number) {
      const reason = await askDismissalReason();
      if (reason !== undefined) await session.send(`/dismiss ${number} ${reason}`.trimEnd());
    },
    deleteNote: (noteId) => services.notes.remove(noteId),
    attach: (uris) => context.attach(uris.map((uri) => vscode.Uri.parse(uri))),
    attachBytes: (name, base64) => context.attachBytes(name, Buffer.from(base64, "base64")),
    async browse() {
      const options = { canSelectMany: true, openLabel: "Attach", title: "Send with the message" };
      context.attach((await vscode.window.showOpenDialog(options)) ?? []);
    },
    detach: (index) => context.detach(index),
    toggleOpenFile: () => context.toggleOpenFile(),
    copy: async (text) => vscode.env.clipboard.writeText(text),
  };
}
