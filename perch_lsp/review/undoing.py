"""Undoes one change to a file that may have changed again since."""

import contextlib
import os
import stat
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.text import NotText, decode, encode, gist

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
        disk.write_atomically(path, file.data)
    path.chmod(stat.S_IMODE(file.mode))


def remove_empty_folders(folder: Path, top: Path) -> None:
    """Remove `folder` and its parents below `top`, as far as they are empty."""
    with contextlib.suppress(OSError):
        while top in folder.parents:
            folder.rmdir()
            folder = folder.parent


def undo(now: File | None, before: File | None, after: File | None) -> tuple[File | None, bool]:
    """Return `now` without the change from `before` to `after`, and whether that conflicted."""
    if now and before and after and now.is_regular and before.is_regular and after.is_regular:
        data, conflict = _undo_content(now.data, before.data, after.data)
        return File(data, _undo_executable(now.mode, before.mode, after.mode)), conflict
    if _same_content(now, before):
        return now, False
    return (before, False) if _same_content(now, after) else (now, True)


def _same_content(one: File | None, other: File | None) -> bool:
    """Compare two files, ignoring permissions, encoding, CRLF and a final newline."""
    if one is None or other is None:
        return one is other
    if stat.S_IFMT(one.mode) != stat.S_IFMT(other.mode):
        return False
    try:
        return one.data == other.data or gist(decode(one.data)[0]) == gist(decode(other.data)[0])
    except NotText:
        return False


def _undo_executable(now: int, before: int, after: int) -> int:
    if not (before ^ after) & stat.S_IXUSR:
        return now
    return now | (now & 0o444) >> 2 if before & stat.S_IXUSR else now & ~0o111


def _undo_content(now: bytes, before: bytes, after: bytes) -> tuple[bytes, bool]:
    if now in (before, after):
        return before, False
    if before == after:
        return now, False
    try:
        (text, encoding), (old, _), (new, _) = decode(now), decode(before), decode(after)
        later_edits = hunks.between(new, text)
        # Skip the hunks that the user has already undone.
        wanted = [hunk for hunk in hunks.between(new, old) if hunk not in later_edits]
        places = ((hunk, hunks.place(hunk, later_edits)) for hunk in wanted)
        moved = [evolve(hunk, start=at) for hunk, at in places if at is not None]
        return encode(hunks.apply(text, moved), encoding), len(moved) < len(wanted)
    except PerchError:  # binary, or the file's current encoding can't hold the old text
        return now, True
