"""Runs async commands, and gives them a session."""

import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec

import anyio

from perch_lsp.cli.flags import here

if TYPE_CHECKING:
    from perch_lsp.app.session import Session

P = ParamSpec("P")


def async_command(command: Callable[P, Awaitable[None]]) -> Callable[P, None]:
    """Wrap an async function so that Typer can call it."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        anyio.run(functools.partial(command, *args, **kwargs))

    return run


@contextlib.asynccontextmanager
async def session_here() -> AsyncIterator["Session"]:
    """Open a session in the current folder. The app is imported only now, so --help is quick."""
    from perch_lsp.app.headless import headless

    async with headless(here()) as (_, session):
        yield session
