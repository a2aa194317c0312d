"""Lists, accepts and rejects the changes that wait for the user's review."""

from collections.abc import Callable, Collection
from pathlib import Path

import anyio
from attrs import Factory, define, evolve

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.review.mark import Mark
from perch_lsp.review.operation import Operation
from perch_lsp.review.reject_log import RejectLog
from perch_lsp.review.rejecting import Rejecter
from perch_lsp.review.rejection import needs_decision
from perch_lsp.review.reverting import Reverter
from perch_lsp.review.state import TrackedFile
from perch_lsp.review.tracker import Tracker
from perch_lsp.review.undoing.plan import Problem, describe_problems
from perch_lsp.review.undoing.undoer import Undoer
from perch_lsp.review.watcher import Watcher
from perch_lsp.store.journal import Journal
from perch_lsp.types.pending import OnConflict, PendingFile, Rejected, Selection
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.text import NotText, printable

EVERYTHING = Selection()


class NotRejected(PerchError):
    """Some of the selected changes have stayed."""

    def __init__(self, reasons: str, rejected: Rejected | None, *, can_discard: bool) -> None:
        super().__init__(f"Not rejected:\n{reasons}")
        self.rejected = rejected  # the rest
        self.can_discard = can_discard  # some would go with `OnConflict.DISCARD`
        self.facts = {"canDiscard": can_discard}


@define(eq=False)
class Review:
    _tracker: Tracker
    _watcher: Watcher
    _journal: Journal
    _checkpoints: Checkpoints
    _on_reject: Callable[[Rejected], None]
    undoable: list[str] = Factory(list)  # the ids of this process's rejects
    _undoing: anyio.Lock = Factory(anyio.Lock)  # or two undos would both pick the latest reject

    def reverter(self, roots: Roots, chat_id: str, turn_id: str) -> Reverter:
        return Reverter(self._tracker, self._undoer(roots), chat_id, turn_id)

    def _undoer(self, roots: Roots | None = None) -> Undoer:
        if roots is None:  # any path: each change was allowed when it was made
            anchors = {Path(path.anchor) for path in [*self._tracker.tracked, Path.cwd()]}
            roots = Roots([*self._tracker.roots.approved, *map(Root, anchors)])
        return Undoer(self._tracker.files, self._journal, self._checkpoints, roots)

    def current(self, path: Path | None = None) -> list[PendingFile]:
        """Return the pending files as they were last seen, with the folders last."""
        published = self._tracker.published
        if path is not None:
            return [published[path]] if path in published else []
        return sorted(published.values(), key=lambda file: (file.count is not None, file.path))

    def has_pending_besides(self, path: Path) -> bool:
        return any(other != path for other in self._tracker.published)

    async def refresh(self) -> None:
        """Check the pending changes against the buffers, the disk and other processes."""
        await self._watcher.follow_renames()
        await self._tracker.refresh()

    async def listing(self, selection: Selection = EVERYTHING) -> list[PendingFile]:
        if selection.path is None:
            await self._tracker.running.catch_up(only_background=True)
        await self.refresh()
        narrowed = (
            evolve(
                file,
                hunks=[
                    h for h in file.hunks if selection.includes(h.hunk_id, h.chat_id, h.turn_id)
                ],
            )
            for file in self.current(selection.path)
        )
        return [file for file in narrowed if file.hunks]

    async def original(self, path: Path) -> str:
        """Return a file's text as it would be with all its hunks rejected."""
        await self.refresh()
        if (state := self._tracker.tracked.get(path)) is None:
            document = await self._tracker.files.read(path)
            return printable(document.text) if document else ""
        rewrites = [o for o in state.operations_in_effect(path) if o.witness and not o.count]
        if not rewrites:
            return printable(state.text.original())
        if (covered := rewrites[0].covered.get(".")) and covered.text.marks:
            return printable(covered.text.original())
        entry, contents = (
            (await self._journal.by_ids(rewrites[0].entries))[-1],
            self._undoer().contents,
        )
        await contents.load([entry])
        file = contents.file(entry, entry.before)
        try:
            return printable(self._tracker.files.decode(path, file.data)[0]) if file else ""
        except NotText:
            return ""

    async def _select_paths(self, selection: Selection) -> list[Path]:
        await self._tracker.running.catch_up()
        await self.refresh()
        # Skip files with no visible hunk: another window may have it in an unsaved buffer.
        published = self._tracker.published
        paths = (
            list(published) if selection.path is None else [*published.keys() & {selection.path}]
        )
        if selection.hunk_id is None:
            return paths
        for path in paths:
            if any(hunk.hunk_id == selection.hunk_id for hunk in published[path].hunks):
                return [path]
        raise UsageError("That hunk is no longer pending.")

    async def accept(self, selection: Selection = EVERYTHING) -> None:
        paths = await self._select_paths(selection)
        async with self._tracker.locked(paths):
            for path in paths:
                self._accept_in(path, selection)

    def _accept_in(self, path: Path, selection: Selection, *, only_undecided: bool = False) -> None:
        if (state := self._tracker.tracked.get(path)) is None:
            return
        marks = state.marks if only_undecided else []
        undecided = {m.id for m in marks if needs_decision(m, state.text.now(m))}

        def is_selected(one: Mark | Operation) -> bool:
            if only_undecided and not (one.caution or one.id in undecided):
                return False
            return selection.includes(one.id, one.chat_id, one.turn_id)

        if state.text.accept(is_selected, by_hunk=selection.hunk_id is not None or only_undecided):
            state.created = []  # a later reject must no longer delete the file
        visible = state.operations_in_effect(path)
        state.operations = [one for one in visible if not is_selected(one)]
        takes_all = evolve(selection, path=None) == EVERYTHING and not only_undecided
        if takes_all or (state.missing and not state.operations):
            state.text.marks, state.text.aside = [], []
        self._tracker.publish(path)

    async def reject(
        self,
        selection: Selection = EVERYTHING,
        feedback: str | None = None,
        on_conflict: OnConflict | None = None,
    ) -> Rejected | None:
        """Take the selected changes back. Those that must stay are named in a `NotRejected`."""
        paths, feedback = await self._select_paths(selection), (feedback or "").strip() or None
        rejected, problems = None, list[Problem]()
        while paths:
            log = RejectLog(self._tracker)
            rejecter = Rejecter(
                self._tracker, self._undoer(), log, selection, on_conflict, feedback
            )
            async with self._tracker.locked(self._affected(paths)):
                if on_conflict is OnConflict.KEEP:
                    for path in paths:
                        self._accept_in(path, selection, only_undecided=True)
                done = await rejecter.reject([p for p in paths if p in self._tracker.published])
                if on_conflict is OnConflict.KEEP:
                    self._keep_conflicts(rejecter, paths, selection)
            if done:
                self.undoable.append(done.reject_id)
                self._on_reject(done)
            rejected, problems, paths = (
                done or rejected,
                problems + rejecter.problems,
                rejecter.deferred,
            )
        if problems:
            raise self._not_rejected(problems, rejected)
        return rejected

    def _keep_conflicts(self, rejecter: Rejecter, paths: list[Path], selection: Selection) -> None:
        """Accept the changes whose conflicts have shown only in the plan."""
        conflicts = [problem.path for problem in rejecter.problems if problem.can_discard]
        for path in {place for one in conflicts for place in (one, *one.parents)}.intersection(
            paths
        ):
            self._accept_in(path, selection)
        rejecter.problems = [problem for problem in rejecter.problems if not problem.can_discard]

    def _affected(self, paths: Collection[Path]) -> set[Path]:
        named = set(paths)
        for path in paths:
            for top in self._tracker.tracked.get(path, TrackedFile()).operations:
                for place, operation in top.with_covered(path):
                    named.update((place, operation.source or place))
        return self._tracker.around(named)

    def _not_rejected(self, problems: list[Problem], rejected: Rejected | None) -> NotRejected:
        reasons = describe_problems(problems, self._tracker.roots.show)
        return NotRejected(reasons, rejected, can_discard=any(one.can_discard for one in problems))

    async def undo_reject(self, reject_id: str | None = None) -> str:
        """Undo that reject, or the workspace's latest. Return a summary."""
        async with self._undoing:
            await self._tracker.running.catch_up()
            await self.refresh()
            undone, summary = await RejectLog(self._tracker).undo(self._undoer(), reject_id)
        self.undoable = [other for other in self.undoable if other != undone]
        return summary
