"""Finds the change of Perch's that wrote a line, by following the line back through the journal."""

import contextlib
import itertools
from pathlib import Path

from anyio import to_thread
from attrs import define, field, frozen

from perch_lsp.errors import PerchError
from perch_lsp.review.operation import PathRename
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.store.journal import Authored, Journal, JournalEntry, Side
from perch_lsp.types.changes import ChangeKind, Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git.history import earlier_names
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.search import Search, find_ripgrep
from perch_lsp.workspace.text import NotText, split_lines

# So many letters and digits set some lines apart. A `}` or an `else:` matches by chance.
_DISTINCT = 8
_MAX_SIBLINGS = 50


@frozen
class _Line:
    """A line in some version of a file. Spaces are left out, so a formatter's don't count."""

    lines: list[str]
    number: int

    @classmethod
    def of(cls, text: str, number: int) -> "_Line":
        return cls(_squeezed(text), number)

    @property
    def text(self) -> str:
        return self.lines[self.number]

    def within(self, other: list[str], *, is_strict: bool) -> "_Line | None":
        """Return the same line in another version, or None if that lacks it.

        With `is_strict`, it must be among enough unchanged lines for the match to be no accident.
        """
        changes = hunks.between_lines(self.lines, other)
        place = hunks.place(Hunk(self.number, (self.text,), ("\n",)), changes)
        if place is None:
            return None
        start = max((hunk.end for hunk in changes if hunk.end <= self.number), default=0)
        end = min((h.start for h in changes if h.start > self.number), default=len(self.lines))
        is_sure = not (is_strict and changes) or _is_distinct(self.lines[start:end])
        return _Line(other, place) if is_sure else None


@define
class Origins:
    """Serves one question, since it keeps the versions that it has read."""

    _journal: Journal
    _contents: Contents
    _files: Files
    _roots: Roots
    has_gaps: bool = field(init=False, default=False)  # a version's checkpoint has expired

    async def writer(
        self, path: Path, text: str, number: int, *, is_pending: bool
    ) -> Authored | None:
        """Return the change that wrote that line of the text, or None if Perch didn't write it.

        `is_pending` says that the line is in a pending hunk, even if it was once rejected.
        """
        line, names = _Line.of(text, number), {path, *await earlier_names(path)}
        before_id, is_back = None, is_pending
        while one := await self._journal.previous(names, before_id):
            entry, before_id = one.entry, one.entry.id
            if entry.destination:
                for name in (
                    set(map(PathRename(entry.destination, entry.path).apply, names)) - names
                ):
                    names |= {name, *await earlier_names(name)}
                continue
            if (sides := await self._sides(entry)) is None:
                continue
            old, new = sides
            found = await to_thread.run_sync(lambda: line.within(new, is_strict=True))  # noqa: B023
            if found is None:
                # If a reject or a rewind removed this line, then the user has written it again.
                if entry.by_rewind and not is_back and line.within(old, is_strict=True):
                    return None
            elif earlier := await to_thread.run_sync(_before_change, found, old):
                line = earlier
            elif entry.by_rewind:
                is_back = True
            elif entry.uncertain_reason or await self._is_copy(entry):
                return None
            elif source := await self._taken_from(one, found):
                line, names, before_id = source[0], {source[1].path}, source[1].id
            elif source := await self._restored_from(entry, found, names):
                line, before_id = source[0], source[1].id
            else:
                return one
        return None

    async def _sides(self, entry: JournalEntry) -> tuple[list[str], list[str]] | None:
        def lines(side: Side | None) -> list[str]:
            file = self._contents.file(entry, side)
            return _squeezed(self._files.decode(entry.path, file.data)[0]) if file else []

        await self._contents.load([entry])
        try:
            return await to_thread.run_sync(lambda: (lines(entry.before), lines(entry.after)))
        except PerchError as error:
            self.has_gaps |= not isinstance(error, NotText)
            return None

    async def _is_copy(self, entry: JournalEntry) -> bool:
        """Whether it copied a file. A command did if an older file has just the same bytes."""
        made = self._contents.file(entry, entry.after)
        if not (entry.root and made):
            return entry.kind is ChangeKind.COPY

        def is_source(path: Path) -> bool:
            with contextlib.suppress(OSError):
                status = path.stat()
                may_be = status.st_size == len(made.data) and status.st_mtime < entry.started
                return may_be and path != entry.path and path.read_bytes() == made.data
            return False

        if not self._roots.containing(entry.root):  # it ran in a worktree, or another workspace
            return False
        paths = await Search(self._roots, entry.root, {}, find_ripgrep(None), None).files()
        return await to_thread.run_sync(lambda: any(map(is_source, paths)))

    async def _taken_from(self, one: Authored, line: _Line) -> tuple[_Line, JournalEntry] | None:
        """Return where the line was, if the same turn removed it from some file: it was moved."""
        for entry in await self._journal.of_turn(one.chat_id, one.turn_id, _MAX_SIBLINGS):
            old, new = await self._sides(entry) or ([], [])
            is_later_here = entry.path == one.entry.path and entry.id >= one.entry.id
            if not is_later_here and (was := await to_thread.run_sync(_lost, line, old, new, 1)):
                return was, entry
        return None

    async def _restored_from(
        self, writer: JournalEntry, line: _Line, names: set[Path]
    ) -> tuple[_Line, JournalEntry] | None:
        """Return where the line was, if an earlier change removed it from the same neighbours."""
        before_id = writer.id
        for _ in range(_MAX_SIBLINGS):
            if (one := await self._journal.previous(names, before_id)) is None:
                break
            entry, before_id = one.entry, one.entry.id
            if not (entry.destination or entry.by_rewind):
                old, new = await self._sides(entry) or ([], [])
                if was := await to_thread.run_sync(_lost, line, old, new, min(2, len(old))):
                    return was, entry
        return None


def _lost(line: _Line, old: list[str], new: list[str], fewest: int) -> _Line | None:
    """Return the line in `old`, if `new` has lost it and a distinct run of `fewest` lines match."""
    if old.count(line.text) <= new.count(line.text):
        return None
    changes = hunks.between_lines(old, new)
    places = (n for h in changes for n, text in enumerate(h.old, h.start) if text == line.text)
    runs = {n: _shared_run(line, _Line(old, n)) for n in itertools.islice(places, _MAX_SIBLINGS)}
    best = max(runs, key=lambda n: len(runs[n]), default=None)
    is_sure = best is not None and len(runs[best]) >= fewest and _is_distinct(runs[best])
    return _Line(old, best) if best is not None and is_sure else None


def _shared_run(one: _Line, other: _Line) -> list[str]:
    """Return the lines around the two places, and at them, that are the same."""

    def same(first: list[str], second: list[str]) -> list[str]:
        pairs = itertools.takewhile(
            lambda pair: pair[0] == pair[1], zip(first, second, strict=False)
        )
        return [text for text, _ in pairs]

    above = same(one.lines[: one.number][::-1], other.lines[: other.number][::-1])
    return above + same(one.lines[one.number :], other.lines[other.number :])


def _before_change(line: _Line, old: list[str]) -> _Line | None:
    """Return the line as it was before a change, which may have moved it. None if it is new."""
    if kept := line.within(old, is_strict=False):
        return kept
    moved_from = _removed(old, line.lines).get(line.text)
    return None if moved_from is None else _Line(old, moved_from)


def _removed(old: list[str], new: list[str]) -> dict[str, int]:
    changes = hunks.between_lines(old, new)
    return {text: n for hunk in changes for n, text in enumerate(hunk.old, hunk.start)}


def _squeezed(text: str) -> list[str]:
    return ["".join(line.split()) + "\n" for line in split_lines(text)]


def _is_distinct(lines: list[str]) -> bool:
    letters = filter(str.isalnum, itertools.chain.from_iterable(lines))
    return len(list(itertools.islice(letters, _DISTINCT))) == _DISTINCT
