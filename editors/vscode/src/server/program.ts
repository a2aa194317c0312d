/** Finds `perch-lsp`, or installs it from the wheel bundled with the extension. */
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { installInto } from "./installSteps";
import { executable, onPath } from "./processes";
import { binOf, Venvs } from "./venvs";

const PINS = ["requirements.txt", "uv.json"];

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

  /** Returns the extension's own install, and locks it so that no update removes it. */
  private useInstalled(): string | undefined {
    const venv = this.venvs.current();
    if (!venv) return undefined;
    this.venvs.lock(venv);
    return executable(binOf(venv), "perch-lsp");
  }

  find(): string | undefined {
    const file = this.configured?.replace(/^~(?=[/\\])/, () => os.homedir());
    if (!file) return this.useInstalled() ?? onPath("perch-lsp");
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
    if (this.configured || !venv || this.venvs.isInstalling()) return false;
    return this.venvs.digest(venv) !== this.digest();
  }

  private wheel(): string {
    const name = fs.readdirSync(this.bundle).find((entry) => entry.endsWith(".whl"));
    if (!name)
      throw new Error("This build of the extension has no server in it. Set `perch.path`.");
    return name;
  }

  private hash(names: string[]): string {
    const hash = createHash("sha256");
    for (const name of names) hash.update(fs.readFileSync(path.join(this.bundle, name)));
    return hash.digest("hex");
  }

  private digest(): string {
    return this.hash([this.wheel(), ...PINS]);
  }

  /** Installs into a new virtualenv, which is removed if that fails. */
  async install(signal: AbortSignal, onStep: (step: string) => void): Promise<void> {
    const { bundle, venvs } = this;
    const [wheel, digest] = [path.join(bundle, this.wheel()), this.digest()];
    // Each set of pins has its own cache, so that old versions of packages don't accumulate.
    const cache = path.join(venvs.home, `cache-${this.hash(PINS).slice(0, 8)}`);
    const venv = venvs.create();
    try {
      await venvs.removeUnused();
      await installInto({ home: venvs.home, venv, cache, bundle, wheel, signal, onStep });
    } catch (error) {
      await venvs.remove(venv);
      throw error;
    }
    await venvs.finish(venv, digest, cache);
  }
}
