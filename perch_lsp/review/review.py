"""Lists, accepts and rejects the changes that wait for the user's review."""

from pathlib import Path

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

_REJECT_TURN_ID = "0"  # the turn id under which rejects are journalled


class Review:
    """Accepts and rejects pending hunks: one by its id, those of one path, or all of them."""

    def __init__(self, tracker: Tracker, journal: Journal, checkpoints: Checkpoints) -> None:
        self.tracker, self._files = tracker, tracker.files
        self._journal, self._checkpoints = journal, checkpoints

    def reverter(self, roots: Roots, chat_id: str, turn_id: str) -> Reverter:
        return Reverter(self.tracker, self._journal, self._checkpoints, roots, chat_id, turn_id)

    def current(self, path: Path | None = None) -> list[PendingFile]:
        """Return the pending files as the tracker last saw them, without reading any file."""
        paths = sorted(self.tracker.tracked) if path is None else [path]
        return [file for file in map(self.tracker.describe, paths) if file.hunks]

    def has_pending_besides(self, path: Path) -> bool:
        return any(self.current(other) for other in self.tracker.tracked if other != path)

    async def listing(self, path: Path | None = None) -> list[PendingFile]:
        """Return the pending files, after checking them against the buffers and the disk."""
        await self.tracker.refresh()
        return self.current(path)

    async def _select_paths(self, path: Path | None, hunk_id: str | None) -> list[Path]:
        await self.tracker.refresh()
        # Skip files with no visible hunk: another window may have it in an unsaved buffer.
        paths = [p for p in self.tracker.tracked if path in (None, p) and self.current(p)]
        if hunk_id is None:
            return paths
        for other in paths:
            if any(hunk.hunk_id == hunk_id for hunk in self.tracker.describe(other).hunks):
                return [other]
        raise UsageError("That hunk is no longer pending.")

    async def accept(self, path: Path | None = None, hunk_id: str | None = None) -> None:
        for chosen in await self._select_paths(path, hunk_id):
            async with self._files.lock(chosen):
                if state := self.tracker.tracked.get(chosen):
                    text = state.text
                    if hunk_id is None or any(mark.id == hunk_id for mark in text.marks):
                        state.created = []  # a later reject must no longer delete the file
                    text.marks = [mark for mark in text.marks if hunk_id not in (None, mark.id)]
                    # Also drop operations that this change covered, as no reject can uncover them.
                    visible = state.operations_in_effect(chosen)
                    state.operations = [one for one in visible if hunk_id not in (None, one.id)]
                    if hunk_id is None or state.missing:
                        text.marks, text.aside = [], []
                    self.tracker.publish(chosen)
        await self.tracker.flush()

    async def reject(
        self, path: Path | None = None, hunk_id: str | None = None, feedback: str | None = None
    ) -> None:
        """Undo the selected changes. Files that fail are skipped, and then named in one error."""
        problems: dict[Path, str] = {}
        done: set[str] = set()
        paths, feedback = await self._select_paths(path, hunk_id), (feedback or "").strip() or None
        # Undoing a move or a deletion can uncover earlier hunks, so repeat until none is left.
        while paths:
            before = len(done)
            for chosen in paths:
                try:
                    await self._reject_in(chosen, hunk_id, feedback, done)
                except (PerchError, OSError) as error:
                    problems[chosen] = str(error)
            if hunk_id is not None or len(done) == before:
                break
            paths = [p for p in await self._select_paths(path, None) if p not in problems]
        await self.tracker.flush()
        if problems:
            named = (f"{self.tracker.roots.show(p)}: {why}" for p, why in problems.items())
            raise PerchError(f"Not rejected: {' '.join(named)}")

    async def _reject_in(
        self, path: Path, hunk_id: str | None, feedback: str | None, done: set[str]
    ) -> None:
        def is_selected(one: Mark | Operation) -> bool:
            return hunk_id in (None, one.id) and one.id not in done

        async with self._files.lock(path):
            await self.tracker.follow_locked(path)
            state = self.tracker.tracked.get(path)
            if state and (marks := list(filter(is_selected, state.marks))):
                await self._reject_marks(path, marks, feedback)
                done.update(mark.id for mark in marks)
        state = self.tracker.tracked.get(path)
        operations = state.operations_in_effect(path) if state else []
        for operation in reversed(list(filter(is_selected, operations))):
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
        remaining = {mark.id: state.text.rejection(mark).new for mark in marks}
        snapshots = [state.text.snapshot(mark) for mark in marks]
        change = Change(ChangeKind.EDIT, path, document, after, hunks.between(document.text, after))
        old = Side(encode(document.text, document.encoding, path.name), undoing.PLAIN_MODE)
        new = Side(encode(after, document.encoding, path.name), undoing.PLAIN_MODE)
        entry = JournalEntry(ChangeKind.EDIT, path, old, new, by_rewind=True)
        ids = await self._journal.record(marks[0].chat_id, _REJECT_TURN_ID, [entry])
        should_delete = bool(state.created) and not after
        if change.hunks and (document.unsaved or not should_delete):
            await self._files.apply(change)
            # In an editor where Perch can't save, the new file has been empty on disk all along.
            now = await self._files.read(path)
            should_delete &= now is not None and not now.unsaved and not now.text
        if should_delete:
            await self._files.apply(Change(ChangeKind.DELETE, path, members=[path]))
            await self._remove_created_folders(marks[0], state.created, path)
        await self._journal.settle(ids, "applied")
        await self.tracker.follow_locked(path, by_user=False)
        for mark in marks:
            mark.reported = list(remaining[mark.id])
            self.tracker.add_correction(path, mark, "rejected", mark.reported, feedback)
        # Keep the rejected marks, hidden or set aside, so that an editor undo restores them.
        hidden = {mark.id for mark in state.text.marks if state.text.now(mark) == mark.old}
        state.text.marks = [m for m in state.text.marks if m.id in hidden or m.id not in remaining]
        changed = (one for one in snapshots if one.shown != one.mark.reported)
        state.text.put_aside([one for one in changed if one.mark.id not in hidden])
        self.tracker.publish(path)

    async def _remove_created_folders(self, mark: Mark, ids: list[int], path: Path) -> None:
        entries = await self._journal.by_ids(mark.chat_id, ids)
        if created := [entry.path for entry in entries if entry.path in path.parents]:
            undoing.remove_empty_folders(path.parent, created[-1].parent)

    async def _reject_operation(
        self, path: Path, operation: Operation, feedback: str | None
    ) -> None:
        # Allow any path: the operation was allowed when it was made, and the user asks for this.
        roots = Roots([*self.tracker.roots.approved, Root(Path(path.anchor))])
        reverter = self.reverter(roots, operation.chat_id, _REJECT_TURN_ID)
        entries = await self._journal.by_ids(operation.chat_id, operation.entries)
        await reverter.revert([operation.as_renamed(entry) for entry in entries])
        if conflicts := reverter.outcome.conflicts:
            raise PerchError(" ".join(f"{p.name} stays, as {why}." for p, why in conflicts.items()))
        if state := self.tracker.tracked.get(path):
            state.operations = [other for other in state.operations if other is not operation]
            self.tracker.publish(path)
        what = "creation" if operation.kind is ChangeKind.COPY else operation.kind.value
        who = (operation.id, operation.chat_id, operation.turn_id)
        correction = Correction(*who, "rejected", roots.show(path), new=what, feedback=feedback)
        self.tracker.queue_correction(correction)
