/**
 * Fills a virtualenv with a Python, the pinned packages and the server.
 * The Neovim plugin's `install/steps.lua` takes the same steps.
 */
import * as fs from "node:fs";
import * as path from "node:path";
import { lines, messageOf } from "../text";
import { fenced, onPath, run } from "./processes";
import { ChecksumError, downloadUv, UV, type UvPins } from "./uv";
import { binOf, scratchOf } from "./venvs";

const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11", "python", "py"];
// Prints the real path of a usable Python: a virtualenv created through a symlink may not start.
// Debian's Python has no `ensurepip` until python3-venv is installed.
const PROBE =
  "import ensurepip, os, sys; assert sys.version_info >= (3, 11); " +
  "print(os.path.realpath(sys.executable))";
const NO_PYTHON_ADVICE =
  "Check the network, or put Python 3.11 or newer on PATH (on Debian or Ubuntu, with " +
  "python3-venv). Then try again.";
const PACKAGES_ADVICE =
  "Check the network, any proxy or package mirror, and the free disk space. Then try again.";

interface Job {
  /** The extension's storage. */
  home: string;
  venv: string;
  /** Keeps uv and the downloaded packages for the next update. */
  cache: string;
  /** The folder with the pins. */
  bundle: string;
  wheel: string;
  signal: AbortSignal;
  onStep: (step: string) => void;
}

type Command = [program: string, ...args: string[]];

/** Runs one of the installer's programs, and keeps its files in the extension's storage. */
function runProgram(job: Job, [program, ...args]: Command): Promise<string> {
  const env = {
    UV_PYTHON_INSTALL_DIR: path.join(job.home, "python"),
    UV_CACHE_DIR: process.env.UV_CACHE_DIR ?? path.join(job.cache, "packages"),
    PIP_CACHE_DIR: process.env.PIP_CACHE_DIR ?? path.join(job.cache, "pip"),
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
  };
  const onOutput = (text: string) => {
    const name = /^(?:Downloading|Collecting) ([a-z][\w.-]*)/im.exec(text)?.[1];
    if (name) job.onStep(`Downloading ${name}`);
  };
  return run(program, args, { cwd: job.home, env, signal: job.signal, onOutput });
}

/** Like `runProgram`, but an error has `summary` before the output and `advice` after it. */
async function check(job: Job, command: Command, summary: string, advice = ""): Promise<void> {
  try {
    await runProgram(job, command);
  } catch (error) {
    throw new Error(`${summary}${fenced(messageOf(error))}\n${advice}`, { cause: error });
  }
}

/** Creates the virtualenv with uv, and returns the command that installs into it. */
async function createWithUv(job: Job): Promise<Command> {
  const pins = JSON.parse(fs.readFileSync(path.join(job.bundle, "uv.json"), "utf8")) as UvPins;
  const uv = path.join(job.cache, UV);
  if (!fs.existsSync(uv)) {
    job.onStep("Downloading uv");
    const unpacked = await downloadUv(pins, scratchOf(job.venv), job.signal);
    fs.mkdirSync(job.cache, { recursive: true });
    if (!fs.existsSync(uv)) fs.renameSync(unpacked, uv); // another window may have been faster
  }
  job.onStep(`Setting up Python ${pins.python}`);
  const options = ["--no-project", "--managed-python", "--python", pins.python];
  await check(job, [uv, "venv", ...options, job.venv], `Python ${pins.python} couldn't be set up.`);
  return [uv, "pip", "install", "--python", job.venv];
}

/** Does the same with the machine's Python, for a network that reaches only a package index. */
async function createWithPython(job: Job, uvError: unknown): Promise<Command> {
  for (const candidate of PYTHONS.flatMap((name) => onPath(name) ?? [])) {
    const output = await runProgram(job, [candidate, "-I", "-X", "utf8", "-c", PROBE]).catch(
      () => "",
    );
    const python = lines(output).at(-1);
    if (!python) continue;
    job.onStep(`Using ${candidate}`);
    const create: Command = [python, "-I", "-m", "venv", "--clear", job.venv];
    await check(job, create, `\`${python}\` couldn't create a virtualenv.`);
    const pip = ["-I", "-m", "pip", "install", "--no-input", "--no-compile"];
    return [path.join(binOf(job.venv), "python"), ...pip];
  }
  throw new Error(`${messageOf(uvError)}\n\n${NO_PYTHON_ADVICE}`);
}

export async function installInto(job: Job): Promise<void> {
  const install = await createWithUv(job).catch((error: unknown) => {
    if (error instanceof ChecksumError || job.signal.aborted) throw error;
    return createWithPython(job, error);
  });

  job.onStep("Downloading packages");
  const requirements = path.join(job.bundle, "requirements.txt");
  const packages: Command = [...install, "--no-deps", "--require-hashes", "-r", requirements];
  await check(job, packages, "The server's packages couldn't be installed.", PACKAGES_ADVICE);
  // Install by path, never by name: a package of that name in an index would be someone else's.
  const server: Command = [...install, "--no-deps", "--no-cache-dir", job.wheel];
  await check(job, server, "The server couldn't be installed.");

  job.onStep("Checking the server");
  const python = path.join(binOf(job.venv), "python");
  const load: Command = [python, "-I", "-c", "import perch_lsp.server.server"];
  await check(job, load, "The new server doesn't start.");
}
