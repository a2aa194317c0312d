"""The client's unsaved buffers. ACP doesn't announce them, so each is asked for as it is read.

A file is written through the client only if the client has shown unsaved text in it. Some
clients answer a read from the disk but write over the buffer, which would lose what was typed.
"""

import itertools
from collections.abc import Mapping
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp.acp.link import CLIENT_FAILURES, Link
from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.frontend import Applied, Buffer, ChangedMeanwhile, Unconfirmed
from perch_lsp.workspace.disk_documents import DiskDocuments
from perch_lsp.workspace.sync import OnDisk
from perch_lsp.workspace.text import digest

_READ_SECONDS, _WRITE_SECONDS = 5, 30
_MAX_CHECKED_MEMBERS = 200  # of a folder that is moved or deleted


class ClientDocuments(DiskDocuments):
    def __init__(self, link: Link, folder: Path) -> None:
        self._link, self._folder = link, folder
        self._unsaved: dict[Path, Buffer] = {}
        self._agreed: dict[Path, str] = {}  # the digest of the last text that both had
        self._bases: dict[Path, str] = {}  # the saved text that each unsaved one started from
        self._changed: set[Path] = set()  # by Perch, in this session
        self._versions = itertools.count(1)

    def buffers(self) -> Mapping[Path, Buffer]:
        return self._unsaved

    async def fetch(self, path: Path) -> None:
        if not (self._link.can_read and self._link.chat_id and path.is_relative_to(self._folder)):
            return
        file = await to_thread.run_sync(OnDisk.look, path, None, abandon_on_cancel=True)
        saved = file.document
        # ACP's text is Unicode, and doesn't say how the client decoded any other file.
        if not (saved and saved.encoding.is_utf8):
            self._unsaved.pop(path, None)
            return
        if (text := await self._read(path)) is None:
            if path in self._unsaved:
                raise _needs_saving(path, "is in an editor that didn't give its unsaved text")
            return
        if _digest(text) == _digest(saved.text):
            self._agreed[path] = _digest(text)
        # A buffer that still has that text is unedited, even if the file has changed since.
        if _digest(text) == self._agreed.get(path):
            self._unsaved.pop(path, None)
        elif (last := self._unsaved.get(path)) is None or last.text != text:
            stamp, disk_hash = file.stamp, file.hash
            if last and _is_from_elsewhere(saved.text, self._bases[path], last.text, text):
                stamp, disk_hash = last.disk_stamp, last.disk_hash  # no save, so still a conflict
            else:
                self._bases[path] = saved.text
            self._unsaved[path] = Buffer(text, next(self._versions), stamp, disk_hash)

    async def refresh(self) -> None:
        """Forget the buffers that the user has saved, discarded or closed since they were read."""
        for path in list(self._unsaved):
            try:
                await self.fetch(path)
            except PerchError:  # a client may refuse to read a file that it has closed
                self._unsaved.pop(path, None)

    async def fetch_changed(self) -> None:
        """Look for unsaved text in the files that Perch has changed, which a rewind would write."""
        for path in sorted(self._changed):
            await self.fetch(path)

    async def apply(self, change: Change) -> Applied:
        self._changed.add(change.destination or change.path)
        if change.kind is ChangeKind.EDIT and change.before and change.before.unsaved:
            return await self._edit_buffer(change)
        if change.kind in (ChangeKind.DELETE, ChangeKind.MOVE):
            for path in change.members[:_MAX_CHECKED_MEMBERS]:
                await self.fetch(path)
                if path in self._unsaved:
                    raise _needs_saving(path, "has unsaved text in the editor")
        return await super().apply(change)

    async def _edit_buffer(self, change: Change) -> Applied:
        path = change.path
        await self.fetch(path)
        buffer = self._unsaved.get(path)
        if buffer is None or buffer.text != change.text_before:
            raise ChangedMeanwhile(path)
        if not self._link.can_write:
            raise _needs_saving(path, "has unsaved text in an editor that takes no edits")
        # Clients save as they write, which would drop the file's own change.
        if (await to_thread.run_sync(OnDisk.look, path, None)).hash != buffer.disk_hash:
            raise _needs_saving(path, "has changed on the disk, under unsaved text in the editor")
        await self._write(path, change.after)
        self._agreed.pop(path, None)
        self._unsaved.pop(path, None)
        await self.fetch(path)
        if (now := self._unsaved.get(path)) and now.text == buffer.text:
            raise Unconfirmed(f"The editor took the edit to {path.name}, but doesn't show it.")
        return Applied(in_buffer=now is not None)

    async def _read(self, path: Path) -> str | None:
        """Return the client's text, or None if it fails or doesn't answer in time."""
        link = self._link
        try:
            with anyio.fail_after(_READ_SECONDS):
                read = await link.client.read_text_file(session_id=link.chat_id, path=str(path))
        except (*CLIENT_FAILURES, TimeoutError):
            return None
        return read.content

    async def _write(self, path: Path, text: str) -> None:
        link = self._link
        try:
            with anyio.fail_after(_WRITE_SECONDS):
                await link.client.write_text_file(
                    session_id=link.chat_id, path=str(path), content=text
                )
        except (TimeoutError, ConnectionError):
            raise Unconfirmed(f"The editor didn't say whether it changed {path.name}.") from None
        except CLIENT_FAILURES as error:
            raise PerchError(f"The editor didn't change {path.name}: {error}") from None


def _digest(text: str) -> str:
    """Hash a text without regard to its line endings, which clients make uniform."""
    return digest(text.replace("\r\n", "\n").replace("\r", "\n"))


def _is_from_elsewhere(text: str, *known: str) -> bool:
    """Whether the text has a line that no known text has, or lacks one that they all have."""
    lines, others = set(text.splitlines()), [set(one.splitlines()) for one in known]
    return bool(lines.difference(*others) or set.intersection(*others) - lines)


def _needs_saving(path: Path, why: str) -> PerchError:
    return PerchError(f"{path.name} {why}, so it was left alone. Ask the user to save it.")
