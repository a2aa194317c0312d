import signal

import pytest

from tests.support.client import RpcError
from tests.support.harness import ALLOW
from tests.support.processes import Pids, assert_gone
from tests.support.scripted import call, say
from tests.support.user import PERCH


def span(first, last, column=0):
    return {"start": {"line": first, "character": 0}, "end": {"line": last, "character": column}}


def test_load_gives_what_the_updates_built_in_pages(client, model):
    model.play([say("Looking."), call("statPath", path="f")])
    client.turn("Hello there")
    whole = client.request("perch/chat/load", chatId=client.chat_id)
    assert (whole["items"], whole["seq"]) == (client.items(), client.updates[-1]["seq"])
    last = client.request("perch/chat/load", chatId=client.chat_id, limit=4)
    first = client.request("perch/chat/load", chatId=client.chat_id, before=last["before"])
    assert first["items"] + last["items"] == whole["items"]
    assert "before" not in first
    (listed,) = client.request("perch/chat/list")["chats"]
    assert (listed["title"], listed["running"]) == ("Hello there", False)


def test_a_waiting_prompt_can_be_loaded_and_the_first_answer_wins(client, user, model):
    model.play(call("bash", command="touch m"))
    turn = client.send()
    (request,) = client.until(lambda: client.sent("perch/permission/request"))
    prompt = request["params"]
    assert client.request("perch/chat/load", chatId=client.chat_id)["prompts"] == [prompt]
    client.request("perch/prompt/answer", promptId=prompt["promptId"], decision="reject")
    client.respond(request, ALLOW)
    assert client.ended(turn)["stopReason"] == "rejected"
    assert client.sent("perch/prompt/dismiss")[0]["params"]["promptId"] == prompt["promptId"]
    assert not (user.project / "m").exists()


def test_an_error_in_reply_to_a_prompt_is_a_rejection(client, model):
    model.play(call("bash", command="touch m"))
    turn = client.send()
    (request,) = client.until(lambda: client.sent("perch/permission/request"))
    client.post({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "?"}})
    assert client.ended(turn)["stopReason"] == "rejected"


def test_tightening_the_mode_while_a_prompt_waits_blocks_it(client, user, model):
    model.play(call("bash", command="touch m"))
    turn = client.send()
    (request,) = client.until(lambda: client.sent("perch/permission/request"))
    result = client.request("perch/chat/configure", chatId=client.chat_id, mode="ask")
    assert result["settings"]["mode"] == "ask"
    client.respond(request, ALLOW)
    client.ended(turn)
    assert not (user.project / "m").exists()


def test_a_chat_has_one_owner_until_it_is_closed(client, connect, user):
    client.turn()
    other = connect().initialize()
    with pytest.raises(RpcError, match="busy"):
        other.request("perch/chat/load", chatId=client.chat_id)
    refused = user.perch("run", "--continue", "More.")
    assert (refused.returncode, "busy" in refused.stderr) == (1, True)
    client.request("perch/chat/close", chatId=client.chat_id)
    assert other.request("perch/chat/load", chatId=client.chat_id)["items"] == client.items()


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_however_the_server_ends_no_process_stays_and_the_chat_resumes(
    connect, user, model, ending
):
    installed = PERCH if ending == signal.SIGKILL else None  # a shim can't pass that one on
    client, pids = connect(installed).initialize(), Pids(user.folder)
    client.new(permissions="take-the-wheel")
    sleepers = "sleep 600 & a=$!; setsid sleep 600 & b=$!; env -i sleep 600 &"
    inner = f"{sleepers} echo $$ $a $b $! > {pids.path}; wait"
    model.play([call("bash", command="echo step-one"), call("bash", command=f"sh -c '{inner}'")])
    client.send()
    started = pids.read()
    if ending == "end of input":
        client.process.stdin.close()
    else:
        client.process.send_signal(ending)
    client.process.wait(30)
    assert_gone(started)
    again = connect().initialize()
    again.chat_id = client.chat_id
    items = again.request("perch/chat/load", chatId=client.chat_id)["items"]
    assert (items[0]["status"], items[0]["stopReason"]) == ("ended", "cancelled")
    assert again.turn("Go on.")["stopReason"] == "done"
    finished, interrupted = model.requests[-1].results
    assert "step-one" in finished
    assert "may have taken effect" in interrupted


def test_context_brings_the_buffers_lines_but_not_hidden_ones(client, user, model):
    user.write(".perchignore", "hidden\n")
    client.open("f", "one\ntwo\nthree\n")
    client.open("hidden", "top secret\n")
    context = [
        {"kind": "selection", "uri": client.uri(name), "range": span(first, 2)}
        for name, first in [("f", 1), ("hidden", 0)]
    ]
    client.turn("Look.", context=[*context, {"kind": "from the future", "range": 3}])
    assert "The user selected lines 2-2 of f:\n2\ttwo\n\n" in model.requests[0].text
    assert "top secret" not in model.requests[0].text
    assert client.items("userMessage")[0]["context"] == ["f:2", "hidden:1-2"]
