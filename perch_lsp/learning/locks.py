"""Locks between the processes that share a home. The OS frees them even after a crash."""

import contextlib
from collections.abc import AsyncIterator

import anyio

from perch_lsp.home import Home
from perch_lsp.store.ownership import try_lock

_RETRY_SECONDS = 0.05


@contextlib.asynccontextmanager
async def held(home: Home, name: str) -> AsyncIterator[None]:
    while (lock := try_lock(home, name)) is None:  # noqa: ASYNC110 (no event spans processes)
        await anyio.sleep(_RETRY_SECONDS)
    try:
        yield
    finally:
        lock.release()
