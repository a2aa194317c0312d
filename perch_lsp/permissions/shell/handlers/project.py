"""Rates the commands that a project declares: package.json scripts, make targets and tasks."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from perch_lsp.execution.environment import SCRIPTS
from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import ArgumentRole, is_named, program
from perch_lsp.permissions.shell.files import FileRater
from perch_lsp.permissions.shell.roles import rate_operands
from perch_lsp.permissions.shell.verdict import Need, Runs
from perch_lsp.permissions.shell.words import ShellScope, Word
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.names import join_path, real
from perch_lsp.workspace.programs import has_program

_MAX_BYTES = 500_000
_INSTALLED = ("node_modules/.bin", f".venv/{SCRIPTS}")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "justfile", "Justfile")
_PYTHON_TASKS = ("project.scripts", "tool.poetry.scripts", "tool.pdm.scripts", "tool.poe.tasks")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_SETS_UP_HOOKS = re.compile("husky|lefthook|simple-git-hooks|hooksPath")
_TARGETS = re.compile(r"^([\w.@/ -]++)[^:=\n]*+:(?!=)", re.MULTILINE)


def provides(call: Call, name: str) -> bool:
    """Whether the project has installed or declared a program of this name."""
    if os.path.dirname(name):
        return False
    for folder in _folders_upwards(call):
        if any(has_program(folder / bins, name) for bins in _INSTALLED):
            return True
        declared = _parsed(folder / "pyproject.toml", tomllib.loads)
        if any(name in _table(declared, keys) for keys in _PYTHON_TASKS):
            return True
    return False


def is_usual_tool(name: str) -> bool:
    """Whether it is one of the usual test, build, lint and format tools."""
    entry = program(name)
    return entry is not None and entry.risk is Risk.MEDIUM and entry.general


def rate_task(call: Call, name: str, words: Sequence[Word] = (), *, declared: bool = True) -> None:
    """Rate running a program, script or target of the project's, with those arguments."""
    if is_named("outward_task", name):
        does = f"runs {name}, which seems to publish or install something"
        call.tally.baseline(Risk.HIGH, does, fetches=True, needs=Need.EVERYTHING)
    elif declared or is_named("usual_task", name):
        call.tally.baseline(Risk.MEDIUM, "runs one of the project's own commands")
    else:
        does = f"runs {name}, which the project doesn't declare"
        call.tally.baseline(Risk.HIGH, does, fetches=True)
    rate_purpose(call, Path(name).stem, words)


def rate_purpose(call: Call, name: str, words: Sequence[Word]) -> None:
    """Tell from its name and arguments whether the project's code checks it, or destroys data."""
    operands = [word.text for word in words if not word.text.startswith("-")]
    is_check = is_named("usual_task", name) or is_usual_tool(name)
    is_check = is_check or any(is_named("usual_task", first) for first in operands[:1])
    call.tally.run(Runs.CHECKS if is_check else Runs.PROJECT)
    suspects = [name] if is_named("usual_task", name) else [name, *operands[:3]]
    if task := next((one for one in suspects if is_named("destructive_task", one)), None):
        call.tally.baseline(Risk.HIGH, f"runs {task}, which may destroy a database's data")
        call.tally.flags.append(task)


def task_runner(call: Call, arguments: Arguments) -> None:
    """Rate Gradle, Rails and the like, whose operands name the tasks."""
    rate_operands(call, arguments)
    for word in arguments.operands or [Word("build")]:
        if "/" not in word.text:
            rate_purpose(call, word.text.removeprefix(":"), [])


def package_script(call: Call, arguments: Arguments) -> None:
    """Rate `npm run NAME` or `yarn NAME`."""
    if not arguments.operands:
        entry = arguments.program
        call.tally.baseline(entry.risk, entry.does, fetches=entry.fetches, needs=entry.needs)
        return
    name, *rest = arguments.operands
    call.tally.stem.append(name.text)
    _script(call, name.text, rest)


def lifecycle_script(call: Call, arguments: Arguments) -> None:
    """Rate `npm test` and the like, where the subcommand is the script's name."""
    name = call.tally.stem[-1]
    _script(call, "test" if name == "t" else name, arguments.operands)


def workspace_script(call: Call, arguments: Arguments) -> None:
    """Rate `yarn workspace NAME …` as yarn's own arguments."""
    if words := arguments.operands[1:]:
        call.tally.stem.append(arguments.operands[0].text)
        call.rate_inner(call.inner([call.words[0], *words]))


def install(call: Call, arguments: Arguments) -> None:
    """Rate an install, which runs the project's own install scripts too."""
    rate_operands(call, arguments)
    if call.words[0].text not in ("npm", "yarn", "pnpm", "bun") or call.folder is None:
        return
    scripts = _table(_parsed(manifest := call.folder / "package.json", json.loads), "scripts")
    bodies = [str(scripts[name]) for name in _INSTALL_SCRIPTS if name in scripts]
    call.tally.scripts += [manifest] if bodies else []
    if any(_SETS_UP_HOOKS.search(body) for body in bodies):
        call.tally.need(Need.GIT | Need.GIT_SETTINGS)


def make(call: Call, arguments: Arguments) -> None:
    names = [word.text for word in arguments.values(ArgumentRole.READ)] or _MAKEFILES
    files = [file for name in names if (file := join_path(name, call.folder)) and file.is_file()]
    texts = list(map(_text, files))
    call.tally.scripts += files
    call.tally.run(Runs.CHECKS)
    targets = {name for text in texts for line in _TARGETS.findall(text) for name in line.split()}
    for word in arguments.operands:
        name, equals, _ = word.text.partition("=")
        if equals:
            risk = Risk.HIGH if is_named("steering_variable", name) else Risk.MEDIUM
            call.tally.escalate(risk, f"sets {name}, which can change what programs run")
        else:
            rate_task(call, name, declared=name in targets)
            call.tally.stem.append(name)
        call.tally.flags.append(word.text)  # another target or setting is another action


def _script(call: Call, name: str, rest: Sequence[Word]) -> None:
    folder = next((f for f in _folders_upwards(call) if os.path.isfile(f / "package.json")), None)
    scripts = _table(_parsed(folder / "package.json", json.loads), "scripts") if folder else {}
    is_declared = name in scripts or provides(call, name) or is_usual_tool(name)
    rate_task(call, name, declared=is_declared)
    call.tally.scripts += [folder / "package.json"] if folder and name in scripts else []
    for word in rest:
        call.files.mention(word, call.folder, call.tally)
    for hook in (f"pre{name}", name, f"post{name}"):
        body = scripts.get(hook)
        if folder and isinstance(body, str) and (folder, hook) not in call.run.scripts_entered:
            call.run.scripts_entered.add((folder, hook))
            _rate_body(call, hook, body, folder)
            call.run.scripts_entered.remove((folder, hook))


def _rate_body(call: Call, name: str, body: str, folder: Path) -> None:
    """Rate a script's body, counting only known programs that are risky on any files."""
    run = call.run
    outer = run.parts, run.files
    run.parts, run.files = [], FileRater(run.files.roots, run.files.disk)
    try:
        with run.deeper():
            run.script(body, ShellScope(folder))
        for part in run.parts:
            # A script may delete its own output and use unknown tools, but `git push` stays high.
            if effect := part.inherent:
                does = f"runs the script {name}, which {effect.does}"
                call.tally.baseline(effect.risk, does, fetches=effect.fetches, needs=effect.needs)
            call.tally.scripts += part.scripts
    finally:
        run.parts, run.files = outer


def _folders_upwards(call: Call) -> list[Path]:
    if call.folder is None:
        return []
    start = real(call.folder)
    return [folder for folder in (start, *start.parents) if call.files.roots.containing(folder)]


def _text(file: Path) -> str:
    try:
        small = file.is_file() and file.stat().st_size <= _MAX_BYTES
        return file.read_text(encoding="utf-8-sig", errors="replace") if small else ""
    except OSError:
        return ""


def _parsed(file: Path, parse: Callable[[str], object]) -> object:
    try:
        return parse(_text(file))
    except ValueError:
        return None


def _table(value: object, keys: str) -> dict[str, object]:
    for key in keys.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
