import itertools
import json
import threading

import anyio
import pytest

from perch_lsp.workspace import disk
from tests.support.harness import ALLOW, WAIT, happened
from tests.support.scripted import APIS, call, cut, error, hold, say, think, truncated

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("api", APIS)
async def test_a_turn_in_each_wire_format(perch, user, model, api):
    user.configure(model.config(api))
    user.write("a.py", "x = 1\n")
    turn = await perch.turn(
        [think("Let me look."), say("Reading it now."), call("readLocalFile", path="a.py")],
        call("editLocalFile", path="a.py", old_text="1", new_text="2"),
        call("bash", command="grep -c 2 a.py"),
        say("It is two now."),
        answers=[ALLOW, ALLOW],
    )
    assert turn["stopReason"] == "done"
    uri = (user.project / "a.py").as_uri()
    assert turn["files"] == [
        {"uri": uri, "path": "a.py", "change": "edit", "added": 1, "removed": 1}
    ]
    assert turn["checks"] == [{"command": "grep -c 2 a.py", "exitCode": 0}]
    assert perch.texts("thinking") == ["Let me look."]
    assert perch.texts("message") == ["Reading it now.", "It is two now."]
    assert perch.told == ["1\tx = 1", "Edited a.py at line 1.", "1\n[Exit code 0.]"]
    assert perch.items("usage")[0]["outputTokens"] == 4 * model.usage.output
    assert any("append" in update["item"] for update in perch.updates)


async def test_each_request_extends_the_one_before_whatever_changes(perch, user, model):
    user.write("f", "1\n")
    await perch.turn(call("readLocalFile", path="f"))
    await perch.turn(text="/mode ask")
    user.write("f", "2\n")
    await perch.turn()
    bodies = [request.body for request in model.requests]
    for earlier, later in itertools.pairwise(bodies):
        assert later["tools"] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert "Ask mode" in model.requests[-1].text
    assert "Changed since you last saw them: f." in model.requests[-1].text


async def test_steering_reaches_the_next_request_even_if_the_model_was_done(perch, model):
    held = hold(say("All done here."))
    model.play(held, say("In French, then."))
    turn = await perch.start()
    await happened(held.reached)
    assert await perch.start("Make it French.") is turn
    held.release()
    await turn.ended.wait()
    assert model.requests[1].user_texts[-1] == "Make it French."
    assert len(perch.items("turn")) == 1


async def test_cancel_keeps_what_was_said_on_both_sides(perch, model):
    model.play(hold(say("Halfway through this")))
    await perch.start()
    await perch.until(lambda: perch.items("message"))
    await perch.start("And another thing.")
    await perch.session.cancel(perch.chat.id)
    assert perch.items("turn")[0]["stopReason"] == "cancelled"
    assert (await perch.turn(text="Again."))["stopReason"] == "done"
    assert "Halfway" in model.requests[-1].text
    assert "And another thing." in model.requests[-1].text


async def test_a_message_sent_right_after_cancel_starts_a_new_turn(perch, model):
    held = hold(say("One moment"))
    model.play(held)
    first = await perch.start()
    await happened(held.reached)
    first.cancel()
    await perch.turn(text="Instead, this.")
    assert [turn["stopReason"] for turn in perch.items("turn")] == ["cancelled", "done"]


async def test_cancel_during_a_prompt_runs_nothing(perch, user, model):
    model.play([call("bash", command="touch a"), call("bash", command="touch b")])
    perch.answers.append(WAIT)
    await perch.start()
    await perch.until(lambda: perch.prompts)
    assert perch.items("turn")[0]["status"] == "waiting"
    await perch.session.cancel(perch.chat.id)
    assert perch.session.prompts() == []
    await perch.turn()
    assert ["Not run" in told for told in perch.told] == [True, True]
    assert list(user.project.iterdir()) == []


async def test_after_a_dismissed_prompt_every_call_has_a_result(perch, user):
    both = [call("bash", command="touch a"), call("bash", command="touch b")]
    assert (await perch.turn(both, answers=[None]))["stopReason"] == "rejected"
    assert (await perch.turn())["stopReason"] == "done"
    assert "rejected this" in perch.told[0]
    assert "Not run" in perch.told[1]
    assert len(perch.prompts) == 1
    assert list(user.project.iterdir()) == []


async def test_the_step_limit_offers_to_continue(perch, user, model):
    user.configure("max_steps = 2\n" + model.config())
    turn = await perch.turn(*(call("statPath", path=f"f{n}") for n in range(3)))
    assert (turn["stopReason"], len(model.requests)) == ("limit", 2)
    assert perch.texts("notice") == ["Stopped after 2 steps (max_steps). Send /continue to go on."]
    assert (await perch.turn(text="/continue"))["stopReason"] == "done"
    assert len(perch.told) == 3


@pytest.mark.parametrize("cycle", [1, 2])
async def test_a_model_going_in_circles_is_warned_and_then_stopped(perch, model, cycle):
    turn = await perch.turn(*(call("statPath", path=f"f{n % cycle}") for n in range(30)))
    assert (turn["stopReason"], len(model.requests)) == ("limit", 5 * cycle)
    warnings = [request.text.count("repeated the same calls") for request in model.requests]
    assert warnings == [0] * 3 * cycle + [1] * 2 * cycle


async def test_the_same_call_with_new_results_is_progress(perch):
    await perch.new(permissions="take-the-wheel")
    turn = await perch.turn(*[call("bash", command="echo >> n; wc -l n")] * 7)
    assert (turn["stopReason"], len(perch.told)) == ("done", 7)


async def test_reads_run_together_but_never_across_a_write(perch, user, monkeypatch):
    both, read = threading.Barrier(2, timeout=20), disk.read

    def meeting(path):
        if path.name in ("a", "b"):
            both.wait()  # breaks unless the other read is under way too
        return read(path)

    monkeypatch.setattr(disk, "read", meeting)
    user.write("a", "A\n")
    user.write("b", "B\n")
    await perch.new(permissions="take-the-wheel")
    reads = [call("readLocalFile", path=name) for name in "abc"]
    await perch.turn([*reads, call("writeLocalFile", path="c", content="C\n"), reads[2]])
    assert perch.told[:2] == ["1\tA", "1\tB"]
    assert "does not exist" in perch.told[2]
    assert perch.told[4] == "1\tC"


async def test_a_call_cut_off_by_the_token_limit_is_never_run(perch, user):
    await perch.new(permissions="take-the-wheel")
    calls = [call("writeLocalFile", path=name, content="x") for name in "ab"]
    assert (await perch.turn(truncated(calls)))["stopReason"] == "done"
    assert [path.name for path in user.project.iterdir()] == ["a"]
    assert "cut off" in perch.told[1]


@pytest.mark.parametrize("step", [truncated(say("And so on")), say("")])
async def test_replies_that_keep_breaking_end_in_an_error(perch, model, step):
    turn = await perch.turn(*[step] * 10)
    assert (turn["stopReason"], len(model.requests)) == ("error", 3)
    assert "again and again" in perch.texts("notice")[-1]


async def test_a_retry_shows_and_its_half_reply_does_not(perch):
    await perch.turn(cut(say("Half a thought")), say("A whole thought."))
    assert perch.texts("message") == ["", "A whole thought."]
    assert "trying again" in perch.texts("notice")[0]


async def test_a_call_written_as_text_passes_the_gate(perch, user):
    written = json.dumps({"name": "bash", "arguments": {"command": "touch m"}})
    turn = await perch.turn(say(f"<tool_call>{written}</tool_call>"), answers=[None])
    assert (turn["stopReason"], perch.prompts[0]["command"]) == ("rejected", "touch m")
    assert not "".join(perch.texts("message"))
    assert not (user.project / "m").exists()


async def test_a_model_error_is_one_notice_and_the_chat_goes_on(perch, model):
    assert (await perch.turn(error(401), text="First."))["stopReason"] == "error"
    assert [notice["level"] for notice in perch.items("notice")] == ["error"]
    assert (await perch.turn(text="/continue"))["stopReason"] == "done"
    assert "First." in model.requests[-1].text


async def test_one_chat_works_while_another_waits(perch, model):
    held = hold(say("Slow one."))
    model.play(held)
    slow = await perch.start("First chat.")
    await happened(held.reached)
    await perch.new()
    assert (await perch.turn(text="Second chat."))["stopReason"] == "done"
    assert "First chat." not in model.requests[-1].text
    assert not slow.ended.is_set()
    held.release()
    await slow.ended.wait()


async def test_two_chats_that_edit_one_file_both_land(perch, user, model):
    user.write("f", "a\n\nb\n")
    model.play(*(call("editLocalFile", path="f", old_text=x, new_text=x.upper()) for x in "ab"))
    perch.answers += [WAIT, WAIT]
    turns = [await perch.send(await perch.new(), "Go.") for _ in range(2)]
    await perch.until(lambda: len(perch.prompts) == 2)
    for prompt in perch.prompts:
        perch.session.answer(prompt["promptId"], ALLOW)
    with anyio.fail_after(30):
        for turn in turns:
            await turn.ended.wait()
    assert user.read("f") == b"A\n\nB\n"


async def test_the_summary_gives_each_files_net_change(perch, user):
    user.write("old", "1\n")
    await perch.new(permissions="take-the-wheel")
    turn = await perch.turn(
        call("writeLocalFile", path="scratch", content="x\n"),
        call("writeLocalFile", path="new", content="x\n"),
        call("editLocalFile", path="new", old_text="x", new_text="x\ny"),
        call("deleteLocalFile", path="scratch"),
        call("moveLocalFile", source="old", destination="renamed"),
    )
    summary = [(file["path"], file["change"], file["added"]) for file in turn["files"]]
    assert summary == [("new", "create", 2), ("renamed", "move", 0)]


async def test_todos_and_questions(perch):
    todos = [{"text": "One", "status": "in_progress"}, {"text": "Two", "status": "pending"}]
    await perch.turn(
        call("update_todos", todos=todos),
        call("ask_user", question="Which?", options=["a", "b"]),
        call("update_todos", todos=[{"content": "One", "status": "completed"}, "Two"]),
        answers=[{"answer": "b"}],
    )
    assert perch.told == ["0 of 2 done.", "The user answered: b", "1 of 2 done."]
    assert perch.prompts[0]["options"] == ["a", "b"]
    (item,) = perch.items("todos")
    assert item["todos"] == [{"text": "One", "status": "done"}, todos[1]]


async def test_steering_stops_the_rest_of_a_reply_until_it_is_read(perch, user, model):
    user.write("f", "")
    model.play([call("bash", command="true"), call("deleteLocalFile", path="f")])
    perch.answers += [WAIT, ALLOW]
    turn = await perch.start()
    await perch.until(lambda: perch.prompts)
    await perch.start("Don't delete f.")
    perch.session.answer(perch.prompts[0]["promptId"], ALLOW)
    await turn.ended.wait()
    assert perch.told[1] == "Not run: first read the user's new message."
    assert (user.project / "f").exists()
