"""LSP's framing on standard input and output.

pygls's own reader stops answering after a lower-case header, and takes any nested object with a
`jsonrpc` key for a message. Its writer blocks the event loop while the editor is busy.
"""

import contextlib
import json
import os
import queue
import re
import threading
from collections.abc import Iterator
from typing import BinaryIO

MAX_FRAME_BYTES = 64_000_000
_LENGTH = re.compile(rb"content-length:\s*(\d{1,18})\s*$", re.IGNORECASE)


def claim_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Move the protocol to private descriptors, where no child or stray print can reach it."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return incoming, outgoing


def frames(stream: BinaryIO) -> Iterator[bytes | None]:
    """Yield each message's body, or None for one over the limit. Skip what is not a message."""
    length = None
    while line := stream.readline(8192):
        if found := _LENGTH.search(line):
            length = int(found[1])
        elif length is not None and not line.strip():
            if length <= MAX_FRAME_BYTES:
                yield stream.read(length)
            else:
                yield None
                while length and (skipped := stream.read(min(length, 1 << 20))):
                    length -= len(skipped)
            length = None


class Writer:
    """Writes messages from its own thread, so that a busy editor never blocks the event loop."""

    def __init__(self, stream: BinaryIO) -> None:
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write_queued, args=(stream,), daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        self._queue.put(data)

    def send(self, message: dict[str, object]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message})
        self.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(timeout=1)

    def _write_queued(self, stream: BinaryIO) -> None:
        with contextlib.suppress(OSError):  # the editor has gone, and the reader will notice
            batch: list[bytes | None] = []
            while None not in batch:
                # Write all that is queued at once, since each write means regaining the GIL.
                batch = [self._queue.get()]
                batch += [self._queue.get() for _ in range(self._queue.qsize())]
                stream.write(b"".join(filter(None, batch)))
                stream.flush()
