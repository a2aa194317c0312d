"""Shows a reply in the chat while it streams in."""

import time
from collections.abc import Callable

import anyio

from perch_lsp import wire
from perch_lsp.agent import tokens
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.models import Adjusted, CallDelta, Event, Model, Request, Retrying, TextDelta
from perch_lsp.types.items import MessageItem, NoticeItem, ThinkingItem
from perch_lsp.types.messages import Reply, Text, Usage


class ReplyStream:
    """Serves every attempt at one reply, so that a new attempt can clear a failed one's text."""

    def __init__(
        self, conversation: Conversation, reporter: Reporter, stats: TurnStats, hooks: Hook
    ) -> None:
        self._hooks = hooks
        self._conversation, self._reporter, self._stats = conversation, reporter, stats
        self._transcript = reporter.transcript
        self._shown: list[MessageItem | ThinkingItem] = []
        self._on_accepted: Callable[[], None] | None = None
        self._retries: NoticeItem | None = None

    async def reply(
        self, model: Model, request: Request, on_accepted: Callable[[], None] | None = None
    ) -> Reply:
        """Send the request, and record the reply, its trace and its cost.

        `on_accepted` is called once, before any of the reply is shown or recorded.
        """
        started, self._on_accepted = time.time(), on_accepted
        self._clear()
        try:
            reply = await model.reply(request, self._show)
        except anyio.get_cancelled_exc_class():
            self._trace(model, started, "cancelled")
            self._spend_estimate(model, request)
            if self._text().strip():  # the user read it, and may refer to it
                self._conversation.record(Reply([Text(self._text())], model.name, "interrupted"))
            raise
        except PerchError as error:
            self._trace(model, started, "error", error=str(error))
            raise
        self._accept()
        self._trace(model, started, reply.finish, usage=wire.dump(reply.usage))
        self._conversation.record(reply)
        self._correct_text(reply.text)
        self._stats.spend(self._reporter, model.name, reply.usage)
        return reply

    def _accept(self) -> None:
        on_accepted, self._on_accepted = self._on_accepted, None
        if on_accepted:
            on_accepted()

    def _spend_estimate(self, model: Model, request: Request) -> None:
        """Count a reply that was stopped while it streamed. Its usage would have come last."""
        if written := "".join(item.text for item in self._shown):
            sent = tokens.of_text(request.system) + tokens.of_tools(request.tools)
            sent += tokens.of_history(request.messages)
            counted = self._conversation.counted  # that much is likely to have been cached
            usage = Usage(
                sent, min(counted.tokens, sent) if counted else 0, tokens.of_text(written)
            )
            self._stats.spend(self._reporter, model.name, model.priced(usage), is_estimate=True)

    def _trace(self, model: Model, started: float, outcome: str, **more: object) -> None:
        ids = [item.id for item in self._shown]
        self._reporter.trace("model", started, model=model.name, outcome=outcome, items=ids, **more)

    def _text(self) -> str:
        return "".join(item.text for item in self._shown if isinstance(item, MessageItem))

    def _clear(self) -> None:
        for item in self._shown:
            self._transcript.update(item, text="")
        self._shown = []

    def _show(self, event: Event) -> None:
        self._hooks.on_reply_event(event)
        if isinstance(event, Adjusted):
            self._clear()
            self._reporter.notice(event.notice, "warning")
            return
        if isinstance(event, Retrying):
            self._clear()
            again = f"trying again in {event.delay_s:.2g} s (retry {event.attempt})"
            text = f"{event.reason.rstrip('.')}; {again}."
            if self._retries:
                self._transcript.update(self._retries, text=text)
            else:
                self._retries = self._reporter.show(NoticeItem(text=text, level="warning"))
            return
        self._accept()
        if isinstance(event, CallDelta):
            return
        kind = MessageItem if isinstance(event, TextDelta) else ThinkingItem
        if self._shown and isinstance(self._shown[-1], kind):
            self._transcript.append(self._shown[-1], event.text)
        elif event.text:
            item = kind(text=event.text)
            self._shown.append(item)
            self._reporter.show(item)

    def _correct_text(self, text: str) -> None:
        """Show the final text, which lacks any tool call that a local model streamed as text."""
        if text.strip() != self._text().strip():
            for item in (item for item in self._shown if isinstance(item, MessageItem)):
                self._transcript.update(item, text=text)
                text = ""
