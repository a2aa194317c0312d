"""Combines the changes of several calls for one prompt, and splits the answer among the calls.

Each call's hunks refer to the text that the calls before it leave. The prompt shows them all in the
file's present text, so hunks that touch are shown, and taken or skipped, as one.
"""

from collections.abc import Iterator
from pathlib import Path

from attrs import Factory, define, evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.types.changes import Change, ChangeKind, Document, Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.names import real
from perch_lsp.workspace.text import split_lines

_TEXT_KINDS = (ChangeKind.EDIT, ChangeKind.CREATE)


class CannotCombine(PerchError):
    """A call depends on an earlier one in a way that one prompt can't show."""


@frozen
class _Combined:
    """A hunk of the file's present text, and the calls' hunks that add up to it."""

    hunk: Hunk
    parts: list[tuple[str, Hunk]]  # each with its call's id


@define
class _Span:
    """Changed lines, counted in the text that the earlier calls leave."""

    start: int
    end: int
    earlier_growth: int  # how many lines those calls added here
    growth: int  # how many the next call adds
    parts: list[tuple[str, Hunk]]


def _joined(spans: list[_Span]) -> list[_Span]:
    """Sort the spans, and join those that touch."""
    joined: list[_Span] = []
    for span in sorted(spans, key=lambda one: (one.start, one.end)):
        if joined and span.start <= (last := joined[-1]).end:
            last.end, last.parts = max(last.end, span.end), last.parts + span.parts
            last.earlier_growth += span.earlier_growth
            last.growth += span.growth
        else:
            joined.append(span)
    return joined


@define
class _Entry:
    """One entry of the prompt: all edits of a file, or one move, copy, delete or new folder."""

    shown: Change
    changes: dict[str, Change]  # by call id
    combined: list[_Combined]

    def add_edit(self, call_id: str, change: Change) -> None:
        original = split_lines(self.shown.text_before)
        final = split_lines(change.after)
        spans = [_Span(h.start, h.end, 0, _growth(h), [(call_id, h)]) for h in change.hunks]
        shift = 0
        for one in self.combined:
            start, growth = one.hunk.start + shift, _growth(one.hunk)
            spans.append(_Span(start, start + len(one.hunk.new), growth, 0, one.parts))
            shift += growth
        self.combined, old_shift, new_shift = [], 0, 0
        for span in _joined(spans):
            start = span.start - old_shift
            old_shift += span.earlier_growth
            old = original[start : span.end - old_shift]
            new = final[span.start + new_shift : span.end + new_shift + span.growth]
            new_shift += span.growth
            self.combined.append(_Combined(Hunk(start, tuple(old), tuple(new)), span.parts))
        visible = [one.hunk for one in self.combined if one.hunk.old != one.hunk.new]
        self.shown = evolve(self.shown, after=change.after, hunks=visible)
        self.changes[call_id] = change

    def split(self, taken: Change) -> Iterator[tuple[str, Change]]:
        """Yield each call's change, with only its share of the hunks that were taken."""
        if taken.hunks == self.shown.hunks:
            yield from self.changes.items()
            return
        skipped = set(self.shown.hunks) - set(taken.hunks)
        text, earlier = self.shown.text_before, set[str]()
        for call_id, change in self.changes.items():
            kept, shift = [], 0
            for one in self.combined:
                if one.hunk in skipped:
                    shift -= sum(_growth(hunk) for owner, hunk in one.parts if owner in earlier)
                else:
                    own = (hunk for owner, hunk in one.parts if owner == call_id)
                    kept += [evolve(hunk, start=hunk.start + shift) for hunk in own]
            earlier.add(call_id)
            if kept:
                before = change.before and evolve(change.before, text=text)
                text = hunks.apply(text, kept)
                yield call_id, evolve(change, before=before, hunks=kept, after=text)


@define
class Batch:
    """The changes of the calls that share a prompt."""

    _entries: list[_Entry] = Factory(list)
    _calls: dict[str, list[Change]] = Factory(dict)  # by call id

    @property
    def shown(self) -> list[Change]:
        """The changes as the prompt shows them: of the files as they are now."""
        return [entry.shown for entry in self._entries]

    def add(self, call_id: str, changes: list[Change]) -> None:
        """Add a call's changes. After the first call, raise CannotCombine if they don't fit."""
        if self._calls and changes[1:]:
            raise CannotCombine("The editor worked these out without the earlier changes.")
        for change in changes:
            entry = self.edits_of(change.path) if change.kind is ChangeKind.EDIT else None
            if entry and entry.shown.after != change.text_before:
                raise CannotCombine("It was worked out from another text.")
            if entry:
                entry.add_edit(call_id, change)
                continue
            shown = self._as_shown(change) if self._calls else change
            combined = [_Combined(hunk, [(call_id, hunk)]) for hunk in change.hunks]
            self._entries.append(_Entry(shown, {call_id: change}, combined))
        self._calls[call_id] = changes

    def _as_shown(self, change: Change) -> Change:
        if change.kind is ChangeKind.EDIT:
            return evolve(change, path=self.present_path(change.path))
        paths = [change.path, *filter(None, [change.destination])]
        if any(self.present_path(path) != path for path in paths):
            raise CannotCombine("It is in a folder that an earlier call moves.")
        for other in self.shown:
            if other.kind is ChangeKind.EDIT and change.kind is ChangeKind.MOVE:
                continue
            if any(one.is_relative_to(path) for one in other.written for path in paths):
                raise CannotCombine("An earlier call changes what is there.")
        return change

    def present_path(self, path: Path) -> Path:
        """Return where the file is now that will be at `path` once the batch is applied."""
        for change in self.shown:
            if change.destination and path.is_relative_to(change.destination):
                source = change.path / path.relative_to(change.destination)
                if change.kind is ChangeKind.COPY or real(source) != source:
                    raise CannotCombine("It is a copy or a link that isn't there yet.")
                return source
            is_removed = change.kind in (ChangeKind.MOVE, ChangeKind.DELETE)
            if is_removed and path.is_relative_to(change.path):
                raise CannotCombine("An earlier call removes what is there.")
        return path

    def edits_of(self, path: Path) -> _Entry | None:
        """Return the entry with the text that will be at `path`, if the batch changes that text."""
        present = self.present_path(path) if self._calls else path
        entries = (one for one in self._entries if one.shown.kind in _TEXT_KINDS)
        return next((one for one in entries if one.shown.path == present), None)

    def split(self, taken: list[Change | None]) -> dict[str, list[Change]]:
        """Return the approved changes by call id. `taken` has what is left of each shown change."""
        approved: dict[str, list[Change]] = {call_id: [] for call_id in self._calls}
        pairs = list(zip(self._entries, taken, strict=True))
        not_moved = [e.shown for e, left in pairs if not left and e.shown.kind is ChangeKind.MOVE]
        for entry, left in pairs:
            stays = any(entry.shown.path.is_relative_to(move.path) for move in not_moved)
            for call_id, change in entry.split(left) if left else ():
                path = entry.shown.path if stays else change.path
                approved[call_id].append(evolve(change, path=path, approved=True))
        return approved


class FilesAfter(Files):
    """Reads files as they will be once a batch is applied."""

    def __init__(self, files: Files, batch: Batch) -> None:
        super().__init__(files.documents, files._locks)
        self._files, self._batch = files, batch

    async def read(self, path: Path) -> Document | None:
        if entry := self._batch.edits_of(path):
            before = entry.shown.before or Document(path, "")
            return evolve(before, path=path, text=entry.shown.after)
        document = await self._files.read(self._batch.present_path(path))
        return document and evolve(document, path=path)

    async def exists(self, path: Path) -> bool:
        is_planned = self._batch.edits_of(path) is not None
        return is_planned or await self._files.exists(self._batch.present_path(path))


def _growth(hunk: Hunk) -> int:
    return len(hunk.new) - len(hunk.old)
