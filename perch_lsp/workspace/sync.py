"""How a buffer stands to its file. LSP never says, so it is worked out from both."""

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
    STALE = enum.auto()  # the file changed, and the buffer holds nothing of the user's
    CONFLICT = enum.auto()  # both changed


@frozen
class OnDisk:
    stamp: tuple[int, ...]
    document: Document | None  # None also for what is not text, which no buffer can equal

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
    """The editor has just read or written this file."""
    buffer.disk_stamp, buffer.disk_hash = file.stamp, file.hash
    if _reads_as(buffer.text, file.document):
        buffer.saved_version, buffer.holds_our_edit = buffer.version, False


def compare(buffer: Buffer, file: OnDisk) -> Sync:
    """Also notes the moments at which the two agree."""
    untouched = buffer.version is not None and buffer.version == buffer.saved_version
    if file.hash == buffer.disk_hash:
        if not (untouched or _reads_as(buffer.text, file.document)):
            return Sync.UNSAVED
        buffer.saved_version, buffer.holds_our_edit = buffer.version, False
        return Sync.CLEAN
    # New line endings alone make a buffer stale, though an editor's own save may differ as much.
    exact = file.document is not None and buffer.text == file.document.text
    if exact or (not untouched and _reads_as(buffer.text, file.document)):
        adopt(buffer, file)
        return Sync.CLEAN
    # A guess at a buffer's text is worth nothing once the file has been written.
    return Sync.STALE if untouched or buffer.version is None else Sync.CONFLICT


def _reads_as(text: str, saved: Document | None) -> bool:
    """Return whether some editor would show the file as this text.

    Editors differ over a file that isn't UTF-8, so this tries every likely decoding, where
    `decode_text` would choose one.
    """
    spellings = {saved.text, view(saved.text)} if saved else {""}
    if saved and (saved.encoding.stray_bytes or saved.encoding.codec == "latin-1"):
        data = saved.text.encode(saved.encoding.codec, "surrogateescape")
        spellings |= {data.decode(codec, "replace") for codec in ("utf-8", "latin-1", "cp1252")}
    return text in spellings or gist(text) in map(gist, spellings)


def damage(buffer: Buffer, saved: Document) -> str | None:
    """Why saving this buffer would change bytes that nobody edited, if it would."""
    lost = buffer.text.count(REPLACEMENT) > saved.text.count(REPLACEMENT)
    if lost and not saved.encoding.is_utf8:
        return "it is not UTF-8 and the editor could not decode some of its bytes"
    if has_mixed_endings(saved.text) and not has_mixed_endings(buffer.text):
        return "it has mixed line endings, which the editor has made uniform"
    return None


def refuse_unsafe(document: Document, name: str) -> None:
    if document.unsafe:
        raise PerchError(
            f"{name} was left alone: {document.unsafe}, so saving it there would change other "
            "bytes. Ask the user to close it; then it can be edited exactly on disk."
        )
