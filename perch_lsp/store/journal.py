"""The journal of changes. An entry is written before its change is made, so nothing is lost."""

import enum
import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, frozen

from perch_lsp.store.database import Database
from perch_lsp.types.changes import ChangeKind

# `unknown` until the change is confirmed, and for good if Perch was killed before that.
Status = Literal["unknown", "applied", "failed"]


class Uncertainty(enum.StrEnum):
    """Why a change made during a command may be someone else's.

    The values are shown to the user. They are stored too, so rewording one takes a migration.
    """

    BACKGROUND_TASK = "it changed while a background task ran"
    GIT_REPLACED_WORK = "git replaced uncommitted work there, which reverting would bring back"
    GIT_CHANGED = "git changed it during the command"
    PERCH_STOPPED = "Perch was stopped while a command ran"
    USER_SAVED = "you saved it while a command ran"
    OLDER_FILE = "it is older than the command, which may have moved its only copy here"
    OTHER_CHAT = "another chat changed it at the same time"


@frozen
class Side:
    """A file before or after a change."""

    content: bytes | str  # its bytes, or their id: in the entry's checkpoints, or else in `blobs`
    mode: int  # st_mode


@frozen
class JournalEntry:
    kind: ChangeKind
    path: Path
    before: Side | None = None
    after: Side | None = None
    destination: Path | None = None
    root: Path | None = None  # for a command's change: the folder whose checkpoints hold it
    uncertain_reason: Uncertainty | None = None
    by_rewind: bool = False
    started: float = Factory(time.time)
    git_log_size: int = 0  # the reflog's size at the start, since git's times are whole seconds
    id: int = 0


@frozen
class RunningCommand:
    """A command's first checkpoint, kept until its changes have been journalled."""

    turn_id: str
    root: Path
    checkpoint: str
    started: float
    git_log_size: int
    id: int = 0


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def record(
        self, chat_id: str, turn_id: str, entries: Sequence[JournalEntry]
    ) -> list[int]:
        """Write entries for changes that are about to be made, and return their ids."""
        return await self._database.write(
            lambda db: [_insert(db, chat_id, turn_id, entry, "unknown") for entry in entries]
        )

    async def settle(self, ids: Sequence[int], status: Status) -> None:
        """Set the entries' status and end time. Another chat's command may have begun meanwhile."""
        query = "UPDATE changes SET status = ?, ended = ? WHERE id = ?"
        rows = [(status, time.time(), entry_id) for entry_id in ids]
        await self._database.write(lambda db: db.executemany(query, rows))

    async def command_started(self, chat_id: str, command: RunningCommand) -> int:
        query = """INSERT INTO brackets (chat_id, turn_id, root, checkpoint, started, git_log_size)
            VALUES (?, ?, ?, ?, ?, ?)"""
        where = (os.fsencode(command.root), command.checkpoint)
        row = (chat_id, command.turn_id, *where, command.started, command.git_log_size)
        return await self._database.write(lambda db: db.execute(query, row).lastrowid or 0)

    async def command_ended(
        self, chat_id: str, command: RunningCommand, entries: Sequence[JournalEntry]
    ) -> None:
        def work(db: sqlite3.Connection) -> None:
            for entry in entries:
                _insert(db, chat_id, command.turn_id, entry, "applied")
            db.execute("DELETE FROM brackets WHERE id = ?", (command.id,))

        await self._database.write(work)

    async def unfinished_commands(self, chat_id: str) -> list[RunningCommand]:
        query = """SELECT turn_id, root, checkpoint, started, git_log_size, id
            FROM brackets WHERE chat_id = ?"""
        rows = await self._database.fetch(query, (chat_id,))
        return [RunningCommand(turn, _path(root), *rest) for turn, root, *rest in rows]

    async def changed_since(self, moment: float) -> dict[Path, tuple[str | None, str | None]]:
        """Return the first and last content id of each file changed since. A move has neither."""
        query = """SELECT path, destination, before, after FROM changes
            WHERE ended >= ? AND status != 'failed' ORDER BY id"""
        ends: dict[Path, tuple[str | None, str | None]] = {}
        for *names, before, after in await self._database.fetch(query, (moment,)):
            for path in map(_path, filter(None, names)):
                ends[path] = (ends[path][0] if path in ends else before, after)
        return ends

    async def standing(self, chat_id: str, first_turn: int) -> list[JournalEntry]:
        """Return the unreverted changes of that turn and the later ones, newest first."""
        where = "NOT by_rewind AND reverted_by IS NULL AND CAST(turn_id AS INTEGER) >= ?"
        return await self._select(where, chat_id, first_turn)

    async def made_by_rewind(self, chat_id: str, turn_id: str) -> list[JournalEntry]:
        return await self._select("by_rewind AND turn_id = ?", chat_id, turn_id)

    async def by_ids(self, chat_id: str, ids: Sequence[int]) -> list[JournalEntry]:
        where = "id IN (SELECT value FROM json_each(?))"
        return await self._select(where, chat_id, json.dumps(ids))

    async def _select(self, where: str, chat_id: str, value: object) -> list[JournalEntry]:
        query = f"""SELECT id, kind, path, destination, before, before_mode, after, after_mode,
                root, coalesce(doubt, (
                    SELECT '{Uncertainty.OTHER_CHAT}' FROM changes AS other
                    WHERE ours.root IS NOT NULL AND other.path = ours.path
                        AND other.chat_id != ours.chat_id AND other.status != 'failed'
                        AND other.started <= ours.ended AND other.ended >= ours.started
                )), by_rewind, started, git_log_size
            FROM changes AS ours WHERE chat_id = ? AND status != 'failed' AND {where}
            ORDER BY id DESC"""
        return [_entry(*row) for row in await self._database.fetch(query, (chat_id, value))]

    async def mark_reverted(self, ids: Sequence[int], by_turn: str) -> None:
        query = "UPDATE changes SET reverted_by = ? WHERE id = ?"
        await self._database.write(lambda db: db.executemany(query, [(by_turn, n) for n in ids]))

    async def unmark_reverted(self, chat_id: str, by_turn: str) -> None:
        query = "UPDATE changes SET reverted_by = NULL WHERE chat_id = ? AND reverted_by = ?"
        await self._database.write(lambda db: db.execute(query, (chat_id, by_turn)))

    async def blob(self, digest: str) -> bytes:
        query = "SELECT data FROM blobs WHERE digest = ?"

        def work(db: sqlite3.Connection) -> bytes:
            if (row := db.execute(query, (digest,)).fetchone()) is None:
                raise self._database.damaged()
            return zlib.decompress(row[0])

        return await self._database.read(work)


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _entry(key: int, kind: str, path: bytes, destination: bytes | None, *rest: Any) -> JournalEntry:
    before, before_mode, after, after_mode, root, reason, by_rewind, started, git_log_size = rest
    return JournalEntry(
        ChangeKind(kind),
        _path(path),
        Side(before, before_mode) if before else None,
        Side(after, after_mode) if after else None,
        _path(destination) if destination else None,
        _path(root) if root else None,
        Uncertainty(reason) if reason else None,
        bool(by_rewind),
        started,
        git_log_size,
        key,
    )


def _insert(
    db: sqlite3.Connection, chat: str, turn: str, entry: JournalEntry, status: Status
) -> int:
    paths = [path and os.fsencode(path) for path in (entry.path, entry.destination, entry.root)]
    sides = [*_store_side(db, entry.before), *_store_side(db, entry.after)]
    when = [entry.started, time.time(), entry.git_log_size]
    state = [entry.uncertain_reason, entry.by_rewind, status]
    query = """INSERT INTO changes (chat_id, turn_id, kind, path, destination, root,
            before, before_mode, after, after_mode, started, ended, git_log_size,
            doubt, by_rewind, status)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
    cursor = db.execute(query, (chat, turn, entry.kind.value, *paths, *sides, *when, *state))
    assert cursor.lastrowid
    return cursor.lastrowid


def _store_side(db: sqlite3.Connection, side: Side | None) -> tuple[str | None, int | None]:
    """Store the content, unless it is stored already. Return its id and mode."""
    if side is None:
        return None, None
    if isinstance(side.content, str):
        return side.content, side.mode
    digest = hashlib.sha256(side.content).hexdigest()
    if not db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
        packed = zlib.compress(side.content, 1)
        db.execute("INSERT INTO blobs (digest, data) VALUES (?, ?)", (digest, packed))
    return digest, side.mode
