"""Divides a change into hunks that can each be accepted or rejected alone.

A line diff splits wherever a line happens to match. Here two of its hunks stay apart only if the
lines between them say something, and the same brackets and blocks are open there in both texts.
Then either text's start may be followed by the other's end.
"""

import itertools
import re
from collections.abc import Sequence

from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks, syntax
from perch_lsp.workspace.diff.nesting import Nesting
from perch_lsp.workspace.notebooks import cells
from perch_lsp.workspace.text import split_lines

# A word that could tell one place in a file from another.
_WORD = re.compile(
    r"\b(?!(?:end|else|try|finally|do|done|then|fi|esac|return|break|continue|pass)\b)\w"
)
_DEFINITION = re.compile(
    r"[ \t]*+(?:(?:export|default|local|pub|public|private|protected|static|async) )*"
    r"(?:(?:def|class|function|func|fn|fun|impl|interface|struct|enum) |@\w|##+ )"
)
_MAX_CHARACTERS = 1_000_000  # of each text that are read for their nesting
_MAX_SLIDE = 100


def between(before: str, after: str, name: str) -> list[Hunk]:
    """Return the hunks to review. `name` is the file's name, which gives its language."""
    return between_lines(split_lines(before), split_lines(after), name)


def between_lines(old: Sequence[str], new: Sequence[str], name: str) -> list[Hunk]:
    if cells.is_notebook(name) and all(cells.is_heading(side[0]) for side in (old, new) if side):
        return _by_cell(old, new)
    found = pieces(old, new)
    if len(found) < 2:
        return found
    cuts = _cuts(old, new, found, syntax.of(name))
    return [_join(found[a:b], old) for a, b in itertools.pairwise([0, *cuts, len(found)])]


def _by_cell(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """Return a hunk for each cell that is added or removed, and those within each edited cell."""
    starts, new_starts = (
        [*(n for n, line in enumerate(side) if cells.is_heading(line)), len(side)]
        for side in (old, new)
    )
    origins = cells.origins(cells.split("".join(old)), cells.split("".join(new)))
    found, passed = list[Hunk](), 0

    def remove_up_to(index: int) -> None:
        found.extend(
            Hunk(a, tuple(old[a:b]), ()) for a, b in itertools.pairwise(starts[passed : index + 1])
        )

    for at, (first, end) in enumerate(itertools.pairwise(new_starts)):
        if (index := origins.get(at)) is None:
            found.append(Hunk(starts[passed], (), tuple(new[first:end])))
            continue
        remove_up_to(index)
        top, passed = starts[index], index + 1
        inner = between_lines(old[top : starts[passed]], new[first:end], "cell.py")
        found += [Hunk(top + hunk.start, hunk.old, hunk.new) for hunk in inner]
    remove_up_to(len(starts) - 1)
    return found


def pieces(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """Return the line diff whose hunks `between_lines` joins."""
    return _slide_all(hunks.between_lines(old, new), old)


def _join(group: Sequence[Hunk], old: Sequence[str]) -> Hunk:
    start, end = group[0].start, group[-1].end
    new = list(group[0].new)
    for above, hunk in itertools.pairwise(group):
        new += [*old[above.end : hunk.start], *hunk.new]
    return Hunk(start, tuple(old[start:end]), tuple(new))


def _cuts(
    old: Sequence[str], new: Sequence[str], found: Sequence[Hunk], language: syntax.Syntax
) -> list[int]:
    """Return the index of each hunk that is independent of the one before."""
    growth = [0, *itertools.accumulate(len(hunk.new) - len(hunk.old) for hunk in found)]
    old_code = _masked(old, language)
    top = _outermost_line(old_code, found[0].start)
    one, other = Nesting(old_code[top:], language), Nesting(_masked(new[top:], language), language)
    cuts, agreed = [], True
    for n, (above, hunk) in enumerate(itertools.pairwise(found), 1):
        old_row, new_row = hunk.start, hunk.start + growth[n]
        indent = None
        if not any(map(_separates, old[above.end : old_row])):
            indent = _definition_indent(old, old_row)
            if above.end == old_row or indent is None or indent != _definition_indent(new, new_row):
                continue
        one.read_to(old_row - top)
        other.read_to(new_row - top)
        if agreed := one.state(indent) == other.state(indent):
            cuts.append(n)
    if not agreed:
        one.read_to(len(old))
        other.read_to(len(new))
        if one.depth != other.depth:  # a text is broken or misread, and would end in one huge hunk
            return _cuts(old, new, found, syntax.PLAIN)
    return cuts


def _separates(line: str) -> bool:
    """Whether an unchanged line sets two changes apart. A branch of `a ? b : c` doesn't."""
    return _WORD.search(line) is not None and not line.lstrip().startswith(("? ", ": "))


def _masked(lines: Sequence[str], language: syntax.Syntax) -> list[str]:
    text = "".join(lines)[:_MAX_CHARACTERS]
    if "\r" in text:
        text = text.replace("\r", "" if "\n" in text else "\n")
    return syntax.mask(text, language).split("\n")


def _outermost_line(code: Sequence[str], row: int) -> int:
    """Return the last line above `row` that starts a statement at the margin."""
    return next((n for n in reversed(range(min(row, len(code)))) if code[n][:1].isalpha()), 0)


def _definition_indent(lines: Sequence[str], row: int) -> int | None:
    """Return the indent of the definition that starts at `row`, after a blank line."""
    if row < len(lines) and lines[row - 1].isspace() and _DEFINITION.match(lines[row]):
        return _indent(lines[row])
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _slide_all(found: list[Hunk], old: Sequence[str]) -> list[Hunk]:
    for n, hunk in enumerate(found):
        if not (hunk.old and hunk.new):
            first = found[n - 1].end if n else 0
            last = found[n + 1].start if n + 1 < len(found) else len(old)
            found[n] = _slide(hunk, old, first, last)
    return found


def _slide(hunk: Hunk, old: Sequence[str], first: int, last: int) -> Hunk:
    """Move an insertion or a removal, within those lines, to where it is whole statements.

    A function added after another can also be read as starting with that one's closing brace.
    """
    block = hunk.old or hunk.new
    above = old[max(first, hunk.start - _MAX_SLIDE) : hunk.start]
    lines = [*above, *block, *old[hunk.end : min(last, hunk.end + _MAX_SLIDE)]]
    size, low, high = len(block), len(above), len(above)
    while low and lines[low - 1] == lines[low - 1 + size]:
        low -= 1
    while high + size < len(lines) and lines[high] == lines[high + size]:
        high += 1
    if low == high:
        return hunk

    def cost(at: int) -> tuple[int, bool, bool, bool, int]:
        head = next((line for line in lines[at : at + min(size, 5)] if not line.isspace()), "")
        closes = head.lstrip().startswith((")", "]", "}", "end", "</", "*/"))
        is_paragraph = lines[at].isspace() or lines[at + size - 1].isspace()
        return _indent(head), closes, not is_paragraph, lines[at].isspace(), abs(at - len(above))

    best = min(range(low, high + 1), key=cost)
    start, moved = hunk.start + best - len(above), tuple(lines[best : best + size])
    return Hunk(start, moved, ()) if hunk.old else Hunk(start, (), moved)
