"""Gives MCP tools names and schemas that providers accept, and searches among them."""

import collections
import functools
import json
import math
import re
from collections.abc import Sequence
from typing import Any

from attrs import field, frozen

from perch_lsp.types.messages import ToolSpec
from perch_lsp.wire import Json
from perch_lsp.workspace.text import digest

_LONGEST_NAME = 64  # the lowest limit among the providers
_LONGEST_DESCRIPTION = 2000
_MAX_NODES = 2000
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_LEFT_OUT = ("$schema", "$id", "$defs", "definitions", "$comment")
_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "not")
_STOP_WORDS = {"mcp", "tool", "a", "an", "the", "to", "of", "for", "in", "on", "and", "or", "with"}
_SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")


@frozen(slots=False)
class RemoteTool:
    server: str
    own_name: str  # as its server calls it
    description: str
    schema: Json = field(hash=False)
    only_reads: bool = False  # as its server claims

    @functools.cached_property
    def name(self) -> str:
        """The name that the model sees. It depends on no other tool, so saved rules stay right."""
        whole = f"mcp__{self.server}__{self.own_name}"
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
        if plain == whole and len(whole) <= _LONGEST_NAME:
            return whole
        return f"{plain[: _LONGEST_NAME - 7]}_{digest(self.own_name)[:6]}"

    @functools.cached_property
    def spec(self) -> ToolSpec | None:
        """The spec to send, or None if a provider might reject it and so fail every request."""
        try:
            inlined = _Inliner(self.schema).inline(self.schema)
            schema = {"type": "object", "properties": {}} | inlined
            json.dumps(schema, allow_nan=False)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        if schema["type"] != "object" or {*_SCHEMA_LISTS, "enum", "not"} & set(schema):
            return None
        return ToolSpec(self.name, self.description[:_LONGEST_DESCRIPTION], schema)

    def describe(self) -> str:
        schema = {key: value for key, value in self.schema.items() if key != "$schema"}
        arguments = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        return f"{self.name}: {self.description[:_LONGEST_DESCRIPTION]}\nArguments: {arguments}"


class _Inliner:
    """Inlines a schema's references, and raises if it has anything that some provider rejects."""

    def __init__(self, root: Json) -> None:
        self._root, self._nodes = root, 0

    def inline(self, schema: Any) -> Json:
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            raise ValueError("it is huge, or refers to itself")
        result = {key: value for key, value in schema.items() if key not in _LEFT_OUT}
        if "$ref" in result:
            first, *steps = result.pop("$ref").split("/")
            target = functools.reduce(dict.__getitem__, steps, {"#": self._root}[first])
            return self.inline(target | result)
        for key in (key for key in _ONE_SCHEMA if not isinstance(result.get(key, True), bool)):
            result[key] = self.inline(result[key])
        for key in (key for key in _SCHEMA_LISTS if key in result):
            result[key] = list(map(self.inline, result[key]))
        if "properties" in result:
            result["properties"] = {k: self.inline(v) for k, v in result["properties"].items()}
        kinds = result.get("type", [])
        kinds = [kinds] if isinstance(kinds, str) else kinds
        if "array" in kinds:
            result.setdefault("items", {})
        if (
            not all(kind in _TYPES for kind in kinds)
            or not all(
                re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", k) for k in result.get("properties", ())
            )
            or not isinstance(result.get("required", []), list)
            or isinstance(result.get("exclusiveMinimum", result.get("exclusiveMaximum")), bool)
        ):
            raise ValueError("it is not today's JSON Schema")
        return result


def _words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced)}


def find(tools: Sequence[RemoteTool], query: str) -> list[RemoteTool]:
    """Return the tools that `query` names exactly, or else all that share a word, best first."""
    given = re.split(r"[\s,]+", query)
    named = [tool for tool in tools if tool.name in given or tool.own_name in given]
    if len({tool.own_name for tool in named}) >= len(set(filter(None, given))) > 0:
        return named
    wanted = _words(query) - _STOP_WORDS
    shared = [(wanted & _words(t.name), wanted & _words(t.description)) for t in tools]
    uses = collections.Counter(word for in_name, in_text in shared for word in in_name | in_text)

    def weight(words: set[str]) -> float:
        return sum(math.log(1 + len(tools) / uses[word]) for word in words)

    scores = [3 * weight(in_name) + weight(in_text) for in_name, in_text in shared]
    order = sorted(range(len(tools)), key=lambda n: (tools[n] not in named, -scores[n]))
    return [tools[n] for n in order if scores[n]]
