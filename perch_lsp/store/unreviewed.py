"""Loads stored chats for the learner, and tracks how far it has read in each."""

import json
import sqlite3
from collections.abc import Sequence

from attrs import frozen

from perch_lsp.store.database import Database
from perch_lsp.store.reviews import FIELDS, Correction
from perch_lsp.wire import Json

_MAX_FAILURES = 3


@frozen
class StoredMessage:
    position: int
    turn_id: str
    at: float
    author: str
    trainer: bool
    body: str  # a message, as JSON


@frozen
class Corrector:
    author: str
    trains: list[str]  # agents
    at: float


@frozen
class Record:
    """Everything that the learner needs from one stored chat."""

    id: str
    workspace: str
    state: Json
    messages: list[StoredMessage]
    typed: list[tuple[str, str]]  # all that users sent, slash commands too, each with its turn
    corrections: list[tuple[Corrector, Correction]]  # those not yet reviewed
    feedback: set[str]  # of every correction
    correctors: list[Corrector]  # each with the time of their first correction
    messages_read: int
    answers_read: int


@frozen
class LearningProgress:
    messages: int = 0
    answers: int = 0
    corrections: Sequence[tuple[str, float]] = ()  # ids and times

    def __or__(self, other: "LearningProgress") -> "LearningProgress":
        counts = max(self.messages, other.messages), max(self.answers, other.answers)
        return LearningProgress(*counts, [*self.corrections, *other.corrections])


@frozen
class Backlog:
    """A chat that has something for the learner to review."""

    chat_id: str
    agent: str
    at: float  # of the last thing that happened in it


class Unreviewed:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def backlog(self, workspace: str, author: str, since: float) -> list[Backlog]:
        """List the chats with unreviewed messages or corrections by `author`, oldest first."""
        query = """
            WITH own AS (
                SELECT id FROM chats WHERE workspace = :workspace
                    AND id NOT IN (SELECT chat_id FROM reviewed WHERE failures >= :most)
            ),
            activity AS (
                SELECT own.id, m.at FROM own LEFT JOIN reviewed r ON r.chat_id = own.id
                CROSS JOIN messages m ON m.chat_id = own.id
                WHERE m.position >= coalesce(max(r.messages, r.skipped_messages), 0)
                    AND m.trainer AND m.author = :author
                UNION ALL
                SELECT own.id, c.at FROM own JOIN corrections c ON c.chat_id = own.id
                WHERE NOT c.reviewed AND c.author = :author AND c.trains != '[]'
            )
            SELECT id, json_extract(state, '$.settings.agent'), last FROM chats
            JOIN (SELECT id, max(at) AS last FROM activity GROUP BY id) USING (id)
            WHERE last > :since ORDER BY last"""
        values = {"workspace": workspace, "author": author, "since": since, "most": _MAX_FAILURES}
        return [Backlog(*row) for row in await self._database.fetch(query, values)]

    async def load(self, chat_id: str, *, with_skipped: bool) -> Record | None:
        read = "max(messages, skipped_messages), max(answers, skipped_answers)"
        read = "messages, answers" if with_skipped else read

        def work(db: sqlite3.Connection) -> Record | None:
            def rows(columns: str, table: str, rest: str = "") -> sqlite3.Cursor:
                query = f"SELECT {columns} FROM {table} WHERE chat_id = ? {rest}"
                return db.execute(query, (chat_id,))

            query = "SELECT workspace, state FROM chats WHERE id = ?"
            if (chat := db.execute(query, (chat_id,)).fetchone()) is None:
                return None
            # A compaction's message repeats earlier ones, so only its author matters.
            body = "CASE json_extract(body, '$.kind') WHEN 'compacted' THEN '' ELSE body END"
            columns = f"position, turn_id, at, author, trainer, {body}"
            messages = rows(columns, "messages", "ORDER BY position")
            sent = rows("body", "items", "AND json_extract(body, '$.kind') = 'userMessage'")
            columns = f"author, trains, at, {', '.join(FIELDS)}"
            corrections = rows(columns, "corrections", "AND NOT reviewed ORDER BY at")
            return Record(
                chat_id,
                chat[0],
                json.loads(chat[1]),
                [StoredMessage(*row) for row in messages],
                [(item["turnId"], item["text"]) for item in (json.loads(b) for (b,) in sent)],
                [(_corrector(*row[:3]), Correction(*row[3:])) for row in corrections],
                {words for (words,) in rows("feedback", "corrections") if words},
                [_corrector(*row) for row in rows("author, trains, since", "correctors")],
                *(rows(read, "reviewed").fetchone() or (0, 0)),
            )

        return await self._database.read(work)

    async def skip(self, chat_id: str, answers: int) -> None:
        """Mark everything in the chat so far as skipped, because learning is off."""
        query = """INSERT INTO reviewed (chat_id, skipped_messages, skipped_answers)
            SELECT :chat, count(*), :answers FROM messages WHERE chat_id = :chat
            ON CONFLICT (chat_id) DO UPDATE SET skipped_messages = excluded.skipped_messages,
                skipped_answers = excluded.skipped_answers"""
        values = {"chat": chat_id, "answers": answers}
        await self._database.write(lambda db: db.execute(query, values))

    async def failed(self, chat_id: str) -> None:
        """Count a failed pass. A few in a row take the chat off the backlog, until one works."""
        query = """INSERT INTO reviewed (chat_id, failures) VALUES (?, 1)
            ON CONFLICT (chat_id) DO UPDATE SET failures = failures + 1"""
        await self._database.write(lambda db: db.execute(query, (chat_id,)))

    async def advance(self, chat_id: str, progress: LearningProgress) -> None:
        """Record how far the learner has read, and reset the count of failures."""

        def work(db: sqlite3.Connection) -> None:
            query = """INSERT INTO reviewed (chat_id, messages, answers) VALUES (?, ?, ?)
                ON CONFLICT (chat_id) DO UPDATE SET messages = max(messages, excluded.messages),
                    answers = max(answers, excluded.answers), failures = 0"""
            db.execute(query, (chat_id, progress.messages, progress.answers))
            query = "UPDATE corrections SET reviewed = 1 WHERE id = ? AND at = ?"
            db.executemany(query, progress.corrections)

        await self._database.write(work)


def _corrector(author: str, trains: str, at: float) -> Corrector:
    return Corrector(author, json.loads(trains), at)
