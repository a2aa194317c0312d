"""Keeps a hook from changing a file under unsaved text. Its changes go into the buffer instead."""

import contextlib
import os
import time
from pathlib import Path

from anyio import to_thread
from attrs import define, evolve, field, frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.files import Files


@frozen
class _Saved:
    data: bytes
    status: os.stat_result


@frozen
class Carried:
    """What a hook changed in a file that has unsaved text, as a change of its buffer."""

    path: Path
    change: Change | None
    dropped: int  # hunks, in lines that the user has changed too
    replaced: bytes  # the file as the hook, or some other program, had left it


@define
class UnsavedGuard:
    _files: Files
    _saved: dict[Path, _Saved] = field(init=False, factory=dict)
    _since: float = field(init=False, default=0)

    async def remember(self) -> None:
        """Keep a copy of each open file, in case the user types in it while the hook runs."""
        self._since, paths = time.time(), list(self._files.documents.buffers())
        for path in paths:
            if not await self._files.is_in_conflict(path):
                with contextlib.suppress(PerchError, OSError):
                    status, data = path.stat(), await to_thread.run_sync(disk.read_bytes, path)
                    self._saved |= {path: _Saved(data, status)} if data is not None else {}

    async def restore(self) -> list[Carried]:
        """Put back each file that is now in conflict with its buffer, and return what it lost."""
        # This asks the editor, which may not have told of the latest typing yet.
        carried, in_conflict = [], await self._files.reload_changed()
        for path, saved in self._saved.items():
            by_user = self._files.documents.saved_since(self._since)
            if path in in_conflict and path not in by_user:
                with contextlib.suppress(PerchError, OSError):
                    carried.append(await self._restore(path, saved))
        return carried

    async def _restore(self, path: Path, saved: _Saved) -> Carried:
        def put_back() -> tuple[str, str, bytes]:
            if (data := disk.read_bytes(path)) is None:
                raise PerchError("The hook has removed it.")
            old, new = (self._files.decode(path, one)[0] for one in (saved.data, data))
            disk.write_atomically(path, saved.data)
            # With its old time, the editor doesn't take the file for a newer one when it saves.
            os.utime(path, ns=(saved.status.st_atime_ns, saved.status.st_mtime_ns))
            return old, new, data

        old, new, data = await to_thread.run_sync(put_back)
        if (now := await self._files.read(path)) is None:
            raise PerchError("It is gone.")
        typed, made = hunks.between(old, now.text), hunks.between(old, new)
        starts = ((one, hunks.place(one, typed)) for one in made)
        fitting = [evolve(one, start=start) for one, start in starts if start is not None]
        after = hunks.apply(now.text, fitting)
        change = Change(ChangeKind.EDIT, path, now, after, fitting, mergeable=True)
        return Carried(path, change if fitting else None, len(made) - len(fitting), data)
