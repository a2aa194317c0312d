"""Chats' states, queued messages, buttons, and what a reload keeps."""

import pytest

from tests.support.scripted import call, error, hold, say

PLAN = call("propose_plan", title="Tidy", steps=["Sort.", "Trim."])


@pytest.fixture
def editor(connect):
    return connect().initialize(features=["perch/chat/status"])


def status(editor, **expected):
    def latest():
        sent = editor.sent("perch/chat/status")
        chat = sent[-1]["params"]["chat"] if sent else {}
        return chat if all(chat.get(key) == value for key, value in expected.items()) else None

    return editor.until(latest)


def test_a_chat_is_running_then_unread_until_it_is_read(editor, model):
    editor.new(autoEdits=True)
    model.play(held := hold(call("writeLocalFile", path="a.txt", content="x\n")))
    editor.send("Write it.")
    status(editor, title="Write it.", status="running", statusText="Working")
    held.release()
    status(editor, status="idle", unread=True, statusText="Done", pendingFiles=1)
    editor.request("perch/chat/close", chatId=editor.chat_id)
    assert editor.request("perch/chat/list")["chats"][0]["unread"] is True
    editor.request("perch/chat/read", chatId=editor.chat_id)
    status(editor, unread=False, statusText=None)


def test_queued_messages_start_turns_of_their_own_and_can_be_changed(editor, model):
    model.play(held := hold(say("One.")))
    turn = editor.send("First.")
    assert held.reached.wait(30)
    for text in "Second.", "Third.", "Fourth.":
        assert editor.send(text, queue=True) == turn
    _, third, fourth = editor.request("perch/chat/load", chatId=editor.chat_id)["chat"]["queued"]
    editor.request("perch/chat/queue", chatId=editor.chat_id, id=third["id"])
    editor.request("perch/chat/queue", chatId=editor.chat_id, id=fourth["id"], text="Last.")
    held.release()
    model.wait_for_requests(3)
    status(editor, status="idle", queued=[])
    assert [request.user_texts[-1] for request in model.requests] == ["First.", "Second.", "Last."]
    assert len(editor.items("turn")) == 3


def test_after_a_stop_queued_messages_wait_even_over_a_restart(editor, connect, model):
    model.play(held := hold(say("One.")))
    editor.send("First.")
    assert held.reached.wait(30)
    editor.send("Second.", queue=True)
    editor.request("perch/chat/close", chatId=editor.chat_id)
    held.release()
    other = connect().initialize()
    (queued,) = other.request("perch/chat/load", chatId=editor.chat_id)["chat"]["queued"]
    other.chat_id = editor.chat_id
    other.turn("/cost")
    assert other.request("perch/chat/load", chatId=editor.chat_id)["chat"]["queued"] == [queued]
    other.request("perch/chat/queue", chatId=editor.chat_id, id=queued["id"], send=True)
    assert model.wait_for_requests(2)[1].user_texts[-1] == "Second."


def test_a_call_that_steering_cancelled_has_a_card(client, model):
    client.new(permissions="take-the-wheel")
    model.play(held := hold([call("bash", command="true"), call("bash", command="touch late")]))
    turn = client.send()
    assert held.reached.wait(30)
    client.send("Wait.")
    held.release()
    client.ended(turn)
    card = client.items("toolCall")[-1]
    assert (card["title"], card["status"]) == ("Run touch late", "cancelled")
    assert "your new message" in card["remark"]


def test_a_plan_waits_again_after_a_reload(client, connect, model):
    client.new(mode="plan")
    model.play(PLAN)
    client.send()
    client.until(lambda: client.sent("perch/plan/approve"))
    client.request("shutdown")
    client.close()
    other = connect().initialize()
    other.answers.append({"decision": "approve", "feedback": "Be quick."})
    page = other.request("perch/chat/load", chatId=client.chat_id)
    assert next(one["statusText"] for one in page["items"] if one["kind"] == "plan") == "stopped"
    assert (
        "approved the plan. Carry it out now. They said: Be" in model.wait_for_requests(2)[1].text
    )


def test_a_plan_that_is_sent_back_shows_the_edit_and_the_words(client, model):
    client.new(mode="plan")
    model.play(PLAN)
    edited = {"title": "Tidy", "steps": ["Sort."]}
    client.answers.append({"decision": "revise", "plan": edited, "feedback": "Less."})
    client.turn()
    (plan,) = client.items("plan")
    assert (plan["steps"], plan["feedback"]) == (["Sort."], "Less.")
    assert "They said: Less. Their version:\nTidy\n1. Sort.\n" in model.requests[1].results[0]


def test_a_button_is_no_message_and_commands_alone_make_no_chat(client):
    client.new()
    client.ended(
        client.request("perch/chat/command", chatId=client.chat_id, text="/cost")["turnId"]
    )
    assert (client.items("userMessage"), len(client.texts("notice"))) == ([], 1)
    client.turn("/unknown")
    assert client.request("perch/chat/list")["chats"] == []


def test_retries_share_one_notice_and_a_wrong_key_says_so(client, model):
    model.play(error(500), error(500), error(401))
    client.turn()
    retries, failure = client.items("notice")
    assert ("(retry 2)" in retries["text"], failure["needsKey"]) == (True, True)


def test_a_sentence_that_starts_with_a_slash_is_a_message(client, model):
    client.turn("/health returns 500, why?")
    assert model.requests[0].user_texts[-1] == "/health returns 500, why?"
    hints = {"/resume": "--resume", "/modle lab x": "mean /model?", "/pdq": "/pdf", "/zoo": "/help"}
    for text, hint in hints.items():
        client.turn(text)
        assert hint in client.texts("notice")[-1]
    assert len(model.requests) == 1


def test_context_says_what_fills_the_window(client, user, model):
    user.write("big.txt", "a line of some length\n" * 1500)
    model.play(call("readLocalFile", path="big.txt"))
    client.turn()
    client.turn("/context")
    rows = client.texts("notice")[-1].split("\n")
    assert rows[1].startswith("- Results of readLocalFile: ")
    assert rows[2].startswith("- The system prompt and the tools: ")
