"""The review state of one path: its pending hunks and operations.

It is stored as JSON, so field names must not change and a new field needs a default.
"""

import contextlib
import time
from pathlib import Path

from anyio import to_thread
from attrs import Factory, define

from perch_lsp.review.mark import Mark
from perch_lsp.review.marks import Marks
from perch_lsp.review.operation import Covered, Operation
from perch_lsp.types.changes import ChangeKind, Document
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git import reflog
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.stored import StoredFiles
from perch_lsp.workspace.notebooks import cells
from perch_lsp.workspace.notebooks.documents import as_json
from perch_lsp.workspace.text import NotText, split_lines


@define
class TrackedFile:
    text: Marks = Factory(Marks)
    operations: list[Operation] = Factory(list)  # oldest first
    created: list[int] = Factory(list)  # ids of the journal entries, if Perch created the file
    missing: bool = False
    unsaved: bool = False  # the text is from an unsaved buffer, which other processes can't see
    git_log_size: int = 0  # of HEAD's reflog, when the file was last checked
    touched: float = Factory(time.time)  # when Perch last changed the file
    codec: str | None = None  # in which the text was read

    @property
    def is_empty(self) -> bool:
        return not (self.text.marks or self.text.aside or self.operations)

    @property
    def marks(self) -> list[Mark]:
        return [] if self.missing else self.text.pending

    @property
    def chat_ids(self) -> set[str]:
        ids = {mark.chat_id for top in self.text.marks for mark in top.stack}
        for operation in self.operations:
            ids.add(operation.chat_id)
            for covered in operation.covered.values():
                ids |= TrackedFile(covered.text, covered.operations).chat_ids
        return ids

    @property
    def marks_json(self) -> bool:
        """For a notebook, whether the hunks lie in its JSON, as those of version 0.1.0 do."""
        return bool(self.text.marks and self.text.lines) and not cells.is_heading(
            self.text.lines[0]
        )

    def as_marked(self, document: Document) -> Document:
        """Return the document in the form in which its hunks were made."""
        return as_json(document) if document.encoding.notebook and self.marks_json else document

    def use_encoding_of(self, document: Document) -> None:
        """Read the hunks anew, if the same bytes are now read in another encoding.

        That happens when a file is opened or closed, as only the editor may know its encoding.
        """
        old, new = self.codec or document.encoding.codec, document.encoding.codec
        self.codec = new
        if old == new:
            return

        def recode(lines: list[str]) -> list[str]:
            return [
                one.encode(old, "surrogateescape").decode(new, "surrogateescape") for one in lines
            ]

        with contextlib.suppress(UnicodeError):
            present, lines = set(split_lines(document.text)), recode(self.text.lines)
            if len(present.intersection(lines)) >= len(present.intersection(self.text.lines)):
                marks = [mark.recoded(recode) for mark in self.text.marks]
                self.text = Marks(lines, marks, self.text.aside)

    def operations_in_effect(self, path: Path) -> list[Operation]:
        """Return the operations that are listed for review."""
        found: list[Operation] = []
        for operation in (one for one in self.operations if one.is_in_effect(path)):
            if operation.kind is ChangeKind.DELETE:
                # It hides earlier ones. Version 0.1.0 stored those here, and not in `covered`.
                found = [one for one in found if one.kind is ChangeKind.DELETE]
            found.append(operation)
        return found

    def take_operations(self) -> list[Operation]:
        """Remove and return the operations on the file that is here, not on an earlier one."""
        taken = [one for one in self.operations if one.kind is not ChangeKind.DELETE]
        self.operations = [one for one in self.operations if one.kind is ChangeKind.DELETE]
        return taken

    def uncover(self, covered: Covered) -> None:
        """Track again what was pending here before an operation that is now undone."""
        if covered.text.marks and not self.text.pending:
            self.text, self.created = covered.text, covered.created
        self.operations = sorted(self.operations + covered.operations, key=lambda o: o.entries[:1])

    async def follow(
        self,
        path: Path,
        document: Document | None,
        files: Files,
        git: StoredFiles,
        *,
        absorbs: bool,
        accepts_commits: bool,
    ) -> None:
        """Update the marks to the file's current text, and accept what has been committed.

        `absorbs` says that a command made the change, so it is no correction of the marks.
        """
        repository = Repository.around(path.parent)
        log_size, text = reflog.log_size(repository), document.text if document else ""
        self.missing, self.unsaved = document is None, bool(document and document.unsaved)
        head_moved = git_rewrote = False
        if repository:
            head_moved = log_size != self.git_log_size
            git_rewrote = head_moved and reflog.rewrote_files(repository, self.git_log_size)
            if not (git_rewrote or self.unsaved) and text != "".join(self.text.lines):
                git_rewrote = await git.was_checked_out(repository, path)
        await self._follow_operations(path, git_rewrote)
        if document:
            self.use_encoding_of(document)
        if git_rewrote:
            self.text.follow_git(text)
        elif document and absorbs:
            self.text.absorb(text)
        elif document or self.created:
            self.text.follow(text)
        self.text.revive()
        if not self.unsaved:
            self.text.adopt_formatting()
        if repository and head_moved and accepts_commits:
            await self._accept_committed_marks(
                await git.content(repository, "HEAD", path), path, files
            )
            if self.operations and await git.is_committed(repository, path):
                self._accept_operations(path, may_return=git_rewrote)
        self.git_log_size = log_size

    async def _follow_operations(self, path: Path, by_git: bool) -> None:
        # What Perch has done to the file since may have brought the old content back by chance.
        latest = [one for one in self.operations if not (one.undone or one.reverted)][-1:]
        has_later_changes = bool(self.created and self.text.pending)
        for one in self.operations:
            if one.witness and (by_git or one.undone or (one in latest and not has_later_changes)):
                one.check_witness(path, by_git=by_git)
        for operation in self.operations:
            if operation.undone and not self.missing and "." in operation.covered:
                self.uncover(operation.covered.pop("."))

    async def _accept_committed_marks(self, data: bytes | None, path: Path, files: Files) -> None:
        if data is not None and self.text.marks:
            self.created = []
            with contextlib.suppress(NotText):
                await to_thread.run_sync(
                    lambda: self.text.drop_committed(files.decode(path, data)[0])
                )

    def _accept_operations(self, path: Path, *, may_return: bool) -> None:
        # An operation that a stash undid may come back, so it is not taken as committed.
        undone = [one for one in self.operations if not one.is_in_effect(path)]
        self.operations = undone if may_return else []
        if self.missing:
            self.text.marks = []
