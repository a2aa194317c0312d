/** Registers the setup commands, for the server's install, a key, a local model and the demo. */
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { ServerState } from "../messages";
import { PROVIDERS } from "../protocol";
import { escapeMarkup, messageOf } from "../text";
import { registerCommands, showInfo, setContext } from "../ui";
import { demoProject } from "./client";
import type { Connection } from "./connection";
import { run } from "./processes";
import type { Program } from "./program";
import { openWalkthrough } from "./walkthrough";

const DEMO_REQUEST = "The tests fail. Find out why and fix it.";
const INSTALL = "Install";
const RETRY = "Try Again";

interface Chat {
  focus(draft?: string): Promise<void>;
  modelsChanged(): void;
}

export class Setup implements vscode.Disposable {
  private readonly listeners: vscode.Disposable[];
  private terminal?: vscode.Terminal;
  /** Cancels the running install. */
  private installing?: AbortController;
  /** The state that a failed install left, from which **Try again** installs again. */
  private failedInstall?: ServerState;

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Connection,
    private readonly program: Program,
    private readonly chat: Chat,
  ) {
    const { id } = context.extension;
    const execute = vscode.commands.executeCommand;
    this.listeners = [
      registerCommands({
        "perch.server.install": () => this.install(),
        "perch.server.restart": () =>
          server.state === this.failedInstall ? this.install() : server.restart(),
        "perch.server.log": () => server.log.show(),
        "perch.setup.key": (name?: unknown) => this.enterKey(typeof name === "string" ? name : ""),
        "perch.setup.local": () => this.setUpLocal(),
        "perch.setup.demo": () => this.startDemo(),
        "perch.setup.leaveDemo": () => server.restart(() => this.endDemo()),
        "perch.setup.settings": () => execute("workbench.action.openSettings", `@ext:${id}`),
        "perch.setup.walkthrough": () => openWalkthrough(id, server.isReady),
      }),
      vscode.window.onDidCloseTerminal((terminal) => {
        if (terminal === this.terminal) chat.modelsChanged();
      }),
    ];
  }

  /** Updates the server after the extension has changed. */
  async updateIfNeeded(): Promise<void> {
    if (vscode.workspace.isTrusted && this.program.needsUpdate()) await this.install();
  }

  private async install(): Promise<void> {
    if (this.installing) return;
    if (this.server.isReady) return this.update();
    // Another window may have installed the server since this one looked for it.
    if (this.server.state.kind === "missing" && this.program.find()) return this.server.restart();
    const abort = (this.installing = new AbortController());
    const outcome = { isInstalled: false };
    await this.server.restart(async () => {
      const onStep = (text: string) => this.server.setState({ kind: "installing", text });
      outcome.isInstalled = await this.installWithProgress(abort, onStep);
    });
    this.installing = undefined;
    if (this.server.state.kind !== "failed") return;
    if (!outcome.isInstalled) this.failedInstall = this.server.state;
    await this.chat.focus(); // the panel shows the error
  }

  /** Installs beside the running server. The user chooses when to restart, since that ends a turn. */
  private async update(): Promise<void> {
    try {
      this.installing = new AbortController();
      const isDone = await this.installWithProgress(this.installing).finally(() => {
        this.installing = undefined;
      });
      if (!isDone) return;
    } catch (error) {
      this.server.log.error(messageOf(error));
      const text = "Perch's server couldn't be updated. The old version is still in use.";
      const choice = await showInfo(text, "Show the Log", RETRY);
      if (choice === RETRY) await this.install();
      else if (choice) this.server.log.show();
      return;
    }
    if (this.program.configured) {
      void showInfo("Perch's server is installed. To use it, clear the setting perch.path.");
    } else if (await showInfo("Perch's server is updated.", "Restart It")) {
      await this.server.restart();
    }
  }

  /** Returns false if the user cancelled. */
  private async installWithProgress(
    abort: AbortController,
    onStep?: (text: string) => void,
  ): Promise<boolean> {
    const location = vscode.ProgressLocation.Notification;
    const options = { location, title: "Installing Perch's server", cancellable: true };
    return vscode.window.withProgress(options, async (progress, token) => {
      token.onCancellationRequested(() => abort.abort());
      try {
        await this.program.install(abort.signal, (message) => {
          progress.report({ message });
          onStep?.(message);
        });
        return true;
      } catch (error) {
        if (abort.signal.aborted) return false;
        throw error;
      }
    });
  }

  /** Returns the server's path. If it is missing, offers to install it first. */
  private async requireServer(): Promise<string | undefined> {
    if (!vscode.workspace.isTrusted) throw new Error("Trust this folder first, or close it.");
    if (!this.program.find() && (await showInfo("Perch's server is not installed yet.", INSTALL))) {
      await this.install();
    }
    return this.program.find();
  }

  private async enterKey(likely: string): Promise<void> {
    const known = PROVIDERS.find(({ name }) => name === likely);
    const first = known ?? { name: likely, label: escapeMarkup(likely), keyUrl: "" };
    const choices = likely ? [first, ...PROVIDERS.filter((one) => one !== known)] : PROVIDERS;
    const program = await this.requireServer();
    const provider =
      program && (await vscode.window.showQuickPick(choices, { title: "The key's provider" }));
    if (!provider) return;
    const key = await vscode.window.showInputBox({
      title: `Your ${provider.label} key`,
      prompt: provider.keyUrl && `Get one at [${provider.keyUrl}](${provider.keyUrl}).`,
      password: true,
      ignoreFocusOut: true,
    });
    if (!key?.trim()) return;
    const output = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title: "Checking the key" },
      // Pass the key on standard input: other users of the machine can see arguments.
      () => run(program, ["login", provider.name], { input: `${key.trim()}\n` }),
    );
    void showInfo(output);
    await this.useOwnModel();
  }

  private async setUpLocal(): Promise<void> {
    const program = await this.requireServer();
    if (!program) return;
    // A terminal closes when its program exits, so a shell keeps the output up until a key press.
    const [shellPath, shellArgs] =
      process.platform === "win32"
        ? ["cmd.exe", `/s /c ""${program}" local & pause"`]
        : ["/bin/sh", ["-c", '"$0" local; printf "\\nPress Enter to close. "; read _', program]];
    const name = "Perch: local model";
    this.terminal = vscode.window.createTerminal({ name, shellPath, shellArgs, cwd: os.homedir() });
    this.terminal.show();
    await this.useOwnModel();
  }

  private async useOwnModel(): Promise<void> {
    if (this.server.demo) await this.server.restart(() => this.endDemo());
    this.chat.modelsChanged();
  }

  private async startDemo(): Promise<void> {
    if (!(await this.requireServer())) return;
    await this.server.restart(async () => {
      await this.endDemo();
      this.server.demo = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "perch-demo-")));
      setContext("inDemo", true);
    });
    const { demo, isReady } = this.server;
    if (demo && isReady) {
      const file = vscode.Uri.joinPath(demoProject(demo), "cart.py");
      await vscode.window.showTextDocument(file, { preview: false });
    }
    await this.chat.focus(isReady ? DEMO_REQUEST : undefined);
  }

  private async endDemo(): Promise<void> {
    const folder = this.server.demo;
    if (!folder) return;
    const isInside = (uri: vscode.Uri) => uri.fsPath.startsWith(demoProject(folder).fsPath);
    // Save the demo's files, so that closing them doesn't prompt.
    for (const document of vscode.workspace.textDocuments) {
      if (document.isDirty && isInside(document.uri)) await document.save();
    }
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    await vscode.window.tabGroups.close(
      tabs.filter(({ input }) => input instanceof vscode.TabInputText && isInside(input.uri)),
    );
    this.removeDemo();
    setContext("inDemo", false);
  }

  private removeDemo(): void {
    if (this.server.demo) fs.rmSync(this.server.demo, { recursive: true, force: true });
    this.server.demo = undefined;
  }

  dispose(): void {
    this.installing?.abort();
    this.removeDemo();
    vscode.Disposable.from(...this.listeners).dispose();
  }
}
