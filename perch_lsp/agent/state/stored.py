"""The stored form of a chat's state."""

from collections.abc import Iterable
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp.types.approvals import Plan
from perch_lsp.types.chats import FollowUp
from perch_lsp.types.messages import Usage
from perch_lsp.types.modes import ChatSettings
from perch_lsp.workspace.roots import Root


@frozen
class Rewind:
    """A rewind made in `turn`. If it hides the chat, the turns from `first` on are left out."""

    turn: int
    first: int
    hides_chat: bool = False


def is_visible(turn_id: str, rewinds: Iterable[Rewind]) -> bool:
    """Whether none of these rewinds has left that turn out."""
    return not any(r.hides_chat and r.first <= int(turn_id) < r.turn for r in rewinds)


@frozen
class ChatState:
    """A snapshot of a chat's parts, stored as JSON. The class named above each group owns it.

    The field names are stored keys, so they never change, and a new field needs a default.
    """

    # ChatOptions
    settings: ChatSettings
    model_chosen: bool = False
    plan_approved: bool = False
    waiting_plan: Plan | None = None
    # Chat
    listed: bool = True
    unread: bool = False
    worktree: Path | None = None
    worktree_made: bool = False
    follow_ups: list[FollowUp] = Factory(list)
    former_workspaces: list[str] = Factory(list)  # its folder's keys before it was renamed
    # ChatRoots
    added_roots: list[Root] = Factory(list)
    # SafetyRecord
    rules_at_start: str | None = None
    answers: list[tuple[str, str]] = Factory(list)
    read_outside: bool = False
    # Attachments
    attached: list[Path] = Factory(list)
    # Tasks
    tasks_started: int = 0
    # MessageLog
    rewinds: list[Rewind] = Factory(list)
    dropped: list[Rewind] = Factory(list)
    # Conversation: its `sent_context` and `pending_reminders`
    told: dict[str, str] = Factory(dict)
    news: list[str] = Factory(list)
    # Spending
    spent: dict[str, Usage] = Factory(dict)
    # RoutingState
    windows: dict[str, int] = Factory(dict)
    roost_pick: str | None = None
    stays_local: bool = False

    def shows(self, turn_id: str) -> bool:
        """Whether no rewind has left that turn out."""
        return is_visible(turn_id, [*self.rewinds, *self.dropped])
