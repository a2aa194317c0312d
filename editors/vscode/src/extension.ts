/** The extension's entry point: creates its services, and starts the server. */
import * as vscode from "vscode";
import { Chats } from "./chat/chats";
import { chatCommands, interceptCodeActions } from "./chat/commands";
import { MessageContext } from "./chat/context";
import { Drafts } from "./chat/drafts";
import { historyCommands } from "./chat/history";
import { SavedState } from "./chat/savedState";
import { PANEL, Panel } from "./chat/panel";
import { Session } from "./chat/session";
import { showStatus } from "./chat/status";
import { Summaries } from "./chat/summaries";
import { serveBuffers } from "./editor/buffers";
import { Debugger } from "./editor/debugger";
import { serveDiagnostics } from "./editor/diagnostics";
import { serveImports } from "./editor/imports";
import { serveNavigation } from "./editor/navigation";
import { syncNotebooks } from "./editor/notebooks";
import { Terminals } from "./editor/terminal";
import { inlineCommands } from "./inline/commands";
import { InlineEdits } from "./inline/edits";
import { InlineInput } from "./inline/input";
import type { Services } from "./services";
import { reviewCommands } from "./review/commands";
import { showLenses } from "./review/lenses";
import { Notes } from "./review/notes";
import { PendingChanges } from "./review/pending";
import { Proposals } from "./review/proposals";
import { ProposalView } from "./review/proposalView";
import { ReviewPage } from "./review/reviewPage";
import { Connection } from "./server/connection";
import { Program } from "./server/program";
import { Setup } from "./server/setup";
import { showError } from "./ui";
import { showLearning } from "./views/learning";
import { showTraces } from "./views/traces";

let running: Connection | undefined;

export function activate(extension: vscode.ExtensionContext): void {
  const program = new Program(extension);
  const server = (running = new Connection(program));
  const summaries = new Summaries(server);
  const chats = new Chats(server, summaries);
  const saved = new SavedState(extension.storageUri);
  const drafts = new Drafts(saved);
  const pending = new PendingChanges(server);
  const proposals = new Proposals(chats);
  const session = new Session(server, chats, saved, drafts, summaries);
  const input = new InlineInput();
  const services: Services = {
    server,
    chats,
    summaries,
    session,
    drafts,
    context: new MessageContext(extension.globalStorageUri, drafts),
    pending,
    inlineEdits: new InlineEdits(server, pending, input),
    notes: new Notes(server, session, input),
    reviewPage: new ReviewPage(extension.extensionUri, pending, chats),
    proposals,
    proposalView: new ProposalView(proposals),
  };
  const panel = new Panel(extension.extensionUri, services);
  const setup = new Setup(extension, server, program, {
    focus: (draft) => panel.focus(draft),
    modelsChanged: () => session.refreshModels(),
  });
  serveBuffers(server);
  serveNavigation(server);
  serveImports(server);
  interceptCodeActions(services, panel);
  extension.subscriptions.push(
    server,
    setup,
    services.context,
    pending,
    services.reviewPage,
    input,
    services.inlineEdits,
    inlineCommands(services.inlineEdits),
    services.notes,
    new Terminals(server, session),
    new Debugger(server),
    showLenses(services),
    services.proposalView,
    serveDiagnostics(server),
    syncNotebooks(server),
    chatCommands(services, panel),
    historyCommands(services),
    reviewCommands(services),
    showStatus(services, panel),
    showLearning(services),
    showTraces(server, chats),
    vscode.window.registerWebviewViewProvider(PANEL, panel, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
  );
  server
    .restart()
    .then(() => setup.updateIfNeeded())
    .catch(showError);
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
