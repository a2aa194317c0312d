"""The terminal of a background task, in which the model can type."""

import os
import signal

import anyio
from anyio import to_thread

from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output

_TYPING_SECONDS = 5


class Terminal:
    def __init__(self) -> None:
        self._keyboard: int | None = None

    def open(self, output: Output) -> int:
        """Return the program's end of a new terminal, which the caller closes."""
        # A script that starts Perch with `&` has it ignore Ctrl-C. The program would inherit that,
        # but it inherits no handler.
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            signal.signal(signal.SIGINT, lambda *_: None)
        self._keyboard, theirs = output.open_terminal()
        return theirs

    async def type(self, text: str) -> None:
        if self._keyboard is None:
            raise PerchError("The task has ended.")

        def write(descriptor: int) -> None:
            with open(descriptor, "wb") as keyboard:
                keyboard.write(text.encode())

        with anyio.move_on_after(_TYPING_SECONDS):
            # The thread gets a copy, since it may outlast the task.
            return await to_thread.run_sync(write, os.dup(self._keyboard), abandon_on_cancel=True)
        raise PerchError("The task isn't reading its input, so only a part of it was sent.")

    def close(self) -> None:
        if self._keyboard is not None:
            os.close(self._keyboard)
            self._keyboard = None
