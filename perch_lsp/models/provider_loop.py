"""Runs requests to models on an event loop of their own, in another thread.

A request is built from the whole history without yielding. In a long chat, that takes longer
than an editor should wait for a code action or a cancel.
"""

import asyncio
import contextlib
import functools
import itertools
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import anyio

from perch_lsp.models.exchange import Event, TextDelta, ThinkingDelta

T = TypeVar("T")
Listener = Callable[[Event], None]
_MERGE_ABOVE = 32


class ProviderLoop:
    """Runs coroutines on that loop. anyio's portal would block callers while the loop is busy."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        threading.Thread(target=self._serve, name="models", daemon=True).start()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)

    async def run(
        self, work: Callable[[Listener], Awaitable[T]], on_event: Listener = lambda _: None
    ) -> T:
        """Run `work` there, and `on_event` in the caller's task. A cancel returns at once."""
        events: deque[Event] = deque()
        # pydantic-ai's clean-up is shielded from a cancel scope, but not from `Task.cancel`.
        scope, woken = anyio.CancelScope(), asyncio.Event()
        wake = functools.partial(_call_in, asyncio.get_running_loop(), woken.set)

        def emit(event: Event) -> None:
            events.append(event)
            if len(events) == 1:
                wake()

        async def attempt() -> T:
            with scope:
                return await work(emit)
            raise asyncio.CancelledError

        outcome = asyncio.run_coroutine_threadsafe(attempt(), self._loop)
        outcome.add_done_callback(lambda _: wake())
        try:
            while True:
                await woken.wait()
                woken.clear()
                is_over = outcome.done()
                for event in _drain(events):
                    on_event(event)
                if is_over:
                    return outcome.result()
        finally:
            if not outcome.done():
                _call_in(self._loop, scope.cancel)


def _call_in(loop: asyncio.AbstractEventLoop, call: Callable[[], None]) -> None:
    with contextlib.suppress(RuntimeError):  # it has closed, so nobody is waiting
        loop.call_soon_threadsafe(call)


def _drain(events: deque[Event]) -> Iterator[Event]:
    """Empty the queue. If the caller has fallen behind, merge consecutive deltas."""
    taken = []
    while events:
        taken.append(events.popleft())
    for kind, run in itertools.groupby(taken, type):
        if len(taken) > _MERGE_ABOVE and (kind is TextDelta or kind is ThinkingDelta):
            yield kind(
                "".join(one.text for one in run if isinstance(one, TextDelta | ThinkingDelta))
            )
        else:
            yield from run
