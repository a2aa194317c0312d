"""Tracks open documents. pygls's own store splits lines where editors don't, and so drifts."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from lsprotocol import types

from perch_lsp.server.positions import Positions
from perch_lsp.types.frontend import Buffer
from perch_lsp.workspace import names, sync
from perch_lsp.workspace.text import digest

NOTEBOOK_LANGUAGE = "perch-notebook"  # of a document whose text is a notebook's cells


def spelled_path(uri: str) -> Path | None:
    """Return the path of a file URI, without resolving symlinks."""
    try:
        parts = urlsplit(uri)
        if parts.scheme != "file" or not parts.path:
            return None
        if names.WINDOWS:
            path = Path(windows_path(parts.netloc, parts.path))
        else:
            path = Path(os.fsdecode(unquote_to_bytes(parts.path)))  # it need not be UTF-8
    except ValueError:
        return None
    return path if path.is_absolute() and "\0" not in str(path) else None


def windows_path(host: str, quoted: str) -> PureWindowsPath:
    """Parse a URI's path. A drive may be `/C:`, `/c%3A` or the host; a share has 2 or 4 slashes."""
    host, path = unquote(host), unquote(quoted, errors="surrogatepass")
    whole = path if host.lower() in ("", "localhost") else f"//{host}{path}"
    return PureWindowsPath(re.sub(r"^/+([A-Za-z]:)", lambda drive: drive[1].upper(), whole))


def real_path(uri: str) -> Path | None:
    path = spelled_path(uri)
    return names.real(path) if path else None


class OpenDocuments:
    def __init__(self) -> None:
        self.positions = Positions()
        self.buffers: dict[Path, Buffer] = {}
        self.saves: dict[Path, tuple[float, str | None]] = {}  # each file's last: time, digest
        self.on_change: Callable[[Path], None] = lambda _: None  # also called on a save
        self._paths: dict[str, Path] = {}  # a URI is resolved once, when it opens
        self._uris: dict[Path, str] = {}
        self._aliases: dict[Path, Path] = {}
        self._watchers: list[tuple[Path, Callable[[], None]]] = []

    def folder(self, uri: str) -> Path | None:
        """Return a workspace folder's real path, and keep the editor's spelling for `uri`."""
        spelled, real = spelled_path(uri), real_path(uri)
        if spelled and real and spelled != real:
            self._aliases[real] = spelled
        return real

    def uri(self, path: Path) -> str:
        if path in self._uris:
            return self._uris[path]
        for real, spelled in self._aliases.items():
            if path.is_relative_to(real):
                return (spelled / path.relative_to(real)).as_uri()
        return path.as_uri()

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        if path := real_path(document.uri):
            self._paths[document.uri], self._uris[path] = path, document.uri
            self.buffers[path] = Buffer(document.text, document.version)
            self.buffers[path].has_cells = document.language_id == NOTEBOOK_LANGUAGE
            sync.adopt(self.buffers[path], sync.OnDisk.look(path, self.buffers[path]))
            self._notify(path)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        path = self._open_path(params.text_document.uri)
        if path is None:
            return  # VS Code can send one after didClose
        buffer = self.buffers[path]
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                buffer.text = self.positions.apply(buffer.text, change.range, change.text)
            else:
                buffer.text = change.text
        buffer.version = params.text_document.version
        self._notify(path)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        uri = params.text_document.uri
        if path := self._open_path(uri) or real_path(uri):  # VS Code can close it first
            file = sync.OnDisk.look(path, self.buffers.get(path))
            self.saves[path] = (time.time(), digest(file.document.text) if file.document else None)
            if buffer := self.buffers.get(path):
                sync.adopt(buffer, file)
                buffer.holds_our_edit = False
            self.on_change(path)

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        path = self._open_path(params.text_document.uri)
        self._paths.pop(params.text_document.uri, None)
        if path:
            del self.buffers[path], self._uris[path]
            self._notify(path)

    def assume(self, path: Path, text: str) -> None:
        """Record that the editor holds this text in a buffer for which it sent no didOpen."""
        self.buffers[path] = Buffer(text, None)
        sync.adopt(self.buffers[path], sync.OnDisk.look(path, self.buffers[path]))

    @contextlib.contextmanager
    def watching(self, path: Path, on_change: Callable[[], None]) -> Iterator[None]:
        self._watchers.append((path, on_change))
        try:
            yield
        finally:
            self._watchers.remove((path, on_change))

    def _open_path(self, uri: str) -> Path | None:
        """Return an open URI's path. If symlinks gave a file two buffers, only the later has it."""
        path = self._paths.get(uri)
        return path if path and self._uris.get(path) == uri else None

    def _notify(self, path: Path) -> None:
        self.on_change(path)
        for watched, on_change in self._watchers:
            if watched == path:
                on_change()
