"""Counts and pages a text's lines without splitting it, which can take thirty times its memory."""

import itertools
import re

from perch_lsp.workspace.text import usual_ending

_STRIDE = 65_536  # characters to skip at a time, counting their lines


def line_count(text: str) -> int:
    end = usual_ending(text)[-1]
    return text.count(end) + (text[-1:] not in ("", end))


def some_lines(text: str, first: int, most: int) -> list[str]:
    """Return up to `most` lines with their endings, starting at the 0-based line `first`."""
    end, at = usual_ending(text)[-1], 0
    while at < len(text) and (passed := text.count(end, at, at + _STRIDE)) < first:
        at, first = at + _STRIDE, first - passed
    lines = re.compile(f"[^{end}]+{end}?|{end}").finditer(text, at)
    return [line[0] for line in itertools.islice(lines, first, first + most)]
