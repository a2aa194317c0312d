"""Shows a chat's items to the client, as ACP's session updates."""

from collections.abc import Iterable
from typing import Literal

from acp import schema
from attrs import define, field

from perch_lsp.acp.cards import Card, Fields, describe_card, text_block
from perch_lsp.acp.link import Link
from perch_lsp.types.items import (
    AnyItem,
    FindingItem,
    MessageItem,
    NoticeItem,
    PlanItem,
    SubagentItem,
    TaskItem,
    ThinkingItem,
    Todo,
    TodosItem,
    TodoStatus,
    ToolCallItem,
    UsageItem,
    UserItem,
)
from perch_lsp.types.updates import ItemAdded, ItemReducer, TextAppended, Update
from perch_lsp.workspace.text import code_block, numbered_list

_TODO_STATUSES: dict[TodoStatus, Literal["pending", "in_progress", "completed"]] = {
    TodoStatus.PENDING: "pending",
    TodoStatus.IN_PROGRESS: "in_progress",
    TodoStatus.DONE: "completed",
}
_MAX_STREAMED = 8_000  # ACP sends a card's whole text each time, so beyond this it waits


@define
class Display:
    _link: Link
    _items: ItemReducer = field(init=False, factory=ItemReducer)
    _started: set[str] = field(init=False, factory=set)  # the tool calls that the client knows
    _shown: dict[str, str] = field(init=False, factory=dict)  # each message's text so far
    _speaker: str | None = field(init=False, default=None)  # the item whose text was sent last

    def on_update(self, update: Update) -> None:
        item = self._items.apply(update)
        is_long = isinstance(item, ToolCallItem) and len(item.text) > _MAX_STREAMED
        if item and not (is_long and isinstance(update, TextAppended)):
            self._show(item, is_new=isinstance(update, ItemAdded))

    def replay(self, items: Iterable[AnyItem]) -> None:
        """Show a stored chat from its start, with the user's own messages."""
        self._started.clear()
        self.forget_turn()
        for item in items:
            if isinstance(item, UserItem):
                self._speaker, content = None, text_block(item.text)
                self._link.send(
                    schema.UserMessageChunk(session_update="user_message_chunk", content=content)
                )
            else:
                self.on_update(ItemAdded(self._link.chat_id, 0, item))

    def forget_turn(self) -> None:
        self._items.forget(self._link.chat_id)
        self._shown.clear()
        self._speaker = None

    def last_error(self) -> str | None:
        notices = reversed(self._items.items_of(self._link.chat_id, NoticeItem))
        return next((one.text for one in notices if one.level == "error"), None)

    def waiting_card(self, title: str) -> str | None:
        """Return the id of the only tool call with that title that waits for the user."""
        cards = self._items.items_of(self._link.chat_id, ToolCallItem)
        found = [one.id for one in cards if one.status == "waiting" and one.title == title]
        return found[0] if len(found) == 1 else None

    def say(self, text: str, speaker: str) -> None:
        """Add to the agent's answer. Clients join its pieces, so set each speaker's apart."""
        lead = "" if self._speaker in (None, speaker) else "\n\n"
        self._speaker, content = speaker, text_block(lead + text)
        self._link.send(
            schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        )

    def show_call(self, fields: Fields) -> None:
        if fields["tool_call_id"] in self._started:
            self._link.send(schema.ToolCallProgress(session_update="tool_call_update", **fields))
        else:
            self._started.add(fields["tool_call_id"])
            self._link.send(schema.ToolCallStart(session_update="tool_call", **fields))

    def _show(self, item: AnyItem, *, is_new: bool) -> None:
        match item:
            case MessageItem(parent_id=None) | ThinkingItem(parent_id=None):
                self._stream(item)
            case ToolCallItem() | TaskItem() | SubagentItem():
                self._show_card(item)
            case TodosItem(parent_id=None):
                self._show_plan(item.todos)
            case PlanItem():
                if is_new:
                    self.say(plan_text(item.title, item.steps), item.id)
                if item.status == "approved":
                    self._show_plan([Todo(step) for step in item.steps])
            case NoticeItem() if is_new:
                buttons = [f"- {one.label}: `{one.text}`" for one in item.actions or []]
                self.say("\n".join([item.text, *buttons]), item.id)
            case FindingItem() if is_new:
                fix = f"\n\n{code_block(item.diff, 'diff')}" if item.diff else ""
                self.say(f"`{item.path}:{item.line}` ({item.severity}): {item.text}{fix}", item.id)
            case UsageItem(context_tokens=int(used), context_limit=int(size), parent_id=None):
                spent = item.chat_cost_usd
                cost = None if spent is None else schema.Cost(amount=spent, currency="USD")
                self._link.send(
                    schema.UsageUpdate(
                        session_update="usage_update", used=used, size=size, cost=cost
                    )
                )

    def _show_card(self, item: Card) -> None:
        self.show_call(describe_card(item, self._items.subagent_name(self._link.chat_id, item)))

    def _stream(self, item: MessageItem | ThinkingItem) -> None:
        """Send what is new in the text. ACP can't take any back, so a rewritten one comes again."""
        shown, self._shown[item.id] = self._shown.get(item.id, ""), item.text
        if shown.startswith(item.text):
            return
        new = item.text[len(shown) :] if item.text.startswith(shown) else f"\n\n{item.text}"
        if isinstance(item, MessageItem):
            self.say(new, item.id)
        else:
            content = text_block(new)
            self._link.send(
                schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=content)
            )

    def _show_plan(self, todos: list[Todo]) -> None:
        entries = [
            schema.PlanEntry(content=one.text, priority="medium", status=_TODO_STATUSES[one.status])
            for one in todos
        ]
        self._link.send(schema.AgentPlanUpdate(session_update="plan", entries=entries))


def plan_text(title: str, steps: list[str]) -> str:
    return f"**{title}**\n\n{numbered_list(steps)}"
