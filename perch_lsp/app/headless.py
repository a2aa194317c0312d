"""A front end with no user, for commands and jobs that hold no chat."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from perch_lsp.app.app import App
from perch_lsp.app.session import Session
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.frontend import NobodyToAsk


class Headless:
    attended = False

    async def ask(self, prompt: Prompt) -> object:
        raise NobodyToAsk("Nobody could answer, so nothing was done.")


@contextlib.asynccontextmanager
async def headless(folder: Path) -> AsyncIterator[tuple[App, Session]]:
    """Run an App with one session in that folder."""
    async with App.running() as app:
        yield app, app.open_session([folder], Headless())
