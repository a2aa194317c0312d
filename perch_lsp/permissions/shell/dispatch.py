"""Rates one program call: which program it is, then its subcommand, flags and operands."""

import os
import re
from collections.abc import Callable

from attrs import evolve

from perch_lsp.execution.environment import SCRIPTS, project_virtualenv
from perch_lsp.permissions.shell.arguments import Arguments, split
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import Program, has_subcommands, is_named, program
from perch_lsp.permissions.shell.handlers import (
    copying,
    find,
    git_diffs,
    languages,
    needs,
    project,
    searching,
    settings,
    wrappers,
)
from perch_lsp.permissions.shell.roles import apply_variants, rate_operands, rate_options
from perch_lsp.permissions.shell.verdict import Need, Runs
from perch_lsp.permissions.shell.words import Word
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.names import join_path, real
from perch_lsp.workspace.programs import has_program, plain_name

_HANDLERS: dict[str | None, Callable[[Call, Arguments], None]] = {
    None: rate_operands,
    "grep": searching.grep,
    "ripgrep": searching.ripgrep,
    "gitgrep": searching.git_grep,
    "diff": searching.diff,
    "gitdiff": git_diffs.diff,
    "gitstatus": git_diffs.status,
    "set": settings.shell_options,
    "gitconfig": settings.git_config,
    "sed": languages.sed,
    "awk": languages.awk,
    "jq": languages.jq,
    "interpreter": languages.interpreter,
    "shell": wrappers.shell,
    "eval": wrappers.evaluate,
    "wrapper": wrappers.wrapper,
    "env": wrappers.env,
    "printenv": wrappers.printenv,
    "xargs": wrappers.xargs,
    "runner": wrappers.runner,
    "npx": wrappers.npx,
    "pushd": wrappers.pushd,
    "copy": copying.copy,
    "move": copying.move,
    "link": copying.link,
    "dd": copying.dd,
    "script": project.package_script,
    "lifecycle": project.lifecycle_script,
    "workspace": project.workspace_script,
    "install": project.install,
    "make": project.make,
    "tasks": project.task_runner,
    "request": needs.request,
    "kill": needs.kill,
    "pip": needs.pip_install,
    "foreach": wrappers.submodule_foreach,
}


def rate_call(call: Call) -> None:
    call.run.step()
    first, tally = call.words[0], call.tally
    position = len(call.run.parts)
    name = re.sub(r"^(python|pip)[\d.]+$", r"\1", plain_name(first.text))
    texts = tuple(word.text for word in call.words)
    tally.stem = [*call.runner, first.text]
    bare = (os.path.basename(first.text), *texts[1:])
    entry = program(name) if first.known else None
    is_own = first.known and _rate_location(call, name)
    if entry:
        entry, rest = _rate_known(call, name, entry)
        bare = (bare[0], *rest)
    else:
        if not first.known:
            tally.baseline(Risk.HIGH, "runs a program that Perch can't work out", fetches=True)
        elif is_own or project.provides(call, first.text):
            project.rate_task(call, name, call.words[1:])
        else:
            tally.baseline(Risk.HIGH, "runs a program that Perch doesn't know", fetches=True)
            tally.run(Runs.OTHER)
        for word in call.words[1:]:
            call.files.mention(word, call.folder, tally)
    resolved = all(word.known for word in call.words)
    if not resolved and not call.wraps:
        tally.uncertain_input("has arguments that Perch can't work out")
    filters = call.piped and not tally.reads and name != "git"
    is_risky = tally.inherent.risk.rank >= Risk.HIGH.rank
    # A rule for `python -m pytest` is matched against the inner part, whose words include these.
    inner_covers = call.is_runner and tally.usual and not tally.flags and not is_risky
    part = evolve(
        tally.part(),
        words=(*call.runner, *texts),
        bare=bare,
        resolved=resolved,
        opaque=not first.known,
        free=inner_covers or (tally.risk is Risk.LOW and (call.wraps or filters)),
        general=entry.general if entry else tally.risk is Risk.MEDIUM,
        inherent=tally.inherent if entry and is_risky else None,
    )
    call.run.parts.insert(position, part)


def _rate_location(call: Call, name: str) -> bool:
    """Rate where the program comes from, and return whether it is the project's own."""
    spelled, roots, tally = call.words[0].text, call.files.roots, call.tally
    venv = project_virtualenv(roots.first)  # it comes first on the PATH, and may be a link
    if not os.path.dirname(spelled):
        is_own = venv is not None and has_program(venv / SCRIPTS, spelled)
        if not is_own and spelled.lower() != spelled and program(name):
            tally.escalate(Risk.HIGH, "runs a program that Perch doesn't know", fetches=True)
    elif is_named("system_folder", os.path.dirname(spelled)):
        return False
    elif call.folder is None or (place := join_path(spelled, call.folder)) is None:
        tally.escalate(Risk.HIGH, "runs a program that Perch can't work out", fetches=True)
        return False
    else:
        # The last link isn't followed: a virtualenv's python leads out of the workspace.
        folder = real(place.parent)
        is_own = roots.containing(folder) is not None
        is_own |= venv is not None and folder == real(venv / SCRIPTS)
        is_own &= not roots.is_extra(folder)
        if not is_own:
            does, need = "runs a program from outside the workspace", call.files.to_read(place)
            tally.escalate(Risk.HIGH, does, fetches=True, needs=need)
            tally.reads += [real(place)] if need else []
        tally.scripts.append(folder / place.name)
    if is_own:
        tally.baseline(Risk.MEDIUM, "runs one of the project's own programs")
    return is_own


def _rate_known(call: Call, name: str, entry: Program) -> tuple[Program, list[str]]:
    """Rate a known program. Return its entry, and its arguments from any subcommand on."""
    names, words = [name], call.words[1:]
    if words in ([Word("--version")], [Word("--help")]) and entry.risk in (Risk.MEDIUM, Risk.HIGH):
        call.tally.baseline(Risk.MEDIUM, "asks a program to describe itself")
        call.tally.stem.append(words[0].text)
        return entry, [words[0].text]
    if name == "cargo" and words and words[0].text.startswith("+"):  # a toolchain's name
        call.tally.stem.append(words.pop(0).text)
    while has_subcommands(*names):
        arguments = split(words, entry, ordered=True)
        head = arguments.operands[:1]
        inner = program(*names, head[0].text) if head and head[0].known else None
        if inner is None:
            break
        rate_options(call, arguments)
        apply_variants(call, evolve(arguments, operands=[]))
        names.append(head[0].text)
        if arguments.options:
            before = call.words[: len(call.words) - len(arguments.operands)]
            call.tally.stem = [*call.runner, *(word.text for word in before)]
        call.tally.stem.append(head[0].text)
        entry, words = inner, arguments.operands[1:]
    if entry.handler != "script":  # there the script decides
        call.tally.baseline(entry.risk, entry.does, fetches=entry.fetches, needs=entry.needs)
    call.tally.run(entry.runs)
    if entry.handler == "find":
        find.rate(call, words)
        return entry, [word.text for word in words]
    arguments = split(words, entry, ordered=entry.ordered)
    rate_options(call, arguments)
    apply_variants(call, arguments)
    _HANDLERS[entry.handler](call, arguments)
    if Need.PACKAGES in call.tally.worst.needs and not is_named("confinable_installer", name):
        call.tally.need(Need.EVERYTHING)
    if name == "git":
        _check_repository(call)
    if entry.handler is None and has_subcommands(*names) and arguments.operands:
        call.tally.stem.append(arguments.operands[0].text)
    return entry, names[1:] + [word.text for word in words]


def _check_repository(call: Call) -> None:
    """Rate a bare repository high: anyone can commit one, and its settings can name programs."""
    if call.folder is None:
        call.tally.escalate(Risk.HIGH, "works in a folder that Perch can't work out")
        return
    start = real(call.folder)
    for folder in (start, *start.parents):
        if os.path.lexists(folder / ".git"):
            return
        if os.path.isfile(folder / "HEAD"):
            call.tally.escalate(Risk.HIGH, "would obey the settings of a bare repository")
