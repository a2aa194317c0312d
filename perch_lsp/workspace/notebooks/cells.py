"""The text of a notebook: for each cell, a line with its kind and then its source."""

import difflib
import re
from collections.abc import Sequence
from pathlib import PurePath

from attrs import frozen

HEADINGS = "`# %% [code]`, `# %% [markdown]` or `# %% [raw]`"
_HEADING = re.compile(r"^# %% \[(code|markdown|raw)\](?:\n|\Z)", re.MULTILINE)
# A source line that looks like a heading gets one more backslash.
_LIKE_HEADING = re.compile(r"^(?=\\*# %% \[(?:code|markdown|raw)\]$)", re.MULTILINE)
_ESCAPE = re.compile(r"^\\(?=\\*# %% \[(?:code|markdown|raw)\]$)", re.MULTILINE)
_MIN_SIMILARITY = 0.4


@frozen
class Cell:
    kind: str
    source: str

    @property
    def text(self) -> str:
        source = _LIKE_HEADING.sub(r"\\", self.source)
        return f"# %% [{self.kind}]\n{source}\n"


def is_notebook(name: str) -> bool:
    return PurePath(name).suffix.lower() == ".ipynb"


def is_heading(line: str) -> bool:
    """Whether the line, or the first line of a text, starts a cell."""
    return _HEADING.match(line) is not None


def split(text: str) -> list[Cell]:
    """Return the cells. Any text before the first heading is taken for code."""
    first, *rest = _HEADING.split(text)
    parts = (["code", first] if first.strip() else []) + rest
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [Cell(kind, _ESCAPE.sub("", body.removesuffix("\n"))) for kind, body in pairs]


def origins(old: Sequence[Cell], new: Sequence[Cell]) -> dict[int, int]:
    """Map the index of each new cell that is an old one, edited or not, to that one's index."""
    found = {}
    for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for at in range(c, d):
            scores = ((_similarity(old[n], new[at]), -n) for n in range(a, b))
            score, best = (
                (1.0, -a) if tag == "equal" or b - a == d - at else max(scores, default=(0, 0))
            )
            if score >= _MIN_SIMILARITY:
                found[at], a = -best, 1 - best
    return found


def _similarity(one: Cell, other: Cell) -> float:
    from rapidfuzz.distance import Indel

    return float(Indel.normalized_similarity(one.source, other.source))
