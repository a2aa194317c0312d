"""With made-up answers from the editor. tests/nvim has real language servers."""

import re

import pytest

from tests.support.client import SILENCE
from tests.support.harness import ALLOW
from tests.support.scripted import call
from tests.support.user import program

FEATURES = [
    f"perch/editor/{name}" for name in ("definition", "references", "rename", "hover", "symbols")
]


def span(line, start=0, end=0):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


def edit(old, new):
    return call("editLocalFile", path="f", old_text=old, new_text=new)


def lint(client):
    def diagnostics(_):
        found = [
            {"uri": uri, "range": span(n), "message": line, "severity": 1 + ("warn" in line)}
            for uri, (text, _) in client.buffers.items()
            for n, line in enumerate(text.split("\n"))
            if "bad" in line
        ]
        return {"diagnostics": found}

    client.handlers["perch/editor/diagnostics"] = diagnostics


def test_the_model_hears_only_of_the_errors_that_its_reply_left(client, user, model):
    user.write("f", "a\nb\nbad before\n")
    client.open("f")
    lint(client)
    client.new(autoEdits=True)
    many = "".join(f"bad {n}\n" for n in range(25))
    model.play([edit("a\n", "bad for now\nbad warning\n"), edit("bad for now\n", many)])
    client.turn()
    note = model.requests[-1].user_texts[-1]
    assert "new errors since your edits:\nf:1: bad 0\n" in note
    assert "… and 5 more" in note
    assert not re.search("before|for now|warning", note)


def test_an_editor_that_does_not_answer_is_asked_once(client, user, model):
    user.write("f", "a\n")
    client.handlers["perch/editor/diagnostics"] = lambda _: SILENCE
    client.new(autoEdits=True)
    model.play(edit("a", "b"), edit("b", "c"))
    assert client.turn()["stopReason"] == "done"
    assert (len(client.sent("perch/editor/diagnostics")), user.read("f")) == (1, b"c\n")
    assert "rename" not in model.requests[0].tools


def test_one_late_answer_does_not_stop_the_asking(client, user, model):
    user.write("f", "a\n")
    problem = {"uri": client.uri("f"), "range": span(0), "message": "It is wrong."}
    replies = iter([{}, SILENCE, {"diagnostics": [problem]}])
    client.handlers["perch/editor/diagnostics"] = lambda _: next(replies)
    for _ in range(3):
        client.turn("See @problems")
    assert "It is wrong." in model.requests[-1].text


def test_a_rename_is_one_prompt_whose_hunks_can_be_taken_singly(connect, user, model):
    for name in "fg":
        user.write(name, "😀 old\n")
    client = connect().initialize(encoding="utf-8", features=FEATURES)
    places = [{"uri": client.uri(name), "range": span(0, 5, 8)} for name in "fg"]
    client.handlers["perch/editor/references"] = lambda _: {"locations": places}
    client.handlers["perch/editor/rename"] = lambda _: {
        "edits": [p | {"newText": "new"} for p in places]
    }
    client.answers.append(ALLOW | {"hunkIds": ["2"]})
    symbol = {"path": "f", "line": 1, "symbol": "old"}
    model.play(call("references", **symbol), call("rename", **symbol, new_name="new"))
    client.turn()
    assert client.sent("perch/editor/rename")[0]["params"]["position"] == {
        "line": 0,
        "character": 5,
    }
    listed, renamed = model.requests[-1].results
    assert listed == "2 references:\nf:1: 😀 old\ng:1: 😀 old"
    assert "only 1 of your 2 hunks" in renamed
    assert [user.read(name).decode() for name in "fg"] == ["😀 old\n", "😀 new\n"]
    places.append({"uri": (user.home / "outside").as_uri(), "range": span(0)})
    model.play(call("rename", **symbol, new_name="new"))
    client.turn()
    assert "outside the workspace" in model.requests[-1].results[-1]


def test_mentions_and_the_open_file_go_with_a_message(client, user, model):
    user.write("src/a b.py", "on disk\n")
    user.write(".env", "bad made-up secret\n")
    user.write("quoted", "")
    client.open(".env")
    client.open("f", "bad line\n")
    lint(client)
    here = [{"kind": "file", "uri": client.uri("f")}]
    client.turn(
        'See @f, @src/ and @"src/a b.py" (@problems) @.env @property me@f `a @quoted`', context=here
    )
    client.turn("Again.", context=here)
    told = model.requests[-1].text
    assert client.items("userMessage")[0]["context"] == ["f", "src", "a b.py", "problems", ".env"]
    assert "The user attached f:\n1\tbad line" in told
    assert "The user attached src:\nsrc/a b.py" in told
    assert "The editor's problems:\n.env:1: in a likely secret\nf:1: bad line" in told
    assert (told.count("The user has f open."), "made-up" in told) == (1, False)


@pytest.mark.parametrize("how", ["context", "command"])
def test_an_outside_file_can_be_attached_for_reading_in_one_chat(client, user, model, how):
    program("bwrap")
    sheet, beside = user.home / "sheet.xlsx", user.home / "beside"
    sheet.write_bytes(b"PK\0\0")
    beside.write_text("not attached")
    client.new(permissions="take-the-wheel")
    if how == "command":
        client.turn(f"/attach {sheet}")
    model.play(
        call("run_sandbox_code", language="python", code=f"print(open('{sheet}', 'rb').read())"),
        call("deleteLocalFile", path=str(sheet)),
        call("readLocalFile", path=str(beside)),
    )
    context = [{"kind": "attachment", "uri": sheet.as_uri()}] * (how == "context")
    client.turn(f"Sum it, as in curl -d @{beside}", context=context)
    assert "not attached" not in model.requests[0].text
    assert f"The user attached {sheet}. It is not text" in model.requests[0].text
    ran, deleted, read = model.requests[-1].results
    assert (ran[:4], "reading only" in deleted, "outside" in read) == ("b'PK", True, True)
    client.new()
    model.play(call("statPath", path=str(sheet)))
    client.turn()
    assert "outside" in model.requests[-1].results[0]


def test_completion(client, user):
    for name in ["src/cart.py", "src/a cart.txt", "docs/scarf.md", "cart.log", "hidden/cart"]:
        user.write(name, "")
    user.write(".gitignore", "*.log\n")
    user.write(".perchignore", "hidden/\n")
    expected = {
        "/re": ("/re", ["/rename", "/reset", "/review", "/rewind", "/research"]),
        "/permissions a": ("a", ["auto-review"]),
        "see @CAR": ("@CAR", ["@src/cart.py", "@docs/scarf.md", '@"src/a cart.txt"']),
        "@pr": ("@pr", ["@problems"]),
        "/attach ../ho": ("../ho", ["../home/"]),
        "/attach /\ud800/": ("/\ud800/", []),
        "me@car": ("", []),
    }
    for text, (prefix, items) in expected.items():
        found = client.request("perch/chat/complete", text=text)
        assert (found["prefix"], [item["text"] for item in found["items"]]) == (prefix, items)
