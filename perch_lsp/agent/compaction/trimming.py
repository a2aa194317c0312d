"""Shrinks a history without a model. Every call keeps a result, since providers demand one."""

import json

from attrs import evolve

from perch_lsp.agent import tokens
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
_COSTLY_TO_REPEAT = ("load_skill", "spawn_subagent", "run_flock", "ask_user", "propose_plan")


def recent_start(history: list[Message], room: int) -> int:
    """Return the index of the latest whole steps that fit `room` tokens, or of the last step."""
    start, size = len(history), 0
    for position in reversed(range(len(history))):
        size += tokens.of_message(history[position])
        if size > room:
            break
        if not isinstance(history[position], ToolResult):
            start = position
    steps = (n for n in reversed(range(len(history))) if _begins_step(history[n]))
    return min(start, next(steps, 0))


def _begins_step(message: Message) -> bool:
    return isinstance(message, Reply | UserMessage)


def without_output(message: Message) -> Message:
    """Drop a long tool result, and shorten long arguments."""
    if isinstance(message, ToolResult) and message.name not in _COSTLY_TO_REPEAT:
        is_short = len(message.text) <= _SHORT_CHARACTERS and not message.images
        return message if is_short else evolve(message, text=_DROPPED, images=[])
    if isinstance(message, Reply):
        parts = [
            _short_call(p, _SHORT_CHARACTERS) if isinstance(p, ToolCall) else p
            for p in message.parts
        ]
        return evolve(message, parts=parts)
    return message


def shortened(messages: list[Message], room: int) -> list[Message]:
    """Cut the middle out of the longest messages until all fit. What the user typed stays."""
    if tokens.of_history(messages) <= room:
        return messages
    share = left = room
    for number, size in enumerate(sorted(map(tokens.of_message, messages))):
        share = left // (len(messages) - number)
        if size > share:
            break
        left -= size
    return [_cut(m, share) if tokens.of_message(m) > share else m for m in messages]


def _cut(message: Message, room: int) -> Message:
    def fit(text: str) -> str:
        return clipped(text, max(tokens.characters(text, room), _SHORT_CHARACTERS))

    if isinstance(message, ToolResult):
        hint = "\n[Too long for your context. Ask for a smaller part.]"
        return evolve(message, text=fit(message.text) + hint, images=[])
    if isinstance(message, UserMessage):
        return evolve(message, context=fit(message.context))
    if isinstance(message, Reply):
        parts = [
            _short_call(p, _SHORT_CHARACTERS)
            if isinstance(p, ToolCall)
            else evolve(p, text=fit(p.text))
            for p in message.parts
        ]
        return evolve(message, parts=parts)
    return evolve(message, text=fit(message.text))


def _short_call(call: ToolCall, limit: int) -> ToolCall:
    if len(call.arguments) <= limit:
        return call
    try:
        given = dict(json.loads(call.arguments))
    except (ValueError, TypeError, RecursionError):
        given = {}
    short = {k: clipped(v, limit) if isinstance(v, str) else v for k, v in given.items()}
    return evolve(call, arguments=json.dumps(short, ensure_ascii=False))


def unsigned(message: Message) -> Message:
    """Remove a reply's thinking and signatures, which are valid only after the original history."""
    if not isinstance(message, Reply):
        return message
    parts: list[Text | Thinking | ToolCall] = [
        evolve(part, opaque=None) for part in message.parts if not isinstance(part, Thinking)
    ]
    return evolve(message, parts=parts, opaque=None)
