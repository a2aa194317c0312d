"""What goes with a user's message: the open file, selections, diagnostics and attached files."""

import enum
import os
from pathlib import Path

from attrs import frozen

PROBLEMS = "problems"  # the name in the mention `@problems`


class AttachmentKind(enum.Enum):
    OPEN = enum.auto()
    SELECTION = enum.auto()
    DIAGNOSTIC = enum.auto()
    ATTACHED = enum.auto()  # a file or a folder
    PROBLEMS = enum.auto()


@frozen
class Attachment:
    kind: AttachmentKind
    path: Path = Path(PROBLEMS)
    lines: tuple[int, int] | None = None  # the first and the last, from 1
    message: str = ""  # a diagnostic's

    @property
    def label(self) -> str:
        """A short name, such as `cart.py:3-7`. Bytes of the name that aren't UTF-8 are replaced."""
        lines = f":{'-'.join(map(str, dict.fromkeys(self.lines)))}" if self.lines else ""
        return os.fsencode(self.path.name).decode(errors="replace") + lines
