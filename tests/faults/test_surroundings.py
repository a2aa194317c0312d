"""A folder that goes, a second window, an editor that hangs and a provider that fails."""

import os
import subprocess
import threading

import pytest

from perch_lsp.agent.changes.rewind import KEEP
from tests.support.client import SILENCE
from tests.support.harness import bash
from tests.support.processes import Pids
from tests.support.scripted import call, cut, error, raw, say, stall


@pytest.mark.anyio
async def test_a_workspace_that_vanished_is_reported_and_not_made_again(perch, user):
    user.write("f", "a\n")
    await perch.tool("editLocalFile", path="f", old_text="a", new_text="b")
    moved = user.project.rename(user.folder / "moved")
    assert "is gone" in await perch.tool("bash", command="touch g")
    assert "is gone" in await perch.tool("grep", pattern="b")
    assert "is gone" in await perch.tool("writeLocalFile", path="new/g", content="c")
    assert [f"{user.project} is gone" in text for text in perch.texts("notice")] == [True]
    assert not user.project.exists()
    moved.rename(user.project)
    await perch.tool("editLocalFile", path="f", old_text="b", new_text="c")
    assert user.read("f") == b"c\n"


def test_two_windows_work_in_one_folder_and_each_rewinds_its_own(connect, user, model):
    windows = {name: connect().initialize(edits={"resourceOperations": []}) for name in "ab"}

    def work(request):
        name, step = request.user_texts[-1], len(request.results)
        if step == 4:
            return say("Done.")
        write = call("writeLocalFile", path=f"{name}{step}", content=name)
        return bash("touch -c nothing") if step % 2 else write

    model.play(*[work] * 10)
    for window in windows.values():
        window.new(permissions="take-the-wheel")
    turns = {window: window.send(name) for name, window in windows.items()}
    assert [window.ended(turn)["stopReason"] for window, turn in turns.items()] == ["done"] * 2
    assert sorted(user.tree()) == ["a0", "a2", "b0", "b2"]
    first = windows["a"]
    assert len(first.request("perch/chat/list")["chats"]) == 2
    first.answers.append(
        lambda asked: {"answer": KEEP}
    )  # if one wrote while the other's command ran
    first.request("perch/chat/rewind", chatId=first.chat_id, turnId=turns[first], scope="both")
    assert sorted(user.tree()) == ["b0", "b2"]


def test_a_file_that_lands_during_the_other_windows_command_is_not_that_commands(
    connect, user, model
):
    writer, runner = connect().initialize(), connect().initialize()
    writer.handlers["workspace/applyEdit"] = lambda _: SILENCE
    for window in (writer, runner):
        window.new(permissions="take-the-wheel")
    begun, gate = Pids(user.folder), user.folder / "gate"
    os.mkfifo(gate)
    model.play(
        call("writeLocalFile", path="f", content="a"),
        bash(f"echo $$ > {begun.path}; cat {gate} > out"),
    )
    writing = writer.send()
    (request,) = writer.until(lambda: writer.sent("workspace/applyEdit"))
    running = runner.send()
    begun.read()
    writer.respond(request, writer.apply_edit(request["params"]))
    writer.ended(writing)
    gate.write_text("go")
    runner.ended(running)
    runner.answers.append({"answer": KEEP})
    runner.request("perch/chat/rewind", chatId=runner.chat_id, turnId=running, scope="both")
    assert list(user.tree()) == ["f"]


@pytest.mark.parametrize("command", ["trust", "start", "chats"])
def test_a_terminal_in_a_deleted_folder_is_told_so(user, command):
    script = ["sh", "-c", 'rmdir "$PWD"; exec "$@"', "sh", user.command, command]
    done = subprocess.run(script, cwd=user.project, env=user.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        2,
        "The current folder no longer exists.",
    )


def test_an_editor_that_stops_reading_holds_up_neither_the_turn_nor_the_end(connect, model):
    frozen, thawed = connect().initialize(), threading.Event()
    chat = frozen.new(permissions="take-the-wheel")
    frozen.handlers["window/workDoneProgress/create"] = lambda _: thawed.wait(60) and None
    more_than_a_pipe_holds = "word " * 30_000
    model.play([say(more_than_a_pipe_holds), call("statPath", path=".")], stall())
    frozen.post({"id": "a", "method": "perch/chat/send", "params": {"chatId": chat, "text": "Go."}})
    try:
        model.wait_for_requests(2)
        frozen.process.stdin.close()
        frozen.process.wait(30)
    finally:
        thawed.set()
    items = connect().initialize().request("perch/chat/load", chatId=chat)["items"]
    assert items[0]["stopReason"] == "cancelled"
    assert more_than_a_pipe_holds in [item.get("text") for item in items]


@pytest.mark.anyio
async def test_no_failure_of_the_provider_costs_a_step_or_repeats_one(perch, user, model):
    user.configure(model.config() + "retries = 0\n")
    await perch.new(permissions="take-the-wheel")
    failures = [
        error(429),
        error(500),
        raw(b"data: <html>\n\n"),
        cut(say("Half of"), abruptly=True),
    ]
    for number, failure in enumerate(failures):
        write = call("writeLocalFile", path=str(number), content="x")
        assert (await perch.turn(write, failure, text=f"Try {number}."))["stopReason"] == "error"
    assert ["lab" in text and "fault" not in text for text in perch.texts("notice")] == [True] * 4
    assert (await perch.turn())["stopReason"] == "done"
    assert perch.told == [f"Created {number} (1 line)." for number in range(4)]
    assert {f"Try {number}." for number in range(4)} <= set(model.requests[-1].user_texts)
