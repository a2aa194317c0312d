"""Records what each reject did, and undoes it.

The records are stored as JSON, so field names must not change and a new field needs a default.
"""

from pathlib import Path

import anyio
from attrs import Factory, define, evolve, frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.review.marks import Marks
from perch_lsp.review.operation import Operation
from perch_lsp.review.state import TrackedFile
from perch_lsp.review.tracker import Tracker
from perch_lsp.review.undoing.plan import describe_problems
from perch_lsp.review.undoing.undoer import Undoer
from perch_lsp.review.undoing.writer import Writer
from perch_lsp.workspace.text import count, split_lines

REJECT_TURN_ID = "0"  # under which rejects are journalled


@define
class SavedFile:
    """What was rejected at one path."""

    path: Path
    text: Marks = Factory(Marks)
    created: list[int] = Factory(list)
    operations: list[Operation] = Factory(list)


@frozen
class RejectRecord:
    chat_id: str
    written: list[int]  # the journal entries of what the reject wrote
    reverted: list[int]  # and of what it took back
    files: list[SavedFile]


@frozen
class RejectLog:
    _tracker: Tracker

    async def save(self, reject_id: str, record: RejectRecord) -> None:
        states, files, texts = self._tracker.states, [], {}
        for file in record.files:
            is_plain = split_lines(text := "".join(file.text.lines)) == file.text.lines
            if is_plain and text:
                texts[file.path] = text.encode(errors="surrogatepass")
            files.append(evolve(file, text=evolve(file.text, lines=[])) if is_plain else file)
        body = wire.dump(evolve(record, files=files))
        await states.store.save_reject(states.workspace, reject_id, body, texts)

    async def forget(self, reject_id: str) -> None:
        await self._tracker.states.store.forget_reject(reject_id)

    async def undo(self, undoer: Undoer, reject_id: str | None) -> tuple[str, str]:
        """Undo that reject, or the latest, wholly or not at all. Return its id and a summary."""
        tracker, states = self._tracker, self._tracker.states
        if (found := await states.store.find_reject(states.workspace, reject_id)) is None:
            raise UsageError("There is no reject to undo.")
        record = wire.load(found[1], RejectRecord)
        for file in (file for file in record.files if file.path in found[2]):
            file.text.lines = split_lines(found[2][file.path].decode(errors="surrogatepass"))
        entries = await undoer.journal.by_ids(record.written)
        named = {path for entry in entries for path in entry.paths}
        async with tracker.locked(tracker.around(named | {file.path for file in record.files})):
            writer = await undoer.plan(entries)
            if not writer.plan.problems:
                await writer.prepare(record.chat_id, REJECT_TURN_ID)
                with anyio.CancelScope(shield=True):
                    await writer.write()
                    await self._restore(record, writer)
            if problems := writer.plan.problems.values():
                reasons = describe_problems(problems, tracker.roots.show)
                raise PerchError(f"The reject can't be undone:\n{reasons}")
        await undoer.journal.mark_reverted(record.reverted, None)
        await self.forget(found[0])
        paths = [file.path for file in record.files if file.text.marks or file.operations]
        paths = paths or [file.path for file in record.files]
        where = count(len(paths), "file") if len(paths) > 1 else tracker.roots.show(paths[0])
        return found[0], f"Undid the reject. The changes in {where} are pending again."

    async def _restore(self, record: RejectRecord, writer: Writer) -> None:
        tracker = self._tracker
        states = (TrackedFile(file.text, file.operations) for file in record.files)
        await tracker.states.load_titles({chat for state in states for chat in state.chat_ids})
        for move in writer.moves:
            tracker.moved(move.source, move.destination, is_folder=move.is_folder)
        for file in record.files:
            for operation in file.operations:
                self._restore_operation(file.path, operation)
        await tracker.follow_written()
        for file in (file for file in record.files if file.text.marks):
            state, document = tracker.state_of(file.path), await tracker.files.read(file.path)
            marked = document and TrackedFile(file.text).as_marked(document)
            state.text.follow(marked.text if marked else "")
            state.text.restore(file.text)
            state.created, state.missing = file.created, document is None
            for mark in file.text.marks:
                tracker.add_correction(file.path, mark, "restored", mark.new)
            tracker.publish(file.path)

    def _restore_operation(self, path: Path, operation: Operation) -> None:
        tracker = self._tracker
        for place, one in operation.with_covered(path):  # the reject has uncovered some
            state = tracker.state_of(place)
            state.operations = [other for other in state.operations if other.id != one.id]
            tracker.add_operation_correction(place, one, "restored")
            tracker.alter(place)
            for inner, covered in one.covered_at(place):
                if covered.text.marks:
                    tracker.state_of(inner).text = Marks()
                    tracker.alter(inner)
                for mark in covered.text.marks:
                    tracker.add_correction(inner, mark, "restored", mark.new)
        operations = tracker.state_of(path).operations
        operations.append(operation)
        operations.sort(key=lambda one: one.entries[:1])
