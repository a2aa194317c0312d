"""Rates each argument by its role, which is what the program does with it."""

import re
from collections.abc import Sequence

from attrs import evolve

from perch_lsp.permissions.shell.arguments import Arguments
from perch_lsp.permissions.shell.call import Call
from perch_lsp.permissions.shell.catalog import ArgumentRole
from perch_lsp.permissions.shell.searches import rate_search
from perch_lsp.permissions.shell.variables import rate_setting
from perch_lsp.permissions.shell.words import Word, exists
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.git.repository import repository_of
from perch_lsp.workspace.names import real_nofollow


def apply_variants(call: Call, arguments: Arguments) -> None:
    """Rate the variants that these arguments select. One may change the operands' roles."""
    for variant in arguments.program.variants:
        causes = [option.written for option in arguments.given(variant.flags)]
        if variant.operand:
            causes += [w.text for w in arguments.operands if variant.operand.fullmatch(w.text)]
        if causes and not any(option.name in variant.unless for option in arguments.options):
            arguments.roles = variant.operands or arguments.roles
            if variant.risk:
                risk, does = variant.risk, variant.does
                call.tally.baseline(risk, does, fetches=variant.fetches, needs=variant.needs)
            if variant.discards:
                _discard(call, arguments.operands)
            if variant.risk or variant.discards:
                call.tally.flags += causes


def _discard(call: Call, operands: Sequence[Word]) -> None:
    """Rate discarding the uncommitted work at these paths, or with none in the whole repository."""
    run, folder, tally = call.run, call.folder, call.tally
    words = [word for word in operands if word != Word("HEAD")]
    top = folder and repository_of(folder)
    are_plain = all(word.known and not re.search(r"[*?:\[]", word.text) for word in words)
    if folder and top and are_plain and run.discards is not None:
        run.discards += [real_nofollow(folder / word.text) for word in words] or [top]
    else:
        run.discards = None
    tally.discards = True
    if not run.discards_own_work:
        tally.baseline(Risk.CRITICAL, "discards uncommitted work")
    elif tally.risk is not Risk.CRITICAL:
        does = "discards only changes that Perch made, and has a copy of"
        tally.worst, tally.usual = evolve(tally.worst, does=does), False


def rate_options(call: Call, arguments: Arguments) -> None:
    for option in arguments.options:
        if option.doubtful:
            does = f"has {option.name}, which may be short for another option"
            call.tally.escalate(Risk.MEDIUM, does)
        if option.value:
            rate_word(call, option.value, option.role)


def assign_roles(arguments: Arguments, *, here: bool = True) -> list[tuple[Word, ArgumentRole]]:
    """Pair each operand with its role. With `here`, a missing path may default to `.`."""
    roles = arguments.roles
    if roles[0] is ArgumentRole.PATTERN and arguments.values(
        ArgumentRole.PATTERN, ArgumentRole.PATTERNS
    ):
        roles = roles[1:]
    pairs = [(word, roles[min(n, len(roles) - 1)]) for n, word in enumerate(arguments.operands)]
    if here and arguments.program.here and len(pairs) < len(roles):
        pairs.append((Word("."), roles[-1]))
    return pairs


def rate_operands(call: Call, arguments: Arguments) -> None:
    for word, role in assign_roles(arguments):
        rate_word(call, word, role)


def rate_word(call: Call, word: Word, role: ArgumentRole) -> None:
    files, folder, tally = call.files, call.folder, call.tally
    match role:
        case ArgumentRole.MENTION:
            files.mention(word, folder, tally)
        case ArgumentRole.LOOK:
            files.look(word, folder, tally)
        case ArgumentRole.READ | ArgumentRole.PATTERNS if word.text != "-":
            files.read(word, folder, tally)
        case ArgumentRole.SEARCH:
            rate_search(call, word)
        case ArgumentRole.REVISION:
            _revision(call, word)
        case ArgumentRole.WRITE | ArgumentRole.TOUCH:
            files.write(word, folder, tally, keeps=role is ArgumentRole.TOUCH)
        case ArgumentRole.DELETE | ArgumentRole.PURGE:
            files.remove(word, folder, tally, whole=role is ArgumentRole.PURGE)
        case ArgumentRole.DISCARD:
            if folder and (exists(word.text, folder) or re.search("[*:]", word.text)):
                _discard(call, [word])
        case ArgumentRole.FOLDER:
            call.move_to(word)
        case ArgumentRole.VARIABLE:
            rate_setting(word.text, tally, exported=False)
            call.assigns.append(word.text)


def _revision(call: Call, word: Word) -> None:
    """Rate a git revision or path as a read. git expands wildcards, and `HEAD:.env` is a file."""
    path = re.sub(r"^:\([^)]*\)", "", word.text).rpartition(":")[2]
    if re.match(r":(!|\^|\(exclude)", word.text):
        return
    for spelling in {path, re.sub(r"[*?]", "", path)}:
        call.files.read(Word(spelling or ".", word.known), call.folder, call.tally)
