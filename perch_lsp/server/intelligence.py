"""Queries the editor's other language servers for diagnostics, symbols and renames."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from perch_lsp.errors import PerchError
from perch_lsp.server import protocol
from perch_lsp.server.actions.code import REVIEW_SOURCE
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection
from perch_lsp.server.documents import OpenDocuments, real_path
from perch_lsp.server.edits import REPLY_SECONDS
from perch_lsp.server.positions import lsp_range
from perch_lsp.types.approvals import Position
from perch_lsp.types.changes import Document
from perch_lsp.types.frontend import Problem, Symbol
from perch_lsp.workspace.text import printable

T = TypeVar("T")
_METHODS = {"definition": protocol.DEFINITION, "references": protocol.REFERENCES}
_BACKOFF_SECONDS = 60  # how long to stop asking an editor that doesn't answer
_BUSY_SECONDS = 3  # how much longer than its own wait a busy editor may take
_MAX_SYMBOLS = 2000
_ERROR, _WARNING = 1, 2


class EditorIntelligence:
    def __init__(self, connection: Connection, documents: OpenDocuments, client: Client) -> None:
        self._connection, self._documents = connection, documents
        methods = _METHODS | {"rename": protocol.RENAME, "hover": protocol.HOVER}
        methods["workspace_symbols"] = protocol.SYMBOLS
        self.tools = [name for name, method in methods.items() if client.supports(method)]
        self._knows_imports = client.supports(protocol.IMPORTS)
        self._retry_at, self._answered_last = 0.0, False

    async def _ask(
        self, method: protocol.Method, params: object, result: type[T], seconds: float
    ) -> T:
        return await self._connection.ask(method.name, params, result, seconds)

    async def problems(
        self, paths: Sequence[Path], wait_s: float, *, briefly: bool = False
    ) -> list[Problem] | None:
        if time.monotonic() < self._retry_at:
            return None
        uris = [self._documents.uri(path) for path in paths]
        params = protocol.DiagnosticsParams(uris, int(wait_s * 1000), briefly or None)
        seconds = wait_s + _BUSY_SECONDS
        try:
            reply = await self._ask(protocol.DIAGNOSTICS, params, protocol.Diagnostics, seconds)
        except PerchError:
            if not self._answered_last:  # one miss among answers is no reason to stop
                self._retry_at = time.monotonic() + _BACKOFF_SECONDS
            self._answered_last = False
            return None
        self._answered_last = True
        return [
            Problem(
                path,
                one.range.start.line,
                printable(one.message),
                one.source and printable(one.source),
                is_error=(one.severity or _ERROR) == _ERROR,
            )
            for one in reply.diagnostics
            if (one.severity or _ERROR) <= _WARNING
            and one.source != REVIEW_SOURCE
            and (path := real_path(one.uri))
        ]

    def _at(self, document: Document, offset: int) -> tuple[str, Position]:
        at = self._documents.positions.position(document.text, offset)
        return self._documents.uri(document.path), Position(at.line, at.character)

    async def locate(self, what: str, document: Document, offset: int) -> list[tuple[Path, int]]:
        params = protocol.AtPosition(*self._at(document, offset))
        reply = await self._ask(_METHODS[what], params, protocol.Locations, REPLY_SECONDS)
        places = ((real_path(one.uri), one.range.start.line) for one in reply.locations)
        return [(path, line) for path, line in places if path]

    async def hover(self, document: Document, offset: int) -> str:
        params = protocol.AtPosition(*self._at(document, offset))
        reply = await self._ask(protocol.HOVER, params, protocol.Words, REPLY_SECONDS)
        return printable(reply.text or "").strip()

    async def symbols(self, query: str, seconds: float) -> list[Symbol] | None:
        if "workspace_symbols" not in self.tools:
            return None
        try:
            params = protocol.SymbolQuery(query)
            reply = await self._ask(protocol.SYMBOLS, params, protocol.Symbols, seconds)
        except PerchError:
            return None
        return [
            Symbol(printable(one.name), printable(one.container or ""), path, one.range.start.line)
            for one in reply.symbols[:_MAX_SYMBOLS]
            if one.range.start.line >= 0 and (path := real_path(one.uri))
        ]

    async def rename(
        self, document: Document, offset: int, new_name: str
    ) -> dict[Path, Callable[[str], str]]:
        params = protocol.RenameParams(*self._at(document, offset), new_name)
        return await self._edits(protocol.RENAME, params)

    async def imports(self, source: Path, destination: Path) -> dict[Path, Callable[[str], str]]:
        params = protocol.MoveParams(*map(self._documents.uri, (source, destination)))
        return await self._edits(protocol.IMPORTS, params) if self._knows_imports else {}

    async def _edits(
        self, method: protocol.Method, params: object
    ) -> dict[Path, Callable[[str], str]]:
        buffers = self._documents.buffers
        texts = {path: buffer.text for path, buffer in buffers.items()}
        reply = await self._ask(method, params, protocol.RenameEdits, REPLY_SECONDS)
        by_path: dict[Path, list[protocol.RenameEdit]] = {}
        for edit in reply.edits:
            if (path := real_path(edit.uri)) is None:
                raise PerchError(f"The rename would change {edit.uri}, which is not a file.")
            by_path.setdefault(path, []).append(edit)
        texts |= {p: buffers[p].text for p in by_path if p in buffers and p not in texts}
        return {p: functools.partial(self._renamed, texts.get(p), e) for p, e in by_path.items()}

    def _renamed(self, known: str | None, edits: list[protocol.RenameEdit], text: str) -> str:
        if known not in (None, text):
            raise PerchError("The user typed while the rename was worked out. Try it again.")
        # Apply from the end, so earlier ranges stay valid. Edits at one place keep their order.
        ordered = sorted(edits, key=lambda e: (e.range.start.line, e.range.start.character))
        for edit in reversed(ordered):
            text = self._documents.positions.apply(text, lsp_range(edit.range), edit.new_text)
        return text
