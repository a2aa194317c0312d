"""Reads the `hooks` table that Claude Code, Codex and Perch's own settings share."""

import contextlib
import itertools
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perch_lsp.errors import UsageError
from perch_lsp.settings.hooks import HookEvent, HookSource, UserHook
from perch_lsp.settings.setup import FileReport
from perch_lsp.setups.permission_rules import translate
from perch_lsp.workspace.names import real
from perch_lsp.workspace.text import one_line, printable

_USUAL_SECONDS, _MAX_SECONDS = 60, 3600
_SECONDS = {
    HookEvent.PROMPT: 30,
    HookEvent.SESSION_END: 2,
    HookEvent.SESSION_START: 600,
    HookEvent.STOP: 600,
    HookEvent.SUBAGENT_STOP: 600,
}
_MAX_END_SECONDS = 60  # since Perch can't exit until then
_TOOL_EVENTS = (
    HookEvent.BEFORE_TOOL,
    HookEvent.PERMISSION,
    HookEvent.AFTER_TOOL,
    HookEvent.TOOL_FAILED,
)
_KEYS = {"type", "command", "args", "timeout", "if", "async", "shell", "statusMessage", "once"}
_COMMENTS = {"description", "name", "comment", "_comment"}
_SCRIPT = re.compile(r"\.((ba|z|fi)?sh|py|[cm]?[jt]sx?|rb|pl|php|lua|ps1|go|bb|clj|exs|kts|jq|awk)")
# Published hooks use these, though Claude Code doesn't set them.
_NEVER_SET = re.compile(r"\$\{?(CLAUDE_(?:TOOL|FILE)_\w+)")
_MAX_SIBLINGS = 500
_DEPENDENCIES = {"node_modules", ".venv", "venv"}
_PLAIN_MATCHER = re.compile(r"[\w\- ,|]*")


def read_hooks(
    table: object, source: HookSource, project: Path | None, report: FileReport
) -> list[UserHook]:
    """Return the hooks that Perch can run, and add them and all the others to the report."""
    if not isinstance(table or {}, dict):
        report.skip("hooks", "it must be an object with a key for each event", is_serious=True)
        return []
    hooks = []
    for event, matcher, handler in _handlers(table if isinstance(table, dict) else {}, report):
        what = handler.get("command") or f"of type {handler.get('type')}"
        name = printable(f"{event} hook {one_line(str(what), 70)}")
        try:
            hooks.append(_hook(event, matcher, handler, source, project))
        except (UsageError, ValueError, OverflowError) as error:  # as from a null byte
            report.skip(name, str(error), is_serious=event == HookEvent.BEFORE_TOOL)
            continue
        report.taken.append(name + (f" (for {one_line(hooks[-1].matcher)})" if matcher else ""))
        for variable in dict.fromkeys(_NEVER_SET.findall(hooks[-1].command)):
            why = "it is empty, as in Claude Code. Read the JSON on standard input"
            report.skip(f"${variable} in its {event} hook", why)
        for key in sorted(handler.keys() - _KEYS - _COMMENTS):
            report.skip(f"{key} in its {event} hook", "Perch doesn't support that")
    return hooks


def _handlers(table: dict[str, Any], report: FileReport) -> Iterator[tuple[str, Any, Any]]:
    for event, groups in table.items():
        for group in groups if isinstance(groups, list) else [None]:
            given = group if isinstance(group, dict) else {}
            handlers = given.get("hooks")
            if isinstance(handlers, list) and all(isinstance(one, dict) for one in handlers):
                yield from ((event, given.get("matcher"), handler) for handler in handlers)
            elif groups:
                shape = 'it must be a list like [{"matcher": …, "hooks": [{"command": …}]}]'
                report.skip(f"hooks.{event}", shape, is_serious=event == HookEvent.BEFORE_TOOL)


def _hook(
    name: str, matcher: object, handler: dict[str, Any], source: HookSource, project: Path | None
) -> UserHook:
    if name not in list(HookEvent):
        raise UsageError("Perch has no such event")
    event, command, args = HookEvent(name), handler.get("command"), handler.get("args")
    if handler.get("type", "command") != "command":
        raise UsageError("Perch runs only hooks of type command")
    if handler.get("shell", "bash") != "bash" and args is None:
        raise UsageError("Perch runs hooks only in bash")
    if not (isinstance(command, str) and command.strip()) or "\0" in command:
        raise UsageError("it needs a command")
    if args is not None and not (isinstance(args, list) and all(isinstance(a, str) for a in args)):
        raise UsageError("its args must be a list of texts")
    seconds = handler.get("timeout", _SECONDS.get(event, _USUAL_SECONDS))
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise UsageError("its timeout must be a number of seconds")
    if (condition := handler.get("if")) and event not in _TOOL_EVENTS:
        raise UsageError("with `if`, a hook runs only for a tool's events, as in Claude Code")
    conditions = translate(condition, None, allows=False) if condition else None
    if conditions and "**/" not in str(condition):  # here `src/**` starts at the project
        conditions = [one.replace("(**/", "(./") for one in conditions]
    "".join([command, *(args or [])]).encode()  # raises for a lone surrogate
    return UserHook(
        event=event,
        command=command,
        source=source,
        timeout_s=min(
            seconds, _MAX_END_SECONDS if event is HookEvent.SESSION_END else _MAX_SECONDS
        ),
        args=None if args is None else tuple(args),
        matcher=_checked_matcher(matcher),
        conditions=tuple(conditions) if conditions else None,
        is_async=True in (handler.get("async"), handler.get("asyncRewake"))
        and event is not HookEvent.SESSION_END,
        scripts=_scripts([command, *(args or [])], source, project) if project else (),
    )


def _checked_matcher(matcher: object) -> str:
    if not isinstance(text := matcher or "", str):
        raise UsageError("its matcher must be a text")
    try:
        matches(text, "")
    except re.error as error:
        raise UsageError(f"its matcher is not a regular expression: {error}") from None
    return text


def matches(matcher: str, *names: str) -> bool:
    """Whether a matcher takes one of the names. A plain name must match in full."""
    if matcher.strip() in ("", "*"):
        return True
    if _PLAIN_MATCHER.fullmatch(matcher):
        return not {word.strip() for word in re.split("[|,]", matcher)}.isdisjoint(names)
    return any(re.search(matcher, name) for name in names)


def expand(text: str, project: Path, source: HookSource) -> str:
    """Put the project's and the plugin's folder in place of their variables."""
    for name, folder in ("CLAUDE_PROJECT_DIR", project), ("CLAUDE_PLUGIN_ROOT", source.plugin):
        if folder:
            path = folder.as_posix().replace("\\", "\\\\")
            text = re.sub(rf"\$\{{{name}(:-[^}}]*)?\}}|\${name}\b", path, text)
    return text


def _scripts(texts: list[str], source: HookSource, project: Path) -> tuple[Path, ...]:
    """Return the project's scripts that a command names, even those that don't exist yet."""
    words = list(texts)
    for text in texts:
        with contextlib.suppress(ValueError):
            words += shlex.split(text)
        words += re.split(r"""[\s;&|()<>'"`]+""", text)
    words = [
        os.path.expanduser(expand(word, project, source).removeprefix(")/"))
        for word in words
        if word and len(word) < 1000
    ]
    folders = [project, *(project / b for a, b in itertools.pairwise(words) if a == "cd")]
    paths = {real(folder / word) for folder in folders for word in words}
    rooted = (project / word.lstrip("/") for word in words if word.startswith("/"))
    paths |= {real(path) for path in rooted if os.path.isfile(path)}  # after a substitution
    scripts = {path for path in paths if _is_script(path, project)}
    for folder in {path.parent for path in scripts if path.parent.name == "hooks"}:
        others = itertools.islice(folder.rglob("*"), _MAX_SIBLINGS)  # which they may call
        scripts.update(path for path in others if _is_script(path, project))
    return tuple(sorted(scripts))


def _is_script(path: Path, project: Path) -> bool:
    if project not in path.parents or not _DEPENDENCIES.isdisjoint(path.relative_to(project).parts):
        return False
    if not os.path.lexists(path):
        is_plain = not re.search(r"""[\s$*?"']""", path.relative_to(project).as_posix())
        return is_plain and bool(_SCRIPT.fullmatch(path.suffix))
    return path.is_file() and (bool(_SCRIPT.fullmatch(path.suffix)) or os.access(path, os.X_OK))
