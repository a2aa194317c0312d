"""The handlers of the Traces view's requests."""

from collections.abc import Callable
from typing import Any

from perch_lsp.app.session import Session
from perch_lsp.server import protocol
from perch_lsp.server.handlers.chats import positive

_LISTED = 100


class TraceMethods:
    def __init__(self, session: Session) -> None:
        self._traces = session.traces

    def handlers(self) -> dict[protocol.Method, Callable[[Any], Any]]:
        return {protocol.TRACES: self._list, protocol.REPLAY: self._show}

    async def _list(self, params: protocol.ListParams) -> protocol.TraceRows:
        limit = positive("limit", params.limit, _LISTED)
        return protocol.TraceRows(await self._traces.recent(limit))

    async def _show(self, params: protocol.Ref) -> protocol.Replay:
        return protocol.Replay(await self._traces.replay(params.id))
