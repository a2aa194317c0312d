"""One conversation with a model. A chat has one, and so does each subagent."""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import anyio
from attrs import Factory, define, field, frozen

from perch_lsp.agent.state.log import MessageLog
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.messages import Compacted, Message, Note, Reply, ToolResult, UserMessage
from perch_lsp.workspace.text import digest

_SMALL_WINDOW_TOKENS = 16_384


@frozen
class QueuedMessage:
    """A user's message that the model has not been given yet."""

    text: str
    attachments: list[Attachment] = Factory(list)
    context: str = ""  # goes with it, before the text of the attachments
    about: list[Path] = Factory(list)  # more files whose rules apply


class TokenCount(NamedTuple):
    messages: int
    tokens: int


@define(eq=False)
class Conversation:
    """The model's history, and what waits to be added to it before the next request."""

    id: str  # providers use it as the key of their prompt cache
    log: MessageLog = Factory(MessageLog)
    reads: ReadTracker = Factory(lambda: ReadTracker({}))
    pending_reminders: list[str] = Factory(list)  # Perch's own notes to the model
    # By topic: a digest of what the model last got. Each topic belongs to one hook.
    sent_context: dict[str, str] = Factory(dict)
    history: list[Message] = field(init=False)
    inbox: list[QueuedMessage] = field(init=False, factory=list)
    # Set when a message is queued, and replaced by a new event when the inbox is emptied.
    message_arrived: anyio.Event = field(init=False, factory=anyio.Event)
    messages_read: int = field(init=False, default=0)
    context_resets: int = field(init=False, default=0)  # how often `sent_context` was cleared
    # Pairs of a model and a tool whose schema its provider has refused.
    refused_tools: set[tuple[str, str]] = field(init=False, factory=set)
    thinking_refusals: Counter[str] = field(init=False, factory=Counter)  # by model
    has_debug_tools: bool = field(init=False, default=False)  # they stay, for the cache's sake
    # `RequestBuilder` sets these three.
    fixed_tokens: int = field(init=False, default=0)  # of the system prompt and the tools
    window: int | None = field(init=False, default=None)  # the current model's, in tokens
    counted: TokenCount | None = field(init=False, default=None)  # the provider's last count

    def __attrs_post_init__(self) -> None:
        self.history = self.log.history()

    @property
    def has_small_window(self) -> bool:
        """Whether the model gets the short system prompt, and only the essential tools."""
        return self.window is not None and self.window <= _SMALL_WINDOW_TOKENS

    def record(self, message: Message) -> None:
        """Append to the history. Earlier messages never change, so providers' caches stay valid."""
        self.log.append(message)
        self.history.append(message)

    def replace_history(self, history: list[Message]) -> None:
        """Send this history from now on. The log keeps the whole one."""
        self.log.append(Compacted(list(history)))
        self.history, self.counted = history, None

    def reload_history(self) -> None:
        """Rebuild the history after a rewind, and forget what the model knew from other turns."""
        self.history, self.counted, self.pending_reminders = self.log.history(), None, []
        self.reads.forget()
        self.reset_context()

    def answer_open_calls(self, text: str) -> None:
        """Fail the last reply's calls that have no result, since providers refuse such calls."""
        answered = set()
        for message in reversed(self.history):
            if not isinstance(message, ToolResult):
                calls = message.calls if isinstance(message, Reply) else []
                for call in (call for call in calls if call.id not in answered):
                    self.record(ToolResult(call.id, call.name, text, failed=True))
                return
            answered.add(message.call_id)

    def post(self, message: QueuedMessage) -> None:
        self.inbox.append(message)
        self.message_arrived.set()

    async def read_inbox(self, describe: Callable[[list[Attachment]], Awaitable[str]]) -> None:
        """Move the queued messages into the history, each with the text of its attachments."""
        while self.inbox:
            parts = self.inbox[0].context, await describe(self.inbox[0].attachments)
            context = "\n\n".join(filter(None, parts))
            self.record(UserMessage(self.inbox.pop(0).text, context))
            self.messages_read += 1
        self.clear_inbox()

    def clear_inbox(self) -> None:
        self.inbox.clear()
        self.message_arrived = anyio.Event()

    def remind(self, *texts: str) -> None:
        """Queue notes for the model's next request."""
        self.pending_reminders += texts

    def remind_if_changed(self, topic: str, text: str) -> bool:
        """Queue a note unless it is what the model last got on the topic. True if it changed."""
        mark = digest(text)[:16] if text else ""
        if self.sent_context.get(topic, "") == mark:
            return False
        self.sent_context[topic] = mark
        if text:
            self.remind(text)
        return True

    def remind_or_withdraw(self, topic: str, text: str, withdrawal: str) -> None:
        """As `remind_if_changed`, but queue `withdrawal` when the text has become empty."""
        if self.remind_if_changed(topic, text) and not text:
            self.remind(withdrawal)

    @contextlib.contextmanager
    def reminders_first(self) -> Iterator[None]:
        """Put the reminders that are queued inside the block before those that already wait."""
        waiting, self.pending_reminders = self.pending_reminders, []
        try:
            yield
        finally:
            self.remind(*waiting)

    def send_reminders(self) -> None:
        """Move the queued reminders into the history, as one note."""
        if self.pending_reminders:
            self.record(Note("\n".join(self.pending_reminders)))
            self.pending_reminders = []

    def reset_context(self) -> None:
        """Forget what was sent on every topic, so that it is all sent again."""
        self.sent_context.clear()
        self.context_resets += 1
