"""What a `Session` reports about a chat."""

import enum
from pathlib import Path

from attrs import frozen

from perch_lsp.types.approvals import Prompt
from perch_lsp.types.items import AnyItem, StopReason
from perch_lsp.types.modes import ChatSettings


@frozen
class ChatInfo:
    id: str
    settings: ChatSettings


@frozen
class ChatSummary:
    chat_id: str
    title: str
    updated_at: str  # ISO 8601
    running: bool


@frozen
class ChatPage:
    """Some of a chat's items, with what a front end needs in order to show them."""

    items: list[AnyItem]
    seq: int  # of the last update that the items include
    prompts: list[Prompt]  # those that wait for an answer
    settings: ChatSettings
    title: str
    before: int | None  # asks for the page before this one, if there is one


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
