"""What is shown on lines of a file: a review's findings, the user's notes, and an inline edit."""

import enum
from pathlib import Path
from typing import Literal

from attrs import Factory, frozen

from perch_lsp.types.approvals import Range
from perch_lsp.types.changes import Hunk


class Severity(enum.StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@frozen(kw_only=True)
class Finding:
    """A problem that a review has reported, at its place in the file's present text."""

    id: str
    line: int  # from 0
    line_text: str
    message: str
    severity: Severity
    fix: list[Hunk] = Factory(list)  # empty if there is none, or if it no longer fits


@frozen
class FileFindings:
    path: Path
    text: str  # the one that the findings are placed in
    findings: list[Finding]


@frozen
class LineNote:
    """What the user has written about some lines, and has not sent yet."""

    note_id: str
    uri: str
    path: str
    range: Range
    text: str


@frozen
class LineNotes:
    notes: list[LineNote]


@frozen(kw_only=True)
class InlineState:
    """How an inline edit stands."""

    chat_id: str
    turn_id: str
    uri: str
    status: Literal["working", "done", "answered", "failed", "cancelled"]
    range: Range  # whole lines: those that `preview` would replace, or that the edit has written
    preview: str | None = None
    text: str | None = None  # the model's words, or why it failed


@frozen(kw_only=True)
class LineOrigin:
    """Whether Perch wrote a line, and at whose request."""

    text: str  # all of it, in words
    chat_id: str | None = None
    turn_id: str | None = None
    request: str | None = None
    model: str | None = None
    date: str | None = None
