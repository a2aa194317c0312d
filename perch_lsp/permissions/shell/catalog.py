"""What is known about programs, loaded from the TOML files in `programs/`."""

import enum
import functools
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from perch_lsp.permissions.shell.verdict import Need, Runs
from perch_lsp.types.modes import Risk

_HERE = Path(__file__).parent


class ArgumentRole(enum.StrEnum):
    """What a program does with an argument."""

    TEXT = "text"  # nothing that matters
    MENTION = "mention"  # unknown; it may be a path
    LOOK = "look"  # lists or stats it
    READ = "read"
    SEARCH = "search"  # reads it, and everything below it
    REVISION = "revision"  # reads a git revision, path or `revision:path`
    WRITE = "write"
    TOUCH = "touch"  # creates it or sets its attributes
    DELETE = "delete"
    PURGE = "purge"  # deletes it, and everything below it
    DISCARD = "discard"  # drops its uncommitted changes, if it is a path
    FOLDER = "folder"  # works there
    PATTERN = "pattern"  # an expression; given as an option, it replaces the first operand
    PATTERNS = "patterns"  # a file of them
    ONLY = "only"  # limits a search to these names
    CODE = "code"
    VARIABLE = "variable"  # sets it


@frozen
class Variant:
    """A use of a program that certain flags or operands select: a `when` entry in the TOML."""

    flags: frozenset[str]
    operand: re.Pattern[str] | None  # it applies if an operand matches, too
    unless: frozenset[str]
    risk: Risk | None
    does: str
    fetches: bool
    needs: Need
    discards: bool  # uncommitted work
    operands: tuple[ArgumentRole, ...]


@frozen
class Program:
    """A `[[program]]` table in the TOML. docs/risk.md explains its keys."""

    risk: Risk
    does: str
    fetches: bool
    needs: Need  # if it is high
    runs: Runs
    operands: tuple[ArgumentRole, ...]  # the last one repeats
    options: Mapping[str, ArgumentRole]  # those that take a value
    attached: frozenset[str]  # those whose value is optional, and so never the next word
    variants: tuple[Variant, ...]
    handler: str | None  # a key of `dispatch._HANDLERS`, for what a table can't describe
    here: bool  # with no path it works on the current folder
    ordered: bool  # options end at the first operand
    skips: int  # operands before the command that it wraps
    general: bool


def program(*names: str) -> Program | None:
    """Look up a program by its name, followed by those of any subcommands."""
    return _programs().get(names)


@functools.cache
def has_subcommands(*names: str) -> bool:
    return any(known[:-1] == names for known in _programs())


def is_named(kind: str, name: str) -> bool:
    """Whether the name matches the list called `kind` in `names.toml`."""
    return _names()[kind].fullmatch(name) is not None


@functools.cache
def _names() -> dict[str, re.Pattern[str]]:
    kinds = tomllib.loads((_HERE / "names.toml").read_text(encoding="utf-8"))
    return {kind: re.compile("|".join(text.split()), re.DOTALL) for kind, text in kinds.items()}


@functools.cache
def _programs() -> dict[tuple[str, ...], Program]:
    programs: dict[tuple[str, ...], Program] = {}
    for file in sorted((_HERE / "programs").glob("*.toml")):
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        for table in tables["program"]:
            entry = _program(tables["defaults"] | table)
            for parent in table.get("under", [""]):
                for name in table["names"].split():
                    if programs.setdefault((*parent.split(), name), entry) is not entry:
                        raise ValueError(f"{file.name} describes {parent} {name} a second time")
    return programs


def _program(table: dict[str, Any]) -> Program:
    options = table.get("options", {})
    return Program(
        Risk(table["risk"]),
        table["does"],
        table.get("fetches", False),
        _needs(table["needs"]),
        Runs[table.get("runs", "nothing").upper()],
        _roles(table["operands"]),
        {flag: ArgumentRole(role) for role, flags in options.items() for flag in flags.split()},
        frozenset(table.get("attached", "").split()),
        tuple(_variant({"needs": table["needs"]} | when) for when in table.get("when", ())),
        table.get("handler"),
        table.get("here", False),
        table.get("ordered", False),
        table.get("skips", 0),
        table.get("general", False),
    )


def _variant(table: dict[str, Any]) -> Variant:
    return Variant(
        frozenset(table.get("flags", "").split()),
        re.compile(table["operand"], re.DOTALL) if "operand" in table else None,
        frozenset(table.get("unless", "").split()),
        Risk(table["risk"]) if "risk" in table else None,
        table.get("does", ""),
        table.get("fetches", False),
        _needs(table["needs"]),
        table.get("discards", False),
        _roles(table.get("operands", "")),
    )


def _needs(text: str) -> Need:
    return Need(sum(Need[name.upper()].value for name in text.split()))


def _roles(text: str) -> tuple[ArgumentRole, ...]:
    return tuple(map(ArgumentRole, text.split()))
