"""Works out where marks are after someone else has changed their text."""

import contextlib
from collections.abc import Iterator

from perch_lsp.review.mark import Layer, Mark
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import same_but_for_layout

Places = list[tuple[int, int]]  # each mark's start and size


def after_undo(text: Layer, lines: list[str]) -> Places | None:
    """Return the places if hunks were only undone or redone, which a diff may misalign."""
    places, at = [], text.marks[0].start if text.marks else 0
    if lines[:at] != text.lines[:at]:
        return None
    for mark, following in zip(text.marks, [*text.marks[1:], None], strict=False):
        gap = text.lines[mark.end : following.start if following else None]
        lower = [mark.beneath.lines] if mark.beneath else []
        for version in (text.now(mark), mark.old, mark.new, *mark.earlier, *lower):
            stop = at + len(version) + len(gap)
            if lines[at:stop] == version + gap and (following or stop == len(lines)):
                break
        else:
            return None
        places.append((at, len(version)))
        at = stop
    return places


def after_edits(text: Layer, lines: list[str]) -> tuple[Places, list[Hunk]]:
    """Return the places in `lines`, and the edits that lead there."""
    edits = [part for one in hunks.between_lines(text.lines, lines) for part in _split(one)]
    return _realign_blank_edges(text, lines, _shifted(text, lines, edits)), edits


def _shifted(text: Layer, lines: list[str], edits: list[Hunk]) -> Places:
    """Shift each mark by the edits above it, and resize it by those that overlap it."""
    places, floor = [], 0
    for mark in text.marks:
        start = end = 0
        for hunk in edits:
            growth = len(hunk.new) - len(hunk.old)
            restores = not mark.size and not hunk.old and hunk.start == mark.start
            if hunk.end <= mark.start and not restores:
                start, end = start + growth, end + growth
            elif hunk.start < mark.end or restores:
                start -= max(0, mark.start - hunk.start)
                end += growth + max(0, hunk.end - mark.end)
        start = max(floor, mark.start + start)
        start, size = _narrowed(mark, lines, start, max(start, mark.end + end))
        places.append((start, size))
        floor = start + size
    return places


def _realign_blank_edges(text: Layer, lines: list[str], places: Places) -> Places:
    """Treat a change to a run of blank lines that crosses a hunk's edge as outside the hunk."""
    for n, (mark, (start, size)) in enumerate(zip(text.marks, places, strict=True)):
        low, high = start, start + size
        if lines[low:high] in (mark.new, mark.old) or text.now(mark) != mark.new:
            continue
        floor = sum(places[n - 1]) if n else 0
        ceiling = places[n + 1][0] if places[n + 1 :] else len(lines)
        while low > floor and lines[low - 1].isspace():
            low -= 1
        while high < ceiling and lines[high].isspace():
            high += 1
        if found := [low + at for at in occurrences(lines[low:high], mark.new)]:
            places[n] = min(found, key=lambda at: abs(at - start)), len(mark.new)
    return places


def _split(hunk: Hunk) -> Iterator[Hunk]:
    """Split a hunk where its lines pair up, so an edit beside a mark doesn't count as inside it."""
    start, old, new = hunk.start, list(hunk.old), list(hunk.new)
    while old and new and (len(old) == len(new) or same_but_for_layout(old[0], new[0])):
        yield Hunk(start, (old.pop(0),), (new.pop(0),))
        start += 1
    tail: list[Hunk] = []
    while old and new and same_but_for_layout(old[-1], new[-1]):
        tail.append(Hunk(start + len(old) - 1, (old.pop(),), (new.pop(),)))
    if old or new:
        yield Hunk(start, tuple(old), tuple(new))
    yield from reversed(tail)


def occurrences(lines: list[str], run: list[str]) -> Iterator[int]:
    at = -1
    with contextlib.suppress(ValueError):
        while run:
            at = lines.index(run[0], at + 1)
            if lines[at : at + len(run)] == run:
                yield at


def _narrowed(mark: Mark, lines: list[str], start: int, end: int) -> tuple[int, int]:
    """Return the mark's start and size, without any lines typed around an intact version of it."""
    region = lines[start:end]
    if region not in (mark.new, mark.old, *mark.earlier):
        has_ours = any(line in region for line in mark.new if line not in mark.old)
        for version in [mark.new] if has_ours else [mark.new, mark.old]:
            if (at := next(occurrences(region, version), None)) is not None:
                return start + at, len(version)
        put_back = set(region) <= set(mark.old) and "".join(region).strip()
        if not mark.size and not put_back:  # new text, typed where Perch removed lines
            return start, 0
    return start, end - start
