"""Reads the user's lines. Raises EOFError at the end of input, and Interrupted on Ctrl-C."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Protocol

import anyio
from anyio import from_thread, lowlevel

from perch_lsp.app.completion import Completions

_REDRAW_SECONDS = 0.05


class Interrupted(Exception):
    """The user pressed Ctrl-C at the input line."""


class Keyboard(Protocol):
    async def line(self, label: Callable[[], str], text: str = "") -> str: ...


class Piped:
    """Reads standard input one line at a time, so that each line answers the right prompt."""

    async def line(self, label: Callable[[], str], text: str = "") -> str:
        lines: list[bytes] = []
        arrived, token = anyio.Event(), lowlevel.current_token()

        def read() -> None:
            # Unbuffered, since a daemon thread that holds stdin's lock aborts Python's exit.
            with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as raw:
                lines.append(raw.readline())
            with contextlib.suppress(RuntimeError):  # the loop has closed
                from_thread.run_sync(arrived.set, token=token)

        threading.Thread(target=read, daemon=True).start()
        await arrived.wait()
        if not lines[0]:
            raise EOFError
        return lines[0].decode(errors="replace").rstrip("\r\n")


class Interactive:
    """A line editor that stays below the output. Alt-Enter starts a new line."""

    def __init__(
        self,
        complete: Callable[[str], Awaitable[Completions]] | None = None,
        above: Callable[[], list[str]] = list,
    ) -> None:
        """`above` returns temporary rows to show above the input line."""
        from prompt_toolkit import PromptSession
        from prompt_toolkit.filters import Condition
        from prompt_toolkit.key_binding import KeyBindings
        from prompt_toolkit.layout.processors import TabsProcessor

        from perch_lsp.cli.terminal.completer import LineCompleter

        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("tab", filter=Condition(self._tab_queues))(lambda _: self._queue())
        self._session: PromptSession[str] = PromptSession(
            key_bindings=keys,
            completer=LineCompleter(complete) if complete else None,
            reserve_space_for_menu=4 if complete else 0,
            interrupt_exception=Interrupted,
            input_processors=[TabsProcessor(char1=" ", char2=" ")],
        )
        self._above, self._redrawing = above, False
        self._can_queue: Callable[[], bool] = bool
        self.was_queued = False
        self.draft = ""  # the next message starts with this text

    async def message(
        self, label: Callable[[], str], can_queue: Callable[[], bool]
    ) -> tuple[str, bool]:
        """Read a message. Return it, and whether the user queued it with Tab."""
        draft, self.draft = self.draft, ""
        self._can_queue, self.was_queued = can_queue, False
        try:
            return await self.line(label, draft), self.was_queued
        finally:
            self._can_queue = bool

    @property
    def entered(self) -> str | None:
        """The line's text as it is drawn for the last time, or None while it is being typed."""
        return self._session.default_buffer.text if self._session.app.is_done else None

    def _tab_queues(self) -> bool:
        """Whether Tab queues the message. In a command's name or a mention, it completes."""
        buffer = self._session.default_buffer
        word = buffer.document.get_word_before_cursor(WORD=True)
        completes = buffer.complete_state is not None or word.startswith(("/", "@"))
        return self._can_queue() and bool(buffer.text.strip()) and not completes

    def _queue(self) -> None:
        self.was_queued = True
        self._session.default_buffer.validate_and_handle()

    async def line(self, label: Callable[[], str], text: str = "") -> str:
        def message() -> str:
            return "\n".join([*([] if self._session.app.is_done else self._above()), label()])

        return await self._session.prompt_async(message, default=text, handle_sigint=False)

    def add_history(self, lines: Iterable[str]) -> None:
        """Add lines to the history that the Up key goes through."""
        for line in lines:
            self._session.history.append_string(line)

    def redraw(self) -> None:
        """Schedule a redraw. A burst of calls causes only one."""

        def draw() -> None:
            self._redrawing = False
            self._session.app.invalidate()

        if not self._redrawing:
            self._redrawing = True
            asyncio.get_running_loop().call_later(_REDRAW_SECONDS, draw)

    @staticmethod
    @contextlib.contextmanager
    def patch_output() -> Iterator[None]:
        """Make everything printed in this block appear above the input line."""
        from prompt_toolkit.patch_stdout import StdoutProxy

        with (
            StdoutProxy(sleep_between_writes=0.02, raw=True) as proxy,
            contextlib.redirect_stdout(proxy),
            contextlib.redirect_stderr(proxy),
        ):
            yield
