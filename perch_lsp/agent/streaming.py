"""One request to the model, shown in the chat as it streams."""

import time

import anyio

from perch_lsp import wire
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.models import Event, Model, Request, Retrying, TextDelta
from perch_lsp.types.items import MessageItem, ThinkingItem
from perch_lsp.types.messages import Reply, Text


class Streaming:
    def __init__(self, thread: Thread, summary: Summary) -> None:
        self._thread, self._transcript, self._summary = thread, thread.chat.transcript, summary
        self._shown: list[MessageItem | ThinkingItem] = []

    async def reply(self, model: Model, request: Request) -> Reply:
        thread, started = self._thread, time.time()
        self._withdraw()  # what a model that failed had begun to say
        try:
            reply = await model.reply(request, self._show)
        except anyio.get_cancelled_exc_class():
            self._trace(model, started, "cancelled")
            if self._text().strip():  # the user read it, and may well refer to it
                thread.record(Reply([Text(self._text())], model.name, "interrupted"))
            raise
        except PerchError as error:
            self._trace(model, started, "error", error=str(error))
            raise
        self._trace(model, started, reply.finish, usage=wire.dump(reply.usage))
        thread.record(reply)
        self._correct_text(reply)
        self._shown = []
        self._summary.spend(thread, model.name, reply.usage)
        return reply

    def _trace(self, model: Model, started: float, outcome: str, **more: object) -> None:
        items = [item.id for item in self._shown]
        self._thread.trace("model", started, model=model.name, outcome=outcome, items=items, **more)

    def _text(self) -> str:
        return "".join(item.text for item in self._shown if isinstance(item, MessageItem))

    def _withdraw(self) -> None:
        for item in self._shown:
            self._transcript.update(item, text="")
        self._shown = []

    def _show(self, event: Event) -> None:
        if isinstance(event, Retrying):
            self._withdraw()
            again = f"trying again in {event.delay_s:.2g} s (retry {event.attempt})"
            self._thread.notice(f"{event.reason.rstrip('.')}; {again}.", "warning")
            return
        kind = MessageItem if isinstance(event, TextDelta) else ThinkingItem
        if self._shown and isinstance(self._shown[-1], kind):
            self._transcript.append(self._shown[-1], event.text)
        elif event.text:
            item = kind(text=event.text)
            self._shown.append(item)
            self._thread.show(item)

    def _correct_text(self, reply: Reply) -> None:
        """A call that a local model wrote as text has been taken out of the reply."""
        text = "".join(part.text for part in reply.parts if isinstance(part, Text))
        if text.strip() != self._text().strip():
            for item in (item for item in self._shown if isinstance(item, MessageItem)):
                self._transcript.update(item, text=text)
                text = ""
