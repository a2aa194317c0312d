import itertools
import random

import pytest

from tests.support.client import RpcError
from tests.support.scripted import call


def edit(old, new, path="f"):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


def hunks(client):
    return [
        hunk for file in client.request("perch/changes/list")["files"] for hunk in file["hunks"]
    ]


def last_update(client):
    return client.sent("perch/changes/update")[-1]["params"]["files"][0]


def test_updates_follow_the_typing_and_ids_survive_it(client, user, model):
    user.write("f", "x = old\n")
    client.new(autoEdits=True)
    model.play(edit("old", "new"))
    client.turn()
    (first,) = last_update(client)["hunks"]
    assert (first["chatId"], first["newParts"]) == (client.chat_id, ["x = ", "new", "\n"])
    client.splice("f", 0, 0, "top\n")
    client.until(lambda: last_update(client)["version"] == 3)
    (moved,) = last_update(client)["hunks"]
    assert (moved["hunkId"], moved["range"]["start"]["line"]) == (first["hunkId"], 1)
    client.request("perch/changes/reject", hunkId=first["hunkId"])
    assert (client.text("f"), last_update(client)["hunks"]) == ("top\nx = old\n", [])
    for method in ("accept", "reject"):
        with pytest.raises(RpcError, match="no longer pending"):
            client.request(f"perch/changes/{method}", hunkId=first["hunkId"])
    client.type("f", "top\nx = new\n")  # the user undoes the reject
    assert [hunk["hunkId"] for hunk in hunks(client)] == [first["hunkId"]]
    client.turn()
    assert "rejected" not in model.requests[-1].text


@pytest.mark.parametrize("mine", ["mine\n", ""])
def test_rejecting_a_created_file_keeps_the_users_unsaved_line(client, user, model, mine):
    client.new(autoEdits=True)
    model.play(call("writeLocalFile", path="f", content="one\ntwo\n"))
    client.turn()
    client.splice("f", 8, 8, mine)
    client.request("perch/changes/reject", uri=client.uri("f"))
    assert (user.project / "f").exists() == bool(mine)
    assert [text for text, _ in client.buffers.values()] == [mine] * bool(mine)


def test_format_on_save_confuses_neither_the_review_nor_the_model_nor_a_rewind(client, user, model):
    def format_and_save(params):
        client.type("f", client.text("f").replace("f(1,2)", "f(\n  1,\n  2,\n)"))
        return client.save(params)

    user.write("f", "a\nb\nc\n")
    client.handlers["perch/editor/save"] = format_and_save
    client.new(autoEdits=True)
    model.play(edit("b", "f(1,2)"))
    turn = client.turn()["id"]
    assert "a formatter" in model.requests[-1].results[0]
    (hunk,) = hunks(client)
    assert (hunk["oldText"], hunk["newText"], hunk["rewritten"]) == (
        "b\n",
        "f(\n  1,\n  2,\n)\n",
        False,
    )
    client.turn()
    assert "rewrote" not in model.requests[-1].text
    client.request("perch/chat/rewind", chatId=client.chat_id, turnId=turn, scope="files")
    assert user.read("f") == b"a\nb\nc\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.slow
def test_typing_undo_edits_accepts_and_rejects_in_any_order(connect, user, model, encoding):
    """Apart, rejecting all leaves exactly the user's text. Overlapping, it loses none of it."""
    client, numbers = connect().initialize(encoding=encoding), itertools.count()
    for seed in range(24):
        client.new(autoEdits=True)
        chance, name, apart = random.Random(f"{encoding}{seed}"), f"f{seed}", seed % 2
        # Line by line, what the buffer holds and what rejecting everything should leave there.
        rows = [(f"ö{n}😀;\n", f"ö{n}😀;\n") for n in range(12)]
        user.write(name, "".join(now for now, _ in rows))
        client.open(name)
        history = []
        for _ in range(10):
            action = chance.choice(["type", "type", "edit", "edit", "undo", "accept", "reject"])
            text, at = client.text(name), chance.randrange(len(rows))
            start, (line, base) = sum(len(now) for now, _ in rows[:at]), rows[at]
            if action == "type" and (line == base or not apart):
                history.append(list(rows))
                typed = f"<😀{next(numbers)}>"
                if chance.random() < 0.5:
                    client.splice(name, start + 1, start + 1, typed)
                    rows[at] = (line[0] + typed + line[1:],) * 2
                else:
                    client.splice(name, start, start, f"é{typed};\n")
                    rows.insert(at, (f"é{typed};\n",) * 2)
            elif action == "edit" and line == base and "<" not in line and text.count(line) == 1:
                history.append(list(rows))
                rows[at] = (f"ñperch{next(numbers)}😀;\n", base)
                model.play(edit(line, rows[at][0], name))
                client.turn()
            elif action == "undo" and history:
                rows = history.pop()
                client.type(name, "".join(now for now, _ in rows))
            elif action in ("accept", "reject") and (listed := hunks(client)):
                hunk = chance.choice(listed)
                client.request(f"perch/changes/{action}", hunkId=hunk["hunkId"])
                history.clear()
                for n in range(hunk["range"]["start"]["line"], hunk["range"]["end"]["line"]):
                    rows[n] = (rows[n][action == "reject"],) * 2
            if not apart:
                rows = [(now, now) for now in client.text(name).splitlines(keepends=True)]
            assert client.text(name) == "".join(now for now, _ in rows), seed
        typed = [now for now, _ in rows if "<" in now]
        client.request("perch/changes/reject")
        assert hunks(client) == []
        assert set(typed) <= set(client.text(name).splitlines(keepends=True)), seed
        if apart:
            assert client.text(name) == "".join(base for _, base in rows), seed


def test_undoing_the_reject_of_a_rewritten_hunk_brings_it_back(client, user, model):
    user.write("f", "a\nz\n")
    client.new(autoEdits=True)
    model.play(edit("a\n", "a\nX\nY\n"))
    client.turn()
    client.type("f", "a\nX\nmine\nY\nz\n")
    before = hunks(client)
    client.request("perch/changes/reject")
    client.turn()
    assert client.text("f") == "a\nmine\nz\n"
    assert "The user rejected your change at f:2" in model.requests[-1].text
    client.type("f", "a\nX\nmine\nY\nz\n")
    assert hunks(client) == before


def test_two_undos_at_once_take_back_two_rejects(client, user, model):
    client.new(autoEdits=True)
    model.play([call("writeLocalFile", path=name, content="new\n") for name in "ab"])
    client.turn()
    for name in "ab":
        client.request("perch/changes/reject", uri=client.uri(name))
    for key in ("first", "second"):
        client.post({"jsonrpc": "2.0", "id": key, "method": "perch/changes/undo", "params": {}})
    assert [client.reply_to(key).get("error") for key in ("first", "second")] == [None, None]
    assert [user.read(name) for name in "ab"] == [b"new\n"] * 2


def test_a_hunk_in_an_unsaved_buffer_is_that_windows_alone(client, connect, user, model):
    user.write("f", "a\n")
    client.open("f")
    client.type("f", "a\nmine\n")
    client.new(autoEdits=True)
    model.play(edit("a", "A"))
    client.turn()
    connect().initialize().request("perch/changes/accept")
    assert len(hunks(client)) == 1
    client.notify("textDocument/didClose", textDocument={"uri": client.uri("f")})
    client.turn()
    assert "closed unsaved" in model.requests[-1].text


def test_a_created_file_that_was_never_saved_goes_with_its_reject(client, user, model):
    client.handlers["perch/editor/save"] = lambda _: {"saved": []}
    client.new(autoEdits=True)
    model.play(call("writeLocalFile", path="f", content="one\n"))
    client.turn()
    client.request("perch/changes/reject")
    assert user.tree() == {}


def test_what_is_pending_follows_the_users_renames_but_not_the_echo_of_perchs(client, user, model):
    def report(old, new):
        files = [{"oldUri": client.uri(old), "newUri": client.uri(new)}]
        client.notify("workspace/didRenameFiles", files=files)

    def rename(old, new):
        (user.project / old).rename(user.project / new)
        for uri in list(client.buffers):
            del client.buffers[uri]
            client.notify("textDocument/didClose", textDocument={"uri": uri})
        hunks(client)  # the server may look before it is told
        report(old, new)
        report(old, new)

    def apply_and_echo(params):
        answer = client.apply_edit(params)
        for change in params["edit"]["documentChanges"]:
            if change.get("kind") == "rename":
                client.notify("workspace/didRenameFiles", files=[change])
        return answer

    def pending():
        files = client.request("perch/changes/list")["files"]
        return {file["path"]: (file["change"], file.get("source")) for file in files}

    for name in ("edited", "moved", "deleted"):
        user.write(f"src/{name}", f"{name}\n")
    client.handlers["workspace/applyEdit"] = apply_and_echo
    client.new(autoEdits=True)
    model.play(
        edit("edited", "new", "src/edited"),
        call("writeLocalFile", path="src/made", content="made\n"),
        call("writeLocalFile", path="replaced", content="both\nPerch's\n"),
        call("moveLocalFile", source="src/moved", destination="src/between"),
        call("moveLocalFile", source="src/between", destination="src/there"),
        call("deleteLocalFile", path="src/deleted"),
    )
    client.turn()
    user.write("own", "both\nthe user's\n")
    rename("own", "replaced")
    ids = {hunk["hunkId"] for hunk in hunks(client)}
    rename("src", "lib")
    rename("lib/edited", "mine")
    rename("lib/there", "lib/here")
    assert pending() == {
        "mine": ("edit", None),
        "lib/made": ("create", None),
        "lib/here": ("move", "lib/between"),
        "lib/deleted": ("delete", None),
    }
    assert {hunk["hunkId"] for hunk in hunks(client)} == ids
    client.turn()
    assert "rejected" not in model.requests[-1].text.rpartition("src/deleted")[2]
    client.request("perch/changes/reject")
    files = {name: found[0] for name, found in user.tree().items() if found is not True}
    assert files.pop("replaced") == b"both\nthe user's\n"
    assert files == {"mine": b"edited\n", "lib/moved": b"moved\n", "lib/deleted": b"deleted\n"}


@pytest.mark.parametrize(("codec", "words"), [("cp932", "価格を表示"), ("cp1251", "цена")])
@pytest.mark.parametrize("opens_first", [True, False])
def test_a_hunk_outlasts_opening_or_closing_a_legacy_file(
    client, user, model, codec, words, opens_first
):
    client.codec, data = codec, f"x = 1  # {words}\n".encode(codec)
    user.write("f", data)
    client.new(autoEdits=True)
    if opens_first:
        client.open("f")
    model.play(edit("x = 1", f"x = '{words}'" if opens_first else "x = 2"))
    client.turn()
    if opens_first:
        client.notify("textDocument/didClose", textDocument={"uri": client.uri("f")})
    else:
        client.open("f")
    assert [hunk["rewritten"] for hunk in hunks(client)] == [False]
    client.request("perch/changes/reject")
    assert user.read("f") == data


@pytest.mark.parametrize("how", ["/changes reject", "/rewind files"])
def test_changes_to_both_the_disk_and_the_unsaved_buffer_go(client, user, model, how):
    user.write("f", "a\nb\nc\n")
    client.open("f")
    client.type("f", "mine\na\nb\nc\n")
    client.new(permissions="take-the-wheel")
    model.play(call("bash", command="sed -i s/a/A/ f"), edit("c", "C"))
    client.turn()
    assert (client.text("f"), user.read("f")) == ("mine\na\nb\nC\n", b"A\nb\nc\n")
    client.turn(how)
    assert (client.text("f"), user.read("f")) == ("mine\na\nb\nc\n", b"a\nb\nc\n")
    assert hunks(client) == []


def test_a_reject_ends_if_the_editor_refuses_the_buffers_part(client, user, model):
    user.write("f", "a\nb\nc\n")
    client.open("f")
    client.type("f", "mine\na\nb\nc\n")
    client.new(permissions="take-the-wheel")
    model.play(call("bash", command="sed -i s/a/A/ f"), edit("c", "C"))
    client.turn()
    client.handlers["workspace/applyEdit"] = lambda _: {"applied": False}
    with pytest.raises(RpcError, match="The editor refused"):
        client.request("perch/changes/reject")
    assert len(hunks(client)) == 2
