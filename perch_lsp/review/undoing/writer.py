"""Carries out a plan: moves first, then what restores text, and last what removes it."""

import contextlib
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import Factory, define, evolve

from perch_lsp.errors import PerchError
from perch_lsp.review.undoing import files as exact
from perch_lsp.review.undoing.files import File
from perch_lsp.review.undoing.only_copy import Missing, endangered
from perch_lsp.review.undoing.plan import Plan, Problem
from perch_lsp.review.undoing.tree import Move, Slot
from perch_lsp.store.journal import Journal, JournalEntry, kind_of
from perch_lsp.types.changes import Change, ChangeKind, Document
from perch_lsp.types.frontend import ChangedMeanwhile
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff import units
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.text import NotText, endings_differ

_ATTEMPTS = 20  # at an edit, while the user types
_BATCH = 200  # removals between two chances to cancel

Step = Move | Slot


@define(eq=False)
class Writer:
    """Writes a plan, by `prepare` and then `write`. A failed step joins the plan's problems."""

    plan: Plan
    _files: Files
    _journal: Journal
    changed: list[Path] = Factory(list)
    unsaved: list[Path] = Factory(list)  # changed in a buffer that holds the user's unsaved text
    _steps: dict[Step, int] = Factory(dict)  # in order, each with the id of its journal entry
    _done: set[Step] = Factory(set)
    _missing: list[Missing] = Factory(list)  # what failed steps should have restored
    _stuck: set[Path] = Factory(set)  # the paths of failed steps

    @property
    def moves(self) -> list[Move]:
        """The moves that have been taken back, in order."""
        return [move for move in self.plan.tree.moves if move.entry not in self.plan.problems]

    async def prepare(self, chat_id: str, turn_id: str) -> list[int]:
        """Journal all steps under that turn, so that they can be undone, and return the ids."""
        tree = self.plan.tree
        slots = sorted(
            (slot for slot in tree.slots.values() if slot.wanted != slot.now), key=_order
        )
        steps = [*tree.rearrangements, *slots]
        ids = await self._journal.record(chat_id, turn_id, list(map(_entry, steps)))
        self._steps = dict(zip(steps, ids, strict=True))
        return ids

    async def write(self) -> None:
        """Make the steps. Only the last removals can be cancelled, as all else is back by then."""
        steps, first = list(self._steps), len(self.plan.tree.rearrangements)
        removals = [s for s in steps[first:] if isinstance(s, Slot) and s.wanted is None]
        try:
            with anyio.CancelScope(shield=True):
                await self._make(steps[: len(steps) - len(removals)])
            for start in range(0, len(removals), _BATCH):
                await anyio.lowlevel.checkpoint()
                with anyio.CancelScope(shield=True):
                    await self._make(removals[start : start + _BATCH])
        finally:
            with anyio.CancelScope(shield=True):
                await self._settle()

    async def _settle(self) -> None:
        undone = [step for step in self._steps if step not in self._done]
        for step in undone:
            self._fail(step, Problem(_path(step), "Perch was stopped before it got there"))
        await self._journal.settle([self._steps[step] for step in self._done], "applied")
        if undone:
            await self._journal.settle([self._steps[step] for step in undone], "failed")

    async def _make(self, steps: Sequence[Step]) -> None:
        """Make the steps in order. Those that need no editor go to a worker thread together."""
        closed: list[Step] = []
        for step in steps:
            if not self._is_open(step):
                closed.append(step)
                continue
            await to_thread.run_sync(self._make_on_disk, closed)
            closed = []
            with self._attempting(step):
                self._check(step)
                await self._make_in_editor(step)
        await to_thread.run_sync(self._make_on_disk, closed)

    def _is_open(self, step: Step) -> bool:
        if isinstance(step, Slot):
            return step.document is not None
        return any(path.is_relative_to(step.source) for path in self._files.documents.buffers())

    def _make_on_disk(self, steps: Sequence[Step]) -> None:
        for step in steps:
            with self._attempting(step):
                self._check(step)
                if isinstance(step, Move):
                    disk.apply(_move(step))
                elif step.wanted is None and step.now and step.now.is_folder:
                    with contextlib.suppress(OSError):  # it stays if someone has put a file in it
                        step.path.rmdir()
                elif not (step.wanted and step.wanted.is_folder and step.path.is_dir()):
                    exact.write_file(step.path, step.wanted, step.on_disk)

    def _check(self, step: Step) -> None:
        """Raise if the step relies on one that has failed."""
        if not self._stuck:
            return
        paths = [step.source, step.destination] if isinstance(step, Move) else [step.path]
        if any(place in self._stuck for path in paths for place in (path, *path.parents)):
            raise PerchError("an earlier step for it has failed")
        if isinstance(step, Slot) and (found := next(endangered([step], self._missing), None)):
            raise PerchError(f"it has the only copy of text that was in {found[1].path.name}")

    @contextlib.contextmanager
    def _attempting(self, step: Step) -> Iterator[None]:
        try:
            yield
        except (PerchError, OSError) as error:
            self._fail(step, Problem.of(_path(step), error))
            return
        self._done.add(step)
        if isinstance(step, Move):
            self.changed.append(step.destination)
        elif not any(file and file.is_folder for file in (step.now, step.wanted)):
            self.changed.append(step.path)
        if step.root and (isinstance(step, Move) or step.wanted is None):
            vacated = step.source if isinstance(step, Move) else step.path
            exact.remove_empty_folders(vacated.parent, step.root)  # checkpoints hold no folders

    def _fail(self, step: Step, problem: Problem) -> None:
        if isinstance(step, Move):
            self._stuck.update((step.source, step.destination))
        else:
            self._stuck.add(step.path)
            self._missing += (
                [Missing.between(step.path, step.wanted, step.now)] if step.wanted else []
            )
        for entry_id in [step.entry] if isinstance(step, Move) else step.entries:
            self.plan.problems.setdefault(entry_id, problem)

    async def _make_in_editor(self, step: Step) -> None:
        if isinstance(step, Move):
            await self._files.apply(_move(step))
            return
        assert step.document
        path, wanted, document = step.path, step.wanted, evolve(step.document, path=step.path)
        if wanted is None:
            await self._remove(document)
        elif (text := await self._text_for_editor(document, wanted)) is None:
            await self._files.refuse_unsaved(path)
            await to_thread.run_sync(exact.write_file, path, wanted, step.on_disk)
        else:
            if await self._edit(document, text):
                self.unsaved.append(path)
            if step.on_disk and step.on_disk.mode != wanted.mode:
                path.chmod(stat.S_IMODE(wanted.mode))

    async def _remove(self, document: Document) -> None:
        path = document.path
        if document.unsaved:
            # In an editor where Perch can't save, a new file has been empty on disk all along.
            await self._edit(document, "")
            now = await self._files.read(path)
            if now and (now.unsaved or now.text):
                self.unsaved.append(path)
                return
        await self._files.refuse_unsaved(path)
        await self._files.apply(Change(ChangeKind.DELETE, path, members=[path]))

    async def _text_for_editor(self, document: Document, file: File) -> str | None:
        """Return the file's text, or None if only a write to the disk would be exact."""
        if document.unsafe or not file.is_regular:
            return None
        try:
            text, encoding = await to_thread.run_sync(self._files.decode, document.path, file.data)
        except NotText:
            return None
        if encoding.notebook and not document.unsaved:  # only cells go through the editor
            buffer = self._files.documents.buffers().get(document.path)
            if text == document.text or not (buffer and buffer.has_cells):
                return None
        if endings_differ(text, document.text):
            return None
        return text if encoding == document.encoding else None

    async def _edit(self, document: Document, text: str) -> bool:
        """Give the buffer that text, around what the user types. Return whether it is unsaved."""
        found = units.between(document.text, text, document.path.name)
        change = Change(ChangeKind.EDIT, document.path, document, text, found, mergeable=True)
        for _ in range(_ATTEMPTS if found else 0):
            with contextlib.suppress(ChangedMeanwhile):
                return (await self._files.apply(await self._files.recheck(change))).in_buffer
        if found:
            raise PerchError("it kept changing")
        return False


def _order(slot: Slot) -> tuple[int, int]:
    depth = len(slot.path.parts)
    if slot.wanted is None:
        return 2, -depth
    if slot.now is None:
        return 0, depth
    return 1, len(slot.now.data) - len(slot.wanted.data)  # those that gain most come first


def _path(step: Step) -> Path:
    return step.destination if isinstance(step, Move) else step.path


def _move(step: Move) -> Change:
    return Change(ChangeKind.MOVE, step.source, destination=step.destination)


def _entry(step: Step) -> JournalEntry:
    if isinstance(step, Move):
        return JournalEntry(
            ChangeKind.MOVE,
            step.source,
            destination=step.destination,
            root=step.root,
            by_rewind=True,
        )
    before, after = exact.side_of(step.now), exact.side_of(step.wanted)
    return JournalEntry(kind_of(before, after), step.path, before, after, by_rewind=True)
