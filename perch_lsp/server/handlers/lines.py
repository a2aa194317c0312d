"""The handlers of the requests about some lines of a file: inline edits, notes and `why`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from perch_lsp.app.session import Session
from perch_lsp.errors import UsageError
from perch_lsp.server import protocol
from perch_lsp.server.attachments import attachments
from perch_lsp.server.documents import OpenDocuments, real_path
from perch_lsp.server.positions import lsp_range, touched_lines
from perch_lsp.types.annotations import LineNotes, LineOrigin
from perch_lsp.types.chats import StartedTurn


def _file(uri: str) -> Path:
    if (path := real_path(uri)) is None:
        raise UsageError("That works only in a file. Save this buffer under a name first.")
    return path


class LineMethods:
    def __init__(self, session: Session, documents: OpenDocuments) -> None:
        self._session, self._documents = session, documents

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {
            protocol.INLINE: self.edit,
            protocol.WHY: self.why,
            protocol.NOTES: self._notes,
            protocol.SET_NOTE: self._set_note,
            protocol.REMOVE_NOTE: self._remove_note,
            protocol.SEND_NOTES: self._send_notes,
        }

    async def edit(self, params: protocol.InlineParams) -> StartedTurn:
        path, lines, span = _file(params.uri), touched_lines(params.range), params.range
        selected = "" if span.start == span.end else "\n"
        if buffer := self._documents.buffers.get(path):
            selected = self._documents.positions.cut(buffer.text, lsp_range(span))
        attached = attachments(params.context)
        return await self._session.inline.start(
            path, lines, selected, params.instruction, params.chat_id, attached
        )

    async def why(self, params: protocol.AtLine) -> LineOrigin:
        return await self._session.line_history.why(_file(params.uri), params.line)

    async def _notes(self, _: protocol.Nothing) -> LineNotes:
        return await self._session.notes.listing()

    async def _set_note(self, params: protocol.NoteParams) -> protocol.NoteRef:
        path, lines = _file(params.uri), touched_lines(params.range)
        return protocol.NoteRef(
            await self._session.notes.set(path, lines, params.text, params.note_id)
        )

    async def _remove_note(self, params: protocol.NoteRef) -> None:
        await self._session.notes.remove(params.note_id)

    async def _send_notes(self, params: protocol.SendNotesParams) -> protocol.SendResult:
        return protocol.SendResult(
            await self._session.send_notes(params.chat_id, params.text or "")
        )
