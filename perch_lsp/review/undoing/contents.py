"""Loads the file contents that journal entries name, from the checkpoints and the journal."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from anyio import to_thread
from attrs import Factory, define

from perch_lsp.errors import PerchError
from perch_lsp.review.undoing.files import File, read_file
from perch_lsp.store.journal import Journal, JournalEntry, Side
from perch_lsp.workspace.git.checkpoints import Checkpoints, FileVersion


@define(eq=False)
class Contents:
    _journal: Journal
    _checkpoints: Checkpoints
    _data: dict[str, bytes] = Factory(dict)  # by id
    _errors: dict[Path | None, PerchError] = Factory(dict)  # by root

    async def load(self, entries: Sequence[JournalEntry]) -> None:
        """Load all that the entries name. A failure is raised later, by `file`."""
        await to_thread.run_sync(self._take_from_disk, entries)
        for root in {entry.root for entry in entries}:
            ids = {key for entry in entries if entry.root == root for key in _ids(entry)}
            missing = list(ids - self._data.keys())
            try:
                if root:
                    versions = [FileVersion(key, 0) for key in missing]
                    found = await self._checkpoints.read_all(root, versions)
                    self._data.update(zip(missing, found, strict=True))
                elif missing:
                    self._data |= await self._journal.blobs(missing)
            except PerchError as error:
                self._errors[root] = error

    def _take_from_disk(self, entries: Sequence[JournalEntry]) -> None:
        """Read what is still in place. That is quick, and works when checkpoints have expired."""
        for entry in entries:
            key = entry.after.content if entry.root and entry.after else None
            if isinstance(key, str) and key not in self._data:
                with contextlib.suppress(PerchError, OSError):
                    if (file := read_file(entry.path)) and file.blob_id == key:
                        self._data[key] = file.data

    def file(self, entry: JournalEntry, side: Side | None) -> File | None:
        if side is None:
            return None
        if isinstance(side.content, bytes):
            return File(side.content, side.mode)
        if side.content not in self._data:
            raise self._errors[entry.root]
        return File(self._data[side.content], side.mode)


def _ids(entry: JournalEntry) -> Iterator[str]:
    for side in (entry.before, entry.after):
        if side and isinstance(side.content, str):
            yield side.content
