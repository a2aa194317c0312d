"""Gives each file one canonical path, on systems that accept several spellings.

macOS ignores letter case and how an accent is composed. Windows ignores case and final dots, and
has short names and streams. Linux can mount the disks of both.
"""

import contextlib
import functools
import os
import re
import stat
import string
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePath, PureWindowsPath

WINDOWS = sys.platform == "win32"

_MAX_RESOLVE_PASSES = 8
_SWAP_CASE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_NTFS_STREAM_SUFFIX = re.compile(r"(:[^:]*)?:\$\w+$")  # `a::$DATA` is `a`
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?", re.I)
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
_BASH_DRIVE = re.compile(r"/(?:cygdrive/)?([A-Za-z])(?:/|$)")


def caseless(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def folded(name: str) -> str:
    """Normalize a name as any file system might. It may equate too much, so use it for guards."""
    name = caseless(name if name.isascii() else _IGNORED_BY_HFS.sub("", name))
    name = (_NTFS_STREAM_SUFFIX.sub("", name) if "$" in name else name).rstrip(". ")
    return ".git" if name == "git~1" else name


def real(path: str | Path) -> Path:
    """Return the canonical path: with links resolved, and spelled as it is on disk."""
    return _with_disk_spelling(_resolved(path))


def real_nofollow(path: Path) -> Path:
    """Like `real`, but do not follow a link in the last component."""
    if path.name in ("", ".."):
        return real(path)
    joined = os.path.join(_resolved(path.parent), path.name)
    return real(joined) if WINDOWS and not is_link(joined) else _with_disk_spelling(joined)


def _resolved(path: str | Path) -> str:
    """Resolve links. Before Python 3.13, one `realpath` leaves the link in `loop/../link`."""
    with contextlib.suppress(OSError):
        return os.path.realpath(path, strict=True)
    for _ in range(_MAX_RESOLVE_PASSES):
        path, before = os.path.realpath(path), os.fspath(path)
        if path == before:
            return path
    return os.path.abspath(os.sep)  # an endless loop must not look like a path in a root


def _with_disk_spelling(path: str) -> Path:
    """Correct the path's case and accents. On Windows, `realpath` has already done so."""
    return Path(_as_listed(path) if not WINDOWS and ignores_case(path) else path)


def within(path: Path, top: Path) -> bool:
    """Like `is_relative_to` for resolved paths, but ten times as fast."""
    if WINDOWS:
        return path.is_relative_to(top)
    return f"{path}/".startswith(f"{str(top).rstrip('/')}/")


def is_link(path: str | Path) -> bool:
    """Whether this is a symbolic link or a Windows junction, which Python reports as a folder."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return False
    if sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(status.st_mode)


def ignores_case(path: str | Path) -> bool:
    """Whether the disk ignores case, tested on the last component that exists and has letters."""
    folder, name = os.path.split(path)
    while name:
        swapped = name.translate(_SWAP_CASE)
        if swapped != name and os.path.lexists(os.path.join(folder, name)):
            found = os.path.lexists(os.path.join(folder, swapped))
            return found and not {name, swapped} <= _listing(folder)
        folder, name = os.path.split(folder)
    return False


def _as_listed(path: str) -> str:
    folder, name = os.path.split(path)
    if not name:
        return path
    folder = _as_listed(folder)
    return os.path.join(folder, _listed_name(folder, name))


def _listed_name(folder: str, name: str) -> str:
    names = _listing(folder)
    if name in names or not os.path.lexists(os.path.join(folder, name)):
        return name
    _listed_at.cache_clear()  # a coarse clock may have hidden a change
    alike = [other for other in _listing(folder) if caseless(other) == caseless(name)]
    return name if name in alike else min(alike, default=name)


def _listing(folder: str) -> frozenset[str]:
    try:
        return _listed_at(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return frozenset()


@functools.lru_cache(maxsize=64)
def _listed_at(folder: str, changed: int) -> frozenset[str]:
    return frozenset(os.listdir(folder))


def join_path(text: str, folder: Path | None) -> Path | None:
    """Join `text` to `folder`. None if that needs an unknown folder, or is unsafe to access."""
    if WINDOWS and is_elsewhere(text := from_bash(text), filter(None, [folder])):
        return None
    if folder is None and not os.path.isabs(text) and not text.startswith("/"):
        return None
    return (folder or Path()) / text


def from_bash(text: str) -> str:
    """Convert a Git Bash path such as `/c/a` to the Windows form, `C:/a`."""
    drive = _BASH_DRIVE.match(text)
    return f"{drive[1].upper()}:/{text[drive.end() :]}" if drive else text


def is_elsewhere(text: str, folders: Iterable[PurePath]) -> bool:
    """Whether a Windows path is a device, or on a network share that holds none of `folders`.

    Such a path must not be accessed: even a `stat` logs in to the share.
    """
    spelled = text.replace("/", "\\").lower()
    shares = tuple(f"{folder.drive.lower()}\\" for folder in folders if len(folder.drive) > 2)
    return spelled.startswith(("\\\\", "\\??\\")) and not f"{spelled}\\".startswith(shares)


def windows_fault(text: str) -> str | None:
    """Return why Windows would refuse this path or read it as another, or None if it is fine."""
    path = PureWindowsPath(text)
    if path.drive and not path.root:
        return f"{path.drive} needs a slash after it"
    for name in path.parts[1:] if path.anchor else path.parts:
        if found := _FORBIDDEN.search(name):
            return f"a name can't hold {found[0]!r}"
        if _DEVICE.fullmatch(name):
            return f"{name} is the name of a device"
        if name != ".." and name.endswith((".", " ")):
            return "a name can't end with a dot or a space"
    return None
