"""The chat document's layout.

Only Perch's own text starts a line. All other text is quoted, indented or placed after Perch's,
so no output of a model or a command can be mistaken for a card or for the user's draft.
"""

import re

from attrs import frozen

from perch_lsp.workspace.text import code_fence

MARKER = "## Your next message"
EMPTY_DRAFT = f"{MARKER}\n\n"
BLANK = (
    "# Perch\n\n"
    "Write at the end, then choose the code\n"
    'action "Perch: Send". /help lists more.\n\n'
    f"{EMPTY_DRAFT}"
)
_MARKER_LINE = re.compile(rf"^{MARKER}[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Characters that some editor treats as a line break, that reorder or hide text, or that break JSON.
_NEEDS_ESCAPE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)
_LONGEST_LINE = 500


@frozen
class Page:
    """The document, split into log and draft. If the user deleted the marker, it has no draft."""

    text: str
    log_end: int
    draft_start: int | None

    @classmethod
    def of(cls, text: str) -> "Page":
        found = _MARKER_LINE.search(text)
        return cls(text, *found.span()) if found else cls(text, len(text), None)

    @property
    def log(self) -> str:
        return self.text[: self.log_end]

    @property
    def draft(self) -> str:
        return "" if self.draft_start is None else self.text[self.draft_start :]


def _lines(text: str) -> list[str]:
    shown = _NEEDS_ESCAPE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return shown.split("\n")


def inline(text: str) -> str:
    return " ".join(" ".join(_lines(text)).split())


def quoted(text: str) -> str:
    """Format text as a block quote, which also ends any code fence that the text leaves open."""
    return "".join(f"> {line}\n" if line else ">\n" for line in _lines(text))


def fenced(text: str, language: str = "") -> str:
    lines = _lines(text.rstrip("\n"))
    fence = code_fence(text)
    return "".join(f"  {line}\n" for line in [fence + language, *lines, fence])


def excerpt(text: str, most: int, *, tail: bool = False) -> str:
    """Return the first or the last `most` lines, without colours and with long lines cut."""
    lines = _COLOURS.sub("", text).rstrip("\n").split("\n")
    shown = lines[-most:] if tail else lines[:most]
    shown = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in shown]
    rest = [f"… {len(lines) - most:,} more"] if len(lines) > most else []
    return "\n".join(rest + shown if tail else shown + rest)
