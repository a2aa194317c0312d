/** Answers `perch/editor/diagnostics` with the problems that other language servers report. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Diagnostic } from "../protocol";
import { FINDING_SOURCE } from "../review/findings";
import type { Connection } from "../server/connection";
import { waitUntil } from "../ui";
import { loadDocument, toWire } from "./documents";
import { closingNewTabs, openInBackground } from "./tabs";

/** How long to wait for a second report. Many servers report syntax first, and then types. */
const QUIET_MS = 300;

export function serveDiagnostics(server: Connection): vscode.Disposable {
  const reports = new WeakMap<vscode.TextDocument, { version: number; time: number }>();
  /** Each document's findings, as JSON. */
  const findings = new WeakMap<vscode.TextDocument, string>();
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
    const unchecked = documents.filter((one) => !isCurrent(one));
    await Promise.all(unchecked.map(({ uri }) => openInBackground(uri)));
    const allCurrent = () => documents.every(isCurrent);
    await waitUntil(vscode.languages.onDidChangeDiagnostics, allCurrent, deadline - Date.now());
    const last = Math.max(0, ...documents.map((one) => reports.get(one)?.time ?? 0));
    await pause(Math.max(0, Math.min(last + QUIET_MS, deadline) - Date.now()));
    // Some servers report nothing for a clean file. Don't wait again for the same version.
    for (const one of documents.filter((one) => !isCurrent(one))) {
      reports.set(one, { version: one.version, time: 0 });
    }
  }

  async function collect(uris: string[], waitMs: number) {
    const loaded = await Promise.all(uris.map(loadDocument));
    const documents = loaded.filter((one) => one !== undefined);
    if (waitMs > 0) await waitForReports(documents.filter(hasLanguageServer), waitMs);
    const files = uris.length
      ? documents.map((one) => one.uri)
      : vscode.languages.getDiagnostics().map(([uri]) => uri);
    return { diagnostics: files.filter((uri) => uri.scheme === "file").flatMap(diagnosticsOf) };
  }

  server.onRequest("perch/editor/diagnostics", async ({ uris, waitMs, briefly }) => {
    if (!briefly) return collect(uris, waitMs);
    const files = uris.map((uri) => vscode.Uri.parse(uri));
    return closingNewTabs(files, () => collect(uris, waitMs));
  });

  return vscode.languages.onDidChangeDiagnostics(({ uris }) => {
    const names = new Set(uris.map(String));
    for (const document of vscode.workspace.textDocuments) {
      if (!names.has(document.uri.toString())) continue;
      // A change in Perch's own findings doesn't show that another server has checked the file.
      const before = findings.get(document) ?? "[]";
      const now = JSON.stringify(vscode.languages.getDiagnostics(document.uri).filter(isFinding));
      findings.set(document, now);
      if (now !== before) continue;
      reports.set(document, { version: document.version, time: Date.now() });
      reportingLanguages.add(document.languageId);
    }
  });
}

function isFinding({ source }: vscode.Diagnostic): boolean {
  return source === FINDING_SOURCE;
}

function diagnosticsOf(uri: vscode.Uri): Diagnostic[] {
  const others = vscode.languages.getDiagnostics(uri).filter((one) => !isFinding(one));
  return others.map(({ range, message, severity, source }) => ({
    uri: uri.toString(),
    range: toWire(range),
    message,
    severity: severity + 1, // LSP counts from 1
    source,
  }));
}
