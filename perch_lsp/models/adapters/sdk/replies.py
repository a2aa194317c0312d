"""Converts pydantic-ai's stream events and responses to Perch's types."""

import json

from pydantic_ai import messages as ai
from pydantic_core import to_jsonable_python

from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.exchange import CallDelta, TextDelta, ThinkingDelta
from perch_lsp.types.messages import Finish, Opaque, Reply, Text, Thinking, ToolCall, Usage

_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "content_filter": "refusal",
    "error": "malformed",  # the adapter lets no other kind of error through
}
# The fields that pydantic-ai needs to send a part, or a response, back to its provider.
_PART_FIELDS = ("id", "signature", "provider_name", "provider_details")
_RESPONSE_FIELDS = ("model_name", "provider_name", "canonical_system")


def delta_of(event: ai.ModelResponseStreamEvent) -> TextDelta | ThinkingDelta | CallDelta | None:
    match event:
        case ai.PartStartEvent(part=ai.TextPart(content=text)) if text:
            return TextDelta(well_formed(text))
        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)) if text:
            return TextDelta(well_formed(text))
        case ai.PartStartEvent(part=ai.ThinkingPart(content=text)) if text:
            return ThinkingDelta(well_formed(text))
        case ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=thought)) if thought:
            return ThinkingDelta(well_formed(thought))
        case (
            ai.PartStartEvent(part=ai.ToolCallPart(args=str(text)))
            | ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=str(text)))
        ) if text:
            return CallDelta(event.index, well_formed(text))
    return None


def size_of(event: ai.ModelResponseStreamEvent) -> int:
    """Return how many characters the event adds to the reply."""
    match event:
        case (
            ai.PartStartEvent(part=ai.TextPart(content=text) | ai.ThinkingPart(content=text))
            | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
        ):
            return len(text)
        case ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=thought)):
            return len(thought or "")
        case (
            ai.PartStartEvent(part=ai.ToolCallPart(args=arguments))
            | ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=arguments))
        ):
            return len(str(arguments))
    return 0


def usage_of(response: ai.ModelResponse) -> Usage:
    try:
        cost_usd = float(response.cost().total_price)
    except (LookupError, ValueError):
        cost_usd = None
    tokens = response.usage
    return Usage(tokens.input_tokens, tokens.cache_read_tokens, tokens.output_tokens, cost_usd)


def reply_of(response: ai.ModelResponse, model: str, mark: Opaque) -> Reply:
    parts: list[Text | Thinking | ToolCall] = []
    for part in response.parts:
        opaque = _fields(part, _PART_FIELDS) or None
        if isinstance(part, ai.ToolCallPart):
            name = well_formed(part.tool_name)
            parts.append(ToolCall(well_formed(part.tool_call_id), name, _arguments(part), opaque))
        elif isinstance(part, ai.ThinkingPart):
            parts.append(Thinking(well_formed(part.content), opaque))
        elif isinstance(part, ai.TextPart) and (part.content or part.provider_details):
            parts.append(Text(well_formed(part.content), opaque))
    if isinstance(refusal := (response.provider_details or {}).get("refusal"), str):
        parts.append(Text(well_formed(refusal)))
    return Reply(
        parts,
        model,
        _FINISHES.get(response.finish_reason, "complete"),
        usage_of(response),
        mark | {"origin": _fields(response, _RESPONSE_FIELDS)},
    )


def _fields(source: object, names: tuple[str, ...]) -> Opaque:
    found = {name: value for name in names if (value := getattr(source, name, None))}
    opaque: Opaque = to_jsonable_python(found)
    return opaque


def _arguments(call: ai.ToolCallPart) -> str:
    if isinstance(call.args, str) and call.args.strip():
        return well_formed(call.args)
    arguments = call.args if isinstance(call.args, dict) else {}
    return well_formed(json.dumps(arguments, ensure_ascii=False))
