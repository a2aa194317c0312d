/** Downloads the pinned uv, and checks it against its pinned checksum. */
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import { messageOf } from "../text";
import { fenced, run, WINDOWS } from "./processes";

export const UV = WINDOWS ? "uv.exe" : "uv";
const DOWNLOAD_MS = 600_000;

/** The contents of editors/pins/uv.json. */
export interface UvPins {
  version: string;
  python: string;
  releases: string;
  archives: Record<string, { name: string; sha256: string }>;
}

export class ChecksumError extends Error {}

async function download(url: string, signal: AbortSignal): Promise<Buffer> {
  try {
    const timeout = AbortSignal.timeout(DOWNLOAD_MS);
    const response = await fetch(url, { signal: AbortSignal.any([signal, timeout]) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    const why = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    throw new Error(`uv couldn't be downloaded from \`${url}\`.${fenced(why)}`, { cause: error });
  }
}

/** Unpacks uv into `folder`, and returns its path. */
export async function downloadUv(pins: UvPins, folder: string, signal: AbortSignal) {
  const archive = pins.archives[`${process.platform}-${process.arch}`];
  if (!archive) throw new Error(`Perch has no uv for ${process.platform} on ${process.arch}.`);
  const mirror = process.env.UV_DOWNLOAD_URL?.replace(/\/+$/, "") ?? "";
  const url = `${mirror || `${pins.releases}/${pins.version}`}/${archive.name}`;
  const bytes = await download(url, signal);
  if (createHash("sha256").update(bytes).digest("hex") !== archive.sha256) {
    throw new ChecksumError(
      `uv wasn't run, because \`${url}\` doesn't match its checksum. ` +
        "The download was damaged or changed. Check any proxy or mirror, and try again.",
    );
  }
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, archive.name), bytes);
  // Windows's own tar reads zip files, but Git's, which may be first on PATH, doesn't.
  const tar = WINDOWS ? path.join(process.env.SystemRoot ?? "", "System32", "tar.exe") : "tar";
  // Only the tar archives have uv in a folder.
  const flatten = WINDOWS ? [] : ["--strip-components=1"];
  await run(tar, ["-xf", archive.name, ...flatten], { cwd: folder, signal });
  return path.join(folder, UV);
}
