/** Words pending changes and the choices about them, for both the editor and the review page. */
import type { OnConflict, PendingFile, PendingHunk } from "./protocol";
import { count } from "./text";

export interface Choice {
  onConflict: OnConflict;
  label: string;
  detail: string;
}

const CONFLICT_CHOICES: Choice[] = [
  {
    onConflict: "discard",
    label: "Restore the old text",
    detail: "Your changes to these lines are removed too. Undo brings them back.",
  },
  {
    onConflict: "merge",
    label: "Restore it around my lines",
    detail: "The lines that you changed stay, among the old ones.",
  },
  {
    onConflict: "keep",
    label: "Keep it as it is",
    detail: "The text stays, and is no longer a pending change.",
  },
];
const CAUTION_CHOICES: Choice[] = [
  { onConflict: "discard", label: "Reject anyway", detail: "Undo brings it back." },
  ...CONFLICT_CHOICES.slice(-1),
];

/** Returns why a hunk can't simply be rejected, and what can be done instead. */
export function obstacle({ conflicts, caution }: PendingHunk) {
  if (!conflicts?.length) return caution ? { why: caution, choices: CAUTION_CHOICES } : undefined;
  const numbers = conflicts.slice(0, 5).map((line) => line + 1);
  const where = `${conflicts.length > 1 ? "lines" : "line"} ${numbers.join(", ")}`;
  const why = `You changed ${where}${conflicts.length > numbers.length ? " and more" : ""} since.`;
  return { why: caution ? `${why} ${caution}` : why, choices: CONFLICT_CHOICES };
}

/** Says what happened to a file or folder as a whole. */
export function describeWhole(file: Pick<PendingFile, "change" | "source" | "count">): string {
  const folder = file.count === undefined ? "" : `, a folder of ${count(file.count, "file")}`;
  const from = file.source ? ` from ${file.source}` : "";
  const verbs = { edit: "Changed", move: "Moved", copy: "Copied", delete: "Deleted" };
  return { ...verbs, create: "Created", mkdir: "Created" }[file.change] + from + folder;
}
