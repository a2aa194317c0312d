"""Changes that wait for the user's review, as a client sees them."""

import enum
from pathlib import Path

from attrs import frozen

from perch_lsp.types.approvals import Range
from perch_lsp.types.changes import ChangeKind


@frozen(kw_only=True)
class PendingHunk:
    hunk_id: str
    chat_id: str
    turn_id: str
    owner: str  # the chat's title, and the command if one made it
    range: Range
    old_text: str
    new_text: str
    old_parts: list[str]
    new_parts: list[str]
    rewritten: bool
    whole: bool
    caution: str | None = None  # why it may not be Perch's
    conflicts: list[int] | None = None  # the lines, from 0, where the user has changed it in part
    cell: int | None = None  # in a notebook, from 0. Then the lines are counted within that cell.


@frozen(kw_only=True)
class PendingFile:
    uri: str
    path: str
    version: int | None
    change: ChangeKind
    source: str | None = None
    added: int = 0
    removed: int = 0
    count: int | None = None  # of the files in it, if it is a folder
    note: str | None = None
    hunks: list[PendingHunk]


@frozen
class Selection:
    """Which pending hunks a request is about. Each field that is set narrows it."""

    path: Path | None = None
    hunk_id: str | None = None
    chat_id: str | None = None
    turn_id: str | None = None

    def includes(self, hunk_id: str, chat_id: str, turn_id: str) -> bool:
        return (
            self.hunk_id in (None, hunk_id)
            and self.chat_id in (None, chat_id)
            and self.turn_id in (None, turn_id)
        )


class OnConflict(enum.StrEnum):
    """What a reject does with a hunk that the user has changed in part, or that may be theirs."""

    DISCARD = "discard"  # put the old text back anyway
    MERGE = "merge"  # put the old text back, except for the lines that the user has changed
    KEEP = "keep"  # leave the text as it is, and stop listing the hunk


@frozen
class Rejected:
    """A reject that has been made, and can be undone."""

    reject_id: str
    text: str
