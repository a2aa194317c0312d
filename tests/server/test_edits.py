"""Edits through editors that lie, stall or decode wrongly. tests/nvim has a real one."""

import contextlib
import sqlite3

import pytest

from tests.support.client import SILENCE, path_of
from tests.support.harness import ALLOW
from tests.support.scripted import call


def edit(old, new, path="f"):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


def told(client, model, *script):
    if client.chat_id is None:
        client.new(permissions="take-the-wheel")
    model.play(*script)
    client.turn()
    return model.requests[-1].results[-1]


def journal(user):
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database:
        return [status for (status,) in database.execute("SELECT status FROM changes")]


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 7), ("utf-16", 4), ("utf-32", 3)])
def test_an_edit_is_minimal_versioned_and_saved(connect, user, model, encoding, column):
    user.write("f", "ö😀=old;\n")
    client = connect().initialize(encoding=encoding)
    client.open("f")
    told(client, model, edit("ö😀=old;", "ö😀=new;"))
    (change,) = client.sent("workspace/applyEdit")[0]["params"]["edit"]["documentChanges"]
    start, end = ({"line": 0, "character": at} for at in (column, column + 3))
    assert change == {
        "textDocument": {"uri": client.uri("f"), "version": 1},
        "edits": [{"range": {"start": start, "end": end}, "newText": "new"}],
    }
    assert user.read("f").decode() == "ö😀=new;\n"


def test_tools_see_unsaved_text_and_unsaved_files(client, user, model):
    user.write("f", "on disk\n")
    client.open("f")
    client.type("f", "typed\n")
    client.open("new.py", "typed too\n")
    told(
        client,
        model,
        [
            call("readLocalFile", path="f"),
            call("grep", pattern="typed|disk"),
            call("glob", pattern="*.py"),
        ],
        call("copyLocalFile", source="f", destination="copy"),
    )
    assert model.requests[-1].results[:3] == [
        "1\ttyped\n[This is the editor's unsaved text.]",
        "2 matching lines in 2 files:\nf:1:typed\nnew.py:1:typed too",
        "1 file:\nnew.py",
    ]
    assert user.read("copy") == b"typed\n"


def test_unsaved_work_is_saved_only_before_a_command_and_only_if_perch_edited_it(
    client, user, model
):
    for name in "fg":
        user.write(name, "a\n")
        client.open(name)
        client.type(name, "a\nmine\n")
    client.new(autoEdits=True)
    told(client, model, edit("a", "b"))
    assert (client.text("f"), user.read("f")) == ("b\nmine\n", b"a\n")
    client.answers.append(ALLOW)
    result = told(client, model, call("bash", command="cat f g"))
    assert client.sent("perch/permission/request")[0]["params"]["saves"] == ["f"]
    assert result.startswith("b\nmine\na\n[")
    assert "not the editor's unsaved text, of: g." in result
    assert client.items("toolCall")[-1]["remark"] == "Saved first: f."


@pytest.mark.parametrize(
    ("step", "typed", "final"),
    [
        (edit("b", "B"), "top\na\nb\n", "top\na\nB\n"),
        (edit("b", "B"), "a\nb mine\n", "a\nb mine\n"),
        (call("writeLocalFile", path="f", content="a\nB\n"), "top\na\nb\n", "top\na\nB\n"),
    ],
)
def test_typing_during_the_prompt_is_never_lost(client, user, model, step, typed, final):
    user.write("f", "a\nb\n")
    client.open("f")
    client.new()
    client.answers.append(lambda _: client.type("f", typed) or ALLOW)
    result = told(client, model, call("readLocalFile", path="f"), step)
    assert client.text("f") == final
    assert ("Read it again" in result) == (typed == final)
    assert user.read("f") == b"a\nb\n"


def test_typing_just_as_a_clean_buffer_is_edited_is_not_saved(client, user, model):
    def apply_then_type(params):
        reply = client.apply_edit(params)
        client.type("f", "b\nhalf a thou")
        return reply

    user.write("f", "a\n")
    client.open("f")
    client.handlers["workspace/applyEdit"] = apply_then_type
    assert "read it before more edits" in told(client, model, edit("a", "b"))
    assert user.read("f") == b"a\n"


def test_applied_true_is_not_believed(client, user, model):
    user.write("f", "a\n")
    client.open("f")
    client.handlers["workspace/applyEdit"] = lambda _: {"applied": True}
    assert "its text is not what it should be" in told(client, model, edit("a", "b"))
    assert "still where it was" in told(client, model, call("deleteLocalFile", path="f"))
    assert [turn["files"] for turn in client.items("turn")] == [[], []]
    assert journal(user) == ["unknown", "failed"]


def test_a_refusal_reaches_the_model_and_the_disk_is_left_alone(client, user, model):
    user.write("f", "a\n")
    client.handlers["workspace/applyEdit"] = lambda _: {"applied": False, "failureReason": "locked"}
    assert "The editor refused the change to f: locked." in told(client, model, edit("a", "b"))
    assert client.sent("workspace/applyEdit")[0]["params"]["edit"]["documentChanges"][0][
        "textDocument"
    ] == {"uri": client.uri("f"), "version": None}
    assert (user.read("f"), journal(user)) == (b"a\n", ["failed"])


def test_the_text_may_come_after_the_reply(client, user, model):
    user.write("f", "a\n")
    client.open("f")
    client.new(permissions="take-the-wheel")
    client.handlers["workspace/applyEdit"] = lambda _: {"applied": True}
    model.play(edit("a", "b"))
    turn = client.send()
    (request,) = client.until(lambda: client.sent("workspace/applyEdit"))
    client.request("perch/chat/list")  # the reply has been read by now
    client.apply_edit(request["params"])
    assert len(client.ended(turn)["files"]) == 1
    assert user.read("f") == b"b\n"


@pytest.mark.parametrize("cancel", [False, True])
@pytest.mark.slow
def test_an_edit_that_lands_late_is_not_retried_but_reconciled(client, user, model, cancel):
    user.write("f", "a\n")
    client.new(permissions="take-the-wheel")
    client.handlers["workspace/applyEdit"] = lambda _: SILENCE
    model.play(edit("a", "b"))
    turn = client.send()
    (request,) = client.until(lambda: client.sent("workspace/applyEdit"))
    if cancel:
        client.request("perch/chat/cancel", chatId=client.chat_id)
    assert client.ended(turn)["files"] == []
    client.open("f")
    client.request("perch/chat/list")
    client.respond(request, client.apply_edit(request["params"]))
    client.until(lambda: "The change to f did land." in client.texts("notice"))
    client.turn()
    assert "did land" in model.requests[-1].text
    assert (len(client.sent("workspace/applyEdit")), journal(user)) == (1, ["applied"])
    assert client.items("turn")[0]["files"][0]["path"] == "f"


def test_an_editor_that_never_announces_the_file_still_takes_two_edits(connect, user, model):
    hidden = {}

    def apply_quietly(params):
        (change,) = params["edit"]["documentChanges"]
        text = hidden.get("text") or path_of(change["textDocument"]["uri"]).read_text()
        hidden["text"] = client.edited(text, change["edits"][::-1])
        return {"applied": True}

    user.write("f", "a\nb\n")
    client = connect().initialize()
    client.handlers |= {"workspace/applyEdit": apply_quietly, "perch/editor/save": lambda _: {}}
    told(client, model, edit("a", "1\n2"), edit("b", "3"))
    assert hidden["text"] == "1\n2\n3\n"


@pytest.mark.parametrize(("data", "cause"), [(b"a # \xe9\n", "not UTF-8"), (b"a\r\nb\n", "mixed")])
def test_bytes_that_an_editor_would_change(client, user, model, data, cause):
    user.write("f", data)
    told(client, model, edit("a", "A"))
    assert user.read("f") == data.replace(b"a", b"A")
    assert cause in client.items("toolCall")[0]["remark"]
    client.open("f", user.read("f").decode(errors="replace").replace("\r", ""))  # as VS Code does
    assert cause in told(client, model, edit("A", "a"))
    assert client.sent("workspace/applyEdit") == []


LEGACY = {"cp1252": "“total” €", "cp1251": "цена", "cp932": "価格を表示", "gbk": "计算总价"}


@pytest.mark.parametrize("codec", LEGACY)
def test_an_open_file_is_edited_in_the_editors_encoding(client, user, model, codec):
    words, client.codec = LEGACY[codec], codec
    user.write("f", f"x = 1  # {words}\ny = 1\n".encode(codec))
    client.open("f")
    told(client, model, edit("x = 1", "x = 2"), edit("y = 1", f"y = '{words[:2]}'"))
    text = f"x = 2  # {words}\ny = '{words[:2]}'\n"
    assert (client.text("f"), user.read("f")) == (text, text.encode(codec))
    assert "can't hold" in told(client, model, edit("x = 2", "x = '😀'"))
    told(client, model, call("bash", command="LC_ALL=C sed -i 's/ = / == /' f"))
    assert client.text("f") == text.replace(" = ", " == ")


def test_the_encoding_of_a_buffer_that_opens_with_unsaved_text_is_found(client, user, model):
    user.write("f", "# цена\n# итог\nx = 1\n".encode("cp1251"))
    client.open("f", "# цена\n# сумма\nx = 1\n")
    told(client, model, edit("x = 1", "x = 'да'"))
    assert client.text("f") == "# цена\n# сумма\nx = 'да'\n"


def test_an_edit_that_typing_made_stale_is_worked_out_again(client, user, model):
    def type_first(params):
        if len(client.sent("workspace/applyEdit")) < 3:
            client.type("f", "typed\n" + client.text("f"))
        return {"applied": client.apply_edit(params)["applied"]}  # with no reason, as VS Code

    user.write("f", "a\nb\n")
    client.open("f")
    client.handlers["workspace/applyEdit"] = type_first
    assert "Edited f" in told(client, model, edit("b", "B"))
    assert client.text("f") == "typed\n" * 3 + "a\nB\n"
    assert journal(user) == ["applied"]


def test_after_a_command_clean_buffers_are_reloaded_and_dirty_ones_reported(client, user, model):
    for name in ("clean", "dirty"):
        user.write(name, "old\n")
        client.open(name)
    client.type("dirty", "mine\n")
    result = told(client, model, call("bash", command="echo new | tee clean dirty"))
    assert (client.text("clean"), client.text("dirty")) == ("new\n", "mine\n")
    assert "Conflict: dirty changed on disk" in result
    told(client, model, edit("mine", "ours", "dirty"), call("bash", command="true"))
    assert user.read("dirty") == b"new\n"  # nor is it saved over the file


def test_a_file_with_unsaved_text_is_not_deleted(client, user, model):
    user.write("d/f", "a\n")
    client.open("d/f")
    client.type("d/f", "mine\n")
    assert "unsaved text" in told(client, model, call("deleteLocalFile", path="d"))
    assert user.read("d/f") == b"a\n"


def test_a_workspace_behind_a_link_keeps_the_editors_uris(connect, user, model):
    link = user.folder / "by link"
    link.symlink_to(user.project)
    user.write("f", "a\n")
    client = connect().initialize(folders=[link])
    told(client, model, edit("a", "b"), edit("b", "c"))
    assert client.buffers == {(link / "f").as_uri(): ["c\n", 3]}


def test_a_file_opened_wrongly_during_the_prompt_is_left_alone(client, user, model):
    user.write("f", b"x\ny\r\n")
    client.new()
    client.answers.append(lambda _: client.open("f", "x\ny\n") or ALLOW)
    assert "mixed line endings" in told(client, model, edit("x", "X"))
    assert user.read("f") == b"x\ny\r\n"


@pytest.mark.parametrize(
    ("before", "command", "after"),
    [(b"a\r\nb\r\n", r"sed -i 's/\r//' f", b"A\nb\n"), (b"a\nb", "echo >> f", b"A\nb\n")],
)
def test_endings_that_a_command_changed_stay_changed(client, user, model, before, command, after):
    user.write("f", before)
    client.open("f")
    told(client, model, call("bash", command=command), edit("a", "A"))
    assert user.read("f") == after


def test_a_buffer_is_not_saved_for_an_edit_that_was_refused_or_saved_already(client, user, model):
    for name in "fg":
        user.write(name, "a\n")
        client.open(name)
        client.type(name, "a\nmine\n")
    told(client, model, edit("a", "b", "g"))
    client.save({"uris": [client.uri("g")]})
    client.type("g", "half a thou")
    client.handlers["workspace/applyEdit"] = lambda _: {"applied": False}
    told(client, model, edit("a", "b"), call("bash", command="true"))
    assert (user.read("f"), user.read("g")) == (b"a\n", b"b\nmine\n")


def test_an_editor_without_document_changes(connect, user, model):
    user.write("f", "a\n")
    client = connect().initialize(edits={"documentChanges": False})
    client.open("f")
    client.type("f", "a\nmine\n")
    client.handlers["workspace/applyEdit"] = lambda _: {"applied": False}
    move = call("moveLocalFile", source="f", destination="g")
    assert "can't move along" in told(client, model, edit("a", "b"), move)
    assert list(client.sent("workspace/applyEdit")[0]["params"]["edit"]) == ["changes"]
