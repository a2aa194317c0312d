"""Provider-neutral types for the history that a model sees. Their fields are the stored format."""

from typing import Any, Literal

from attrs import Factory, frozen

# Data that a provider needs back with a part (signatures, item ids). Only `models` reads it.
Opaque = dict[str, Any]


@frozen
class Image:
    media_type: str
    base64: str


@frozen
class Text:
    text: str
    opaque: Opaque | None = None
    kind: Literal["text"] = "text"


@frozen
class Thinking:
    text: str
    opaque: Opaque | None = None
    kind: Literal["thinking"] = "thinking"


@frozen
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON
    opaque: Opaque | None = None
    kind: Literal["toolCall"] = "toolCall"


@frozen
class Usage:
    input_tokens: int = 0  # all of them, cached or not
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None where the price is unknown

    def __add__(self, other: "Usage") -> "Usage":
        """Add usages. An unknown cost makes the sum's unknown, so start from `NOTHING_USED`."""
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None if mine is None or theirs is None else mine + theirs,
        )


NOTHING_USED = Usage(cost_usd=0.0)


@frozen
class UserMessage:
    text: str
    context: str = ""  # the selection, diagnostics and so on that came with it
    kind: Literal["user"] = "user"


@frozen
class Note:
    """A message from Perch to the model, appended when something changes during a chat."""

    text: str
    kind: Literal["note"] = "note"


# `length`: cut off by the token limit, so its last part is incomplete.
# `interrupted`: the text that had arrived when the user cancelled.
# `malformed`: it ended in a tool call that the provider could not read, and left out.
Finish = Literal["complete", "length", "refusal", "interrupted", "malformed"]


@frozen
class Reply:
    parts: list[Text | Thinking | ToolCall]
    model: str  # provider/model; opaque fields go back to this model alone
    finish: Finish = "complete"
    usage: Usage = Usage()
    opaque: Opaque | None = None
    kind: Literal["reply"] = "reply"

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


@frozen
class ToolResult:
    call_id: str
    name: str
    text: str
    failed: bool = False
    images: list[Image] = Factory(list)
    kind: Literal["toolResult"] = "toolResult"


Message = UserMessage | Note | Reply | ToolResult


@frozen
class Compacted:
    """Marks a compaction in a stored chat: its messages replace all the earlier ones."""

    messages: list[Message]
    kind: Literal["compacted"] = "compacted"


@frozen
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema
