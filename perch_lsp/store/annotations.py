"""Stores what is attached to lines of a file: a review's findings, and the user's notes."""

import json
import os
import sqlite3
import zlib
from collections.abc import Collection
from pathlib import Path

from attrs import frozen

from perch_lsp.store.database import Database
from perch_lsp.wire import Json


@frozen
class AnnotationRow:
    id: str
    path: Path
    base: str  # the file's text, in which the body's lines are counted
    body: Json


@frozen
class AnnotationStore:
    """A row never changes: another takes its place, so that other processes notice."""

    _database: Database

    async def changed(
        self, workspace: str, kind: str, known: Collection[str]
    ) -> dict[str, AnnotationRow | None]:
        """Return every row by its revision, oldest first, with None for those that are known."""

        def work(db: sqlite3.Connection) -> dict[str, AnnotationRow | None]:
            def row(revision: str) -> AnnotationRow:
                query = "SELECT id, path, base, body FROM annotations WHERE revision = ?"
                key, path, base, body = db.execute(query, (revision,)).fetchone()
                text = zlib.decompress(base).decode(errors="surrogatepass")
                return AnnotationRow(key, Path(os.fsdecode(path)), text, json.loads(body))

            query = (
                "SELECT revision FROM annotations WHERE workspace = ? AND kind = ? ORDER BY rowid"
            )
            revisions = db.execute(query, (workspace, kind)).fetchall()
            return {one: None if one in known else row(one) for (one,) in revisions}

        return await self._database.read(work) if self._database.path.exists() else {}

    async def save(self, workspace: str, kind: str, row: AnnotationRow) -> None:
        query = """INSERT OR REPLACE INTO annotations
            (id, revision, workspace, kind, path, base, body)
            VALUES (?, hex(randomblob(8)), ?, ?, ?, ?, ?)"""

        def work(db: sqlite3.Connection) -> None:
            base = zlib.compress(row.base.encode(errors="surrogatepass"), 1)
            values = (row.id, workspace, kind, os.fsencode(row.path), base, json.dumps(row.body))
            db.execute(query, values)

        await self._database.write(work)

    async def remove(self, ids: Collection[str]) -> None:
        query = "DELETE FROM annotations WHERE id IN (SELECT value FROM json_each(?))"
        await self._database.write(lambda db: db.execute(query, (json.dumps(list(ids)),)))
