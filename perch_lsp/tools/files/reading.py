"""The tools that read a file or describe a path."""

import datetime
import difflib
import os
import stat
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, argument, template
from perch_lsp.tools.images import image_of
from perch_lsp.tools.lines import line_count, some_lines
from perch_lsp.types.changes import Document, Intent, ToolKind
from perch_lsp.workspace import disk
from perch_lsp.workspace.notebooks import cells, nbformat
from perch_lsp.workspace.text import (
    NotText,
    clipped,
    count,
    ending,
    numbered,
    printable,
    split_lines,
)

_OUTPUT_CHARACTERS = 1000  # of each cell
_PAGE_LINES = 2000
_PAGE_CHARACTERS = 48_000
_LINE_CHARACTERS = 2000
_FOLDER_ENTRIES = 200
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp"}


def missing(context: Context, path: Path) -> PerchError:
    """Return the error for a path that doesn't exist, suggesting a similar name if any."""
    try:
        hidden = context.roots.hidden_filter()
        names = [name for name in os.listdir(path.parent) if not hidden(path.parent / name, False)]
    except OSError:
        names = []
    close = difflib.get_close_matches(path.name, names, n=1, cutoff=0.75)
    hint = f"Did you mean {context.roots.show(path.parent / close[0])}?" if close else ""
    return PerchError(f"{context.roots.show(path)} does not exist. {hint or 'Find it with glob.'}")


@frozen
class ReadLocalFile(Tool):
    """Read a text file, unsaved changes included, or an image. The line numbers are not part of
    the file.
    """

    name = "readLocalFile"
    kind = ToolKind.READ
    essential = True
    only_reads = True

    path: str
    offset: int = argument("First line, from 1.", 1, minimum=0)
    limit: int = argument(f"Lines; at most {_PAGE_LINES}.", _PAGE_LINES, minimum=1)

    @property
    def title(self) -> str:
        return f"Read {self.path}" + (f" from line {self.offset}" if self.offset > 1 else "")

    async def assess(self, context: Context) -> Intent:
        path = context.roots.resolve(self.path)
        return Intent(path, unresolved_path=context.roots.spelled(self.path), shows_text=True)

    async def run(self, context: Context, intent: Intent) -> Result:
        path = intent.path
        assert path
        if path.suffix.lower() in _IMAGE_SUFFIXES and (image := await self._image(context, path)):
            return image
        document = await context.files.read(path)
        if document is None:
            raise missing(context, path)
        return self._page(context, document)

    async def _image(self, context: Context, path: Path) -> Result | None:
        data = await to_thread.run_sync(disk.read_bytes, path) or b""
        try:
            found = await to_thread.run_sync(image_of, data, abandon_on_cancel=True)
        except PerchError as problem:
            raise PerchError(f"{self.path} {problem}. Make a new copy, and read that.") from None
        if found is None:
            return None
        if not context.model.takes_images:
            raise PerchError(f"{self.path} is an image, and this model is not set up to take them.")
        image, description = found
        return Result(f"{self.path}: {image.media_type}, {description}.", images=[image])

    def _page(self, context: Context, document: Document) -> Result:
        total, first = line_count(document.text), max(self.offset, 1) - 1
        if total and first >= total:
            raise PerchError(f"{self.path} has only {count(total, 'line')}.")
        lines = some_lines(document.text, min(first, total), min(self.limit, _PAGE_LINES))
        is_alone = self.limit == 1  # then a long line gets the whole page
        widest = _PAGE_CHARACTERS if is_alone else _LINE_CHARACTERS
        shown, whole, room, start = [], [], _PAGE_CHARACTERS, first
        for index, line in enumerate(lines, first):
            if len(line) > widest:
                how = "use a command" if is_alone else f"read with offset={index + 1}, limit=1"
                line = f"{line[:widest]}… [{len(line) - widest:,} more characters; {how}]"
                whole.append((start, index))
                start = index + 1
            shown.append(line)
            if (room := room - len(line) - 6) <= 0:
                break
        end = first + len(shown)
        context.reads.read(document.path, document.text, [*whole, (start, end)])
        notes = [] if lines else ["The file is empty."]
        if end < total:
            notes.append(f"Lines {first + 1}-{end} of {total}. Continue with offset={end + 1}.")
        elif lines and not ending(lines[-1]):
            notes.append("No newline at the end.")
        if document.unsaved:
            notes.append("This is the editor's unsaved text.")
        if document.encoding.unknown:
            shown_as = "UTF-8" if document.encoding.stray_bytes else "Latin-1"
            notes.append(f"Not UTF-8, and no encoding is declared: shown as {shown_as}.")
        body = [numbered(shown, first + 1)] if shown else []
        if document.encoding.notebook:
            notes.append(
                f"A notebook: edit it as this text. Each cell starts with a line {cells.HEADINGS}."
            )
            body += _outputs(document, first, end)
        elif lines and cells.is_notebook(document.path.name):
            notes.append("Not a valid notebook, so it is shown as plain text.")
        return Result("\n".join(body + ([f"[{' '.join(notes)}]"] if notes else [])))


def _outputs(notebook: Document, first: int, end: int) -> list[str]:
    """Describe the saved outputs of the cells that start on those lines."""
    rows = [n for n, line in enumerate(split_lines(notebook.text)) if cells.is_heading(line)]
    found = nbformat.outputs(notebook.text, notebook.encoding.notebook[0])
    shown = {
        rows[at]: text for at, text in found.items() if at < len(rows) and first <= rows[at] < end
    }
    room = min(_OUTPUT_CHARACTERS, _PAGE_CHARACTERS // 2 // max(1, len(shown)))
    return [
        f"[Saved output of the cell at line {row + 1}:]\n{printable(clipped(text, max(room, 100)))}"
        for row, text in shown.items()
    ]


@frozen
class StatPath(Tool):
    """List a folder, or give a file's size and date."""

    name = "statPath"
    title = template("Look at {path}")
    kind = ToolKind.READ
    only_reads = True

    path: str

    async def assess(self, context: Context) -> Intent:
        return Intent(context.roots.resolve(self.path))

    async def run(self, context: Context, intent: Intent) -> Result:
        path = intent.path
        assert path
        if path.is_dir():
            open_here = [one for one in context.files.documents.buffers() if one.parent == path]
            return Result(await to_thread.run_sync(self._listing, context, path, open_here))
        facts = []
        if path.exists():
            status = path.stat()
            modified = datetime.datetime.fromtimestamp(status.st_mtime)
            facts += ["file", f"{status.st_size:,} bytes", stat.filemode(status.st_mode)]
            facts.append(f"modified {modified:%Y-%m-%d %H:%M:%S}")
        try:
            if document := await context.files.read(path):
                facts.append(count(line_count(document.text), "line"))
                facts += ["unsaved text in the editor"] if document.unsaved else []
        except NotText:
            facts.append("binary")
        except (PerchError, OSError):
            facts.append("not readable as text")
        return Result(f"{self.path}: {', '.join(facts) or 'does not exist'}.")

    def _listing(self, context: Context, folder: Path, open_here: list[Path]) -> str:
        hidden = context.roots.hidden_filter()
        entries = ((entry, entry.is_dir()) for entry in sorted({*folder.iterdir(), *open_here}))
        names = [
            entry.name + ("/" if is_dir else "")
            for entry, is_dir in entries
            if not hidden(entry, is_dir)
        ]
        rest = len(names) - _FOLDER_ENTRIES
        more = [f"[{rest:,} more. Use glob.]"] if rest > 0 else []
        head = f"{self.path}: folder of {count(len(names), 'item')}."
        return printable("\n".join([head, *names[:_FOLDER_ENTRIES], *more]))
