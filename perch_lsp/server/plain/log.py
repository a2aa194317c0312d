"""Turns chat updates into append-only text, so that nothing in the document is ever rewritten."""

import collections
from collections.abc import Callable

from perch_lsp.server.plain import cards
from perch_lsp.server.plain.page import quoted
from perch_lsp.types.approvals import PermissionPrompt, Prompt
from perch_lsp.types.items import (
    FindingItem,
    MessageItem,
    NoticeItem,
    PlanItem,
    StopReason,
    SubagentItem,
    TaskItem,
    TodosItem,
    ToolCallItem,
    TurnItem,
    UserItem,
)
from perch_lsp.types.updates import ItemChanged, ItemReducer, Update


class Log:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._items = ItemReducer()
        # How many characters of each message have been written, by chat and then by item id.
        self._written: dict[str, dict[str, int]] = collections.defaultdict(dict)
        self._streaming: tuple[str, str] | None = None  # the chat and id of the unfinished message
        self._previewed: dict[str, PermissionPrompt] = {}  # by chat: its last prompt with changes
        self._chat: str | None = None  # that of the last heading
        self._known_chats: set[str] = set()
        self._under_perch_heading = False

    def add(self, block: str, chat_id: str | None = None, *, by_user: bool = False) -> None:
        """Write a block, after a heading if the chat or the speaker has changed."""
        self._end_message()
        if chat_id and chat_id != self._chat:  # several can run at once
            opening = "Back in" if chat_id in self._known_chats else "New"
            self._write(f"# {opening} chat {chat_id}\n\n")
            self._chat = chat_id
            self._known_chats.add(chat_id)
        if chat_id and not by_user and not self._under_perch_heading:
            self._write("## Perch\n\n")
        if chat_id:
            self._under_perch_heading = not by_user
        self._write(block)

    def prompt(self, prompt: Prompt) -> None:
        if isinstance(prompt, PermissionPrompt) and prompt.files:
            self._previewed[prompt.chat_id] = prompt
        self.add(cards.prompt_card(prompt), prompt.chat_id)

    def last_message(self, chat_id: str) -> str:
        """Return the main agent's latest message in the running turn."""
        messages = reversed(self._items.items_of(chat_id, MessageItem))
        return next((message.text for message in messages if not message.parent_id), "")

    def on_update(self, update: Update) -> None:
        chat, has_new_status = update.chat_id, update.sets("status")
        before = self._items.get(chat, update.item.id) if isinstance(update, ItemChanged) else None
        match item := self._items.apply(update):
            case MessageItem(parent_id=None):
                if isinstance(before, MessageItem):
                    self._note_withdrawal(chat, before, item)
                self._stream(chat, item)
            case UserItem():
                self.add(cards.user_message(item.text, item.context), chat, by_user=True)
            case ToolCallItem() if has_new_status and item.status not in ("running", "waiting"):
                self._end_call(chat, item)
            case SubagentItem() if has_new_status and item.status not in ("queued", "waiting"):
                was_waiting = isinstance(before, SubagentItem) and before.status == "waiting"
                if not (was_waiting and item.status == "running"):
                    self.add(cards.subagent(item), chat)
            case PlanItem() if has_new_status and item.status != "proposed":
                self.add(f"The plan was {item.status_text}.\n\n", chat)
            case TaskItem() if has_new_status and item.status != "running":
                self.add(cards.task(item), chat)
            case TaskItem() if item.addresses and update.sets("addresses"):
                links = " and ".join(f"<{address}>" for address in item.addresses)
                self.add(f"- Task {item.task_id} is at {links}\n\n", chat)
            case FindingItem() if before is None:
                self.add(cards.finding(item), chat)
            case TodosItem():
                self.add(cards.todos(item), chat)
            case NoticeItem():
                text = cards.attributed(self._items.subagent_name(chat, item), item.text)
                self.add(cards.notice(text, item.level) + cards.actions(item), chat)
            case TurnItem(status="ended") if has_new_status:
                self._end_turn(chat, item)

    def _end_call(self, chat: str, call: ToolCallItem) -> None:
        subagent_name = self._items.subagent_name(chat, call)
        if not (subagent_name and cards.is_routine(call)):  # these would bury everything else
            prompt = self._previewed.get(chat)
            with_diff = not (prompt and call.diff and prompt.has_shown(call.diff))
            self.add(cards.tool_call(call, subagent_name, with_diff=with_diff), chat)

    def _end_turn(self, chat: str, turn: TurnItem) -> None:
        usage = self._items.usage(chat, turn.id)
        # A slash command that succeeded has nothing to summarize.
        if usage or turn.files or turn.stop_reason is not StopReason.DONE:
            self.add(cards.summary(turn, usage), chat)
        self._end_message()
        self._items.forget(chat)
        self._previewed.pop(chat, None)
        self._written.pop(chat, None)

    def _note_withdrawal(self, chat: str, old: MessageItem, new: MessageItem) -> None:
        """Say so if a message's text was replaced after some of it had been written."""
        if new.text.startswith(old.text[: self._written[chat].get(old.id, 0)]):
            return
        self._written[chat][old.id] = 0
        if self._streaming == (chat, old.id):
            self._streaming = None
            self._write("\n")
        self.add(cards.notice("That reply was withdrawn."), chat)

    def _stream(self, chat: str, message: MessageItem) -> None:
        """Write the message's complete lines that have not been written yet."""
        key, written = (chat, message.id), self._written[chat].get(message.id, 0)
        rest = message.text[written:]
        if self._streaming != key and rest.strip():
            self.add("", chat)
            self._streaming = key
        lines, newline, _ = rest.rpartition("\n")
        if newline and self._streaming == key:
            self._written[chat][message.id] = written + len(lines) + 1
            self._write(quoted(lines.removesuffix("\r")))

    def _end_message(self) -> None:
        key, self._streaming = self._streaming, None
        if key and isinstance(message := self._items.get(*key), MessageItem):
            written = self._written[key[0]]
            rest = message.text[written.get(message.id, 0) :]
            written[message.id] = len(message.text)
            self._write((quoted(rest) if rest.strip() else "") + "\n")
