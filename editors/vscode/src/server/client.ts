/** Starts one server process, and connects a language client to it. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as os from "node:os";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { VERSION } from "../protocol";
import { lines } from "../text";
import { environment } from "./processes";
import { folderSettings, userSettings } from "./settings";

export interface Launch {
  program: string;
  /** An empty folder in which to run the demo, instead of the workspace. */
  demo?: string;
  features: string[];
  middleware: lsp.Middleware;
  log: vscode.LogOutputChannel;
  onClosed(): void;
}

export function demoProject(folder: string): vscode.Uri {
  return vscode.Uri.joinPath(vscode.Uri.file(folder), "shop");
}

export class Client extends lsp.LanguageClient {
  /** Returns the last lines of the process's standard error. */
  readonly stderrTail: () => string;
  private readonly closeStdin: () => void;

  constructor(launch: Launch) {
    const { program, demo, log } = launch;
    let errors = "";
    let closeStdin: () => void = () => undefined;
    const connect = async () => {
      const args = demo ? ["demo", "--serve", demo] : ["serve"];
      const options = { cwd: os.homedir(), env: environment(), windowsHide: true };
      const child = spawn(program, args, options);
      child.stderr.setEncoding("utf8").on("data", (text: string) => {
        errors = (errors + text).slice(-4000);
        log.warn(text.trimEnd());
      });
      closeStdin = () => child.stdin.end();
      await once(child, "spawn");
      return { reader: child.stdout, writer: child.stdin };
    };
    super("perch", "Perch", connect, {
      documentSelector: [{ scheme: "file" }],
      outputChannel: log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      workspaceFolder: demo ? { uri: demoProject(demo), name: "shop", index: 0 } : undefined,
      initializationOptions: demo
        ? {}
        : { settings: userSettings(), folderSettings: folderSettings() },
      initializationFailedHandler: () => false,
      middleware: launch.middleware,
      errorHandler: {
        error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
        closed: () => {
          // Wait until this client has unregistered its commands, which the next one registers.
          setTimeout(() => launch.onClosed());
          return { action: lsp.CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    this.stderrTail = () => lines(errors.trim()).slice(-6).join("\n");
    this.closeStdin = () => closeStdin();
    this.registerFeature({
      fillClientCapabilities(capabilities) {
        capabilities.experimental = { perch: { version: VERSION, features: launch.features } };
        // The status bar item shows a running turn already.
        capabilities.window = { ...capabilities.window, workDoneProgress: false };
      },
      initialize: () => undefined,
      clear: () => undefined,
      getState: () => ({ kind: "static" }),
    });
  }

  /** Logs an error without a notification. The panel shows a more helpful message. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  get serverCapabilities(): { version?: number; features?: string[] } {
    const experimental = this.initializeResult?.capabilities.experimental as
      { perch?: Client["serverCapabilities"] } | undefined;
    return experimental?.perch ?? {};
  }

  /** Stops the server. Closing its standard input stops one that didn't answer `shutdown`. */
  async end(): Promise<void> {
    if (this.isRunning()) await this.stop(5000).catch(() => undefined);
    this.closeStdin();
  }
}
