"""Loads and stores the review states of a workspace, which other processes change too."""

from collections.abc import Callable, Collection
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.review.mark import new_id
from perch_lsp.review.state import TrackedFile
from perch_lsp.store.reviews import Correction, ReviewStore, Row
from perch_lsp.store.workspaces import workspace_key


@define(eq=False)
class StoredStates:
    """The states in memory, and what it takes to keep the database equal to them.

    A state that only followed its text can be worked out again. So it is stored only if no other
    process has stored that path meanwhile. A state in `exclusive` is always stored.
    """

    store: ReviewStore
    _folders: list[Path]
    _is_locked: Callable[[Path], bool]
    tracked: dict[Path, TrackedFile] = Factory(dict)
    titles: dict[str, str] = Factory(dict)  # of the chats that own them
    dirty: set[Path] = Factory(set)
    exclusive: set[Path] = Factory(set)  # locked and loaded, for a change
    _revisions: dict[Path, str] = Factory(dict)  # of the rows, as last read or written
    _corrections: dict[str, Correction] = Factory(dict)
    _lock: anyio.Lock = Factory(lambda: anyio.Lock(fast_acquire=True))
    _workspace: str | None = None

    @property
    def workspace(self) -> str:
        """The workspace's key, which is fixed from its first use on."""
        if self._workspace is None:
            self._workspace = workspace_key(self._folders[0]) if self._folders else ""
        return self._workspace

    async def load(self, locked: Collection[Path] | None = None) -> tuple[list[Path], list[Path]]:
        """Read the rows that others have changed, of the locked paths or of all.

        Return the paths that were read, and those left out as another task has locked them.
        """
        async with self._lock:
            rows = await self.store.changed(self.workspace, self._revisions, locked)
            paths = [p for p in rows if locked is not None or not self._is_locked(p)]
            for path in paths:
                self.dirty.discard(path)
                if row := rows[path]:
                    self._revisions[path] = row.revision
                    self.tracked[path] = wire.load(row.body, TrackedFile)
                else:
                    del self._revisions[path]
                    self.tracked.pop(path, None)
        states = (self.tracked[path] for path in paths if path in self.tracked)
        await self.load_titles({chat_id for state in states for chat_id in state.chat_ids})
        return paths, list(rows.keys() - set(paths))

    async def load_titles(self, chat_ids: Collection[str]) -> None:
        if unknown := [chat_id for chat_id in chat_ids if not self.titles.get(chat_id)]:
            self.titles.update(await self.store.chat_titles(unknown))

    def queue_correction(self, correction: Correction) -> None:
        self._corrections[correction.id] = correction

    async def flush(self) -> None:
        """Write the changed states and the new corrections."""
        with anyio.CancelScope(shield=True):
            async with self._lock:
                paths, corrections = self.dirty, self._corrections
                if not paths and not corrections:
                    return
                self.dirty, self._corrections = set(), {}
                rows: dict[Path, Row | None] = dict.fromkeys(paths)
                for path in paths & self.tracked.keys():
                    rows[path] = Row(new_id(), wire.dump(self.tracked[path]))
                expected = {path: self._revisions.get(path) for path in paths - self.exclusive}
                try:
                    stale = await self.store.save(
                        self.workspace, rows, expected, list(corrections.values())
                    )
                except PerchError:
                    self.dirty |= paths
                    self._corrections = corrections | self._corrections
                    raise
                for path in paths - stale:
                    if row := rows[path]:
                        self._revisions[path] = row.revision
                    else:
                        self._revisions.pop(path, None)
