"""Rates the programs that run other commands, such as env, xargs and sh."""

import os

from attrs import evolve

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import ArgumentRole
from perch_lsp.permissions.shell.files import INPUTS
from perch_lsp.permissions.shell.handlers import project
from perch_lsp.permissions.shell.handlers.languages import run_file
from perch_lsp.permissions.shell.roles import rate_operands
from perch_lsp.permissions.shell.variables import rate_setting, value_of
from perch_lsp.permissions.shell.verdict import Need
from perch_lsp.permissions.shell.words import ShellScope, Word
from perch_lsp.types.modes import Risk


def wrapper(call: Call, arguments: Arguments) -> None:
    if arguments.roles[0] is not ArgumentRole.MENTION:  # `command -v git` runs nothing
        rate_operands(call, arguments)
        return
    for code in arguments.values(ArgumentRole.CODE):
        _code(call, code)
    skipped = arguments.operands[: arguments.program.skips]
    words = _take_assignments(call, arguments.operands[len(skipped) :])
    if words:
        call.wraps = all(word.known for word in call.words[: -len(words)])
        call.rate_inner(call.inner(words))


def env(call: Call, arguments: Arguments) -> None:
    if all("=" in word.text for word in arguments.operands):
        printenv(call, evolve(arguments, operands=[]))
    wrapper(call, arguments)


def printenv(call: Call, arguments: Arguments) -> None:
    if not arguments.operands:
        call.tally.escalate(Risk.HIGH, "prints the environment, which may hold secrets")
    for word in arguments.operands:
        value_of(word.text, ShellScope(call.folder), call.tally)


def xargs(call: Call, arguments: Arguments) -> None:
    words = arguments.operands or [Word("echo")]
    replacing = arguments.given(["-I", "-J", "-i", "--replace"])
    marks = [option.value.text if option.value else "{}" for option in replacing]
    filled = [
        Word(word.text, known=False, many=True) if any(m in word.text for m in marks) else word
        for word in words
    ]
    inner = call.inner(filled if filled != words else [*words, Word("…", known=False, many=True)])
    inner.piped = False
    call.wraps = all(word.known for word in call.words)
    call.rate_inner(inner)


def runner(call: Call, arguments: Arguments) -> None:
    """Rate `uv run` and the like, which put the project's programs on the PATH."""
    if not (words := arguments.operands):
        call.tally.baseline(Risk.MEDIUM, "runs the project's environment")
        return
    before = [word.text for word in call.words[: -len(words)]]
    if arguments.given(["-m", "--module"]):
        words = [Word("python"), Word("-m"), *words]
    elif words[0].text.endswith(".py") and not os.path.dirname(words[0].text):
        words = [Word("python"), *words]
    inner = call.inner(words, runner=before)
    inner.tally.baseline(Risk.MEDIUM, "runs in the project's environment")
    call.wraps = all(word.known for word in call.words[: len(before)])
    call.rate_inner(inner)


def npx(call: Call, arguments: Arguments) -> None:
    for code in arguments.values(ArgumentRole.CODE):
        _code(call, code)
    for word in arguments.operands[:1]:
        if not project.is_usual_tool(word.text) and not project.provides(call, word.text):
            does = "may download a package and run it"
            call.tally.baseline(Risk.HIGH, does, fetches=True, needs=Need.NETWORK | Need.PACKAGES)
    runner(call, arguments)


def shell(call: Call, arguments: Arguments) -> None:
    operands = arguments.operands
    if arguments.given(["-c"]) and operands:
        _code(call, operands[0])
        for word in operands[1:]:
            call.files.mention(word, call.folder, call.tally)
    elif operands and not arguments.given(["-s"]) and operands[0].text not in INPUTS:
        run_file(call, operands)
    elif call.stdin is not None:
        _code(call, Word(call.stdin))
    else:
        call.tally.inline = True
        call.tally.escalate(Risk.HIGH, "runs whatever it is sent", fetches=True)


def evaluate(call: Call, arguments: Arguments) -> None:
    words = arguments.operands
    call.may_change_folder = True
    _code(call, Word(" ".join(word.text for word in words), all(word.known for word in words)))


def submodule_foreach(call: Call, arguments: Arguments) -> None:
    evaluate(call, arguments)
    call.run.discards = None  # they are in other repositories


def pushd(call: Call, arguments: Arguments) -> None:
    call.may_change_folder = True
    rate_operands(call, arguments)


def _code(call: Call, code: Word) -> None:
    call.tally.inline = True
    text = code.text
    if not code.known:
        call.tally.escalate(Risk.HIGH, "runs commands that Perch can't work out", fetches=True)
        # Rate the visible text anyway, since it may be riskier.
        if text[:1] in ("'", '"') and text[-1:] == text[0]:
            text = text[1:-1]
    call.run.script(text, call.scope)


def _take_assignments(call: Call, words: list[Word]) -> list[Word]:
    for index, word in enumerate(words):
        name, equals, value = word.text.partition("=")
        if not equals:
            return words[index:]
        rate_setting(name, call.tally, exported=True)
        if os.path.dirname(value):  # to most wrappers, this would be a program's path
            call.tally.escalate(Risk.MEDIUM, f"sets {name} to a path")
        call.scope = call.scope.setting(name, value if word.known else None)
    return []
