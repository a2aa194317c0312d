"""A pending change that has no lines to mark, and so is accepted or rejected as a whole.

These classes are stored as JSON, so field names must not change and a new field needs a default.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from attrs import Factory, define, evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.review.mark import Author, new_id
from perch_lsp.review.marks import Marks
from perch_lsp.review.undoing.files import read_file
from perch_lsp.store.journal import JournalEntry
from perch_lsp.types.changes import ChangeKind
from perch_lsp.workspace.disk import members


@frozen
class PathRename:
    """The user's rename of a file or a folder."""

    old: Path
    new: Path

    def apply(self, path: Path) -> Path:
        """Return where `path` is after the rename."""
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path

    def apply_to_vacated(self, path: Path) -> Path:
        """Like `apply`, for a path that Perch moved or deleted: only a parent's rename counts."""
        return path if path == self.old else self.apply(path)


@frozen
class Witness:
    """A file whose content shows whether someone has undone an operation."""

    name: str  # relative to the operation's path; "." for that path itself
    before: str  # a `File.blob_id`
    after: str | None


@define
class Covered:
    """What was pending at a path when an operation moved, deleted or overwrote it."""

    text: Marks = Factory(Marks)
    created: list[int] = Factory(list)
    operations: "list[Operation]" = Factory(list)


@define
class Operation:
    """A move, a deletion, an edit that can't be shown as lines, or a creation (a `COPY`)."""

    id: str
    chat_id: str
    turn_id: str
    kind: ChangeKind
    entries: list[int]  # ids of its journal entries
    source: Path | None = None
    text: str = ""  # the start of a deleted file, or the names in a folder
    renames: list[PathRename] = Factory(list)  # by the user, since the entries were written
    command: str | None = None
    caution: str | None = None
    note: str | None = None
    count: int | None = None  # of the files, if it is about a folder
    added: int = 0
    removed: int = 0
    covered: dict[str, Covered] = Factory(dict)  # by name, as for a witness, but in a move's source
    fingerprint: str | None = None  # of the files that it created or deleted
    witness: Witness | None = None
    undone: bool = False  # the witness says so
    reverted: bool = False  # by a rewind

    @classmethod
    def by(cls, author: Author, kind: ChangeKind, entries: list[int]) -> "Operation":
        operation = cls(new_id(), author.chat_id, author.turn_id, kind, entries)
        operation.command, operation.caution = author.command, author.caution
        return operation

    @property
    def author(self) -> Author:
        return Author(self.chat_id, self.turn_id, self.command, self.caution)

    def covered_at(self, path: Path) -> list[tuple[Path, Covered]]:
        """Return what this operation at `path` covers, each with the path that it comes back to."""
        top = self.source if self.kind is ChangeKind.MOVE and self.source else path
        return [(top / name, covered) for name, covered in self.covered.items()]

    def with_covered(self, path: Path) -> "Iterator[tuple[Path, Operation]]":
        """Yield this operation and all that it covers, each with its path."""
        yield path, self
        for place, covered in self.covered_at(path):
            for operation in covered.operations:
                yield from operation.with_covered(place)

    def follow(self, rename: PathRename, path: Path) -> Path:
        """Record a rename that affects this operation at `path`, and return its new path."""
        is_vacated = self.kind is ChangeKind.DELETE
        place = rename.apply_to_vacated(path) if is_vacated else rename.apply(path)
        source = self.source and rename.apply_to_vacated(self.source)
        for inner, covered in self.covered_at(path):
            for operation in covered.operations if rename.old in inner.parents else ():
                operation.follow(rename, inner)
        if (place, source) != (path, self.source):
            self.renames.append(rename)
            self.source = source
        return place

    def as_renamed(self, entry: JournalEntry) -> JournalEntry:
        """Return a journal entry with its paths adjusted for the user's renames."""
        for rename in self.renames:
            if entry.destination:
                path = rename.apply_to_vacated(entry.path)
                entry = evolve(entry, path=path, destination=rename.apply(entry.destination))
            else:
                entry = evolve(entry, path=rename.apply(entry.path))
        return entry

    def check_witness(self, path: Path, *, by_git: bool) -> None:
        """Update `undone` from the disk."""
        if self.witness is None:
            return
        with contextlib.suppress(PerchError, OSError):
            file = read_file(path / self.witness.name)
            now = file.blob_id if file else None
            if now == self.witness.after:
                self.undone = False
            elif by_git or (now == self.witness.before and self._has_all_files(path)):
                self.undone = True

    def _has_all_files(self, path: Path) -> bool:
        return self.count is None or len(members(path)) >= self.count

    def is_in_effect(self, path: Path) -> bool:
        """Whether there is anything to take back. A new file of the same name is no undo."""
        if self.undone or self.reverted:
            return False
        if self.kind is ChangeKind.DELETE:
            return self.witness is not None or not os.path.lexists(path)
        return os.path.lexists(path)
