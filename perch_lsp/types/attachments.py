"""What goes with a user's message: files, lines, diagnostics, and what it mentions."""

import enum
import os
from pathlib import Path

from attrs import frozen

from perch_lsp.types.debugging import TerminalRun


class AttachmentKind(enum.Enum):
    OPEN = enum.auto()
    SELECTION = enum.auto()
    DIAGNOSTIC = enum.auto()
    NOTE = enum.auto()  # the lines that a note is about
    ATTACHED = enum.auto()  # a file or a folder
    SYMBOL = enum.auto()
    PROBLEMS = enum.auto()
    DIFF = enum.auto()
    TERMINAL = enum.auto()
    DEBUG = enum.auto()
    RESOURCE = enum.auto()  # an MCP server's


# The mentions that name no file, each with what it stands for.
MENTIONS = {
    "problems": (AttachmentKind.PROBLEMS, "the editor's errors and warnings"),
    "diff": (AttachmentKind.DIFF, "the uncommitted changes"),
    "terminal": (AttachmentKind.TERMINAL, "the terminal's last command and its output"),
    "debug": (AttachmentKind.DEBUG, "the paused program's stack and variables"),
}


@frozen
class Attachment:
    kind: AttachmentKind
    path: Path | None = None
    lines: tuple[int, int] | None = None  # the first and the last, from 1
    message: str = ""  # a diagnostic's, or what else is known of a note's lines
    symbol: str = ""
    run: TerminalRun | None = None  # without one, the editor is asked for its latest
    resource: str = ""  # as `server:uri`

    @property
    def line_numbers(self) -> str:
        return f":{'-'.join(map(str, dict.fromkeys(self.lines)))}" if self.lines else ""

    @property
    def label(self) -> str:
        """A short name, such as `cart.py:3-7`. Bytes of the name that aren't UTF-8 are replaced."""
        if self.symbol or self.path is None:
            return self.symbol or self.resource or self.kind.name.lower()
        return os.fsencode(self.path.name).decode(errors="replace") + self.line_numbers
