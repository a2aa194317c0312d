"""Tracks Perch's unreviewed hunks in one text, as that text goes on changing.

A mark holds the original lines, the lines that Perch wrote, and their current position. The lines
now at that position show whether the hunk is pending, undone, or rewritten by the user.
These classes are stored as JSON, so field names must not change.
"""

import contextlib
import uuid
from collections.abc import Iterator, Sequence

from attrs import Factory, define, evolve, field

from perch_lsp.review.rejection import lines_after_reject
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import same_but_for_layout
from perch_lsp.workspace.text import ending, has_mixed_endings, split_lines, usual_ending

_CONTEXT = 2
_MAX_EARLIER_VERSIONS = 10
_MAX_ASIDE = 200
_MAX_REMEMBERED_TEXTS = 100

_Places = list[tuple[int, int]]  # each mark's start and size
_Cluster = tuple[list["Mark"], list[Hunk], int, int]  # with the lines that they span


@define
class Mark:
    """One hunk that Perch wrote: `old` became `new`, now at lines `start` to `end`."""

    id: str
    chat_id: str
    turn_id: str
    start: int
    size: int
    old: list[str]
    new: list[str]
    earlier: list[list[str]] = Factory(list)  # Perch's versions before `new`, for an undo
    reported: list[str] | None = None  # its lines when they were last checked for a correction

    @property
    def end(self) -> int:
        return self.start + self.size


@define
class Aside:
    """A mark whose lines are gone, with their context. An undo or `stash pop` may restore them."""

    mark: Mark
    above: list[str]
    shown: list[str]  # the lines that must reappear between `above` and `below`
    below: list[str]


def new_id() -> str:
    return uuid.uuid4().hex[:12]


@define
class Marks:
    lines: list[str] = Factory(list)
    marks: list[Mark] = Factory(list)  # in line order; undone ones stay, for a redo
    aside: list[Aside] = Factory(list)
    # The marks' places in recent texts, for an undo: among equal lines, a diff can only guess.
    _past_places: dict[int, dict[str, tuple[int, int]]] = field(factory=dict, init=False, eq=False)

    def now(self, mark: Mark) -> list[str]:
        """Return the lines that are at the mark's position now."""
        return self.lines[mark.start : mark.end]

    @property
    def pending(self) -> list[Mark]:
        return [mark for mark in self.marks if self.now(mark) != mark.old]

    def follow(self, text: str) -> None:
        """Update the marks after someone other than Perch has changed the text."""
        lines = split_lines(text)
        if lines == self.lines:
            return
        before = [self.snapshot(mark) for mark in self.marks]
        if not self._past_places:
            self._remember("".join(self.lines))
        places, edits = self._remembered_places(text) or self._places_after_undo(lines), []
        if places is None:
            edits = [part for one in hunks.between_lines(self.lines, lines) for part in _split(one)]
            places = self._realign_blank_edges(lines, self._shifted_places(lines, edits))
        # A mark that only removed lines loses its position when both its neighbours change.
        removals = [aside for aside in before if not aside.shown]
        lost = [a for a in removals if any(h.start < a.mark.start < h.end for h in edits)]
        earlier_lines, self.lines = self.lines, lines
        for mark, (start, size) in zip(self.marks, places, strict=True):
            mark.start, mark.size = start, size
            if (now := self.now(mark)) in mark.earlier and now != mark.old:
                mark.earlier[mark.earlier.index(now)], mark.new = mark.new, now
        if any(len(hunk.new) > len(hunk.old) for hunk in edits):
            self._follow_moves(earlier_lines, {a.mark.id for a in before if a.shown == a.mark.new})
        # Typing over an undone hunk is not a correction of it. Set it aside, for a later redo.
        for aside in before:
            mark = aside.mark
            if aside.shown == mark.old and self.now(mark) not in (mark.old, mark.new):
                lost.append(evolve(aside, shown=mark.new))
        self.put_aside([aside for aside in lost if aside.shown or aside.mark.old])
        self._remember(text)

    def _remembered_places(self, text: str) -> _Places | None:
        """Return the places noted for this text, unless a mark is newer or the order differs."""
        known = self._past_places.get(hash(text), {})
        places = [known[mark.id] for mark in self.marks if mark.id in known]
        return places if len(places) == len(self.marks) and places == sorted(places) else None

    def _remember(self, text: str) -> None:
        self._past_places.pop(hash(text), None)
        self._past_places[hash(text)] = {mark.id: (mark.start, mark.size) for mark in self.marks}
        if len(self._past_places) > _MAX_REMEMBERED_TEXTS:
            del self._past_places[next(iter(self._past_places))]

    def forget_texts(self) -> None:
        """Forget earlier texts, so that the next change is not mistaken for an undo."""
        self._past_places.clear()

    def _follow_moves(self, earlier_lines: list[str], unedited_ids: set[str]) -> None:
        """Find Perch's lines that were cut and pasted, or sorted, and mark them where they are."""
        for mark in [mark for mark in self.marks if not mark.size and "".join(mark.new).strip()]:
            found = list(_occurrences(self.lines, mark.new))
            pasted = len(list(_occurrences(earlier_lines, mark.new))) == (mark.id in unedited_ids)
            if len(found) == 1 and pasted and self._is_free(found[0], len(mark.new)):
                moved = evolve(mark, start=found[0], size=len(mark.new), old=[], earlier=[])
                if mark.old:  # the original mark stays, as a removal of the old lines
                    moved.id, moved.reported, mark.new = new_id(), None, []
                else:
                    self.marks.remove(mark)
                self._insert(moved)

    def _places_after_undo(self, lines: list[str]) -> _Places | None:
        """Return the places if hunks were only undone or redone, which a diff may misalign."""
        places, at = [], self.marks[0].start if self.marks else 0
        if lines[:at] != self.lines[:at]:
            return None
        for mark, following in zip(self.marks, [*self.marks[1:], None], strict=False):
            gap = self.lines[mark.end : following.start if following else None]
            for version in (self.now(mark), mark.old, mark.new, *mark.earlier):
                stop = at + len(version) + len(gap)
                if lines[at:stop] == version + gap and (following or stop == len(lines)):
                    break
            else:
                return None
            places.append((at, len(version)))
            at = stop
        return places

    def _shifted_places(self, lines: list[str], edits: list[Hunk]) -> _Places:
        """Shift each mark by the edits above it, and resize it by those that overlap it."""
        places, floor = [], 0
        for mark in self.marks:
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

    def _realign_blank_edges(self, lines: list[str], places: _Places) -> _Places:
        """Treat a change to a run of blank lines that crosses a hunk's edge as outside the hunk."""
        for n, (mark, (start, size)) in enumerate(zip(self.marks, places, strict=True)):
            low, high = start, start + size
            if lines[low:high] in (mark.new, mark.old) or self.now(mark) != mark.new:
                continue
            floor = sum(places[n - 1]) if n else 0
            ceiling = places[n + 1][0] if places[n + 1 :] else len(lines)
            while low > floor and lines[low - 1].isspace():
                low -= 1
            while high < ceiling and lines[high].isspace():
                high += 1
            if found := [low + at for at in _occurrences(lines[low:high], mark.new)]:
                places[n] = min(found, key=lambda at: abs(at - start)), len(mark.new)
        return places

    def record(self, edit: Sequence[Hunk], chat_id: str, turn_id: str, *, approved: bool) -> None:
        """Apply and mark Perch's edit. If `approved`, mark only what overlaps a pending hunk."""
        kept, shift = [], 0
        if edit:
            self.forget_texts()
        for marks, changes, low, high in _clusters(self.marks, edit):
            region = self.lines[low:high]
            new = hunks.apply_to_lines(region, changes, low)
            pending = [mark for mark in marks if self.now(mark) != mark.old]
            old = hunks.apply_to_lines(region, [self.rejection(mark) for mark in pending], low)
            if not changes:
                for mark in marks:
                    mark.start += shift
                kept += marks
            elif (pending or not approved) and old != new:
                mark = Mark(new_id(), chat_id, turn_id, low + shift, len(new), old, new)
                if pending:
                    mark.id = pending[0].id
                if approved:
                    mark.chat_id, mark.turn_id = pending[0].chat_id, pending[0].turn_id
                if len(pending) == 1 and self.now(first := pending[0]) == first.new:
                    head, tail = self.lines[low : first.start], self.lines[first.end : high]
                    versions = [*first.earlier, first.new][-_MAX_EARLIER_VERSIONS:]
                    mark.earlier = [head + version + tail for version in versions]
                kept.append(mark)
            shift += len(new) - len(region)
        self.lines, self.marks = hunks.apply_to_lines(self.lines, edit), kept

    def absorb(self, text: str) -> None:
        """Take in a command's change. Only the parts that overlap a pending hunk need review."""
        self.record(hunks.between_lines(self.lines, split_lines(text)), "", "", approved=True)

    def without(self, marks: Sequence[Mark]) -> str:
        """Return the text with those hunks rejected."""
        text = "".join(self.lines)
        newline, uniform = usual_ending(text), "\n" in text and not has_mixed_endings(text)
        lines = hunks.apply_to_lines(self.lines, [self.rejection(mark) for mark in marks])
        # Fix line endings: the file's may have changed, and an old last line may no longer be last.
        return "".join(
            line.removesuffix(ending(line)) + newline
            if (uniform and ending(line)) or (not ending(line) and number < len(lines))
            else line
            for number, line in enumerate(lines, 1)
        )

    def rejection(self, mark: Mark) -> Hunk:
        """Return the edit that would reject this mark."""
        now = self.now(mark)
        return Hunk(mark.start, tuple(now), tuple(lines_after_reject(mark.old, mark.new, now)))

    def adopt_formatting(self, *, any_indent: bool = False) -> None:
        """Treat hunks that were only reformatted as Perch's own text, not as corrections."""
        for mark in self.pending:
            now, new = "".join(self.now(mark)), "".join(mark.new)
            if now and now != new and same_but_for_layout(now, new, any_indent=any_indent):
                if mark.reported is not None:  # it was mistaken for typing before the save
                    mark.reported = mark.new
                mark.new = self.now(mark)

    def snapshot(self, mark: Mark) -> Aside:
        above = self.lines[max(0, mark.start - _CONTEXT) : mark.start]
        return Aside(mark, above, self.now(mark), self.lines[mark.end : mark.end + _CONTEXT])

    def put_aside(self, asides: Sequence[Aside]) -> None:
        ids = {aside.mark.id for aside in asides}
        self.marks = [mark for mark in self.marks if mark.id not in ids]
        self.aside = [*(one for one in self.aside if one.mark.id not in ids), *asides][-_MAX_ASIDE:]

    def follow_git(self, text: str) -> None:
        """Like `follow`, for a pull, stash or switch. Hunks that git changed are set aside."""
        before = [self.snapshot(mark) for mark in self.pending]
        self.follow(text)
        self.put_aside([aside for aside in before if self.now(aside.mark) != aside.shown])

    def revive(self) -> None:
        """Restore each set-aside mark whose lines and context now occur exactly once."""
        for aside in list(self.aside):
            mark, size = aside.mark, len(aside.shown)
            found = list(_occurrences(self.lines, aside.above + aside.shown + aside.below))
            start = found[0] + len(aside.above) if len(found) == 1 else None
            if start is not None and self._is_free(start, size):
                mark.start, mark.size = start, size
                self.aside.remove(aside)
                self._insert(mark)

    def _is_free(self, start: int, size: int) -> bool:
        return all(other.end <= start or other.start >= start + size for other in self.marks)

    def _insert(self, mark: Mark) -> None:
        self.marks = sorted([*self.marks, mark], key=lambda one: (one.start, one.end))

    def drop_committed(self, committed: str) -> None:
        """Keep only the pending marks that still differ from the committed text."""
        ours = [line.rstrip("\r\n") for line in self.lines]  # git may convert endings
        in_commit = [line.rstrip("\r\n") for line in split_lines(committed)]
        differing = hunks.between_lines(ours, in_commit)

        def differs(mark: Mark, hunk: Hunk) -> bool:
            if mark.size:
                return hunk.start < mark.end and hunk.end > mark.start
            removed = {line.rstrip("\r\n") for line in mark.old}
            return hunk.start <= mark.start <= hunk.end and not removed.isdisjoint(hunk.new)

        self.marks = [m for m in self.pending if any(differs(m, hunk) for hunk in differing)]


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


def _occurrences(lines: list[str], run: list[str]) -> Iterator[int]:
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
            if (at := next(_occurrences(region, version), None)) is not None:
                return start + at, len(version)
        put_back = set(region) <= set(mark.old) and "".join(region).strip()
        if not mark.size and not put_back:  # new text, typed where Perch removed lines
            return start, 0
    return start, end - start


def _clusters(marks: list[Mark], edit: Sequence[Hunk]) -> list[_Cluster]:
    """Group the marks and hunks that overlap."""
    groups: list[_Cluster] = []
    spans: list[Mark | Hunk] = [*marks, *edit]
    for span in sorted(spans, key=lambda one: (one.start, one.end)):
        if not (groups and span.start < groups[-1][3] and span.end > groups[-1][2]):
            groups.append(([], [], span.start, span.end))
        own, changes, low, high = groups[-1]
        if isinstance(span, Mark):
            own.append(span)
        else:
            changes.append(span)
        groups[-1] = (own, changes, low, max(high, span.end))
    return groups
