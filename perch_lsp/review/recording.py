"""Adds the changes that Perch has made to the review."""

import time
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.review.describing import changed_lines
from perch_lsp.review.mark import Author
from perch_lsp.review.marks import Marks
from perch_lsp.review.operation import Covered, Operation, PathRename, Witness
from perch_lsp.review.state import TrackedFile
from perch_lsp.review.tracker import Tracker
from perch_lsp.review.undoing.files import File
from perch_lsp.store.journal import JournalEntry, Side
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.disk import encoding_after
from perch_lsp.workspace.notebooks.documents import as_cells
from perch_lsp.workspace.text import digest, printable, split_lines

_PREVIEW_CHARACTERS = 20_000
_PREVIEW_NAMES = 200


@frozen
class Made:
    """A change that has been made and journalled."""

    change: Change
    entries: list[JournalEntry]  # with their ids, oldest first
    author: Author
    note: str | None = None  # why it is reviewed as a whole, though it is an edit or a creation
    keeps_text: bool = False  # such an edit left the text that the user sees as it was


@frozen
class Recorder:
    """Adds changes to the paths' states. The caller locks them, and calls `follow_written`."""

    _tracker: Tracker

    def record(self, made: Made) -> None:
        change = made.change
        path = change.destination or change.path
        if change.kind is ChangeKind.MKDIR:
            return
        state = self._tracker.state_of(path)
        state.touched = time.time()
        self._tracker.alter(path)
        if self._cancels_last_operation(made):
            return
        if change.kind is ChangeKind.MOVE:
            self._move(made, path)
        elif change.kind is ChangeKind.DELETE:
            self._delete(made, path)
        elif change.kind is ChangeKind.COPY or made.note or change.is_folder:
            self._whole(made, path)
        elif _mends_notebook(change):
            self._whole(evolve(made, note="It is a valid notebook now."), path)
        elif change.before and change.before.encoding.notebook and state.marks_json:
            self._whole(evolve(made, note="Its JSON has earlier changes to review."), path)
        else:
            self._edit(made, path)

    def _cancels_last_operation(self, made: Made) -> bool:
        """If the change puts back what Perch has moved or deleted, drop that from the review."""
        change, tracker = made.change, self._tracker
        state = tracker.tracked.get(change.path)
        if not (state and state.operations) or (last := state.operations[-1]).reverted:
            return False
        if change.kind is ChangeKind.MOVE:
            cancels = last.kind is ChangeKind.MOVE and last.source == change.destination
        else:
            is_back = last.kind is ChangeKind.DELETE and change.kind is ChangeKind.CREATE
            cancels = is_back and last.fingerprint == _fingerprint(made, before=False)
        if not cancels:
            return False
        state.operations.pop()
        if change.destination:
            for inner in tracker.under(change.path) if change.is_folder else [change.path]:
                tracker.rename_operations(PathRename(change.path, change.destination), inner)
            tracker.moved(change.path, change.destination, is_folder=change.is_folder)
        tracker.uncover(change.path, last)
        tracker.alter(change.path)
        return True

    def _catch_up(self, change: Change, *, by_user: bool) -> Marks:
        """Bring the marks to the text that the change started from."""
        state = self._tracker.state_of(change.path)
        if change.before:
            state.use_encoding_of(change.before)
        text = state.text
        text.follow(state.as_marked(as_cells(change.before)).text if change.before else "")
        self._tracker.detect_corrections(change.path, by_user and change.before is not None)
        return text

    def _edit(self, made: Made, path: Path) -> None:
        change, state = made.change, self._tracker.state_of(path)
        text = self._catch_up(change, by_user=made.author.command is None)
        text.record(change.hunks, None if change.approved else made.author)
        text.lines, state.codec = split_lines(change.after), encoding_after(change).codec
        ids = [entry.id for entry in made.entries]
        if change.kind is ChangeKind.CREATE:
            state.created = [] if change.approved else ids
        elif state.created:
            state.created = state.created + ids
        is_listed = any(one.kind is ChangeKind.COPY for one in state.operations_in_effect(path))
        if state.created and not (change.after or is_listed):  # an empty file has no line to mark
            creation = _operation(made, ChangeKind.COPY)
            state.operations.append(evolve(creation, entries=state.created, removed=0))

    def _whole(self, made: Made, path: Path) -> None:
        if made.change.approved:
            return
        is_edit, state = made.change.kind is ChangeKind.EDIT, self._tracker.state_of(path)
        operation = _operation(made, ChangeKind.EDIT if is_edit else ChangeKind.COPY)
        operation.source = made.change.path if made.change.destination else None
        for entry in made.entries if is_edit and not made.keeps_text else ():
            if (inner := self._tracker.tracked.get(entry.path)) and inner.text.pending:
                operation.covered[_name(entry.path, path)] = Covered(inner.text, inner.created)
                inner.text, inner.created = Marks(aside=inner.text.aside), []
                self._tracker.alter(entry.path)
        state.operations.append(operation)

    def _move(self, made: Made, path: Path) -> None:
        change, tracker = made.change, self._tracker
        sources = tracker.under(change.path) if change.is_folder else [change.path]
        if change.approved:
            for source in sources:
                tracker.rename_operations(PathRename(change.path, path), source)
        else:
            operation = _operation(made, ChangeKind.MOVE)
            operation.source = change.path
            for source in sources:
                if (state := tracker.tracked.get(source)) and (earlier := state.take_operations()):
                    operation.covered[_name(source, change.path)] = Covered(operations=earlier)
            tracker.state_of(path).operations.append(operation)
        tracker.moved(change.path, path, is_folder=change.is_folder)

    def _delete(self, made: Made, path: Path) -> None:
        change, tracker = made.change, self._tracker
        if change.before:
            self._catch_up(change, by_user=False)
        operation = _operation(made, ChangeKind.DELETE)
        is_temporary = _is_temporary(tracker.state_of(path), made)
        for inner in tracker.under(path) if change.is_folder else [path]:
            state = tracker.tracked[inner]
            text = state.text if state.text.pending else Marks()
            covered = Covered(text, state.created, state.take_operations())
            if text.marks or covered.operations:
                operation.covered[_name(inner, path)] = covered
            state.text, state.created = Marks(aside=state.text.aside), []
            tracker.alter(inner)
        if not (change.approved or is_temporary):
            tracker.state_of(path).operations.append(operation)


def _mends_notebook(change: Change) -> bool:
    """Whether the file's text changes from JSON to cells, so that no lines correspond."""
    if change.before is None or change.before.encoding.notebook:
        return False
    return bool(as_cells(evolve(change.before, text=change.after)).encoding.notebook)


def _is_temporary(state: TrackedFile, made: Made) -> bool:
    """Whether a deleted file or folder was Perch's own, and still pending, in every part."""
    if state.created and state.text.pending:
        return not state.text.without(state.text.pending)
    deleted = _fingerprint(made, before=True)
    creations = (one for one in state.operations if one.kind is ChangeKind.COPY)
    return any(one.fingerprint == deleted and not one.caution for one in creations)


def _operation(made: Made, kind: ChangeKind) -> Operation:
    change = made.change
    operation = Operation.by(made.author, kind, [entry.id for entry in made.entries])
    operation.note = made.note
    operation.added, operation.removed = changed_lines(change.hunks)
    if change.is_folder:
        operation.count = len(change.members)
        if kind is not ChangeKind.MOVE:
            names = sorted(_name(member, change.path) for member in change.members)
            more = ["…"] if len(names) > _PREVIEW_NAMES else []
            operation.text = printable("".join(f"{n}\n" for n in names[:_PREVIEW_NAMES] + more))
    elif kind is ChangeKind.DELETE and change.before:
        operation.text = printable(as_cells(change.before).text[:_PREVIEW_CHARACTERS])
    if kind in (ChangeKind.COPY, ChangeKind.DELETE):
        operation.fingerprint = _fingerprint(made, before=kind is ChangeKind.DELETE)
    if kind in (ChangeKind.EDIT, ChangeKind.DELETE):
        sides = ((e.path, _blob_id(e.before), _blob_id(e.after)) for e in made.entries)
        found = (
            Witness(_name(p, change.path), old, new) for p, old, new in sides if old and old != new
        )
        operation.witness = next(found, None)
    return operation


def _blob_id(side: Side | None) -> str | None:
    if side is None:
        return None
    if isinstance(side.content, str):
        return side.content
    file = File(side.content, side.mode)
    return None if file.is_folder else file.blob_id


def _fingerprint(made: Made, *, before: bool) -> str:
    """Hash the names and contents of the files that were there before, or are there after."""
    sides = ((e.path, _blob_id(e.before if before else e.after)) for e in made.entries)
    return digest(ascii(sorted((str(path), blob) for path, blob in sides if blob)))


def _name(path: Path, top: Path) -> str:
    return path.relative_to(top).as_posix()
