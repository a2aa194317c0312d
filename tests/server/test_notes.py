"""The user's notes on lines."""

import pytest

from tests.support.actions import span
from tests.support.client import RpcError
from tests.support.scripted import call

TEXT = "".join(f"line_{n} = {n}\n" for n in range(1, 41))


def note(client, text, where, name="a.py", **more):
    params = {"uri": client.uri(name), "range": where, "text": text}
    return client.request("perch/notes/set", **params, **more)["noteId"]


def places(notes):
    return [(one["path"], one["range"]["start"]["line"], one["text"]) for one in notes]


def test_notes_follow_typing_outlast_the_server_and_go_as_one_message(connect, user, model):
    user.write("a.py", TEXT)
    user.write("b.py", TEXT)
    client = connect().initialize(features=["perch/notes/update"])
    client.open("a.py")
    client.new(autoEdits=True)
    model.play(call("editLocalFile", path="a.py", old_text="line_20 = 20", new_text="mine = 0"))
    client.turn()
    first = note(client, "Why?", span(19))
    note(client, "Keep the name.\nIt is public.", span(19), noteId=first)
    note(client, "Dead code.", span(29, 32))
    note(client, "Same here.", span(0), "b.py")
    client.request("perch/notes/remove", noteId=note(client, "Never mind.", span(1)))
    client.type("a.py", "# typed\n" + client.text("a.py").replace("line_31 = 31\n", ""))
    client.save({"uris": [client.uri("a.py")]})
    (user.project / "b.py").rename(user.project / "c.py")
    renamed = {"oldUri": client.uri("b.py"), "newUri": client.uri("c.py")}
    client.notify("workspace/didRenameFiles", files=[renamed])
    expected = [
        ("a.py", 20, "Keep the name.\nIt is public."),
        ("a.py", 30, "Dead code."),
        ("c.py", 0, "Same here."),
    ]
    client.until(
        lambda: places(client.sent("perch/notes/update")[-1]["params"]["notes"]) == expected
    )
    client.close()

    client = connect().initialize()
    assert places(client.request("perch/notes/list")["notes"]) == expected
    client.request("perch/changes/list")
    client.ended(client.request("perch/notes/send", chatId=client.new())["turnId"])
    assert client.texts("userMessage") == [
        "My notes on these lines:\n\n- a.py:21: Keep the name.\n  It is public.\n"
        "- a.py:31-32: Dead code.\n- c.py:1: Same here."
    ]
    sent = model.requests[-1].user_texts[-1]
    assert "21\tmine = 0\nPerch's change there waits for review. It replaced:\nline_20 = 20" in sent
    assert "they were:\nline_30 = 30\nline_31 = 31\n" in sent
    assert client.request("perch/notes/list")["notes"] == []


def test_notes_stay_if_they_cannot_be_sent(client, user):
    user.write("a.py", TEXT)
    with pytest.raises(RpcError, match="no notes"):
        client.request("perch/notes/send", chatId=client.new())
    for text, where, name in (" ", span(0), "a.py"), ("x", span(90), "a.py"), ("x", span(0), "no"):
        with pytest.raises(RpcError):
            note(client, text, where, name)
    note(client, "Keep me.", span(39))
    user.write("a.py", "all = 'new'\n")
    with pytest.raises(RpcError, match="no chat"):
        client.request("perch/notes/send", chatId="0123456789ab")
    assert places(client.request("perch/notes/list")["notes"]) == [("a.py", 0, "Keep me.")]
