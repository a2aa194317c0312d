/** Converts between a notebook's cells and the text that the server edits. See docs/protocol.md. */
export interface Cell {
  kind: string;
  source: string;
}

const HEADING = /(?<=^|\n)# %% \[(code|markdown|raw)\](?=\n|$)/g;
const LIKE_HEADING = /(?<=^|\n)(?=\\*# %% \[(?:code|markdown|raw)\](?:\n|$))/g;
const ESCAPE = /(?<=^|\n)\\(?=\\*# %% \[(?:code|markdown|raw)\](?:\n|$))/g;

export function isNotebook(uri: string): boolean {
  return /\.ipynb$/i.test(uri);
}

export function toText(cells: Cell[]): string {
  const body = (source: string) => source.replace(/\r\n?/g, "\n").replace(LIKE_HEADING, "\\");
  return cells.map(({ kind, source }) => `# %% [${kind}]\n${body(source)}\n`).join("");
}

/** Returns the cells of a text, each with the offsets of its heading. */
export function fromText(text: string): (Cell & { start: number; end: number })[] {
  const headings = [...text.matchAll(HEADING)];
  const cells = headings.map(({ 0: heading, 1: kind = "code", index: start }, number) => {
    const end = start + heading.length;
    const body = text.slice(end + 1, headings[number + 1]?.index);
    return { kind, source: body.replace(/\n$/, "").replace(ESCAPE, ""), start, end };
  });
  const first = text.slice(0, headings[0]?.index).replace(/\n$/, "");
  return first.trim() ? [{ kind: "code", source: first, start: -1, end: -1 }, ...cells] : cells;
}

/** Returns the text of a notebook's file, or the file as it is if it is no notebook. */
export function textOfJson(json: string): string {
  try {
    const { cells } = JSON.parse(json) as { cells: { cell_type: string; source: string[] }[] };
    return toText(
      cells.map((one) => ({ kind: one.cell_type, source: [one.source].flat().join("") })),
    );
  } catch {
    return json;
  }
}
