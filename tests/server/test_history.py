"""Searching, renaming, forking, exporting and deleting chats, as an editor does it."""

import json

import pytest

from tests.server.test_plain import Plain
from tests.support.actions import run
from tests.support.client import RpcError
from tests.support.scripted import call, hold, say


def chat(client, model, *exchanges, **choices):
    client.new(**choices)
    for question, answer in exchanges:
        model.play(say(answer))
        client.turn(question)
    return client.chat_id


def found(client, text):
    return [one["chatId"] for one in client.request("perch/chat/search", text=text)["chats"]]


def loaded(client, chat_id, *kinds):
    items = client.request("perch/chat/load", chatId=chat_id)["items"]
    return [item for item in items if item["kind"] in (kinds or ("userMessage", "message"))]


def fork(client, **params):
    result = client.request("perch/chat/fork", chatId=client.chat_id, **params)
    client.chat_id = result["chatId"]
    return [item["text"] for item in loaded(client, client.chat_id)], result.get("draft")


def test_search_finds_titles_messages_and_answers_newest_first(client, model):
    old = chat(
        client, model, ("Fix the cart.", "The café total rounds."), ("And VAT?", "税金を計算")
    )
    new = chat(client, model, ("Speed up the cart.", "Use `item_cache`."))
    client.request("perch/chat/rename", chatId=old, title="Money\nbugs")
    expected = {
        "cart": [new, old],
        "CAFE vat": [old],
        "money bu": [old],
        "rou": [old],
        "rou total": [],
        "item_cache": [new],
        "計算": [old],
        " ": [new, old],
    }
    assert {text: found(client, text) for text in expected} == expected
    (entry,) = client.request("perch/chat/search", text="rounds")["chats"]
    assert entry.pop("snippet") == "Fix the cart. The café total rounds. And VAT? 税金を計算"
    assert entry == client.request("perch/chat/list")["chats"][1]
    assert entry["title"] == "Money bugs"


def test_any_text_is_a_safe_query(client, model):
    key = chat(client, model, ("Cats AND dogs.", "Not near."))
    for text in (
        '"cats',
        "cats AND",
        "(dogs*",
        "NOT NEAR(",
        "-cats ^dogs",
        "cats\0dogs",
        "cats _ \ud800",
    ):
        assert found(client, text) == [key], text
    for text in '"', "*", "title:cats", "x " * 5000, "\u0301":
        assert found(client, text) == [], text


def test_search_follows_new_turns_and_rewinds(client, model):
    key = chat(client, model, ("One.", "Apple."))
    assert found(client, "pear") == []
    model.play(say("Pear."))
    client.turn("Two.")
    assert found(client, "pear") == [key]
    turn = client.items("turn")[-1]["id"]
    client.request("perch/chat/rewind", chatId=key, turnId=turn, scope="chat")
    assert found(client, "pear") == []


def test_renaming_an_open_chat_reports_its_status_and_lasts(connect, model):
    client = connect().initialize(features=["perch/chat/status"])
    key = chat(client, model, ("One.", "A."))
    client.request("perch/chat/rename", chatId=key, title="Better")
    client.until(
        lambda: client.sent("perch/chat/status")[-1]["params"]["chat"]["title"] == "Better"
    )
    client.turn("Two.")
    assert connect().initialize().request("perch/chat/list")["chats"][0]["title"] == "Better"
    with pytest.raises(RpcError, match="The title is empty"):
        client.request("perch/chat/rename", chatId=key, title=" \n")


@pytest.mark.parametrize(
    ("place", "kept", "draft"),
    [(0, 0, "One."), (1, 2, None), (2, 2, "Two."), (3, 4, None), (None, 4, None)],
)
def test_a_fork_has_what_came_before(client, model, place, kept, draft):
    texts = ["One.", "A.", "Two.", "B."]
    original = chat(client, model, texts[:2], texts[2:])
    at = {} if place is None else {"itemId": loaded(client, original)[place]["id"]}
    assert fork(client, **at) == (texts[:kept], draft)
    client.turn("Three.")
    sent = [text for text in model.requests[-1].user_texts if text in ("One.", "Two.", "Three.")]
    assert sent == [*texts[:kept:2], "Three."]
    assert [item["text"] for item in loaded(client, original)] == texts


def test_a_fork_at_a_steering_message_keeps_the_turn_so_far(client, model, user):
    user.write("a.txt", "alpha\n")
    model.play(held := hold(call("readLocalFile", path="a.txt")), say("Steered."))
    turn = client.send("Read it.")
    assert held.reached.wait(30)
    client.send("No, wait.")
    held.release()
    client.ended(turn)
    assert fork(client, itemId=client.items("userMessage")[1]["id"]) == (["Read it."], "No, wait.")
    client.turn("Instead.")
    assert "Read it." in model.requests[-1].text
    assert "No, wait." not in model.requests[-1].text


def test_a_fork_cannot_rewind_the_originals_changes(client, model, user):
    client.new(autoEdits=True)
    model.play(call("writeLocalFile", path="a.txt", content="x\n"))
    client.turn()
    fork(client)
    done = client.request("perch/chat/rewind", chatId=client.chat_id, turnId="1", scope="both")
    assert (done["reverted"], user.read("a.txt")) == ([], b"x\n")


def test_a_fork_leaves_rewound_turns_out_for_good(client, model):
    key = chat(client, model, ("One.", "A."), ("Two.", "B."))
    turn = client.items("turn")[-1]["id"]
    client.request("perch/chat/rewind", chatId=key, turnId=turn, scope="chat")
    assert fork(client) == (["One.", "A."], None)
    client.turn("/rewind undo")
    client.turn("Three.")
    assert "Two." not in model.requests[-1].text


def test_export(client, model):
    client.new(permissions="take-the-wheel")
    model.play(call("bash", command="echo '```'"), say("It prints a fence."))
    client.turn("Run it.")
    text = client.request("perch/chat/export", chatId=client.chat_id, format="markdown")["text"]
    assert text.startswith("# Run it.\n")
    assert "## You\n\nRun it.\n\n## Perch\n" in text
    assert "\n````\n```\n" in text
    assert text.endswith("\n\nIt prints a fence.\n")
    text = client.request("perch/chat/export", chatId=client.chat_id, format="json")["text"]
    assert (
        json.loads(text)["items"]
        == client.request("perch/chat/load", chatId=client.chat_id)["items"]
    )


def test_deleting_keeps_pending_hunks_and_says_so(client, connect, model, user):
    user.write("old.txt", "old\n")
    key = client.new(permissions="take-the-wheel") and client.chat_id
    model.play(
        call("writeLocalFile", path="a.txt", content="x\n"), call("bash", command="rm old.txt")
    )
    client.turn("Tidy.")
    assert client.request("perch/chat/delete", chatId=key, dryRun=True)["text"] == (
        "This deletes the chat “Tidy.” for good, so its changes can no longer be rewound, and a "
        "reject that included some of them can no longer be undone. Its "
        "pending changes in a.txt, old.txt stay, and you can still accept or reject them. No "
        "lessons came from it."
    )
    assert found(client, "tidy") == [key]
    assert client.request("perch/chat/delete", chatId=key)["text"].startswith("Deleted the chat")
    assert found(client, "tidy") == client.request("perch/chat/list")["chats"] == []
    assert "Tidy" not in json.dumps(client.request("perch/changes/list"))
    with pytest.raises(RpcError, match="There is no chat"):
        client.request("perch/chat/load", chatId=key)
    connect().initialize().request("perch/changes/reject")
    assert [path.name for path in user.project.glob("*.txt")] == ["old.txt"]


def test_deleting_stops_a_running_turn(client, model):
    model.play(held := hold(say("One.")))
    client.send("First.")
    assert held.reached.wait(30)
    client.request("perch/chat/delete", chatId=client.chat_id)
    held.release()
    assert client.request("perch/chat/list")["chats"] == []


def test_a_chat_that_another_window_has_open_can_only_be_read(client, connect, model):
    key, other = chat(client, model, ("One.", "A.")), connect().initialize()
    for method, params in ("delete", {}), ("delete", {"dryRun": True}), ("rename", {"title": "T"}):
        with pytest.raises(RpcError, match="another Perch window or terminal has it open"):
            other.request(f"perch/chat/{method}", chatId=key, **params)
    assert "A." in other.request("perch/chat/export", chatId=key, format="markdown")["text"]
    other.chat_id = key
    assert fork(other) == (["One.", "A."], None)


def test_deleting_takes_the_chat_out_of_a_plain_editors_document(connect, model, user):
    plain = Plain(connect())
    for words in "Keep this.", "Secret words.":
        run(plain.client, "perch.newChat")
        model.play(say(f"You said: {words}"))
        run(plain.client, "perch.send", {"text": words})
        plain.see(f"You said: {words}")
    plain.client.request("shutdown")
    (document,) = (user.perch_home / "documents").glob("*/*.md")
    assert "You said: Secret words." in document.read_text()
    other = connect().initialize()
    other.request("perch/chat/delete", chatId=found(other, "secret")[0])
    text = document.read_text()
    assert ("Secret" in text, "You said: Keep this." in text) == (False, True)
    assert text.endswith("## Your next message\n\n")
