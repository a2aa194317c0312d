"""Stores the changes that wait for review, and the user's corrections of Perch's work."""

import json
import os
import sqlite3
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

import attrs
from attrs import frozen

from perch_lsp.store import contents
from perch_lsp.store.database import Database
from perch_lsp.wire import Json

# `discarded`: the change was lost with its unsaved buffer or its file, so this is no judgement.
# `restored`: the user has taken an earlier correction back.
# `dismissed`: it is about a review's finding, whose message is in `new`.
Kind = Literal["rejected", "rewritten", "discarded", "restored", "dismissed"]
_UNDO_SECONDS = 30 * 24 * 3600


@frozen
class Correction:
    id: str  # the hunk's. Only its latest correction is kept.
    chat_id: str
    turn_id: str
    kind: Kind
    path: str  # as the model knows it; for a command or a plan, its title
    line: int | None = None  # from 1
    old: str = ""
    new: str = ""  # what Perch wrote
    now: str = ""  # the text after the user's correction
    feedback: str | None = None
    told: bool = False  # it has been sent to the model


FIELDS = [field.name for field in attrs.fields(Correction)]


@frozen
class Row:
    """The stored review state of one path."""

    revision: str  # changes with every write
    body: Json


class CorrectionListener(Protocol):
    async def corrector(self) -> tuple[str, list[str]]:
        """Return this process's user, and the agents that they train."""

    def corrected(self) -> None:
        """Called after corrections have been stored."""


class ReviewStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.listener: CorrectionListener | None = None

    async def changed(
        self, workspace: str, known: Mapping[Path, str], only: Collection[Path] | None = None
    ) -> dict[Path, Row | None]:
        """Return the rows whose revision differs from `known`, with None for those now gone."""

        def work(db: sqlite3.Connection) -> dict[Path, Row | None]:
            query = "SELECT path, revision FROM pending WHERE workspace = ?"
            if only is None:
                names = {os.fsencode(path): path for path in known}
                rows = db.execute(query, (workspace,))
                stored = {names.get(p) or Path(os.fsdecode(p)): revision for p, revision in rows}
            else:
                stored = {p: found for p in only if (found := _revision(db, workspace, p))}
            query = "SELECT body FROM pending WHERE workspace = ? AND path = ?"
            asked = known.keys() if only is None else [path for path in only if path in known]
            changed: dict[Path, Row | None] = {path: None for path in asked if path not in stored}
            for path, revision in stored.items():
                if known.get(path) != revision:
                    (body,) = db.execute(query, (workspace, os.fsencode(path))).fetchone()
                    changed[path] = Row(revision, json.loads(body))
            return changed

        return await self._database.read(work)

    async def save(
        self,
        workspace: str,
        rows: Mapping[Path, Row | None],
        expected: Mapping[Path, str | None],
        corrections: Sequence[Correction],
    ) -> set[Path]:
        """Write or delete rows. Return those left alone, as their revision wasn't the expected."""
        listener = self.listener if corrections else None
        author, trains = await listener.corrector() if listener else ("", [])

        def work(db: sqlite3.Connection) -> set[Path]:
            stale = {path for path in expected if _revision(db, workspace, path) != expected[path]}
            insert = "INSERT INTO pending (workspace, path, revision, body) VALUES (?, ?, ?, ?)"
            for path in rows.keys() - stale:
                key = (workspace, os.fsencode(path))
                db.execute("DELETE FROM pending WHERE workspace = ? AND path = ?", key)
                if row := rows[path]:
                    db.execute(insert, (*key, row.revision, json.dumps(row.body)))
            for correction in corrections:
                _save_correction(db, correction, (author, json.dumps(trains)))
            return stale

        stale = await self._database.write(work)
        if listener:
            listener.corrected()
        return stale

    async def of_chat(self, chat_id: str) -> list[tuple[str, Path, Row]]:
        """Return the states that may hold that chat's changes, with workspace and path."""
        query = "SELECT workspace, path, revision, body FROM pending WHERE instr(body, ?)"
        return await self._database.read(
            lambda db: [
                (workspace, Path(os.fsdecode(path)), Row(revision, json.loads(body)))
                for workspace, path, revision, body in db.execute(query, (chat_id,))
            ]
        )

    async def chat_titles(self, chat_ids: Collection[str]) -> dict[str, str]:
        query = "SELECT id, title FROM chats WHERE id IN (SELECT value FROM json_each(?))"
        return dict(await self._database.fetch(query, (json.dumps(list(chat_ids)),)))

    async def running_commands(self) -> list[tuple[Path, float]]:
        """Return the folder and the start of each command that runs, in any process."""
        rows = await self._database.fetch("SELECT root, started FROM brackets")
        return [(Path(os.fsdecode(root)), started) for root, started in rows]

    async def save_reject(
        self, workspace: str, reject_id: str, body: Json, texts: Mapping[Path, bytes]
    ) -> None:
        """Store a reject's record, and apart from it its files' `texts`, which may be large."""

        def work(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM rejects WHERE at < ?", (time.time() - _UNDO_SECONDS,))
            digests = {
                str(path): contents.store(db, text, contents.latest_version(db, path))
                for path, text in texts.items()
            }
            query = "INSERT OR REPLACE INTO rejects (id, workspace, at, body) VALUES (?, ?, ?, ?)"
            whole = json.dumps(body | {"texts": digests})
            db.execute(query, (reject_id, workspace, time.time(), whole))

        await self._database.write(work)

    async def find_reject(
        self, workspace: str, reject_id: str | None
    ) -> tuple[str, Json, dict[Path, bytes]] | None:
        """Return the id, record and texts of that reject, or of the latest if none is named."""
        query = """SELECT id, body FROM rejects WHERE workspace = ?1 AND coalesce(id = ?2, 1)
            ORDER BY at DESC LIMIT 1"""

        def work(db: sqlite3.Connection) -> tuple[str, Json, dict[Path, bytes]] | None:
            if (row := db.execute(query, (workspace, reject_id)).fetchone()) is None:
                return None
            body, texts = json.loads(row[1]), {}
            for name, digest in body.pop("texts", {}).items():
                if (text := contents.load(db, digest)) is None:
                    raise self._database.damaged()
                texts[Path(name)] = text
            return row[0], body, texts

        return await self._database.read(work)

    async def forget_reject(self, reject_id: str) -> None:
        query = "DELETE FROM rejects WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (reject_id,)))

    async def unsent(self, chat_id: str) -> list[Correction]:
        query = f"SELECT {', '.join(FIELDS)} FROM corrections WHERE chat_id = ? AND NOT told"
        return [Correction(*row) for row in await self._database.fetch(query, (chat_id,))]

    async def mark_sent(self, corrections: Sequence[Correction]) -> None:
        query = "UPDATE corrections SET told = 1 WHERE id = ? AND kind = ? AND now = ?"
        rows = [(one.id, one.kind, one.now) for one in corrections]
        await self._database.write(lambda db: db.executemany(query, rows))


def _revision(db: sqlite3.Connection, workspace: str, path: Path) -> str | None:
    query = "SELECT revision FROM pending WHERE workspace = ? AND path = ?"
    row = db.execute(query, (workspace, os.fsencode(path))).fetchone()
    return str(row[0]) if row else None


def _save_correction(db: sqlite3.Connection, correction: Correction, who: tuple[str, str]) -> None:
    # Record the author apart: a later correction replaces this row, but the model may have seen it.
    query = "INSERT OR IGNORE INTO correctors (chat_id, author, trains, since) VALUES (?, ?, ?, ?)"
    db.execute(query, (correction.chat_id, *who, time.time()))
    if correction.kind == "restored":
        sent = db.execute("SELECT 1 FROM corrections WHERE id = ? AND told", (correction.id,))
        if not sent.fetchone():  # the model never saw it, so there is nothing to retract
            db.execute("DELETE FROM corrections WHERE id = ?", (correction.id,))
            return
    query = f"""INSERT OR REPLACE INTO corrections (at, author, trains, {", ".join(FIELDS)})
        VALUES (?, ?, ?{", ?" * len(FIELDS)})"""
    db.execute(query, (time.time(), *who, *attrs.astuple(correction)))
