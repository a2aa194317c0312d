"""Rejects pending hunks and operations, with one plan for all of them."""

import contextlib
import copy
import math
from collections.abc import Collection, Sequence
from pathlib import Path

import anyio
from attrs import Factory, define, evolve

from perch_lsp.errors import PerchError
from perch_lsp.review.mark import Mark, new_id
from perch_lsp.review.marks import Marks
from perch_lsp.review.operation import Covered, Operation
from perch_lsp.review.reject_log import REJECT_TURN_ID, RejectLog, RejectRecord, SavedFile
from perch_lsp.review.rejection import Rejection, conflicts, needs_decision
from perch_lsp.review.state import TrackedFile
from perch_lsp.review.tracker import Tracker
from perch_lsp.review.undoing.files import PLAIN_MODE
from perch_lsp.review.undoing.plan import Problem
from perch_lsp.review.undoing.undoer import Undoer
from perch_lsp.review.undoing.writer import Writer
from perch_lsp.store.journal import JournalEntry, Side
from perch_lsp.types.changes import ChangeKind, Encoding
from perch_lsp.types.pending import OnConflict, Rejected, Selection
from perch_lsp.workspace.text import count, encode

_VERSIONS = 30  # of a notebook, which are searched for the outputs of removed cells


@define(eq=False)
class _Text:
    """The hunks to reject in one text."""

    path: Path
    marks: list[Mark]
    result: Marks
    entry: JournalEntry
    created: list[int]  # the entries that made the file, if it is to go
    covered: Covered | None = None  # where they are kept, if an operation has removed the text


@define(eq=False)
class Rejecter:
    """Makes one reject. The caller holds the locks of the paths."""

    _tracker: Tracker
    _undoer: Undoer
    _log: RejectLog
    _selection: Selection
    _on_conflict: OnConflict | None
    _feedback: str | None
    problems: list[Problem] = Factory(list)
    # Files with changes in both the buffer and the disk. The disk's need a reject of their own.
    deferred: list[Path] = Factory(list)
    _texts: list[_Text] = Factory(list)
    _operations: list[tuple[Path, Operation]] = Factory(list)  # with those that they cover
    _entries: list[tuple[float, JournalEntry]] = Factory(list)  # each with its place in time
    _left: list[JournalEntry] = Factory(list)
    _saved: dict[Path, SavedFile] = Factory(dict)

    async def reject(self, paths: Sequence[Path]) -> Rejected | None:
        """Reject what is selected at those paths. Return what was done, if anything."""
        for path, selection in self._with_contents_of_creations(paths).items():
            try:
                await self._select_marks(path, selection)
            except (PerchError, OSError) as error:
                self.problems.append(Problem.of(path, error))
            has_both = path in self._saved and self._tracker.tracked[path].operations
            if has_both and await self._tracker.files.is_in_conflict(path):
                self.deferred.append(path)
            else:
                self._select_operations(path, selection)
        await self._load_operations()
        if not self._entries:
            return None
        entries = [entry for _, entry in sorted(self._entries, key=lambda pair: -pair[0])]
        discards = self._on_conflict is OnConflict.DISCARD
        left = [] if discards else [*self._left, *await self._pending_deletions(entries)]
        writer = await self._undoer.plan(entries, left, discards=discards)
        owner = (self._texts[0].marks[0] if self._texts else self._operations[0][1]).chat_id
        written = await writer.prepare(owner, REJECT_TURN_ID)
        reverted = [entry.id for entry in entries if entry.id > 0]
        record = RejectRecord(owner, written, reverted, list(self._saved.values()))
        await self._log.save(reject_id := new_id(), record)  # before, in case Perch is killed
        try:
            await writer.write()
        finally:
            with anyio.CancelScope(shield=True):
                text = await self._settle(writer, entries)
                if not (text or writer.changed):
                    await self._log.forget(reject_id)
                elif failed := writer.plan.problems.keys():
                    await self._log.save(reject_id, self._without(record, failed))
        return (
            Rejected(reject_id, text or "Rejected some of the changes.")
            if text or writer.changed
            else None
        )

    def _without(self, record: RejectRecord, failed: Collection[int]) -> RejectRecord:
        """Leave out of the record what has stayed pending, or an undo would list it again."""
        stayed = {text.path for text in self._texts if text.entry.id in failed and not text.covered}
        files = [
            evolve(
                file,
                text=Marks() if file.path in stayed else file.text,
                operations=[o for o in file.operations if not any(k in failed for k in o.entries)],
            )
            for file in record.files
        ]
        return evolve(record, files=files)

    # Selecting

    def _with_contents_of_creations(self, paths: Sequence[Path]) -> dict[Path, Selection]:
        """Select all later changes too, in a file or a folder whose creation is rejected."""
        selections = dict.fromkeys(paths, self._selection)
        for path in paths:
            for one in self._tracker.tracked[path].operations_in_effect(path):
                is_rejected = _includes(self._selection, one) and (self._forces or not one.caution)
                if one.kind is ChangeKind.COPY and is_rejected:
                    inside = self._tracker.under(path) if one.count else [path]
                    selections |= dict.fromkeys(inside, Selection())
        return selections

    @property
    def _forces(self) -> bool:
        return self._on_conflict in (OnConflict.DISCARD, OnConflict.MERGE)

    def _saved_file(self, path: Path) -> SavedFile:
        return self._saved.setdefault(path, SavedFile(path))

    def _select_operations(self, path: Path, selection: Selection) -> None:
        state = self._tracker.tracked[path]
        for operation in state.operations_in_effect(path):
            if _includes(selection, operation) and self._take(path, operation, selection):
                self._saved_file(path).operations.append(copy.deepcopy(operation))

    def _take(self, path: Path, operation: Operation, selection: Selection) -> bool:
        if operation.caution and not self._forces:
            self.problems.append(_doubt(path, operation.caution))
            return False
        self._operations.append((path, operation))
        for place, covered in operation.covered_at(path):
            for earlier in covered.operations:
                if _includes(selection, earlier) and not (earlier.undone or earlier.reverted):
                    self._take(place, earlier, selection)
        return True

    async def _select_marks(self, path: Path, selection: Selection) -> None:
        state = self._tracker.tracked[path]
        if not any(_includes(selection, one) for top in state.marks for one in top.stack):
            return
        if (document := await self._tracker.files.read(path)) is None:
            raise PerchError("it has gone")
        if document.unsafe:
            raise PerchError(f"saving its buffer would damage it, as {document.unsafe}")
        document = state.as_marked(document)
        state.text.follow(document.text)
        encoding = document.encoding
        if encoding.notebook:  # a cell that comes back gets its outputs from an earlier version
            encoding = evolve(encoding, notebook=encoding.notebook + await self._versions(path))
        if found := self._text(path, state.text, state.created, encoding, selection):
            self._add(found, math.inf)
            saved = self._saved_file(path)
            saved.text = Marks(state.text.lines, [evolve(mark) for mark in found.marks])
            saved.created = state.created

    async def _versions(self, path: Path) -> tuple[str, ...]:
        """Return a notebook's JSON from before each of Perch's latest changes to it."""
        contents, entries = (
            self._undoer.contents,
            await self._undoer.journal.latest(path, _VERSIONS),
        )
        await contents.load(entries)
        found: tuple[str, ...] = ()
        for entry in entries:
            with contextlib.suppress(PerchError):
                if file := contents.file(entry, entry.before):
                    found += self._tracker.files.decode(path, file.data)[1].notebook
        return found

    def _text(
        self, path: Path, text: Marks, created: list[int], encoding: Encoding, selection: Selection
    ) -> _Text | None:
        scope = evolve(selection, hunk_id=None)

        def is_wanted(mark: Mark, now: list[str]) -> bool:  # of those beneath a selected one
            is_forced = self._forces and selection.hunk_id is None
            return _includes(scope, mark) and (is_forced or not needs_decision(mark, now))

        marks = []
        for mark in text.pending:
            if _includes(selection, mark):
                marks += [mark] if self._forces or not needs_decision(mark, text.now(mark)) else []
            elif not selection.hunk_id and any(_includes(scope, one) for one in mark.stack):
                reason = "a later turn has changed it again, so reject that first"
                self.problems.append(Problem(path, reason, (mark.start + 1,)))
        result = text.rejected(marks, Rejection(is_wanted, self._on_conflict is OnConflict.DISCARD))
        self._note_undecided(path, result, selection)
        if not marks:
            return None
        now, then = (
            Side(encode("".join(t.lines), encoding, path.name), PLAIN_MODE) for t in (text, result)
        )
        before = None if created and not result.lines else then
        entry = JournalEntry(ChangeKind.EDIT, path, before, now, id=-1 - len(self._texts))
        return _Text(path, marks, result, entry, created=[] if before else created)

    def _add(self, text: _Text, moment: float) -> None:
        self._texts.append(text)
        self._entries.append((moment, text.entry))

    def _note_undecided(self, path: Path, text: Marks, selection: Selection) -> None:
        for mark in text.pending:
            now = text.now(mark)
            if not _includes(selection, mark) or not needs_decision(mark, now):
                continue
            lines = tuple(mark.start + line + 1 for line in conflicts(mark, now))
            problem = Problem(path, "you have changed it there since", lines, can_discard=True)
            self.problems.append(problem if lines else _doubt(path, mark.caution, mark.start + 1))
            old, new = (
                Side("".join(side).encode(errors="replace"), PLAIN_MODE) for side in (mark.old, now)
            )
            self._left.append(JournalEntry(ChangeKind.EDIT, path, old, new))

    async def _load_operations(self) -> None:
        """Add the operations' entries, the hunks that they cover, and the files' new folders."""
        journal, contents = self._undoer.journal, self._undoer.contents
        owners = {key: one for _, one in self._operations for key in one.entries}
        entries = [owners[e.id].as_renamed(e) for e in await journal.by_ids(list(owners))]
        self._entries += [(entry.id, entry) for entry in entries]
        await contents.load(entries)
        by_path = {(owners[entry.id].id, entry.path): entry for entry in entries}
        for path, operation in self._operations:
            for place, covered in operation.covered_at(path):
                entry = by_path.get((operation.id, place))
                if covered.text.marks and entry:
                    self._select_covered(entry, covered, operation.entries[0] - 0.5)
        makers = {key: text for text in self._texts for key in text.created if key not in owners}
        for entry in await journal.by_ids(list(makers)) if makers else ():
            if entry.kind is ChangeKind.MKDIR:
                self._entries.append((entry.id, entry))
            else:
                makers[entry.id].entry = evolve(makers[entry.id].entry, root=entry.root)
        current = {text.entry.id: text.entry for text in self._texts}
        self._entries = [(at, current.get(entry.id, entry)) for at, entry in self._entries]

    def _select_covered(self, entry: JournalEntry, covered: Covered, moment: float) -> None:
        try:
            file = self._undoer.contents.file(entry, entry.before)
            encoding = self._tracker.files.decode(entry.path, file.data)[1] if file else Encoding()
            if TrackedFile(covered.text).marks_json:
                encoding = evolve(encoding, notebook=())
            found = self._text(entry.path, covered.text, covered.created, encoding, self._selection)
        except PerchError:
            return  # the operation's own entry reports it
        if found:
            found.covered = covered
            self._add(found, moment)

    async def _pending_deletions(self, entries: list[JournalEntry]) -> list[JournalEntry]:
        """Return the deletions that stay pending. Whole folders count only if a file is to go."""
        removes_files = not all(entry.before or entry.destination for entry in entries)
        chosen = {operation.id for _, operation in self._operations}
        ids = [
            key
            for path, state in self._tracker.tracked.items()
            for one in state.operations
            if one.kind is ChangeKind.DELETE and one.id not in chosen and one.is_in_effect(path)
            if removes_files or not one.count
            for key in one.entries
        ]
        return await self._undoer.journal.by_ids(ids) if ids else []

    # Updating the review

    async def _settle(self, writer: Writer, entries: list[JournalEntry]) -> str | None:
        """Bring the review up to what has been written, and return a summary of that."""
        tracker, failed = self._tracker, writer.plan.problems
        self.problems += failed.values()
        done = [entry.id for entry in entries if entry.id > 0 and entry.id not in failed]
        await self._undoer.journal.mark_reverted(done, REJECT_TURN_ID)
        texts = [text for text in self._texts if text.entry.id not in failed]
        for text in texts:
            self._settle_text(text)
        # Where the hunks have stayed, another reject would only defer the same file again.
        self.deferred = [text.path for text in texts if text.path in self.deferred]
        operations = tracker.follow_undone(done, writer.moves)
        for path, operation in operations:
            state = tracker.state_of(path)
            state.operations = [one for one in state.operations if one.id != operation.id]
            tracker.add_operation_correction(path, operation, "rejected", self._feedback)
            tracker.alter(path)
        await tracker.files.reload_changed()
        await tracker.follow_written()
        listed = [text for text in texts if text.covered is None]
        whole = [path for path, _ in operations if path in self._saved]
        paths = {*whole, *(text.path for text in listed)}
        if not paths:
            return None
        changes = count(len(whole) + sum(len(text.marks) for text in listed), "change")
        where = count(len(paths), "file") if len(paths) > 1 else tracker.roots.show(paths.pop())
        return f"Rejected {changes} in {where}."

    def _settle_text(self, text: _Text) -> None:
        tracker, result = self._tracker, text.result
        holder = text.covered or tracker.tracked[text.path]
        commands = set[str | None]()
        for mark in text.marks:
            if mark.command is None or mark.command not in commands:  # a formatter makes many
                commands.add(mark.command)
                remaining = result.remainder(mark)
                tracker.add_correction(text.path, mark, "rejected", remaining, self._feedback)
        if text.path not in tracker.files.documents.buffers():  # so no editor can undo this
            ids = {mark.id for mark in text.marks}
            result.marks = [m for m in result.marks if m.id not in ids or result.now(m) != m.old]
            result.aside = [one for one in result.aside if one.mark.id not in ids]
        holder.text = result
        if result.lines and not result.pending:
            holder.created = []
        tracker.alter(text.path)


def _includes(selection: Selection, one: Mark | Operation) -> bool:
    return selection.includes(one.id, one.chat_id, one.turn_id)


def _doubt(path: Path, caution: str | None, *lines: int) -> Problem:
    return Problem(path, f"it may not be Perch's, as {caution}", lines, can_discard=True)
