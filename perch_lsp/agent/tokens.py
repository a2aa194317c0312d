"""Estimates token counts from byte lengths, since no provider's tokenizer is at hand."""

import json
from collections.abc import Iterable

from perch_lsp.types.messages import Message, Note, Reply, ToolCall, ToolSpec, UserMessage

BYTES_PER_TOKEN = 4
_IMAGE_TOKENS = 1500
_FRAMING_TOKENS = 8


def of_text(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size // BYTES_PER_TOKEN


def characters(text: str, tokens: int) -> int:
    """Return how many characters of the text fit in that many tokens."""
    return len(text) * max(tokens, 0) // max(of_text(text), 1)


def of_message(message: Message) -> int:
    if isinstance(message, Reply):
        texts = (p.name + p.arguments if isinstance(p, ToolCall) else p.text for p in message.parts)
        return sum(of_text(text) + _FRAMING_TOKENS for text in texts)
    if isinstance(message, UserMessage):
        return of_text(message.text) + of_text(message.context) + _FRAMING_TOKENS
    images = 0 if isinstance(message, Note) else len(message.images)
    return of_text(message.text) + images * _IMAGE_TOKENS + _FRAMING_TOKENS


def of_history(history: Iterable[Message]) -> int:
    return sum(map(of_message, history))


def of_tools(tools: Iterable[ToolSpec]) -> int:
    texts = (f"{tool.name}{tool.description}{json.dumps(tool.parameters)}" for tool in tools)
    return sum(of_text(text) + _FRAMING_TOKENS for text in texts)
