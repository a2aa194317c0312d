/** Wraps VS Code's commands, notifications and context keys. */
import * as vscode from "vscode";
import { escapeMarkup, messageOf } from "./text";

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(escapeMarkup(`Perch: ${messageOf(error)}`));
}

export function showInfo(text: string, ...buttons: string[]): Thenable<string | undefined> {
  return vscode.window.showInformationMessage(escapeMarkup(text), ...buttons);
}

/** Registers commands, and shows any error that they throw. */
export function registerCommands(
  table: Record<string, (...args: never[]) => unknown>,
): vscode.Disposable {
  const registered = Object.entries(table).map(([name, run]) =>
    vscode.commands.registerCommand(name, async (...args: never[]) => {
      try {
        await run(...args);
      } catch (error) {
        showError(error);
      }
    }),
  );
  return vscode.Disposable.from(...registered);
}

export function setContext(key: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `perch.${key}`, value);
}

/** Sets a list for `resourcePath in …`, in both spellings: local and remote paths differ. */
export function setPathsContext(key: string, uris: string[]): void {
  const parsed = uris.map((uri) => vscode.Uri.parse(uri));
  setContext(
    key,
    parsed.flatMap((uri) => [uri.fsPath, uri.path]),
  );
}

/** Waits until `isDone` returns true or `ms` have passed. It is checked after each event. */
export function waitUntil(event: vscode.Event<unknown>, isDone: () => boolean, ms: number) {
  return new Promise<void>((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      listener.dispose();
      resolve();
    };
    const timer = setTimeout(finish, isDone() ? 0 : ms);
    const listener = event(() => {
      if (isDone()) finish();
    });
  });
}
