/** Opens the Get Started walkthrough. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";

const TRIES = 100;

/**
 * Opens the walkthrough once VS Code has loaded it; until then VS Code would open its own instead.
 * Marking a step incomplete triggers the loading, and fails until that has finished.
 */
export async function openWalkthrough(extension: string, hasServer: boolean): Promise<void> {
  const execute = vscode.commands.executeCommand;
  const [walkthrough, step] = [`${extension}#start`, `${extension}#start#server`];
  const mark = (command: string) =>
    execute(command, step).then(
      () => true,
      () => false,
    );
  for (let tries = 0; tries < TRIES && !(await mark("welcome.markStepIncomplete")); tries++) {
    await pause(30);
  }
  // VS Code completes this step by itself only if the server starts later.
  if (hasServer) await mark("welcome.markStepComplete");
  await execute("workbench.action.openWalkthrough", walkthrough);
}
