"""Rates the programs that take code as an argument: sed, awk, jq and the interpreters."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import regex
from attrs import evolve

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import ArgumentRole, is_named, program
from perch_lsp.permissions.shell.files import INPUTS
from perch_lsp.permissions.shell.handlers import project
from perch_lsp.permissions.shell.roles import rate_operands
from perch_lsp.permissions.shell.verdict import Need, Runs
from perch_lsp.permissions.shell.words import Word
from perch_lsp.types.modes import Risk

# Seds differ on whether a delimiter in brackets ends the expression, so none may be there.
_BRACKET = r"\[\^?+\]?+(?:\[:\w+:\]|(?!{0}|\[[:.=])[^\]\n])*+\]"
_REGEX = rf"(?:\\.|{_BRACKET}|(?!{{0}})[^\\\[\n])*+"
_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|/{_REGEX.format('/')}/[IM]*)"
_SED_COMMAND = regex.compile(
    rf"[\s;]*+(?:{_ADDRESS}(?:\s*,\s*{_ADDRESS})?)?[ !]*+(?:"
    rf"[sy](?P<mark>[^\w\s\\\[\]]){_REGEX.format('(?P=mark)')}(?P=mark)"
    r"(?:\\[\s\S]|(?!(?P=mark))[^\\\n])*+(?P=mark)[gpiImM\d]*+(?= *(?:[;}\n]|\Z))"
    r"|[{}=dDgGhHnNpPxz]|[lqQ] *\d*|[:btT] *\w*+(?=[;\n]|\Z)|[aic](?:\\[\s\S]|[^\\\n])*+|\Z)"
)
_AWK_ACTS = re.compile(r"system|getline|ENVIRON|ARG[VC]|SYMTAB|@|\\\n|(?<!\|)\|(?!\|)")
_AWK_STRING = regex.compile(r'"(?:\\.|[^"\\\n])*+"')
_STRING = re.compile(r"""["']([\w./~-]{1,200})["']""")


def sed(call: Call, arguments: Arguments) -> None:
    if arguments.given(["-i"]) and arguments.operands[:1] == [Word("")]:
        arguments = evolve(arguments, operands=arguments.operands[1:])  # BSD's empty suffix
    for option in arguments.given(["-i", "-I", "--in-place"]):
        if option.value and os.path.dirname(option.value.text):
            call.tally.escalate(Risk.HIGH, "writes backups to another folder")
    script = "\n".join(_expressions(call, arguments))
    position = 0
    while position < len(script):
        command = _SED_COMMAND.match(script, position)
        if command is None:
            call.tally.escalate(Risk.HIGH, "has a script that may write files or run commands")
            break
        position = command.end()
    rate_operands(call, arguments)


def awk(call: Call, arguments: Arguments) -> None:
    for script in _expressions(call, arguments):
        # A quote inside a regular expression could make code look like a string.
        code = _AWK_STRING.sub('""', script) if not re.search(r'[/#][^\n]*"', script) else script
        after_print = code.partition("print")[2]
        if _AWK_ACTS.search(code) or ">" in after_print:
            call.tally.escalate(Risk.HIGH, "has a program that may write files or run commands")
    rate_operands(call, arguments)


def jq(call: Call, arguments: Arguments) -> None:
    for word in arguments.operands:
        if re.search(r"(?<![.\w])(env|import|include|modulemeta)\b|\$\s*ENV", word.text):
            call.tally.escalate(Risk.HIGH, "may read the environment or other files")
    rate_operands(call, arguments)


def _expressions(call: Call, arguments: Arguments) -> list[str]:
    given = arguments.values(ArgumentRole.PATTERN)
    if not given and not arguments.values(ArgumentRole.PATTERNS):
        given = arguments.operands[:1]
    if not all(word.known for word in given):
        call.tally.escalate(Risk.HIGH, "has a script that Perch can't work out", fetches=True)
    return [word.text for word in given]


def interpreter(call: Call, arguments: Arguments) -> None:
    operands = arguments.operands
    if code := arguments.values(ArgumentRole.CODE):
        for word in code:
            _inline(call, word)
        rate_operands(call, arguments)
    elif arguments.given(["-m"]) and operands:
        _module(call, operands)
    elif operands and operands[0].text not in INPUTS:
        run_file(call, operands)
    elif call.stdin is not None:
        _inline(call, Word(call.stdin))
    elif call.piped or operands or not arguments.options:
        call.tally.inline = True
        call.tally.escalate(Risk.HIGH, "runs whatever it is sent", fetches=True)
    else:
        call.tally.run(Runs.OTHER)
        call.tally.stem += [option.written for option in arguments.options[:1]]


def run_file(call: Call, words: Sequence[Word]) -> None:
    """Rate running the script `words[0]`, with the other words as its arguments."""
    call.tally.stem = [*call.runner, *(w.text for w in call.words[: 1 - len(words) or None])]
    if not words[0].known:
        call.tally.escalate(Risk.HIGH, "runs a script that Perch can't work out", fetches=True)
    elif is_named("outward_task", words[0].text.rpartition("/")[2]):
        does = "runs a script that seems to publish or install something"
        call.tally.baseline(Risk.HIGH, does, fetches=True, needs=Need.EVERYTHING)
    is_own = call.files.read(words[0], call.folder, call.tally)
    call.tally.scripts += call.tally.reads[-1:] if words[0].known else []
    if is_own and not call.files.roots.is_extra(is_own):
        project.rate_purpose(call, Path(words[0].text).stem, words[1:])
    else:
        call.tally.run(Runs.OTHER)
    for word in words[1:]:
        call.files.mention(word, call.folder, call.tally)


def _module(call: Call, words: Sequence[Word]) -> None:
    if program(words[0].text) is None:
        run_file(call, words)
        return
    inner = call.inner(words, runner=[word.text for word in call.words[: -len(words)]])
    inner.tally.baseline(Risk.MEDIUM, "runs a Python module")
    call.wraps = True
    call.rate_inner(inner)


def _inline(call: Call, code: Word) -> None:
    """Rate inline code like a script file, unless it names something riskier."""
    call.tally.inline = True
    if not code.known:
        call.tally.escalate(Risk.HIGH, "runs code that Perch can't work out", fetches=True)
    if any(is_named("reaching_code", name) for name in re.findall(r"\w+", code.text)):
        does = "runs code that may delete, connect or start programs"
        call.tally.escalate(Risk.HIGH, does, fetches=True)
    for text in dict.fromkeys(_STRING.findall(code.text)):
        if text.strip("/."):
            call.files.mention(Word(text), call.folder, call.tally)
