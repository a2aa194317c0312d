"""A tool's JSON schema, and a model's arguments checked against it."""

import contextlib
import difflib
import enum
import functools
import inspect
import json
import types
import typing
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.tools.base import Tool
from perch_lsp.types.items import Todo
from perch_lsp.types.messages import ToolCall, ToolSpec

MOST_CHARACTERS = 2_000_000
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_converter = wire.strict_converter()


@_converter.register_structure_hook
def _todo(given: object, _: type) -> Todo:
    """Models also write a bare string, or the shape that they know from other agents."""
    fields = given if isinstance(given, dict) else {"text": given}
    status = fields.get("status", "pending")
    text = fields.get("text", fields.get("content"))
    return wire.load({"text": text, "status": "done" if status == "completed" else status}, Todo)


@attrs.frozen
class Described(Tool):
    """A tool whose schema comes from elsewhere, where its arguments are also checked in full."""

    description: ClassVar[ToolSpec]

    given: wire.Json


@functools.cache
def spec(tool: type[Tool]) -> ToolSpec:
    if issubclass(tool, Described):
        return tool.description
    return ToolSpec(tool.name, " ".join((inspect.getdoc(tool) or "").split()), _schema(tool))


def _schema(annotation: Any) -> dict[str, Any]:
    if isinstance(annotation, types.UnionType):
        return _schema(typing.get_args(annotation)[0])  # `X | None`
    if typing.get_origin(annotation) is list:
        return {"type": "array", "items": _schema(typing.get_args(annotation)[0])}
    if typing.get_origin(annotation) is dict:
        return {"type": "object", "additionalProperties": True}
    if issubclass(annotation, enum.Enum):
        return {"type": "string", "enum": [member.value for member in annotation]}
    if not attrs.has(annotation):
        return {"type": _JSON_TYPES[annotation]}
    fields = attrs.fields(annotation)
    return {
        "type": "object",
        "properties": {_called(f): _schema(f.type) | _keywords(f) for f in fields},
        "required": [_called(field) for field in fields if field.default is attrs.NOTHING],
    }


def _called(field: "attrs.Attribute[Any]") -> str:
    return str(field.metadata.get("called", field.name))


def _keywords(field: "attrs.Attribute[Any]") -> dict[str, Any]:
    return {key: value for key, value in field.metadata.items() if key != "called"}


def parse(call: ToolCall, tools: Mapping[str, type[Tool]]) -> Tool:
    tool = tools.get(call.name)
    if tool is None and call.name.startswith("mcp__") and "mcp_call" in tools:
        # A model that has been told a tool's name calls it, listed or not.
        arguments = json.dumps({"name": call.name, "arguments": call.arguments or "{}"})
        return parse(attrs.evolve(call, name="mcp_call", arguments=arguments), tools)
    if tool is None:
        close = difflib.get_close_matches(call.name, tools, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The tools are {', '.join(tools)}."
        raise PerchError(f"There is no tool called {call.name!r}. {hint}")
    if len(call.arguments) > MOST_CHARACTERS:
        raise PerchError(
            f"The arguments are over {MOST_CHARACTERS:,} characters. Send less at once."
        )
    properties = spec(tool).parameters["properties"]
    try:
        if issubclass(tool, Described):
            return tool(_object(call.arguments))
        given = _read(call.arguments, properties)
        called = {field.name: _called(field) for field in attrs.fields(typing.cast(Any, tool))}
        values = {name: given[key] for name, key in called.items() if key in given}
        return wire.structure(_converter, values, tool, lambda name: called.get(name, name))
    except UsageError as error:
        required = spec(tool).parameters.get("required", [])
        usage = ", ".join(name if name in required else f"{name}?" for name in properties)
        raise PerchError(f"Wrong arguments: {error}. Call it as {tool.name}({usage}).") from None


def _object(text: str) -> wire.Json:
    try:
        given = json.loads(text or "{}", strict=False, parse_constant=str)
        json.dumps(given, ensure_ascii=False).encode()  # half of an emoji can't be written anywhere
    except (ValueError, RecursionError) as error:
        raise UsageError(f"they are not valid JSON ({error})") from None
    if not isinstance(given, dict):
        raise UsageError("they must be one JSON object")
    return given


def fitted(given: wire.Json, schema: wire.Json) -> wire.Json:
    """Arguments for someone else's schema, with a model's usual slips mended."""
    properties, required = schema.get("properties"), schema.get("required")

    def of(name: str) -> wire.Json:
        own = properties.get(name) if isinstance(properties, dict) else None
        return own if isinstance(own, dict) else {}

    values = {}
    for name, value in given.items():
        kind = of(name).get("type")
        if isinstance(kind, str) and kind != "null":
            if value is None:
                continue
            value = _unquoted(value, kind)
        values[name] = value
    for name in required if isinstance(required, list) else ():
        # Servers written with Zod call an argument required even if it has a default.
        if isinstance(name, str) and name not in values and "default" not in of(name):
            raise UsageError(f"{name} is missing")
    try:
        json.dumps(values, ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:
        raise UsageError(f"they are not valid JSON ({error})") from None
    return values


def _unquoted(value: Any, kind: str) -> Any:
    if isinstance(value, str) and kind != "string":
        with contextlib.suppress(ValueError, RecursionError):  # small models quote numbers
            return json.loads(value, parse_constant=str)
    return value


def _read(text: str, properties: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, value in _object(text).items():
        if name not in properties:
            raise UsageError(f"there is no argument called {name!r}")
        schema = properties[name]
        value = _unquoted(value, schema["type"])
        if name == "id" and type(value) is int:  # it looks like a number, so models send one
            value = str(value)
        if schema["type"] == "integer" and isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, int | float) and value < schema.get("minimum", value):
            raise UsageError(f"{name} must be at least {schema['minimum']}")
        if value is not None:
            values[name] = value
    return values
