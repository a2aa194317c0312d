"""Locks files among the tasks of a process, and among the processes that share a home.

Between processes, a path stands for one byte of a single lock file. So any number of paths takes
one descriptor, and the OS frees them after a crash.
"""

import contextlib
import errno
import os
import sys
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import anyio

from perch_lsp.errors import PerchError
from perch_lsp.home import Home

# The OS keeps a file's locks in a list, so their number is bounded. Paths may share a byte.
_BYTES = 4096
_RETRY_SECONDS = 0.005


class FileLocks:
    """All workspaces of a process share one of these, since they may overlap."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._locks: dict[Path, anyio.Lock] = {}
        self._holders: Counter[int] = Counter()  # for each locked byte, how many tasks hold it
        self._descriptor: int | None = None

    def is_held(self, path: Path) -> bool:
        """Return whether a task of this process has locked the path."""
        return path in self._locks and self._locks[path].locked()

    @contextlib.asynccontextmanager
    async def hold(self, paths: Iterable[Path]) -> AsyncIterator[None]:
        """Lock the paths. All are taken in one order, so only nested calls could deadlock."""
        ordered = sorted(set(paths), key=str)
        with contextlib.ExitStack() as held:
            for path in ordered:
                if path not in self._locks:
                    self._locks[path] = anyio.Lock(fast_acquire=True)
                lock = self._locks[path]
                await lock.acquire()
                held.callback(lock.release)
            for byte in sorted(set(map(_byte_of, ordered))):
                while not self._try_take(byte):  # noqa: ASYNC110 (no event spans processes)
                    await anyio.sleep(_RETRY_SECONDS)
                held.callback(self._release, byte)
            yield

    def _try_take(self, byte: int) -> bool:
        try:
            if byte not in self._holders and not _try_lock(self._open(), byte):
                return False
            self._holders[byte] += 1
            return True
        except OSError as error:
            raise PerchError(
                f"Perch can't lock a file in {self._home.state} ({error.strerror}). "
                "Set PERCH_HOME to a local folder that you can write."
            ) from error
        finally:
            self._close_if_unused()

    def _release(self, byte: int) -> None:
        self._holders[byte] -= 1
        if not self._holders[byte]:
            del self._holders[byte]
            _set_lock(self._open(), byte, locked=False)
            self._close_if_unused()

    def _open(self) -> int:
        if self._descriptor is None:
            path = self._home.state_folder("locks") / "files"
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        return self._descriptor

    def _close_if_unused(self) -> None:
        if self._descriptor is not None and not self._holders:
            os.close(self._descriptor)
            self._descriptor = None


def _byte_of(path: Path) -> int:
    return zlib.crc32(os.fsencode(str(path).lower())) % _BYTES  # the file system may ignore case


def _try_lock(descriptor: int, byte: int) -> bool:
    try:
        _set_lock(descriptor, byte, locked=True)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True


def _set_lock(descriptor: int, byte: int, *, locked: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, byte, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)
