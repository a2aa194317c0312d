/**
 * Keeps each install in its own virtualenv, so that an update never changes the one in use.
 * The Neovim plugin's `install/venvs.lua` follows the same rules.
 */
import * as fs from "node:fs";
import * as path from "node:path";
import { WINDOWS } from "./processes";

/** Holds the hash of what was installed. It is written last, so an incomplete install has none. */
const STAMP = "perch-wheel";
const INSTALLS_KEPT = 2;

export function binOf(venv: string): string {
  return path.join(venv, WINDOWS ? "Scripts" : "bin");
}

/** Returns the folder for an install's temporary files. `/tmp` may not allow running programs. */
export function scratchOf(venv: string): string {
  return `${venv}.tmp`;
}

/** Deletes as much as it can: Windows can't delete the files of a running program. */
async function deletePath(target: string): Promise<void> {
  await fs.promises.rm(target, { recursive: true, force: true }).catch(() => undefined);
}

function namesIn(folder: string): string[] {
  return fs.existsSync(folder) ? fs.readdirSync(folder) : [];
}

/** Returns the number in `venv-3`. The first release's plain `venv` is the oldest. */
function numberOf(venv: string): number {
  return Number(/\d+$/.exec(venv)?.[0] ?? 0);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export class Venvs {
  /** Has a file such as `venv-3.1234` while process 1234 installs or uses `venv-3`. */
  private readonly locks: string;

  constructor(readonly home: string) {
    this.locks = path.join(home, "locks");
  }

  private newestFirst(): string[] {
    return namesIn(this.home)
      .filter((name) => /^venv(-\d+)?$/.test(name))
      .sort((a, b) => numberOf(b) - numberOf(a))
      .map((name) => path.join(this.home, name));
  }

  digest(venv: string): string | undefined {
    const stamp = path.join(venv, STAMP);
    return fs.existsSync(stamp) ? fs.readFileSync(stamp, "utf8") : undefined;
  }

  /** Returns the newest complete install. */
  current(): string | undefined {
    return this.newestFirst().find((venv) => this.digest(venv));
  }

  private lockFile(venv: string): string {
    return path.join(this.locks, `${path.basename(venv)}.${process.pid}`);
  }

  /** Stops other installs from removing a virtualenv until this window closes. */
  lock(venv: string): void {
    try {
      fs.mkdirSync(this.locks, { recursive: true });
      fs.writeFileSync(this.lockFile(venv), "");
    } catch {
      // A server must still start when the disk is full or read-only.
    }
  }

  /** Returns the virtualenvs that running processes have locked, and deletes the other locks. */
  private locked(): Set<string> {
    const venvs = new Set<string>();
    for (const file of namesIn(this.locks)) {
      const [, name, pid] = /^(.+)\.(\d+)$/.exec(file) ?? [];
      if (name && isRunning(Number(pid))) venvs.add(path.join(this.home, name));
      else void deletePath(path.join(this.locks, file));
    }
    return venvs;
  }

  /** Whether an install is running, in this window or another. */
  isInstalling(): boolean {
    const locked = this.locked();
    return this.newestFirst().some((venv) => locked.has(venv) && !this.digest(venv));
  }

  async remove(venv: string): Promise<void> {
    // The stamp goes first, so that a partly deleted install doesn't count as complete.
    for (const target of [path.join(venv, STAMP), scratchOf(venv), venv, this.lockFile(venv)]) {
      await deletePath(target);
    }
  }

  /** Removes interrupted and old installs, except those that are locked. */
  async removeUnused(): Promise<void> {
    const venvs = this.newestFirst();
    const kept = venvs.filter((venv) => this.digest(venv)).slice(0, INSTALLS_KEPT);
    for (const venv of venvs) {
      if (!kept.includes(venv) && !this.locked().has(venv)) await this.remove(venv);
    }
  }

  /** Creates and locks an empty folder for the next install. */
  create(): string {
    for (let number = numberOf(this.newestFirst()[0] ?? "") + 1; ; number++) {
      const venv = path.join(this.home, `venv-${number}`);
      this.lock(venv);
      // `mkdirSync` returns nothing if another window has just created the folder.
      if (fs.mkdirSync(venv, { recursive: true })) return venv;
      fs.rmSync(this.lockFile(venv), { force: true });
    }
  }

  /** Marks an install as complete, and removes the installs and caches that it replaces. */
  async finish(venv: string, digest: string, cache: string): Promise<void> {
    await deletePath(scratchOf(venv));
    fs.writeFileSync(path.join(venv, STAMP), digest);
    await this.removeUnused();
    if (this.isInstalling()) return;
    for (const name of namesIn(this.home)) {
      const folder = path.join(this.home, name);
      if (name.startsWith("cache") && folder !== cache) await deletePath(folder);
    }
  }
}
