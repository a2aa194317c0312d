"""Collects a command's output: its start and end in memory, and a long one also in a file."""

import contextlib
import os
import re
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import BinaryIO

_HEAD_BYTES = 6_000
_TAIL_BYTES = 18_000
_FILE_BYTES = 16_000_000
_TERMINAL_SIZE = (1000, 200)  # rows and columns; so many that nothing pages or wraps
_RETENTION_SECONDS = 7 * 24 * 3600
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")


class Output:
    """One command's output. A separate thread fills it, as a daemon may hold the pipe for ever."""

    def __init__(self, overflow: Path) -> None:
        self._overflow = overflow
        self._lock = threading.Lock()
        self._buffer = bytearray()
        self._file: BinaryIO | None = None
        self._bytes_in_file = 0
        self.size = 0
        self.ended = threading.Event()

    def open_pipe(self) -> int:
        """Start collecting from a new pipe. Return its writing end, which the caller closes."""
        reading, writing = os.pipe()
        threading.Thread(target=self._drain, args=(reading,), daemon=True).start()
        return writing

    def open_terminal(self) -> tuple[int, int]:
        """Start collecting from a new terminal. Return its keyboard's end, and the program's."""
        assert sys.platform != "win32"
        import termios

        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, _TERMINAL_SIZE)
        threading.Thread(target=self._drain, args=(os.dup(ours),), daemon=True).start()
        return ours, theirs

    def _drain(self, descriptor: int) -> None:
        try:
            with contextlib.suppress(OSError):  # which is how a terminal ends
                while chunk := os.read(descriptor, 65536):
                    self.add(chunk)
        finally:
            os.close(descriptor)
            if self._file:
                self._file.close()
            self.ended.set()

    def add(self, chunk: bytes) -> None:
        with self._lock:
            was_whole = self.size == len(self._buffer)
            self.size += len(chunk)
            self._buffer += chunk
            if len(self._buffer) > _HEAD_BYTES + _TAIL_BYTES:
                self._spill(bytes(self._buffer) if was_whole else chunk, first=was_whole)
                del self._buffer[_HEAD_BYTES:-_TAIL_BYTES]

    def _spill(self, data: bytes, *, first: bool) -> None:
        try:
            if first:
                self._overflow.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file = self._overflow.open("wb", buffering=0)
            if self._file and self._bytes_in_file < _FILE_BYTES:
                self._bytes_in_file += self._file.write(data[: _FILE_BYTES - self._bytes_in_file])
        except OSError:
            self._file = None  # a full disk must not stall the command

    def text(self) -> str:
        return self.since(0)[0]

    def since(self, offset: int) -> tuple[str, int]:
        """Return the output after `offset` bytes, shortened if long, and the next offset."""
        with self._lock:
            buffer, size, in_file = bytes(self._buffer), self.size, self._bytes_in_file
        if size == len(buffer) or size - offset <= _TAIL_BYTES:
            return plain_text(buffer[len(buffer) - (size - offset) :]), size
        head, tail = buffer[offset:_HEAD_BYTES], buffer[_HEAD_BYTES:]
        head, tail = head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
        part = "The whole output is" if in_file == size else f"The first {in_file:,} bytes are"
        file = self._overflow.as_posix()
        where = f" {part} in {file}: use grep or readLocalFile." if in_file else ""
        gap = f"[{size - offset - len(head) - len(tail):,} bytes left out.{where}]"
        return f"{plain_text(head)}\n{gap}\n{plain_text(tail)}".lstrip("\n"), size


def prune_chat_folders(top: Path) -> None:
    """Remove the per-chat folders under `top` that have not been used for a week."""
    with contextlib.suppress(OSError):
        for folder in top.iterdir():
            if time.time() - folder.stat().st_mtime > _RETENTION_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def plain_text(data: bytes) -> str:
    """Decode output as a terminal would show it: no escape codes, no overwritten progress bars."""
    text = _ESCAPE.sub("", data.decode("utf-8", "replace")).replace("\0", "")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
