"""Stored chats: the model's history, what the user saw, and the trace of each turn."""

import datetime
import json
import os
import sqlite3
import time
from pathlib import Path

from attrs import Factory, define, frozen

from perch_lsp import wire
from perch_lsp.store.database import Database
from perch_lsp.types.messages import Compacted, Message
from perch_lsp.wire import Json

IS_LISTED = "(NOT json_valid(state) OR json_extract(state, '$.listed') IS NOT 0)"


@frozen
class Origin:
    """Who a message came from. A reply or a tool result carries the user whose turn it was."""

    author: str
    trainer: bool
    agent: str
    workspace: str


@frozen
class TraceStep:
    turn_id: str
    kind: str  # `model`, `tool`, `review`, `summary` or `sandbox`
    at: float
    seconds: float
    body: Json


@define
class Unstored:
    """What has happened in a chat since it was last stored."""

    messages: list[tuple[int, str, Message | Compacted]] = Factory(list)  # with position and turn
    items: dict[int, Json] = Factory(dict)  # by position
    seen: dict[Path, Json] = Factory(dict)
    trace: list[TraceStep] = Factory(list)


@frozen
class ChatHead:
    id: str
    title: str
    seq: int
    state: Json
    updated_at: float = 0

    @property
    def when(self) -> str:
        """`updated_at` in ISO 8601."""
        moment = datetime.datetime.fromtimestamp(self.updated_at).astimezone()
        return moment.isoformat(timespec="seconds")


@frozen
class StoredChat:
    head: ChatHead
    workspace: str
    messages: list[tuple[str, Message | Compacted]]  # each with its turn
    items: list[Json]
    seen: dict[Path, Json]


class ChatStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, head: ChatHead, origin: Origin, new: Unstored) -> None:
        chat, now = head.id, time.time()
        who = (origin.author, origin.trainer, origin.agent, origin.workspace)

        def work(db: sqlite3.Connection) -> None:
            db.execute(
                """INSERT INTO chats (id, workspace, title, created_at, updated_at, seq, state)
                VALUES (?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (id) DO UPDATE SET title = excluded.title, seq = excluded.seq,
                    updated_at = excluded.updated_at, state = excluded.state""",
                (chat, origin.workspace, head.title, now, now, head.seq, json.dumps(head.state)),
            )
            query = """INSERT INTO messages
                    (chat_id, position, turn_id, at, author, trainer, agent, workspace, body)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
            for position, turn, message in new.messages:
                db.execute(query, (chat, position, turn, now, *who, json.dumps(wire.dump(message))))
            query = "INSERT OR REPLACE INTO items (chat_id, position, body) VALUES (?, ?, ?)"
            for position, item in new.items.items():
                db.execute(query, (chat, position, json.dumps(item)))
            query = "INSERT OR REPLACE INTO seen (chat_id, path, body) VALUES (?, ?, ?)"
            for path, body in new.seen.items():
                db.execute(query, (chat, os.fsencode(path), json.dumps(body)))
            insert_steps(db, chat, new.trace)

        await self._database.write(work)

    async def save_fork(
        self, original: str, head: ChatHead, items: list[Json], messages: int, answers: int
    ) -> None:
        """Store a chat that has the first `messages` of another, each still with its author.

        Those and its `answers` count as reviewed, since the learner reads them in the original.
        """
        statements = [
            """INSERT INTO chats (id, workspace, title, created_at, updated_at, seq, state)
                SELECT :fork, workspace, :title, :now, :now, :seq, :state
                FROM chats WHERE id = :original""",
            """INSERT INTO messages
                    (chat_id, position, turn_id, at, author, trainer, agent, workspace, body)
                SELECT :fork, position, turn_id, at, author, trainer, agent, workspace, body
                FROM messages WHERE chat_id = :original AND position < :messages""",
            """INSERT INTO correctors (chat_id, author, trains, since)
                SELECT :fork, author, trains, since FROM correctors WHERE chat_id = :original""",
            "INSERT INTO reviewed (chat_id, messages, answers) VALUES (:fork, :messages, :answers)",
        ]
        values = {
            "original": original,
            "fork": head.id,
            "title": head.title,
            "now": time.time(),
            "seq": head.seq,
            "state": json.dumps(head.state),
            "messages": messages,
            "answers": answers,
        }

        def work(db: sqlite3.Connection) -> None:
            for statement in statements:
                db.execute(statement, values)
            rows = [(head.id, position, json.dumps(item)) for position, item in enumerate(items)]
            db.executemany("INSERT INTO items (chat_id, position, body) VALUES (?, ?, ?)", rows)

        await self._database.write(work)

    async def rename(self, chat_id: str, title: str) -> None:
        query = "UPDATE chats SET title = ? WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (title, chat_id)))

    async def head(self, chat_id: str) -> tuple[ChatHead, str] | None:
        """Return the chat's head and its workspace. A damaged state is given as empty."""
        query = """SELECT workspace, id, title, seq,
                CASE WHEN json_valid(state) THEN state ELSE '{}' END, updated_at
            FROM chats WHERE id = ?"""
        rows = await self._database.fetch(query, (chat_id,))
        return (_head(*rows[0][1:]), rows[0][0]) if rows else None

    async def load(self, chat_id: str) -> StoredChat | None:
        def work(db: sqlite3.Connection) -> StoredChat | None:
            query = "SELECT workspace, id, title, seq, state, updated_at FROM chats WHERE id = ?"
            if (row := db.execute(query, (chat_id,)).fetchone()) is None:
                return None

            def rows(columns: str, table: str) -> sqlite3.Cursor:
                query = f"SELECT {columns} FROM {table} WHERE chat_id = ? ORDER BY position"
                return db.execute(query, (chat_id,))

            bodies = rows("turn_id, body", "messages").fetchall()
            messages = wire.load([json.loads(b) for _, b in bodies], list[Message | Compacted])
            seen = db.execute("SELECT path, body FROM seen WHERE chat_id = ?", (chat_id,))
            return StoredChat(
                _head(*row[1:]),
                row[0],
                [(turn, message) for (turn, _), message in zip(bodies, messages, strict=True)],
                [json.loads(body) for (body,) in rows("body", "items")],
                {Path(os.fsdecode(path)): json.loads(body) for path, body in seen},
            )

        return await self._database.read(work)

    async def turn_facts(
        self, chat_id: str, turn_id: str, at: float
    ) -> tuple[list[str], str | None]:
        """Return the requests behind a turn, and the model that had last replied at that moment.

        A turn that only went on, after `/continue` or a task's end, has an earlier turn's requests.
        """
        messages = """SELECT json_extract(body, '$.turnId'), json_extract(body, '$.text') FROM items
            WHERE chat_id = ? AND json_extract(body, '$.kind') = 'userMessage'
                AND CAST(json_extract(body, '$.turnId') AS INTEGER) <= ?
                AND json_extract(body, '$.text') != '/continue'
            ORDER BY position"""
        models = """SELECT json_extract(body, '$.model') FROM trace_steps
            WHERE chat_id = ? AND turn_id = ? AND kind = 'model'
            ORDER BY at + seconds > ?, abs(at + seconds - ?) LIMIT 1"""
        sent = await self._database.fetch(messages, (chat_id, turn_id))
        model = await self._database.fetch(models, (chat_id, turn_id, at, at))
        return [text for turn, text in sent if turn == sent[-1][0]], model[0][0] if model else None

    async def count(self) -> int:
        """Count the chats of all workspaces."""
        return int((await self._database.fetch("SELECT count(*) FROM chats"))[0][0])

    async def recent(self, workspace: str, limit: int) -> list[ChatHead]:
        query = f"""SELECT id, title, seq, state, updated_at FROM chats
            WHERE workspace = ? AND {IS_LISTED} ORDER BY updated_at DESC LIMIT ?"""
        return await self._database.read(
            lambda db: [_head(*row) for row in db.execute(query, (workspace, limit))]
        )


def insert_steps(db: sqlite3.Connection, chat_id: str, steps: list[TraceStep]) -> None:
    query = """INSERT INTO trace_steps (chat_id, turn_id, kind, at, seconds, body)
        VALUES (?, ?, ?, ?, ?, ?)"""
    rows = [(chat_id, s.turn_id, s.kind, s.at, s.seconds, json.dumps(s.body)) for s in steps]
    db.executemany(query, rows)


def _head(chat_id: str, title: str, seq: int, state: str, updated_at: float) -> ChatHead:
    return ChatHead(chat_id, title, seq, json.loads(state), updated_at)
