"""Splits a program's arguments into options and operands, as getopt would."""

from collections.abc import Collection, Sequence

from attrs import Factory, define, frozen

from perch_lsp.permissions.shell.catalog import ArgumentRole, Program
from perch_lsp.permissions.shell.words import Word


@frozen
class Option:
    name: str
    written: str  # the word that holds it
    value: Word | None = None
    role: ArgumentRole = ArgumentRole.MENTION
    doubtful: bool = False  # it may or may not take the next word as its value


@define
class Arguments:
    program: Program
    roles: tuple[ArgumentRole, ...]  # of the operands; the last one repeats
    options: list[Option] = Factory(list)
    operands: list[Word] = Factory(list)

    def given(self, names: Collection[str]) -> list[Option]:
        """Return the options with these names. Abbreviated long options count, as in getopt."""
        return [
            option
            for option in self.options
            if option.name in names
            or option.written in names
            or (option.name not in self.program.options and _completions(option.name, names))
        ]

    def values(self, *roles: ArgumentRole) -> list[Word]:
        return [option.value for option in self.options if option.value and option.role in roles]


def split(words: Sequence[Word], program: Program, *, ordered: bool) -> Arguments:
    arguments = Arguments(program, program.operands)
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        text = word.text
        if text == "--":
            arguments.options.append(Option(text, text))
            break
        if not text.startswith("-") or text == "-":
            arguments.operands.append(word)
            if ordered:
                break
        elif text.startswith("--") or text in program.options:
            arguments.options.append(_long(word, program, waiting))
        else:
            arguments.options += _cluster(word, program, waiting)
    arguments.operands += reversed(waiting)
    return arguments


def _completions(name: str, names: Collection[str]) -> list[str]:
    is_long = name.startswith("--") and name != "--"
    return [full for full in names if full.startswith(name)] if is_long else []


def _long(word: Word, program: Program, waiting: list[Word]) -> Option:
    name, equals, rest = word.text.partition("=")
    value = Word(rest, word.known) if equals else None
    if name in program.options:
        if value is None and waiting and name not in program.attached:
            value = waiting.pop()
        return Option(name, word.text, value, program.options[name])
    # It may be an abbreviation or an option of its own, so the next word is checked as both.
    roles = [program.options[full] for full in _completions(name, program.options)]
    doubtful = bool(roles) and value is None
    for role in roles:
        if role not in (ArgumentRole.TEXT, ArgumentRole.ONLY, ArgumentRole.FOLDER):
            value = value or (waiting[-1] if waiting else None)
            return Option(name, word.text, value, role, doubtful)
    return Option(name, word.text, value, doubtful=doubtful)


def _cluster(word: Word, program: Program, waiting: list[Word]) -> list[Option]:
    options = []
    for index, letter in enumerate(word.text[1:], 2):
        name = f"-{letter}"
        if name in program.options:
            value = Word(word.text[index:], word.known) if word.text[index:] else None
            if value is None and waiting and name not in program.attached:
                value = waiting.pop()
            options.append(Option(name, word.text, value, program.options[name]))
            break
        options.append(Option(name, word.text))
    return options
