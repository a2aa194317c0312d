"""Tracks Perch's unreviewed hunks in one text, as that text goes on changing.

A mark holds the original lines, the lines that Perch wrote, and their current position. The lines
now at that position show whether the hunk is pending, undone, or rewritten by the user.
"""

from collections.abc import Callable, Sequence

from attrs import Factory, define, evolve, field

from perch_lsp.review import places
from perch_lsp.review.mark import Aside, Author, Layer, Mark, new_id
from perch_lsp.review.places import Places, occurrences
from perch_lsp.review.rejection import Rejection, needs_decision, shifted
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import same_but_for_layout
from perch_lsp.workspace.text import ending, has_mixed_endings, split_lines, usual_ending

_CONTEXT = 2
_MAX_EARLIER_VERSIONS = 10
_MAX_LAYERS = 20
_MAX_ASIDE = 200
_MAX_REMEMBERED_TEXTS = 100

_Cluster = tuple[list[Mark], list[Hunk], int, int]  # with the lines that they span
# Rejects all that can go without a word from the user.
_USUAL = Rejection(lambda mark, now: not needs_decision(mark, now))


@define
class Marks(Layer):
    """A whole text. Marks that were undone stay in it, for a redo. It is stored as JSON."""

    aside: list[Aside] = Factory(list)
    # The marks' places in recent texts, for an undo: among equal lines, a diff can only guess.
    _past_places: dict[int, dict[str, tuple[int, int]]] = field(factory=dict, init=False, eq=False)

    @property
    def pending(self) -> list[Mark]:
        return [mark for mark in self.marks if self.now(mark) != mark.old]

    def follow(self, text: str) -> None:
        """Update the marks after someone other than Perch has changed the text."""
        lines = split_lines(text)
        if lines == self.lines or not self.marks:
            self.lines = lines
            return
        before = [self.snapshot(mark) for mark in self.marks]
        if not self._past_places:
            self._remember("".join(self.lines))
        found, edits = self._remembered_places(text) or places.after_undo(self, lines), list[Hunk]()
        if found is None:
            found, edits = places.after_edits(self, lines)
        # A mark that only removed lines loses its position when both its neighbours change.
        removals = [aside for aside in before if not aside.shown]
        lost = [a for a in removals if any(h.start < a.mark.start < h.end for h in edits)]
        earlier_lines, self.lines = self.lines, lines
        for mark, (start, size) in zip(self.marks, found, strict=True):
            mark.start, mark.size = start, size
        self._follow_undo(before)
        if any(len(hunk.new) > len(hunk.old) for hunk in edits):
            self._follow_moves(earlier_lines, {a.mark.id for a in before if a.shown == a.mark.new})
        # Typing over an undone hunk is not a correction of it. Set it aside, for a later redo.
        for aside in before:
            mark = aside.mark
            if aside.shown == mark.old and self.now(mark) not in (mark.old, mark.new):
                lost.append(evolve(aside, shown=mark.new))
        self.put_aside([aside for aside in lost if aside.shown or aside.mark.old])
        self._remember(text)

    def _follow_undo(self, before: list[Aside]) -> None:
        """Where Perch's earlier version of some lines is back, make that the pending one."""
        for aside in before:
            mark, now = aside.mark, self.now(aside.mark)
            if mark.beneath and now == mark.beneath.lines and now != aside.shown:
                self.put_aside([aside])
                self._insert(*shifted(mark.beneath.marks, mark.start))
            elif now in mark.earlier and now != mark.old:
                mark.earlier[mark.earlier.index(now)], mark.new = mark.new, now

    def _remembered_places(self, text: str) -> Places | None:
        """Return the places noted for this text, unless a mark is newer or the order differs."""
        known = self._past_places.get(hash(text), {})
        found = [known[mark.id] for mark in self.marks if mark.id in known]
        return found if len(found) == len(self.marks) and found == sorted(found) else None

    def _remember(self, text: str) -> None:
        self._past_places.pop(hash(text), None)
        self._past_places[hash(text)] = {mark.id: (mark.start, mark.size) for mark in self.marks}
        if len(self._past_places) > _MAX_REMEMBERED_TEXTS:
            del self._past_places[next(iter(self._past_places))]

    def _follow_moves(self, earlier_lines: list[str], unedited_ids: set[str]) -> None:
        """Find Perch's lines that were cut and pasted, or sorted, and mark them where they are."""
        for mark in [mark for mark in self.marks if not mark.size and "".join(mark.new).strip()]:
            found = list(occurrences(self.lines, mark.new))
            pasted = len(list(occurrences(earlier_lines, mark.new))) == (mark.id in unedited_ids)
            if len(found) == 1 and pasted and not self._overlapping(found[0], len(mark.new)):
                moved = evolve(mark, start=found[0], size=len(mark.new), old=[], earlier=[])
                if mark.old:  # the original mark stays, as a removal of the old lines
                    moved.id, moved.reported, moved.beneath, mark.new = new_id(), None, None, []
                else:
                    self.marks.remove(mark)
                self._insert(moved)

    def record(self, edit: Sequence[Hunk], author: Author | None) -> None:
        """Apply and mark Perch's edit.

        Without an author it needs no review, so only what overlaps a pending hunk is marked.
        """
        kept, shift = [], 0
        if edit:
            self._past_places.clear()  # or the next change might be mistaken for an undo
        for marks, changes, low, high in _clusters(self.marks, edit):
            pending = [mark for mark in marks if self.now(mark) != mark.old]
            region = Layer(self.lines[low:high], shifted(pending, -low))
            new = hunks.apply_to_lines(region.lines, changes, low)
            if not changes:
                for mark in marks:
                    mark.start += shift
                kept += marks
            elif author or pending:
                kept += shifted(_marks_for(region, new, author or pending[0].author), low + shift)
            shift += len(new) - len(region.lines)
        self.lines, self.marks = hunks.apply_to_lines(self.lines, edit), kept

    def absorb(self, text: str) -> None:
        """Take in a change that can't be reviewed, except where it overlaps a pending hunk."""
        self.record(hunks.between_lines(self.lines, split_lines(text)), None)

    def without(self, marks: Sequence[Mark]) -> str:
        """Return the text with those hunks rejected, keeping what the user typed in them."""
        return "".join(self.rejected(marks, _USUAL).lines)

    def original(self) -> str:
        """Return the text with every hunk's old lines in its place."""
        lines = list(self.lines)
        for mark in reversed(self.marks):
            lines[mark.start : mark.end] = mark.old
        return "".join(_with_endings_of("".join(self.lines), lines))

    def accept(self, is_accepted: Callable[[Mark], bool], *, by_hunk: bool) -> bool:
        """Drop those marks, also from beneath others. Return whether there were any.

        Unless the user chose it `by_hunk`, a mark stays for the sake of the others beneath it.
        """
        for mark in self.marks if not by_hunk else ():
            lower = next((one for one in mark.stack if not is_accepted(one)), None)
            if lower and is_accepted(mark):
                mark.chat_id, mark.turn_id = lower.chat_id, lower.turn_id
                mark.command, mark.caution, mark.beneath = lower.command, lower.caution, None
        return _accept(self, is_accepted)

    def remainder(self, mark: Mark) -> list[str]:
        """Return the lines that the reject of that mark has left in its place."""
        known = [*self.marks, *(aside.mark for aside in self.aside)]
        found = (one.reported for one in known if one.id == mark.id and one.reported is not None)
        return next(found, mark.old)

    def rejected(self, marks: Sequence[Mark], rejection: Rejection) -> "Marks":
        """Return a copy with those hunks rejected. Their marks stay, for an editor's undo."""
        result, at, ids = Marks(aside=list(self.aside)), 0, {mark.id for mark in marks}
        for mark in self.marks:
            result.lines += self.lines[at : mark.start]
            now, at = self.now(mark), mark.end
            part = Layer(now, [evolve(mark, start=0)])
            if mark.id in ids:
                part = rejection.of_mark(mark, now)
                undone = evolve(mark, start=0, size=len(part.lines), reported=part.lines)
                if part.lines == mark.old and not part.marks:
                    part = Layer(part.lines, [undone])
                elif part.lines != now:
                    result.aside.append(evolve(self.snapshot(mark), mark=undone))
            result.marks += shifted(part.marks, len(result.lines))
            result.lines += part.lines
        result.lines = _with_endings_of("".join(self.lines), result.lines + self.lines[at:])
        return result

    def restore(self, earlier: "Marks") -> None:
        """Bring back the marks of an earlier state of the text, where their lines are back."""
        ids = {mark.id for mark in earlier.marks}
        self.aside = [one for one in self.aside if one.mark.id not in ids]
        for mark in earlier.marks:
            stack = {one.id for one in mark.stack}
            self.marks = [other for other in self.marks if other.id not in stack]
            if self.lines == earlier.lines and not self._overlapping(mark.start, mark.size):
                self._insert(mark)
            else:
                self.aside.append(earlier.snapshot(mark))
        self.revive()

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
            found = list(occurrences(self.lines, aside.above + aside.shown + aside.below))
            if len(found) != 1:
                continue
            start, stack = found[0] + len(aside.above), {one.id for one in mark.stack}
            if all(other.id in stack for other in self._overlapping(start, size)):
                self.marks = [other for other in self.marks if other.id not in stack]
                mark.start, mark.size = start, size
                self.aside.remove(aside)
                self._insert(mark)

    def _overlapping(self, start: int, size: int) -> list[Mark]:
        return [other for other in self.marks if other.end > start and other.start < start + size]

    def _insert(self, *marks: Mark) -> None:
        self.marks = sorted([*self.marks, *marks], key=lambda one: (one.start, one.end))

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


def _accept(layer: Layer, is_accepted: Callable[[Mark], bool]) -> bool:
    kept = [mark for mark in layer.marks if not is_accepted(mark)]
    found, layer.marks = len(kept) < len(layer.marks), kept
    for mark in kept:
        if mark.beneath and _accept(mark.beneath, is_accepted):
            found, mark.old = True, _USUAL.of_layer(mark.beneath).lines
            mark.beneath = mark.beneath if mark.beneath.marks else None
    return found


def _marks_for(region: Layer, new: list[str], author: Author) -> list[Mark]:
    """Return the marks for `new`, which takes the place of `region` and its pending marks."""
    old = _USUAL.of_layer(region)
    if old.lines == new:
        return old.marks

    def merges(mark: Mark, now: list[str]) -> bool:
        is_same_turn = (mark.chat_id, mark.turn_id) == (author.chat_id, author.turn_id)
        is_too_deep = len(mark.stack) >= _MAX_LAYERS
        if needs_decision(mark, now):
            return mark.caution == author.caution and now == mark.new
        return (is_same_turn and not author.caution) or is_too_deep

    beneath = Rejection(merges).of_layer(region)
    mark = Mark(new_id(), author.chat_id, author.turn_id, 0, len(new), [], new)
    mark.command, mark.caution, mark.is_private = author.command, author.caution, author.is_private
    mark.old, mark.beneath = _USUAL.of_layer(beneath).lines, beneath if beneath.marks else None
    if region.marks:
        mark.id = (first := region.marks[0]).id
        if len(region.marks) == 1 and region.now(first) == first.new:
            head, tail = region.lines[: first.start], region.lines[first.end :]
            versions = [*first.earlier, first.new][-_MAX_EARLIER_VERSIONS:]
            mark.earlier = [head + version + tail for version in versions]
    return [mark] if mark.old != new else beneath.marks if beneath.lines == new else []


def _with_endings_of(text: str, lines: list[str]) -> list[str]:
    """Fix line endings: the file's may have changed, and an old last line may no longer be last."""
    newline, uniform = usual_ending(text), "\n" in text and not has_mixed_endings(text)
    return [
        line.removesuffix(ending(line)) + newline
        if (uniform and ending(line)) or (not ending(line) and number < len(lines))
        else line
        for number, line in enumerate(lines, 1)
    ]


def _puts_back(span: Mark | Hunk, cluster: _Cluster) -> bool:
    """Whether the span is a hunk that inserts the very lines that a mark there has removed."""
    return (
        isinstance(span, Hunk)
        and not span.old
        and any(
            (mark.start, mark.size, mark.old) == (span.start, 0, list(span.new))
            for mark in cluster[0]
        )
    )


def _clusters(marks: list[Mark], edit: Sequence[Hunk]) -> list[_Cluster]:
    """Group the marks and hunks that overlap."""
    groups: list[_Cluster] = []
    spans: list[Mark | Hunk] = [*marks, *edit]
    for span in sorted(spans, key=lambda one: (one.start, one.end)):
        overlaps = groups and span.start < groups[-1][3] and span.end > groups[-1][2]
        if not (overlaps or (groups and _puts_back(span, groups[-1]))):
            groups.append(([], [], span.start, span.end))
        own, changes, low, high = groups[-1]
        if isinstance(span, Mark):
            own.append(span)
        else:
            changes.append(span)
        groups[-1] = (own, changes, low, max(high, span.end))
    return groups
