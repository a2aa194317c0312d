"""Tool calls that a model wrote as text, which local models do when their server can't parse them.

Text counts as a call only where it can hardly be anything else: a `<tool_call>` tag outside code,
JSON that is the whole reply, or unfenced JSON on the reply's last lines.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from perch_lsp.types.messages import Reply, Text, Thinking, ToolCall, ToolSpec

_Tools = Mapping[str, ToolSpec]

# Code is matched too, so that tags and JSON inside it are skipped.
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`"
_TAG = re.compile(
    _CODE + r"|<tool_call>(?P<body>.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.S | re.M
)
_JSON_LINE = re.compile(_CODE + r"|^(?P<start>[{\[])", re.S | re.M)
_ONE_FENCE = re.compile(r"```(?:json|tool_call)?\n(.*)\n```", re.S)
_NAMED = re.compile(r'\{\s*"name"\s*:\s*"([^"]+)"')
_FUNCTION = re.compile(r"<function=([^>]+)>(.*)</function>", re.S)
_PARAMETER = re.compile(r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>", re.S)
_GAP = re.compile(r"[\s;,]*")
_DECODER = json.JSONDecoder(strict=False)  # small models put raw newlines in strings
_MAX_STARTS = 50  # each is parsed to the end of the text


def recover_calls(reply: Reply, offered: Sequence[ToolSpec]) -> Reply:
    """Turn calls in the reply's text into real ones, if it is complete and has no others."""
    if reply.calls or reply.finish != "complete" or not offered:
        return reply
    tools = {tool.name: tool for tool in offered}
    parts: list[Text | Thinking | ToolCall] = []
    for part in reply.parts:
        prose, calls = _split(part.text.strip(), tools) if isinstance(part, Text) else ("", [])
        if not calls:
            parts.append(part)
        elif prose.strip():
            parts.append(Text(prose.strip(), part.opaque))
        parts += calls
    return evolve(reply, parts=parts)


def _split(text: str, tools: _Tools) -> tuple[str, list[ToolCall]]:
    whole = _ONE_FENCE.fullmatch(text)
    if calls := _json_calls(whole[1] if whole else text, tools):
        return "", calls

    def take(match: re.Match[str]) -> str:
        found = _tagged_calls((match["body"] or "").strip(), tools)
        calls.extend(found)
        return "" if found else match[0]

    prose = _TAG.sub(take, text)
    if calls:
        return prose, calls
    starts = [match.start() for match in _JSON_LINE.finditer(text) if match["start"]]
    for start in starts[:_MAX_STARTS]:
        if calls := _json_calls(text[start:], tools):
            return text[:start], calls
    return text, []


def _tagged_calls(body: str, tools: _Tools) -> list[ToolCall]:
    if calls := _json_calls(body, tools):
        return calls
    if (function := _FUNCTION.fullmatch(body)) and function[1] in tools:
        schemas = tools[function[1]].parameters.get("properties", {})
        pairs = _PARAMETER.findall(function[2])
        arguments = {name: _typed(value, schemas.get(name, {})) for name, value in pairs}
        return [ToolCall("", function[1], json.dumps(arguments))]
    if (named := _NAMED.match(body)) and named[1] in tools:
        # Clearly a call, but malformed. Pass it on, so that the model gets an error for it.
        return [ToolCall("", named[1], body)]
    return []


def _typed(value: str, schema: dict[str, Any]) -> object:
    """Convert a `<parameter>` value, which is bare text, to the type that its schema has."""
    if any("string" in option.get("type", "") for option in schema.get("anyOf", [schema])):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _json_calls(text: str, tools: _Tools) -> list[ToolCall]:
    """Parse text that consists only of calls in JSON. Return [] for any other text."""
    values: list[object] = []
    text, position = text.strip(), 0
    while position < len(text):
        try:
            value, position = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            return []
        values += value if isinstance(value, list) else [value]
        if gap := _GAP.match(text, position):
            position = gap.end()
    calls = [call for value in values if (call := _call(value, tools))]
    return calls if len(calls) == len(values) else []


def _call(value: object, tools: _Tools) -> ToolCall | None:
    match value:
        case {"function": dict(inner)}:
            return _call(inner, tools)
        case {"description": _}:
            return None  # a tool's definition, not a call of it
        case {"name": str(name), "arguments": given} | {"name": str(name), "parameters": given}:
            if name in tools and isinstance(given, dict | str):
                return ToolCall("", name, given if isinstance(given, str) else json.dumps(given))
    return None
