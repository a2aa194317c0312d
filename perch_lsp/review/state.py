"""The review state of one path: its pending hunks and file operations.

These classes are stored as JSON, so field names must not change and a new field needs a default.
"""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from anyio import to_thread
from attrs import Factory, define, evolve, frozen

from perch_lsp.review.marks import Mark, Marks
from perch_lsp.store.journal import JournalEntry
from perch_lsp.types.approvals import Position, Range
from perch_lsp.types.changes import ChangeKind, Document
from perch_lsp.types.pending import PendingFile, PendingHunk
from perch_lsp.workspace.diff.words import word_diff
from perch_lsp.workspace.git import reflog
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.text import NotText, decode, printable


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


@define
class Operation:
    """A move, a copy or a deletion, which is accepted or rejected as a whole."""

    id: str
    chat_id: str
    turn_id: str
    kind: ChangeKind
    entries: list[int]  # ids of its journal entries
    source: Path | None = None
    text: str = ""  # the start of a deleted file
    renames: list[PathRename] = Factory(list)  # by the user, since the entries were written

    def follow(self, rename: PathRename, path: Path) -> Path:
        """Record a rename that affects this operation at `path`, and return its new path."""
        is_vacated = self.kind is ChangeKind.DELETE
        place = rename.apply_to_vacated(path) if is_vacated else rename.apply(path)
        source = self.source and rename.apply_to_vacated(self.source)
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

    def is_in_effect(self, path: Path) -> bool:
        """Whether the disk still shows this operation's result."""
        if self.kind is ChangeKind.DELETE:
            return not os.path.lexists(path)
        moved_back = self.kind is ChangeKind.MOVE and self.source and os.path.lexists(self.source)
        return os.path.lexists(path) and not moved_back


@define
class TrackedFile:
    text: Marks = Factory(Marks)
    operations: list[Operation] = Factory(list)
    created: list[int] = Factory(list)  # ids of the journal entries, if Perch created the file
    missing: bool = False
    unsaved: bool = False  # the text is from an unsaved buffer, which other processes can't see
    git_log_size: int = 0  # of HEAD's reflog, when the file was last checked
    touched: float = Factory(time.time)  # when Perch last changed the file

    @property
    def is_empty(self) -> bool:
        return not (self.text.marks or self.text.aside or self.operations)

    @property
    def marks(self) -> list[Mark]:
        return [] if self.missing else self.text.pending

    def operations_in_effect(self, path: Path) -> list[Operation]:
        return [operation for operation in self.operations if operation.is_in_effect(path)]

    async def follow(self, path: Path, document: Document | None, *, by_command: bool) -> None:
        """Update the marks to the file's current text, and accept what has been committed."""
        repository = Repository.around(path.parent)
        log_size, text = reflog.log_size(repository), document.text if document else ""
        self.missing, self.unsaved = document is None, bool(document and document.unsaved)
        head_moved = git_rewrote = False
        if repository:
            head_moved = log_size != self.git_log_size
            git_rewrote = head_moved and reflog.rewrote_files(repository, self.git_log_size)
            if not (git_rewrote or self.unsaved) and text != "".join(self.text.lines):
                git_rewrote = await reflog.was_checked_out(repository, path)
        if git_rewrote:
            self.text.follow_git(text)
        elif by_command:
            self.text.absorb(text)
        elif document or self.created:
            self.text.follow(text)
        self.text.revive()
        if not self.unsaved:
            self.text.adopt_formatting()
        if repository and head_moved:
            await self._accept_committed(repository, path, may_return=git_rewrote)
        self.git_log_size = log_size

    async def _accept_committed(
        self, repository: Repository, path: Path, *, may_return: bool
    ) -> None:
        data = await reflog.stored_bytes(repository, "HEAD", path) if self.text.marks else None
        if data is not None:
            self.created = []
            with contextlib.suppress(NotText):
                await to_thread.run_sync(self.text.drop_committed, decode(data)[0])
        if self.operations and await reflog.is_committed(repository, path):
            # An operation that a stash undid may come back, so it is not taken as committed.
            undone = [one for one in self.operations if not one.is_in_effect(path)]
            self.operations = undone if may_return else []
            if self.missing:
                self.text.marks = []

    def describe(
        self, path: Path, uri: str, version: int | None, show: Callable[[Path], str]
    ) -> PendingFile:
        operations = self.operations_in_effect(path)
        last = operations[-1] if operations else None
        change = ChangeKind.CREATE if self.created else ChangeKind.EDIT
        if last:
            change = ChangeKind.CREATE if last.kind is ChangeKind.COPY else last.kind
        return PendingFile(
            uri=uri,
            path=show(path),
            version=version,
            change=change,
            source=show(last.source) if last and last.source else None,
            hunks=[*map(_operation_hunk, operations), *map(self._hunk, self.marks)],
        )

    def _hunk(self, mark: Mark) -> PendingHunk:
        now = self.text.now(mark)
        old, new = printable("".join(mark.old)), printable("".join(now))
        old_parts, new_parts = word_diff(old, new)
        return PendingHunk(
            hunk_id=mark.id,
            chat_id=mark.chat_id,
            turn_id=mark.turn_id,
            owner="",
            range=Range(Position(mark.start), Position(mark.end)),
            old_text=old,
            new_text=new,
            old_parts=old_parts,
            new_parts=new_parts,
            rewritten=now != mark.new,
            whole=False,
        )


def _operation_hunk(operation: Operation) -> PendingHunk:
    return PendingHunk(
        hunk_id=operation.id,
        chat_id=operation.chat_id,
        turn_id=operation.turn_id,
        owner="",
        range=Range(Position(0), Position(0)),
        old_text=operation.text,
        new_text="",
        old_parts=[],
        new_parts=[],
        rewritten=False,
        whole=True,
    )
