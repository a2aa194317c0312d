/** Holds what the editor's diagnostics and the panel's cards share about a review's findings. */
import * as vscode from "vscode";

/** The `source` of the diagnostics that the server publishes for findings. */
export const FINDING_SOURCE = "Perch review";

/** Asks why a finding is dismissed. Returns "" for no reason, and undefined if the user cancels. */
export async function askDismissalReason(): Promise<string | undefined> {
  const question = {
    title: "Dismiss this finding",
    placeHolder: "A reason, if you like",
    prompt: "Perch may learn from it.",
  };
  return (await vscode.window.showInputBox(question))?.trim();
}
