/** Answers `perch/editor/diagnostics` with the problems that other language servers report. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Diagnostic } from "../protocol";
import type { Connection } from "../server/connection";
import { waitUntil } from "../ui";
import { loadDocument, toWire } from "./documents";

/** How long to wait for a second report. Many servers report syntax first, and then types. */
const QUIET_MS = 300;

export function serveDiagnostics(server: Connection): vscode.Disposable {
  const reports = new WeakMap<vscode.TextDocument, { version: number; time: number }>();
  const reportingLanguages = new Set<string>();
  const isCurrent = (one: vscode.TextDocument) => reports.get(one)?.version === one.version;
  const hasLanguageServer = ({ languageId }: vscode.TextDocument) =>
    reportingLanguages.has(languageId) ||
    vscode.extensions.all.some(({ packageJSON }) =>
      (packageJSON as { activationEvents?: string[] }).activationEvents?.includes(
        `onLanguage:${languageId}`,
      ),
    );

  /** Waits for a report on each document's current text. VS Code has no "check finished" event. */
  async function waitForReports(documents: vscode.TextDocument[], waitMs: number): Promise<void> {
    const deadline = Date.now() + waitMs;
    await Promise.all(documents.filter((one) => !isCurrent(one)).map(openInBackground));
    const allCurrent = () => documents.every(isCurrent);
    await waitUntil(vscode.languages.onDidChangeDiagnostics, allCurrent, deadline - Date.now());
    const last = Math.max(0, ...documents.map((one) => reports.get(one)?.time ?? 0));
    await pause(Math.max(0, Math.min(last + QUIET_MS, deadline) - Date.now()));
    // Some servers report nothing for a clean file. Don't wait again for the same version.
    for (const one of documents.filter((one) => !isCurrent(one))) {
      reports.set(one, { version: one.version, time: 0 });
    }
  }

  server.onRequest("perch/editor/diagnostics", async ({ uris, waitMs }) => {
    const loaded = await Promise.all(uris.map(loadDocument));
    const documents = loaded.filter((one) => one !== undefined);
    if (waitMs > 0) await waitForReports(documents.filter(hasLanguageServer), waitMs);
    const files = uris.length
      ? documents.map((one) => one.uri)
      : vscode.languages.getDiagnostics().map(([uri]) => uri);
    return { diagnostics: files.filter((uri) => uri.scheme === "file").flatMap(diagnosticsOf) };
  });

  return vscode.languages.onDidChangeDiagnostics(({ uris }) => {
    const names = new Set(uris.map(String));
    for (const document of vscode.workspace.textDocuments) {
      if (!names.has(document.uri.toString())) continue;
      reports.set(document, { version: document.version, time: Date.now() });
      reportingLanguages.add(document.languageId);
    }
  });
}

/** Opens a file in a background tab, since many servers check only files that have a tab. */
async function openInBackground({ uri }: vscode.TextDocument): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const shown = tabs.map(({ input }) => input instanceof vscode.TabInputText && String(input.uri));
  if (shown.includes(String(uri))) return;
  const options = { background: true, preview: false, preserveFocus: true };
  await vscode.commands.executeCommand("vscode.open", uri, options);
}

function diagnosticsOf(uri: vscode.Uri): Diagnostic[] {
  return vscode.languages.getDiagnostics(uri).map(({ range, message, severity, source }) => ({
    uri: uri.toString(),
    range: toWire(range),
    message,
    severity: severity + 1, // LSP counts from 1
    source,
  }));
}
