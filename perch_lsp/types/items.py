"""The items that a chat shows. docs/protocol.md describes each kind."""

import enum
from typing import Literal

from attrs import Factory, define, frozen

from perch_lsp.types.annotations import Severity
from perch_lsp.types.changes import ChangeKind, ToolKind
from perch_lsp.types.modes import ChatSettings


class StopReason(enum.StrEnum):
    DONE = "done"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    LIMIT = "limit"
    ERROR = "error"


class TodoStatus(enum.StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    DONE = "done"


@frozen
class Todo:
    text: str
    status: TodoStatus = TodoStatus.PENDING


@frozen
class ChangedFile:
    uri: str
    path: str
    change: ChangeKind
    added: int
    removed: int
    count: int | None = None  # of the files in it, if it is a folder


@frozen
class Check:
    """A command that ran during a turn. One that was stopped has no exit code."""

    command: str
    exit_code: int | None = None


@define(kw_only=True)
class Item:
    # The transcript sets these when the item is added.
    id: str = ""
    turn_id: str = ""
    parent_id: str | None = None  # the subagent whose work it is


@define(kw_only=True)
class TurnItem(Item):
    kind: Literal["turn"] = "turn"
    status: Literal["running", "waiting", "ended"] = "running"
    status_text: str | None = None  # the transcript keeps it equal to `describe_status`
    stop_reason: StopReason | None = None
    files: list[ChangedFile] = Factory(list)
    checks: list[Check] = Factory(list)
    rewound: bool | None = None
    inline: bool | None = None  # it is an inline edit, which is shown in its file


@define(kw_only=True)
class UserItem(Item):
    kind: Literal["userMessage"] = "userMessage"
    text: str
    context: list[str] = Factory(list)


@define(kw_only=True)
class MessageItem(Item):
    kind: Literal["message"] = "message"
    text: str = ""


@define(kw_only=True)
class ThinkingItem(Item):
    kind: Literal["thinking"] = "thinking"
    text: str = ""


CallStatus = Literal["running", "waiting", "done", "failed", "rejected", "cancelled"]


@define(kw_only=True)
class ToolCallItem(Item):
    kind: Literal["toolCall"] = "toolCall"
    tool: str
    tool_kind: ToolKind | None = None
    title: str
    status: CallStatus = "running"
    status_text: str | None = None
    text: str = ""
    diff: str | None = None
    remark: str | None = None
    uri: str | None = None
    by_user: bool | None = None  # the user ran it, with `!`


@define(kw_only=True)
class TaskItem(Item):
    kind: Literal["task"] = "task"
    task_id: str
    command: str
    status: Literal["running", "done", "failed", "cancelled"] = "running"
    status_text: str | None = None
    text: str = ""
    exit_code: int | None = None
    diff: str | None = None
    remark: str | None = None
    addresses: list[str] | None = None  # at which the user can open its servers, while it runs


@define(kw_only=True)
class PlanItem(Item):
    kind: Literal["plan"] = "plan"
    title: str
    steps: list[str]
    status: Literal["proposed", "approved", "revised", "rejected", "cancelled"] = "proposed"
    status_text: str | None = None
    feedback: str | None = None  # what the user said with their answer


@define(kw_only=True)
class TodosItem(Item):
    kind: Literal["todos"] = "todos"
    todos: list[Todo]


SubagentStatus = Literal["queued", "running", "waiting", "done", "failed", "cancelled"]


@define(kw_only=True)
class SubagentItem(Item):
    kind: Literal["helper"] = "helper"
    name: str
    task: str
    status: SubagentStatus = "queued"
    status_text: str | None = None
    text: str = ""
    activity: str | None = None
    model: str | None = None
    phase: int | None = None
    files: list[str] | None = None
    cost_usd: float | None = None


@define(kw_only=True)
class FindingItem(Item):
    kind: Literal["finding"] = "finding"
    finding_id: str
    number: int
    uri: str
    path: str
    line: int  # from 1
    severity: Severity
    text: str
    diff: str | None = None  # of its fix
    closed: str | None = None  # why it is no longer a diagnostic


@frozen
class Action:
    """A button on a notice."""

    label: str
    text: str  # a slash command


@define(kw_only=True)
class NoticeItem(Item):
    kind: Literal["notice"] = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"
    settings: ChatSettings | None = None
    actions: list[Action] | None = None
    needs_key: bool | None = None  # a provider's key would mend it


@define(kw_only=True)
class UsageItem(Item):
    kind: Literal["usage"] = "usage"
    model: str
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    chat_cost_usd: float | None = None
    context_tokens: int | None = None
    context_limit: int | None = None
    estimated: bool | None = None  # true if it includes an estimate for a reply that was stopped


AnyItem = (
    TurnItem
    | UserItem
    | MessageItem
    | ThinkingItem
    | ToolCallItem
    | TaskItem
    | PlanItem
    | TodosItem
    | SubagentItem
    | FindingItem
    | NoticeItem
    | UsageItem
)

_STOP_TEXTS = {
    StopReason.DONE: "Done",
    StopReason.CANCELLED: "Stopped",
    StopReason.REJECTED: "Stopped: rejected",
    StopReason.LIMIT: "Stopped at a limit",
    StopReason.ERROR: "Stopped by an error",
}
_STATUS_TEXTS = {"waiting": "waiting for you", "cancelled": "stopped", "revised": "sent back"}


def describe_status(item: Item) -> str | None:
    """Return the item's status in the words that clients show, or None if it has no status."""
    match item:
        case TurnItem(status="ended"):
            return _STOP_TEXTS[item.stop_reason or StopReason.DONE]
        case TurnItem():
            return "Working" if item.status == "running" else "Waiting for you"
        case ToolCallItem() | TaskItem() | PlanItem() | SubagentItem():
            return _STATUS_TEXTS.get(item.status, item.status)
    return None
