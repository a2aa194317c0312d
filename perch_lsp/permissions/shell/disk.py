"""Lists folders for one rating, within a budget of entries and of time."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from perch_lsp.permissions.shell.verdict import TooComplex
from perch_lsp.workspace.names import WINDOWS, is_link

MAX_ENTRIES = 20_000
_MAX_SECONDS = 2  # of processor time, so that a busy machine gives the same verdict

Entry = os.DirEntry[str]


class Disk:
    def __init__(self) -> None:
        self._left = MAX_ENTRIES
        self._deadline = time.thread_time() + _MAX_SECONDS
        self._listings: dict[str, list[Entry]] = {}

    @property
    def exhausted(self) -> bool:
        """Whether a listing may have been cut short."""
        return self._left <= 0

    def check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise TooComplex("takes too long to check")

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        """Stop the clock, for work that the budget of entries already limits."""
        started = time.thread_time()
        yield
        self._deadline += time.thread_time() - started

    def entries(self, folder: Path | str) -> list[Entry]:
        self.check_time()
        key = str(folder)
        if key not in self._listings:
            try:
                with os.scandir(key) as listing:
                    self._listings[key] = list(itertools.islice(listing, max(self._left, 0)))
            except OSError:
                self._listings[key] = []
            self._left -= len(self._listings[key])
        return self._listings[key]

    def below(self, top: Path, enter: Callable[[Entry], bool]) -> Iterator[Entry]:
        """Yield the entries of `top` and of subfolders that `enter` accepts, following no link."""
        waiting = [str(top)]
        while waiting:
            for entry in self.entries(waiting.pop()):
                yield entry
                if is_folder(entry) and enter(entry):
                    waiting.append(entry.path)


def is_folder(entry: Entry) -> bool:
    return entry.is_dir(follow_symlinks=False) and not (WINDOWS and is_link(entry.path))
