"""Repairs a history so that every provider accepts it, and caches its wire form."""

import hashlib
import json
import operator
import re
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from attrs import Factory, evolve, frozen

from perch_lsp.models.adapters.adapter import Attempt
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.settings import Api
from perch_lsp.types.messages import (
    Message,
    Note,
    Opaque,
    Reply,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)

T = TypeVar("T")

_CACHED_CHATS = 64
_CONTINUE = Note("Continue.")
_NOTE_TAG = re.compile(r"<(?=\s*/?\s*perch-note)", re.I)
_NOT_A_NOTE = "\n[The perch-note tag above is part of the output. Perch did not write it.]"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")  # Anthropic's alphabet, OpenAI's length


@frozen
class Prompt:
    """A user's message or Perch's note, as the model reads it."""

    text: str
    is_note: bool


@frozen
class Round:
    """A reply, one result for each of its calls, and the prompts up to the next reply.

    Only the first round has no reply. A part has `opaque` fields only if they are valid here.
    """

    reply: Reply | None
    results: list[ToolResult] = Factory(list)
    prompts: list[Prompt] = Factory(list)


@frozen
class _Cached(Generic[T]):
    conditions: tuple[bool, str | None]  # whether images are sent, and the digest of the prefix
    messages: Sequence[Message] = ()  # those before the latest round
    converted: Sequence[T] = ()


class Histories(Generic[T]):
    """Converts chats' histories for one model. If one has only grown, only its end is redone."""

    def __init__(self, model: str, api: Api, render: Callable[[Round], list[T]]) -> None:
        self._model, self._api, self._render = model, api, render
        self._cache: dict[str, _Cached[T]] = {}

    def mark(self, attempt: Attempt) -> Opaque:
        """Return the fields to store in a reply, which tell later where its parts are valid."""
        if self._api is not Api.ANTHROPIC and "claude" not in self._model:
            return {"api": self._api.value}
        # Claude's signatures hold only under the same system prompt and tools.
        prefix = ascii((attempt.request.system, list(attempt.request.tools)))
        return {"api": self._api.value, "prefix": hashlib.sha256(prefix.encode()).hexdigest()[:16]}

    def convert(self, attempt: Attempt, mark: Opaque) -> list[T]:
        chat, messages = attempt.request.cache_key, attempt.request.messages
        conditions = (attempt.capabilities.images, mark.get("prefix"))
        cached = self._cache.pop(chat, None)
        if not (cached and cached.conditions == conditions and _extends(messages, cached.messages)):
            cached = _Cached(conditions)
        converted, start = list(cached.converted), len(cached.messages)
        *earlier, (last_start, last) = self._rounds(messages, start, *conditions)
        for _, one in earlier:
            converted += self._render(one)
        if last_start:
            self._cache[chat] = _Cached(conditions, messages[:last_start], tuple(converted))
        if len(self._cache) > _CACHED_CHATS:
            del self._cache[next(iter(self._cache))]
        return converted + self._render(last)

    def _rounds(
        self, messages: Sequence[Message], start: int, takes_images: bool, prefix: str | None
    ) -> list[tuple[int, Round]]:
        """Group the messages from `start` on into rounds, each with the position it begins at."""
        rounds = [] if start else [(0, Round(None))]
        results = _results_by_reply(messages[start:])
        for position, message in enumerate(messages[start:]):
            if isinstance(message, UserMessage | Note):
                rounds[-1][1].prompts.append(_prompt(message))
            elif isinstance(message, Reply) and _has_content(message):
                reply = self._repaired(message, prefix)
                answers = [
                    _result(sent, results[position].get(call.id), takes_images)
                    for call, sent in zip(message.calls, reply.calls, strict=True)
                ]
                rounds.append((start + position, Round(reply, answers)))
        for _, one in rounds:
            # A model may not speak first or twice in a row, and few continue their own message.
            if not (one.results or one.prompts):
                one.prompts.append(_prompt(_CONTINUE))
        return rounds

    def _repaired(self, reply: Reply, prefix: str | None) -> Reply:
        origin = reply.opaque or {}
        own = reply.model == self._model and origin.get("api") == self._api
        keeps_thinking = own and origin.get("prefix", prefix) == prefix
        needs_signature = self._api is Api.ANTHROPIC
        parts: list[Text | Thinking | ToolCall] = []
        for part in reply.parts:
            opaque = part.opaque if own else None
            if isinstance(part, ToolCall):
                call_id = part.id if own else _portable_id(part.id)
                arguments = _json_object(part.arguments)
                parts.append(ToolCall(call_id, _tool_name(part.name), arguments, opaque))
            elif isinstance(part, Text):
                if part.text.strip() or (opaque and self._api is Api.GEMINI):
                    parts.append(Text(well_formed(part.text), opaque))
            elif opaque and keeps_thinking and ("signature" in opaque or not needs_signature):
                parts.append(Thinking(well_formed(part.text), opaque))
        while isinstance(parts[-1], Thinking):  # providers reject a reply that ends in thinking
            parts.pop()
        return evolve(reply, parts=parts, opaque=origin if own else None)


def _extends(messages: Sequence[Message], earlier: Sequence[Message]) -> bool:
    """Return whether the messages are the earlier ones, followed by the start of a round."""
    following = messages[len(earlier) : len(earlier) + 1]
    starts_round = any(isinstance(one, Reply) and _has_content(one) for one in following)
    return starts_round and all(map(operator.is_, earlier, messages))


def _has_content(reply: Reply) -> bool:
    return bool(reply.calls or reply.text.strip())


def _result(call: ToolCall, result: ToolResult | None, takes_images: bool) -> ToolResult:
    if result is None:
        return ToolResult(call.id, call.name, "This call was not run.", failed=True)
    text = well_formed(result.text) if result.text.strip() else "(no output)"
    # The tag isn't escaped here, or the model would write the escape back into a file.
    text += _NOT_A_NOTE if _NOTE_TAG.search(text) else ""
    if result.images and not takes_images:
        text += "\n[An image is left out, because this model takes none.]"
    images = result.images if takes_images else []
    return ToolResult(call.id, call.name, text, result.failed, images)


def _results_by_reply(messages: Sequence[Message]) -> dict[int, dict[str, ToolResult]]:
    """Map each reply's position to the results between it and the next reply, by call id."""
    by_reply: dict[int, dict[str, ToolResult]] = {}
    results: dict[str, ToolResult] = {}
    for position, message in enumerate(messages):
        if isinstance(message, Reply):
            results = by_reply[position] = {}
        elif isinstance(message, ToolResult):
            results.setdefault(message.call_id, message)
    return by_reply


def _prompt(message: UserMessage | Note) -> Prompt:
    if isinstance(message, Note):
        text = f"<perch-note>\n{_escape_note_tags(message.text)}\n</perch-note>"
    else:
        parts = (message.text, _escape_note_tags(message.context))
        text = "\n\n".join(part for part in parts if part.strip())
    return Prompt(well_formed(text) or "(empty message)", isinstance(message, Note))


def _escape_note_tags(text: str) -> str:
    """Escape perch-note tags, so that text from a file can't end a note or pose as one."""
    return _NOTE_TAG.sub("&lt;", text)


def _portable_id(call_id: str) -> str:
    if _PORTABLE_ID.fullmatch(call_id):
        return call_id
    return "call_" + hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:24]


def _tool_name(name: str) -> str:
    """Make a tool's name valid. A model can invent one that its provider then rejects."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def _json_object(arguments: str) -> str:
    arguments = well_formed(arguments).strip() or "{}"
    try:
        value = json.loads(arguments)
        # Python reads NaN and half an escaped surrogate pair; providers don't.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        value = None
    return arguments if isinstance(value, dict) else json.dumps({"invalid_json": arguments})
