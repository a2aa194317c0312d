"""Listing, accepting and rejecting what is pending."""

import functools
from pathlib import Path

from attrs import evolve

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.review import undoing
from perch_lsp.review.marks import Mark
from perch_lsp.review.reverting import Reverter
from perch_lsp.review.state import Operation
from perch_lsp.review.tracker import Tracker
from perch_lsp.store.journal import Journal, JournalEntry, Side
from perch_lsp.store.reviews import Correction
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.pending import PendingFile
from perch_lsp.workspace import sync
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.text import encode

_BY_REVIEW = "0"  # in the journal, in place of the turn of a rewind


class Review:
    def __init__(self, tracker: Tracker, journal: Journal, checkpoints: Checkpoints) -> None:
        self.tracker, self._files = tracker, tracker.files
        self._journal, self._checkpoints = journal, checkpoints

    def reverter(self, roots: Roots, chat_id: str, turn_id: str) -> Reverter:
        return Reverter(self.tracker, self._journal, self._checkpoints, roots, chat_id, turn_id)

    def current(self, path: Path | None = None) -> list[PendingFile]:
        """As of the last look, which is at most a pause in typing ago. It reads no file."""
        paths = sorted(self.tracker.tracked) if path is None else [path]
        return [file for file in map(self.tracker.describe, paths) if file.hunks]

    async def listing(self, path: Path | None = None) -> list[PendingFile]:
        await self.tracker.catch_up()
        return self.current(path)

    async def _chosen(self, path: Path | None, hunk_id: str | None) -> list[Path]:
        await self.tracker.catch_up()
        # Not what is out of sight here: another window may have it in an unsaved buffer.
        tracked = (other for other in self.tracker.tracked if path in (None, other))
        paths = [other for other in tracked if self.tracker.describe(other).hunks]
        if hunk_id is None:
            return paths
        for other in paths:
            if any(hunk.hunk_id == hunk_id for hunk in self.tracker.describe(other).hunks):
                return [other]
        raise UsageError("That hunk is no longer pending.")

    async def accept(self, path: Path | None = None, hunk_id: str | None = None) -> None:
        for chosen in await self._chosen(path, hunk_id):
            async with self._files.lock(chosen):
                if state := self.tracker.tracked.get(chosen):
                    text = state.text
                    if hunk_id is None or any(mark.id == hunk_id for mark in text.marks):
                        state.created = []  # part of it is the user's now
                    text.marks = [mark for mark in text.marks if hunk_id not in (None, mark.id)]
                    # What is hidden behind an accepted change can no longer be reached.
                    state.operations = [
                        o for o in state.standing(chosen) if hunk_id not in (None, o.id)
                    ]
                    if hunk_id is None or state.missing:
                        text.marks, text.aside = [], []
                    self.tracker.settle(chosen)
        await self.tracker.flush()

    async def reject(
        self, path: Path | None = None, hunk_id: str | None = None, feedback: str | None = None
    ) -> None:
        """Goes on past a file that can't be changed, and then says which those were."""
        problems: dict[Path, str] = {}
        done: set[str] = set()
        paths, feedback = await self._chosen(path, hunk_id), (feedback or "").strip() or None
        # Taking back a move or a deletion can bring earlier hunks into view.
        while paths:
            before = len(done)
            for chosen in paths:
                try:
                    await self._reject_in(chosen, hunk_id, feedback, done)
                except (PerchError, OSError) as error:
                    problems[chosen] = str(error)
            again = hunk_id is None and len(done) > before
            paths = (
                [p for p in await self._chosen(path, None) if p not in problems] if again else []
            )
        await self.tracker.flush()
        if problems:
            named = (f"{self.tracker.roots.show(p)}: {why}" for p, why in problems.items())
            raise PerchError(f"Not rejected: {' '.join(named)}")

    async def _reject_in(
        self, path: Path, hunk_id: str | None, feedback: str | None, done: set[str]
    ) -> None:
        def is_meant(one: Mark | Operation) -> bool:
            return hunk_id in (None, one.id) and one.id not in done

        async with self._files.lock(path):
            await self.tracker.follow_locked(path)
            state = self.tracker.tracked.get(path)
            if state and (marks := list(filter(is_meant, state.marks))):
                await self._reject_marks(path, marks, feedback)
                done.update(mark.id for mark in marks)
        state = self.tracker.tracked.get(path)
        for operation in reversed(list(filter(is_meant, state.standing(path)))) if state else ():
            await self._reject_operation(path, operation, feedback)
            done.add(operation.id)

    async def _reject_marks(self, path: Path, marks: list[Mark], feedback: str | None) -> None:
        state, document = self.tracker.tracked[path], await self._files.read(path)
        if document is None:
            raise PerchError("The file has gone.")
        sync.refuse_unsafe(document, path.name)
        state.text.follow(document.text)
        state.text.forget_texts()
        after = state.text.without(marks)
        remains = {mark.id: state.text.rejection(mark).new for mark in marks}
        shown = [state.text.snapshot(mark) for mark in marks]
        change = Change(ChangeKind.EDIT, path, document, after, hunks.between(document.text, after))
        side = functools.partial(Side, mode=undoing.PLAIN_MODE)
        old, new = (
            side(encode(text, document.encoding, path.name)) for text in (document.text, after)
        )
        entry = JournalEntry(ChangeKind.EDIT, path, old, new, by_rewind=True)
        ids = await self._journal.record(marks[0].chat_id, _BY_REVIEW, [entry])
        is_over = bool(state.created) and not after
        if change.hunks and (document.unsaved or not is_over):
            await self._files.apply(change)
            now = await self._files.read(
                path
            )  # where Perch can't save, the file was empty all along
            is_over &= now is not None and not now.unsaved and not now.text
        if is_over:
            await self._files.apply(Change(ChangeKind.DELETE, path, members=[path]))
            await self._remove_made_folders(marks[0], state.created, path)
        await self._journal.settle(ids, "applied")
        await self.tracker.follow_locked(path, by_user=False)
        for mark in marks:
            mark.reported = list(remains[mark.id])
            self.tracker.correct(path, mark, "rejected", mark.reported, feedback)
        # They stay out of sight, to return if the user undoes this.
        hidden = {mark.id for mark in state.text.marks if state.text.now(mark) == mark.old}
        state.text.marks = [m for m in state.text.marks if m.id in hidden or m.id not in remains]
        changed = (one for one in shown if one.shown != one.mark.reported)
        state.text.put_aside([one for one in changed if one.mark.id not in hidden])
        self.tracker.settle(path)

    async def _remove_made_folders(self, mark: Mark, entries: list[int], path: Path) -> None:
        made = [
            e.path
            for e in await self._journal.by_ids(mark.chat_id, entries)
            if e.path in path.parents
        ]
        if made:
            undoing.remove_empty_folders(path.parent, made[-1].parent)

    async def _reject_operation(
        self, path: Path, operation: Operation, feedback: str | None
    ) -> None:
        places = [Root(Path(path.anchor))]  # it was allowed then, and it is the user who asks now
        roots = evolve(self.tracker.roots, approved=[*self.tracker.roots.approved, *places])
        reverter = self.reverter(roots, operation.chat_id, _BY_REVIEW)
        entries = await self._journal.by_ids(operation.chat_id, operation.entries)
        await reverter.revert([operation.as_renamed(entry) for entry in entries])
        if conflicts := reverter.outcome.conflicts:
            raise PerchError(" ".join(f"{p.name} stays, as {why}." for p, why in conflicts.items()))
        if state := self.tracker.tracked.get(path):
            state.operations = [other for other in state.operations if other is not operation]
            self.tracker.settle(path)
        what = "creation" if operation.kind is ChangeKind.COPY else operation.kind.value
        who = (operation.id, operation.chat_id, operation.turn_id)
        self.tracker.note(
            Correction(*who, "rejected", roots.show(path), new=what, feedback=feedback)
        )
