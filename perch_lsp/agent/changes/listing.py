"""Turns a command's journal entries into the changes that the review lists."""

import stat
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.agent.changes.attribution import Found
from perch_lsp.review.mark import Author
from perch_lsp.review.recording import Made
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.review.undoing.files import File
from perch_lsp.store.journal import Uncertainty
from perch_lsp.types.changes import Change, ChangeKind, Document
from perch_lsp.workspace.diff import units
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git.checkpoints import Difference
from perch_lsp.workspace.notebooks import nbformat
from perch_lsp.workspace.text import NotText, count, endings_differ

_FEW_FILES = 10  # a new or deleted folder with more is one entry
_MAX_BYTES = 1_000_000
_MAX_HUNKS = 300

Group = tuple[Path | None, list[Found]]  # a folder's changes, or one other change


def group(
    found: Sequence[Found], difference: Difference, generated: Collection[Path]
) -> list[Group]:
    """Put together the many changes in a folder that is new, gone, or in `generated`."""
    folders = {*difference.new_folders, *difference.gone_folders, *generated}
    folders -= {one.entry.destination for one in found if one.entry.destination}
    tops: dict[Path, Path | None] = {}

    def top(folder: Path) -> Path | None:
        if folder not in tops:
            above = top(folder.parent) if folder != folder.parent else None
            tops[folder] = above or (folder if folder in folders else None)
        return tops[folder]

    places = [None if one.entry.destination else top(one.entry.path.parent) for one in found]
    sizes, grouped, groups = Counter(places), dict[Path, list[Found]](), list[Group]()
    for one, place in zip(found, places, strict=True):
        if place and sizes[place] > _FEW_FILES:
            grouped.setdefault(place, []).append(one)
        else:
            groups.append((None, [one]))
    return [*groups, *grouped.items()]


@frozen
class Lister:
    """Describes each group as one change. It blocks, and needs single files' contents loaded."""

    _author: Author
    _files: Files
    _contents: Contents
    _in_conflict: Collection[Path]  # changed on the disk, under a buffer with unsaved text
    _has_outlived_turn: bool
    _is_hidden: Callable[[Path, bool], bool]  # from the model

    def made(self, folder: Path | None, found: list[Found]) -> Made:
        entries = [one.entry for one in found]
        reasons = {entry.uncertain_reason for entry in entries} - {None}
        if len(reasons) > 1 or not self._has_outlived_turn:
            reasons.discard(Uncertainty.BACKGROUND_TASK)
        entry, caution = entries[0], min(map(str, reasons), default=None)
        author = evolve(
            self._author, caution=caution, is_private=self._is_hidden(entry.path, False)
        )
        if folder:
            kinds, members = {one.kind for one in entries}, [one.path for one in entries]
            if kinds == {ChangeKind.DELETE} and not folder.exists():
                return Made(Change(ChangeKind.DELETE, folder, members=members), entries, author)
            if kinds == {ChangeKind.CREATE}:
                return Made(Change(ChangeKind.CREATE, folder, members=members), entries, author)
            summary = f"{count(len(members), 'file')} in it changed."
            return Made(Change(ChangeKind.EDIT, folder, members=members), entries, author, summary)
        if entry.destination:
            move = Change(
                entry.kind, entry.path, destination=entry.destination, members=found[0].members
            )
            return Made(move, entries, author)
        before, after = (self._contents.file(entry, side) for side in (entry.before, entry.after))
        change, note = self._change(entry.kind, entry.path, before, after)
        is_apart = found[0].is_overtaken or entry.path in self._in_conflict
        if is_apart and entry.kind is not ChangeKind.DELETE:
            note = "It changed on the disk, and has other changes since."
        if entry.uncertain_reason is Uncertainty.GIT_REPLACED_WORK:
            note = "A reject brings back the whole file as it was, with your uncommitted work."
        keeps_text = is_apart or bool(before and after and before.data == after.data)
        return Made(change, entries, author, note, keeps_text)

    def _change(
        self, kind: ChangeKind, path: Path, before: File | None, after: File | None
    ) -> tuple[Change, str | None]:
        """Return the change, and why it can't be reviewed as lines if that is so."""
        change, present = Change(kind, path, members=[path]), [f for f in (before, after) if f]
        if not all(file.is_regular for file in present):
            return change, "It is a symbolic link."
        if before and after and before.data == after.data:
            return (
                change,
                f"It is {'now' if after.mode & stat.S_IXUSR else 'no longer'} executable.",
            )
        if (size := max(len(file.data) for file in present)) > _MAX_BYTES:
            return change, f"It is too large to review by lines ({size:,} bytes)."
        try:
            old, new = (
                Document(path, *self._files.decode(path, f.data)) if f else None
                for f in (before, after)
            )
        except NotText:
            return change, "It is not text."
        old_text, new_text = (one.text if one else "" for one in (old, new))
        change = evolve(change, before=old, after=new_text)
        if old and new and old.encoding != new.encoding:
            return change, "Its encoding has changed."
        if endings_differ(old_text, new_text):
            return change, "Its line endings have changed."
        change = evolve(change, hunks=units.between(old_text, new_text, path.name))
        stored = old.encoding.notebook + new.encoding.notebook if old and new else ()
        if stored and not nbformat.differ_only_in_cells(*stored):
            return change, "Its outputs or metadata have changed, so it is reviewed as a whole."
        if old and new and not change.hunks:
            return change, "Its text is the same, but it is stored differently."
        if len(change.hunks) > _MAX_HUNKS:
            return change, f"It has {len(change.hunks):,} hunks, so it is reviewed as a whole."
        return change, None
