"""Tools that query the editor's language servers. They are offered only if it supports that."""

import re
from pathlib import Path
from typing import ClassVar

from attrs import field, frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, template
from perch_lsp.tools.files.reading import missing
from perch_lsp.tools.files.refactoring import apply_edits, plan_edits
from perch_lsp.types.changes import Document, Intent, ToolKind
from perch_lsp.types.frontend import Intelligence
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import clipped, count, one_line, split_lines

_LISTED = 100
_HOVER_CHARACTERS = 6000
_SYMBOL_SECONDS = 10


@frozen
class _AtSymbol(Tool):
    needs_editor = True

    path: str
    line: int = field(metadata={"minimum": 1})
    symbol: str

    async def _find(self, context: Context, path: Path) -> tuple[Intelligence, Document, int]:
        """Find the symbol's offset from its line and name, since models can't count columns."""
        document = await context.files.read(path)
        if document is None:
            raise missing(context, path)
        lines = split_lines(document.text)
        line = lines[self.line - 1] if self.line <= len(lines) else ""
        found = self.symbol and re.search(rf"(?<!\w){re.escape(self.symbol)}(?!\w)", line)
        if not found:
            raise PerchError(f"{self.symbol} is not on line {self.line} of {self.path}.")
        last_name = found.start() + self.symbol.rfind(".") + 1
        source = context.files.documents.intelligence
        assert source
        return source, document, sum(map(len, lines[: self.line - 1])) + last_name


@frozen
class _Locate(_AtSymbol):
    only_reads = True
    noun: ClassVar[str]

    @property
    def title(self) -> str:
        return f"Find the {self.name} of {self.symbol}"

    async def assess(self, context: Context) -> Intent:
        return Intent(context.roots.resolve(self.path), shows_text=True)

    async def run(self, context: Context, intent: Intent) -> Result:
        assert intent.path
        source, document, offset = await self._find(context, intent.path)
        hidden = context.roots.hidden_filter()
        found = await source.locate(self.name, document, offset)
        places = sorted({(path, line) for path, line in found if not hidden(path, False)})
        if not places:
            return Result(f"The editor knows no {self.noun} of {self.symbol}. Try grep.")
        rows, texts = [], dict[Path, list[str]]()
        for path, line in places[:_LISTED]:
            if path not in texts:
                may_read = context.roots.containing(path) and not is_secret(path)
                other = await context.files.read(path) if may_read else None
                texts[path] = split_lines(other.text) if other else []
            text = "".join(texts[path][line : line + 1]) or "(not shown)"
            rows.append(f"{context.roots.show(path)}:{line + 1}: {one_line(text, 200)}")
        rest = [f"[{len(places) - _LISTED:,} more. Use grep.]"] if len(places) > _LISTED else []
        return Result("\n".join([f"{count(len(places), self.noun)}:", *rows, *rest]))


@frozen
class Definition(_Locate):
    """Where a symbol is defined."""

    name = "definition"
    kind = ToolKind.SEARCH
    noun = "definition"


@frozen
class References(_Locate):
    """Every use of a symbol: exact where grep would guess."""

    name = "references"
    kind = ToolKind.SEARCH
    noun = "reference"


@frozen
class Hover(_AtSymbol):
    """A symbol's type and docs."""

    name = "hover"
    title = template("Look up {symbol}")
    kind = ToolKind.SEARCH
    only_reads = True

    async def assess(self, context: Context) -> Intent:
        return Intent(context.roots.resolve(self.path), shows_text=True)

    async def run(self, context: Context, intent: Intent) -> Result:
        assert intent.path
        source, document, offset = await self._find(context, intent.path)
        text = clipped(await source.hover(document, offset), _HOVER_CHARACTERS)
        return Result(text or f"The editor knows nothing of {self.symbol}. Try definition.")


@frozen
class WorkspaceSymbols(Tool):
    """Find definitions by name."""

    name = "workspace_symbols"
    title = template("Find symbols like {query}")
    kind = ToolKind.SEARCH
    only_reads = needs_editor = True

    query: str

    async def run(self, context: Context, intent: Intent) -> Result:
        source, roots = context.files.documents.intelligence, context.roots
        assert source
        if (found := await source.symbols(self.query, _SYMBOL_SECONDS)) is None:
            raise PerchError("The editor's language servers gave no answer. Use grep.")
        hidden = roots.hidden_filter()
        found = [one for one in found if not (hidden(one.path, False) or is_secret(one.path))]
        found.sort(key=lambda one: (one.short_name != self.query, not roots.containing(one.path)))
        rows = [
            f"{roots.show(s.path)}:{s.line + 1}: {one_line(s.qualified_name, 200)}" for s in found
        ]
        rest = [f"[{len(rows) - _LISTED:,} more.]"] if rows[_LISTED:] else []
        return Result("\n".join(rows[:_LISTED] + rest) or "The editor knows none. Try grep.")


@frozen
class Rename(_AtSymbol):
    """Rename a symbol in every file."""

    name = "rename"
    title = template("Rename {symbol} to {new_name}")
    kind = ToolKind.EDIT

    new_name: str

    async def assess(self, context: Context) -> Intent:
        start = context.roots.resolve(self.path, write=True)
        source, document, offset = await self._find(context, start)
        edits = await source.rename(document, offset, self.new_name)
        changes = await plan_edits(context, edits)
        if not changes:
            raise PerchError(f"The editor found nothing to rename. Edit {self.symbol} by hand.")
        return Intent(start, changes)

    async def run(self, context: Context, intent: Intent) -> Result:
        return await apply_edits(context, intent.changes)
