"""Parses the front matter of a Markdown file.

It looks like YAML, but is often invalid: to a YAML parser `globs: *.py` is an alias, and a colon in
a description is an error. So entries are split by indentation, a bare value is taken literally, and
the YAML parser reads only values that are quoted, bracketed or span several lines.
"""

import itertools
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from perch_lsp.workspace.text import printable, view

Fields = dict[str, Any]  # each value is a string, a list of values, or more fields

_OPENING = re.compile(r"\s*-{3,}[ \t]*\n")
_CLOSING = re.compile(r"^(-{3,}|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_KEY = re.compile(r"""(["']?)(?P<key>\w[\w.-]*)\1[ \t]*:(?!//)(?P<rest>.*)""")
_BULLET = re.compile(r"-(\s|$)")
_NEEDS_YAML = re.compile(r"""["'\[]|[|>][\d+-]*\s*(#.*)?$|\{(\}|[^{}]*:)""")
_COMMENT = re.compile(r"(^|\s)#(\s.*|$)")  # not `#12` or `C#`
_QUOTES = "\"'`“”‘’"  # noqa: RUF001
_DEEPEST = 8
_MAX_YAML = 20_000  # characters; its parser is slow


def split(text: str) -> tuple[Fields, str]:
    """Return the fields and the body. It never fails, and every scalar is a string."""
    text = view(text).lstrip("\ufeff")
    if opening := _OPENING.match(text):
        rest = text[opening.end() :]
        if closing := _CLOSING.search(rest):
            head, body = rest[: closing.start()], rest[closing.end() :]
        else:
            head, _, body = rest.partition("\n\n")
        head = re.sub(r"(?m)^[\t\xa0]+", lambda indent: "  " * len(indent[0]), head)
        lines = textwrap.dedent(head).split("\n")
        fields = _fields(lines, 0)
        # With no key first, the dashes are only a horizontal rule above the text.
        if _KEY.match(_first_content_line(lines)) or (closing and not head.strip()):
            return fields, body.strip()
    return {}, text.strip()


def get(fields: Mapping[str, Any], *keys: str) -> Any:
    """Return the first non-empty value among `keys`, ignoring case, dashes and underscores."""
    plain = {_normalized(key): value for key, value in fields.items()}
    return next((plain[key] for key in map(_normalized, keys) if plain.get(key)), "")


def other_keys(fields: Mapping[str, Any], known: str) -> tuple[str, ...]:
    """Return the keys with a value that are not among the space-separated `known` ones."""
    usual = set(map(_normalized, known.split()))
    return tuple(key for key, value in fields.items() if value and _normalized(key) not in usual)


def as_text(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(one)}" for key, one in value.items())
    if isinstance(value, list):
        return "\n".join(f"- {as_text(one)}" for one in value)
    return str(value).strip()


def as_list(value: Any) -> list[str]:
    """Read a list or a comma-separated string. The comma in `*.{ts,tsx}` doesn't split."""
    if isinstance(value, list):
        return [item for one in value for item in as_list(one)]
    items, depth = [""], 0
    for character in as_text(value):
        depth = max(0, depth + (character in "{[") - (character in "}]"))
        if character == "\n" or (character == "," and not depth):
            items.append("")
        else:
            items[-1] += character
    return list(filter(None, (item.strip().strip(_QUOTES).strip() for item in items)))


def as_flag(value: Any) -> bool | None:
    word = "".join(as_text(value).lower().split()[:1]).strip(_QUOTES + ",;")
    if word in ("true", "yes", "on", "1"):
        return True
    return False if word in ("false", "no", "off", "0") else None


def _normalized(key: str) -> str:
    return key.lower().replace("-", "").replace("_", "")


def _first_content_line(lines: list[str]) -> str:
    return next((line for line in lines if line.strip() and line.lstrip()[0] != "#"), "")


def _fields(lines: list[str], depth: int) -> Fields:
    entries: list[tuple[str, list[str]]] = []
    for line in lines:
        if found := _KEY.match(line):
            entries.append((found["key"], [found["rest"]]))
        elif entries and not line.startswith("#"):
            entries[-1][1].append(line)
    return {key: _value(first.strip(), more, depth) for key, (first, *more) in entries}


def _value(first: str, more: list[str], depth: int) -> Any:
    first = first if _NEEDS_YAML.match(first) else _COMMENT.sub("", first).strip()
    below = textwrap.dedent("\n".join(more)).split("\n")
    top = _first_content_line(below)
    if not first and depth < _DEEPEST:
        if _BULLET.match(top):
            return _items(below, depth + 1)
        if (key := _KEY.match(top)) and not key["rest"][:1].strip():
            return _fields(below, depth + 1)
    if top or _NEEDS_YAML.match(first):
        value = _yaml("\n".join([f"key: {first}", *(f"  {line}" for line in more)]))
        if value is not None:
            return value
    if first[:1] in ("|", ">") and top:
        return "\n".join(below).strip()
    text = " ".join(filter(None, (line.strip() for line in [first, *(below if top else [])])))
    if listed := re.fullmatch(r"\[([^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*)\](\s+#.*)?", text):
        return as_list(listed[1])
    is_quoted = len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES
    return text[1:-1] if is_quoted and text[0] != "`" else text


def _items(lines: list[str], depth: int) -> list[Any]:
    starts = [number for number, line in enumerate(lines) if _BULLET.match(line)]
    return [
        _value(lines[start][1:].strip(), lines[start + 1 : end], depth)
        for start, end in itertools.pairwise([*starts, len(lines)])
    ]


def _yaml(entry: str) -> Any:
    """Parse one entry as YAML. Return None if it is invalid, too large, or not plain data."""
    import yaml

    if len(entry) > _MAX_YAML:
        return None
    try:
        depth = 0
        for event in yaml.parse(entry, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            # What looks like an alias or a tag is a glob, and aliases can expand exponentially.
            if depth > _DEEPEST or getattr(event, "anchor", None) or getattr(event, "tag", None):
                return None
        return _fix_surrogates(yaml.load(entry, yaml.BaseLoader)["key"])
    except (yaml.YAMLError, ValueError, OverflowError):  # the last two from an escape like \U…
        return None


def _fix_surrogates(value: Any) -> Any:
    """Join the surrogate pairs that escapes spelled, and replace lone surrogates."""
    if isinstance(value, dict):
        return {_fix_surrogates(key): _fix_surrogates(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_fix_surrogates, value))
    return printable(value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
