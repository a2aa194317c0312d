"""Reads the input that is piped to `run`, and handles an output pipe that closes early."""

import contextlib
import os
import stat
import sys
from typing import IO

from perch_lsp.errors import UsageError


def message(prompt: str, then: str | None) -> str:
    """Return the text to send. Read stdin only for `-`: a caller may leave it open, or need it."""
    if then not in (None, "-"):
        raise UsageError("Put the whole prompt in quotes. Only - may follow it.")
    if "-" not in (prompt, then):
        if _has_piped_input():
            hint = "Standard input was not read. To send it too, add - after the prompt."
            print(hint, file=sys.stderr)
        return prompt
    piped = sys.stdin.buffer.read().decode(errors="replace")
    return piped if prompt == "-" else f"{prompt}\n\n{piped}"


def _has_piped_input() -> bool:
    with contextlib.suppress(OSError):
        mode = os.fstat(0).st_mode
        if stat.S_ISREG(mode):
            return os.fstat(0).st_size > 0
        if stat.S_ISFIFO(mode) and sys.platform != "win32":
            import fcntl
            import termios

            return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return False


def silence(stream: IO[str]) -> None:
    """Discard further output to a stream whose reader has gone, as after `| head`."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
