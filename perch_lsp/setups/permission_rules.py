"""Translates Claude Code's permission rules into Perch's."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Sequence
from pathlib import Path

from perch_lsp.errors import UsageError
from perch_lsp.permissions.rules import parse_rule
from perch_lsp.setups import tool_names

_SHAPE = re.compile(r"([^\s()]+)\s*(?:\((.*)\))?", re.DOTALL)
_PARAMETER = re.compile(
    r"(command|timeout|description|dangerouslyDisableSandbox|model|isolation|run_in_background)\s*:"
)
_READS, _EDITS = ("Read", "Glob", "Grep", "LS"), ("Edit", "Write", "MultiEdit", "NotebookEdit")


class MalformedRule(UsageError):
    """It is not a rule in Claude Code either."""


class UnsupportedRule(UsageError):
    """Perch has no rule that means the same."""


class IrrelevantRule(UnsupportedRule):
    """It is about something that Perch doesn't have, so nothing is lost without it."""


def translate(rule: object, base: Path | None, *, allows: bool) -> list[str]:
    """Return the Perch rules that mean the same. `/path` starts at `base`, or else the project."""
    if not (isinstance(rule, str) and (shape := _SHAPE.fullmatch(rule.strip()))):
        raise MalformedRule("it must be a text like Bash(npm test *) or Read(./.env)")
    tool, pattern = shape[1], (shape[2] or "").strip()
    if re.search(r"^[^(]*\)[\s,]+[A-Z]\w+\(", pattern):
        raise MalformedRule("each rule must be a text of its own")
    tool = next((name for name in tool_names.TOOLS if name.lower() == tool.lower()), tool)
    if pattern in ("", "*"):
        rules = _whole_tool(tool, allows=allows)
    else:
        rules = _with_pattern(tool, pattern, base, allows=allows)
    try:
        return [parse_rule(one).text for one in rules]
    except UsageError as error:
        raise UnsupportedRule(str(error).rstrip(".")) from None


def _whole_tool(tool: str, *, allows: bool) -> list[str]:
    if allows and "*" in tool and not re.match(r"mcp__[^*]+__", tool):
        raise IrrelevantRule("an allow rule must name its tool or its MCP server")
    if tool.startswith("mcp__"):
        return [tool_names.mcp_name(tool)]
    if tool == "*":
        return ["*"]
    own = {"Read": ("read",), "Edit": ("edit",), "Bash": ("bash",)}
    names = fnmatch.filter(tool_names.TOOLS, tool)
    rules = [rule for name in names for rule in own.get(name, tool_names.TOOLS[name])]
    if not rules:
        raise IrrelevantRule(f"Perch has no tool like {tool}")
    return [*dict.fromkeys(rules), *(["mcp__*"] if fnmatch.fnmatchcase("mcp__a__b", tool) else [])]


def _with_pattern(tool: str, pattern: str, base: Path | None, *, allows: bool) -> list[str]:
    is_program = pattern in ("timeout:*", "command:*")
    if allows and _PARAMETER.match(pattern) and not is_program:
        raise IrrelevantRule("Claude Code allows nothing by a tool's other arguments either")
    if tool == "Bash" and re.fullmatch(r"run_in_background\s*:\s*(true|\*)", pattern):
        return ["run_in_background"]
    if tool in ("Bash", "Agent", "Task") and _PARAMETER.match(pattern) and not is_program:
        raise UnsupportedRule("Perch has no rules on a tool's other arguments")
    if tool == "Bash":
        return [f"command({' '.join(re.sub(r':[*]$', ' *', pattern).split())})"]
    if tool in _READS + _EDITS:
        if allows and tool not in ("Read", "Edit"):
            raise IrrelevantRule("Claude Code ignores it too. Write Read(…) or Edit(…)")
        return [f"{'read' if tool in _READS else 'edit'}({_path(pattern, base, allows=allows)})"]
    if tool == "WebFetch":
        host = pattern.removeprefix("domain:").strip()
        return ["web_fetch" if host == "*" else f"web_fetch({host})"]
    if tool in ("Agent", "Task", "Skill"):
        return [f"{tool_names.TOOLS[tool][0]}({re.sub(r'[ :][*]$', '', pattern)})"]
    if tool in tool_names.TOOLS or tool.startswith("mcp__"):
        raise UnsupportedRule(f"a rule for {tool} can't have a pattern")
    raise IrrelevantRule(f"Perch has no tool like {tool}")


def _path(pattern: str, base: Path | None, *, allows: bool) -> str:
    """Translate a path. Perch's `/x` is absolute, and its `./x` starts at the project."""
    if pattern.startswith("//"):
        return pattern[1:]
    if pattern.startswith("~/"):
        return pattern
    if pattern.startswith("/"):
        return f"{_escaped(base) if base else '.'}{pattern}"
    if folder := re.fullmatch(r"(?:\./)?([^/*]+)/\*\*", pattern):
        return f"./{folder[1]}/**" if allows else f"**/{folder[1]}/**"
    return pattern


def allowed_commands(written: Sequence[str]) -> list[str]:
    """Return the rules for the commands among a command's or a skill's `allowed-tools`."""
    rules = []
    for rule in re.findall(r"\bBash\b(?:\([^)]*\))?", ",".join(written)):
        with contextlib.suppress(UsageError):
            rules += translate(rule, None, allows=True)
    return rules


def from_folder(rule: object, folder: Path) -> object:
    """Rewrite a rule's `../path` as the absolute path that it means in that folder."""
    shape = _SHAPE.fullmatch(rule.strip()) if isinstance(rule, str) else None
    if not (shape and shape[1] in _READS + _EDITS and re.match(r"(\./)?\.\./", shape[2] or "")):
        return rule
    path = Path(os.path.normpath(f"{_escaped(folder)}/{shape[2]}")).as_posix()
    return f"{shape[1]}(//{path.lstrip('/')})"


def _escaped(folder: Path) -> str:
    return re.sub(r"[*?\[]", r"\\\g<0>", folder.as_posix())
