"""Works out what remains of a hunk that is rejected, perhaps after the user has typed in it."""

import difflib
from collections.abc import Callable

from attrs import evolve, frozen

from perch_lsp.review.mark import Layer, Mark
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks

_MIN_SIMILARITY = 0.6
_MAX_PAIRS = 10_000

Wanted = Callable[[Mark, list[str]], bool]  # given a mark and its present lines


def conflicts(mark: Mark, now: list[str]) -> list[int]:
    """Return the indexes in `now` of the user's lines that belong with Perch's.

    After a reject they would be stray lines, or leave the code half old and half new.
    """
    typed = _typed(mark.new, now)
    if not typed or _replaces_all(mark.new, now):
        return []
    ours, found = hunks.between_lines(mark.new, mark.old), list[int]()
    for edit, at in typed:
        if edit.old:
            belongs = any(edit.start < one.end and one.start < edit.end for one in ours)
        else:
            belongs = _is_indented(edit.new) or _is_indented(mark.new[edit.start :])
            belongs &= bool("".join(edit.new).strip())
        found += range(at, at + len(edit.new)) if belongs else ()
    return found


def needs_decision(mark: Mark, now: list[str]) -> bool:
    """Whether rejecting the mark could cost the user some text of their own."""
    return bool(mark.caution or conflicts(mark, now))


@frozen
class Rejection:
    """Rejects the wanted marks of a layer, and then the wanted ones that this uncovers."""

    wanted: Wanted
    discards: bool = False  # in a conflict, drop the user's lines

    def of_layer(self, layer: Layer) -> Layer:
        result, at = Layer(), 0
        for mark in layer.marks:
            result.lines += layer.lines[at : mark.start]
            now, at = layer.now(mark), mark.end
            kept = Layer(now, [evolve(mark, start=0)])
            part = self.of_mark(mark, now) if self.wanted(mark, now) else kept
            result.marks += shifted(part.marks, len(result.lines))
            result.lines += part.lines
        result.lines += layer.lines[at:]
        return result

    def of_mark(self, mark: Mark, now: list[str]) -> Layer:
        """Return what takes the place of the mark's lines."""
        old = self.of_layer(mark.beneath) if mark.beneath else Layer(mark.old)
        if now == mark.new or (self.discards and conflicts(mark, now)):
            return old
        lines = lines_after_reject(old.lines, mark.new, now)
        return old if lines == old.lines else Layer(lines)


def shifted(marks: list[Mark], by: int) -> list[Mark]:
    return [evolve(mark, start=mark.start + by) for mark in marks]


def lines_after_reject(old: list[str], new: list[str], now: list[str]) -> list[str]:
    """Return `now` with Perch's lines (`new`) put back to `old`, keeping all the user typed."""
    if _replaces_all(new, now):
        return now
    user_edits = [edit for edit, _ in _typed(new, now)]
    ours = hunks.between_lines(new, old)
    is_apart = len(ours) > 1 and all(hunks.place(one, user_edits) is not None for one in ours)
    if is_apart or not user_edits:
        return hunks.apply_to_lines(new, sorted(ours + user_edits, key=lambda h: (h.start, h.end)))
    origin = _origins(old, new)
    top: list[str] = []
    kept, typed_after = [[line] for line in old], [list[str]() for _ in old]
    for hunk in user_edits:
        # Where the user edited one of Perch's lines, theirs replaces the old line it came from.
        replaced = [origin[at] for at in range(hunk.start, hunk.end) if at in origin]
        for at in replaced:
            kept[at] = []
        if replaced:
            kept[replaced[0]] = list(hunk.new)
            continue
        above = [origin[at] for at in range(hunk.start) if at in origin] or [len(old) - 1]
        place = typed_after[above[-1]] if hunk.start and old else top
        restored = [line for line in old if line.strip() and line not in new]
        place += [line for line in hunk.new if line not in restored]
    runs = zip(kept, typed_after, strict=True)
    return top + [line for own, typed in runs for line in own + typed]


def _typed(new: list[str], now: list[str]) -> list[tuple[Hunk, int]]:
    """Return the user's edits that wrote something, each with its place in `now`."""
    found, shift = [], 0
    for edit in hunks.between_lines(new, now) if now != new else ():
        found += [(edit, edit.start + shift)] if edit.new else []
        shift += len(edit.new) - len(edit.old)
    return found


def _replaces_all(new: list[str], now: list[str]) -> bool:
    return bool("".join(new).strip()) and set(new).isdisjoint(now)


def _is_indented(lines: list[str] | tuple[str, ...]) -> bool:
    return next((line for line in lines if line.strip()), "")[:1].isspace()


def _origins(old: list[str], new: list[str]) -> dict[int, int]:
    """Map the index of each new line that is an edit of an old line to that old line's index."""
    pairs = zip(old, new, strict=False)
    if len(old) == len(new) and all(one == other or one not in new for one, other in pairs):
        return {at: at for at, line in enumerate(new) if line.strip() or not old[at].strip()}
    origins, floor = {}, 0
    for at, line in enumerate(new if len(old) * len(new) <= _MAX_PAIRS else ()):
        free = {other: n for n, other in reversed(list(enumerate(old))[floor:]) if other not in new}
        if line.strip() and (close := difflib.get_close_matches(line, free, 1, _MIN_SIMILARITY)):
            origins[at] = free[close[0]]
            floor = origins[at] + 1
    return origins
