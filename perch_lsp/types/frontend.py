"""What a front end provides, `Frontend` and `Documents`, and the events that it is sent."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from attrs import define, frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.annotations import FileFindings, InlineState, LineNotes
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.changes import Change, Document
from perch_lsp.types.chats import ChatSummary
from perch_lsp.types.debugging import Debugger, TerminalRun
from perch_lsp.types.pending import PendingFile, Rejected
from perch_lsp.types.updates import Update


@frozen
class LessonsChanged:
    """What that agent has learned, or its scheduled job, has changed."""

    agent: str


# A change in a chat, a reject, a change in lessons, or what is now shown in a file.
Event = (
    Update
    | ChatSummary
    | Rejected
    | LessonsChanged
    | PendingFile
    | FileFindings
    | LineNotes
    | InlineState
)


@define
class Buffer:
    """A document that is open in the editor."""

    text: str
    # None if the editor took an edit to a file that it never announced. `text` is then a guess.
    version: int | None
    # The file as it was when the buffer was last loaded or saved: its times and size, its content.
    disk_stamp: tuple[int, ...] = ()
    disk_hash: int | None = None
    saved_version: int | None = None  # the last version known to equal the file
    holds_our_edit: bool = False  # it has an edit of Perch's that is not saved
    codec: str | None = None  # in which the editor reads the file, if that is known not to be UTF-8
    has_cells: bool = False  # the text is a notebook's cells, and not its JSON


@frozen
class Applied:
    in_buffer: bool = False  # the change is not on the disk yet
    remark: str | None = None


class Unconfirmed(PerchError):
    """The editor was sent a change, and may or may not have made it. It is never sent again."""


class ChangedMeanwhile(PerchError):
    """A file changed just before a write, which was not made. It is safe to work it out again."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.name} changed just now, so it was left alone. Read it again.")


class NobodyToAsk(PerchError):
    """Raised by `Frontend.ask` when no user is there. It doesn't count as a rejection."""


@frozen
class Problem:
    """A diagnostic from another language server."""

    path: Path
    line: int  # from 0
    message: str
    source: str | None
    is_error: bool  # or else a warning


@frozen
class Symbol:
    name: str
    container: str | None
    path: Path
    line: int  # from 0

    @property
    def short_name(self) -> str:
        """The name without what some servers add: its container, and its parameters."""
        return re.split(r"[.:/]", self.name.partition("(")[0].strip())[-1]

    @property
    def qualified_name(self) -> str:
        return ".".join(filter(None, [self.container, self.name]))


class Intelligence(Protocol):
    """An editor's other language servers."""

    tools: list[str]  # the names of the tools that it can serve

    async def problems(
        self, paths: Sequence[Path], wait_s: float, *, briefly: bool = False
    ) -> list[Problem] | None:
        """Return these files' diagnostics, or all if none is named. None if there is no answer.

        With `briefly`, the editor puts away again the files that it opens for this.
        """

    async def locate(self, what: str, document: Document, offset: int) -> list[tuple[Path, int]]:
        """Return the files and lines of a symbol's `definition` or `references`."""

    async def hover(self, document: Document, offset: int) -> str:
        """Return a symbol's type and documentation, which may be empty."""

    async def symbols(self, query: str, seconds: float) -> list[Symbol] | None:
        """Search the workspace's symbols. None if there is no answer in time."""

    async def rename(
        self, document: Document, offset: int, new_name: str
    ) -> dict[Path, Callable[[str], str]]:
        """Return, for each affected file, a function that applies the rename to its text."""

    async def imports(self, source: Path, destination: Path) -> dict[Path, Callable[[str], str]]:
        """Like `rename`, for the imports that must change when a file or a folder moves."""


class Documents(Protocol):
    """The editor's buffers, and the way to change files. `DiskDocuments` serves without one."""

    intelligence: Intelligence | None
    debugger: Debugger | None
    reports_saves: bool  # so a user's save during a command can be told from the command's work

    def buffers(self) -> Mapping[Path, Buffer]:
        """Return the open documents, by resolved path."""

    async def fetch(self, path: Path) -> None:
        """Bring `buffers` up to date for that file, if the editor doesn't announce its changes."""

    def saved_since(self, moment: float) -> Mapping[Path, str | None]:
        """Return the files that the editor has saved since then, with their texts' digests."""

    def uri(self, path: Path) -> str:
        """Return the path as the front end spells it."""

    async def apply(self, change: Change) -> Applied:
        """Make the change if the file still holds `change.before`, or raise a PerchError."""

    async def last_terminal_run(self) -> TerminalRun:
        """Return the last command in the editor's terminal, or raise a PerchError."""

    async def changed(self, path: Path) -> None:
        """Wait for the next change to that buffer."""

    async def save(self, paths: Sequence[Path]) -> None:
        """Try to write those buffers. The caller checks the disk to see if it worked."""

    async def save_for_command(self, paths: Sequence[Path]) -> None:
        """As `save`, but an editor that can't save waits here for the user to do it."""

    async def reload(self, texts: Mapping[Path, str]) -> None:
        """Give these files' buffers the texts from the disk, unless they have unsaved work."""


class Frontend(Protocol):
    """Puts Perch's prompts to the user."""

    attended: bool  # a user is there, so even a question that the turn can do without is asked

    async def ask(self, prompt: Prompt) -> object:
        """Show the prompt, and return an answer from `types/approvals.py` or its JSON.

        This is cancelled if the turn is, or if the prompt is answered through `Session.answer`.
        """
