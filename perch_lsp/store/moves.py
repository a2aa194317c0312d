"""Moves a stored chat to another workspace, after its folder was renamed."""

import json
import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path

from perch_lsp.store.database import Database
from perch_lsp.store.reviews import Row
from perch_lsp.store.workspaces import workspace_key
from perch_lsp.wire import Json

_PATHS = {"changes": ("path", "destination", "root"), "seen": ("path",), "brackets": ("root",)}


async def move_chat(
    database: Database, chat_id: str, old: Path, new: Path, state: Json, pending: Mapping[Path, Row]
) -> None:
    """Move the chat with its journal. `pending` has its review states, by their old paths."""
    old_key, new_key = workspace_key(old), workspace_key(new)

    def moved(name: bytes) -> bytes:
        path = Path(os.fsdecode(name))
        return os.fsencode(new / path.relative_to(old)) if path.is_relative_to(old) else name

    def work(db: sqlite3.Connection) -> None:
        query = "UPDATE chats SET workspace = ?, state = ? WHERE id = ?"
        db.execute(query, (new_key, json.dumps(state), chat_id))
        db.create_function("moved", 1, lambda name: name and moved(name))
        for table, columns in _PATHS.items():
            changes = ", ".join(f"{column} = moved({column})" for column in columns)
            db.execute(f"UPDATE OR REPLACE {table} SET {changes} WHERE chat_id = ?", (chat_id,))
        # A file that has got hunks in the new folder meanwhile keeps those.
        query = """UPDATE OR IGNORE pending SET workspace = ?, path = moved(path), revision = ?,
            body = ? WHERE workspace = ? AND path = ?"""
        for path, row in pending.items():
            body = json.dumps(row.body)
            db.execute(query, (new_key, row.revision, body, old_key, os.fsencode(path)))

    await database.write(work)
