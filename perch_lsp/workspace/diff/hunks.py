"""Finds, applies, rebases and prints line differences between two texts."""

import difflib
from collections.abc import Iterator, Sequence

from attrs import evolve

from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.text import ending, printable, split_lines

_CONTEXT = 2
_STRIDE = 256
_SMALL, _LARGE = 40_000, 400_000_000  # pairs of lines


def between(before: str, after: str) -> list[Hunk]:
    return between_lines(split_lines(before), split_lines(after))


def between_lines(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    # Skip the common start and end, since most edits leave most of a file alone.
    head = _common_prefix_length(old, new)
    tail = _common_prefix_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    found, i, j = [], 0, 0
    for old_start, new_start, size in _matching_blocks(old, new):
        if (old_start, new_start) != (i, j):
            found.append(Hunk(head + i, tuple(old[i:old_start]), tuple(new[j:new_start])))
        i, j = old_start + size, new_start + size
    return found


def _common_prefix_length(old: Sequence[str], new: Sequence[str]) -> int:
    size, shorter = 0, min(len(old), len(new))
    while size + _STRIDE <= shorter and old[size : size + _STRIDE] == new[size : size + _STRIDE]:
        size += _STRIDE
    while size < shorter and old[size] == new[size]:
        size += 1
    return size


def _matching_blocks(old: Sequence[str], new: Sequence[str]) -> Sequence[tuple[int, int, int]]:
    """Return (old start, new start, size) for each run of equal lines, and an empty run last."""
    work = len(old) * len(new)
    if work <= _SMALL:  # difflib's hunks read best, but its time can be cubic
        runs, i, j = [], 0, 0
        # Blank lines are matched last, or a run of them would outweigh a line of code.
        matcher = difflib.SequenceMatcher(str.isspace, old, new, autojunk=False)
        for a, b, size in matcher.get_matching_blocks():
            gap = difflib.SequenceMatcher(None, old[i:a], new[j:b], False).get_matching_blocks()
            runs += [*((i + x, j + y, length) for x, y, length in gap[:-1]), (a, b, size)]
            i, j = a + size, b + size
        return runs
    from rapidfuzz.distance import Indel, Levenshtein

    numbers: dict[str, int] = {}
    one, other = ([numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new))
    # Indel gives the smallest diffs, but needs one bit of memory for each pair of lines.
    edits = Indel.editops(one, other) if work <= _LARGE else Levenshtein.editops(one, other)
    return [(run.a, run.b, run.size) for run in edits.as_matching_blocks()]


def apply(text: str, hunks: Sequence[Hunk]) -> str:
    return "".join(apply_to_lines(split_lines(text), hunks))


def apply_to_lines(lines: Sequence[str], hunks: Sequence[Hunk], offset: int = 0) -> list[str]:
    """Apply hunks to a part of a text: `offset` is the index of `lines[0]` in the whole."""
    result = list(lines)
    for hunk in reversed(hunks):
        result[hunk.start - offset : hunk.end - offset] = hunk.new
    return result


def rebase(hunks: Sequence[Hunk], base: str, current: str) -> list[Hunk] | None:
    """Move hunks of `base` to their places in `current`. None if both changed the same lines."""
    theirs = between(base, current)
    moved = []
    for hunk in hunks:
        if (start := place(hunk, theirs)) is None:
            return None
        moved.append(evolve(hunk, start=start))
    return moved


def place(hunk: Hunk, theirs: Sequence[Hunk]) -> int | None:
    """Return where `hunk` starts once `theirs` are applied, or None if one conflicts with it."""
    if any(collide(hunk, other) for other in theirs):
        return None
    return hunk.start + sum(len(o.new) - len(o.old) for o in theirs if o.end <= hunk.start)


def collide(one: Hunk, other: Hunk) -> bool:
    first, second = sorted((one, other), key=lambda hunk: (hunk.start, hunk.end))
    if first.end != second.start:
        return first.end > second.start
    both_insert_here = not first.old and not second.old
    would_join_lines = bool(first.new) and not ending(first.new[-1])
    return both_insert_here or would_join_lines


def without_equal_lines(hunk: Hunk) -> list[Hunk]:
    """Split a hunk at the lines that both its sides have."""
    if set(hunk.old).isdisjoint(hunk.new):
        return [hunk]
    return [evolve(h, start=hunk.start + h.start) for h in between_lines(hunk.old, hunk.new)]


def unified(before: str, hunks: Sequence[Hunk]) -> str:
    """Return a unified diff, without its file header."""
    lines = split_lines(before)
    out: list[str] = []
    shift = 0
    for group in _group_nearby([part for hunk in hunks for part in without_equal_lines(hunk)]):
        first, last = max(0, group[0].start - _CONTEXT), min(len(lines), group[-1].end + _CONTEXT)
        growth = sum(len(hunk.new) - len(hunk.old) for hunk in group)
        size = last - first
        out.append(f"@@ -{_span(first, size)} +{_span(first + shift, size + growth)} @@")
        shift += growth
        for hunk in group:
            out += _prefixed(" ", lines[first : hunk.start])
            out += [*_prefixed("-", hunk.old), *_prefixed("+", hunk.new)]
            first = hunk.end
        out += _prefixed(" ", lines[first:last])
    return printable("\n".join(out))


def _group_nearby(hunks: Sequence[Hunk]) -> list[list[Hunk]]:
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if groups and hunk.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return groups


def _span(first: int, size: int) -> str:
    return f"{first + 1 if size else first},{size}"


def _prefixed(prefix: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield prefix + line.removesuffix(ending(line))
        if prefix != " " and not ending(line):
            yield "\\ No newline at end of file"
