"""Stores the changes that wait for review, and the user's corrections of Perch's work."""

import json
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

import attrs
from attrs import frozen

from perch_lsp.store.database import Database
from perch_lsp.wire import Json

# `discarded`: the change was lost with its unsaved buffer or its file, so this is no judgement.
# `restored`: the user has taken an earlier correction back.
Kind = Literal["rejected", "rewritten", "discarded", "restored"]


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
        self, workspace: str, known: Mapping[Path, str]
    ) -> tuple[dict[Path, tuple[str, Json]], set[Path]]:
        """Return the stored files whose revision differs from `known`, and those now gone."""

        def work(db: sqlite3.Connection) -> tuple[dict[Path, tuple[str, Json]], set[Path]]:
            query = "SELECT path, revision FROM pending WHERE workspace = ?"
            stored = {Path(os.fsdecode(p)): r for p, r in db.execute(query, (workspace,))}
            query = "SELECT body FROM pending WHERE workspace = ? AND path = ?"
            bodies = {}
            for path, revision in stored.items():
                if known.get(path) != revision:
                    (body,) = db.execute(query, (workspace, os.fsencode(path))).fetchone()
                    bodies[path] = revision, json.loads(body)
            return bodies, known.keys() - stored.keys()

        return await self._database.read(work)

    async def save(
        self,
        workspace: str,
        files: Mapping[Path, tuple[str, Json] | None],
        corrections: Sequence[Correction],
    ) -> None:
        listener = self.listener if corrections else None
        author, trains = await listener.corrector() if listener else ("", [])

        def work(db: sqlite3.Connection) -> None:
            insert = "INSERT INTO pending (workspace, path, revision, body) VALUES (?, ?, ?, ?)"
            for path, file in files.items():
                key = (workspace, os.fsencode(path))
                db.execute("DELETE FROM pending WHERE workspace = ? AND path = ?", key)
                if file:
                    revision, body = file
                    db.execute(insert, (*key, revision, json.dumps(body)))
            for correction in corrections:
                _save_correction(db, correction, (author, json.dumps(trains)))

        await self._database.write(work)
        if listener:
            listener.corrected()

    async def unsent(self, chat_id: str) -> list[Correction]:
        query = f"SELECT {', '.join(FIELDS)} FROM corrections WHERE chat_id = ? AND NOT told"
        return [Correction(*row) for row in await self._database.fetch(query, (chat_id,))]

    async def mark_sent(self, corrections: Sequence[Correction]) -> None:
        query = "UPDATE corrections SET told = 1 WHERE id = ? AND kind = ? AND now = ?"
        rows = [(one.id, one.kind, one.now) for one in corrections]
        await self._database.write(lambda db: db.executemany(query, rows))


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
