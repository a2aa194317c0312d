"""What a `Session` reports about a chat."""

import enum
from pathlib import Path
from typing import Literal

from attrs import Factory, frozen

from perch_lsp.types.approvals import Prompt
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.items import AnyItem, StopReason
from perch_lsp.types.modes import ChatSettings


@frozen
class ChatInfo:
    id: str
    settings: ChatSettings
    worktree: Path | None = None


@frozen
class FollowUp:
    """A message that waits for the running turn to end. It is stored as JSON."""

    id: str
    text: str
    attachments: list[Attachment] = Factory(list)
    shell: bool = False  # a `!` at its start makes it a command


@frozen
class QueuedText:
    id: str
    text: str


@frozen
class ChatSummary:
    chat_id: str
    title: str
    updated_at: str  # ISO 8601
    running: bool
    status: Literal["running", "waiting", "idle"] | None = None
    status_text: str | None = None  # unless it is idle and read
    unread: bool | None = None  # its last turn has ended, and the user hasn't looked at it since
    cost_usd: float | None = None
    tasks: int | None = None  # running in the background
    pending_files: int | None = None
    worktree: str | None = None  # its folder's URI
    queued: list[QueuedText] | None = None
    snippet: str | None = None  # in a search's result: the text around the match


@frozen
class ChatPage:
    """Some of a chat's items, with what a front end needs in order to show them."""

    items: list[AnyItem]
    seq: int  # of the last update that the items include
    prompts: list[Prompt]  # those that wait for an answer
    settings: ChatSettings
    title: str
    before: int | None  # asks for the page before this one, if there is one
    summary: ChatSummary


@frozen
class CommandSummary:
    name: str
    arguments: str
    description: str


@frozen
class TurnOutcome:
    stop_reason: StopReason
    usage_error: bool  # it failed because of a wrong setting or command


class RewindScope(enum.StrEnum):
    FILES = "files"
    CHAT = "chat"
    BOTH = "both"


@frozen
class RewindOutcome:
    reverted: list[Path]
    conflicts: list[Path]
    kept: list[Path]  # left alone, because the change may not be Perch's


@frozen
class StartedTurn:
    chat_id: str
    turn_id: str


class ExportFormat(enum.StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"


@frozen
class Forked:
    chat_id: str
    draft: str | None = None  # the text of the user's message at which it was forked
