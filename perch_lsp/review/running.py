"""The commands that are running in a workspace, whose changes may not be recorded yet."""

import contextlib
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp.errors import PerchError

CLOCK_LAG_SECONDS = 0.02  # a file's clock lags by up to a tick
_ABANDONED_SECONDS = 3600  # the longest that a command goes without being recorded


@define(eq=False)
class CommandRun:
    since: float  # what it changed before this has been recorded
    background: bool
    catch_up: Callable[[], Awaitable[None]]  # records what it has changed since


@define(eq=False)
class RunningCommands:
    own: list[CommandRun] = Factory(list)
    recording: anyio.Lock = Factory(anyio.Lock)  # so that no change is recorded twice
    _anywhere: Sequence[tuple[Path, float]] = ()  # each one's folder and `since`, in any process
    _foreground_ended: float = 0

    def ended(self, run: CommandRun) -> None:
        self.own.remove(run)
        if not run.background:
            self._foreground_ended = time.time()

    def was_foreground_since(self, moment: float) -> bool:
        """Whether a command other than a background task has run since then."""
        return self._foreground_ended >= moment or any(not run.background for run in self.own)

    def note(self, anywhere: Sequence[tuple[Path, float]]) -> None:
        self._anywhere = [one for one in anywhere if time.time() - one[1] < _ABANDONED_SECONDS]

    async def catch_up(self, *, only_background: bool = False) -> None:
        """Record what has been changed so far. The caller must hold no file's lock."""
        for run in list(self.own):
            if run.background or not only_background:
                with contextlib.suppress(PerchError):  # the command's last recording reports it
                    await run.catch_up()

    def own_since(self) -> float | None:
        return min((run.since for run in self.own), default=None)

    def any_since(self, path: Path) -> float | None:
        return min((at for root, at in self._anywhere if path.is_relative_to(root)), default=None)


def changed_on_disk(path: Path, since: float) -> bool:
    """Whether the file was written, renamed or removed since then."""
    for place in (path, *path.parents):
        try:
            status = os.lstat(place)
        except OSError:
            continue
        return max(status.st_ctime, status.st_mtime) >= since - CLOCK_LAG_SECONDS
    return False
