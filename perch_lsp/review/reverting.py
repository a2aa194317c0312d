"""Undoes journal entries, newest first, and keeps whatever the user has done since."""

import itertools
import os
import stat
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import Factory, define, evolve

from perch_lsp.errors import PerchError
from perch_lsp.review import undoing
from perch_lsp.review.tracker import Tracker
from perch_lsp.review.undoing import File
from perch_lsp.store.journal import Journal, JournalEntry, Side
from perch_lsp.types.changes import Change, ChangeKind, Document
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.git.checkpoints import Checkpoints, FileVersion
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import decode, encode, usual_ending

_BATCH = 100  # files whose old contents are in memory at once


@define
class RevertOutcome:
    reverted: list[Path] = Factory(list)
    unsaved: list[Path] = Factory(list)  # reverted in a buffer that holds the user's unsaved text
    conflicts: dict[Path, str] = Factory(dict)  # not fully reverted, each with the reason


@define
class Reverter:
    """Reverts journal entries, and journals that under `turn_id` so that it can be undone too."""

    _tracker: Tracker
    _journal: Journal
    _checkpoints: Checkpoints
    _roots: Roots
    _chat_id: str
    _turn_id: str
    _contents: dict[str | bytes, bytes] = Factory(dict)
    outcome: RevertOutcome = Factory(RevertOutcome)

    async def revert(self, entries: Sequence[JournalEntry]) -> None:
        """Revert `entries`, which are newest first, and record the result in `outcome`."""
        await self._tracker.refresh()
        # A move changes what the paths of older entries mean, so never group entries across one.
        for is_move, group in itertools.groupby(entries, lambda e: e.kind is ChangeKind.MOVE):
            run = list(group)
            histories = [[move] for move in run] if is_move else _group_by_path(run)
            for start in range(0, len(histories), _BATCH):
                batch = histories[start : start + _BATCH]
                await self._load_contents([entry for history in batch for entry in history])
                for history in batch:
                    await anyio.lowlevel.checkpoint()
                    await self._revert_history(history)
        await self._tracker.files.reload_changed()
        await self._tracker.refresh()

    async def _revert_history(self, history: list[JournalEntry]) -> None:
        """Revert one move, or one path's entries. A failure is recorded as a conflict."""
        path = history[0].path
        try:
            self._check_writable(history[0])
            async with self._tracker.files.lock(path):
                await self._tracker.follow_locked(path)
                if history[0].kind is ChangeKind.MOVE:
                    await self._move_back(history[0])
                else:
                    await self._restore(path, history)
                await self._tracker.follow_locked(path, by_user=False)
        except (PerchError, OSError) as error:
            self.outcome.conflicts[path] = getattr(error, "strerror", None) or str(error)
        if path not in self.outcome.conflicts:
            await self._journal.mark_reverted([entry.id for entry in history], self._turn_id)

    def _check_writable(self, entry: JournalEntry) -> None:
        for path in filter(None, (entry.path, entry.destination)):
            root = self._roots.containing(path)
            if root is None or root.read_only or Path(os.path.realpath(path.parent)) != path.parent:
                raise PerchError("it is no longer in a folder that Perch may change")

    async def _load_contents(self, entries: list[JournalEntry]) -> None:
        """Read the file contents that these entries keep in checkpoints."""
        self._contents = {}
        for root in {entry.root for entry in entries if entry.root}:
            sides = [s for e in entries if e.root == root for s in (e.before, e.after) if s]
            wanted = [FileVersion(str(side.content), side.mode) for side in sides]
            try:
                found = await self._checkpoints.read_all(root, wanted)
            except PerchError as error:
                self.outcome.conflicts |= {e.path: str(error) for e in entries if e.root == root}
                continue
            self._contents |= {side.content: data for side, data in zip(sides, found, strict=True)}

    async def _file(self, entry: JournalEntry, side: Side | None) -> File | None:
        if side is None:
            return None
        if entry.root is None:
            return File(await self._journal.blob(str(side.content)), side.mode)
        if side.content not in self._contents:
            raise PerchError(self.outcome.conflicts[entry.path])
        return File(self._contents[side.content], side.mode)

    async def _restore(self, path: Path, history: list[JournalEntry]) -> None:
        on_disk = await to_thread.run_sync(undoing.read_file, path)
        document = await self._buffer(path, history)
        now = on_disk
        if document and document.unsaved:
            mode = on_disk.mode if on_disk else undoing.PLAIN_MODE
            now = File(encode(document.text, document.encoding, path.name), mode)
        result = now
        for entry in history:
            old, new = await self._file(entry, entry.before), await self._file(entry, entry.after)
            result, conflict = await to_thread.run_sync(undoing.undo, result, old, new)
            if conflict:
                self.outcome.conflicts[path] = "it has been changed there since"
        is_folder = now is not None and stat.S_ISDIR(now.mode)
        if result == now or (is_folder and any(path.iterdir())):
            return
        kind = ChangeKind.EDIT if now else ChangeKind.CREATE
        if result is None:
            kind = ChangeKind.DELETE
        before, after = (Side(file.data, file.mode) if file else None for file in (now, result))
        ids = await self._record(JournalEntry(kind, path, before, after))
        if not (document and await self._write_through_editor(document, result, on_disk)):
            await to_thread.run_sync(undoing.write_file, path, result, on_disk)
        if result is None and (root := history[-1].root):  # checkpoints don't hold folders
            await to_thread.run_sync(undoing.remove_empty_folders, path.parent, root)
        await self._journal.settle(ids, "applied")
        if not is_folder and not (result and stat.S_ISDIR(result.mode)):
            self.outcome.reverted.append(path)

    async def _buffer(self, path: Path, history: list[JournalEntry]) -> Document | None:
        """Return the open document, unless a command's change on disk never reached it."""
        if path not in self._tracker.files.documents.buffers():
            return None
        if any(entry.root for entry in history) and await self._tracker.files.is_in_conflict(path):
            return None
        document = await self._tracker.files.read(path)
        return document if document and document.in_editor else None

    async def _write_through_editor(
        self, document: Document, file: File | None, old: File | None
    ) -> bool:
        """Write `file` through the editor. Return False if only a write to disk would be exact."""
        path = document.path
        if file is None:
            await self._tracker.files.refuse_unsaved(path)
            await self._tracker.files.apply(Change(ChangeKind.DELETE, path, members=[path]))
            return True
        is_text = file.is_regular and b"\0" not in file.data
        text, encoding = decode(file.data) if is_text else ("", None)
        same_endings = "\n" not in text or usual_ending(text) == usual_ending(document.text)
        if document.unsafe or encoding != document.encoding or not same_endings:
            await self._tracker.files.refuse_unsaved(path)
            return False
        if found := hunks.between(document.text, text):
            change = Change(ChangeKind.EDIT, path, document, text, found)
            if (await self._tracker.files.apply(change)).in_buffer:
                self.outcome.unsaved.append(path)
        if old and old.mode != file.mode:
            path.chmod(stat.S_IMODE(file.mode))
        return True

    async def _move_back(self, entry: JournalEntry) -> None:
        there, back = entry.destination, entry.path
        assert there
        if not os.path.lexists(there):
            if os.path.lexists(back):
                return
            raise PerchError(f"it is no longer at {self._roots.show(there)}")
        if await self._tracker.files.exists(back):
            raise PerchError("another file has taken its place")
        ids = await self._record(JournalEntry(ChangeKind.MOVE, there, destination=back))
        await self._tracker.files.apply(Change(ChangeKind.MOVE, there, destination=back))
        await self._journal.settle(ids, "applied")
        self._tracker.moved(there, back)
        self.outcome.reverted.append(back)

    async def _record(self, entry: JournalEntry) -> list[int]:
        entry = evolve(entry, by_rewind=True)
        return await self._journal.record(self._chat_id, self._turn_id, [entry])


def _group_by_path(entries: list[JournalEntry]) -> list[list[JournalEntry]]:
    """Group entries by path. Paths to be removed come first, deepest first, to make room."""
    histories: dict[Path, list[JournalEntry]] = {}
    for entry in entries:
        histories.setdefault(entry.path, []).append(entry)

    def order(history: list[JournalEntry]) -> tuple[bool, int]:
        stays, depth = history[-1].before is not None, len(history[-1].path.parts)
        return stays, depth if stays else -depth

    return sorted(histories.values(), key=order)
