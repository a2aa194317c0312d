"""Follows what the user does in the editor: typing, and renaming files."""

import logging
import os
import time
from collections import deque
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp.errors import PerchError
from perch_lsp.review.operation import PathRename
from perch_lsp.review.state import TrackedFile
from perch_lsp.review.tracker import Tracker

_log = logging.getLogger(__name__)
_TYPING_SECONDS = 0.05
_BACKOFF_FACTOR, _MAX_BACKOFF_SECONDS = 50, 1
_POLL_SECONDS = 2  # to notice git, other windows, and changes to files that are not open
_DUPLICATE_RENAME_SECONDS = 10  # a file explorer and the editor may both report the same rename


@define(eq=False)
class Watcher:
    _tracker: Tracker
    _typing: anyio.Event = Factory(anyio.Event)
    _queued_renames: list[PathRename] = Factory(list)
    _recent_renames: deque[tuple[float, PathRename]] = Factory(lambda: deque(maxlen=1000))
    _rename_lock: anyio.Lock = Factory(anyio.Lock)
    _renamed_at: dict[PathRename, float] = Factory(dict)  # when each tracked path moved

    def touched(self, path: Path) -> None:
        """Note that a buffer was opened, changed, saved or closed. `watch` handles it later."""
        if path in self._tracker.tracked:
            self._tracker.typed.add(path)
            self._typing.set()

    def renamed(self, old: Path, new: Path) -> None:
        """Note that the user has renamed a file or a folder."""
        self._queued_renames.append(PathRename(old, new))
        self._recent_renames.append((time.time(), PathRename(old, new)))
        self._typing.set()

    def renamed_since(self, moment: float) -> set[Path]:
        """Return the old and new paths of what the user has renamed since then."""
        recent = (rename for at, rename in self._recent_renames if at >= moment)
        return {path for rename in recent for path in (rename.old, rename.new)}

    async def watch(self) -> None:
        """Follow typing and poll for other changes, for as long as an editor is connected."""
        polled = 0.0
        while True:
            began = time.thread_time()
            try:
                if self._queued_renames or time.monotonic() - polled >= _POLL_SECONDS:
                    polled = time.monotonic()
                    await self.follow_renames()
                    await self._tracker.refresh()
                await self._tracker.follow_typing()
            except PerchError as error:  # the next turn reports it
                _log.debug("Pending changes were not followed: %s", error)
            except Exception:
                _log.exception("Pending changes were not followed")
            # Back off after slow work, as on a huge file. Editors move their own marks meanwhile.
            spent = time.thread_time() - began
            await anyio.sleep(min(spent * _BACKOFF_FACTOR, _MAX_BACKOFF_SECONDS))
            with anyio.move_on_after(_POLL_SECONDS):
                await self._typing.wait()
                await anyio.sleep(_TYPING_SECONDS)
            self._typing = anyio.Event()

    async def follow_renames(self) -> None:
        if not self._queued_renames:
            return
        async with self._rename_lock:
            while self._queued_renames:
                rename = self._queued_renames[0]
                paths = list(self._tracker.tracked)
                async with self._tracker.locked({*paths, *map(rename.apply, paths)}, follow=False):
                    for step in (self._forget_replaced, self._follow_rename):
                        for path in paths:
                            step(rename, path)
                    await self._tracker.follow_written(by_user=True)
                del self._queued_renames[0]

    def _forget_replaced(self, rename: PathRename, path: Path) -> None:
        """Drop the hunks of a file that a rename overwrote, or a reject would edit the new one."""
        tracked = self._tracker.tracked
        state, source = tracked.get(path), PathRename(rename.new, rename.old).apply(path)
        if state is None or state.missing or source == path or not os.path.lexists(path):
            return
        followed = self._renamed_at.get(PathRename(source, path))
        if followed is None or time.monotonic() - followed > _DUPLICATE_RENAME_SECONDS:
            kept = [one for one in state.operations if one.witness or not one.is_in_effect(path)]
            tracked[path] = TrackedFile(operations=kept, git_log_size=state.git_log_size)
            self._tracker.publish(path)

    def _follow_rename(self, rename: PathRename, path: Path) -> None:
        tracker = self._tracker
        if path not in tracker.tracked:
            return
        if (new := rename.apply(path)) != path:
            self._renamed_at[PathRename(path, new)] = time.monotonic()
            tracker.move_hunks(path, new)
        tracker.rename_operations(rename, path)
