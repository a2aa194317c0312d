"""Catches Ctrl-C and requests to terminate."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Callable

import anyio

from perch_lsp.app.app import App


@contextlib.asynccontextmanager
async def on_signals(app: App, handle: Callable[[], object]) -> AsyncIterator[None]:
    """Call `handle`, instead of exiting, on Ctrl-C and on a request to terminate."""
    if sys.platform == "win32":  # its event loop takes no signal handlers
        soon = asyncio.get_running_loop().call_soon_threadsafe
        usual = signal.signal(signal.SIGINT, lambda *_: soon(handle))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
        return
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        listening = anyio.CancelScope()

        async def listen() -> None:
            with listening:
                async for _ in signals:
                    handle()

        app.task_group.start_soon(listen)
        try:
            yield
        finally:
            listening.cancel()
