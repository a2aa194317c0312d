"""Creates empty folders to mount read-only, so that a command can't create `.git` and the like.

A mount needs a mount point, and removing that from outside undoes the mount. So each command holds
a shared lock on the folder, and whoever finds it unlocked removes it. A record is written first,
so that the next command can clean up if Perch is killed.
"""

import contextlib
import fcntl
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

assert sys.platform != "win32"


class Placeholders:
    """The placeholder folders that one command holds."""

    def __init__(self, records: Path) -> None:
        self._records = records
        self._held: list[int] = []

    def hold(self, paths: Iterable[Path]) -> None:
        with _locked(self._records, fcntl.LOCK_EX):
            self._remove_unheld()
            for path in paths:
                if not os.path.lexists(path) and os.access(path.parent, os.W_OK):
                    name = hashlib.sha256(os.fsencode(path)).hexdigest()
                    (self._records / name).symlink_to(path)
                    path.mkdir(exist_ok=True)
                if path.is_dir():
                    self._held.append(os.open(path, os.O_RDONLY))
                    with contextlib.suppress(BlockingIOError):  # then it is not a placeholder
                        fcntl.flock(self._held[-1], fcntl.LOCK_SH | fcntl.LOCK_NB)

    def release(self) -> None:
        while self._held:
            _close(self._held.pop())
        with contextlib.suppress(OSError), _locked(self._records, fcntl.LOCK_EX):
            self._remove_unheld()

    def _remove_unheld(self) -> None:
        for record in list(self._records.iterdir()):
            try:
                with _locked(path := record.readlink(), fcntl.LOCK_EX | fcntl.LOCK_NB):
                    path.rmdir()
            except BlockingIOError:
                continue
            except OSError:
                pass  # already gone, or the user has put something in it
            record.unlink()


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        _close(descriptor)


def _close(descriptor: int) -> None:
    # Unlock first: a child that is just starting may hold a copy of the descriptor.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
