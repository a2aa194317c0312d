"""One session's line to the client, which keeps its updates in order."""

import contextlib
import logging
import math
from collections.abc import Awaitable, Callable

import acp
import anyio
from acp import schema

from perch_lsp.errors import PerchError

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)
Deferred = Callable[[], Awaitable[list[SessionUpdate]]]

# A client's error, its exit, or an answer that doesn't fit the schema.
CLIENT_FAILURES = (acp.RequestError, ConnectionError, ValueError)

_log = logging.getLogger(__name__)


class Link:
    def __init__(self, client: acp.Client, offers: schema.ClientCapabilities) -> None:
        self.client = client
        self.chat_id = ""  # set once the chat is open
        self.can_read = bool(offers.fs and offers.fs.read_text_file)
        self.can_write = bool(offers.fs and offers.fs.write_text_file)
        self.has_forms = bool(offers.elicitation and offers.elicitation.form is not None)
        self._queue, self._queued = anyio.create_memory_object_stream[
            SessionUpdate | Deferred | anyio.Event
        ](math.inf)

    def send(self, update: SessionUpdate | Deferred) -> None:
        """Queue an update, or a function that makes some when its turn comes."""
        with contextlib.suppress(anyio.ClosedResourceError):
            self._queue.send_nowait(update)

    async def flush(self) -> None:
        """Wait until all that is queued has been sent, so that a request or response follows it."""
        with contextlib.suppress(anyio.ClosedResourceError):
            self._queue.send_nowait(sent := anyio.Event())
            await sent.wait()

    def close(self) -> None:
        self._queue.close()

    async def run(self) -> None:
        with self._queued:
            async for entry in self._queued:
                if isinstance(entry, anyio.Event):
                    entry.set()
                    continue
                try:
                    for update in await entry() if callable(entry) else [entry]:
                        await self.client.session_update(session_id=self.chat_id, update=update)
                except ConnectionError:
                    pass  # the client has gone, and the reader will notice
                except (PerchError, OSError, ValueError) as error:
                    _log.warning("An update was not sent: %s", error)
