"""The journal of changes. An entry is written before its change is made, so nothing is lost."""

import enum
import json
import os
import sqlite3
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, frozen

from perch_lsp.store import contents
from perch_lsp.store.database import Database
from perch_lsp.types.changes import ChangeKind

# `unknown` until the change is confirmed, and for good if Perch was killed before that.
Status = Literal["unknown", "applied", "failed"]
_COLUMNS = """id, kind, path, destination, before, before_mode, after, after_mode, root,
    by_rewind, started, git_log_size"""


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
    IGNORED_GONE = "an ignored file went during the command, and this may be its only copy"
    STASH_DROPPED = "it came from a stash that is now dropped, so this may be its only copy"
    OTHER_CHAT = "another chat changed it at the same time"
    DURING_HOOK = "it changed while a hook ran, and the turn had not touched it"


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

    @property
    def paths(self) -> list[Path]:
        """Its path, and for a move the destination too."""
        return [self.path, self.destination] if self.destination else [self.path]


@frozen
class Authored:
    chat_id: str
    turn_id: str
    entry: JournalEntry


def kind_of(before: Side | None, after: Side | None) -> ChangeKind:
    return ChangeKind.DELETE if not after else ChangeKind.EDIT if before else ChangeKind.CREATE


@frozen
class RunningCommand:
    """The checkpoint up to which a running command's changes have been journalled."""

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
        self,
        chat_id: str,
        turn_id: str,
        entries: Sequence[JournalEntry],
        status: Status = "unknown",
    ) -> list[int]:
        """Write entries, by default for changes that are about to be made. Return their ids."""
        return await self._database.write(
            lambda db: [_insert(db, chat_id, turn_id, entry, status) for entry in entries]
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

    async def command_recorded(self, command: RunningCommand, *, ended: bool) -> None:
        """Note that the command's changes up to `command.checkpoint` have been recorded."""
        query = "UPDATE brackets SET checkpoint = ?, started = ?, git_log_size = ? WHERE id = ?"
        row: tuple[object, ...] = (
            command.checkpoint,
            command.started,
            command.git_log_size,
            command.id,
        )
        if ended:
            query, row = "DELETE FROM brackets WHERE id = ?", (command.id,)
        await self._database.write(lambda db: db.execute(query, row))

    async def unfinished_commands(self, chat_id: str) -> list[RunningCommand]:
        query = """SELECT turn_id, root, checkpoint, started, git_log_size, id
            FROM brackets WHERE chat_id = ?"""
        rows = await self._database.fetch(query, (chat_id,))
        return [RunningCommand(turn, _path(root), *rest) for turn, root, *rest in rows]

    async def changed_since(self, moment: float) -> list[JournalEntry]:
        """Return the changes of all chats that have ended since then, oldest first."""
        query = f"""SELECT {_COLUMNS}, doubt FROM changes INDEXED BY changes_by_end
            WHERE ended >= ? AND status != 'failed' ORDER BY id"""
        return [_entry(*row) for row in await self._database.fetch(query, (moment,))]

    async def standing(self, chat_id: str, first_turn: int) -> list[JournalEntry]:
        """Return the unreverted changes of that turn and the later ones, newest first."""
        where = "NOT by_rewind AND reverted_by IS NULL AND CAST(turn_id AS INTEGER) >= ?"
        return await self._select(f"chat_id = ? AND {where}", chat_id, first_turn)

    async def made_by_rewind(self, chat_id: str, turn_id: str) -> list[JournalEntry]:
        return await self._select("chat_id = ? AND by_rewind AND turn_id = ?", chat_id, turn_id)

    async def by_ids(self, ids: Sequence[int]) -> list[JournalEntry]:
        """Return those entries, newest first."""
        return await self._select("id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    async def latest(self, path: Path, most: int) -> list[JournalEntry]:
        """Return the last changes of a file, newest first."""
        where = "id IN (SELECT id FROM changes WHERE path = ? ORDER BY id DESC LIMIT ?)"
        return await self._select(where, os.fsencode(path), most)

    async def previous(self, paths: Collection[Path], before: int | None) -> Authored | None:
        """Return the last change of one of these files, or move onto one, before that entry."""
        names = list(map(os.fsencode, paths))
        targets = [os.fsencode(place) for path in paths for place in (path, *path.parents)]
        earlier = f"status != 'failed' AND id < {before or 2**62}"
        query = f"""SELECT id, chat_id, turn_id FROM changes INDEXED BY changes_by_path
                WHERE path IN ({", ".join("?" * len(names))}) AND destination IS NULL AND {earlier}
            UNION ALL SELECT id, chat_id, turn_id FROM changes INDEXED BY moves
                WHERE destination IS NOT NULL AND {earlier}
                    AND destination IN ({", ".join("?" * len(targets))})
            ORDER BY id DESC LIMIT 1"""
        for key, chat_id, turn_id in await self._database.fetch(query, [*names, *targets]):
            return Authored(chat_id, turn_id, (await self.by_ids([key]))[0])
        return None

    async def of_turn(self, chat_id: str, turn_id: str, most: int) -> list[JournalEntry]:
        """Return a turn's last edits and deletions, newest first."""
        where = "chat_id = ? AND turn_id = ? AND NOT by_rewind AND before IS NOT NULL"
        return (await self._select(where, chat_id, turn_id))[:most]

    async def _select(self, where: str, *values: object) -> list[JournalEntry]:
        query = f"""SELECT {_COLUMNS}, coalesce(doubt, (
                    SELECT '{Uncertainty.OTHER_CHAT}'
                    FROM changes AS other INDEXED BY changes_by_path
                    WHERE ours.root IS NOT NULL AND other.path = ours.path
                        AND other.chat_id != ours.chat_id AND other.status != 'failed'
                        AND other.started <= ours.ended AND other.ended >= ours.started
                ))
            FROM changes AS ours WHERE status != 'failed' AND {where}
            ORDER BY id DESC"""
        return [_entry(*row) for row in await self._database.fetch(query, values)]

    async def mark_reverted(self, ids: Sequence[int], by_turn: str | None) -> None:
        """Note which turn has reverted these entries. None says that they stand again."""
        query = "UPDATE changes SET reverted_by = ? WHERE id = ?"
        await self._database.write(lambda db: db.executemany(query, [(by_turn, n) for n in ids]))

    async def reverted_by(self, chat_id: str, turn_id: str) -> list[int]:
        query = "SELECT id FROM changes WHERE chat_id = ? AND reverted_by = ?"
        return [key for (key,) in await self._database.fetch(query, (chat_id, turn_id))]

    async def blobs(self, digests: Collection[str]) -> dict[str, bytes]:
        def read(db: sqlite3.Connection, digest: str) -> bytes:
            if (content := contents.load(db, digest)) is None:
                raise self._database.damaged()
            return content

        return await self._database.read(lambda db: {one: read(db, one) for one in digests})


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _entry(key: int, kind: str, path: bytes, destination: bytes | None, *rest: Any) -> JournalEntry:
    before, before_mode, after, after_mode, root, by_rewind, started, git_log_size, reason = rest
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
    similar = contents.latest_version(db, entry.path)
    before = _store_side(db, entry.before, similar)
    sides = [*before, *_store_side(db, entry.after, before[0] or similar)]
    when = [entry.started, time.time(), entry.git_log_size]
    state = [entry.uncertain_reason, entry.by_rewind, status]
    query = """INSERT INTO changes (chat_id, turn_id, kind, path, destination, root,
            before, before_mode, after, after_mode, started, ended, git_log_size,
            doubt, by_rewind, status)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
    cursor = db.execute(query, (chat, turn, entry.kind.value, *paths, *sides, *when, *state))
    assert cursor.lastrowid
    return cursor.lastrowid


def _store_side(
    db: sqlite3.Connection, side: Side | None, similar: str | None
) -> tuple[str | None, int | None]:
    """Store the content, and return its id and mode."""
    if side is None:
        return None, None
    if isinstance(side.content, str):
        return side.content, side.mode
    return contents.store(db, side.content, similar), side.mode
