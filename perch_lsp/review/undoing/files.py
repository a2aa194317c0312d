"""Reads and writes exactly what is at a path: a file, a link or a folder."""

import contextlib
import hashlib
import os
import stat
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.store.journal import Side
from perch_lsp.workspace import disk

PLAIN_MODE = stat.S_IFREG | 0o644
_MAX_BYTES = 100_000_000


@frozen
class File:
    """The content and mode of a file, link or folder. Callers use None for a missing one."""

    data: bytes  # for a link, its target; empty for a folder
    mode: int = PLAIN_MODE

    @property
    def is_regular(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def kind(self) -> int:
        """The part of the mode that git keeps: the type, and whether it is executable."""
        return stat.S_IFMT(self.mode) | self.mode & stat.S_IXUSR

    @property
    def blob_id(self) -> str:
        """The id that the content has in a checkpoint."""
        header = b"blob %d\0" % len(self.data)
        return hashlib.sha1(header + self.data, usedforsecurity=False).hexdigest()


def side_of(file: File | None) -> Side | None:
    return Side(file.data, file.mode) if file else None


FOLDER = File(b"", stat.S_IFDIR | 0o755)


def read_file(path: Path) -> File | None:
    """Read what is at `path`, without following a link."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return File(os.fsencode(os.readlink(path)), mode)
    return File((stat.S_ISREG(mode) and disk.read_bytes(path, _MAX_BYTES)) or b"", mode)


def write_file(path: Path, file: File | None, expected: File | None) -> None:
    """Make `path` hold `file`, or remove it if that is None. Fails unless it holds `expected`."""
    if read_file(path) != expected:
        raise PerchError(f"{path.name} changed just now.")
    if expected and not (file and file.is_regular and expected.is_regular):
        (os.rmdir if stat.S_ISDIR(expected.mode) else os.unlink)(path)
    if file is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(file.mode):
        path.symlink_to(os.fsdecode(file.data))
        return
    if stat.S_ISDIR(file.mode):
        path.mkdir()
    elif not (expected and expected.is_regular and expected.data == file.data):
        disk.write_atomically(path, file.data, sync=False)  # the journal has both contents
    path.chmod(stat.S_IMODE(file.mode))


def remove_empty_folders(folder: Path, top: Path) -> None:
    """Remove `folder` and its parents below `top`, as far as they are empty."""
    with contextlib.suppress(OSError):
        while top in folder.parents:
            folder.rmdir()
            folder = folder.parent
