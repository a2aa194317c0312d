"""Reverts the journal entries of some turns, and keeps whatever the user has done since."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp.review.tracker import Tracker
from perch_lsp.review.undoing.plan import Problem
from perch_lsp.review.undoing.undoer import Undoer
from perch_lsp.review.undoing.writer import Writer
from perch_lsp.store.journal import JournalEntry


@define
class RevertOutcome:
    reverted: list[Path] = Factory(list)
    unsaved: list[Path] = Factory(list)  # reverted in a buffer that holds the user's unsaved text
    conflicts: dict[Path, Problem] = Factory(dict)  # not wholly reverted


@define
class Reverter:
    """Reverts journal entries, and journals that under `turn_id` so that it can be undone too."""

    _tracker: Tracker
    _undoer: Undoer
    _chat_id: str
    _turn_id: str
    # Asks whether the later changes in these conflicts are to go too.
    should_discard: Callable[[list[Problem]], Awaitable[bool]] | None = None
    outcome: RevertOutcome = Factory(RevertOutcome)

    async def revert(self, entries: Sequence[JournalEntry]) -> None:
        """Revert `entries`, which are newest first, and record the result in `outcome`."""
        await self._tracker.running.catch_up()
        await self._tracker.refresh()
        # Under an unsaved buffer, commands have changed the disk, and tools the buffer.
        paths = {entry.path for entry in entries if entry.root}
        parted = {path for path in paths if await self._tracker.files.is_in_conflict(path)}
        on_disk = [entry for entry in entries if entry.root and entry.path in parted]
        ids = {entry.id for entry in on_disk}
        await self._revert([entry for entry in entries if entry.id not in ids])
        if on_disk:
            await self._revert(on_disk)

    async def _revert(self, entries: Sequence[JournalEntry]) -> None:
        named = {path for entry in entries for path in entry.paths}
        async with self._tracker.locked(self._tracker.around(named)):
            writer = await self._undoer.plan(entries)
            conflicts = [one for one in writer.plan.problems.values() if one.can_discard]
            if not (conflicts and self.should_discard):
                await self._write(writer, entries)
                return
        discards = await self.should_discard(conflicts)
        async with self._tracker.locked(self._tracker.around(named)):
            await self._write(await self._undoer.plan(entries, discards=discards), entries)

    async def _write(self, writer: Writer, entries: Sequence[JournalEntry]) -> None:
        await writer.prepare(self._chat_id, self._turn_id)
        try:
            await writer.write()
        finally:
            problems = writer.plan.problems
            conflicts = {problem.path: problem for problem in reversed(problems.values())}
            self.outcome.reverted += [path for path in writer.changed if path not in conflicts]
            self.outcome.unsaved += writer.unsaved
            self.outcome.conflicts |= conflicts
            done = [entry.id for entry in entries if entry.id not in problems]
            with anyio.CancelScope(shield=True):
                await self._undoer.journal.mark_reverted(done, self._turn_id)
                for path, operation in self._tracker.follow_undone(done, writer.moves):
                    operation.reverted = True
                    self._tracker.alter(path)
                await self._tracker.files.reload_changed()
                await self._tracker.follow_written()

    async def reinstate(self, turn_id: str) -> None:
        """Note that the rewind of that turn has been undone, so the changes stand again."""
        tracker, journal = self._tracker, self._undoer.journal
        ids = set(await journal.reverted_by(self._chat_id, turn_id))
        await journal.mark_reverted(list(ids), None)
        paths = [
            p for p, state in tracker.tracked.items() if any(o.reverted for o in state.operations)
        ]
        async with tracker.locked(paths):
            for path in paths:
                for operation in tracker.state_of(path).operations:
                    operation.reverted &= ids.isdisjoint(operation.entries)
                tracker.publish(path)
