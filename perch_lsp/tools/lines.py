"""Counting and paging a text's lines. A list of them all can take thirty times its memory."""

import itertools
import re

from perch_lsp.workspace.text import usual_ending

_STRIDE = 65_536  # characters, of which the lines are only counted


def line_count(text: str) -> int:
    end = usual_ending(text)[-1]
    return text.count(end) + (text[-1:] not in ("", end))


def some_lines(text: str, first: int, most: int) -> list[str]:
    """With their endings. `first` is from 0."""
    end, at = usual_ending(text)[-1], 0
    while at < len(text) and (passed := text.count(end, at, at + _STRIDE)) < first:
        at, first = at + _STRIDE, first - passed
    lines = re.compile(f"[^{end}]+{end}?|{end}").finditer(text, at)
    return [line[0] for line in itertools.islice(lines, first, first + most)]
