"""Finds the lines of a symbol's definition, from its indentation, in any language."""

import re

from perch_lsp.workspace.diff.following import Lines

_KEYWORDS = (
    "def|class|function|func|fn|fun|struct|enum|interface|trait|type|module|const|let|var|val"
)
_CONTINUES = (")", "]", "{", "where")  # at the definition's own indentation
_CLOSES = re.compile(r"[})\]]|end\b")


def declaring_line(lines: list[str], name: str) -> int | None:
    """Guess the line that defines a name, where no language server can say."""
    word = rf"{re.escape(name)}(?!\w)"
    patterns = (
        rf"\b(?:{_KEYWORDS})\*?\s+(?:\(.*?\)\s*|[\w.]+[.:])?{word}",
        rf"^\s*(?:[\w<>\[\]*&:,]+\s+)*[*&]?{word}\s*(?:\(.*\{{\s*$|[:=])",
    )
    found = (
        n for pattern in patterns for n, line in enumerate(lines) if re.search(pattern, line[:300])
    )
    return next(found, None)


def block_at(lines: list[str], first: int) -> Lines:
    """Return that line, with those that are indented under it and its closing line."""
    if first >= len(lines):
        return Lines(first, first + 1)
    while lines[first].lstrip().startswith(("@", "#[")) and first + 1 < len(lines):
        first += 1  # some servers start at a decorator
    depth, end = _indentation(lines[first]), first + 1
    for number, line in enumerate(lines[end:], end):
        if not (text := line.strip()):
            continue
        if _indentation(line) <= depth and not text.startswith(_CONTINUES):
            return Lines(
                first, number + 1 if _CLOSES.match(text) and _indentation(line) == depth else end
            )
        end = number + 1
    return Lines(first, end)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
