"""Translates a call that is written for another harness into a call of one of Perch's tools."""

import functools
import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from perch_lsp.tools.arguments import MAX_CHARACTERS, spec
from perch_lsp.tools.base import Tool
from perch_lsp.tools.files.editing import EditLocalFile
from perch_lsp.types.messages import ToolCall
from perch_lsp.wire import Json
from perch_lsp.workspace import patches

_PATCH_COMMAND = re.compile(
    r"""\s*(?:cd\s+['"]?(?P<folder>[^'"\n&;|$`]+?)['"]?\s*&&\s*)?apply_?patch\s+"""
    r"""(?:<<-?\s*['"]?(?P<end>\w+)['"]?[ \t]*\n(?P<patch>.*)\n\s*(?P=end)"""
    r"""|'(?P<quoted>[^']*)')\s*""",
    re.DOTALL,
)
_EDITOR_TOOLS = ("strreplacebasededittool", "strreplaceeditor", "texteditor")
_EDITOR_COMMANDS = {
    "view": "readLocalFile",
    "create": "writeLocalFile",
    "str_replace": "editLocalFile",
}
_FILE_TYPES = {  # ripgrep's, where they differ from a suffix
    "py": "py,pyi",
    "python": "py,pyi",
    "js": "js,jsx,mjs,cjs",
    "ts": "ts,tsx",
    "rust": "rs",
    "ruby": "rb",
    "cpp": "cpp,cc,hpp,h",
    "c": "c,h",
    "yaml": "yaml,yml",
    "markdown": "md",
}


@frozen
class _Aliases:
    arguments: dict[str, str]  # Perch's name for each of the others'
    ignored: set[str]


def translate(call: ToolCall, tools: Mapping[str, type[Tool]]) -> ToolCall:
    """Return the call in the terms of `tools`. What can't be translated is left for `parse`."""
    names, aliases = _table()
    name = (
        call.name if call.name in tools else names.get(_key(call.name.removeprefix("functions.")))
    )
    if (name not in aliases and _key(call.name) not in _EDITOR_TOOLS) or not (
        isinstance(given := _arguments(call, name), dict)
    ):
        return evolve(call, name=name) if name and name in tools else call
    values = dict(given)
    if name is None:
        name = _EDITOR_COMMANDS.get(str(values.pop("command", None)), "")
        values = {"new_str": ""} | values if name == "editLocalFile" else values
    while name in tools:  # until no conversion chooses another tool
        values = _renamed(values, aliases[name], tools[name])
        convert = _CONVERSIONS.get(name)
        if not (other := convert and convert(values, call.name)) or other not in tools:
            is_same = (name, values) == (call.name, given)
            return call if is_same else evolve(call, name=name, arguments=json.dumps(values))
        name = other
    return call


def _arguments(call: ToolCall, name: str | None) -> object:
    if name == "apply_patch" and call.arguments.lstrip().startswith("***"):
        return {"patch": call.arguments}
    try:
        is_short = len(call.arguments) <= MAX_CHARACTERS
        return (
            json.loads(call.arguments or "{}", strict=False, parse_constant=str)
            if is_short
            else None
        )
    except (ValueError, RecursionError):
        return None


def _key(name: str) -> str:
    return re.sub("[_-]", "", name).lower()


@functools.cache
def _table() -> tuple[dict[str, str], dict[str, _Aliases]]:
    """Return Perch's tool for each name, and each tool's aliases. Others' names are as `_key`s."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    common, names, aliases = tables.pop("all")["ignored"], dict[str, str](), {}
    for tool, table in tables.items():
        names |= dict.fromkeys(map(_key, [tool, *table.get("names", "").split()]), tool)
        pairs = table.get("arguments", {}).items()
        arguments = {_key(other): own for own, others in pairs for other in [own, *others.split()]}
        ignored = set(map(_key, f"{common} {table.get('ignored', '')}".split()))
        aliases[tool] = _Aliases(arguments, ignored - set(arguments))
    return names, aliases


def _renamed(given: Json, aliases: _Aliases, tool: type[Tool]) -> Json:
    own = {_key(name): name for name in spec(tool).parameters["properties"]}
    values: Json = {}
    for name, value in given.items():
        new = own.get(_key(name)) or aliases.arguments.get(_key(name), name)
        if new == "context" and all(isinstance(one, int) for one in (value, values.get(new))):
            values[new] = max(value, values[new])  # both -A and -B
        elif _key(name) in own or _key(name) not in aliases.ignored:
            values[name if new in given else new] = value
    return values


def _take(values: Json, *names: str) -> Any:
    """Remove the arguments that have one of these names, and return the first one's value."""
    found = [values.pop(name) for name in list(values) if _key(name) in map(_key, names)]
    return next(iter(found), None)


# Each of these changes the arguments in place, and may return the name of a better tool.


def _timeout(values: Json, called: str) -> None:
    if isinstance(milliseconds := _take(values, "timeout_ms"), int | float):
        values["timeout_s"] = milliseconds / 1000
    if isinstance(number := _take(values, "timeout"), int | float) and number > 0:
        # `bash` takes seconds in some harnesses. Nobody means under a second, or over an hour.
        is_seconds = number < 1000 or (called != "Bash" and number <= 3600 and number % 1000)
        values["timeout_s"] = number if is_seconds else number / 1000


def _command(values: Json, called: str) -> str | None:
    _timeout(values, called)
    permissions = _take(values, "sandbox_permissions")
    leaves = _take(values, "dangerously_disable_sandbox", "with_escalated_permissions")
    if leaves is True or permissions == "require_escalated":
        values["sandbox"] = False
    words = values.get("command")
    if isinstance(words, list) and all(isinstance(word, str) for word in words):
        is_shell = len(words) == 3 and re.fullmatch(r"(.*/)?(ba|z)?sh -l?c", " ".join(words[:2]))
        values["command"] = words[2] if is_shell else shlex.join(words)
        if len(words) == 2 and _key(words[0]) == "applypatch":
            return _as_patch(values, words[1], None)
    if found := _PATCH_COMMAND.fullmatch(str(values.get("command"))):
        return _as_patch(values, found["patch"] or found["quoted"] or "", found["folder"])
    in_background = _take(values, "run_in_background", "is_background", "background") is True
    if _take(values, "tty") is True:
        values["terminal"] = in_background = True
    return "run_in_background" if in_background else None


def _as_patch(values: Json, patch: str, folder: str | None) -> str:
    start = posixpath.join(str(values.get("cwd") or ""), folder or "")
    values.clear()
    values["patch"] = patches.HEADER.sub(lambda h: h[1] + posixpath.join(start, h[3]), patch)
    return "apply_patch"


def _read(values: Json, called: str) -> None:
    last = _take(values, "end_line", "end_line_one_indexed_inclusive")
    if isinstance(span := _take(values, "view_range"), list) and len(span) == 2:
        values["offset"], last = span
    if (
        isinstance(last, int)
        and isinstance(first := values.get("offset", 1), int)
        and last >= first
    ):
        values["limit"] = last - first + 1


def _grep(values: Json, called: str) -> None:
    if _take(values, "output_mode") in ("files_with_matches", "count") or called == "grep_files":
        values["files_only"] = True
    if _take(values, "case_sensitive") is False:
        values["ignore_case"] = True
    if _take(values, "literal", "fixed_strings") is True and "pattern" in values:
        values["pattern"] = re.escape(str(values["pattern"]))
    if isinstance(kind := _take(values, "type"), str):
        suffixes = _FILE_TYPES.get(kind, kind).split(",")
        values.setdefault("glob", ",".join(f"*.{suffix}" for suffix in suffixes))


def _edit(values: Json, called: str) -> str | None:
    if _take(values, "expected_replacements") not in (None, 1):
        values["replace_all"] = True
    return "multi_edit" if "edits" in values else None


def _edits(values: Json, called: str) -> None:
    if isinstance(edits := values.get("edits"), list) and all(isinstance(e, dict) for e in edits):
        aliases = _table()[1][EditLocalFile.name]
        values["edits"] = [_renamed(edit, aliases, EditLocalFile) for edit in edits]


def _wait(values: Json, called: str) -> None:
    _timeout(values, called)
    if _take(values, "block") is False:
        values["timeout_s"] = 0


def _question(values: Json, called: str) -> None:
    asked = values.get("questions")
    if isinstance(asked, list) and asked and all(isinstance(one, dict) for one in asked):
        del values["questions"]
        values["question"] = "\n".join(str(one.get("question", "")) for one in asked)
        options = asked[0].get("options") if len(asked) == 1 else None
        if isinstance(options, list):
            values["options"] = [o.get("label") if isinstance(o, dict) else o for o in options]


def _list(values: Json, called: str) -> None:
    if called != "statPath":
        values.setdefault("path", ".")


_CONVERSIONS: dict[str, Callable[[Json, str], str | None]] = {
    "bash": _command,
    "readLocalFile": _read,
    "grep": _grep,
    "editLocalFile": _edit,
    "multi_edit": _edits,
    "wait_for_background_task": _wait,
    "ask_user": _question,
    "statPath": _list,
}
