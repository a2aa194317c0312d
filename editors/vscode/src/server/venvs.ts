/** Keeps each install in a virtualenv of its own, so that an update never touches the working one. */
import * as fs from "node:fs";
import * as path from "node:path";
import { WINDOWS } from "./processes";

/** A file with the hash of what was installed. It is written last, so a broken install has none. */
const STAMP = "perch-wheel";
const ABANDONED_MS = 600_000;

export function binOf(venv: string): string {
  return path.join(venv, WINDOWS ? "Scripts" : "bin");
}

/** Removes a folder as far as it can: Windows keeps the files of a running program. */
export async function remove(folder: string): Promise<void> {
  await fs.promises.rm(folder, { recursive: true, force: true }).catch(() => undefined);
}

/** Returns the number in `venv-3`. The first release's plain `venv` is the oldest. */
function numberOf(venv: string): number {
  return Number(/\d+$/.exec(venv)?.[0] ?? 0);
}

export class Venvs {
  constructor(readonly home: string) {}

  private newestFirst(): string[] {
    const names = fs.existsSync(this.home) ? fs.readdirSync(this.home) : [];
    return names
      .filter((name) => /^venv(-\d+)?$/.test(name))
      .sort((a, b) => numberOf(b) - numberOf(a))
      .map((name) => path.join(this.home, name));
  }

  digest(venv: string): string | undefined {
    const stamp = path.join(venv, STAMP);
    return fs.existsSync(stamp) ? fs.readFileSync(stamp, "utf8") : undefined;
  }

  /** Returns the newest whole install. */
  current(): string | undefined {
    return this.newestFirst().find((venv) => this.digest(venv));
  }

  /** Whether an install seems to be under way, in this window or another. */
  isBusy(): boolean {
    const [newest] = this.newestFirst();
    if (!newest || this.digest(newest)) return false;
    return Date.now() - fs.statSync(newest).mtimeMs < ABANDONED_MS;
  }

  /** Makes an empty folder for the next install. */
  create(): string {
    const venv = path.join(this.home, `venv-${numberOf(this.newestFirst()[0] ?? "") + 1}`);
    fs.mkdirSync(this.home, { recursive: true });
    fs.mkdirSync(venv);
    return venv;
  }

  /** Makes an install the current one. The one before it stays, since a server may run from it. */
  async finish(venv: string, digest: string): Promise<void> {
    const previous = this.current();
    fs.writeFileSync(path.join(venv, STAMP), digest);
    for (const other of this.newestFirst()) {
      if (other !== previous && numberOf(other) < numberOf(venv)) await remove(other);
    }
  }
}
