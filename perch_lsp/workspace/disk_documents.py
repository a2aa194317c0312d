"""The `Documents` of a front end that has no editor."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change
from perch_lsp.types.debugging import Debugger, TerminalRun
from perch_lsp.types.frontend import Applied, Buffer, Intelligence
from perch_lsp.workspace import disk


class DiskDocuments:
    """Writes every change straight to the disk. With no buffers, there are none to save."""

    intelligence: Intelligence | None = None
    debugger: Debugger | None = None
    reports_saves = False

    def buffers(self) -> Mapping[Path, Buffer]:
        return {}

    async def fetch(self, path: Path) -> None:
        pass

    def saved_since(self, moment: float) -> Mapping[Path, str | None]:
        return {}

    def uri(self, path: Path) -> str:
        return path.as_uri()

    async def apply(self, change: Change) -> Applied:
        await to_thread.run_sync(disk.apply, change)
        return Applied()

    async def last_terminal_run(self) -> TerminalRun:
        raise PerchError("It needs an editor's terminal. To run a command here, send !COMMAND.")

    async def changed(self, path: Path) -> None:
        await anyio.sleep_forever()

    async def save(self, paths: Sequence[Path]) -> None:
        pass

    async def save_for_command(self, paths: Sequence[Path]) -> None:
        pass

    async def reload(self, texts: Mapping[Path, str]) -> None:
        pass
