"""A request to a model, and the events that stream in while it replies."""

from collections.abc import Sequence

from attrs import frozen

from perch_lsp.types.messages import Message, ToolSpec, Usage


@frozen
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec]
    cache_key: str  # the chat's id: requests that share it share a prefix
    effort: str | None = None  # as the user chose it; the model translates it
    max_output_tokens: int | None = None  # a lower limit than the model's usual one
    streams_calls: bool = False  # whether `CallDelta`s are wanted


@frozen
class TextDelta:
    text: str


@frozen
class ThinkingDelta:
    text: str


@frozen
class CallDelta:
    """More of a tool call's arguments."""

    index: int  # the same for each delta of one call
    text: str


@frozen
class Retrying:
    """The reply starts again after `delay_s`: discard what was streamed so far."""

    reason: str
    attempt: int  # 1 for the first retry
    delay_s: float


@frozen
class Adjusted:
    """The provider refused an option, so the request is sent again without it."""

    notice: str


Event = TextDelta | ThinkingDelta | CallDelta | Retrying | Adjusted


@frozen
class WebSearchAnswer:
    """The answer of a provider's own web search."""

    text: str
    sources: dict[str, str]  # titles, by address
    usage: Usage
