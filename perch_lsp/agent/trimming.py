"""Making a history smaller without a model. Calls keep their results, and characters stay whole."""

import json

from attrs import evolve

from perch_lsp.agent import sizes
from perch_lsp.types.messages import (
    Message,
    Reply,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from perch_lsp.workspace.text import clipped

_DROPPED = "[This output was dropped to save room. Call again if you need it.]"
_SHORT_CHARACTERS = 300
_NOT_CHEAP_TO_REDO = ("load_skill", "spawn_subagent", "run_flock", "ask_user", "propose_plan")


def recent_start(history: list[Message], tokens: int) -> int:
    """Where the last whole steps that fit those tokens begin. The very last is always in."""
    start, size = len(history), 0
    for position in reversed(range(len(history))):
        size += sizes.of_message(history[position])
        if size > tokens:
            break
        if not isinstance(history[position], ToolResult):
            start = position
    steps = (n for n in reversed(range(len(history))) if _begins_step(history[n]))
    return min(start, next(steps, 0))


def _begins_step(message: Message) -> bool:
    return isinstance(message, Reply | UserMessage)


def without_output(message: Message) -> Message:
    if isinstance(message, ToolResult) and message.name not in _NOT_CHEAP_TO_REDO:
        is_short = len(message.text) <= _SHORT_CHARACTERS and not message.images
        return message if is_short else evolve(message, text=_DROPPED, images=[])
    if isinstance(message, Reply):
        parts = [
            _brief(p, _SHORT_CHARACTERS) if isinstance(p, ToolCall) else p for p in message.parts
        ]
        return evolve(message, parts=parts)
    return message


def squeezed(messages: list[Message], tokens: int) -> list[Message]:
    """Cut the middle out of the longest, until they fit. What the user typed is never cut."""
    if sizes.of_history(messages) <= tokens:
        return messages
    share, left = tokens, tokens
    for number, size in enumerate(sorted(map(sizes.of_message, messages))):
        share = left // (len(messages) - number)
        if size > share:
            break
        left -= size
    return [_cut(m, share) if sizes.of_message(m) > share else m for m in messages]


def _cut(message: Message, tokens: int) -> Message:
    def fit(text: str) -> str:
        return clipped(text, max(sizes.characters(text, tokens), _SHORT_CHARACTERS))

    if isinstance(message, ToolResult):
        hint = "\n[Too long for your context. Ask for a smaller part.]"
        return evolve(message, text=fit(message.text) + hint, images=[])
    if isinstance(message, UserMessage):
        return evolve(message, context=fit(message.context))
    if isinstance(message, Reply):
        parts = [
            _brief(p, _SHORT_CHARACTERS) if isinstance(p, ToolCall) else evolve(p, text=fit(p.text))
            for p in message.parts
        ]
        return evolve(message, parts=parts)
    return evolve(message, text=fit(message.text))


def _brief(call: ToolCall, most: int) -> ToolCall:
    if len(call.arguments) <= most:
        return call
    try:
        given = dict(json.loads(call.arguments))
    except (ValueError, TypeError, RecursionError):
        given = {}
    short = {k: clipped(v, most) if isinstance(v, str) else v for k, v in given.items()}
    return evolve(call, arguments=json.dumps(short, ensure_ascii=False))


def unsigned(message: Message) -> Message:
    """A provider's signature holds only after the very history that it was made for."""
    if not isinstance(message, Reply):
        return message
    parts: list[Text | Thinking | ToolCall] = [
        evolve(part, opaque=None) for part in message.parts if not isinstance(part, Thinking)
    ]
    return evolve(message, parts=parts, opaque=None)
