"""An event loop of its own for the provider library.

The library builds each request from the whole history without a pause, which in a long chat takes
longer than an editor should wait for a code action or a cancel.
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

from perch_lsp.models.exchange import Event, Retrying, TextDelta, ThinkingDelta

T = TypeVar("T")
Listener = Callable[[Event], None]
_MOST_WAITING = 32


class ProviderLoop:
    """anyio's portal won't do: starting a task in it blocks the caller while its loop is busy."""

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
        """`on_event` is called in the caller's task. A cancel doesn't wait for `work` to end."""
        events: deque[Event] = deque()
        # The library's clean-up is shielded from a scope's cancel, but not from a task's.
        scope, news = anyio.CancelScope(), asyncio.Event()
        wake = functools.partial(_call_in, asyncio.get_running_loop(), news.set)

        def tell(event: Event) -> None:
            events.append(event)
            if len(events) == 1:
                wake()

        async def attempt() -> T:
            with scope:
                return await work(tell)
            raise asyncio.CancelledError

        outcome = asyncio.run_coroutine_threadsafe(attempt(), self._loop)
        outcome.add_done_callback(lambda _: wake())
        try:
            while True:
                await news.wait()
                news.clear()
                is_over = outcome.done()
                for event in _joined(events):
                    on_event(event)
                if is_over:
                    return outcome.result()
        finally:
            if not outcome.done():
                _call_in(self._loop, scope.cancel)


def _call_in(loop: asyncio.AbstractEventLoop, call: Callable[[], None]) -> None:
    with contextlib.suppress(RuntimeError):  # it has closed, so nobody is waiting
        loop.call_soon_threadsafe(call)


def _joined(events: deque[Event]) -> Iterator[Event]:
    """Empties it. If the caller has fallen behind, neighbouring deltas become one."""
    taken = []
    while events:
        taken.append(events.popleft())
    for kind, run in itertools.groupby(taken, type):
        if len(taken) > _MOST_WAITING and (kind is TextDelta or kind is ThinkingDelta):
            yield kind("".join(one.text for one in run if not isinstance(one, Retrying)))
        else:
            yield from run
