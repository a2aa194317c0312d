"""One conversation with a model: a chat's own, or a helper's."""

import abc
import time
from typing import TYPE_CHECKING, Literal, TypeVar

from attrs import frozen

from perch_lsp.store.chats import TraceStep
from perch_lsp.tools.base import Tool
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.items import Item, NoticeItem, SubagentItem
from perch_lsp.types.messages import Message, Reply, ToolResult
from perch_lsp.workspace.text import digest

if TYPE_CHECKING:
    from perch_lsp.agent.attachments import Attachment
    from perch_lsp.agent.chat import Chat
    from perch_lsp.agent.territory import Territory

T = TypeVar("T", bound=Item)


@frozen
class Letter:
    text: str
    attachments: list["Attachment"]


class Thread(abc.ABC):
    chat: "Chat"
    told: dict[str, str]  # a digest of what the model last heard on each topic
    helper: SubagentItem | None = None
    territory: "Territory | None" = None  # the files that it may change, if not all
    own_tools: tuple[type[Tool], ...] = ()

    def __init__(self, seen: ReadTracker) -> None:
        self.history: list[Message] = []
        self.seen = seen
        self.inbox: list[Letter] = []  # from the user, for the model's next step
        self.news: list[str] = []  # from Perch, likewise
        self.window: int | None = None  # in tokens, of the model that takes this step
        self.counted: tuple[int, int] | None = None  # so many messages took so many tokens

    def record(self, message: Message) -> None:
        """History is only appended to, so that the provider's cache holds."""
        self.history.append(message)

    def shrink(self, history: list[Message]) -> None:
        """The one exception. The model must read again what it would write over."""
        self.history, self.counted = history, None
        self.seen.forget()

    @abc.abstractmethod
    def said(self) -> list[str]:
        """All that the model was asked, whether or not its history still holds it."""

    def tell(self, topic: str, text: str) -> bool:
        """Give the model this unless it is what it last heard on the topic. True if it is news."""
        mark = digest(text)[:16] if text else ""
        if self.told.get(topic, "") == mark:
            return False
        self.told[topic] = mark
        self.news += [text] if text else []
        return True

    def answer_open_calls(self, text: str) -> None:
        """Providers refuse a history in which a call has no result."""
        answered = set()
        for message in reversed(self.history):
            if not isinstance(message, ToolResult):
                calls = message.calls if isinstance(message, Reply) else []
                for call in (call for call in calls if call.id not in answered):
                    self.record(ToolResult(call.id, call.name, text, failed=True))
                return
            answered.add(message.call_id)

    def show(self, item: T) -> T:
        item.parent_id = self.helper.id if self.helper else None
        return self.chat.transcript.add(item)

    def notice(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.show(NoticeItem(text=text, level=level))

    def trace(self, kind: str, started: float, **body: object) -> None:
        body |= {"run": self.helper.id} if self.helper else {}
        turn_id = self.chat.transcript.turn_id
        self.chat.unstored.trace.append(
            TraceStep(turn_id, kind, started, time.time() - started, body)
        )
