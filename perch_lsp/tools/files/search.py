"""The tools that search files by content and by name."""

from pathlib import Path

from attrs import frozen

from perch_lsp.tools.base import Context, Result, Tool, argument
from perch_lsp.tools.files.reading import missing
from perch_lsp.types.changes import Intent, ToolKind
from perch_lsp.workspace.search import Line, Search, find_ripgrep
from perch_lsp.workspace.text import count

_GREP_PAGE = 100
_GLOB_PAGE = 200
_LINE_CHARACTERS = 240
_WHERE = "A folder or file. By default, every workspace folder."
_SKIP = "Results to skip, for the next page."
_IGNORED = "Ignored files are searched only if path names them."


async def _assess(context: Context, given: str | None) -> Intent:
    if not given:
        return Intent()
    path = context.roots.resolve(given)
    if not await context.files.exists(path):
        raise missing(context, path)
    return Intent(path)


async def _searches(context: Context, start: Path | None, glob: str | None) -> list[Search]:
    buffers = await context.files.unsaved_texts()
    ripgrep = find_ripgrep(context.settings.ripgrep)
    starts = [start] if start else context.roots.searched_by_default()
    return [Search(context.roots, place, buffers, ripgrep, glob) for place in starts]


def _page(head: str, rows: list[str], offset: int, total: int) -> Result:
    end = offset + len(rows)
    if end < total:
        rows = [*rows, f"[Shown: {offset + 1}-{end}. Continue with offset={end}, or narrow it.]"]
    elif not rows:
        rows = [f"[There are none past offset {offset}.]"]
    return Result("\n".join([head, *rows]))


@frozen
class Grep(Tool):
    """Search file contents with a regular expression, line by line, unsaved buffers included.
    Gives the total, then path:line:text. Start the pattern with (?i) to ignore case.
    """

    name = "grep"
    kind = ToolKind.SEARCH
    essential = True
    only_reads = True

    pattern: str
    path: str | None = argument(_WHERE, None)
    glob: str | None = argument("Only these files, such as *.{ts,tsx}.", None)
    offset: int = argument(_SKIP, 0, minimum=0)

    @property
    def title(self) -> str:
        where = " ".join(filter(None, [self.path, self.glob]))
        return f"Search for {self.pattern}" + (f" in {where}" if where else "")

    async def assess(self, context: Context) -> Intent:
        return await _assess(context, self.path)

    async def run(self, context: Context, intent: Intent) -> Result:
        lines: list[Line] = []
        total = files = 0
        for search in await _searches(context, intent.path, self.glob):
            found = await search.grep(self.pattern, self.offset - total, _GREP_PAGE - len(lines))
            lines += found.lines
            total, files = total + found.total, files + found.files
        if not total:
            return Result(f"No matches. {_IGNORED} Likely secrets, such as .env, never are.")
        rows = [f"{context.roots.show(line.path)}:{line.number}:{_clip(line)}" for line in lines]
        head = f"{count(total, 'matching line')} in {count(files, 'file')}:"
        return _page(head, rows, self.offset, total)


def _clip(line: Line) -> str:
    if len(line.text) <= _LINE_CHARACTERS:
        return line.text
    start = max(0, line.column - _LINE_CHARACTERS // 3)
    end = start + _LINE_CHARACTERS
    return ("…" if start else "") + line.text[start:end] + ("…" if end < len(line.text) else "")


@frozen
class Glob(Tool):
    """List files by name. *.py matches at any depth; src/**/test_*.py is relative to path."""

    name = "glob"
    kind = ToolKind.SEARCH
    essential = True
    only_reads = True

    pattern: str
    path: str | None = argument(_WHERE, None)
    offset: int = argument(_SKIP, 0, minimum=0)

    @property
    def title(self) -> str:
        return f"Find {self.pattern}" + (f" in {self.path}" if self.path else "")

    async def assess(self, context: Context) -> Intent:
        return await _assess(context, self.path)

    async def run(self, context: Context, intent: Intent) -> Result:
        searches = await _searches(context, intent.path, self.pattern)
        paths = [path for search in searches for path in await search.files()]
        if not paths:
            return Result(f"No files match. {_IGNORED}")
        rows = [context.roots.show(path) for path in paths[self.offset : self.offset + _GLOB_PAGE]]
        return _page(f"{count(len(paths), 'file')}:", rows, self.offset, len(paths))
