"""Reports each running turn to the editor as `$/progress`."""

import asyncio

from lsprotocol import types

from perch_lsp.server.connection import Connection
from perch_lsp.types.items import ToolCallItem, TurnItem
from perch_lsp.types.updates import TextAppended, Update

_CREATE_SECONDS = 2


def chat_of(token: int | str) -> str:
    """Return the id of the chat that a progress token belongs to."""
    return str(token).removeprefix("perch/").partition("/")[0]


class Progress:
    """Sends progress from a queue, so that no turn waits for the editor to accept a token."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._queue: asyncio.Queue[tuple[str, str | None]] = asyncio.Queue()  # None ends a token

    def on_update(self, update: Update) -> None:
        if isinstance(update, TextAppended):
            return
        item = update.item
        token = f"perch/{update.chat_id}/{item.turn_id}"
        if isinstance(item, TurnItem) and update.sets("status"):
            self._queue.put_nowait((token, None if item.status == "ended" else item.status_text))
        elif isinstance(item, ToolCallItem) and update.sets("title"):
            self._queue.put_nowait((token, item.title))

    async def run(self) -> None:
        accepted: dict[str, bool] = {}
        while True:
            token, message = await self._queue.get()
            value: object = types.WorkDoneProgressReport(message=message)
            if message is None:
                # Without a message Helix clears its status line, and the turn's answer with it.
                value = types.WorkDoneProgressEnd(message="Ended")
            elif token not in accepted:
                accepted[token] = await self._connection.try_request(
                    types.WINDOW_WORK_DONE_PROGRESS_CREATE, {"token": token}, _CREATE_SECONDS
                )
                value = types.WorkDoneProgressBegin("Perch", cancellable=True, message=message)
            if accepted.get(token):
                plain = self._connection.unstructure(value)
                self._connection.notify(types.PROGRESS, {"token": token, "value": plain})
            if message is None:
                accepted.pop(token, None)
