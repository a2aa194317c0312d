/** Finds `perch-lsp`, or installs it from the wheel bundled with the extension. */
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { lines } from "../text";

const WINDOWS = process.platform === "win32";
const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11", "python", "py"];
const IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";
const GET_PYTHON: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "`brew install python`",
  win32: "`winget install Python.Python.3.13`",
  linux: "your package manager (`apt install python3 python3-venv`, `dnf install python3`)",
};

function executable(folder: string, name: string): string | undefined {
  const file = path.join(folder, WINDOWS && !path.extname(name) ? `${name}.exe` : name);
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile() ? file : undefined;
  } catch {
    return undefined;
  }
}

/** Finds a program on PATH. Skips relative entries, which would let a workspace supply it. */
function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter((f) => path.isAbsolute(f));
  // pipx installs here, and a desktop's launcher often leaves it out of PATH.
  folders.push(path.join(os.homedir(), ".local", "bin"));
  return folders.map((folder) => executable(folder, name)).find(Boolean);
}

/** Returns the user's environment, with VS Code's ripgrep on PATH if there is no other. */
export function environment(): NodeJS.ProcessEnv {
  const env = { ...process.env };
  delete env.ELECTRON_RUN_AS_NODE; // it would break any Electron app that a command starts
  const ripgrep = ["node_modules", "node_modules.asar.unpacked"]
    .map((modules) => path.join(vscode.env.appRoot, modules, "@vscode", "ripgrep", "bin"))
    .find((folder) => executable(folder, "rg"));
  const key = Object.keys(env).find((name) => name.toUpperCase() === "PATH");
  if (key && ripgrep && !onPath("rg")) env[key] = `${env[key] ?? ""}${path.delimiter}${ripgrep}`;
  return env;
}

interface RunOptions {
  cwd?: string;
  input?: string;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

/** Runs a program, and returns its output. If it fails, the error holds the last lines. */
export function run(program: string, args: string[], options: RunOptions = {}): Promise<string> {
  const { cwd = os.homedir(), input, signal, onOutput } = options;
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd, signal, env: environment(), windowsHide: true });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        output += text;
        onOutput?.(text);
      });
    }
    child.stdin.on("error", () => undefined).end(input);
    child.on("error", reject).on("close", (code) => {
      const tail = lines(output.trim()).slice(-8).join("\n");
      if (code === 0) resolve(output.trim());
      else reject(new Error(tail || `${path.basename(program)} failed, and didn't say why.`));
    });
  });
}

export class Program {
  private readonly venv: string;
  private readonly bin: string;
  /** A file with the wheel's hash. It is written last, so an interrupted install has none. */
  private readonly stamp: string;

  constructor(private readonly context: vscode.ExtensionContext) {
    this.venv = path.join(context.globalStorageUri.fsPath, "venv");
    this.bin = path.join(this.venv, WINDOWS ? "Scripts" : "bin");
    this.stamp = path.join(this.venv, "perch-wheel");
  }

  /** The user's `perch.path`. A workspace can't set it, and its value is never read. */
  get configured(): string | undefined {
    const value = vscode.workspace.getConfiguration("perch").inspect("path")?.globalValue;
    return typeof value === "string" && value.trim() ? value.trim() : undefined;
  }

  private get installed(): string | undefined {
    return fs.existsSync(this.stamp) ? executable(this.bin, "perch-lsp") : undefined;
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

  /** Whether the server in use was installed by another version of the extension. */
  isOutdated(): boolean {
    if (this.configured || !this.installed) return false;
    return fs.readFileSync(this.stamp, "utf8") !== this.wheel().digest;
  }

  private wheel(): { file: string; digest: string } {
    const folder = this.context.asAbsolutePath("dist");
    const name = fs.readdirSync(folder).find((entry) => entry.endsWith(".whl"));
    if (!name)
      throw new Error("This build of the extension has no server in it. Set `perch.path`.");
    const file = path.join(folder, name);
    return { file, digest: createHash("sha256").update(fs.readFileSync(file)).digest("hex") };
  }

  async install(signal: AbortSignal, onStep: (step: string) => void): Promise<void> {
    const wheel = this.wheel();
    onStep("Looking for Python");
    const python = await findPython();
    onStep("Making a virtual environment");
    fs.rmSync(this.stamp, { force: true });
    await run(python, ["-m", "venv", "--clear", this.venv], { signal });
    const onOutput = (text: string) => {
      const name = /^Collecting ([\w.-]+)/m.exec(text)?.[1];
      if (name) onStep(`Fetching ${name}`);
      if (text.includes("Installing collected")) onStep("Unpacking");
    };
    // Install by path, never by name: a package of that name in an index would be someone else's.
    const pip = ["-m", "pip", "install", "--disable-pip-version-check", "--no-input", wheel.file];
    await run(path.join(this.bin, "python"), pip, { signal, onOutput, cwd: this.venv });
    fs.writeFileSync(this.stamp, wheel.digest);
  }
}

async function findPython(): Promise<string> {
  for (const python of PYTHONS.map(onPath)) {
    const isNewEnough =
      python &&
      run(python, ["-c", IS_NEW_ENOUGH]).then(
        () => true,
        () => false,
      );
    if (python && (await isNewEnough)) return python;
  }
  const where = vscode.env.remoteName ? "the remote machine's PATH" : "PATH";
  throw new Error(
    `Perch needs Python 3.11 or newer, and there is none on ${where}. Get one with ` +
      `${GET_PYTHON[process.platform] ?? "your package manager"} or from ` +
      "https://www.python.org/downloads/, then install the server again.",
  );
}
