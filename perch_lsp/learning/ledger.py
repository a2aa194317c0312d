"""The one way in which lessons change: into the journal first, then into the files."""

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


class Conflict(PerchError):
    pass


@frozen
class Logged:
    row: int
    made_in: Pass
    change: LessonChange
    undone: bool


def new_pass_id() -> str:
    return f"p{uuid.uuid4().hex[:7]}"


class Ledger:
    def __init__(self, home: Home, database: Database, agent: str) -> None:
        self.agent, self.shelf, self.store = agent, LessonFiles(home, agent), LessonStore(database)
        self._home = home

    async def read(self) -> tuple[list[StoredLesson], list[str]]:
        if self.agent not in await self.store.unfinished():
            return await to_thread.run_sync(self.shelf.read)
        async with self._alone():
            return await to_thread.run_sync(self.shelf.read)

    async def journal(self) -> list[Logged]:
        return [
            Logged(row.id, row.made_in, wire.load(row.body, LessonChange), row.undone)
            for row in await self.store.rows(self.agent)
            if row.landed
        ]

    async def land(
        self,
        pass_id: str,
        kind: str,
        origin: str,
        changes: list[LessonChange],
        undoes: Sequence[int] = (),
        *,
        chat_id: str | None = None,
    ) -> None:
        """All of them, or none if the user has changed what one of them rests on."""
        add, remove = added(changes), removed(changes)
        async with self._alone():
            present, _ = await to_thread.run_sync(self.shelf.read)
            ids = {(lesson.id, lesson.waiting) for lesson in present}
            edited = [self.shelf.path(one) for one in remove if (one.id, one.waiting) not in ids]
            in_the_way = await to_thread.run_sync(self.shelf.is_in_the_way, add, remove)
            if path := next(iter(edited), in_the_way):
                raise Conflict(f"{path} was edited meanwhile, so nothing was changed.")
            with anyio.CancelScope(shield=True):
                await self._date_the_unknown(present)
                one = Pass(pass_id, self.agent, kind, time.time(), origin, chat_id)
                await self.store.begin(one, wire.dump(changes), undoes)
                try:
                    await to_thread.run_sync(self.shelf.apply, add, remove)
                except Exception:
                    await self.store.abandon(pass_id)
                    raise
                await self.store.finish(pass_id)

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """With the files to itself, and whatever a killed process began brought to its end."""
        async with locks.held(self._home, f"lessons-{self.agent}"):
            begun = [row for row in await self.store.rows(self.agent) if not row.landed]
            for pass_id in dict.fromkeys(row.made_in.id for row in begun):
                changes = [
                    wire.load(r.body, LessonChange) for r in begun if r.made_in.id == pass_id
                ]
                await to_thread.run_sync(self.shelf.apply, added(changes), removed(changes))
                await self.store.finish(pass_id)
            yield

    async def _date_the_unknown(self, present: list[StoredLesson]) -> None:
        """What was written by hand has its file's date, which is about to change."""
        known = {lesson.id for lesson in added([one.change for one in await self.journal()])}
        by_time: dict[float, list[LessonChange]] = {}
        for lesson in (lesson for lesson in present if lesson.id not in known):
            by_time.setdefault(self.written_at(lesson), []).append(LessonChange(after=lesson))
        for at, changes in by_time.items():
            one = Pass(new_pass_id(), self.agent, FOUND, at, BY_HAND)
            await self.store.begin(one, wire.dump(changes))
            await self.store.finish(one.id)

    def written_at(self, lesson: StoredLesson) -> float:
        """Of a lesson that the journal doesn't have."""
        with contextlib.suppress(ValueError, OverflowError):
            return time.mktime(time.strptime(lesson.entry.date or "", "%Y-%m-%d"))
        with contextlib.suppress(OSError):
            return self.shelf.path(lesson).stat().st_mtime
        return time.time()
