/** Renders unified diffs and hunks, with syntax highlighting and the changed words marked. */
import { useState } from "preact/hooks";
import type { ReviewHunk } from "../../messages";
import type { HunkPreview } from "../../protocol";
import { lines, escapeControls } from "../../text";
import { Code, languageOf } from "../highlight";
import { Button } from "../widgets";

const FIRST_LINES = 200;
const KINDS: Record<string, Line["kind"] | undefined> = {
  "+": "added",
  "-": "removed",
  " ": "same",
};

const SIGNS = { added: "+", removed: "−", same: " ", heading: "" };

interface Line {
  kind: "added" | "removed" | "same" | "heading";
  text: string;
  language: string;
  /** The text, split into alternating unchanged and changed parts. */
  parts?: string[];
  number?: number;
  isConflict?: boolean;
}

export function countLines(diff: string) {
  const count = (sign: string) => lines(diff).filter((line) => line.startsWith(sign)).length;
  return { added: count("+"), removed: count("-") };
}

function Lines({ all }: { all: Line[] }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? all : all.slice(0, FIRST_LINES);
  return (
    <div class="diff" role="group" aria-label="Diff" tabIndex={0}>
      {shown.map(({ kind, text, language, parts, number, isConflict }, index) => (
        <div key={index} class={`line line-${kind} ${isConflict ? "line-conflict" : ""}`}>
          <span class="sign">
            {number && `${number} `}
            {SIGNS[kind]}
          </span>
          {parts && (
            // A transparent copy of the text, which puts the word backgrounds under the code.
            <code class="words" aria-hidden>
              {parts.map((part, at) =>
                at % 2 ? <mark>{escapeControls(part)}</mark> : escapeControls(part),
              )}
            </code>
          )}
          <Code text={escapeControls(text)} language={language} />
        </div>
      ))}
      {shown.length < all.length && (
        <Button variant="link" onClick={() => setShowsAll(true)}>
          Show the other {all.length - shown.length} lines
        </Button>
      )}
    </div>
  );
}

/** Renders a unified diff. With several files, each starts with a line `=== PATH`. */
export function Diff({ diff, path }: { diff: string; path: string }) {
  let language = languageOf(path);
  const all = lines(diff).map((line): Line => {
    const kind = KINDS[line.charAt(0)];
    if (kind) return { kind, text: line.slice(1), language };
    if (line.startsWith("=== ")) language = languageOf(line);
    const text = line.replace(/^@@ \S+ \+(\d+).*/, "Line $1").replace(/^(===|\\) /, "");
    return { kind: "heading", text, language: "" };
  });
  return <Lines all={all} />;
}

function partsByLine(parts: string[]): string[][] {
  const found: string[][] = [[]];
  for (const [index, part] of parts.entries()) {
    for (const [row, piece] of part.split("\n").entries()) {
      if (row) found.push(index % 2 ? [""] : []);
      found.at(-1)?.push(piece.replace(/\r$/, ""));
    }
  }
  return found;
}

function sides(hunk: HunkPreview, language: string): [Line[], Line[]] {
  const side = (kind: Line["kind"], whole: string, parts: string[]) => {
    const runs = parts.length ? partsByLine(parts) : [];
    return lines(whole).map((text, row): Line => ({ kind, text, language, parts: runs[row] }));
  };
  return [side("removed", hunk.oldText, hunk.oldParts), side("added", hunk.newText, hunk.newParts)];
}

export function Hunk({ hunk, path }: { hunk: HunkPreview; path: string }) {
  return <Lines all={sides(hunk, languageOf(path)).flat()} />;
}

/** Renders a pending hunk among the lines around it, with line numbers and conflicts. */
export function HunkInContext({ hunk, path }: { hunk: ReviewHunk; path: string }) {
  const language = languageOf(path);
  const same = (text: string): Line => ({ kind: "same", text, language });
  const [removed, added] = sides(hunk, language);
  const first = hunk.range.start.line - hunk.above.length;
  const present = [...hunk.above.map(same), ...added, ...hunk.below.map(same)].map((line, row) => ({
    ...line,
    number: first + row + 1,
    isConflict: hunk.conflicts?.includes(first + row),
  }));
  return <Lines all={(present as Line[]).toSpliced(hunk.above.length, 0, ...removed)} />;
}
