"""What is pending for one path. It is stored as JSON: a new field needs a default."""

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
from perch_lsp.workspace.diff.words import parts
from perch_lsp.workspace.git import reflog
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.text import NotText, decode, printable


@frozen
class PathRename:
    """By the user, of a file or a folder."""

    old: Path
    new: Path

    def of(self, path: Path) -> Path:
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path

    def of_vacated(self, path: Path) -> Path:
        """A name that Perch left free goes with its folder, but not with a later file there."""
        return path if path == self.old else self.of(path)


@define
class Operation:
    """A move, a copy or a deletion, which is reviewed as a whole."""

    id: str
    chat_id: str
    turn_id: str
    kind: ChangeKind
    entries: list[int]  # in the journal
    source: Path | None = None
    text: str = ""  # the start of a deleted file
    renames: list[PathRename] = Factory(list)  # since the entries were journalled

    def follow(self, rename: PathRename, path: Path) -> Path:
        """Gives the path that it is about from now on."""
        place = rename.of_vacated(path) if self.kind is ChangeKind.DELETE else rename.of(path)
        source = self.source and rename.of_vacated(self.source)
        if (place, source) != (path, self.source):
            self.renames.append(rename)
            self.source = source
        return place

    def as_renamed(self, entry: JournalEntry) -> JournalEntry:
        for rename in self.renames:
            if entry.destination:
                path, destination = rename.of_vacated(entry.path), rename.of(entry.destination)
                entry = evolve(entry, path=path, destination=destination)
            else:
                entry = evolve(entry, path=rename.of(entry.path))
        return entry

    def stands(self, path: Path) -> bool:
        if self.kind is ChangeKind.DELETE:
            return not os.path.lexists(path)
        moved_back = self.kind is ChangeKind.MOVE and self.source and os.path.lexists(self.source)
        return os.path.lexists(path) and not moved_back


@define
class Tracked:
    text: Marks = Factory(Marks)
    operations: list[Operation] = Factory(list)
    created: list[int] = Factory(list)  # the journal's entries, if Perch made the file
    missing: bool = False
    unsaved: bool = False  # the text is a buffer's, which another process can't see
    git_log_size: int = 0
    touched: float = Factory(time.time)

    @property
    def is_empty(self) -> bool:
        return not (self.text.marks or self.text.aside or self.operations)

    @property
    def marks(self) -> list[Mark]:
        return [] if self.missing else self.text.pending

    def standing(self, path: Path) -> list[Operation]:
        return [operation for operation in self.operations if operation.stands(path)]

    async def follow(self, path: Path, document: Document | None, *, by_command: bool) -> None:
        repository = Repository.around(path.parent)
        log_size, text = reflog.log_size(repository), document.text if document else ""
        self.missing, self.unsaved = document is None, bool(document and document.unsaved)
        head_moved = rewrote = False
        if repository:
            head_moved = log_size != self.git_log_size
            rewrote = head_moved and reflog.rewrote_files(repository, self.git_log_size)
            if not (rewrote or self.unsaved) and text != "".join(self.text.lines):
                rewrote = await reflog.was_checked_out(repository, path)
        if rewrote:
            self.text.follow_git(text)
        elif by_command:
            self.text.absorb(text)
        elif document or self.created:
            self.text.follow(text)
        self.text.revive()
        if not self.unsaved:
            self.text.adopt_formatting()
        if repository and head_moved:
            await self._accept_committed(repository, path, may_return=rewrote)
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
            # What a stash took away is not committed, only out of sight.
            self.operations = [o for o in self.operations if may_return and not o.stands(path)]
            if self.missing:
                self.text.marks = []

    def describe(
        self, path: Path, uri: str, version: int | None, show: Callable[[Path], str]
    ) -> PendingFile:
        operations = self.standing(path)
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
            hunks=[*map(_whole, operations), *map(self._hunk, self.marks)],
        )

    def _hunk(self, mark: Mark) -> PendingHunk:
        now = self.text.now(mark)
        old, new = printable("".join(mark.old)), printable("".join(now))
        old_parts, new_parts = parts(old, new)
        return PendingHunk(
            hunk_id=mark.id,
            chat_id=mark.chat_id,
            range=Range(Position(mark.start), Position(mark.end)),
            old_text=old,
            new_text=new,
            old_parts=old_parts,
            new_parts=new_parts,
            rewritten=now != mark.new,
            whole=False,
        )


def _whole(operation: Operation) -> PendingHunk:
    return PendingHunk(
        hunk_id=operation.id,
        chat_id=operation.chat_id,
        range=Range(Position(0), Position(0)),
        old_text=operation.text,
        new_text="",
        old_parts=[],
        new_parts=[],
        rewritten=False,
        whole=True,
    )
