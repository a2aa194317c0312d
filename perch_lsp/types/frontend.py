"""The one seam between the agent and a front end. The agent can't tell which one it has."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from attrs import define, frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.changes import Change, Document
from perch_lsp.types.pending import PendingFile
from perch_lsp.types.updates import Update


@define
class Buffer:
    text: str
    # None: the editor took an edit to a file that it never announced, so `text` is our guess.
    version: int | None
    # The file as it was when the buffer was last loaded or saved: its times and size, and its text.
    disk_stamp: tuple[int, ...] = ()
    disk_hash: int | None = None
    saved_version: int | None = None  # the last version known to equal the file
    holds_our_edit: bool = False  # unsaved


@frozen
class Applied:
    in_buffer: bool = False  # so it is not on the disk yet
    remark: str | None = None


class Unconfirmed(PerchError):
    """The editor was sent a change, and may or may not have made it. It is never sent again."""


class NobodyToAsk(PerchError):
    """From `Host.ask`, in an unattended run. It is not a rejection."""


@frozen
class Problem:
    path: Path
    line: int  # from 0
    message: str
    source: str | None
    is_error: bool  # or else a warning


class Intelligence(Protocol):
    """An editor's other language servers."""

    tools: list[str]  # those of `definition`, `references` and `rename` that it can serve

    async def problems(self, paths: Sequence[Path], wait_s: float) -> list[Problem] | None:
        """Of all files if none is named. None if the editor doesn't answer."""

    async def locate(
        self, what: str, document: Document, offset: int
    ) -> list[tuple[Path, int]]: ...

    async def rename(
        self, document: Document, offset: int, new_name: str
    ) -> dict[Path, Callable[[str], str]]:
        """For each file, what turns its text into the renamed one."""


class Documents(Protocol):
    intelligence: Intelligence | None
    hears_saves: bool  # so that a save during a command can be told from the command's work

    def buffers(self) -> Mapping[Path, Buffer]:
        """The open documents, by resolved path."""

    def saved_since(self, moment: float) -> Mapping[Path, str | None]:
        """The files that the editor has saved since then, each with the digest of its text."""

    def uri(self, path: Path) -> str:
        """The path as the front end spells it."""

    async def apply(self, change: Change) -> Applied:
        """Make the change if the file still holds `change.before`, or raise a PerchError."""

    async def changed(self, path: Path) -> None:
        """Wait for the next change to that buffer."""

    async def save(self, paths: Sequence[Path]) -> None:
        """Try to write those buffers. The disk tells whether it worked."""

    async def save_for_command(self, paths: Sequence[Path]) -> None:
        """As `save`, but an editor that can't save waits here for the user to do it."""

    async def reload(self, texts: Mapping[Path, str]) -> None:
        """These files now hold these texts: update the buffers that have no unsaved work."""


class Host(Documents, Protocol):
    attended: bool

    async def ask(self, prompt: Prompt) -> object:
        """The answer as JSON, not yet checked. Cancelled if it is answered some other way."""

    def emit(self, update: Update) -> None: ...

    def show_learning(self, agent: str) -> None:
        """What that agent has learned, or its job, has changed."""

    def show_changes(self, files: list[PendingFile]) -> None:
        """The pending hunks of these files are now so."""
