"""Which chat a pass learned from."""

import json

import pytest

from perch_lsp.home import Home
from perch_lsp.store.database import Database
from perch_lsp.store.lessons import LessonStore, Pass

CHAT = "0123456789ab"


@pytest.mark.anyio
@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.parametrize(
    ("origin", "chat_id"),
    [("any wording", CHAT), (f"ann in chat {CHAT}", None)],
    ids=["by its column", "as 0.1.0 stored it"],
)
async def test_a_pass_is_traced_to_its_chat(user, origin, chat_id, is_local):
    database = Database(Home(user.perch_home, user.perch_home))
    store, row = LessonStore(database), (CHAT, json.dumps({"staysLocal": is_local}))
    await database.write(
        lambda db: db.execute("INSERT INTO chats VALUES (?, '', '', 0, 0, 0, ?)", row)
    )
    await store.begin(Pass("p1", "assistant", "reflection", 0, origin, chat_id), [])
    assert await store.any_from_a_local_chat("assistant") is is_local
    assert not await store.any_from_a_local_chat("reviewer")
    database.close()
