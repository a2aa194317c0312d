"""The editor's debugger and terminal, as a front end offers them."""

from pathlib import Path
from typing import Literal, Protocol

from attrs import frozen

from perch_lsp.wire import Json


@frozen
class DebugState:
    status: Literal["none", "running", "paused"] = "none"
    thread_id: int | None = None  # the one that is paused
    frame_id: int | None = None  # the one that the user looks at, if it is not the top one
    reason: str | None = None  # for the pause, such as "breakpoint"


class Debugger(Protocol):
    """The editor's active debug session."""

    state: DebugState

    async def request(self, command: str, arguments: Json) -> Json:
        """Send a request of the Debug Adapter Protocol, and return its response's body."""

    async def resume(self, command: str, seconds: float) -> None:
        """Step or continue, and wait that long for the program to pause again or to end."""

    async def set_breakpoint(self, path: Path, line: int, *, on: bool) -> None:
        """Add or remove a breakpoint, as the user would. `line` counts from 0."""


@frozen
class TerminalRun:
    """A command that the user has run in the editor's terminal."""

    command: str | None = None  # None if there has been none
    output: str | None = None
    exit_code: int | None = None  # None while it runs, or if the shell doesn't say
