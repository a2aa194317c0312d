/** Opening the walkthrough. */
import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";

const TRIES = 100;

/**
 * VS Code reads the walkthroughs only once it is asked about one, and meanwhile would open its own
 * instead. Unticking a step asks, and fails until that step is known.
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
  // VS Code ticks it only for a server that starts from now on.
  if (hasServer) await mark("welcome.markStepComplete");
  await execute("workbench.action.openWalkthrough", walkthrough);
}
