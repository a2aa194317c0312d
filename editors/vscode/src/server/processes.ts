/** Finds and runs other programs. */
import { spawn } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { lines } from "../text";

export const WINDOWS = process.platform === "win32";

export function executable(folder: string, name: string): string | undefined {
  const file = path.join(
    folder,
    WINDOWS && !/\.(exe|com|bat|cmd)$/i.test(name) ? `${name}.exe` : name,
  );
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile() ? file : undefined;
  } catch {
    return undefined;
  }
}

/** Finds a program on PATH. Skips relative entries, which would let a workspace supply it. */
export function onPath(name: string): string | undefined {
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

/** Formats a program's output as a Markdown code block, for an error that the panel shows. */
export function fenced(output: string): string {
  return output && `\n\`\`\`\`\n${output}\n\`\`\`\``;
}

interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string;
  signal?: AbortSignal;
  onOutput?: (text: string) => void;
}

/** Runs a program, and returns its output. If it fails, the error holds the last lines. */
export function run(program: string, args: string[], options: RunOptions = {}): Promise<string> {
  const { cwd = os.homedir(), input, signal, onOutput } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const env = { ...environment(), ...options.env };
    const child = spawn(program, args, { cwd, signal, env, windowsHide: true });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        output += text;
        onOutput?.(text);
      });
    }
    child.stdin.on("error", () => undefined).end(input);
    // After an abort, wait for the exit, so that the caller can delete what the program wrote.
    child.on("error", (error) => {
      if (error.name !== "AbortError") reject(error);
    });
    child.on("exit", () => {
      if (signal?.aborted) reject(new Error("Cancelled."));
    });
    child.on("close", (code) => {
      const tail = lines(output.trim()).slice(-8).join("\n");
      if (code === 0) resolve(output.trim());
      else reject(new Error(tail || `${path.basename(program)} failed with no output.`));
    });
  });
}
