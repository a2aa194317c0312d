"""The types that a tool's arguments may have: their schemas, and how they are parsed."""

import enum
import gc
import json
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Optional, Union

import attrs
import pytest

from perch_lsp.errors import PerchError
from perch_lsp.tools.arguments import Described, parse, spec
from perch_lsp.tools.base import Tool, argument
from perch_lsp.types.messages import ToolCall, ToolSpec

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
A_OR_B = {"type": "string", "enum": ["a", "b"]}


class Example(Tool):
    name = "example"
    title = "An example"

    async def run(self, context, intent):
        raise NotImplementedError


@attrs.frozen
class Place:
    file: Path = attrs.field(metadata={"called": "path"})
    line: int = argument("From 1.", 1, minimum=1)
    side: Literal["a", "b"] | None = None


PLACE = {
    "type": "object",
    "properties": {
        "path": STRING,
        "line": {**INTEGER, "description": "From 1.", "minimum": 1},
        "side": A_OR_B,
    },
    "required": ["path"],
}


@attrs.frozen
class Tree:
    children: "list[Tree]"


def tool_with(annotation, name="value"):
    return attrs.make_class("Made", {name: attrs.field(type=annotation)}, bases=(Example,))


def parsed(tool, **arguments):
    return parse(ToolCall("1", tool.name, json.dumps(arguments)), {tool.name: tool})


@pytest.mark.parametrize(
    ("annotation", "schema", "given", "value"),
    [
        (Literal["a", "b"], A_OR_B, "b", "b"),
        (Literal[1, 2], {**INTEGER, "enum": [1, 2]}, "2", 2),
        (Literal["a", "b", None], A_OR_B, "a", "a"),
        (Path, STRING, "src/a.py", Path("src/a.py")),
        (Optional[int], INTEGER, 3, 3),  # noqa: UP045
        (Union[None, Path], STRING, "a", Path("a")),  # noqa: UP007
        (None | int, INTEGER, 3.0, 3),
        (Literal["a", "b"] | None, A_OR_B, "a", "a"),
        (list[Literal["a", "b"]], {"type": "array", "items": A_OR_B}, ["b"], ["b"]),
        (list[Path] | None, {"type": "array", "items": STRING}, '["a"]', [Path("a")]),
        (Annotated[int, "a note"], INTEGER, 3, 3),
        (Annotated[list[Path] | None, {}], {"type": "array", "items": STRING}, ["a"], [Path("a")]),
        (dict[str, Any], {"type": "object", "additionalProperties": True}, {"a": []}, {"a": []}),
        (dict[str, int], {"type": "object", "additionalProperties": INTEGER}, {"a": 1}, {"a": 1}),
        (Place, PLACE, {"path": "a", "line": "2", "side": "b"}, Place(Path("a"), 2, "b")),
        (Place | None, PLACE, {"path": "a", "line": None, "more": 1}, Place(Path("a"))),
        (list[Place], {"type": "array", "items": PLACE}, [{"path": "a"}], [Place(Path("a"))]),
    ],
    ids=str,
)
def test_a_type_has_a_schema_and_is_parsed(annotation, schema, given, value):
    tool = tool_with(annotation)
    assert spec(tool).parameters["properties"] == {"value": schema}
    found = parsed(tool, value=given).value
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("annotation", "given", "problem"),
    [
        (Literal["a", "b"], "c", "value must be one of a, b, not 'c'"),
        (Literal["a", "b"] | None, ["a"], "value must be one of a, b, not ['a']"),
        (Literal[1, 2], True, "value must be one of 1, 2, not True"),
        (list[Literal["a"]], ["a", "c"], "value[1] must be one of a, not 'c'"),
        (Path, 1, "value must be a string"),
        (Path, None, "value is missing"),
        (Annotated[int, "a note"], "x", "value must be a whole number"),
        (Annotated[list[str], "a note"], "x", "value must be a list"),
        (dict[str, int], {"a": "x"}, "value['a'] must be a whole number"),
        (Place, 1, "value must be an object"),
        (list[Place], [{"path": "a", "line": 0}], "value[0] line must be at least 1"),
        (Place, {"path": "a", "side": "c"}, "value.side must be one of a, b, not 'c'"),
        (Place, {}, "value.path is missing"),
    ],
    ids=str,
)
def test_a_wrong_value_is_explained(annotation, given, problem):
    with pytest.raises(PerchError) as raised:
        parsed(tool_with(annotation), value=given)
    assert str(raised.value).startswith(f"Wrong arguments: {problem}. Call it as example(")


@pytest.mark.parametrize("annotation", [int | None, Literal["a", None], Annotated[int | None, 1]])
def test_an_optional_argument_needs_no_default(annotation):
    tool = tool_with(annotation)
    assert spec(tool).parameters["required"] == []
    assert [parsed(tool).value, parsed(tool, value=None).value] == [None, None]


def test_quoted_annotations_are_resolved():
    @attrs.frozen
    class Quoted(Example):
        place: "Place | None" = None

    assert parsed(Quoted, place={"path": "a"}).place == Place(Path("a"))


def test_an_id_has_the_type_that_is_declared():
    assert [parsed(tool_with(kind, "id"), id=7).id for kind in (str, int)] == ["7", 7]


@pytest.mark.parametrize(
    "annotation",
    [
        bytes,
        Any,
        None,
        list,
        set[str],
        list[bytes],
        dict[int, str],
        int | str,
        Literal["a", 1],
        Literal[b"a"],
        Callable[[], None],
        enum.Enum("Plain", "a b"),
    ],
    ids=str,
)
def test_a_type_with_no_json_form_names_its_field(annotation):
    with pytest.raises(TypeError, match=r"Made\.value can't be a tool's argument"):
        spec(tool_with(annotation))


def test_a_class_that_contains_itself_is_refused():
    with pytest.raises(TypeError, match=r"Tree\.children can't be a tool's argument"):
        spec(tool_with(Tree))


@attrs.frozen
class Declared(Example):
    value: int


@pytest.mark.parametrize("bases", [(Described, Example), (Declared,)])
def test_a_class_made_for_one_chat_is_freed(bases):
    description = ToolSpec("example", "", {"type": "object", "properties": {}})
    tool = type("ForOneChat", bases, {"description": description})
    assert spec(tool).name == "example"
    assert type(parsed(tool, value=1)) is tool
    reference = weakref.ref(tool)
    del tool
    gc.collect()
    assert reference() is None
