"""Permissions, plans and questions."""

from tests.acp.editor import FORMS, HOLD, text
from tests.support.scripted import call, say

READ = call("readLocalFile", path="a.py")
QUESTION = call("ask_user", question="Which colour?", options=["Red", "Blue"])


def edit(old, new):
    return call("editLocalFile", path="a.py", old_text=old, new_text=new)


def test_an_edit_shows_its_diff_and_is_rejected_allowed_or_always_allowed(start, user, model):
    path = user.write("a.py", "x = 1\ny = 2\n")
    editor = start().new()
    editor.choices = ["reject_once", "allow_always"]
    model.play(READ, edit("x = 1", "x = 5"))
    assert editor.prompt("Change x.") == "end_turn"
    assert user.read("a.py") == b"x = 1\ny = 2\n"
    asked, card = editor.asked[0]["toolCall"], editor.calls()[-1]
    diff = {"type": "diff", "path": str(path), "oldText": "x = 1\ny = 2\n"}
    assert asked["content"][0] == diff | {"newText": "x = 5\ny = 2\n"}
    assert (card["toolCallId"], card["status"]) == (asked["toolCallId"], "failed")

    model.play(edit("x = 1", "x = 6"), edit("y = 2", "y = 7"), say("Done."))
    editor.prompt("Try 6 and 7.")
    assert (user.read("a.py"), len(editor.asked)) == (b"x = 6\ny = 7\n", 2)
    assert editor.calls()[-2]["content"] == [diff | {"newText": "x = 6\ny = 2\n"}]


def test_each_file_of_a_prompt_is_allowed_by_itself(start, user, model):
    editor = start().new()
    editor.choices = ["reject_once", "allow_once"]
    writes = [call("writeLocalFile", path=name, content="x = 1\n") for name in ("a.py", "b.py")]
    model.play(writes, say("Done."))
    editor.prompt("Write both.")
    titles = [one["toolCall"]["title"] for one in editor.asked]
    assert titles == ["Create a.py (1 of 2)", "Create b.py (2 of 2)"]
    assert list(user.tree()) == ["b.py"]


def test_a_cancel_or_a_dismissal_at_a_prompt_changes_nothing(start, user, model):
    editor = start().new()
    editor.choices = [HOLD, None]
    write = call("writeLocalFile", path="a.py", content="x = 1\n")
    model.play(write, write)
    key = editor.start("session/prompt", prompt=[text("Write it.")])
    editor.wait_until(lambda: editor.asked)
    editor.cancel()
    assert editor.finish(key) == {"stopReason": "cancelled"}
    assert editor.prompt("Again.") == "cancelled"
    assert [one["status"] for one in editor.calls()] == ["failed", "failed"]
    assert user.tree() == {}


def test_an_approved_plan_is_carried_out_and_its_progress_shown(start, user, model):
    editor = start("--mode", "plan").new()
    editor.choices = ["allow_always"]
    model.play(
        call("propose_plan", title="Add a.py", steps=["Write it."]),
        call("writeLocalFile", path="a.py", content="x = 1\n"),
        call("update_todos", todos=[{"text": "Write it.", "status": "done"}]),
        say("Done."),
    )
    editor.prompt("Add a module.")
    assert editor.said().startswith("**Add a.py**\n\n1. Write it.")
    assert user.read("a.py") == b"x = 1\n"
    plans = [[(e["content"], e["status"]) for e in one["entries"]] for one in editor.of("plan")]
    assert plans == [[("Write it.", "pending")], [("Write it.", "completed")]]


def test_the_next_message_answers_a_question(start, model):
    editor = start().new()
    model.play(QUESTION, say("Blue it is."))
    assert editor.prompt("Paint it.") == "end_turn"
    assert editor.said().startswith("Which colour?\n\n1. Red\n2. Blue")
    assert editor.prompt("/mode agents") == "end_turn"  # a command is no answer
    assert editor.prompt("A file has changed.", "2") == "end_turn"
    assert "The user answered: Blue" in model.requests[-1].text
    assert editor.said().endswith("Blue it is.")


def test_a_client_with_forms_asks_a_question_in_one(start, model):
    editor = start(offers=FORMS).new()
    editor.choices = [{"answer": "Green, please"}]
    model.play(QUESTION, say("Done."))
    editor.prompt("Paint it.")
    assert editor.asked[0]["message"] == "Which colour?\n\n1. Red\n2. Blue"
    assert "The user answered: Green, please" in model.requests[-1].text
