"""Converts Perch's history to pydantic-ai messages, repaired so that every provider accepts it."""

import base64
import hashlib
import json
import operator
import re
from collections.abc import Sequence

from pydantic_ai import messages as ai

from perch_lsp.models.adapters.text import well_formed
from perch_lsp.settings import Api
from perch_lsp.types.messages import Message, Note, Reply, Text, ToolCall, ToolResult, UserMessage

_CONTINUE = Note("Continue.")
_NOTE_TAG = re.compile(r"<(?=\s*/?\s*perch-note)", re.I)
_NOT_A_NOTE = "\n[The perch-note tag above is part of the output. Perch did not write it.]"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")  # Anthropic's alphabet, OpenAI's length


class History:
    """Converts one chat's history for one model. If it has only grown, only the end is redone."""

    def __init__(self, model: str, api: Api, takes_images: bool) -> None:
        self._model = model
        self._api = api
        self._takes_images = takes_images
        # The messages before the latest reply, and their conversion.
        self._cached: tuple[Sequence[Message], list[ai.ModelMessage]] = ((), [])

    def convert(self, messages: Sequence[Message]) -> list[ai.ModelMessage]:
        known, history = self._cached
        start = len(known)
        continues = start < len(messages) and isinstance(messages[start], Reply)
        if not (continues and all(map(operator.is_, known, messages))):
            start, history = 0, []
        history, last = list(history), (0, 0)
        results = _results_by_reply(messages[start:])
        for position, message in enumerate(messages[start:]):
            if isinstance(message, UserMessage | Note):
                history.append(_prompt(message))
            elif isinstance(message, Reply):
                last = (start + position, len(history))
                if response := self._response(message):
                    _ensure_user_turn(history)
                    history.append(response)
                    if calls := message.calls:
                        history.append(self._tool_results(calls, response, results[position]))
        self._cached = (messages[: last[0]], history[: last[1]])
        _ensure_user_turn(history)
        return history

    def _response(self, reply: Reply) -> ai.ModelResponse | None:
        own = reply.model == self._model and (reply.opaque or {}).get("api") == self._api
        parts: list[ai.ModelResponsePart] = []
        for part in reply.parts:
            fields = dict(part.opaque or {}) if own else {}
            if isinstance(part, ToolCall):
                call_id = part.id if own else _portable_id(part.id)
                arguments = _json_object(part.arguments)
                parts.append(ai.ToolCallPart(_tool_name(part.name), arguments, call_id, **fields))
            elif isinstance(part, Text):
                if part.text.strip() or (fields and self._api is Api.GEMINI):
                    parts.append(ai.TextPart(well_formed(part.text), **fields))
            elif fields and (self._api is not Api.ANTHROPIC or "signature" in fields):
                parts.append(ai.ThinkingPart(well_formed(part.text), **fields))
        # Providers reject a reply that ends in thinking.
        while parts and isinstance(parts[-1], ai.ThinkingPart):
            parts.pop()
        if not any(isinstance(part, ai.ToolCallPart) or part.has_content() for part in parts):
            return None
        origin = (reply.opaque or {}).get("origin", {}) if own else {}
        return ai.ModelResponse(parts, **origin)

    def _tool_results(
        self, calls: list[ToolCall], response: ai.ModelResponse, results: dict[str, ToolResult]
    ) -> ai.ModelRequest:
        """Give each call exactly one result, straight after the reply that made it."""
        parts = []
        for call, sent in zip(calls, response.tool_calls, strict=True):
            not_run = ToolResult(call.id, call.name, "This call was not run.", failed=True)
            parts.append(self._tool_result(sent, results.get(call.id, not_run)))
        return ai.ModelRequest(parts)

    def _tool_result(self, call: ai.ToolCallPart, result: ToolResult) -> ai.ToolReturnPart:
        text = well_formed(result.text) if result.text.strip() else "(no output)"
        # The tag isn't escaped here, or the model would write the escape back into a file.
        text += _NOT_A_NOTE if _NOTE_TAG.search(text) else ""
        content: str | list[str | ai.BinaryContent] = text
        if result.images and not self._takes_images:
            content = f"{text}\n[An image is left out, because this model takes none.]"
        elif result.images:
            content = [text] + [
                ai.BinaryContent(base64.b64decode(image.base64), media_type=image.media_type)
                for image in result.images
            ]
        # OpenAI's formats can't mark a failure, and pydantic-ai would wrap the text in JSON.
        marked = result.failed and self._api in (Api.ANTHROPIC, Api.GEMINI)
        return ai.ToolReturnPart(
            call.tool_name, content, call.tool_call_id, outcome="failed" if marked else "success"
        )


def _ensure_user_turn(history: list[ai.ModelMessage]) -> None:
    """Add "Continue." unless the user spoke last.

    A model may not speak first or twice in a row, and few will continue their own message.
    """
    if not history or isinstance(history[-1], ai.ModelResponse):
        history.append(_prompt(_CONTINUE))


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


def _prompt(message: UserMessage | Note) -> ai.ModelRequest:
    if isinstance(message, Note):
        text = f"<perch-note>\n{_escape_note_tags(message.text)}\n</perch-note>"
    else:
        parts = (message.text, _escape_note_tags(message.context))
        text = "\n\n".join(part for part in parts if part.strip())
    return ai.ModelRequest([ai.UserPromptPart(well_formed(text) or "(empty message)")])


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
