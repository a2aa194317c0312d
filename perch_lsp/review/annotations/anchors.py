"""Keeps one kind of annotation in step with the database, and finds each one's present place."""

import contextlib
import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Generic, TypeVar

import anyio
from attrs import Factory, define, evolve, frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.review.operation import PathRename
from perch_lsp.store.annotations import AnnotationRow, AnnotationStore
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.files import Files

T = TypeVar("T")
_log = logging.getLogger(__name__)
_TYPING_SECONDS = 0.05
_POLL_SECONDS = 2  # to notice other processes, and changes to files that are not open


@frozen
class Anchored(Generic[T]):
    id: str
    path: Path
    base: str  # the file's text when it was made
    body: T


@frozen
class Placed(Generic[T]):
    """An annotation, with what has happened to its file since it was made."""

    original: Anchored[T]
    text: str | None  # None if the file is gone
    changes: list[Hunk]


@define(eq=False)
class Anchors(Generic[T]):
    _kind: str
    _body_type: type[T]
    _store: AnnotationStore
    _files: Files
    _workspace_key: Callable[[], str]
    _publish: Callable[[], None]  # is called whenever a place may have changed
    _rows: dict[str, Anchored[T]] = Factory(dict)  # by revision
    _on_disk: dict[Path, tuple[tuple[int, int], str]] = Factory(dict)  # a stamp, and the text
    _renames: list[PathRename] = Factory(list)
    _touched: anyio.Event = Factory(anyio.Event)
    _lock: anyio.Lock = Factory(anyio.Lock)

    @property
    def all(self) -> list[Anchored[T]]:
        return list(self._rows.values())

    def placed(self, path: Path | None = None) -> list[Placed[T]]:
        """Return those of one file or of all, against the buffers and the last look at the disk."""
        found, buffers = [], self._files.documents.buffers()
        diffs: dict[tuple[Path, str], list[Hunk]] = {}
        for one in (one for one in self._rows.values() if path in (None, one.path)):
            text = self._on_disk[one.path][1] if one.path in self._on_disk else None
            text = buffers[one.path].text if one.path in buffers else text
            if (key := (one.path, one.base)) not in diffs:
                diffs[key] = [] if text is None else hunks.between(one.base, text)
            found.append(Placed(one, text, diffs[key]))
        return found

    async def save(self, one: Anchored[T]) -> None:
        await self._write(one)
        await self.refresh()

    async def remove(self, ids: Collection[str]) -> None:
        await self._store.remove(ids)
        await self.refresh()

    def touched(self, path: Path) -> None:
        if any(one.path == path for one in self._rows.values()):
            self._touched.set()

    def renamed(self, rename: PathRename) -> None:
        self._renames.append(rename)
        self._touched.set()

    async def watch(self) -> None:
        """Follow typing, the disk and other processes, for as long as an editor is connected."""
        while True:
            self._touched = anyio.Event()
            try:
                await self.refresh()
            except PerchError as error:  # the next turn reports it
                _log.debug("A %s was not followed: %s", self._kind, error)
            with anyio.move_on_after(_POLL_SECONDS):
                await self._touched.wait()
                await anyio.sleep(_TYPING_SECONDS)

    async def refresh(self) -> None:
        async with self._lock:
            await self._load()
            while self._renames:
                rename = self._renames.pop(0)
                for one in (one for one in self.all if rename.apply(one.path) != one.path):
                    await self._write(evolve(one, path=rename.apply(one.path)))
                await self._load()
            await self._read_files()
            self._publish()

    async def _write(self, one: Anchored[T]) -> None:
        row = AnnotationRow(one.id, one.path, one.base, wire.dump(one.body))
        await self._store.save(self._workspace_key(), self._kind, row)

    async def _load(self) -> None:
        known = self._rows
        rows = await self._store.changed(self._workspace_key(), self._kind, known)
        self._rows = {
            revision: Anchored(row.id, row.path, row.base, wire.load(row.body, self._body_type))
            if row
            else known[revision]
            for revision, row in rows.items()
        }

    async def _read_files(self) -> None:
        """Read the files that are not open, if they have changed."""
        texts = {}
        for path in {one.path for one in self.all} - self._files.documents.buffers().keys():
            with contextlib.suppress(PerchError, OSError):
                status = path.stat()
                stamp, known = (status.st_mtime_ns, status.st_size), self._on_disk.get(path)
                if known and known[0] == stamp:
                    texts[path] = known
                elif document := await self._files.read(path):
                    texts[path] = stamp, document.text
        self._on_disk = texts
