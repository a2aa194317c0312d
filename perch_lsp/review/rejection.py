"""Works out what remains of a hunk that is rejected after the user has typed in it."""

import difflib

from perch_lsp.workspace.diff import hunks

_MIN_SIMILARITY = 0.6
_MAX_PAIRS = 10_000


def lines_after_reject(old: list[str], new: list[str], now: list[str]) -> list[str]:
    """Return `now` with Perch's lines (`new`) put back to `old`, keeping all the user typed."""
    user_edits = hunks.between_lines(new, now)
    if not user_edits:
        return old
    if "".join(new).strip() and sum(len(hunk.old) for hunk in user_edits) == len(new):
        return now  # the user has replaced all of Perch's lines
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
