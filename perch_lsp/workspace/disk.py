"""Reads files, and changes them exactly and atomically. It blocks, so call it in a thread."""

import contextlib
import errno
import itertools
import os
import shutil
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind, Document, Encoding
from perch_lsp.types.frontend import ChangedMeanwhile
from perch_lsp.workspace import encodings
from perch_lsp.workspace.names import WINDOWS, is_link
from perch_lsp.workspace.notebooks import cells, nbformat
from perch_lsp.workspace.text import decode, decode_as, encode

MAX_FILE_BYTES = 20_000_000
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3)


class Unreadable(PerchError):
    """`reason` is the message without its advice, which is meant for the model."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}. {advice}".strip())
        self.reason = reason


class TooLarge(Unreadable):
    pass


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes | None:
    """Return the file's bytes, or None if there is no such file."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        raise Unreadable(f"{path.name} is a folder", "List it with statPath or glob.")
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
        raise Unreadable(f"{path.name} is not a regular file")
    if status.st_size > limit:
        raise TooLarge(
            f"{path.name} has {status.st_size:,} bytes, over the limit of {limit:,}",
            "Use grep, or a command.",
        )
    return path.read_bytes()


def read(path: Path) -> Document | None:
    data = read_bytes(path)
    return None if data is None else Document(path, *decode_file(path, data))


def decode_file(path: Path, data: bytes, codec: str | None = None) -> tuple[str, Encoding]:
    """Decode a file's bytes. If they aren't UTF-8, use `codec`, or else the declared encoding."""
    text, encoding = decode(data, path.name)
    if encoding.unknown:
        codec = codec or encodings.declared(path, data)
    elif not data.isascii():
        codec = None
    return (decode_as(data, codec) if codec else None) or (text, encoding)


def encoding_after(change: Change) -> Encoding:
    """Return the encoding of an edit's result. Until now, an ASCII file had no need of its own."""
    before = change.before
    encoding = before.encoding if before else Encoding()
    if not before and cells.is_notebook(change.path.name) and cells.is_heading(change.after):
        return Encoding(notebook=(nbformat.EMPTY,))
    if encoding != Encoding() or change.after.isascii():
        return encoding
    if before and (before.in_editor or not before.text.isascii()):
        return encoding
    return Encoding(
        encodings.declared(change.path, change.after.encode(errors="replace")) or "utf-8"
    )


def read_if_text(path: Path) -> Document | None:
    try:
        return read(path)
    except (PerchError, OSError):
        return None


def version_of(path: str | Path) -> tuple[int, ...]:
    """Return a value that changes whenever the file is written or replaced; () if it is missing."""
    try:
        return version(os.stat(path))
    except OSError:
        return ()


def version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def any_case(path: Path) -> Path:
    """Return `path`, or if that is missing, a sibling whose name differs only in letter case."""
    if not os.path.lexists(path):
        with contextlib.suppress(OSError):
            names = (name for name in os.listdir(path.parent) if name.lower() == path.name.lower())
            return path.with_name(min(names, default=path.name))
    return path


def members(path: Path) -> list[Path]:
    """List the files and links at or under `path`, without following links."""
    if is_link(path) or not path.is_dir():
        return [path]
    found = []
    for folder, folders, files in os.walk(path):
        links = [name for name in folders if is_link(os.path.join(folder, name))]
        folders[:] = set(folders).difference(links)
        found += [Path(folder, name) for name in files + links]
    return sorted(found)


def apply(change: Change) -> None:
    path, destination = change.path, change.destination
    if change.kind is ChangeKind.EDIT:
        assert change.before
        old = encode(change.before.text, change.before.encoding, path.name)
        write_atomically(
            path, encode(change.after, encoding_after(change), path.name), expected=old
        )
    elif change.kind is ChangeKind.CREATE:
        data = encode(change.after, encoding_after(change), path.name)
        prepare_new_path(path)
        write_atomically(path, data, is_new=True)
    elif change.kind is ChangeKind.MKDIR:
        path.mkdir(parents=True, exist_ok=True)
    elif destination is None:
        remove(path)
    elif change.kind is ChangeKind.MOVE:
        prepare_new_path(destination)
        _move(path, destination)
    else:
        prepare_new_path(destination)
        with _temporary_for(destination) as temporary:
            if is_link(path):
                os.symlink(os.readlink(path), temporary)
                return
            _copy(path, temporary, shutil.copy)
            if unsaved := change.before:
                write_atomically(temporary, encode(unsaved.text, unsaved.encoding, path.name))


def remove(path: Path) -> None:
    """Delete a file, a link, or a folder with all its contents."""
    is_folder = path.is_dir() and not is_link(path)
    delete = shutil.rmtree if is_folder else os.unlink
    try:
        delete(path)
    except PermissionError:
        if not WINDOWS:
            raise
        for member in itertools.filterfalse(is_link, members(path)):
            member.chmod(stat.S_IWRITE)  # Windows won't delete read-only files, like git's objects
        delete(path)


def replace(path: Path, destination: Path) -> None:
    """Call `os.replace`, with retries on Windows, where a virus scanner may hold a file open."""
    for pause in _RETRY_SECONDS if WINDOWS else ():
        with contextlib.suppress(PermissionError):
            return os.replace(path, destination)
        time.sleep(pause)
    return os.replace(path, destination)


def _move(path: Path, destination: Path) -> None:
    try:
        path.rename(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with _temporary_for(destination) as temporary:
            if path.is_symlink():
                temporary.symlink_to(os.readlink(path))
            else:
                _copy(path, temporary, shutil.copy2)
        remove(path)


def _copy(path: Path, destination: Path, copy_file: Callable[[Path, Path], object]) -> None:
    if not path.is_dir():
        copy_file(path, destination)
        return
    try:
        shutil.copytree(path, destination, symlinks=True)
    except shutil.Error as error:  # it lists every failure, as text
        source, _, why = error.args[0][0]
        reason = why.partition("] ")[2].partition(": ")[0] or why
        raise PerchError(f"{source} could not be copied ({reason}), so nothing was.") from None


def prepare_new_path(path: Path) -> None:
    """Check that `path` does not exist, and create its parent folders."""
    if os.path.lexists(path):
        raise PerchError(f"{path.name} has appeared meanwhile, so it was left alone.")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_atomically(
    path: Path,
    data: bytes,
    *,
    expected: bytes | None = None,
    is_new: bool = False,
    sync: bool = True,
) -> None:
    """Write a file, keeping its mode and owner. A kill or a full disk leaves the old or the new.

    If `expected` is given, raise `ChangedMeanwhile` unless the file holds it at the last moment.
    With `is_new`, fail if the file exists by then.
    Without `sync` this is much faster, but a power cut may lose the content.
    """

    def check() -> None:
        if expected is not None:
            _check_holds(path, expected)
        if is_new:
            prepare_new_path(path)

    status = path.stat() if path.exists() else None
    if status and status.st_nlink > 1:  # a rename would break its hard links
        check()
        _write_in_place(path, data)
        return
    try:
        with _temporary_for(path) as temporary:
            if not _write_unnamed(temporary, data, status, sync):
                with temporary.open("xb") as file:
                    _write(file, data, status, sync)
            check()
    except PermissionError:
        if not (WINDOWS and status):
            raise
        check()
        _write_in_place(path, data)  # a program that holds it open may still allow writes


def write_private(path: Path, text: str) -> None:
    """Write a file atomically, so that only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)  # with mode 0600 from the start
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _check_holds(path: Path, expected: bytes) -> None:
    seen = version_of(path)
    if not seen or path.read_bytes() != expected or version_of(path) != seen:
        raise ChangedMeanwhile(path)


@contextlib.contextmanager
def _temporary_for(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds."""
    temporary = path.with_name(f".perch-{uuid.uuid4().hex[:12]}.tmp")
    try:
        yield temporary
        replace(temporary, path)
    except OSError as error:
        if error.errno and (error.filename is None or temporary.name in str(error)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            remove(temporary)


def _write_unnamed(path: Path, data: bytes, like: os.stat_result | None, sync: bool) -> bool:
    """Try Linux's O_TMPFILE, which names the file last, so that a kill leaves no partial file."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # the fallback will work, or report the error
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
            with open(descriptor, "wb") as file:
                _write(file, data, like, sync)
                # `os.link` follows the /proc link only if given a dir_fd, which is then unused.
                os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
            return True
    return False


def _write(file: BinaryIO, data: bytes, like: os.stat_result | None, sync: bool) -> None:
    if like and sys.platform != "win32":
        with contextlib.suppress(OSError):  # only root may change the owner
            os.fchown(file.fileno(), like.st_uid, like.st_gid)
        os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
    file.write(data)
    file.flush()
    if sync:
        os.fsync(file.fileno())


def _write_in_place(path: Path, data: bytes) -> None:
    def write(content: bytes) -> None:
        with path.open("r+b") as file:
            file.write(content)
            file.truncate()

    before = path.read_bytes()
    try:
        write(data)
    except OSError as error:
        with contextlib.suppress(OSError):
            write(before)  # the old content fits in the space that it had
        raise OSError(error.errno, error.strerror, str(path)) from None
