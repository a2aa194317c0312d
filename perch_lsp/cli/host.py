"""The terminal as a Host: it has no buffers, so every change goes straight to the disk."""

import json
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp import wire
from perch_lsp.cli.piping import silence
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.changes import Change
from perch_lsp.types.frontend import Applied, Buffer, Intelligence
from perch_lsp.types.pending import PendingFile
from perch_lsp.types.updates import Update
from perch_lsp.workspace import disk


class Terminal:
    intelligence: Intelligence | None = None
    hears_saves = False

    def __init__(
        self,
        show: Callable[[Update], None],
        ask: Callable[[Prompt], Awaitable[object]],
        *,
        attended: bool = True,
    ) -> None:
        self._show, self._ask, self.attended = show, ask, attended

    def buffers(self) -> Mapping[Path, Buffer]:
        return {}

    def saved_since(self, moment: float) -> Mapping[Path, str | None]:
        return {}

    def uri(self, path: Path) -> str:
        return path.as_uri()

    async def apply(self, change: Change) -> Applied:
        await to_thread.run_sync(disk.apply, change)
        return Applied()

    async def changed(self, path: Path) -> None:
        await anyio.sleep_forever()

    async def save(self, paths: Sequence[Path]) -> None:
        pass

    async def save_for_command(self, paths: Sequence[Path]) -> None:
        pass

    async def reload(self, texts: Mapping[Path, str]) -> None:
        pass

    async def ask(self, prompt: Prompt) -> object:
        return await self._ask(prompt)

    def emit(self, update: Update) -> None:
        self._show(update)

    def show_learning(self, agent: str) -> None:
        pass  # `timelearn` lists it

    def show_changes(self, files: list[PendingFile]) -> None:
        pass  # /changes lists them


def print_json(update: Update) -> None:
    try:
        print(json.dumps(wire.dump(update)), flush=True)
    except BrokenPipeError:  # the turn still ends properly
        silence(sys.stdout)
