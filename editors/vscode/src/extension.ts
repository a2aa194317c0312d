/** The extension's entry point: creates its services, and starts the server. */
import * as vscode from "vscode";
import { Chats } from "./chat/chats";
import { chatCommands, interceptCodeActions } from "./chat/commands";
import { Context } from "./chat/context";
import { Memory } from "./chat/memory";
import { PANEL, Panel } from "./chat/panel";
import { Session } from "./chat/session";
import { showStatus } from "./chat/status";
import { serveBuffers } from "./editor/buffers";
import { serveDiagnostics } from "./editor/diagnostics";
import { serveNavigation } from "./editor/navigation";
import type { Parts } from "./parts";
import { reviewCommands } from "./review/commands";
import { Pending } from "./review/pending";
import { Proposals } from "./review/proposals";
import { Connection } from "./server/connection";
import { Program } from "./server/program";
import { Setup } from "./server/setup";
import { report } from "./ui";
import { showLearning } from "./views/learning";
import { showTraces } from "./views/traces";

let running: Connection | undefined;

export function activate(extension: vscode.ExtensionContext): void {
  const program = new Program(extension);
  const server = (running = new Connection(program));
  const chats = new Chats(server);
  const memory = new Memory(extension.storageUri);
  const parts: Parts = {
    memory,
    server,
    chats,
    session: new Session(server, chats, memory),
    context: new Context(extension.globalStorageUri, memory),
    pending: new Pending(server),
    proposals: new Proposals(chats),
  };
  const panel = new Panel(extension.extensionUri, parts);
  const setup = new Setup(extension, server, program, {
    focus: (draft) => panel.focus(draft),
    modelsChanged: () => parts.session.refreshModels(),
  });
  serveBuffers(server);
  serveNavigation(server);
  interceptCodeActions(parts, panel);
  extension.subscriptions.push(
    server,
    setup,
    parts.context,
    parts.pending,
    parts.proposals,
    serveDiagnostics(server),
    chatCommands(parts, panel),
    reviewCommands(parts),
    showStatus(parts, panel),
    showLearning(parts),
    showTraces(server, chats),
    vscode.window.registerWebviewViewProvider(PANEL, panel, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
  );
  server
    .restart()
    .then(() => setup.offerUpdate())
    .catch(report);
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
