"""Cancels, bad requests, and a client that fails."""

import pytest

from tests.acp.editor import FILES, HOLD, Refused, text
from tests.support.scripted import call, hold, say

WRITE = call("writeLocalFile", path="a.py", content="x = 1\n")


def test_a_withdrawn_prompt_stops_its_turn(start, user, model):
    editor = start().new()
    editor.choices = [HOLD]
    model.play(WRITE)
    key = editor.start("session/prompt", prompt=[text("Write it.")])
    editor.wait_until(lambda: editor.asked)
    editor.withdraw(key)
    with pytest.raises(Refused, match="-32800"):
        editor.finish(key)
    editor.wait_until(lambda: editor.calls()[-1]["status"] == "failed")


def test_a_cancelled_command_is_not_asked_about(start, user):
    editor = start().new()
    editor.choices = [HOLD, "allow_once"]
    keys = [editor.start("session/prompt", prompt=[text(f"!touch {name}")]) for name in "ab"]
    editor.wait_until(lambda: editor.asked)
    editor.cancel()
    assert [editor.finish(key)["stopReason"] for key in keys] == ["cancelled"] * 2
    assert (len(editor.asked), user.tree()) == (1, {})


def test_a_cancel_stops_a_command_and_leaves_another_session_alone(start, model):
    editor = start("--permissions", "take-the-wheel").new()
    first = editor.session
    model.play(call("bash", command="echo started; sleep 100"), hold(say("Working.")))
    running = editor.start("session/prompt", prompt=[text("Run it.")])
    editor.wait_until(lambda: editor.calls() and editor.calls()[0]["status"] == "in_progress")
    second = editor.new().session
    other = editor.start("session/prompt", prompt=[text("Go.")])
    editor.wait_until(lambda: "Working." in editor.said())
    editor.session = first
    editor.cancel()
    assert editor.finish(running) == {"stopReason": "cancelled"}
    editor.request("session/close", sessionId=second)
    assert editor.finish(other) == {"stopReason": "cancelled"}


def test_a_permission_request_that_fails_allows_nothing(start, user, model):
    editor = start(offers=FILES).new()
    editor.failures["session/request_permission"] = "No window."
    model.play(WRITE, say("It failed."))
    editor.prompt("Write it.")
    with pytest.raises(Refused, match="No window"):
        editor.prompt("!touch b")
    assert user.tree() == {}


def test_bad_requests_are_refused_and_the_session_goes_on(start, model):
    editor = start().new()
    for method, params in [
        ("session/prompt", {"prompt": []}),
        ("session/prompt", {"prompt": "Hi"}),
        ("session/prompt", {"prompt": [{"type": "image", "mimeType": "image/png", "data": "a"}]}),
        ("session/new", {"cwd": "here", "mcpServers": []}),
        ("session/load", {"cwd": editor.folder, "mcpServers": [], "sessionId": "a/b"}),
        ("session/set_config_option", {"configId": "effort", "value": "huge"}),
    ]:
        with pytest.raises(Refused, match=r"-32602|-32002"):
            editor.request(method, **params)
    model.play(say("Hello."))
    assert editor.prompt("Rules", "Half a pair: \ud83d") == "end_turn"
