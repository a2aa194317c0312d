/**
 * Fills a virtualenv with a Python, the pinned packages and the server.
 * The Neovim plugin's `install/steps.lua` takes the same steps.
 */
import * as fs from "node:fs";
import * as path from "node:path";
import { messageOf } from "../text";
import { onPath, run } from "./processes";
import { ChecksumError, downloadUv, type UvPins } from "./uv";
import { binOf } from "./venvs";

const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11", "python", "py"];
const IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";

interface Job {
  /** The extension's storage. */
  home: string;
  venv: string;
  /** A folder that is removed afterwards. */
  scratch: string;
  /** The folder with the pins. */
  bundle: string;
  wheel: string;
  signal: AbortSignal;
  onStep: (step: string) => void;
}

type Command = [program: string, ...args: string[]];

/** Runs one of the installer's programs, and keeps uv's files in the extension's storage. */
function runStep({ home, signal, onStep }: Job, [program, ...args]: Command): Promise<string> {
  const env = {
    UV_PYTHON_INSTALL_DIR: path.join(home, "python"),
    UV_CACHE_DIR: process.env.UV_CACHE_DIR ?? path.join(home, "cache"),
  };
  const onOutput = (text: string) => {
    const name = /^(?:Downloading|Collecting) ([a-z][\w.-]*)/im.exec(text)?.[1];
    if (name) onStep(`Downloading ${name}`);
  };
  return run(program, args, { cwd: home, env, signal, onOutput });
}

/** Makes the virtualenv with uv, and returns the command that installs into it. */
async function createWithUv(job: Job): Promise<Command> {
  const pins = JSON.parse(fs.readFileSync(path.join(job.bundle, "uv.json"), "utf8")) as UvPins;
  job.onStep("Downloading uv");
  const uv = await downloadUv(pins, job.scratch, job.signal);
  job.onStep(`Setting up Python ${pins.python}`);
  const python = ["--managed-python", "--python", pins.python];
  await runStep(job, [uv, "venv", "--no-project", ...python, job.venv]);
  return [uv, "pip", "install", "--python", job.venv];
}

/** Does the same with the machine's Python, for a network that reaches only a package index. */
async function createWithPython(job: Job, uvError: unknown): Promise<Command> {
  for (const python of PYTHONS.flatMap((name) => onPath(name) ?? [])) {
    const isNewEnough = await runStep(job, [python, "-I", "-c", IS_NEW_ENOUGH]).then(
      () => true,
      () => false,
    );
    if (!isNewEnough) continue;
    job.onStep(`Using ${python}`);
    await runStep(job, [python, "-I", "-m", "venv", "--clear", job.venv]);
    const pip = ["-I", "-m", "pip", "install", "--no-input", "--no-compile"];
    return [path.join(binOf(job.venv), "python"), ...pip];
  }
  throw new Error(
    `${messageOf(uvError)}\n\nCheck the network, or put Python 3.11 or newer on PATH. ` +
      "Then install the server again.",
  );
}

export async function installInto(job: Job): Promise<void> {
  const install = await createWithUv(job).catch((error: unknown) => {
    if (error instanceof ChecksumError || job.signal.aborted) throw error;
    return createWithPython(job, error);
  });
  job.onStep("Installing packages");
  const requirements = path.join(job.bundle, "requirements.txt");
  await runStep(job, [...install, "--no-deps", "--require-hashes", "-r", requirements]);
  // Install by path, never by name: a package of that name in an index would be someone else's.
  await runStep(job, [...install, "--no-deps", job.wheel]);
  job.onStep("Checking the server");
  const python = path.join(binOf(job.venv), "python");
  await runStep(job, [python, "-I", "-c", "import perch_lsp.server.server"]);
}
