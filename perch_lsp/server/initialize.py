"""Builds the answer to `initialize`, which is sent before the rest of Perch is imported."""

from typing import Any

from attrs import frozen

from perch_lsp import __version__, wire

VERSION = 1
ENCODINGS = ("utf-8", "utf-16", "utf-32")
_INCREMENTAL = 2
_ANY_FILE = {"scheme": "file", "pattern": {"glob": "**/*"}}
# A test checks these names against the handlers, which are too slow to import here.
_FEATURES = """
    chat/complete chat/close commands/list models/list jobs/list traces/list traces/show
    learning/list learning/undo learning/approve learning/consolidate learning/nightly
    changes/undo changes/original edit/inline line/why debug/changed
    chat/queue chat/command chat/read chat/search chat/rename chat/fork chat/export chat/delete
    notes/list notes/set notes/remove notes/send
"""
_COMMANDS = """
    plan ask accept reject undoReject answer chat send stop newChat approve deny skipSave addToChat
    edit dismiss why
"""


@frozen
class Folder:
    uri: str


@frozen
class InitializeParams:
    """The params that Perch uses. lsprotocol's type is slow, and rejects unusual capabilities."""

    capabilities: Any = None
    client_info: Any = None
    initialization_options: Any = None
    root_uri: str | None = None
    root_path: str | None = None
    workspace_folders: list[Folder] | None = None

    @property
    def speaks_perch(self) -> bool:
        return bool(dig(self.capabilities, "experimental", "perch", "version"))

    @property
    def encoding(self) -> str:
        offered = strings(dig(self.capabilities, "general", "positionEncodings"))
        return next((encoding for encoding in offered if encoding in ENCODINGS), "utf-16")


def dig(value: object, *keys: str) -> Any:
    """Return the value at that path of keys in nested JSON, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def strings(value: object) -> list[str]:
    return [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else []


def initialize_result(params: InitializeParams) -> wire.Json:
    features = [f"perch/{name}" for name in _FEATURES.split()]
    capabilities = {
        "positionEncoding": params.encoding,
        "textDocumentSync": {"openClose": True, "change": _INCREMENTAL, "save": True},
        "codeActionProvider": {"codeActionKinds": ["quickfix", "refactor"]},
        "codeLensProvider": {},
        "executeCommandProvider": {"commands": [f"perch.{name}" for name in _COMMANDS.split()]},
        "workspace": {
            "workspaceFolders": {"supported": True, "changeNotifications": True},
            "fileOperations": {"didRename": {"filters": [_ANY_FILE]}},
        },
        "experimental": {"perch": {"version": VERSION, "features": features}},
    }
    if not params.speaks_perch:
        capabilities["completionProvider"] = {"triggerCharacters": ["@", "/"]}
    return {
        "capabilities": capabilities,
        "serverInfo": {"name": "perch-lsp", "version": __version__},
    }
