/** Finds `perch-lsp`, or installs it from the wheel bundled with the extension. */
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { installInto } from "./installSteps";
import { executable, onPath } from "./processes";
import { binOf, remove, Venvs } from "./venvs";

export class Program {
  private readonly venvs: Venvs;
  /** The folder with the wheel and the pins. */
  private readonly bundle: string;

  constructor(context: vscode.ExtensionContext) {
    this.venvs = new Venvs(context.globalStorageUri.fsPath);
    this.bundle = context.asAbsolutePath("dist");
  }

  /** The user's `perch.path`. A workspace can't set it, and its value is never read. */
  get configured(): string | undefined {
    const value = vscode.workspace.getConfiguration("perch").inspect("path")?.globalValue;
    return typeof value === "string" && value.trim() ? value.trim() : undefined;
  }

  private get installed(): string | undefined {
    const venv = this.venvs.current();
    return venv && executable(binOf(venv), "perch-lsp");
  }

  find(): string | undefined {
    const file = this.configured?.replace(/^~(?=[/\\])/, () => os.homedir());
    if (!file) return this.installed ?? onPath("perch-lsp");
    const found = path.isAbsolute(file) && executable(path.dirname(file), path.basename(file));
    if (found) return found;
    throw new Error(
      `The setting \`perch.path\` is \`${file}\`, which is not the absolute path of a program. ` +
        "Correct it, or clear it to let Perch find its server.",
    );
  }

  /** Whether another version of the extension installed the server, and no window is updating it. */
  needsUpdate(): boolean {
    const venv = this.venvs.current();
    if (this.configured || !venv || this.venvs.isBusy()) return false;
    return this.venvs.digest(venv) !== this.digest();
  }

  private wheel(): string {
    const name = fs.readdirSync(this.bundle).find((entry) => entry.endsWith(".whl"));
    if (!name)
      throw new Error("This build of the extension has no server in it. Set `perch.path`.");
    return name;
  }

  private digest(): string {
    const hash = createHash("sha256");
    for (const name of [this.wheel(), "requirements.txt", "uv.json"]) {
      hash.update(fs.readFileSync(path.join(this.bundle, name)));
    }
    return hash.digest("hex");
  }

  /** Installs into a new virtualenv, which is removed if that fails. */
  async install(signal: AbortSignal, onStep: (step: string) => void): Promise<void> {
    const { bundle, venvs } = this;
    const [wheel, digest] = [path.join(bundle, this.wheel()), this.digest()];
    const venv = venvs.create();
    const scratch = fs.mkdtempSync(path.join(venvs.home, "download-"));
    try {
      await installInto({ home: venvs.home, venv, scratch, bundle, wheel, signal, onStep });
      await venvs.finish(venv, digest);
    } catch (error) {
      await remove(venv);
      throw error;
    } finally {
      await remove(scratch);
    }
  }
}
