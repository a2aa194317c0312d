"""Gathers what a plan needs: the old contents, and the open buffers."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread
from attrs import define, field

from perch_lsp.errors import PerchError
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.review.undoing.merge import Merger
from perch_lsp.review.undoing.plan import Planner
from perch_lsp.review.undoing.tree import OpenFile
from perch_lsp.review.undoing.writer import Writer
from perch_lsp.store.journal import Journal, JournalEntry
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.roots import Roots


@define(eq=False)
class Undoer:
    """Plans one reject or rewind. An entry with a negative id stands for a file's hunks."""

    _files: Files
    journal: Journal
    _checkpoints: Checkpoints
    roots: Roots
    contents: Contents = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.contents = Contents(self.journal, self._checkpoints)

    async def plan(
        self,
        entries: Sequence[JournalEntry],
        left: Sequence[JournalEntry] = (),
        *,
        discards: bool = False,
    ) -> Writer:
        """Plan to take back `entries`, newest first. The caller holds the files' locks."""
        await self.contents.load([*entries, *left])
        merger, is_writable = (
            Merger(self._files.decode, discards),
            functools.cache(self._is_writable),
        )

        def check_writable(path: Path) -> None:
            if not is_writable(path.parent):
                raise PerchError("it is no longer in a folder that Perch may change")

        opened = await self._open_files(entries)
        planner = Planner(self.contents, opened, merger, self.roots.show, check_writable)
        plan = await to_thread.run_sync(planner.plan, entries, left)
        return Writer(plan, self._files, self.journal)

    def _is_writable(self, folder: Path) -> bool:
        root = self.roots.containing(folder)
        return root is not None and not root.read_only and Path(os.path.realpath(folder)) == folder

    async def _open_files(self, entries: Sequence[JournalEntry]) -> dict[Path, OpenFile]:
        named = {path for entry in entries for path in entry.paths}
        with_hunks = {entry.path for entry in entries if entry.id < 0}
        by_commands = {entry.path for entry in entries if entry.root} - with_hunks
        found = {}
        for path in list(self._files.documents.buffers()):
            if named.isdisjoint((path, *path.parents)):
                continue
            if path in by_commands and await self._files.is_in_conflict(path):
                continue  # the command's change never reached the buffer
            try:
                document = await self._files.read(path)
            except (PerchError, OSError):  # it is no longer text
                continue
            if document and document.in_editor:
                found[path] = OpenFile(document, document.unsaved or path in with_hunks)
        return found
