"""Starts the server. `initialize` is answered while the rest of Perch is being imported."""

import contextlib
import gc
import json
import logging
import os
import threading
from collections.abc import Iterator
from typing import NoReturn

from perch_lsp import wire
from perch_lsp.errors import UsageError
from perch_lsp.server import transport
from perch_lsp.server.initialize import InitializeParams, initialize_result


def serve(flags: wire.Json) -> NoReturn:
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    incoming, outgoing = transport.claim_stdio()
    with contextlib.closing(transport.Writer(outgoing)) as writer:
        messages = _IncomingMessages(transport.frames(incoming), writer)
        import anyio

        from perch_lsp.server.running import run

        gc.freeze()  # modules are never freed, so keep them out of garbage collections
        status = anyio.run(run, iter(messages), writer, flags)
    os._exit(status)  # all is stored, and a normal exit would wait for threads still importing


class _IncomingMessages:
    """The editor's messages. If the first is a valid `initialize`, a thread answers it at once."""

    def __init__(self, frames: Iterator[bytes | None], writer: transport.Writer) -> None:
        self._frames, self._writer = frames, writer
        self._first: list[bytes | InitializeParams | None] = []
        self._thread = threading.Thread(target=self._answer_initialize, daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[bytes | InitializeParams | None]:
        self._thread.join()
        yield from self._first
        yield from self._frames

    def _answer_initialize(self) -> None:
        # Whatever is wrong with the message is left for `Connection` to explain.
        with contextlib.suppress(StopIteration, OSError, ValueError, RecursionError, UsageError):
            body = next(self._frames)
            self._first = [body]
            match json.loads(body or b""):
                case {"method": "initialize", "id": key, "params": raw} if type(key) in (int, str):
                    params = wire.load(raw, InitializeParams)
                    self._writer.send({"id": key, "result": initialize_result(params)})
                    self._first = [params]
