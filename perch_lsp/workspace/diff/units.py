"""Divides a change into hunks that can each be accepted or rejected alone."""

from collections.abc import Sequence

from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.text import split_lines


def between(before: str, after: str, name: str) -> list[Hunk]:
    """Return the hunks to review. `name` is the file's name, which gives its language."""
    return between_lines(split_lines(before), split_lines(after), name)


def between_lines(old: Sequence[str], new: Sequence[str], name: str) -> list[Hunk]:
    found: list[Hunk] = []
    for hunk in hunks.between_lines(old, new):
        gap = tuple(old[found[-1].end : hunk.start]) if found else ()
        if found and not any(character.isalnum() for line in gap for character in line):
            last = found.pop()
            hunk = Hunk(last.start, last.old + gap + hunk.old, last.new + gap + hunk.new)
        found.append(hunk)
    return found
