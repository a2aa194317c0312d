"""Proves in a few requests that a model does all that a chat needs of it."""

import base64
import io
import json
import time
from collections.abc import AsyncIterator, Sequence
from typing import Literal

from attrs import frozen

from perch_lsp.models.errors import ModelError
from perch_lsp.models.exchange import Adjusted, Event, Request, Retrying, TextDelta
from perch_lsp.models.model import Model
from perch_lsp.types.messages import (
    NOTHING_USED,
    Image,
    Message,
    Reply,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from perch_lsp.workspace.text import one_line

_SYSTEM = "This is a test of the connection. Do as you are asked, briefly."
_WORDS = {"a.txt": "heron", "b.txt": "willow"}
_READ = ToolSpec(
    "read",
    "Read a text file or a picture.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)


@frozen
class Finding:
    """The outcome of one check. A `note` is something that a chat works without."""

    status: Literal["ok", "note", "wrong"]
    check: str
    text: str


class Proof:
    def __init__(self, model: Model) -> None:
        self.usage = NOTHING_USED
        self._model = model
        self._history: list[Message] = []
        self._events: list[Event] = []

    async def findings(self) -> AsyncIterator[Finding]:
        """Run the checks, up to the first request that fails."""
        checks = {"streaming": self._streaming, "tool call": self._tools, "image": self._image}
        for name, check in checks.items():
            try:
                async for finding in check():
                    yield finding
            except ModelError as error:
                yield Finding("wrong", name, str(error))
                return
        for event in self._events:
            if isinstance(event, Retrying | Adjusted):
                text = event.reason if isinstance(event, Retrying) else event.notice
                yield Finding("note", "retried", text)

    async def _ask(self, *messages: Message, tools: Sequence[ToolSpec] = (_READ,)) -> Reply:
        self._history += messages
        request = Request(_SYSTEM, self._history, tools, "doctor", "high")
        reply = await self._model.reply(request, self._events.append)
        self._history.append(reply)
        self.usage += reply.usage
        return reply

    async def _streaming(self) -> AsyncIterator[Finding]:
        started = time.monotonic()
        reply = await self._ask(UserMessage("Count from one to ten, in words."), tools=())
        seconds = time.monotonic() - started
        pieces = sum(isinstance(event, TextDelta) for event in self._events)
        if not reply.text.strip():
            yield Finding("wrong", "streaming", f"no text came; the reply ended as {reply.finish}")
        elif pieces > 1:
            yield Finding("ok", "streaming", f"{pieces} pieces in {seconds:.1f} s")
        else:
            yield Finding("note", "streaming", f"the text came in one piece, after {seconds:.1f} s")

    async def _tools(self) -> AsyncIterator[Finding]:
        ask = "Read a.txt and b.txt, with both calls in one reply. Then say the word in each."
        first = reply = await self._ask(UserMessage(ask))
        if not first.calls:
            yield Finding("wrong", "tool call", "it made none, so it can't read or edit files")
            return
        if wrong := next((call for call in first.calls if not _is_valid(call)), None):
            made = one_line(f"{wrong.name} {wrong.arguments}", 100)
            yield Finding("wrong", "tool call", f"it doesn't fit the tool on offer: {made}")
            return
        yield Finding("ok", "tool call", "it called the tool")
        if len(first.calls) > 1:
            yield Finding("ok", "parallel", f"{len(first.calls)} calls in one reply")
        else:
            yield Finding("note", "parallel", "one call at a time, so work takes more steps")
        for _ in _WORDS:
            if reply.calls:
                results = (ToolResult(c.id, c.name, _word(c.arguments)) for c in reply.calls)
                reply = await self._ask(*results)
        if any(word in reply.text.lower() for word in _WORDS.values()):
            yield Finding("ok", "result", "it repeated what the tool returned")
        else:
            yield Finding("wrong", "result", "it did not repeat what the tool returned")
        sent = (part for one in self._history[:-1] if isinstance(one, Reply) for part in one.parts)
        if any(isinstance(part, Thinking) for part in sent):
            yield Finding("ok", "thinking", "it thought, and the next request was accepted")
        else:
            yield Finding("note", "thinking", "it showed none")

    async def _image(self) -> AsyncIterator[Finding]:
        if not self._model.takes_images:
            yield Finding("note", "image", "not tried: it is not set up to take images")
            return
        reply = await self._ask(UserMessage("Read c.png, and name its colour in English."))
        if not reply.calls:
            yield Finding("note", "image", "not tried: it did not ask for the picture")
            return
        square = [_green_square()]
        reply = await self._ask(*(ToolResult(c.id, c.name, "", images=square) for c in reply.calls))
        if "green" in reply.text.lower():
            yield Finding("ok", "image", "it named the colour")
        else:
            yield Finding("wrong", "image", "it did not name the colour")


def _is_valid(call: ToolCall) -> bool:
    try:
        return call.name == _READ.name and isinstance(json.loads(call.arguments)["path"], str)
    except (ValueError, LookupError, TypeError):
        return False


def _word(arguments: str) -> str:
    return next((word for file, word in _WORDS.items() if file in arguments), "No such file.")


def _green_square() -> Image:
    from PIL import Image as Pillow

    Pillow.new("RGB", (64, 64), "green").save(buffer := io.BytesIO(), "PNG")
    return Image("image/png", base64.b64encode(buffer.getvalue()).decode())
