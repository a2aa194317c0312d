"""Describes a tool call to a hook as Claude Code, or Codex, would describe it."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

import attrs
from attrs import Factory, frozen

from perch_lsp.setups.tool_names import claudes_name
from perch_lsp.tools.background import RunInBackground
from perch_lsp.tools.base import Result, Tool
from perch_lsp.tools.files.editing import EditLocalFile, WriteLocalFile
from perch_lsp.tools.files.reading import ReadLocalFile
from perch_lsp.tools.shell import Bash
from perch_lsp.tools.subagents import SpawnSubagent
from perch_lsp.types.changes import Change, ChangeKind, Intent, RemoteKind
from perch_lsp.wire import Json
from perch_lsp.workspace.text import printable, view

_SHELL_WORDS = {
    ChangeKind.MOVE: ["mv"],
    ChangeKind.COPY: ["cp", "-r"],
    ChangeKind.DELETE: ["rm"],
    ChangeKind.MKDIR: ["mkdir", "-p"],
}


@frozen
class ToolUse:
    name: str
    input: Json
    other_names: list[str] = Factory(list)  # which a matcher may take too
    is_whole_call: bool = True  # so a hook may rewrite it
    change: Change | None = None

    def for_codex(self) -> "ToolUse":
        """Return it as Codex's hooks expect it: there, every edit is a patch."""
        if self.change is None or self.change.kind in _SHELL_WORDS:
            return self
        verb = "Add" if self.change.kind is ChangeKind.CREATE else "Update"
        rows = ["*** Begin Patch", f"*** {verb} File: {self.change.path}"]
        for hunk in self.change.hunks:
            rows += ["@@"] if verb == "Update" else []
            sides = ("-", hunk.old), ("+", hunk.new)
            rows += [
                sign + view(line).removesuffix("\n") for sign, lines in sides for line in lines
            ]
        patch = {"command": "\n".join([*rows, "*** End Patch"]), **self.input}
        return ToolUse("apply_patch", patch, ["Edit", "Write"], False, self.change)

    def response(self, result: Result) -> Json:
        if self.change:
            return {"filePath": str(self.change.path), "success": True}
        if self.name == "Bash":
            output = result.text if result.shown is None else result.shown
            return {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
        return {"content": [{"type": "text", "text": result.text}]}


def tool_uses(tool: Tool, intent: Intent) -> list[ToolUse]:
    """Return the call, or one use for each of its changes if Claude Code has no tool like it."""
    own, path, change = [tool.name], str(intent.path), next(iter(intent.changes), None)
    if isinstance(tool, EditLocalFile):
        texts = {"old_string": tool.old_text, "new_string": tool.new_text}
        given = {"file_path": path, **texts, "replace_all": tool.replace_all}
        return [ToolUse("Edit", given, own, change=change)]
    if isinstance(tool, WriteLocalFile):
        return [ToolUse("Write", {"file_path": path, "content": tool.content}, own, change=change)]
    if intent.typed:  # it may be typed into a shell
        return [ToolUse("Bash", {"command": intent.typed.text}, own, False)]
    if intent.changes:
        return list(_each_change(intent.changes, own))
    if intent.remote and intent.remote.kind is RemoteKind.MCP:
        arguments = json.loads(intent.remote.arguments)
        return [ToolUse(intent.remote.names[0], arguments, list(intent.remote.names[1:2]))]
    return [ToolUse(claudes_name(tool.name), _input(tool, intent), own + _older_names(tool))]


def _older_names(tool: Tool) -> list[str]:
    return ["Task"] if isinstance(tool, SpawnSubagent) else []


def _input(tool: Tool, intent: Intent) -> Json:
    if isinstance(tool, Bash):
        return {"command": tool.command, "timeout": round(tool.timeout_s * 1000)}
    if isinstance(tool, RunInBackground):
        return {"command": tool.command, "run_in_background": True}
    if isinstance(tool, ReadLocalFile):
        return {"file_path": str(intent.path), "offset": tool.offset, "limit": tool.limit}
    if isinstance(tool, SpawnSubagent):
        named = {"subagent_type": tool.agent or "general-purpose", "description": tool.label or ""}
        return {"prompt": tool.task, **named, "run_in_background": tool.background}
    declared: Any = tool
    values = attrs.asdict(declared) if attrs.has(type(declared)) else {}
    given = {name: value for name, value in values.items() if value is not None}
    plain: Json = json.loads(json.dumps(given, default=str))
    return plain | ({"path": str(intent.path)} if "path" in plain and intent.path else {})


def _each_change(changes: list[Change], own: list[str]) -> Iterator[ToolUse]:
    for change in changes:
        path = str(change.path)
        if change.kind is ChangeKind.CREATE:
            yield ToolUse(
                "Write", {"file_path": path, "content": view(change.after)}, own, False, change
            )
        elif change.kind is ChangeKind.EDIT:
            old = "".join(line for hunk in change.hunks for line in hunk.old)
            new = "".join(line for hunk in change.hunks for line in hunk.new)
            given = {"file_path": path, "old_string": view(old), "new_string": view(new)}
            yield ToolUse("Edit", given, [*own, "MultiEdit"], False, change)
        else:
            flags = ["-r"] if change.kind is ChangeKind.DELETE and change.is_folder else []
            paths = [path, *([str(change.destination)] if change.destination else [])]
            command = shlex.join([*_SHELL_WORDS[change.kind], *flags, *paths])
            yield ToolUse("Bash", {"command": printable(command)}, own, False)
