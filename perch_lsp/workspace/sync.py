"""LSP doesn't say whether a buffer is saved, so this compares the buffer with its file."""

import contextlib
import enum
import os
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Document
from perch_lsp.types.frontend import Buffer
from perch_lsp.workspace import disk, encodings
from perch_lsp.workspace.notebooks import nbformat
from perch_lsp.workspace.notebooks.documents import as_cells
from perch_lsp.workspace.text import REPLACEMENT, decode, encode, gist, has_mixed_endings, view


class Sync(enum.Enum):
    CLEAN = enum.auto()
    UNSAVED = enum.auto()
    STALE = enum.auto()  # the file changed, and the buffer has no unsaved edits
    CONFLICT = enum.auto()  # both changed


@frozen
class OnDisk:
    """A snapshot of a file: its modification time, size and inode, and its text."""

    stamp: tuple[int, ...]
    document: Document | None  # None if it is missing, or is not text and so equals no buffer
    hash: int | None = None  # of its bytes
    codec: str | None = None  # in which the editor reads it, if that is known not to be UTF-8

    @classmethod
    def look(cls, path: Path, buffer: Buffer | None) -> "OnDisk":
        """Read the file, in the encoding that the editor used for its buffer."""
        stamp: tuple[int, ...] = ()
        codec = buffer.codec if buffer else None
        with contextlib.suppress(PerchError, OSError):
            status = os.stat(path)
            stamp = status.st_mtime_ns, status.st_size, status.st_ino
            if (data := disk.read_bytes(path)) is not None:
                text, encoding = decode(data)
                if buffer and encoding.unknown:
                    known = codec or encodings.declared(path, data)
                    codec = encodings.used_by_editor(data, buffer.text, known)
                elif not data.isascii():
                    codec = None
                if codec:
                    text, encoding = disk.decode_file(path, data, codec)
                document = Document(path, text, encoding)
                if buffer and buffer.has_cells:
                    document = as_cells(document if text else evolve(document, text=nbformat.EMPTY))
                return cls(stamp, document, hash(data), codec)
        return cls(stamp, None, None, codec)


def adopt(buffer: Buffer, file: OnDisk) -> None:
    """Record the file's state in the buffer, after the editor has loaded or saved it."""
    buffer.disk_stamp, buffer.disk_hash, buffer.codec = file.stamp, file.hash, file.codec
    if _reads_as(buffer.text, file.document):
        buffer.saved_version, buffer.holds_our_edit = buffer.version, False


def compare(buffer: Buffer, file: OnDisk) -> Sync:
    """Return the buffer's state. When it matches the file, also record it as saved."""
    untouched = buffer.version is not None and buffer.version == buffer.saved_version
    if file.hash == buffer.disk_hash:
        buffer.codec = file.codec  # the user may have reopened it in another encoding
        if not (untouched or _reads_as(buffer.text, file.document)):
            return Sync.UNSAVED
        buffer.saved_version, buffer.holds_our_edit = buffer.version, False
        return Sync.CLEAN
    # An unedited buffer must match exactly, so that new line endings alone make it stale. An edited
    # one may match loosely, since the editor's own save can change them.
    exact = file.document is not None and buffer.text == file.document.text
    if exact or (not untouched and _reads_as(buffer.text, file.document)):
        adopt(buffer, file)
        return Sync.CLEAN
    # With no version, the buffer's text is only our guess, so the changed file wins.
    return Sync.STALE if untouched or buffer.version is None else Sync.CONFLICT


def _reads_as(text: str, saved: Document | None) -> bool:
    """Return whether some editor would show the file as this text."""
    spellings = {saved.text, view(saved.text)} if saved else {""}
    if saved and not saved.encoding.is_utf8 and REPLACEMENT in text:  # misread as UTF-8
        spellings.add(encode(saved.text, saved.encoding).decode("utf-8", "replace"))
    return text in spellings or gist(text) in map(gist, spellings)


def damage(buffer: Buffer, saved: Document) -> str | None:
    """Return why saving this buffer would change bytes that nobody edited, or None."""
    lost = buffer.text.count(REPLACEMENT) > saved.text.count(REPLACEMENT)
    if lost and not saved.encoding.is_utf8:
        return "it is not UTF-8 and the editor could not decode some of its bytes"
    if buffer.codec and saved.encoding.unknown:
        return f"some of its bytes are not the usual ones in {buffer.codec}"
    if has_mixed_endings(saved.text) and not has_mixed_endings(buffer.text):
        return "it has mixed line endings, which the editor has made uniform"
    return None


def refuse_unsafe(document: Document, name: str) -> None:
    """Raise if saving the document through the editor would damage it."""
    if document.unsafe:
        raise PerchError(
            f"{name} was left alone: {document.unsafe}, so saving it there would change other "
            "bytes. Ask the user to close it; then it can be edited exactly on disk."
        )
