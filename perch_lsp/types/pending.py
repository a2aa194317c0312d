"""Changes that wait for the user's review, as a client sees them."""

from attrs import frozen

from perch_lsp.types.approvals import Range
from perch_lsp.types.changes import ChangeKind


@frozen(kw_only=True)
class PendingHunk:
    hunk_id: str
    chat_id: str
    range: Range
    old_text: str
    new_text: str
    old_parts: list[str]
    new_parts: list[str]
    rewritten: bool
    whole: bool


@frozen(kw_only=True)
class PendingFile:
    uri: str
    path: str
    version: int | None
    change: ChangeKind
    source: str | None = None
    hunks: list[PendingHunk]
