"""Finds where lines have gone after a text has changed."""

from collections.abc import Sequence

from attrs import frozen

from perch_lsp.types.approvals import Position, Range
from perch_lsp.types.changes import Hunk


@frozen
class Lines:
    """The lines from `start` up to, but not including, `end`, counted from 0."""

    start: int
    end: int

    @property
    def range(self) -> Range:
        return Range(Position(self.start, 0), Position(self.end, 0))

    def after(self, changes: Sequence[Hunk]) -> "Lines":
        """Return their place once the changes are made. It is empty if they were all removed."""
        start = _moved(self.start, changes, is_end=False)
        return Lines(start, max(start, _moved(self.end, changes, is_end=True)))


def _moved(line: int, changes: Sequence[Hunk], *, is_end: bool) -> int:
    """Lines that are inserted just before the start, or just after the end, stay outside."""
    shift = 0
    for hunk in changes:
        if line < hunk.start or (is_end and line == hunk.start):
            break
        if line < hunk.end:
            last = len(hunk.new) if is_end else max(len(hunk.new) - 1, 0)
            return hunk.start + shift + min(line - hunk.start, last)
        shift += len(hunk.new) - len(hunk.old)
    return line + shift


def written_by(changes: Sequence[Hunk]) -> Lines:
    """Return the lines from the first change to the last, in the changed text."""
    growth = sum(len(hunk.new) - len(hunk.old) for hunk in changes)
    return Lines(changes[0].start, changes[-1].end + growth)
