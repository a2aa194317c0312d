"""The tools that search files by content and by name."""

import re
from pathlib import Path

from attrs import frozen

from perch_lsp.tools.base import Context, Result, Tool, argument
from perch_lsp.tools.files.reading import missing
from perch_lsp.types.changes import Intent, ToolKind
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.search import InvalidPattern, Line, Search, SearchResults, find_ripgrep
from perch_lsp.workspace.text import count

_GREP_PAGE = 100
_GLOB_PAGE = 200
_PAGE_WITH_CONTEXT = 400  # lines
_MAX_CONTEXT = 100
_GREPS_OPERATOR = re.compile(r"\\\\|\\([|()+?{}])|([|()+?{}])")  # grep escapes those that count
_LINE_CHARACTERS = 240
_SKIP = "Results to skip."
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


def _page(head: str, rows: list[str], offset: int, total: int, shown: int | None = None) -> Result:
    end = offset + (len(rows) if shown is None else shown)
    if end < total:
        rows = [*rows, f"[Shown: {offset + 1}-{end}. Continue with offset={end}, or narrow it.]"]
    elif not rows:
        rows = [f"[There are none past offset {offset}.]"]
    return Result("\n".join([head, *rows]))


@frozen
class Grep(Tool):
    """Search the workspace, or path, with a regular expression. It sees unsaved text."""

    name = "grep"
    kind = ToolKind.SEARCH
    essential = True
    only_reads = True

    pattern: str
    path: str | None = None
    glob: str | None = argument("Such as *.{ts,tsx}.", None)
    offset: int = argument(_SKIP, 0, minimum=0)
    context: int = argument("Lines around a match.", 0, minimum=0)
    ignore_case: bool = False
    files_only: bool = False

    @property
    def title(self) -> str:
        where = " ".join(filter(None, [self.path, self.glob]))
        return f"Search for {self.pattern}" + (f" in {where}" if where else "")

    async def assess(self, context: Context) -> Intent:
        return await _assess(context, self.path)

    async def run(self, context: Context, intent: Intent) -> Result:
        searches = await _searches(context, intent.path, self.glob)
        found, note = SearchResults([], 0, {}), ""
        may_be_greps = "\\|" in self.pattern
        try:
            found = await self._grep(searches, self.pattern)
        except InvalidPattern:
            if not may_be_greps:
                raise
        if may_be_greps and not found.total:
            pattern = _from_greps_syntax(self.pattern)
            found, note = await self._grep(searches, pattern), f" for {pattern}"
        if not found.total:
            if self.glob and not any([await search.files() for search in searches]):
                return Result(f"No matches, since no file matches the glob {self.glob}. {_IGNORED}")
            return Result(f"No matches. {_IGNORED} Likely secrets, such as .env, never are.")
        head = f"{count(found.total, 'matching line')} in {count(len(found.files), 'file')}{note}:"
        if self.files_only:
            page = list(found.files.items())[self.offset : self.offset + _GLOB_PAGE]
            rows = [f"{context.roots.show(path)} ({number:,})" for path, number in page]
            return _page(head, rows, self.offset, len(found.files))
        rows = _rows(found.lines, context.roots, has_context=bool(self.context))
        return _page(head, rows, self.offset, found.total, len(found.lines))

    async def _grep(self, searches: list[Search], pattern: str) -> SearchResults:
        around = min(self.context, _MAX_CONTEXT)
        room = 0 if self.files_only else min(_GREP_PAGE, _PAGE_WITH_CONTEXT // (2 * around + 1))
        pattern = f"(?i){pattern}" if self.ignore_case else pattern
        lines, total, files = list[Line](), 0, dict[Path, int]()
        for search in searches:
            found = await search.grep(pattern, self.offset - total, room - len(lines), around)
            lines, total, files = lines + found.lines, total + found.total, files | found.files
        return SearchResults(lines, total, files)


def _from_greps_syntax(pattern: str) -> str:
    """Translate a basic regular expression, in which `\\|` is the operator and `|` is literal."""
    return _GREPS_OPERATOR.sub(
        lambda found: found[1] or (f"\\{found[2]}" if found[2] else found[0]), pattern
    )


def _rows(lines: list[Line], roots: Roots, *, has_context: bool) -> list[str]:
    """Format matches as grep does: `path-line-text` for context, and `--` between groups."""
    rows: dict[tuple[Path, int], str] = {}
    for line in lines:
        name, texts = roots.show(line.path), [*line.before, line.text, *line.after]
        for number, text in enumerate(texts, line.number - len(line.before)):
            rows.setdefault((line.path, number), f"{name}-{number}-{_clip(text, 0)}")
        rows[line.path, line.number] = f"{name}:{line.number}:{_clip(line.text, line.column)}"
    shown: list[str] = []
    for (path, number), row in rows.items():
        is_apart = has_context and shown and (path, number - 1) not in rows
        shown += ["--", row] if is_apart else [row]
    return shown


def _clip(text: str, column: int) -> str:
    if len(text) <= _LINE_CHARACTERS:
        return text
    start = max(0, column - _LINE_CHARACTERS // 3)
    end = start + _LINE_CHARACTERS
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


@frozen
class Glob(Tool):
    """List files by name. *.py matches at any depth; src/**/test_*.py is relative to path."""

    name = "glob"
    kind = ToolKind.SEARCH
    essential = True
    only_reads = True

    pattern: str
    path: str | None = None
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
