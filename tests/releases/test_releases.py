"""What each release stored opens whole in this one."""

import contextlib
import json
import sqlite3

import pytest

from tests.learning.school import texts
from tests.releases.keep import HERE, LARGE, restore
from tests.support.harness import Harness

pytestmark = pytest.mark.anyio
RELEASES = [folder.name for folder in HERE.iterdir() if (folder / "home").is_dir()]


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES)
async def test_its_settings_chat_hunks_rules_lessons_jobs_and_traces(user, model, release):
    restore(HERE / release, user)
    user.configure(
        (user.perch_home / "config.toml").read_text().replace("http://model.invalid", model.url)
    )
    async with Harness(user, model).running() as perch:
        loaded = await perch.session.preferences.load()
        assert (loaded.warnings, loaded.settings.effort) == ([], "medium")
        (head,) = await perch.session.recent(10)
        for words in "indent with tabs", "welcome":
            (found,) = await perch.session.history.search(words, 10)
            assert (found.chat_id, words in found.snippet) == (head.chat_id, True)
        assert "It is two." in await perch.session.history.export(head.chat_id)
        perch.chat, perch.chat_id = await perch.open(head.chat_id), head.chat_id
        kinds = {item.kind for item in perch.chat.transcript.page(None, 200)[0]}
        assert kinds >= {"thinking", "plan", "todos", "toolCall", "helper", "usage", "notice"}
        assert [file.path for file in await perch.session.review.listing()] == ["a.py"]
        assert await perch.chat.preferences.saved_rules()
        assert len(await texts(perch)) == 2

        assert (await perch.turn(text="Again."))["stopReason"] == "done"
        told = model.requests[-1].text
        kept = ["x went from 1 to 2.", "You are welcome.", "Indents with tabs.", "cut-a-release"]
        assert [text for text in kept if text not in told] == []
        await perch.turn(text="/rewind 3 files")
        assert user.read("a.py") == b"x = 1\n"
    traces = json.loads(user.perch("traces", "--json").stdout)
    assert {"turn", "subagent", "reflection"} <= {trace["kind"] for trace in traces}
    assert "0 3 * * *" in user.perch("jobs").stdout


async def test_a_reject_of_a_large_file_can_be_undone(user, model):
    restore(HERE / "format-2", user)
    async with Harness(user, model).running() as perch:
        assert perch.rows("SELECT count(*) FROM deltas") == [(1,)]
        await perch.session.review.undo_reject()
    assert user.read("large.txt").decode() == LARGE.replace("first", "second")


async def test_what_an_older_window_stores_after_the_migration_is_found(user, model):
    restore(HERE / "0.1.0", user)
    # As version 0.1.0 stores a chat.
    save = """INSERT INTO chats (id, workspace, title, created_at, updated_at, seq, state)
        SELECT ?, workspace, 'Later', 1, 2, 3, state FROM chats WHERE true LIMIT 1
        ON CONFLICT (id) DO UPDATE SET title = excluded.title, seq = excluded.seq,
            updated_at = excluded.updated_at, state = excluded.state"""
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as older:
        ((known,),) = older.execute("SELECT id FROM chats")
        async with Harness(user, model).running() as perch:
            assert await perch.session.history.search("heron", 10) == []
            for key in known, "0123456789ab", "0123456789ab":
                item = json.dumps({"id": "100", "turnId": "1", "kind": "message", "text": "Heron."})
                with older:
                    older.execute(save, (key,))
                    older.execute("INSERT OR REPLACE INTO items VALUES (?, 99, ?)", (key, item))
            found = await perch.session.history.search("heron", 10)
    assert {chat.chat_id for chat in found} == {known, "0123456789ab"}
