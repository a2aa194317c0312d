"""The handlers of the requests about pending hunks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from perch_lsp.errors import UsageError
from perch_lsp.review.review import Review
from perch_lsp.server import protocol
from perch_lsp.server.documents import real_path
from perch_lsp.types.pending import Selection
from perch_lsp.workspace.text import printable


def _path(uri: str | None) -> Path | None:
    path = None if uri is None else real_path(uri)
    if uri is not None and path is None:  # or it would mean every file
        raise UsageError("uri must be that of a file")
    return path


def _selection(params: protocol.ChangesParams, hunk_id: str | None = None) -> Selection:
    return Selection(_path(params.uri), hunk_id, params.chat_id, params.turn_id)


class ChangeMethods:
    def __init__(self, review: Review) -> None:
        self._review = review

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {
            protocol.CHANGES: self._list,
            protocol.ACCEPT: self.accept,
            protocol.REJECT: self.reject,
            protocol.UNDO_REJECT: self.undo_reject,
            protocol.ORIGINAL: self._original,
        }

    async def _list(self, params: protocol.ChangesParams) -> protocol.PendingFiles:
        return protocol.PendingFiles(await self._review.listing(_selection(params)))

    async def accept(self, params: protocol.AcceptParams) -> None:
        await self._review.accept(_selection(params, params.hunk_id))

    async def reject(self, params: protocol.RejectParams) -> None:
        selection, feedback = _selection(params, params.hunk_id), printable(params.feedback or "")
        await self._review.reject(selection, feedback, params.on_conflict)

    async def undo_reject(self, params: protocol.UndoParams) -> protocol.TextResult:
        return protocol.TextResult(await self._review.undo_reject(params.reject_id))

    async def _original(self, params: protocol.FileRef) -> protocol.TextResult:
        path = _path(params.uri)
        assert path
        return protocol.TextResult(await self._review.original(path))
