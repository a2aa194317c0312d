import contextlib
import re
import sqlite3

import pytest

from perch_lsp.errors import PerchError
from tests.support.harness import Harness
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
NAMED = r"perch\.db.*Move the file aside"


@pytest.fixture
async def chat_id(user, model):
    """Of a stored chat that edited a file."""
    user.write("f", "old\n")
    async with Harness(user, model).running() as perch:
        await perch.tool("editLocalFile", path="f", old_text="old", new_text="new")
    return perch.chat.id


def damage(user, statement):
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database, database:
        database.execute(statement)


async def test_a_file_cut_short_is_kept_and_the_advice_works(user, model, chat_id):
    path = user.perch_home / "perch.db"
    half = path.read_bytes()[: path.stat().st_size // 2]
    path.write_bytes(half)
    async with Harness(user, model).running() as perch:
        with pytest.raises(PerchError, match=NAMED):
            await perch.open(chat_id)
    assert path.rename(user.folder / "aside").read_bytes() == half
    async with Harness(user, model).running() as perch:
        assert (await perch.turn(call("readLocalFile", path="f")))["stopReason"] == "done"
        assert "new" in perch.told[-1]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE messages SET body = substr(body, 1, 9)",
        "UPDATE items SET body = CAST(x'ff' AS TEXT)",
        "DROP TABLE seen",
    ],
)
async def test_a_damaged_row_names_the_database(user, model, chat_id, statement):
    damage(user, statement)
    async with Harness(user, model).running() as perch:
        with pytest.raises(PerchError, match=NAMED):
            await perch.open(chat_id)


@pytest.mark.parametrize("column", ["messages SET body", "items SET body", "chats SET state"])
async def test_a_row_of_the_wrong_shape_costs_only_its_chat(user, model, chat_id, column):
    damage(user, f"UPDATE {column} = '{{}}'")
    async with Harness(user, model).running() as perch:
        with pytest.raises(PerchError, match=rf"Chat {chat_id} is damaged in .*perch\.db"):
            await perch.open(chat_id)
        assert (await perch.turn())["stopReason"] == "done"


@pytest.mark.parametrize("statement", ["UPDATE blobs SET data = x'00'", "DELETE FROM blobs"])
async def test_a_rewind_without_the_old_text_leaves_the_file(user, model, chat_id, statement):
    damage(user, statement)
    async with Harness(user, model).running() as perch:
        perch.chat = await perch.open(chat_id)
        await perch.turn(text="/rewind", answers=[lambda asked: {"answer": asked["options"][0]}])
    assert re.search(NAMED, perch.texts("notice")[-1])
    assert user.read("f") == b"new\n"
