/** Works out where a proposal's hunks will land, since the user may type while it waits. */
import { diffArrays } from "diff";
import type { HunkPreview } from "../protocol";

/** Past this many changed lines the comparison is slow, and the text hardly the same. */
const MAX_CHANGED_LINES = 2000;

export interface PlacedHunk extends HunkPreview {
  /** Whether the user has changed the lines that it replaces, so that it can't be applied. */
  collides: boolean;
}

interface Edit {
  start: number;
  end: number;
  growth: number;
}

function editsBetween(before: string, now: string): Edit[] {
  const [old, current] = [before.split(/\r?\n/), now.split(/\r?\n/)];
  const parts = diffArrays(old, current, { maxEditLength: MAX_CHANGED_LINES });
  if (!parts) return [{ start: 0, end: old.length, growth: current.length - old.length }];
  const edits: Edit[] = [];
  let line = 0;
  for (const { added, removed, count } of parts) {
    const start = line;
    if (!added) line += count;
    if (!added && !removed) continue;
    const joined = edits.at(-1)?.end === start ? edits.pop() : undefined;
    const growth = (joined?.growth ?? 0) + (added ? count : -count);
    edits.push({ start: joined?.start ?? start, end: line, growth });
  }
  return edits;
}

/** Moves hunks of the text `before` to their places in `now`, by the server's own rule. */
export function place(hunks: HunkPreview[], before: string, now: string): PlacedHunk[] {
  const edits = before === now ? [] : editsBetween(before, now);
  const growth = (some: Edit[]) => some.reduce((sum, edit) => sum + edit.growth, 0);
  return hunks.map((hunk) => {
    const [start, end] = [hunk.range.start.line, hunk.range.end.line];
    const within = edits.filter(
      (edit) =>
        (edit.start < end && start < edit.end) ||
        [end, edit.start, edit.end].every((line) => line === start),
    );
    const shift = growth(edits.filter((edit) => edit.end <= start));
    const first = Math.min(start, within[0]?.start ?? start) + shift;
    const last = Math.max(end, within.at(-1)?.end ?? end) + shift + growth(within);
    const at = (line: number) => ({ line, character: 0 });
    const range = { start: at(first), end: at(start === end ? first : last) };
    return { ...hunk, range, collides: within.length > 0 };
  });
}
