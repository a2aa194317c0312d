"""The App for commands that hold no chat."""

import contextlib
from pathlib import Path

import anyio
import anyio.lowlevel

from perch_lsp.app.app import App
from perch_lsp.cli.host import Terminal


def app_in(folder: Path) -> contextlib.AbstractAsyncContextManager[App]:
    return App.running(Terminal(lambda _: None, lambda _: anyio.lowlevel.checkpoint()), [folder])
