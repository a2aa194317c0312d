"""Describes chats for the list of chats, and reports each change of an open one's entry."""

import time
from collections.abc import Callable
from pathlib import Path

from anyio.abc import TaskGroup
from attrs import define, field

from perch_lsp import wire
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.agent.stats import Spending
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.chats import OpenChats
from perch_lsp.errors import UsageError
from perch_lsp.store.chats import ChatHead
from perch_lsp.types.chats import ChatSummary, FollowUp, QueuedText
from perch_lsp.types.frontend import Event
from perch_lsp.types.items import TaskItem, TurnItem, UsageItem, describe_status
from perch_lsp.types.pending import PendingFile
from perch_lsp.types.updates import ItemAdded, ItemChanged


@define
class Summaries:
    _workspace: Workspace
    _chats: OpenChats
    _task_group: TaskGroup
    _emit: Callable[[ChatSummary], None]
    _sent: dict[str, object] = field(init=False, factory=dict)
    _is_due: bool = field(init=False, default=False)

    def of(self, heads: list[ChatHead]) -> list[ChatSummary]:
        """Describe stored chats. One that is open here is described as it is now."""
        pending = self._pending_files()
        return [self._describe(head, pending) for head in heads]

    def on_event(self, event: Event) -> None:
        subject = event.item if isinstance(event, ItemAdded | ItemChanged) else event
        if isinstance(subject, TurnItem | TaskItem | UsageItem | PendingFile):
            self.refresh()

    def refresh(self) -> None:
        """Emit the open chats' entries that have changed, once the caller has finished."""
        if not self._is_due:
            self._is_due = True
            self._task_group.start_soon(self._emit_changed)

    async def _emit_changed(self) -> None:
        self._is_due, pending = False, self._pending_files()
        for chat in (entry.chat for entry in self._chats.all if entry.chat.is_shown):
            summary = self._describe(ChatHead(chat.id, chat.title, 0, {}, time.time()), pending)
            facts = wire.dump(summary) | {"updatedAt": None}
            if self._sent.get(chat.id) != facts:
                self._sent[chat.id] = facts
                self._emit(summary)

    def _pending_files(self) -> dict[str, set[Path]]:
        found: dict[str, set[Path]] = {}
        for path, file in self._workspace.tracker.published.items():
            for hunk in file.hunks:
                found.setdefault(hunk.chat_id, set()).add(path)
        return found

    def _describe(self, head: ChatHead, pending: dict[str, set[Path]]) -> ChatSummary:
        entry = self._chats.get(head.id)
        facts = _live(entry.chat) if entry else _stored(head)
        turn = entry.turn.item if entry and entry.turn else None
        status = turn.status if turn and turn.status != "ended" else "idle"
        last = describe_status(turn) if turn else None
        spent, is_unread, worktree, follow_ups = facts
        return ChatSummary(
            head.id,
            entry.chat.title if entry else head.title,
            head.when,
            running=status != "idle",
            status=status,
            status_text=last if status != "idle" else (last or "Done") if is_unread else None,
            unread=is_unread,
            cost_usd=spent.total.cost_usd if spent.by_model else None,
            tasks=len(entry.chat.tasks.running) if entry else 0,
            pending_files=len(pending.get(head.id, ())),
            worktree=worktree.as_uri() if worktree and worktree.is_dir() else None,
            queued=[QueuedText(one.id, one.text) for one in follow_ups],
        )


_Facts = tuple[Spending, bool, Path | None, list[FollowUp]]


def _live(chat: Chat) -> _Facts:
    return chat.spending, chat.is_unread, chat.worktree, chat.follow_ups


def _stored(head: ChatHead) -> _Facts:
    try:
        state = wire.load(head.state, ChatState)
    except UsageError:  # opening it says that it is damaged
        return Spending(), False, None, []
    return Spending(state.spent), state.unread, state.worktree, state.follow_ups
