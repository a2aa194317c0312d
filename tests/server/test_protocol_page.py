"""docs/protocol.md says what the code does: every method, item kind, key and enumerated value."""

import enum
import re
import typing

import attrs

from perch_lsp import wire
from perch_lsp.app.completion import Completion
from perch_lsp.server import protocol
from perch_lsp.types import annotations, approvals, chats, items, pending, views
from perch_lsp.types.changes import ChangeKind, ToolKind
from tests.support.user import REPO

PAGE = (REPO / "docs/protocol.md").read_text()
METHODS = [value for value in vars(protocol).values() if isinstance(value, protocol.Method)]


def rows(heading):
    """The tables under the headings, as {first cell: the code words of each other cell}."""
    tables = re.findall(rf"^\| {heading} \|.*\n\|[-|]+\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    cells = [line.strip("|").split("|") for table in tables for line in table.splitlines()]
    return {row[0].strip(): [set(re.findall("`(.+?)`", cell)) for cell in row[1:]] for row in cells}


def keys(cls, without=()):
    fields = attrs.fields(cls) if cls else ()
    names = {wire.camel(field.name) + "?" * (field.default is None) for field in fields}
    return names - set(without)


def test_methods_and_commands():
    documented = rows("(?:Method|Command)")
    actual = {
        f"`{method.name}`" + " *feature*" * method.is_feature: [
            keys(method.params),
            keys(method.result),
        ]
        for method in METHODS
    }
    assert {name: [*cells, set()][:2] for name, cells in documented.items()} == actual


def test_item_kinds():
    kinds = {
        f"`{attrs.fields(cls).kind.default}`": [
            keys(cls, without=["id", "kind", "turnId", "parentId?"])
        ]
        for cls in vars(items).values()
        if isinstance(cls, type) and cls is not items.Item and issubclass(cls, items.Item)
    }
    assert {name: cells for name, cells in rows("Kind").items() if len(cells) == 1} == kinds


def test_nested_objects():
    shapes = [set(found.split(", ")) for found in re.findall(r"`\{([\w, ?]+)\}`", PAGE)]
    nested = [
        *[protocol.ChatSettings, protocol.ChatSummary, protocol.CommandSummary],
        *[items.ChangedFile, items.Check, items.Todo, items.Action],
        *[views.ModelChoice, views.Lesson, views.JobRow, views.TraceRow, views.ReplayStep],
        *[approvals.FilePreview, approvals.HunkPreview, approvals.Plan],
        *[pending.PendingFile, pending.PendingHunk, Completion],
        *[protocol.Diagnostic, protocol.Location, protocol.RenameEdit],
        *[protocol.Symbol, annotations.LineNote, chats.QueuedText],
    ]
    assert sorted(map(sorted, shapes)) == sorted(sorted(keys(cls)) for cls in nested)


def test_enumerated_values():
    values = {*ChangeKind, *ToolKind, *annotations.Severity}
    for cls in [*vars(items).values(), *vars(approvals).values(), *vars(views).values()]:
        if isinstance(cls, enum.EnumType) and cls.__module__ in (
            items.__name__,
            approvals.__name__,
        ):
            values |= set(cls)
        elif isinstance(cls, type) and attrs.has(cls):
            literals = [
                f.type for f in attrs.fields(cls) if typing.get_origin(f.type) is typing.Literal
            ]
            values |= {value for literal in literals for value in typing.get_args(literal)}
    assert {value for value in values if f"`{value}`" not in PAGE} == set()


def test_the_server_announces_its_features_and_commands(client):
    documented = rows("Method")
    for feature in client.capabilities["experimental"]["perch"]["features"]:
        assert f"`{feature}` *feature*" in documented
    commands = client.capabilities["executeCommandProvider"]["commands"]
    assert {f"`{command}`" for command in commands} == set(rows("Command"))


def test_the_plugin_names_no_method_that_the_server_lacks():
    lua = "".join(file.read_text() for file in (REPO / "editors/nvim/lua").rglob("*.lua"))
    named = set(re.findall(r'"(perch/\w+/\w+)"', lua))
    assert protocol.SEND.name in named
    assert named <= {method.name for method in METHODS}
