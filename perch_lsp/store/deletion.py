"""Removes chats from the database, so that none of their text stays in its files."""

import sqlite3

from attrs import frozen

from perch_lsp.store import contents
from perch_lsp.store.database import Database

_BY_CHAT = ("messages", "items", "seen", "trace_steps", "brackets", "reviewed")
# What a pending hunk needs, or makes when it is rejected. It goes once the chat has no such hunk.
_FOR_REVIEW = ("changes", "corrections", "correctors")
# Version 0.1.0 stored no `chat_id`, but ended a reflection's origin with it.
_PASSES = "SELECT id FROM passes WHERE coalesce(chat_id, substr(origin, -12)) = :chat"
_REFLECTIONS = "SELECT id FROM runs WHERE title LIKE '% reviews chat ' || :chat"
_USED_CONTENTS = """SELECT before FROM changes WHERE before IS NOT NULL
    UNION SELECT after FROM changes WHERE after IS NOT NULL
    UNION SELECT value FROM rejects, json_each(body, '$.texts')"""


@frozen
class ChatDeletion:
    _database: Database

    async def unused_since(self, moment: float) -> list[str]:
        query = "SELECT id FROM chats WHERE updated_at < ? ORDER BY updated_at"
        return [key for (key,) in await self._database.fetch(query, (moment,))]

    async def lesson_count(self, chat_id: str) -> int:
        """Count the changes to lessons that came from the chat, and haven't been undone."""
        query = f"SELECT count(*) FROM lessons WHERE undone_by IS NULL AND pass_id IN ({_PASSES})"
        return int((await self._database.fetch(query, {"chat": chat_id}))[0][0])

    async def delete(self, chat_id: str, worktree_key: str | None) -> None:
        """Delete the chat's rows, and those of its worktree. `wipe` or `reclaim` must follow."""
        statements = [
            f"""UPDATE passes SET stays_local = 1 WHERE id IN ({_PASSES}) AND EXISTS (
                SELECT 1 FROM chats
                WHERE id = :chat AND json_valid(state) AND json_extract(state, '$.staysLocal'))""",
            f"""UPDATE lessons SET body = json_remove(body, '$.quote', '$.reason')
                WHERE pass_id IN ({_PASSES})""",
            f"DELETE FROM trace_steps WHERE chat_id IN ({_REFLECTIONS})",
            f"DELETE FROM runs WHERE id IN ({_REFLECTIONS})",
            *(f"DELETE FROM {table} WHERE chat_id = :chat" for table in _BY_CHAT),
            "DELETE FROM corrections WHERE chat_id = :chat",
            "DELETE FROM pending WHERE workspace = :worktree",
            "DELETE FROM rejects WHERE workspace = :worktree OR instr(body, :chat)",
            """DELETE FROM annotations
                WHERE workspace = :worktree OR json_extract(body, '$.chatId') = :chat""",
            """DELETE FROM chat_text
                WHERE rowid IN (SELECT id FROM indexed_chats WHERE chat_id = :chat)""",
            "DELETE FROM indexed_chats WHERE chat_id = :chat",
            "DELETE FROM chats WHERE id = :chat",
            "INSERT OR IGNORE INTO deleted_chats (id) VALUES (:chat)",
        ]

        def work(db: sqlite3.Connection) -> None:
            for statement in statements:
                db.execute(statement, {"chat": chat_id, "worktree": worktree_key})

        await self._database.write(work)

    async def wipe(self) -> None:
        """Clear deleted text out of the journal, the search index, the free pages and the log."""
        await self._database.write(_sweep)
        await self._database.rewrite()

    async def reclaim(self) -> None:
        """Like `wipe`, but rewrite the file, which blocks all writers, only if it would shrink."""
        await self._database.write(_sweep)
        query = (
            "SELECT freelist_count * 4 > page_count FROM pragma_freelist_count, pragma_page_count"
        )
        if (await self._database.fetch(query))[0][0]:
            await self._database.rewrite()


def _sweep(db: sqlite3.Connection) -> None:
    # A pending state names the chats of its hunks, and the journal entries that made its file.
    query = """SELECT id FROM deleted_chats AS chat
        WHERE NOT EXISTS (SELECT 1 FROM pending WHERE instr(body, chat.id)) AND id NOT IN (
            SELECT chat_id FROM changes WHERE id IN (
                SELECT value FROM pending, json_each(body, '$.created') WHERE json_valid(body)))"""
    finished = db.execute(query).fetchall()
    for table in _FOR_REVIEW:
        db.executemany(f"DELETE FROM {table} WHERE chat_id = ?", finished)
    db.executemany("DELETE FROM rejects WHERE instr(body, ?)", finished)
    db.executemany("DELETE FROM deleted_chats WHERE id = ?", finished)
    contents.keep_only(db, _USED_CONTENTS)
    # FTS5 only marks a row's words as deleted, until its segments are merged.
    db.execute("INSERT INTO chat_text (chat_text) VALUES ('optimize')")
