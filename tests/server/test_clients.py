"""Neither client drifts from the server's protocol.

The TypeScript's types are written from the server's, so tsc checks each use of them. After a change
to the protocol, UPDATE_PROTOCOL=1 writes them anew. The Lua is read for the names that it uses.
"""

import enum
import json
import os
import re
import types
import typing

import attrs
import pytest

from perch_lsp import wire
from perch_lsp.models import KNOWN_PROVIDERS
from perch_lsp.server import initialize, protocol
from perch_lsp.types import approvals, items, pending
from perch_lsp.types.modes import ChatSettings
from perch_lsp.types.updates import WireUpdate
from tests.support.user import REPO

GENERATED = REPO / "editors/vscode/src/protocol.ts"
METHODS = [value for value in vars(protocol).values() if isinstance(value, protocol.Method)]
ITEMS = {
    attrs.fields(cls).kind.default: cls
    for cls in vars(items).values()
    if isinstance(cls, type) and cls is not items.Item and issubclass(cls, items.Item)
}
PROMPTS = typing.get_args(approvals.Prompt)
# What the server holds as plain JSON, by the name of its field.
LOOSE = {"items": "Item", "item": "Patch", "prompts": "Prompt", "context": "ContextEntry"}
SCALARS = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}


def sent_by_the_server():
    """The names of its requests and notifications, as the manual's tables have them."""
    page = (REPO / "docs/protocol.md").read_text()
    sections = re.findall(r"^## The server .*?(?=^## )", page, re.MULTILINE | re.DOTALL)
    return set(re.findall(r"^\| `(perch/[\w/]+)`", "".join(sections), re.MULTILINE))


class TypeScript:
    def __init__(self):
        self.declared = {}

    def type(self, annotation, field=""):
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if annotation in SCALARS:
            return SCALARS[annotation]
        if annotation == wire.Json:
            return LOOSE.get(field, "Record<string, unknown>")
        if origin is list:
            return f"{self.type(arguments[0], field)}[]"
        if origin is typing.Literal:
            return " | ".join(map(json.dumps, arguments))
        if origin in (types.UnionType, typing.Union):
            return " | ".join(self.type(one, field) for one in arguments)
        if annotation is protocol.Nothing:
            return "Record<string, never>"
        name = "Update" if annotation is WireUpdate else annotation.__name__
        if name not in self.declared:
            self.declared[name] = annotation, self._declaration(name, annotation)
        assert self.declared[name][0] is annotation, f"two types are named {name}"
        return name

    def _declaration(self, name, cls):
        if issubclass(cls, enum.Enum):
            return f"export type {name} = {' | '.join(json.dumps(v.value) for v in cls)};"
        keys = []
        for field in attrs.fields(cls):
            kind, key = self.type(field.type, field.name), wire.camel(field.name)
            absent = field.default is None
            keys.append(f"{key}?: {kind.removesuffix(' | null')}" if absent else f"{key}: {kind}")
        return f"export interface {name} {{ {'; '.join(keys)} }}"

    def method(self, method):
        result = self.type(method.result) if method.result else "null"
        return f'  "{method.name}": {{ params: {self.type(method.params)}; result: {result} }};'


def required_keys(cls):
    own = (field for field in attrs.fields(cls) if not field.inherited and field.name != "kind")
    return [wire.camel(field.name) for field in own if field.default is not None]


def typescript():
    script = TypeScript()
    script.type(protocol.ContextEntry)
    signatures = [script.method(method) for method in METHODS]
    keyed = {name: known for name, known in KNOWN_PROVIDERS.items() if known.key_url}
    lines = [
        "// Written by tests/server/test_clients.py from the server's types. Don't edit it.",
        "",
        f"export const VERSION = {initialize.VERSION};",
        f"export const AUTO_EDITS = {json.dumps(approvals.AUTO_EDITS)};",
        "export const PROVIDERS = [",
        *(
            f"  {json.dumps({'name': name, 'label': known.label, 'keyUrl': known.key_url})},"
            for name, known in keyed.items()
        ),
        "];",
        "/** The keys that an item's first update has, and a later one may lack. */",
        "export const ITEM_KEYS: Record<string, string[] | undefined> = {",
        *(f"  {kind}: {json.dumps(required_keys(cls))}," for kind, cls in ITEMS.items()),
        "};",
        "",
        f"export type Item = {' | '.join(map(script.type, ITEMS.values()))};",
        'export type Patch = Pick<Item, "id" | "kind" | "turnId"> & Partial<Item> & '
        "{ append?: string };",
        f"export type Prompt = {' | '.join(map(script.type, PROMPTS))};",
        "",
        "export interface Methods {",
        *signatures,
        "}",
        "",
        *(text for _, (_, text) in sorted(script.declared.items())),
    ]
    return "\n".join(lines) + "\n"


def source(folder, *patterns):
    files = (file for pattern in patterns for file in (REPO / folder).rglob(pattern))
    return "".join(file.read_text() for file in files if file != GENERATED)


CLIENTS = {
    "TypeScript": lambda: source("editors/vscode/src", "*.ts", "*.tsx"),
    "Lua": lambda: source("editors/nvim/lua", "*.lua"),
}


def test_the_typescript_types_are_the_servers():
    if os.environ.get("UPDATE_PROTOCOL"):
        GENERATED.write_text(typescript())
    assert GENERATED.read_text() == typescript(), "UPDATE_PROTOCOL=1 writes it anew; then run tsc"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_names_only_the_servers_methods_and_takes_all_that_it_sends(client):
    named = set(re.findall(r'"(perch/\w+/\w+)"', CLIENTS[client]()))
    assert protocol.UPDATE.name in sent_by_the_server()
    assert named - {method.name for method in METHODS} == set()
    assert sent_by_the_server() - named == set()


def test_the_lua_draws_every_kind_of_item():
    assert set(re.findall(r"function ITEMS\.(\w+)", CLIENTS["Lua"]())) == set(ITEMS)


@pytest.mark.parametrize(
    ("name", "classes"),
    {
        "Settings": [ChatSettings],
        "Plan": [approvals.Plan],
        "Context": [protocol.ContextEntry],
        "Item": ITEMS.values(),
        "Hunk": [pending.PendingHunk],
        "PendingFile": [pending.PendingFile],
        "ProposedFile": [approvals.FilePreview],
        "Update": [WireUpdate],
        "Prompt": PROMPTS,
    }.items(),
)
def test_the_lua_declares_no_key_that_the_server_lacks(name, classes):
    declaration = re.search(
        rf"---@class perch\.{name}\b.*\n((?:---@field .*\n)+)", CLIENTS["Lua"]()
    )
    own = {"append", "cleared"}  # an update's, and the plugin's record of its nulls
    declared = set(re.findall(r"---@field (\w+)", declaration[1])) - own
    assert declared - {wire.camel(f.name) for cls in classes for f in attrs.fields(cls)} == set()
