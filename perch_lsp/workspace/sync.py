"""LSP doesn't say whether a buffer is saved, so this compares the buffer with its file."""

import enum
import os
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Document
from perch_lsp.types.frontend import Buffer
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import REPLACEMENT, gist, has_mixed_endings, view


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

    @classmethod
    def look(cls, path: Path) -> "OnDisk":
        try:
            status = os.stat(path)
        except OSError:
            return cls((), None)
        return cls((status.st_mtime_ns, status.st_size, status.st_ino), disk.read_if_text(path))

    @property
    def hash(self) -> int | None:
        return hash(self.document.text) if self.document else None


def adopt(buffer: Buffer, file: OnDisk) -> None:
    """Record the file's state in the buffer, after the editor has loaded or saved it."""
    buffer.disk_stamp, buffer.disk_hash = file.stamp, file.hash
    if _reads_as(buffer.text, file.document):
        buffer.saved_version, buffer.holds_our_edit = buffer.version, False


def compare(buffer: Buffer, file: OnDisk) -> Sync:
    """Return the buffer's state. When it matches the file, also record it as saved."""
    untouched = buffer.version is not None and buffer.version == buffer.saved_version
    if file.hash == buffer.disk_hash:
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
    if saved and (saved.encoding.stray_bytes or saved.encoding.codec == "latin-1"):
        # Editors differ over a file that isn't UTF-8, so try every likely decoding.
        data = saved.text.encode(saved.encoding.codec, "surrogateescape")
        spellings |= {data.decode(codec, "replace") for codec in ("utf-8", "latin-1", "cp1252")}
    return text in spellings or gist(text) in map(gist, spellings)


def damage(buffer: Buffer, saved: Document) -> str | None:
    """Return why saving this buffer would change bytes that nobody edited, or None."""
    lost = buffer.text.count(REPLACEMENT) > saved.text.count(REPLACEMENT)
    if lost and not saved.encoding.is_utf8:
        return "it is not UTF-8 and the editor could not decode some of its bytes"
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
