"""Shows a conversation's work in the transcript, and records its trace."""

import time
from typing import Any, Literal, TypeVar

from perch_lsp.agent.transcript import Transcript
from perch_lsp.store.chats import TraceStep
from perch_lsp.types.items import Item, NoticeItem, SubagentItem
from perch_lsp.wire import Json

T = TypeVar("T", bound=Item)


class Reporter:
    """Reports for a chat's own conversation."""

    subagent_name: str | None = None

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._trace: list[TraceStep] = []  # not stored yet
        self._warned: set[str] = set()
        self._deferred: list[str] = []

    def show(self, item: T) -> T:
        return self.transcript.add(item)

    def notice(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.show(NoticeItem(text=text, level=level))

    def warn_once(self, text: str) -> None:
        """Show a warning in the chat, unless this process has shown it there before."""
        if text not in self._warned:
            self._warned.add(text)
            self.transcript.notice(text, "warning")

    def defer_warning(self, text: str) -> None:
        """Keep a warning for the next turn, since every item must belong to a turn."""
        self._deferred.append(text)

    def show_deferred_warnings(self) -> None:
        while self._deferred:
            self.warn_once(self._deferred.pop(0))

    def update_card(self, **values: Any) -> None:
        """Set fields of a subagent's card. The chat's own conversation has none."""

    def add_cost(self, dollars: float) -> None:
        """Add to the cost on a subagent's card."""

    def trace(self, kind: str, started: float, **body: object) -> None:
        step = TraceStep(self.transcript.turn_id, kind, started, time.time() - started, body)
        self._trace.append(step)

    def trace_call(self, started: float, facts: Json, exchange: Json) -> None:
        """Trace a tool call. Its `exchange`, the arguments and result, is in the stored history."""
        self.trace("tool", started, **facts)

    def take_unstored(self) -> list[TraceStep]:
        steps = list(self._trace)
        self._trace.clear()  # in place, since subagents' reporters share the list
        return steps


class SubagentReporter(Reporter):
    """Reports for a subagent: its items go under its card, and its trace steps carry its id."""

    def __init__(self, parent: Reporter, card: SubagentItem) -> None:
        super().__init__(parent.transcript)
        self._trace, self._warned = parent._trace, parent._warned
        self.card, self.subagent_name = parent.show(card), card.name

    def show(self, item: T) -> T:
        item.parent_id = self.card.id
        return super().show(item)

    def update_card(self, **values: Any) -> None:
        self.transcript.update(self.card, **values)

    def add_cost(self, dollars: float) -> None:
        self.update_card(cost_usd=(self.card.cost_usd or 0) + dollars)

    def trace(self, kind: str, started: float, **body: object) -> None:
        super().trace(kind, started, **body, run=self.card.id)

    def trace_call(self, started: float, facts: Json, exchange: Json) -> None:
        """Trace a tool call with its `exchange`, since a subagent's history is not stored."""
        self.trace("tool", started, **facts, **exchange)
