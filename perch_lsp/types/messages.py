"""The history that a model sees, in Perch's own terms. It is stored as it stands here."""

from typing import Any, Literal

from attrs import Factory, frozen

# What a provider wants back with a part (signatures, item ids), opaque outside `models`.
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
        """Start a sum from `NOTHING_USED`. With one unknown price, the total's is unknown too."""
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
    """Perch's own word to the model, appended when something changes in mid-chat."""

    text: str
    kind: Literal["note"] = "note"


@frozen
class Reply:
    parts: list[Text | Thinking | ToolCall]
    model: str  # provider/model; opaque fields go back to this model alone
    # `length`: cut off by the token limit, so its last part is incomplete.
    # `interrupted`: the text that had arrived when the user cancelled.
    finish: Literal["complete", "length", "refusal", "interrupted"] = "complete"
    usage: Usage = Usage()
    opaque: Opaque | None = None
    kind: Literal["reply"] = "reply"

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
    """In a stored chat: from here on, the model sees these in place of all that came before."""

    messages: list[Message]
    kind: Literal["compacted"] = "compacted"


@frozen
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema
