"""The handlers of the requests that search, rename, fork, export and delete chats."""

from collections.abc import Callable
from typing import Any

from perch_lsp.app.history.history import History
from perch_lsp.server import protocol
from perch_lsp.server.handlers.chats import positive
from perch_lsp.types.chats import Forked

_RESULTS = 50


class HistoryMethods:
    def __init__(self, history: History) -> None:
        self._history = history

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {
            protocol.SEARCH: self._search,
            protocol.RENAME_CHAT: self._rename,
            protocol.FORK: self._fork,
            protocol.EXPORT: self._export,
            protocol.DELETE: self._delete,
        }

    async def _search(self, params: protocol.SearchParams) -> protocol.ListResult:
        limit = positive("limit", params.limit, _RESULTS)
        return protocol.ListResult(await self._history.search(params.text, limit))

    async def _rename(self, params: protocol.TitleParams) -> None:
        await self._history.rename(params.chat_id, params.title)

    async def _fork(self, params: protocol.ForkParams) -> Forked:
        return await self._history.fork(params.chat_id, params.item_id)

    async def _export(self, params: protocol.ExportParams) -> protocol.TextResult:
        return protocol.TextResult(await self._history.export(params.chat_id, params.format))

    async def _delete(self, params: protocol.DeleteParams) -> protocol.TextResult:
        text = await self._history.delete(params.chat_id, dry_run=bool(params.dry_run))
        return protocol.TextResult(text)
