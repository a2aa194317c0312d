"""The findings of a workspace's latest review."""

from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import frozen

from perch_lsp.errors import UsageError
from perch_lsp.review.annotations.anchors import Anchors, Placed
from perch_lsp.review.tracker import Tracker
from perch_lsp.store.annotations import AnnotationStore
from perch_lsp.store.reviews import Correction
from perch_lsp.types.annotations import FileFindings, Finding, Severity
from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.text import printable, split_lines


@frozen
class Reported:
    """A finding as it was reported. It is stored as JSON, so field names must not change."""

    chat_id: str
    turn_id: str
    number: int
    line: int  # from 0
    message: str
    severity: Severity
    fix: list[Hunk]


class Findings:
    def __init__(
        self,
        store: AnnotationStore,
        tracker: Tracker,
        workspace_key: Callable[[], str],
        emit: Callable[[FileFindings], None],
    ) -> None:
        self._tracker, self._emit = tracker, emit
        self.anchors = Anchors(
            "finding", Reported, store, tracker.files, workspace_key, self._publish
        )
        self._published: dict[Path, FileFindings] = {}

    def in_file(self, path: Path) -> FileFindings:
        """Return the file's findings, but for those that are fixed or whose line is gone."""
        placed = self.anchors.placed(path)
        text = (placed[0].text if placed else None) or ""
        lines = split_lines(text)
        return FileFindings(path, text, list(filter(None, (_shown(one, lines) for one in placed))))

    def states(self) -> dict[str, str | None]:
        """Say why each finding is closed, or None if it is open, by its id.

        Those that were dismissed, or replaced by a later review, are left out.
        """
        return {one.original.id: _why_closed(one) for one in self.anchors.placed()}

    async def dismiss(self, key: str | int, reason: str | None) -> str:
        """Remove a finding, given its id or number, and keep the reason for the learner."""
        await self.anchors.refresh()
        one = next((one for one in self.anchors.all if key in (one.id, one.body.number)), None)
        if one is None:
            raise UsageError("The latest review has no such finding, or it has been dismissed.")
        body, name = one.body, self._tracker.roots.show(one.path)
        correction = Correction(
            one.id,
            body.chat_id,
            body.turn_id,
            "dismissed",
            name,
            body.line + 1,
            new=body.message,
            feedback=printable(reason or "").strip() or None,
        )
        self._tracker.queue_correction(correction)
        await self._tracker.flush()
        await self.anchors.remove([one.id])
        return f"Dismissed finding {body.number}, in {name}."

    def _publish(self) -> None:
        for path in {one.path for one in self.anchors.all} | self._published.keys():
            now, before = self.in_file(path), self._published.pop(path, None)
            if now.findings:
                self._published[path] = now
            if now != before and (before or now.findings):
                self._emit(now)


def _line_now(placed: Placed[Reported]) -> Lines:
    line = placed.original.body.line
    return Lines(line, line + 1).after(placed.changes)


def _why_closed(placed: Placed[Reported]) -> str | None:
    fix, where = placed.original.body.fix, _line_now(placed)
    if placed.text is not None and fix and _is_fixed(fix, placed):
        return "Fixed"
    return "Its line was removed" if not placed.text or where.start == where.end else None


def _shown(placed: Placed[Reported], lines: list[str]) -> Finding | None:
    body, where = placed.original.body, _line_now(placed)
    if _why_closed(placed) or where.start >= len(lines):
        return None
    starts = [hunks.place(hunk, placed.changes) for hunk in body.fix]
    moved = zip(starts, body.fix, strict=True)
    fix = [Hunk(start, hunk.old, hunk.new) for start, hunk in moved if start is not None]
    return Finding(
        id=placed.original.id,
        line=where.start,
        line_text=lines[where.start],
        message=body.message,
        severity=body.severity,
        fix=[] if None in starts else fix,
    )


def _is_fixed(fix: list[Hunk], placed: Placed[Reported]) -> bool:
    """Whether the text has the fix's result at each of its places, whatever else has changed."""

    def touches(changes: Sequence[Hunk], start: int, end: int) -> bool:
        if start == end:
            return any(change.start <= start <= change.end for change in changes)
        return any(change.start < end and change.end > start for change in changes)

    reach = sum(len(hunk.old) + len(hunk.new) for hunk in fix)  # a diff may place it that far off
    if not all(touches(placed.changes, h.start - reach, h.end + reach) for h in fix):
        return False
    since = hunks.between(hunks.apply(placed.original.base, fix), placed.text or "")
    shift = 0
    for hunk in fix:
        if touches(since, hunk.start + shift, hunk.start + shift + len(hunk.new)):
            return False
        shift += len(hunk.new) - len(hunk.old)
    return True
