"""Reads facts about models from the built-in catalog.toml and the user's models.toml."""

import difflib
import fnmatch
import functools
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path

import attrs
from attrs import evolve, frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models.capabilities import Job
from perch_lsp.models.effort import OFF, ON, SCALE, Reasoning
from perch_lsp.types.modes import FLOCK
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import view

USER_FILE = "models.toml"
_converter = wire.strict_converter()


@frozen(kw_only=True)
class Facts:
    """What one source says about a model, with None for unknown. In `a | b`, `b` wins."""

    reasoning: Reasoning = None
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    tools: bool | None = None
    images: bool | None = None
    patches: bool | None = None
    local: bool | None = None
    input_price: float | None = None  # dollars for a million tokens, like the next two
    cached_price: float | None = None
    output_price: float | None = None
    jobs: list[Job] | None = None  # the jobs that Roost may give it

    def __or__(self, over: "Facts") -> "Facts":
        known = attrs.asdict(over, recurse=False, filter=lambda _, value: value is not None)
        return evolve(self, **known)


class Catalog:
    def __init__(self, tables: Mapping[str, Facts]) -> None:
        self._tables = tables
        self._patterns = [(_pattern(key), facts) for key, facts in tables.items()]
        self._found: dict[str, Facts] = {}

    def of(self, name: str) -> Facts:
        """Merge every table that matches the model's name. Later tables win."""
        if name not in self._found:
            spellings, found = (name, _bare_id(name)), Facts()
            for pattern, facts in self._patterns:
                if any(map(pattern.match, spellings)):
                    found |= facts
            self._found[name] = found
        return self._found[name]

    @property
    def names(self) -> list[str]:
        """The table names that are an exact "provider/model", with no wildcard."""
        return [key for key in self._tables if "/" in key and not re.search(r"[*?\[{]", key)]

    def relative_of(self, name: str) -> str | None:
        """Return the first listed model whose name differs from this one only in its version."""
        return next((key for key in self.names if _family(key) == _family(name)), None)

    @property
    def levels(self) -> list[str]:
        declared = (facts.reasoning for facts in self._tables.values())
        return [level for levels in declared if isinstance(levels, tuple) for level in levels]


@functools.cache
def built_in() -> Catalog:
    text = resources.files(__package__).joinpath("catalog.toml").read_text("utf-8")
    return _parse(text, "Perch's catalog")


def from_file(file: Path) -> Catalog:
    """Read the user's catalog. The file is read each time, so edits apply to the next request."""
    try:
        document = disk.read(disk.any_case(file))
    except (OSError, PerchError) as error:
        raise UsageError(f"{file} can't be read: {str(error).rstrip('.')}.") from None
    # Text pasted from a web page has no-break spaces.
    return _parse(view(document.text).replace("\u00a0", " ") if document else "", str(file))


@functools.lru_cache(4)
def _parse(text: str, source: str) -> Catalog:
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f'{source} can\'t be read: {error}. A table begins like ["provider/model"].'
        ) from None
    facts = {}
    for key, table in tables.items():
        try:
            facts[key] = _facts(table)
        except UsageError as error:
            raise UsageError(f'In {source}, under ["{key}"], {error}.') from None
    return Catalog(facts)


def _facts(table: object) -> Facts:
    if not isinstance(table, dict):
        raise UsageError("a table is needed")
    fields = attrs.fields_dict(Facts)
    for key, value in table.items():
        if isinstance(value, dict):
            raise UsageError("a name with a dot in it needs quotes")
        if key not in fields:
            close = difflib.get_close_matches(key, fields, 1)
            raise UsageError(f"{key} is not a key; use {', '.join(close or fields)}")
        least = 1 if key.endswith("_tokens") else 0
        if type(value) in (int, float) and not least <= value < math.inf:
            raise UsageError(f"{key} must be {least} or more")
    if ("input_price" in table) != ("output_price" in table):
        raise UsageError("input_price and output_price go together")
    others = {key: value for key, value in table.items() if key != "reasoning"}
    facts = wire.structure(_converter, others, Facts)
    return evolve(facts, reasoning=_reasoning(table.get("reasoning")))


def _reasoning(value: object) -> Reasoning:
    match value:
        case None:
            return None
        case "none":
            return "none"
        case "switch":
            return "switch"
        case [_, *_] if all(map(_is_level, value)):
            return tuple(dict.fromkeys(OFF if level == "none" else str(level) for level in value))
    raise UsageError(
        'reasoning must be "none", "switch" or a list of levels in lower case, '
        'such as ["off", "low", "high"]'
    )


def _is_level(name: object) -> bool:
    return isinstance(name, str) and name not in (FLOCK, ON) and name.islower() and " " not in name


# `_facts` parses this field itself, but cattrs still requires a hook for it.
_converter.register_structure_hook_func(lambda kind: kind == Reasoning, lambda value, _: value)


def efforts(catalogs: Iterable[Catalog]) -> list[str]:
    """Return the standard effort levels, and any others that the catalogs declare."""
    return list(dict.fromkeys([*SCALE, *(level for one in catalogs for level in one.levels)]))


def _pattern(key: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, _alternatives(key))), re.I)


def _alternatives(key: str) -> Iterator[str]:
    if (braces := re.search(r"\{([^{}]*)\}", key)) is None:
        yield key
        return
    for choice in braces[1].split(","):
        yield from _alternatives(key[: braces.start()] + choice + key[braces.end() :])


def _family(name: str) -> str:
    return re.sub(r"[-.]?\d+", "", _bare_id(name))


def _bare_id(name: str) -> str:
    """Drop a router's or cloud's prefix from a model's name, and spell Claude's 5.5 as 5-5."""
    bare = name.rpartition("/")[2]
    claude = re.search(r"(?<![^.])claude-.*", bare)
    return claude[0].replace(".", "-") if claude else bare
