"""Keeps the chat document up to date without disturbing what the user is typing in it.

Perch inserts text above the draft. It removes only a draft that was sent and has not changed since.
One task does all the writing, so a slow editor never delays a turn.
"""

import asyncio
import contextlib
from collections.abc import Callable

import anyio
from lsprotocol import types

from perch_lsp.errors import PerchError
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection, RequestRefused
from perch_lsp.server.documents import OpenDocuments, real_path
from perch_lsp.server.initialize import dig
from perch_lsp.server.plain.file import ChatFile
from perch_lsp.server.plain.page import EMPTY_DRAFT, Page
from perch_lsp.types.frontend import Buffer

_PAUSE_SECONDS = 0.05  # gathers a burst of updates into one edit
_DISK_PAUSE_SECONDS = 0.3  # nobody is reading, and each write waits for the disk
_EDITOR_SECONDS = 3

_Edit = tuple[int, int, str]  # start offset, end offset, new text


class ChatDocument:
    def __init__(
        self, connection: Connection, client: Client, file: ChatFile, warn: Callable[[str], None]
    ) -> None:
        self._connection, self._client, self._warn = connection, client, warn
        self.file = file
        self.documents = OpenDocuments()  # separate, so it never counts as unsaved project work
        self.documents.positions = client.positions
        self._unwritten = ""
        self._sent = ""  # the start of the draft that was sent and is not yet removed
        self._take_focus: bool | None = None  # None unless the document is waiting to be shown
        self._opens_unasked = client.shows_documents
        self._has_work = asyncio.Event()

    @property
    def buffer(self) -> Buffer | None:
        return self.documents.buffers.get(self.file.path) if self.documents.buffers else None

    def append(self, text: str) -> None:
        self._unwritten += text
        self._has_work.set()

    def show(self, *, asked: bool = False) -> None:
        """Open the document. Unless the user `asked`, only if it is closed, and without focus."""
        if asked or self._opens_unasked:
            self._take_focus = asked or bool(self._take_focus)
            self._has_work.set()

    def draft(self) -> str:
        text = self.buffer.text if self.buffer else self.file.read()
        return Page.of(text).draft.removeprefix(self._sent).replace("\r\n", "\n").strip()

    def take_draft(self) -> None:
        """Mark the draft as sent, so that it is removed from the document."""
        self._sent = Page.of(self.buffer.text if self.buffer else self.file.read()).draft.rstrip()
        self._has_work.set()

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        if real_path(params.text_document.uri) == self.file.path:
            self._save_buffer()
        self.documents.did_close(params)

    def finish(self) -> None:
        """Save the document at shutdown, since editors quit without sending didClose."""
        with contextlib.suppress(PerchError, OSError):
            if self.buffer:
                self._save_buffer()
            elif self._unwritten:
                self._write_disk()

    def _save_buffer(self) -> None:
        """Write the buffer to disk. Perch's edits leave it unsaved, and users close it so."""
        buffer = self.buffer
        if buffer and buffer.version != buffer.saved_version and buffer.text != self.file.read():
            self.file.write(buffer.text)

    async def run(self) -> None:
        while await self._has_work.wait():
            await anyio.sleep(_PAUSE_SECONDS)
            self._has_work.clear()
            try:
                await self._flush()
            except (PerchError, OSError) as error:
                self._warn(f"The chat document can't be written: {error}")
                await anyio.sleep(_EDITOR_SECONDS)

    async def _flush(self) -> None:
        take_focus, self._take_focus = self._take_focus, None
        if buffer := self.buffer:
            await self._write_buffer(buffer)
        else:
            self.file.prepare()
            self._write_disk()
        if take_focus or (take_focus is not None and not self.buffer):
            await self._open(take_focus)
        elif not self.buffer:
            await anyio.sleep(_DISK_PAUSE_SECONDS)

    def _edits(self, page: Page) -> list[_Edit]:
        """Return the edits that bring the page up to date, the last in the text first."""
        edits = []
        if not page.draft.startswith(self._sent):
            self._sent = ""  # the user has changed it since, so it must stay
        # An editor that checks no version could apply the removal to newer text.
        checked = self._client.takes_document_changes or not self.buffer
        if self._sent and checked and page.draft_start is not None:
            edits.append((page.draft_start, page.draft_start + len(self._sent), ""))
        text = self._unwritten
        if page.draft_start is None:
            text = f"\n{text}{EMPTY_DRAFT}"
        if text:
            ending = "\r\n" if "\r\n" in page.text else "\n"
            edits.append((page.log_end, page.log_end, text.replace("\n", ending)))
        return edits

    def _write_disk(self) -> None:
        """Update the file on disk. Synchronous, so that no didOpen is handled halfway."""
        text = self.file.read()
        if edits := self._edits(Page.of(text)):
            for start, end, new in edits:
                text = text[:start] + new + text[end:]
            self.file.write(text)
        self._unwritten = self._sent = ""

    async def _write_buffer(self, buffer: Buffer) -> None:
        page, version = Page.of(buffer.text), buffer.version
        if not (edits := self._edits(page)):
            return
        count, removed = len(self._unwritten), max(end - start for start, end, _ in edits)
        added = edits[-1][2]
        before = page.text.count(added)
        confirmed, changed, wait = False, anyio.Event(), anyio.CancelScope()

        def check() -> None:
            """Check for the edit after each change: the user may type before the reply comes."""
            nonlocal confirmed
            changed.set()
            now = Page.of(buffer.text)
            inserted = not added or now.text.count(added) > before
            shorter = len(now.draft) <= len(page.draft) - removed
            if inserted and (added or shorter) and not confirmed:
                confirmed = True
                self._unwritten, self._sent = self._unwritten[count:], self._sent[removed:]
            if confirmed or self.buffer is not buffer:
                wait.cancel()

        with self.documents.watching(self.file.path, check), wait:
            # No deadline: an edit that may still be applied must not be sent again.
            applied = await self._send(page.text, version, edits)
            with anyio.move_on_after(_EDITOR_SECONDS):
                # Neovim reports a skipped edit as applied, so wait to see it in the text.
                await (anyio.sleep_forever() if applied else changed.wait())
        if not confirmed:
            self._has_work.set()

    async def _send(self, text: str, version: int | None, edits: list[_Edit]) -> bool:
        uri, position = self.documents.uri(self.file.path), self.documents.positions.position
        changes = [
            types.TextEdit(types.Range(position(text, start), position(text, end)), new)
            for start, end, new in reversed(edits)
        ]
        edit = types.WorkspaceEdit(changes={uri: changes})
        if self._client.takes_document_changes:
            name = types.OptionalVersionedTextDocumentIdentifier(uri, version)
            edit = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(name, [*changes])])
        params = types.ApplyWorkspaceEditParams(edit, label="Perch chat")
        try:
            reply = await self._connection.request(types.WORKSPACE_APPLY_EDIT, params)
        except RequestRefused:
            return False
        return dig(reply, "applied") is True

    async def _open(self, take_focus: bool) -> None:
        """Ask the editor to open the file, and wait: it would miss text written meanwhile."""
        path, opened, reply = self.file.path, anyio.Event(), None
        text = self.buffer.text if self.buffer else self.file.read()
        end = self.documents.positions.position(text, len(text.removesuffix("\n").rstrip("\r")))
        params = types.ShowDocumentParams(
            self.documents.uri(path), take_focus=take_focus, selection=types.Range(end, end)
        )
        with (
            self.documents.watching(path, opened.set),
            anyio.move_on_after(_EDITOR_SECONDS),
            contextlib.suppress(RequestRefused),
        ):
            if self._client.shows_documents:
                reply = await self._connection.request(types.WINDOW_SHOW_DOCUMENT, params)
            if dig(reply, "success") is True and not self.buffer:
                await opened.wait()
        self._opens_unasked = self._client.shows_documents and self.buffer is not None
        if dig(reply, "success") is True and not self.buffer:
            self._warn("Add Perch to Markdown's language servers, or the chat won't update.")
        elif not self.buffer:
            self._warn(f"Open the chat yourself: {path}")
