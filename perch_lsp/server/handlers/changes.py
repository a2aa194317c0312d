"""The handlers of the requests about pending hunks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from perch_lsp.errors import UsageError
from perch_lsp.review.review import Review
from perch_lsp.server import protocol
from perch_lsp.server.documents import real_path
from perch_lsp.workspace.text import printable


def _path(uri: str | None) -> Path | None:
    path = None if uri is None else real_path(uri)
    if uri is not None and path is None:  # or it would mean every file
        raise UsageError("uri must be that of a file")
    return path


class ChangeMethods:
    def __init__(self, review: Review) -> None:
        self._review = review

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {
            protocol.CHANGES: self._list,
            protocol.ACCEPT: self.accept,
            protocol.REJECT: self.reject,
        }

    async def _list(self, params: protocol.ChangesParams) -> protocol.PendingFiles:
        return protocol.PendingFiles(await self._review.listing(_path(params.uri)))

    async def accept(self, params: protocol.AcceptParams) -> None:
        await self._review.accept(_path(params.uri), params.hunk_id)

    async def reject(self, params: protocol.RejectParams) -> None:
        feedback = printable(params.feedback or "")
        await self._review.reject(_path(params.uri), params.hunk_id, feedback)
