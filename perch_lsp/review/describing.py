"""Describes a path's review state for front ends."""

import bisect
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.review.mark import Author, Mark
from perch_lsp.review.operation import Operation
from perch_lsp.review.rejection import conflicts
from perch_lsp.review.state import TrackedFile
from perch_lsp.types.approvals import Position, Range
from perch_lsp.types.changes import ChangeKind, Hunk
from perch_lsp.types.pending import PendingFile, PendingHunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import word_diff
from perch_lsp.workspace.notebooks import cells
from perch_lsp.workspace.text import one_line, printable

_NAME_REUSED = "Another file has this name now. Rename that one before you reject the deletion."


@frozen
class Describer:
    _show: Callable[[Path], str]
    _titles: Mapping[str, str]  # of the chats, by id

    def file(self, path: Path, state: TrackedFile, uri: str, version: int | None) -> PendingFile:
        operations, marks = state.operations_in_effect(path), state.marks
        last = operations[-1] if operations else None
        change, notes = ChangeKind.CREATE if state.created else ChangeKind.EDIT, []
        for operation in operations:
            notes += [operation.note] if operation.note else []
            if operation.kind is ChangeKind.COPY:
                change = ChangeKind.CREATE
            elif operation.kind is not ChangeKind.EDIT:
                change = operation.kind
        if change is ChangeKind.DELETE and os.path.lexists(path):
            change = ChangeKind.EDIT if marks else change
            notes.append("Perch deleted this file and made it anew." if marks else _NAME_REUSED)
        added, removed = changed_lines(Hunk(0, (*m.old,), (*state.text.now(m),)) for m in marks)
        placed = [self._hunk(mark, state.text.now(mark)) for mark in marks]
        if placed and cells.is_notebook(path.name):
            placed = _in_cells(placed, state.text.lines)
        source = next((one.source for one in reversed(operations) if one.source), None)
        return PendingFile(
            uri=uri,
            path=self._show(path),
            version=version,
            change=change,
            source=self._show(source) if source else None,
            added=added + sum(one.added for one in operations),
            removed=removed + sum(one.removed for one in operations),
            count=last.count if last else None,
            note=" ".join(dict.fromkeys(notes)) or None,
            hunks=[*map(self._whole, operations), *placed],
        )

    def _owner(self, author: Author) -> str:
        title = one_line(self._titles.get(author.chat_id) or f"Chat {author.chat_id}", 40)
        return f"{title} · {one_line(author.command, 40)}" if author.command else title

    def _hunk(self, mark: Mark, now: list[str]) -> PendingHunk:
        old, new = printable("".join(mark.old)), printable("".join(now))
        old_parts, new_parts = word_diff(old, new)
        return PendingHunk(
            hunk_id=mark.id,
            chat_id=mark.chat_id,
            turn_id=mark.turn_id,
            owner=self._owner(mark.author),
            range=Range(Position(mark.start), Position(mark.end)),
            old_text=old,
            new_text=new,
            old_parts=old_parts,
            new_parts=new_parts,
            rewritten=now != mark.new,
            whole=False,
            caution=_caution(mark.caution),
            conflicts=[mark.start + line for line in conflicts(mark, now)] or None,
        )

    def _whole(self, operation: Operation) -> PendingHunk:
        is_gone = operation.kind is ChangeKind.DELETE
        return PendingHunk(
            hunk_id=operation.id,
            chat_id=operation.chat_id,
            turn_id=operation.turn_id,
            owner=self._owner(operation.author),
            range=Range(Position(0), Position(0)),
            old_text=operation.text if is_gone else "",
            new_text="" if is_gone else operation.text,
            old_parts=[],
            new_parts=[],
            rewritten=False,
            whole=True,
            caution=_caution(operation.caution),
        )


def _in_cells(found: list[PendingHunk], lines: list[str]) -> list[PendingHunk]:
    """Place a notebook's hunks in its cells. They are whole, as they have no lines in its JSON."""
    if lines and not cells.is_heading(lines[0]):
        return found
    headings, placed = [n for n, line in enumerate(lines) if cells.is_heading(line)] or [-1], []
    for hunk in found:
        start, end = hunk.range.start.line, hunk.range.end.line
        # A removal at a heading was in the cell above, unless a whole cell was removed.
        is_above = start == end and not cells.is_heading(hunk.old_text)
        cell = max(0, bisect.bisect_right(headings, start - is_above) - 1)
        top = headings[cell] + 1
        span = Range(Position(max(0, start - top)), Position(max(0, end - top)))
        lines_in_conflict = hunk.conflicts and [max(0, line - top) for line in hunk.conflicts]
        placed.append(evolve(hunk, whole=True, cell=cell, range=span, conflicts=lines_in_conflict))
    return placed


def changed_lines(found: Iterable[Hunk]) -> tuple[int, int]:
    """Count the added and removed lines of some hunks, but not the equal lines within them."""
    changed = [piece for hunk in found for piece in hunks.without_equal_lines(hunk)]
    return sum(len(hunk.new) for hunk in changed), sum(len(hunk.old) for hunk in changed)


def _caution(reason: str | None) -> str | None:
    return reason and f"This may not be Perch's: {reason}."
