"""Full-text search of chats: their titles, the user's messages and the answers.

Triggers mark a chat as stale when any version of Perch stores it, and a search indexes those first.
"""

import json
import re
import sqlite3
import unicodedata

from attrs import frozen

from perch_lsp.store.chats import IS_LISTED, ChatHead
from perch_lsp.store.database import Database

_BATCH = 200  # chats in a transaction, so that other windows never wait long
_MAX_WORDS = 50
_BEFORE, _AFTER = 40, 100  # a snippet's characters around the start of its match
# Chinese, Japanese and Thai have no spaces, so each of their characters is indexed as a word.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_SEPARATOR = "\u200b"


@frozen
class Match:
    head: ChatHead
    snippet: str


@frozen
class ChatSearch:
    _database: Database

    async def find(self, workspace: str, text: str, limit: int) -> list[Match]:
        """Return the chats that have all the words, newest first. The last may be a prefix."""
        words = [word for word in _indexable(text).split() if any(map(str.isalnum, word))]
        if not (words := words[:_MAX_WORDS]):
            return []
        await self.catch_up()
        phrases = " ".join('"{}"'.format(word.replace('"', " ")) for word in words) + "*"
        query = """WITH found AS (
                SELECT indexed_chats.* FROM chat_text
                CROSS JOIN indexed_chats ON id = chat_text.rowid
                WHERE chat_text MATCH ? AND workspace = ? ORDER BY updated_at DESC LIMIT ?
            )
            SELECT chats.id, chats.title, seq, state, chats.updated_at, text FROM found
            CROSS JOIN chats ON chats.id = chat_id
            CROSS JOIN chat_text ON chat_text.rowid = found.id
            ORDER BY found.updated_at DESC"""

        def work(db: sqlite3.Connection) -> list[Match]:
            patterns = _patterns(words)
            return [
                Match(ChatHead(key, title, seq, json.loads(state), at), _snippet(body, patterns))
                for key, title, seq, state, at, body in db.execute(
                    query, (phrases, workspace, limit)
                )
            ]

        return await self._database.read(work)

    async def catch_up(self) -> None:
        """Index the chats that have been stored since they were last indexed."""
        while await self._database.fetch("SELECT 1 FROM indexed_chats WHERE stale LIMIT 1"):
            await self._database.write(_index_some)


def _index_some(db: sqlite3.Connection) -> None:
    stale = db.execute("SELECT id, chat_id FROM indexed_chats WHERE stale LIMIT ?", (_BATCH,))
    query = f"SELECT workspace, updated_at, title FROM chats WHERE id = ? AND {IS_LISTED}"
    for key, chat_id in stale.fetchall():
        db.execute("DELETE FROM chat_text WHERE rowid = ?", (key,))
        workspace, at, title = db.execute(query, (chat_id,)).fetchone() or (None, None, None)
        if title is not None:
            row = key, _indexable(title), _indexable(_said(db, chat_id))
            db.execute("INSERT INTO chat_text (rowid, title, text) VALUES (?, ?, ?)", row)
        update = "UPDATE indexed_chats SET stale = 0, workspace = ?, updated_at = ? WHERE id = ?"
        db.execute(update, (workspace, at, key))


def _said(db: sqlite3.Connection, chat_id: str) -> str:
    """Return the user's messages and the answers, without those of subagents and rewound turns."""
    query = """SELECT body FROM items WHERE chat_id = ? AND json_valid(body)
        AND json_extract(body, '$.kind') IN ('turn', 'userMessage', 'message') ORDER BY position"""
    items = [json.loads(body) for (body,) in db.execute(query, (chat_id,))]
    rewound = {item.get("id") for item in items if item.get("rewound")}
    shown = (item for item in items if not (item.get("turnId") in rewound or item.get("parentId")))
    return "\n".join(item["text"] for item in shown if item.get("text"))


def _indexable(text: str) -> str:
    text = text.replace("\0", " ")
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return _UNSPACED.sub(rf"{_SEPARATOR}\g<0>{_SEPARATOR}", text)


def _patterns(words: list[str]) -> list[re.Pattern[str]]:
    """Return patterns for the whole query, and then for each of its words."""
    parts = [re.findall(r"[^\W_]+", word) for word in words]
    phrases = [[part for word in parts for part in word], *parts]
    sources = dict.fromkeys(r"[\W_]+".join(phrase) for phrase in phrases)
    return [re.compile(rf"(?<![^\W_]){source}", re.IGNORECASE) for source in sources]


def _snippet(text: str, patterns: list[re.Pattern[str]]) -> str:
    """Return the text around the first match. SQLite's `snippet` is quadratic in the matches."""
    at = next((found.start() for pattern in patterns if (found := pattern.search(text))), 0)
    start, end = max(at - _BEFORE, 0), at + _AFTER
    if start and (space := re.search(r"\s", text[start:at])):
        start += space.end()
    shown = " ".join(text[start:end].replace(_SEPARATOR, "").split())
    return f"{'…' if start else ''}{shown}{'…' if end < len(text) else ''}"
