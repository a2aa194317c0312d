import contextlib
import json
import sqlite3
import stat
import threading

import anyio
import pytest

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.store.database import Database, StoreError
from perch_lsp.types.items import UserItem
from tests.support.harness import Harness, happened
from tests.support.scripted import APIS, call, hold, say, think

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("api", APIS)
async def test_a_resumed_chat_is_whole(user, model, api):
    user.configure(model.config(api))
    user.write("f", "1\n")
    async with Harness(user, model).running() as first:
        await first.new(permissions="take-the-wheel")
        await first.turn([think("Hm."), call("readLocalFile", path="f")], say("One."), text="See f")
    async with Harness(user, model).running() as second:
        (head,) = await second.session.recent(10)
        assert head.title == "See f"
        second.chat = await second.open(head.chat_id)
        assert second.chat.conversation.history == first.chat.conversation.history
        items, earlier = second.chat.transcript.page(None, 100)
        assert (wire.dump(items), earlier) == (first.items(), None)
        await second.turn(call("writeLocalFile", path="f", content="2\n"))  # it has read the file
        assert second.updates[0]["seq"] == first.updates[-1]["seq"] + 1
    assert user.read("f") == b"2\n"


async def test_a_message_that_waits_for_the_next_step_outlasts_a_kill(perch, user, model):
    model.play(thinking := hold(say("Late.")))
    await perch.new()
    await perch.send(perch.chat, "Begin.")
    await happened(thinking.reached)
    await perch.send(perch.chat, "Leave the tests alone.")
    await anyio.wait_all_tasks_blocked()
    stored = await perch.chat.services.chats.load(perch.chat.id)
    survivor = perch.session._chats._build(stored, perch.chat.options.config)
    assert survivor.transcript.items_of(UserItem)[-1].text == "Leave the tests alone."
    assert survivor.conversation.pending_reminders[-1].endswith(
        "had not read it:\nLeave the tests alone."
    )
    await perch.session.cancel(perch.chat.id)
    assert (await perch.chat.services.chats.load(perch.chat.id)).head.state["news"] == []


async def test_each_step_is_stored_before_the_next_with_its_trace(perch, user):
    stored = []

    def look(_):
        stored.extend(
            json.loads(body)["kind"] for (body,) in perch.rows("SELECT body FROM messages")
        )
        return say("Done.")

    await perch.turn(call("statPath", path="f"), look)
    assert stored == ["note", "user", "reply", "toolResult"]
    trace = [
        (kind, json.loads(body)) for kind, body in perch.rows("SELECT kind, body FROM trace_steps")
    ]
    assert [kind for kind, _ in trace] == ["model", "tool", "model"]
    assert trace[0][1]["usage"]["inputTokens"] == perch.model.usage.input
    assert (trace[1][1]["tool"], trace[1][1]["risk"]) == ("statPath", "read")
    origins = perch.rows("SELECT DISTINCT author, trainer, agent, workspace FROM messages")
    assert origins == [("tester", 1, "assistant", str(user.project))]
    assert stat.S_IMODE((user.perch_home / "perch.db").stat().st_mode) == 0o600


async def test_what_could_not_be_stored_is_stored_later(perch, user):
    await perch.turn(text="One.")
    database = sqlite3.connect(user.perch_home / "perch.db", isolation_level=None)
    database.execute(
        "CREATE TRIGGER full BEFORE INSERT ON items BEGIN SELECT raise(ABORT, 'no'); END"
    )
    assert (await perch.turn(text="Two."))["stopReason"] == "error"
    assert "can't use its database" in perch.texts("notice")[-1]
    database.execute("DROP TRIGGER full")
    database.close()
    await perch.turn(text="Three.")
    stored = await perch.chat.services.chats.load(perch.chat.id)
    assert [message for _, message in stored.messages] == perch.chat.conversation.history
    assert stored.items == perch.items()


async def test_a_damaged_database_is_named_and_left_alone(perch, user):
    (user.perch_home / "perch.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match=r"perch\.db.*Move the file aside"):
        await perch.new()
    assert (user.perch_home / "perch.db").read_bytes() == b"not a database" * 100


async def test_a_chat_is_resumed_only_in_its_workspace(user, model):
    async with Harness(user, model).running() as first:
        await first.turn()
    async with Harness(user, model).running([user.home]) as elsewhere:
        assert await elsewhere.session.recent(10) == []
        with pytest.raises(PerchError, match=f"belongs to {user.project}"):
            await elsewhere.open(first.chat.id)


@pytest.fixture
async def two_connections(user, monkeypatch):
    """Perch's connection to a large database, which waits only for its size, and another."""
    monkeypatch.setattr("perch_lsp.store.database._BUSY_SECONDS", 0)
    database = Database(Home(user.perch_home, user.perch_home))
    await database.write(lambda db: db.execute("INSERT INTO blobs VALUES ('a', zeroblob(4e7))"))
    with contextlib.closing(sqlite3.connect(database.path, isolation_level=None)) as other:
        yield database, other
    database.close()


async def test_a_write_waits_for_another_window_that_rewrites_a_large_database(two_connections):
    database, other = two_connections
    has_begun = threading.Event()

    def trace(statement):
        if statement == "BEGIN IMMEDIATE":
            has_begun.set()

    await database.read(lambda db: db.set_trace_callback(trace))
    other.execute("BEGIN IMMEDIATE")
    async with anyio.create_task_group() as group:
        group.start_soon(database.write, lambda db: db.execute("DELETE FROM blobs"))
        await anyio.to_thread.run_sync(has_begun.wait)
        other.execute("UPDATE blobs SET data = randomblob(4e7)")
        other.execute("COMMIT")
    assert await database.fetch("SELECT count(*) FROM blobs") == [(0,)]


async def test_a_rewrite_retries_until_a_reader_has_finished(two_connections):
    database, other = two_connections
    checkpoints = threading.Semaphore(0)

    def trace(statement):
        if "wal_checkpoint" in statement:
            checkpoints.release()

    await database.read(lambda db: db.set_trace_callback(trace))
    other.execute("BEGIN")
    other.execute("SELECT count(*) FROM blobs").fetchall()
    async with anyio.create_task_group() as group:
        group.start_soon(database.rewrite)
        for _ in range(2):
            assert await anyio.to_thread.run_sync(checkpoints.acquire, True, 60)
        other.execute("COMMIT")
    assert database.path.with_name("perch.db-wal").stat().st_size == 0


async def test_a_rewrite_gives_up_on_a_reader_that_stays(two_connections, monkeypatch):
    database, other = two_connections
    monkeypatch.setattr("perch_lsp.store.database._BYTES_PER_SECOND", 10**12)
    other.execute("BEGIN")
    other.execute("SELECT count(*) FROM blobs").fetchall()
    with pytest.raises(StoreError, match="Another process is reading"):
        await database.rewrite()
