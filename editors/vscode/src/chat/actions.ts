/** Implements the actions that the webview can call. */
import * as vscode from "vscode";
import { reveal } from "../editor/documents";
import { type Actions, PANEL_COMMANDS } from "../messages";
import { askDismissalReason, revealFinding } from "../review/findings";
import type { Services } from "../services";
import { fork } from "./history";
import { locate } from "./locate";
import { complete, isCommand, runOwnCommand } from "./typedCommands";

export function createActions(
  services: Services,
  own: Pick<Actions, "ready" | "rendered">,
): Actions {
  const { drafts, server, chats, session, context, pending, proposals, proposalView, reviewPage } =
    services;
  return {
    ...own,
    saveDraft({ id, texts }) {
      drafts.find(id).texts = texts;
      drafts.save();
    },
    async command(name) {
      if (PANEL_COMMANDS.includes(name)) await vscode.commands.executeCommand(name);
    },
    async send(draftId, text, queue) {
      if (await runOwnCommand(server, text)) return;
      await session.current(); // after a restart, the draft may pass to a new chat
      const draft = drafts.find(draftId);
      await context.consume(draft, (entries) =>
        session.send(text, entries, { chatId: draft.chatId, queue }),
      );
    },
    press: (chatId, text) => session.press(chatId, text),
    async changeQueued(params) {
      await server.request("perch/chat/queue", params);
    },
    isCommand: (text) => isCommand(server, text),
    async enterKey() {
      const model = session.models?.current ?? session.chat?.settings?.model ?? "";
      await vscode.commands.executeCommand("perch.setup.key", /^[^/]+(?=\/)/.exec(model)?.[0]);
    },
    showChat: (chatId) => session.resume(chatId),
    fork: async (itemId) => fork(services, (await session.current()).id, itemId),
    stop: () => session.stop(),
    configure: (choices) => session.configure(choices),
    complete: (text) => complete(server, text),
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
    locate: (name, hasLine) => locate(services, name, hasLine),
    open: reveal,
    openFinding: revealFinding,
    compare: (uri) => pending.compare(uri),
    review: (verdict, which) => pending.decide(verdict, which),
    reviewAll: (scope) => reviewPage.open(scope),
    async dismissFinding(number) {
      const chatId = (await session.current()).id;
      const reason = await askDismissalReason();
      if (reason !== undefined)
        await session.press(chatId, `/dismiss ${number} ${reason}`.trimEnd());
    },
    deleteNote: (noteId) => services.notes.remove(noteId),
    attach: (uris) => context.attach(uris.map((uri) => vscode.Uri.parse(uri))),
    attachBytes: (name, base64) => context.attachBytes(name, Buffer.from(base64, "base64")),
    async browse() {
      const draft = drafts.shown;
      const options = { canSelectMany: true, openLabel: "Attach", title: "Send with the message" };
      context.attach((await vscode.window.showOpenDialog(options)) ?? [], draft);
    },
    detach: (index) => context.detach(index),
    toggleOpenFile: () => context.toggleOpenFile(),
    copy: async (text) => vscode.env.clipboard.writeText(text),
  };
}
