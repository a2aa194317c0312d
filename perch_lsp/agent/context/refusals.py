"""Finds what made a provider refuse a request, by trying requests that lack one thing each.

It reads no error's wording. The history changes only once a request without that thing is accepted.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

from attrs import evolve, frozen

from perch_lsp.agent import tokens
from perch_lsp.agent.compaction.trimming import unsigned
from perch_lsp.agent.context.streaming import ReplyStream
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.models import ContextOverflow, Model, Request, RequestRejected
from perch_lsp.types.messages import Message, Reply, Thinking, ToolResult, ToolSpec, UserMessage

_INVALID = (None, 400, 413, 422)  # the HTTP statuses that blame the request's content
_TOO_MANY_BYTES = 413
_FILLER = "This text only tests how long a request may be. "
_FILLER_SCALE = 1.5  # prose has fewer tokens than as many bytes of code
_THINKING, _OUTPUT = "the model's earlier thinking", "the last tool output"
_NO_IMAGE = "\n[The image was removed, because the provider refused a request that had it.]"
_NO_OUTPUT = "[The call ran, but the provider refused a request with its output. Try another way.]"


@frozen
class RefusalRecovery:
    """Deals with one refused request."""

    _conversation: Conversation
    _reporter: Reporter
    _stats: TurnStats
    _stream: ReplyStream
    _model: Model
    _request: Request
    _refusal: RequestRejected

    async def reply(self) -> Reply:
        """Get a reply without what was refused. Raise `ContextOverflow` if it was the size."""
        refusal, history = self._refusal, list(self._request.messages)
        if refusal.status not in _INVALID:
            raise refusal
        has_replies = any(isinstance(message, Reply) for message in history)
        remote = [tool for tool in self._request.tools if tool.name.startswith("mcp__")]
        if refusal.status != _TOO_MANY_BYTES and not (has_replies or remote):
            raise refusal
        self._reporter.update_card(activity="Finding out why the request was refused")
        with contextlib.suppress(RequestRejected):
            again = f"{self._refused}, and took it when it was sent again."
            notify = functools.partial(self._reporter.notice, again)
            return await self._stream.reply(self._model, self._request, notify)
        for what, trial in self._trials(history):
            if reply := await self._try_history(what, trial):
                return reply
        if refusal.status == _TOO_MANY_BYTES:
            raise self._overflow()
        if await self._refuses(self._request.tools):
            return await self._without_tools(remote)
        if await self._is_too_long(history):
            raise self._overflow()
        trial = _changed(history, _latest(history), _without_output)
        if trial != history and (reply := await self._try_history(_OUTPUT, trial)):
            return reply
        unanswered = sum(isinstance(history[n], UserMessage) for n in _latest(history))
        remedy = "Take your last message back with /rewind chat"
        if unanswered > 1:
            remedy = f"Take your last {unanswered} messages back, each with /rewind chat"
        raise PerchError(
            f"{self._model.provider.label} refused something in this chat{self._quote}. "
            f"{remedy}, or choose another model."
        )

    @property
    def _quote(self) -> str:
        return f" ({words})" if (words := self._refusal.provider_message) else ""

    @property
    def _refused(self) -> str:
        return f"{self._model.provider.label} refused the request{self._quote}"

    def _overflow(self) -> ContextOverflow:
        return ContextOverflow(str(self._refusal), self._refusal.provider_message)

    def _trials(self, history: list[Message]) -> Iterator[tuple[str, list[Message]]]:
        """Yield histories that lack images or thinking, each with the name of what it lacks."""
        if any(map(_has_thinking, history)) and self._refusal.status != _TOO_MANY_BYTES:
            yield _THINKING, history
        images = {n for n, one in enumerate(history) if isinstance(one, ToolResult) and one.images}
        latest = images & _latest(history)
        if latest and images - latest:
            yield "the earlier images", _changed(history, images - latest, _without_images)
            yield "the latest images", _changed(history, latest, _without_images)
        if images:
            yield "its images", _changed(history, images, _without_images)

    async def _try_history(self, what: str, trial: list[Message]) -> Reply | None:
        trial = list(map(unsigned, trial))

        def keep() -> None:
            self._conversation.replace_history(trial)
            if what == _THINKING:
                self._conversation.thinking_refusals[self._model.name] += 1
            if what == _OUTPUT:
                self._conversation.reads.forget()  # the model hasn't seen a file that it read
            self._announce(what)

        try:
            return await self._stream.reply(
                self._model, evolve(self._request, messages=trial), keep
            )
        except RequestRejected:
            return None

    async def _without_tools(self, suspects: list[ToolSpec]) -> Reply:
        """Go on without the MCP tools that are refused, or without all if none is on its own."""
        others = [tool for tool in self._request.tools if tool not in suspects]
        if not suspects or await self._refuses(others):
            raise self._refusal
        names = [tool.name for tool in await self._refused_among(suspects) or suspects]

        def keep() -> None:
            self._conversation.refused_tools.update((self._model.name, name) for name in names)
            self._announce(", ".join(names))

        tools = [tool for tool in self._request.tools if tool.name not in names]
        return await self._stream.reply(self._model, evolve(self._request, tools=tools), keep)

    async def _refused_among(self, tools: list[ToolSpec]) -> list[ToolSpec]:
        if not await self._refuses(tools):
            return []
        if not (half := len(tools) // 2):
            return tools
        return await self._refused_among(tools[:half]) + await self._refused_among(tools[half:])

    async def _is_too_long(self, history: list[Message]) -> bool:
        """Return whether harmless text is refused too, in place of the new messages and of all."""
        tools, start = self._request.tools, min(_latest(history), default=len(history))
        accepted, new = history[:start], history[start:]
        try:
            if not await self._refuses(tools, *accepted, _filler(new)):
                return False
            return await self._refuses(tools, _filler(history))
        except ContextOverflow:
            return False  # the provider names an overflow when there is one

    async def _refuses(self, tools: Sequence[ToolSpec], *messages: Message) -> bool:
        """Ask for one word, with these tools and after these messages."""
        self._stats.check_cap()
        probe = evolve(self._request, messages=[*messages, UserMessage("Say OK.")], tools=tools)
        try:
            reply = await self._model.reply(probe, lambda _: None)
        except RequestRejected:
            return True
        self._stats.spend(self._reporter, self._model.name, reply.usage)
        return False

    def _announce(self, what: str) -> None:
        self._reporter.notice(f"{self._refused}, so the chat goes on without {what}.", "warning")


def _filler(messages: list[Message]) -> UserMessage:
    """Return a harmless message with at least as many tokens as these."""
    size = tokens.of_history(messages) * tokens.BYTES_PER_TOKEN * _FILLER_SCALE
    return UserMessage(_FILLER * int(size / len(_FILLER)))


def _latest(history: list[Message]) -> set[int]:
    """Return the positions after the last reply, which no accepted request has had."""
    replies = (n for n, message in enumerate(history) if isinstance(message, Reply))
    return set(range(max(replies, default=-1) + 1, len(history)))


def _changed(
    history: list[Message], positions: set[int], change: Callable[[ToolResult], ToolResult]
) -> list[Message]:
    return [
        change(message) if n in positions and isinstance(message, ToolResult) else message
        for n, message in enumerate(history)
    ]


def _without_images(result: ToolResult) -> ToolResult:
    return evolve(result, text=result.text + _NO_IMAGE, images=[])


def _without_output(result: ToolResult) -> ToolResult:
    return evolve(result, text=_NO_OUTPUT, images=[])


def _has_thinking(message: Message) -> bool:
    parts = message.parts if isinstance(message, Reply) else []
    return any(isinstance(part, Thinking) or part.opaque for part in parts)
