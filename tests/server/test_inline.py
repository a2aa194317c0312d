"""Inline edits, through the protocol. tests/nvim and tests/vscode have the real editors."""

import json

import pytest

from tests.support.actions import execute, offered, run, span
from tests.support.client import Client, RpcError
from tests.support.scripted import call, error, hold, raw, say, truncated

OLD = "def total(items):\n" + "".join(f"    step_{n}(items)\n" for n in range(19))
NEW = "def total(items):\n" + "".join(f"    better_{n}(items)\n" for n in range(24))
HEAD, TAIL = "import os\n\n\n", "\n\ndef other():\n    return 1\n"
SELECTION = span(3, 23)


def edit(old=OLD, new=NEW, path="cart.py"):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


@pytest.fixture
def editor(connect, user):
    user.write("cart.py", HEAD + OLD + TAIL)
    client = connect().initialize(features=["perch/edit/update"])
    client.open("cart.py")
    return client


def start(client, instruction="Improve it.", where=SELECTION, name="cart.py", **more):
    params = {"uri": client.uri(name), "range": where, "instruction": instruction}
    return client.request("perch/edit/inline", **params, **more)


def states(client, started):
    sent = (message["params"] for message in client.sent("perch/edit/update"))
    return [state for state in sent if started.items() <= state.items()]


def end(client, started):
    return client.until(lambda: [s for s in states(client, started) if s["status"] != "working"])[0]


def test_one_request_lands_as_pending_hunks_while_the_user_types(editor, user, model):
    user.configure('mode = "plan"\n' + model.config())
    user.write("AGENTS.md", "Prices are in pence.")
    problem = {"uri": editor.uri("cart.py"), "range": span(5), "message": "step_1 is undefined"}
    editor.handlers["perch/editor/diagnostics"] = lambda _: {"diagnostics": [problem]}
    model.play(held := hold(edit()))
    started = start(editor)
    assert held.reached.wait(30)
    editor.type("cart.py", "# above\n" + HEAD + OLD + TAIL + "# below\n")
    editor.request("perch/chat/list")  # so that the typing arrives before the model's reply
    held.release()

    last = end(editor, started)
    assert (last["status"], last["range"]) == ("done", span(5, 29))
    assert editor.text("cart.py") == "# above\n" + HEAD + NEW + TAIL + "# below\n"
    (file,) = editor.request("perch/changes/list")["files"]
    assert {hunk["chatId"] for hunk in file["hunks"]} == {started["chatId"]}
    (request,) = model.requests
    assert list(request.tools) == ["editLocalFile"]
    for text in (HEAD + OLD, "lines 4-23", "cart.py:6: step_1 is undefined", "Prices are in pence"):
        assert text in request.text
    assert editor.sent("perch/permission/request") == []


def test_the_effort_is_low_and_the_chat_keeps_the_usual_settings(editor, user, model):
    user.configure('mode = "plan"\n' + model.config())
    (user.perch_home / "models.toml").write_text('["lab/main"]\nreasoning = ["low", "high"]\n')
    model.play(edit())
    started = start(editor)
    end(editor, started)
    assert json.loads(model.requests[0].raw)["reasoning_effort"] == "low"
    assert editor.request("perch/chat/list")["chats"] == []

    editor.chat_id = started["chatId"]
    settings = editor.request("perch/chat/load", chatId=editor.chat_id)["settings"]
    assert (settings["mode"], settings["effort"], settings["autoEdits"]) == ("plan", "high", False)
    editor.turn("Why?")
    assert "Improve it." in model.requests[1].text
    assert "bash" in model.requests[1].tools
    assert [chat["chatId"] for chat in editor.request("perch/chat/list")["chats"]] == [
        editor.chat_id
    ]


def test_the_new_lines_are_previewed_before_they_land(editor, model):
    arguments = json.dumps(
        {"path": "cart.py", "old_text": "step_2(items)", "new_text": "a()\n    b"}
    )
    function = {"name": "editLocalFile", "arguments": arguments[:-2]}
    delta = {"tool_calls": [{"index": 0, "id": "1", "function": function}]}
    model.play(held := hold(raw({"choices": [{"delta": delta}]})))
    started = start(editor)
    shown = editor.until(lambda: [s for s in states(editor, started) if "preview" in s])[0]
    assert (shown["range"], shown["preview"]) == (span(6, 7), "    a()\n    b")
    editor.request("perch/chat/cancel", chatId=started["chatId"])
    held.release()
    assert end(editor, started)["status"] == "cancelled"
    assert editor.text("cart.py") == HEAD + OLD + TAIL


def test_several_calls_are_one_edit_and_an_ambiguous_one_means_the_selection(editor, model):
    editor.type("cart.py", HEAD + OLD + "\n\n" + OLD)
    model.play([edit("import os\n", "import os\nimport re\n"), edit("step_3(", "third(")])
    end(editor, start(editor, where=span(25, 45)))
    second = OLD.replace("step_3(", "third(")
    assert editor.text("cart.py") == "import os\nimport re\n\n\n" + OLD + "\n\n" + second
    assert (len(editor.sent("workspace/applyEdit")), len(model.requests)) == (1, 1)


def test_a_refinement_has_the_first_request_and_the_present_text(editor, model):
    model.play(edit(), edit("better_0", "best"))
    started = start(editor)
    where = end(editor, started)["range"]
    refined = start(editor, "Call the first one best.", where, chatId=started["chatId"])
    assert end(editor, refined)["status"] == "done"
    assert "Improve it." in model.requests[1].text
    assert HEAD + NEW in model.requests[1].user_texts[-1]
    assert model.requests[1].text.count("<file path=") == 1
    editor.request("perch/changes/reject")
    assert editor.text("cart.py") == HEAD + OLD + TAIL


@pytest.mark.parametrize(
    "stray",
    [
        edit("x", "y", "other.py"),
        [edit(), edit("x", "y", "other.py")][::-1],
        call("bash", command="echo y > other.py"),
        call("apply_patch", patch="*** Begin Patch\n*** Delete File: other.py\n*** End Patch"),
        call("apply_patch", patch="*** Begin Patch\n*** Delete File: cart.py\n*** End Patch"),
    ],
)
def test_nothing_else_can_be_done(editor, user, model, stray):
    user.write("other.py", "x\n")
    model.play(stray, say("That needs a chat."))
    end(editor, start(editor))
    assert user.read("other.py") == b"x\n"
    assert (user.project / "cart.py").exists()


@pytest.mark.parametrize(
    ("script", "status", "text"),
    [
        ([say("It already does.")], "answered", "It already does."),
        ([edit("absent", "x")] * 3, "failed", "didn't fit"),
        ([error(401, "Bad key.")], "failed", "key"),
        ([truncated([edit(), edit("import", "from")]), say("Too long.")], "answered", "Too long."),
    ],
)
def test_an_edit_that_does_not_land_says_why(editor, model, script, status, text):
    model.play(*script)
    last = end(editor, start(editor))
    assert last["status"] == status
    assert text in last["text"]
    assert editor.text("cart.py") == HEAD + OLD + TAIL


@pytest.mark.parametrize(("second", "status"), [(edit(), "done"), (say("```\n```"), "answered")])
def test_a_bare_code_block_is_sent_back_once(editor, model, second, status):
    model.play(say(f"```python\n{NEW}```"), second)
    assert end(editor, start(editor))["status"] == status
    assert len(model.requests) == 2
    assert "make it with your tool" in model.requests[1].text


def test_an_answer_that_starts_with_code_is_shown(editor, model):
    model.play(say(answer := "```python\ntotal([1])\n```\nPass it a list."))
    assert end(editor, start(editor, "How do I call this?"))["text"] == answer


def test_a_deny_rule_holds_and_a_secret_file_shows_only_its_selection(editor, user, model):
    user.configure(model.config() + '[rules]\ndeny = ["edit(cart.py)"]\n')
    model.play(edit(), say("I may not."), say("Fine."))
    end(editor, start(editor))
    assert editor.text("cart.py") == HEAD + OLD + TAIL
    user.write(".env", "PORT=1\nKEY=swordfish\n")
    end(editor, start(editor, where=span(0, 1), name=".env"))
    assert "PORT=1" in model.requests[-1].text
    assert "swordfish" not in model.requests[-1].text


def test_a_large_file_is_cut_around_the_selection_and_an_empty_one_is_written(editor, user, model):
    user.write("big.py", "".join(f"value_{n} = {n}\n" for n in range(40_000)))
    user.write("new.py", "")
    model.play(say("No."), call("writeLocalFile", path="new.py", content="x = 1\n"))
    end(editor, start(editor, where=span(20_000), name="big.py"))
    text = model.requests[0].text
    assert all(f"value_{n} =" in text for n in (0, 19_900, 20_000, 20_100))
    assert len(text) < 100_000
    assert end(editor, start(editor, where=span(0), name="new.py"))["status"] == "done"
    assert user.read("new.py") == b"x = 1\n"


@pytest.mark.parametrize(
    "wrong",
    [
        {"instruction": " "},
        {"where": span(900, 901)},
        {"where": span(5, 2)},
        {"name": "absent.py"},
        {"name": "../outside.py"},
        {"chatId": "0123456789ab"},
    ],
)
def test_bad_params_are_refused_before_any_request(editor, user, model, wrong):
    user.write("../outside.py", "x\n")
    with pytest.raises(RpcError) as refusal:
        start(editor, **wrong)
    assert (refusal.value.code, model.requests) == (-32602, [])


def test_a_plain_editor_fixes_a_diagnostic_and_edits_a_selection(connect, user, model):
    user.write("cart.py", HEAD + OLD + TAIL)
    client = connect().initialize(plain=True)
    client.open("cart.py")
    model.play(edit("import os", "import re"), edit())

    def landed(count):
        shown = lambda: [m["params"]["message"] for m in client.sent("window/showMessage")]  # noqa: E731
        client.until(lambda: sum("Edited." in message for message in shown()) == count)

    problem = {"range": span(0), "message": "os is unused"}
    actions = offered(client, client.uri("cart.py"), span(0), diagnostics=[problem])
    execute(client, actions["Fix with Perch: os is unused"])
    landed(1)
    assert "cart.py:1: os is unused" in model.requests[0].text
    assert client.sent("window/showDocument") == []

    actions = offered(client, client.uri("cart.py"), SELECTION)
    execute(client, actions["Edit with Perch: this selection"])
    client.type("cart.py", "# typed\n" + client.text("cart.py"))
    run(client, "perch.send", "Improve it.")
    landed(2)
    assert "lines 5-24" in model.requests[1].text
    assert client.text("cart.py") == "# typed\nimport re\n\n\n" + NEW + TAIL


def test_the_demo_shows_one(user, tmp_path):
    (folder := tmp_path / "demo").mkdir()
    client = Client(user, arguments=["demo", "--serve", str(folder)])
    user.project = folder / "shop"
    try:
        client.initialize(features=["perch/edit/update"]).open("cart.py")
        started = start(client, "Document it.", span(10, 14))
        assert end(client, started)["status"] == "done"
        assert '-> int:\n    """Return what the customer pays' in client.text("cart.py")
        assert any("preview" in state for state in states(client, started))
    finally:
        client.close()


def test_ambiguous_edits_on_neighbouring_lines_do_not_get_in_each_others_way(editor, model):
    editor.type("cart.py", "x = foo(1)\ny = foo(1)\nz = bar(2)\nw = bar(2)\n")
    model.play([edit("foo(1)", "FOO(1)"), edit("bar(2)", "BAR(2)")])
    end(editor, start(editor, where=span(1, 3)))
    assert editor.text("cart.py") == "x = foo(1)\ny = FOO(1)\nz = BAR(2)\nw = bar(2)\n"
