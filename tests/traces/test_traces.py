import json
import sqlite3
import time

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.store.chats import TraceStep
from perch_lsp.store.traces import TraceStore
from tests.support.client import RpcError
from tests.support.harness import ALLOW, bash, verdict
from tests.support.scripted import call, error, say, think

pytestmark = pytest.mark.anyio


async def latest(perch):
    return await perch.session.traces.replay((await perch.session.traces.recent(1))[0].id)


async def test_a_turn_is_replayed_with_what_was_said_called_and_returned(perch, user, model):
    user.write("f", "old\n")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(text="An earlier turn.")
    await perch.turn(
        [think("Look first."), say("Reading."), call("readLocalFile", path="f")],
        call("writeLocalFile", path="f", content="new\nlines\n"),
        call("statPath", "{broken"),
        say("Done."),
        text="Change f.",
    )
    user.write("f", "mine\n")
    requests, stored = len(model.requests), perch.rows("SELECT * FROM chats")
    steps = await latest(perch)
    assert [step.kind for step in steps] == ["user", *["model", "tool"] * 3, "model"]
    asked, first, read, _, written, _, broken, last = (step.text for step in steps)
    assert (asked, last) == ("Change f.", "--- Reply\nDone.")
    assert first == "--- Thinking\nLook first.\n--- Reply\nReading."
    assert read == f"--- Call\nreadLocalFile\npath: f\n--- Result\n{perch.told[0].rstrip()}"
    assert "content:\n  new\n  lines\n" in written
    assert written.endswith("-old\n+new\n+lines")
    assert f"{{broken\n--- Result\n{perch.told[2]}" in broken
    assert (user.read("f"), len(model.requests)) == (b"mine\n", requests)
    assert perch.rows("SELECT * FROM chats") == stored


async def test_helpers_and_reviews_are_traces_and_count_in_their_turn(perch, user, model):
    url = model.base_url("anthropic")
    user.configure(
        f'model = "anthropic/claude-opus-5-5"\n[providers.anthropic]\nbase_url = "{url}"'
    )
    await perch.new(permissions="auto-review")
    spawn = call("spawn_subagent", task="Make a repository.", name="Scout")
    script = [
        spawn,
        bash("git init sub"),
        verdict("deny", "Not asked for."),
        say("No."),
        say("Ok."),
    ]
    await perch.turn(*script, text="Delegate.")
    a_call = perch.items("usage")[0]["costUsd"] / 5
    review, helper, turn = rows = await perch.session.traces.recent(10)
    assert [(row.kind, row.title, row.cost_usd) for row in rows] == [
        ("review", "git init sub", pytest.approx(a_call)),
        ("subagent", "Scout: Make a repository.", pytest.approx(3 * a_call)),
        ("turn", "Delegate.", pytest.approx(5 * a_call)),
    ]
    for row, kinds in (
        (turn, "user notice model tool subagent model"),
        (helper, "task model tool review model report"),
        (review, "review"),
    ):
        steps = await perch.session.traces.replay(row.id)
        assert [step.kind for step in steps] == kinds.split()
        assert sum(step.cost_usd or 0 for step in steps) == pytest.approx(row.cost_usd)
        assert any("Not asked for." in step.text for step in steps) == (row is not turn)
    denied = (await perch.session.traces.replay(helper.id))[2].text
    assert denied.startswith("--- Call\nbash\ncommand: git init sub\n--- Result\nDenied.")
    assert helper.id in (await perch.session.traces.replay(turn.id))[4].title


async def test_steering_and_a_failure_are_in_their_places(perch):
    def steer(_):
        perch.app.task_group.start_soon(perch.start, "Be quick.")
        return ALLOW

    await perch.turn(bash("touch a"), error(401), answers=[steer])
    steps = await latest(perch)
    assert [step.kind for step in steps] == ["user", "model", "tool", "user", "model", "notice"]
    assert steps[3].text == "Be quick."
    assert steps[4].text == f"--- Error\n{steps[5].text}"
    assert (await perch.session.traces.recent(1))[0].cost_usd is None


async def test_runs_without_a_chat_are_listed_where_they_belong(perch, user):
    def step(at, text):
        return [TraceStep("", "model", at, 1, {"text": text, "usage": {"costUsd": 0.25}})]

    store, now = TraceStore(perch.app.database), time.time()
    await store.record("a", "reflection", str(user.project), "Here", step(now - 9, "One."))
    await store.record("b", "reflection", "/elsewhere", "There", step(now, ""))
    await store.record("c", "consolidation", "", "Everywhere", step(now - 5, ""))
    await store.record("a", "reflection", str(user.project), "Here", step(now - 8, "Two."))
    await perch.turn(text="Now.")
    rows = await perch.session.traces.recent(10)
    assert [(r.title, r.cost_usd) for r in rows[1:]] == [("Everywhere", 0.25), ("Here", 0.5)]
    assert [step.text for step in await perch.session.traces.replay("a")] == ["One.", "Two."]
    chat = perch.chat.id
    for unknown in ("", "z", f"{chat}/2", f"{chat}/0", f"{chat}/{'9' * 30}", "review-1", "\udc80"):
        with pytest.raises(UsageError, match="There is no trace"):
            await perch.session.traces.replay(unknown)


async def test_a_list_reads_no_chat_that_is_too_old_to_be_in_it(perch, user):
    old = await perch.new()
    await perch.turn(text="Old.")
    resumed = await perch.new()
    await perch.turn(text="First.")
    await perch.new()
    await perch.turn(text="Second.")
    perch.chat, perch.chat_id = resumed, resumed.id
    await perch.turn(text="Third.")
    database = sqlite3.connect(user.perch_home / "perch.db", isolation_level=None)
    database.execute("UPDATE trace_steps SET body = 'unreadable' WHERE chat_id = ?", (old.id,))
    database.close()
    assert [row.title for row in await perch.session.traces.recent(2)] == ["Third.", "Second."]


def test_the_protocol_and_the_command_line_agree(client, user, model):
    model.play(say("Hello \x1b[2J."))
    client.turn("Hi")
    (row,) = client.request("perch/traces/list")["traces"]
    steps = client.request("perch/traces/show", id=row["id"])["steps"]
    assert [step["text"] for step in steps] == ["Hi", "--- Reply\nHello \x1b[2J."]
    assert json.loads(user.perch("traces", "--json").stdout) == [row]
    shown = user.perch("traces", row["id"]).stdout
    assert ("=== 2. model: " in shown, "Hello" in shown, "\x1b" in shown) == (True, True, False)
    with pytest.raises(RpcError, match="limit must be"):
        client.request("perch/traces/list", limit=0)
