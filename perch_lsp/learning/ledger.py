"""Applies every change to lessons: first to the journal, then to the files."""

import contextlib
import time
import uuid
from collections.abc import AsyncIterator, Sequence

import anyio
from anyio import to_thread
from attrs import frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.learning import locks
from perch_lsp.learning.lesson_files import LessonFiles
from perch_lsp.learning.lessons import LessonChange, StoredLesson, added, removed
from perch_lsp.store.database import Database
from perch_lsp.store.lessons import LessonStore, Pass

FOUND = "found"
BY_HAND = "written by hand"


@frozen
class Logged:
    """A change as the journal recorded it."""

    row: int
    made_in: Pass
    change: LessonChange
    undone: bool


def new_pass_id() -> str:
    return f"p{uuid.uuid4().hex[:7]}"


class Ledger:
    def __init__(self, home: Home, database: Database, agent: str) -> None:
        self.agent, self.files, self.store = agent, LessonFiles(home, agent), LessonStore(database)
        self._home = home

    async def read(self) -> tuple[list[StoredLesson], list[str]]:
        """Return the lessons and any read errors, after finishing an interrupted pass."""
        if self.agent not in await self.store.unfinished():
            return await to_thread.run_sync(self.files.read)
        async with self._locked():
            return await to_thread.run_sync(self.files.read)

    async def journal(self) -> list[Logged]:
        return [
            Logged(row.id, row.made_in, wire.load(row.body, LessonChange), row.undone)
            for row in await self.store.rows(self.agent)
            if row.landed
        ]

    async def apply(
        self,
        kind: str,
        origin: str,
        changes: list[LessonChange],
        undoes: Sequence[int] = (),
        *,
        chat_id: str | None = None,
    ) -> str:
        """Apply the changes as one pass and return its id, or raise if the user's edits clash."""
        pass_id, add, remove = new_pass_id(), added(changes), removed(changes)
        async with self._locked():
            present, _ = await to_thread.run_sync(self.files.read)
            ids = {(lesson.id, lesson.waiting) for lesson in present}
            edited = [self.files.path(one) for one in remove if (one.id, one.waiting) not in ids]
            in_the_way = await to_thread.run_sync(self.files.is_in_the_way, add, remove)
            if path := next(iter(edited), in_the_way):
                raise PerchError(f"{path} was edited meanwhile, so nothing was changed.")
            with anyio.CancelScope(shield=True):
                await self._journal_handwritten(present)
                one = Pass(pass_id, self.agent, kind, time.time(), origin, chat_id)
                await self.store.begin(one, wire.dump(changes), undoes)
                try:
                    await to_thread.run_sync(self.files.apply, add, remove)
                except Exception:
                    await self.store.abandon(pass_id)
                    raise
                await self.store.finish(pass_id)
        return pass_id

    @contextlib.asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        """Lock the agent's files, and finish any pass that a killed process left half applied."""
        async with locks.held(self._home, f"lessons-{self.agent}"):
            begun = [row for row in await self.store.rows(self.agent) if not row.landed]
            for pass_id in dict.fromkeys(row.made_in.id for row in begun):
                rows = (row for row in begun if row.made_in.id == pass_id)
                changes = [wire.load(row.body, LessonChange) for row in rows]
                await to_thread.run_sync(self.files.apply, added(changes), removed(changes))
                await self.store.finish(pass_id)
            yield

    async def _journal_handwritten(self, present: list[StoredLesson]) -> None:
        """Journal hand-written lessons, before a write changes the file time that dates them."""
        known = {lesson.id for lesson in added([one.change for one in await self.journal()])}
        by_time: dict[float, list[LessonChange]] = {}
        for lesson in (lesson for lesson in present if lesson.id not in known):
            by_time.setdefault(self.written_at(lesson), []).append(LessonChange(after=lesson))
        for at, changes in by_time.items():
            one = Pass(new_pass_id(), self.agent, FOUND, at, BY_HAND)
            await self.store.begin(one, wire.dump(changes))
            await self.store.finish(one.id)

    def written_at(self, lesson: StoredLesson) -> float:
        """Date a lesson that isn't in the journal, by its stamp or else by its file."""
        with contextlib.suppress(ValueError, OverflowError):
            return time.mktime(time.strptime(lesson.entry.date or "", "%Y-%m-%d"))
        with contextlib.suppress(OSError):
            return self.files.path(lesson).stat().st_mtime
        return time.time()
