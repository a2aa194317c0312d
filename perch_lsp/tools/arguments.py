"""Builds a tool's JSON schema from its fields, and parses a model's arguments into a tool."""

import contextlib
import difflib
import enum
import inspect
import json
import sys
import types
import typing
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

import attrs
from cattrs.gen import make_dict_structure_fn_from_attrs

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.tools.base import Tool
from perch_lsp.types.items import Todo
from perch_lsp.types.messages import ToolCall, ToolSpec

MAX_CHARACTERS = 2_000_000
_JSON_TYPES = {str: "string", Path: "string", int: "integer", float: "number", bool: "boolean"}
_SUPPORTED = (
    "str, int, float, bool, Path, a StrEnum, a Literal of one type, list[X], dict[str, X], "
    "X | None, or an attrs class that doesn't contain itself"
)
_converter = wire.strict_converter()
# The keys are weak, since some tool classes are made for one chat and must go with it.
_specs = weakref.WeakKeyDictionary[type[Tool], ToolSpec]()


@attrs.frozen
class Described(Tool):
    """A tool with a ready-made schema, such as an MCP server's. Its arguments stay plain JSON."""

    description: ClassVar[ToolSpec]

    given: wire.Json


def spec(tool: type[Tool]) -> ToolSpec:
    """Describe a tool for the model. Raises TypeError if a field's type has no JSON form."""
    if issubclass(tool, Described):
        return tool.description
    if tool not in _specs:
        description = " ".join((inspect.getdoc(tool) or "").split())
        _specs[tool] = ToolSpec(tool.name, description, _object_schema(tool))
    return _specs[tool]


def _fields(cls: type) -> "list[attrs.Attribute[Any]]":
    """Return the fields under their JSON names, with quoted and `Annotated` types resolved."""
    fields = attrs.fields(cls)
    annotated = types.SimpleNamespace(__annotations__={field.name: field.type for field in fields})
    hints = typing.get_type_hints(annotated, vars(sys.modules[cls.__module__]))
    return [
        f.evolve(name=f.metadata.get("called", f.name), alias=f.alias, type=hints[f.name])
        for f in fields
    ]


def _object_schema(cls: type, outer: tuple[type, ...] = ()) -> wire.Json:
    """Return the schema of an attrs class. `outer` holds the classes that contain it."""
    properties, required = {}, []
    for field in _fields(cls):
        keywords = {key: value for key, value in field.metadata.items() if key != "called"}
        schema = _schema(field.type, f"{cls.__name__}.{field.name}", (*outer, cls))
        properties[field.name] = schema | keywords
        if field.default is attrs.NOTHING and not _allows_none(field.type):
            required.append(field.name)
    return {"type": "object", "properties": properties, "required": required}


def _schema(annotation: Any, field: str, outer: tuple[type, ...]) -> wire.Json:
    origin = typing.get_origin(annotation)
    args = [arg for arg in typing.get_args(annotation) if arg not in (None, types.NoneType)]
    if origin in (typing.Union, types.UnionType) and len(args) == 1:  # `X | None`
        return _schema(args[0], field, outer)
    if origin is Literal and len({type(arg) for arg in args}) == 1 and type(args[0]) in _JSON_TYPES:
        return {"type": _JSON_TYPES[type(args[0])], "enum": args}
    if origin is list and args:
        return {"type": "array", "items": _schema(args[0], field, outer)}
    if origin is dict and len(args) == 2 and args[0] is str:
        values = True if args[1] is Any else _schema(args[1], field, outer)
        return {"type": "object", "additionalProperties": values}
    if isinstance(annotation, type):
        if annotation in _JSON_TYPES:
            return {"type": _JSON_TYPES[annotation]}
        if issubclass(annotation, enum.StrEnum):
            return {"type": "string", "enum": [member.value for member in annotation]}
        if attrs.has(annotation) and annotation not in outer:
            return _object_schema(annotation, outer)
    raise TypeError(f"{field} can't be a tool's argument: {annotation!r} is not {_SUPPORTED}.")


def _allows_none(annotation: Any) -> bool:
    return not {None, types.NoneType}.isdisjoint(typing.get_args(annotation))


def parse(call: ToolCall, tools: Mapping[str, type[Tool]]) -> Tool:
    """Build the tool that a call names. Raises a PerchError that tells the model what to fix."""
    tool = tools.get(call.name)
    if tool is None and call.name.startswith("mcp__") and "mcp_call" in tools:
        # Models call an MCP tool by its own name once they know it, even if it isn't listed.
        arguments = json.dumps({"name": call.name, "arguments": call.arguments or "{}"})
        return parse(attrs.evolve(call, name="mcp_call", arguments=arguments), tools)
    if tool is None:
        names = [name for name, one in tools.items() if one.is_suggested]
        close = difflib.get_close_matches(call.name, names, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The tools are {', '.join(names)}."
        raise PerchError(f"There is no tool called {call.name!r}. {hint}")
    if len(call.arguments) > MAX_CHARACTERS:
        raise PerchError(
            f"The arguments are over {MAX_CHARACTERS:,} characters. Send less at once."
        )
    properties = spec(tool).parameters["properties"]
    try:
        given = _json_object(call.arguments)
        return tool(given) if issubclass(tool, Described) else _build(tool, given)
    except UsageError as error:
        required = spec(tool).parameters.get("required", [])
        usage = ", ".join(name if name in required else f"{name}?" for name in properties)
        raise PerchError(f"Wrong arguments: {error}. Call it as {tool.name}({usage}).") from None


def _build(tool: type[Tool], given: wire.Json) -> Tool:
    # cattrs keeps every class that it sees, so it gets the one that declares the fields, and never
    # a subclass that was made for one chat.
    declared: Any = next(cls for cls in tool.__mro__ if "__attrs_attrs__" in vars(cls))
    built = wire.structure(_converter, given, declared)
    return tool(**{field.alias: getattr(built, field.name) for field in attrs.fields(declared)})


def _json_object(text: str) -> wire.Json:
    try:
        given = json.loads(text or "{}", strict=False, parse_constant=str)
        json.dumps(given, ensure_ascii=False).encode()  # rejects a lone surrogate
    except (ValueError, RecursionError) as error:
        raise UsageError(f"they are not valid JSON ({error})") from None
    if not isinstance(given, dict):
        raise UsageError("they must be one JSON object")
    return given


def fit_to_schema(given: wire.Json, schema: wire.Json) -> wire.Json:
    """Fit arguments to an MCP tool's schema: drop nulls, unquote values, check required ones."""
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


def _corrected(name: str, value: Any, schema: wire.Json) -> Any:
    """Correct the mistakes that models often make in a value's type, and enforce `minimum`."""
    value = _unquoted(value, schema["type"])
    if name == "id" and schema["type"] == "string" and type(value) is int:
        value = str(value)  # it looks like a number, so models send one
    if schema["type"] == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int | float) and value < schema.get("minimum", value):
        raise UsageError(f"{name} must be at least {schema['minimum']}")
    return value


@_converter.register_structure_hook_factory(attrs.has)
def _object_parser(cls: type) -> Callable[[object, type], object]:
    """Make the parser of a tool, or of a class within its arguments. A null counts as left out."""
    fields, properties = _fields(cls), _object_schema(cls)["properties"]
    nones = {f.name: None for f in fields if f.default is attrs.NOTHING and _allows_none(f.type)}
    structure: Any = make_dict_structure_fn_from_attrs(fields, cls, _converter)

    def parse_object(given: object, _: type) -> object:
        if not isinstance(given, dict):
            raise UsageError("must be an object")
        values = {}
        for name, value in given.items():
            if name in properties:
                values[name] = _corrected(name, value, properties[name])
            elif issubclass(cls, Tool):
                raise UsageError(f"there is no argument called {name!r}")
        return structure(nones | {k: v for k, v in values.items() if v is not None}, cls)

    return parse_object


def _is_literal(annotation: object) -> bool:
    return typing.get_origin(annotation) is Literal


def _parse_literal(given: object, annotation: Any) -> object:
    choices = typing.get_args(annotation)
    if any(type(given) is type(choice) and given == choice for choice in choices):  # True == 1
        return given
    listed = ", ".join(one if isinstance(one, str) else json.dumps(one) for one in choices)
    raise UsageError(f"must be one of {listed}, not {given!r}")


_converter.register_structure_hook_func(_is_literal, _parse_literal)


@_converter.register_structure_hook
def _parse_path(given: object, _: type) -> Path:
    return Path(_converter.structure(given, str))


@_converter.register_structure_hook
def _parse_todo(given: object, _: type) -> Todo:
    """Parse a todo. Models also write a bare string, or the shape that other agents use."""
    fields = given if isinstance(given, dict) else {"text": given}
    status = fields.get("status", "pending")
    text = next(filter(None, map(fields.get, ("text", "content", "step", "description"))), None)
    return wire.load({"text": text, "status": "done" if status == "completed" else status}, Todo)
