"""Sessions, their settings, and what a prompt can hold."""

import base64
import io
import subprocess
import sys

import pytest
from PIL import Image

from tests.acp.editor import Refused, text
from tests.support.scripted import call, error, hold, say, think
from tests.support.user import REPO


def values(options):
    return {one["id"]: one["currentValue"] for one in options}


def test_a_chat_is_streamed_listed_and_loaded_by_another_process(start, user, model):
    user.write("a.py", "x = 1\n")
    first = start().new()
    model.play([think("Let me look."), call("readLocalFile", path="a.py")], say("It sets x to 1."))
    assert first.prompt("What is in a.py?") == "end_turn"
    assert first.said() == "It sets x to 1."
    assert first.said("agent_thought_chunk") == "Let me look."
    assert first.of("session_info_update")[-1]["title"] == "What is in a.py?"
    first.request("session/close")

    second = start()
    (listed,) = second.request("session/list", cwd=second.folder)["sessions"]
    assert (listed["sessionId"], listed["title"]) == (first.session, "What is in a.py?")
    with pytest.raises(Refused, match=r"-32002.*There is no chat"):
        second.load("0" * 12)
    second.load(first.session)
    assert second.said("user_message_chunk") == "What is in a.py?"
    assert second.said() == "It sets x to 1."
    assert [(one["kind"], one["status"]) for one in second.calls()] == [("read", "completed")]
    model.play(say("Yes."))
    second.prompt("Sure?")
    assert "It sets x to 1." in model.requests[-1].text


def test_modes_models_and_slash_commands(start, model):
    editor = start("--mode", "ask").new()
    assert editor.opened["modes"]["currentModeId"] == "ask"
    editor.wait_until(lambda: editor.of("available_commands_update"))
    commands = editor.of("available_commands_update")[0]["availableCommands"]
    assert {"rewind", "model"} <= {one["name"] for one in commands}

    editor.request("session/set_mode", modeId="plan")
    changed = editor.request("session/set_config_option", configId="model", value="lab/other")
    wanted = {"mode": "plan", "permissions": "default", "model": "lab/other", "effort": "high"}
    assert values(changed["configOptions"]) == wanted
    with pytest.raises(Refused, match=r"-32602.*can't be set to 'fast'"):
        editor.request("session/set_mode", modeId="fast")

    editor.prompt("/mode in the editor's rules.", "/mode agents")
    assert editor.of("current_mode_update")[-1]["currentModeId"] == "agents"
    model.play(say("Hello."))
    editor.prompt("Hi")
    (request,) = model.requests
    assert request.model == "other"
    assert "/mode in the editor's rules.\n\nHi" in request.text
    assert editor.of("session_info_update")[-1]["title"] == "Hi"


def test_links_embedded_text_and_images_reach_the_model(start, user, model):
    linked = user.write("a b.py", "first = 1\nsecond = 2\n")
    user.configure(model.config() + "images = true\n")
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    editor = start().new()
    model.play(say("Seen."))
    editor.prompt(
        "Compare",
        {"type": "resource_link", "name": "a b.py", "uri": f"{linked.as_uri()}#L2:2"},
        " with",
        {"type": "resource", "resource": {"uri": "untitled:draft", "text": "third = 3"}},
        {
            "type": "image",
            "mimeType": "image/png",
            "data": base64.b64encode(picture.getvalue()).decode(),
        },
    )
    sent = model.requests[0].text
    assert "Compare [a b.py:2] with [untitled_draft] [image.png]" in sent
    assert ["first = 1" in sent, "second = 2" in sent, "third = 3" in sent] == [False, True, True]

    path = sent.rpartition("The user attached ")[2].partition(". It is not text")[0]
    model.play(call("readLocalFile", path=path), say("Black."))
    editor.prompt("Look at it.")
    assert [one["status"] for one in editor.calls()] == ["completed"]


def test_an_exclamation_mark_runs_only_what_the_user_confirms(start, user, model):
    editor = start("--permissions", "take-the-wheel").new()
    model.play(say("One."), say("Two."), say("Three."))
    editor.prompt({"type": "resource", "resource": {"uri": "x:y", "text": "!touch attached"}})
    editor.prompt("!touch context", "Explain this.")
    assert editor.asked == []
    editor.choices = ["reject_once", "allow_once"]
    editor.prompt("!touch declined")
    assert "!touch declined" in model.requests[2].text
    editor.prompt("!touch typed")
    assert list(user.tree()) == ["typed"]


def test_the_clients_mcp_server_is_used(start, model):
    script = str(REPO / "tests/connectors/plain_server.py")
    server = {"name": "desk", "command": sys.executable, "args": [script], "env": []}
    editor = start().new([server])
    editor.choices = ["allow_once"]
    model.play(call("mcp__desk__echo", text="ping"), say("Done."))
    editor.prompt("Echo.")
    assert "ping" in editor.said()  # the request in full, which its title doesn't hold
    (card,) = editor.calls()
    assert card["status"] == "completed"
    assert "ping" in card["content"][0]["content"]["text"]


def test_steering_cancelling_and_a_failed_turn(start, model):
    editor = start().new()
    model.play(hold(say("Working on it.")))
    first = editor.start("session/prompt", prompt=[text("Go.")])
    editor.wait_until(editor.said)
    second = editor.start("session/prompt", prompt=[text("Use tabs.")])
    editor.cancel()
    assert [editor.finish(key)["stopReason"] for key in (first, second)] == ["cancelled"] * 2

    model.play(error(401))
    with pytest.raises(Refused, match="Provider lab needs a key"):
        editor.prompt("Again.")
    assert "Use tabs." in model.requests[-1].text


@pytest.mark.parametrize("by_signal", [False, True])
def test_the_editors_exit_in_a_turn_keeps_the_message(start, user, model, by_signal):
    editor = start().new()
    model.play(hold(say("Working on it.")))
    editor.start("session/prompt", prompt=[text("A long request.")])
    editor.wait_until(editor.said)
    if by_signal:
        editor.process.terminate()
        editor.process.wait(30)
    assert editor.close() == 0
    assert "A long request." in user.perch("chats", "export", editor.session).stdout


def test_other_commands_do_not_import_the_sdk():
    code = "import sys, perch_lsp.cli.commands, perch_lsp.app.app; sys.exit('acp' in sys.modules)"
    assert subprocess.run([sys.executable, "-I", "-c", code]).returncode == 0
