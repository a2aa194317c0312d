/** Records each terminal's last command, for `@terminal`, and offers to fix one that failed. */
import * as vscode from "vscode";
import type { Session } from "../chat/session";
import type { TerminalRun } from "../protocol";
import { type Connection, requestError } from "../server/connection";
import { escapeMarkup, oneLine } from "../text";
import { registerCommands, setContext } from "../ui";

const MAX_OUTPUT_CHARACTERS = 100_000;
/** The exit codes after Ctrl-C and Ctrl-Z on Linux and macOS, and after Ctrl-C on Windows. */
const INTERRUPTED = [130, 146, 148, 0xc000013a, 0xc000013a | 0];
const NO_INTEGRATION =
  "VS Code can't read this terminal, because its shell integration is not active. " +
  "Turn that on in the settings and open a new terminal, or paste the output.";

interface Run extends Required<Pick<TerminalRun, "command" | "output">> {
  execution: vscode.TerminalShellExecution;
  exitCode?: number;
  /** Whether it has been sent to the chat to be fixed. */
  wasSent?: boolean;
}

function hasFailed(run?: Run): run is Run {
  return run?.exitCode !== undefined && run.exitCode !== 0 && !INTERRUPTED.includes(run.exitCode);
}

/** Returns the end of the output, from a line's start so that no secret or escape is cut in two. */
function tail(output: string): string {
  if (output.length <= MAX_OUTPUT_CHARACTERS) return output;
  const end = output.slice(-MAX_OUTPUT_CHARACTERS);
  return end.slice(end.search(/[\r\n]/) + 1);
}

function toWire({ command, output, exitCode }: Run): TerminalRun {
  // Even a silent command has the shell's own marks in its output. In a remote window, VS Code
  // drops the output that arrives in the same instant as the command's start.
  const isLost = !output && exitCode !== undefined;
  return { command, output: isLost ? "[VS Code didn't report any output.]" : output, exitCode };
}

export class Terminals implements vscode.Disposable {
  /** The latest is last. */
  private readonly runs = new Map<vscode.Terminal, Run>();
  private readonly offer = vscode.window.createStatusBarItem(
    "fix",
    vscode.StatusBarAlignment.Right,
    51,
  );
  private readonly listeners = vscode.Disposable.from(
    vscode.window.onDidStartTerminalShellExecution((event) => this.record(event)),
    vscode.window.onDidEndTerminalShellExecution(({ terminal, execution, exitCode }) => {
      const run = this.runs.get(terminal);
      // The shell may report the command line more exactly at its end.
      if (run?.execution === execution) {
        Object.assign(run, { command: execution.commandLine.value || run.command, exitCode });
      }
      this.draw();
    }),
    vscode.window.onDidCloseTerminal((terminal) => {
      this.runs.delete(terminal);
      this.draw();
    }),
    vscode.window.onDidChangeActiveTerminal(() => this.draw()),
    registerCommands({ "perch.terminal.fix": () => this.fix() }),
  );

  constructor(
    server: Connection,
    private readonly session: Session,
  ) {
    Object.assign(this.offer, {
      name: "Fix with Perch",
      text: "$(terminal) Fix with Perch",
      command: "perch.terminal.fix",
    });
    server.onRequest("perch/editor/terminal", () => Promise.resolve(this.lastRun()));
  }

  private get active(): Run | undefined {
    const terminal = vscode.window.activeTerminal;
    return terminal && this.runs.get(terminal);
  }

  /** Returns the active terminal's last command, or if it has run none, any terminal's. */
  private lastRun(): TerminalRun {
    const terminal = vscode.window.activeTerminal;
    if (terminal && !terminal.shellIntegration) throw requestError(NO_INTEGRATION);
    const run = this.active ?? [...this.runs.values()].at(-1);
    return run ? toWire(run) : {};
  }

  private async record({ terminal, execution }: vscode.TerminalShellExecutionStartEvent) {
    const run: Run = { execution, command: execution.commandLine.value, output: "" };
    if (!run.command.trim()) return; // some shells report Enter at an empty prompt
    this.runs.delete(terminal);
    this.runs.set(terminal, run);
    this.draw();
    for await (const text of execution.read()) run.output = tail(run.output + text);
  }

  private async fix(): Promise<void> {
    const run = this.active;
    if (!hasFailed(run)) throw new Error("The terminal's last command didn't fail.");
    const entry = { kind: "terminal", ...toWire(run) };
    await this.session.send("This command failed. Find out why, and fix it.", [entry]);
    run.wasSent = true;
    this.draw();
    await vscode.commands.executeCommand("perch.open");
  }

  private draw(): void {
    const run = this.active;
    setContext("hasFailedCommand", hasFailed(run));
    if (hasFailed(run) && !run.wasSent) {
      const command = escapeMarkup(oneLine(run.command));
      this.offer.tooltip = `Send the failed command and its output to the chat: ${command}`;
      this.offer.show();
    } else this.offer.hide();
  }

  dispose(): void {
    vscode.Disposable.from(this.listeners, this.offer).dispose();
  }
}
