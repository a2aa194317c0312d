"""The editor's active debug session."""

from pathlib import Path

import anyio

from perch_lsp.errors import PerchError
from perch_lsp.server import protocol
from perch_lsp.server.connection import Connection, RequestRefused
from perch_lsp.server.documents import OpenDocuments
from perch_lsp.server.edits import REPLY_SECONDS
from perch_lsp.types.debugging import DebugState
from perch_lsp.wire import Json


class EditorDebugger:
    def __init__(self, connection: Connection, documents: OpenDocuments) -> None:
        self._connection, self._documents = connection, documents
        self.state = DebugState()
        self._stopped = anyio.Event()  # is set when a running program pauses or ends

    def on_changed(self, state: DebugState) -> None:
        before, self.state = self.state.status, state
        if state.status != "running" and state.status != before:
            self._stopped.set()
            self._stopped = anyio.Event()

    async def request(self, command: str, arguments: Json) -> Json:
        params, result = protocol.DebugRequest(command, arguments), protocol.DebugResponse
        try:
            reply = await self._connection.ask(protocol.DEBUG.name, params, result, REPLY_SECONDS)
        except RequestRefused as refusal:
            raise PerchError(f"The debugger says: {refusal.reason}") from None
        return reply.body or {}

    async def resume(self, command: str, seconds: float) -> None:
        stopped = self._stopped  # before the request, since the pause may come before its reply
        await self.request(command, {"threadId": self.state.thread_id or 0})
        with anyio.move_on_after(seconds):
            await stopped.wait()

    async def set_breakpoint(self, path: Path, line: int, *, on: bool) -> None:
        params = protocol.BreakpointParams(self._documents.uri(path), line, on)
        await self._connection.ask(
            protocol.BREAKPOINT.name, params, protocol.Nothing, REPLY_SECONDS
        )
