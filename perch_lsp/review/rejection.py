"""What is left of one hunk when it is rejected after the user has typed in it."""

import difflib

from perch_lsp.workspace.diff import hunks

_ALIKE = 0.6
_MOST_PAIRS = 10_000


def rejected(old: list[str], new: list[str], now: list[str]) -> list[str]:
    """Perch's lines go and the old ones return, but every line that the user typed stays."""
    theirs = hunks.between_lines(new, now)
    if not theirs:
        return old
    if "".join(new).strip() and sum(len(hunk.old) for hunk in theirs) == len(new):
        return now  # nothing of Perch's is left
    origin = _origins(old, new)
    top: list[str] = []
    kept, typed_after = [[line] for line in old], [list[str]() for _ in old]
    for hunk in theirs:
        # A line that the user touched stands for the old line that it was made from.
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
    return top + [
        line for pair in zip(kept, typed_after, strict=True) for run in pair for line in run
    ]


def _origins(old: list[str], new: list[str]) -> dict[int, int]:
    """For each of Perch's lines that is an old one changed, that line."""
    pairs = zip(old, new, strict=False)
    if len(old) == len(new) and all(one == other or one not in new for one, other in pairs):
        return {at: at for at, line in enumerate(new) if line.strip() or not old[at].strip()}
    origins, floor = {}, 0
    for at, line in enumerate(new if len(old) * len(new) <= _MOST_PAIRS else ()):
        free = {other: n for n, other in reversed(list(enumerate(old))[floor:]) if other not in new}
        if line.strip() and (close := difflib.get_close_matches(line, free, 1, _ALIKE)):
            origins[at] = free[close[0]]
            floor = origins[at] + 1
    return origins
