"""Works out what taking back some journal entries does to every file, before any is touched."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from anyio import from_thread
from attrs import Factory, define, evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.review.undoing.merge import Merger
from perch_lsp.review.undoing.only_copy import Missing, endangered
from perch_lsp.review.undoing.tree import Move, NameTaken, OpenFile, Slot, Tree
from perch_lsp.store.journal import JournalEntry
from perch_lsp.workspace.secrets import may_be_secret
from perch_lsp.workspace.text import listed

_MAX_NAMED_LINES = 5


@frozen
class Problem:
    """Why an entry can't be taken back, or not all of it."""

    path: Path
    reason: str
    lines: tuple[int, ...] = ()  # counted from 1
    can_discard: bool = False  # it would go if later changes were dropped

    @classmethod
    def of(cls, path: Path, error: Exception) -> "Problem":
        return cls(path, getattr(error, "strerror", None) or str(error))

    def place(self, show: Callable[[Path], str]) -> str:
        lines = ",".join(map(str, self.lines[:_MAX_NAMED_LINES]))
        return f"{show(self.path)}:{lines}" if lines else show(self.path)


def describe_problems(problems: Iterable[Problem], show: Callable[[Path], str]) -> str:
    """Return a list with a line for each reason, which names the places that it holds for."""
    places: dict[str, set[str]] = {}
    for problem in problems:
        places.setdefault(problem.reason, set()).add(problem.place(show))
    return "\n".join(sorted(f"- {listed(names)}: {reason}" for reason, names in places.items()))


@define(eq=False)
class Plan:
    tree: Tree
    problems: dict[int, Problem] = Factory(dict)  # by the id of the entry

    @property
    def slots(self) -> list[Slot]:
        freed = [step for step in self.tree.rearrangements if isinstance(step, Slot)]
        return [*freed, *self.tree.slots.values()]


@frozen
class Planner:
    """Makes the plan. It reads files, so run it in a worker thread."""

    _contents: Contents
    _open: Mapping[Path, OpenFile]
    _merger: Merger
    _show: Callable[[Path], str]
    _check_writable: Callable[[Path], None]

    def plan(self, entries: Sequence[JournalEntry], left: Sequence[JournalEntry] = ()) -> Plan:
        """Plan to take back `entries`, newest first. The changes in `left` are to stay."""
        withheld: dict[int, Problem] = {}
        chosen = list(self._missing(left, by_choice=True))
        while True:
            plan = self._attempt(entries, withheld)
            blocked = [entry for entry in entries if entry.id in plan.problems]
            count = len(withheld)
            for slot, missing in endangered(plan.slots, [*self._missing(blocked), *chosen]):
                reason = f"it has the only copy of text that was in {self._show(missing.path)}"
                problem = Problem(slot.path, reason, can_discard=missing.by_choice)
                withheld |= dict.fromkeys(slot.entries, problem)
            if len(withheld) == count:
                return plan

    def _missing(
        self, entries: Sequence[JournalEntry], *, by_choice: bool = False
    ) -> Iterator[Missing]:
        for entry in entries:
            with contextlib.suppress(PerchError):
                before, after = (self._contents.file(entry, s) for s in (entry.before, entry.after))
                yield Missing.between(entry.path, before, after, by_choice=by_choice)

    def _attempt(self, entries: Sequence[JournalEntry], withheld: dict[int, Problem]) -> Plan:
        plan = Plan(Tree(self._open))
        # Where these stay as they are, the paths of older entries would mean other files.
        stuck: dict[Path, Problem] = {}
        holding: dict[Path | None, Problem] = {}  # folders with something unfinished in them
        for run in self._runs(entries):
            from_thread.check_cancelled()
            paths = run[0].paths
            places = (place for path in paths for place in (path, *path.parents)) if stuck else ()
            earlier = next((stuck[place] for place in places if place in stuck), None)
            earlier = earlier or holding.get(run[0].destination)
            problem = withheld.get(run[0].id) or earlier or self._take_back(plan.tree, run)
            if problem:
                plan.problems |= {entry.id: problem for entry in run}
                holding |= {folder: problem for path in paths for folder in path.parents}
                if run[0].after is None:  # a move or a deletion
                    stuck |= dict.fromkeys(paths, problem)
        return plan

    def _runs(self, entries: Sequence[JournalEntry]) -> Iterator[list[JournalEntry]]:
        """Yield each move, and each run of entries that changed one file with nobody between."""
        # A move changes what the paths of older entries mean, so never group entries across one.
        for is_move, group in itertools.groupby(entries, lambda e: e.destination is not None):
            if is_move:
                yield from ([move] for move in group)
                continue
            for history in _by_path(list(group)):
                run = [history[0]]
                for newer, older in itertools.pairwise(history):
                    if not self._continues(newer, older):
                        yield run
                        run = []
                    run.append(older)
                yield run

    def _continues(self, newer: JournalEntry, older: JournalEntry) -> bool:
        with contextlib.suppress(PerchError):
            left = self._contents.file(older, older.after)
            found = self._contents.file(newer, newer.before)
            return bool(left and found and left.data == found.data and left.kind == found.kind)
        return False

    def _take_back(self, tree: Tree, run: list[JournalEntry]) -> Problem | None:
        path, moved_to = run[0].path, run[0].destination
        try:
            self._check_writable(path)
            if moved_to:
                self._check_writable(moved_to)
                return self._move_back(tree, run[0], moved_to)
            return self._restore(tree, run)
        except NameTaken as taken:
            if taken.by == path:
                return Problem(path, "another file has taken its name")
            return Problem(taken.by, f"it is in the way of {self._show(path)}")
        except (PerchError, OSError) as error:
            return Problem.of(path, error)

    def _restore(self, tree: Tree, run: list[JournalEntry]) -> Problem | None:
        newest, oldest, path = run[0], run[-1], run[0].path
        before = self._contents.file(oldest, oldest.before)
        after = self._contents.file(newest, newest.after)
        slot = tree.slot(path)
        present = [file for file in (slot.now, slot.wanted) if file]
        if before and not after and any(file.is_folder != before.is_folder for file in present):
            tree.free(path)
            slot = tree.slot(path)
        merged = self._merger.undo(path, slot.wanted, before, after)
        if merged.file and not slot.wanted:
            tree.prepare_parents(path)
            if oldest.root and merged.file.is_regular and may_be_secret(path.name):
                # Checkpoints don't know who could read it.
                merged = evolve(merged, file=evolve(merged.file, mode=merged.file.mode & ~0o077))
        slot.wanted, slot.root = merged.file, oldest.root
        slot.entries += [entry.id for entry in run]
        if not merged.conflicts:
            return None
        if after is None:
            raise NameTaken(path)
        return Problem(path, "it has been changed there since", merged.lines, can_discard=True)

    def _move_back(self, tree: Tree, entry: JournalEntry, moved_to: Path) -> Problem | None:
        there = tree.slot(moved_to)
        if there.wanted:
            tree.move(Move(moved_to, entry.path, entry.id, entry.root, there.wanted.is_folder))
        elif not (there.now or tree.slot(entry.path).wanted):  # else it goes, or is back already
            return Problem(entry.path, f"it is no longer at {self._show(moved_to)}")
        return None


def _by_path(entries: list[JournalEntry]) -> list[list[JournalEntry]]:
    """Group entries by path. Paths to be removed come first, deepest first, to make room."""
    histories: dict[Path, list[JournalEntry]] = {}
    for entry in entries:
        histories.setdefault(entry.path, []).append(entry)

    def order(history: list[JournalEntry]) -> tuple[bool, int]:
        stays, depth = history[-1].before is not None, len(history[-1].path.parts)
        return stays, depth if stays else -depth

    return sorted(histories.values(), key=order)
