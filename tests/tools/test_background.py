import os
import tracemalloc

import anyio
import pytest

from tests.support.harness import Harness
from tests.support.processes import Pids, assert_gone
from tests.support.scripted import call

pytestmark = pytest.mark.anyio


async def test_output_is_read_bit_by_bit_and_the_end_is_heard(perch, user, model):
    go = user.folder / "go"
    os.mkfifo(go)
    told = await perch.tool("run_in_background", command=f"echo one; cat {go}; exit 4")
    assert told == "Started as task 1."
    await perch.until(lambda: perch.texts("task") == ["one\n"])
    assert (await perch.tool("check_background_task", id="1")).startswith("one\n[Task 1")
    assert "(no new output)" in await perch.tool("wait_for_background_task", id="1", timeout_s=0)
    assert "running for" in await perch.tool("list_background_tasks")
    await anyio.to_thread.run_sync(go.write_text, "two\n")
    await perch.until(lambda: perch.items("task")[0]["status"] == "failed")
    await perch.turn()
    assert "): exit code 4." in model.requests[-1].user_texts[-2]
    assert (await perch.tool("check_background_task", id=1)).startswith("two\n[")
    assert "The tasks are 1." in await perch.tool("check_background_task", id="7")


@pytest.mark.parametrize("by", ["model", "user", "exit"])
async def test_a_task_is_stopped_with_all_that_it_started(user, model, by):
    pids = Pids(user.folder)
    async with Harness(user, model).running() as perch:
        await perch.tool("run_in_background", command=f"sleep 600 & echo $$ $! > {pids.path}; wait")
        started = await anyio.to_thread.run_sync(pids.read)
        if by == "model":
            assert "stopped" in await perch.tool("kill_background_task", id="1")
        elif by == "user":
            await perch.turn(text="/tasks stop 1")
        assert perch.items("task")[0]["status"] == ("running" if by == "exit" else "cancelled")
    assert_gone(started)
    async with Harness(user, model).running() as again:
        again.chat = await again.open(perch.chat.id)
        assert await again.tool("run_in_background", command="true") == "Started as task 2."


@pytest.mark.parametrize("how", ["steer", "cancel"])
async def test_a_wait_gives_way_to_the_user_and_the_task_goes_on(perch, model, how):
    await perch.tool("run_in_background", command="sleep 600")
    model.play(call("wait_for_background_task", id="1", timeout_s=600))
    turn = await perch.start()
    await perch.until(lambda: len(perch.items("toolCall")) == 2)
    await (perch.start("Never mind.") if how == "steer" else perch.session.cancel(perch.chat.id))
    await turn.ended.wait()
    assert perch.items("task")[0]["status"] == "running"


async def test_a_task_passes_the_gate(perch, user):
    turn = await perch.turn(call("run_in_background", command="touch m"))
    assert (turn["stopReason"], perch.items("task"), user.tree()) == ("rejected", [], {})


async def test_200_mb_of_output_take_little_memory_and_disk(perch, user):
    flood = "yes 0123456789012345678901234567890123456789 | head -c 200000000"
    await perch.tool("bash", command="true")
    tracemalloc.start()
    try:
        await perch.tool("run_in_background", command=flood)
        told = [
            await perch.tool("wait_for_background_task", id="1"),
            await perch.tool("bash", command=flood),
        ]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20_000_000
    assert [len(text) < 25_000 and "The first 16,000,000 bytes" in text for text in told] == [
        True
    ] * 2
    assert [log.stat().st_size for log in user.perch_home.glob("output/*/*")] == [16_000_000] * 2
