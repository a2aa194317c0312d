"""The learning journal: each change to an agent's memory and skills, and what learning has cost."""

import json
import sqlite3
import time
from collections.abc import Sequence

from attrs import frozen

from perch_lsp import wire
from perch_lsp.store.database import Database
from perch_lsp.types.messages import Usage
from perch_lsp.wire import Json


@frozen
class Pass:
    """A set of changes that are applied together."""

    id: str
    agent: str
    kind: str  # `reflection`, `consolidation`, `approval`, `undo`, or `found` for the user's own
    at: float
    origin: str  # shown to the user
    chat_id: str | None = None  # the chat that a reflection read


@frozen
class Row:
    id: int
    made_in: Pass
    body: Json
    undone: bool
    landed: bool


class LessonStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, one: Pass, bodies: Sequence[Json], undoes: Sequence[int] = ()) -> None:
        """Journal a pass before any file is written, so that another process can finish it."""

        def work(db: sqlite3.Connection) -> None:
            query = """INSERT INTO passes (id, agent, kind, at, origin, chat_id, landed)
                VALUES (?, ?, ?, ?, ?, ?, 0)"""
            db.execute(query, (one.id, one.agent, one.kind, one.at, one.origin, one.chat_id))
            rows = [(one.id, json.dumps(body)) for body in bodies]
            db.executemany("INSERT INTO lessons (pass_id, body) VALUES (?, ?)", rows)
            marks = [(one.id, row) for row in undoes]
            db.executemany("UPDATE lessons SET undone_by = ? WHERE id = ?", marks)

        await self._database.write(work)

    async def any_from_a_local_chat(self, agent: str) -> bool:
        """Return whether the agent has learned from a chat that stayed on a local model."""
        # An undone pass counts, since it can be restored.
        # Version 0.1.0 stored no `chat_id`, but ended a reflection's origin with it.
        query = """SELECT 1 FROM passes
            LEFT JOIN chats ON chats.id = coalesce(chat_id, substr(origin, -12))
            WHERE agent = ? AND (stays_local OR json_extract(state, '$.staysLocal')) LIMIT 1"""
        return bool(await self._database.fetch(query, (agent,)))

    async def finish(self, pass_id: str) -> None:
        query = "UPDATE passes SET landed = 1 WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (pass_id,)))

    async def abandon(self, pass_id: str) -> None:
        def work(db: sqlite3.Connection) -> None:
            db.execute("UPDATE lessons SET undone_by = NULL WHERE undone_by = ?", (pass_id,))
            db.execute("DELETE FROM lessons WHERE pass_id = ?", (pass_id,))
            db.execute("DELETE FROM passes WHERE id = ?", (pass_id,))

        await self._database.write(work)

    async def rows(self, agent: str) -> list[Row]:
        """Return the agent's journal, oldest first."""
        query = """SELECT lessons.id, body, undone_by IS NOT NULL, landed,
                passes.id, agent, kind, at, origin, chat_id
            FROM lessons JOIN passes ON passes.id = pass_id WHERE agent = ? ORDER BY lessons.id"""
        return await self._database.read(
            lambda db: [
                Row(row, Pass(*rest), json.loads(body), bool(undone), bool(landed))
                for row, body, undone, landed, *rest in db.execute(query, (agent,))
            ]
        )

    async def unfinished(self) -> list[str]:
        """Return the agents that have a pass which is journalled but not fully applied."""
        query = "SELECT DISTINCT agent FROM passes WHERE NOT landed"
        return [agent for (agent,) in await self._database.fetch(query)]

    async def counts(self) -> dict[str, int]:
        """Return the number of applied passes for each agent."""
        query = "SELECT agent, count(*) FROM passes WHERE landed GROUP BY agent"
        return dict(await self._database.fetch(query))

    async def spend(self, agent: str, kind: str, usage: Usage) -> None:
        query = "INSERT INTO learning_costs (agent, kind, at, usage) VALUES (?, ?, ?, ?)"
        row = (agent, kind, time.time(), json.dumps(wire.dump(usage)))
        await self._database.write(lambda db: db.execute(query, row))

    async def spent(self, agent: str, kind: str) -> list[tuple[float, Usage]]:
        query = "SELECT at, usage FROM learning_costs WHERE agent = ? AND kind = ? ORDER BY at"
        rows = await self._database.fetch(query, (agent, kind))
        return [(at, wire.load(json.loads(usage), Usage)) for at, usage in rows]
