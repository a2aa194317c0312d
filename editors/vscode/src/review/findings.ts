/** Holds what the editor's diagnostics and the panel's cards share about a review's findings. */
import * as vscode from "vscode";
import { reveal } from "../editor/documents";
import type { FindingItem } from "../protocol";

/** The `source` of the diagnostics that the server publishes for findings. */
export const FINDING_SOURCE = "Perch review";

/** Asks why a finding is dismissed. Returns "" for no reason, and undefined if the user cancels. */
export async function askDismissalReason(): Promise<string | undefined> {
  const question = {
    title: "Dismiss this finding",
    placeHolder: "A reason (optional)",
    prompt: "Perch may learn from it.",
  };
  return (await vscode.window.showInputBox(question))?.trim();
}

/** Opens a finding's file where its diagnostic is now, or else at the line that was reported. */
export function revealFinding({ uri, line, text }: FindingItem): Promise<void> {
  const lines = vscode.languages
    .getDiagnostics(vscode.Uri.parse(uri))
    .filter(({ source, message }) => source === FINDING_SOURCE && message === text)
    .map(({ range }) => range.start.line + 1)
    .sort((a, b) => Math.abs(a - line) - Math.abs(b - line));
  return reveal(uri, lines[0] ?? line);
}
