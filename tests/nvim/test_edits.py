"""The model's edits, through the real server into real buffers and onto the disk."""

import json
import random

import pytest

from tests.support.nvim import prefer
from tests.support.scripted import call, hold, say

READ = call("readLocalFile", path="f")
open_or_not = pytest.mark.parametrize("opened", [["f"], []], ids=["open", "unopened"])


def edit(old, new):
    return call("editLocalFile", path="f", old_text=old, new_text=new)


def write(content):
    return call("writeLocalFile", path="f", content=content)


BYTES = {
    "crlf stays crlf": (b"a\r\nb\r\n", edit("a\nb", "a\nx\nb"), b"a\r\nx\r\nb\r\n"),
    "mixed endings stay mixed": (b"a\r\nb\nc", edit("c", "C"), b"a\r\nb\nC"),
    "exactly one bom": (b"\xef\xbb\xbfa\n", write("\ufeffb\n"), b"\xef\xbb\xbfb\n"),
    "a latin-1 byte survives": (b"x=1\n# \xe9\n", edit("1", "2"), b"x=2\n# \xe9\n"),
    "no stale tail after an emoji": ('"😀";'.encode(), write("x"), b"x"),
    "spaces match a tab, which is kept": (b"\tx=1\n", edit("    x=1", "    x=2"), b"\tx=2\n"),
    "a final newline is kept": (b"a\n", edit("a", "b"), b"b\n"),
    "a missing final newline stays missing": (b"a", edit("a", "b"), b"b"),
    "a line is appended": (b"a\n", write("a\nb\n"), b"a\nb\n"),
    "an empty file is filled": (b"", write("x\n"), b"x\n"),
    "a file is emptied": (b"a\nb\n", write(""), b""),
}


@open_or_not
def test_bytes(user, model, start, opened):
    for name, (before, change, _) in BYTES.items():
        user.write(name, before)
        arguments = json.loads(change.text) | {"path": name}
        model.play(call("readLocalFile", path=name), call(change.name, **arguments))
    start("-p", *(BYTES if opened else [])).allow_everything().turn()
    wanted = {name: after for name, (*_, after) in BYTES.items()}
    assert {name: user.read(name) for name in BYTES} == wanted, model.requests[-1].results


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_an_edit_after_wide_characters_lands_in_its_place(user, model, start, encoding):
    user.write("f", "ö😀 = 1 # é\n")
    model.play(READ, edit("1", "2"), edit("# é", "# è"))
    nvim = start("f", init=prefer(encoding))
    nvim.allow_everything().turn()
    assert nvim.lua("return vim.lsp.get_clients()[1].offset_encoding") == encoding
    assert user.read("f") == "ö😀 = 2 # è\n".encode()


def servers_lines(nvim, model, name="f"):
    """The server's copy of a file, from the numbered lines that the model is given."""
    model.play(call("readLocalFile", path=name))
    nvim.turn()
    rows = [row.partition("\t") for row in model.requests[-1].results[-1].split("\n")]
    return [text for number, _, text in rows if number.strip().isdigit()]


def test_a_form_feed_is_no_line_break(user, model, start):
    user.write("f", "a\x0cb\nc\n")
    nvim = start("f").connected()
    nvim.press("jAd<Esc>")
    assert servers_lines(nvim, model) == ["a\x0cb", "cd"]


KEYS = [
    *["x", "X", "dd", "Gdd", "ggdd", "J", "u", "<C-r>", "yyp", "yyP", "D", "~", "ggdG", "Vjd"],
    *["j", "k", "w", "b", "$", "0", "G", "gg", "o<Esc>", "O<Esc>", "i<CR><Esc>", "I<BS><Esc>"],
    *[f"{key}{text}<Esc>" for key in "iAo" for text in ["ö", "😀x", "e\u0301", "漢 z", "\u2028"]],
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("content", ["aö\n😀b\nc\n", "aö\n😀b\nc", "aö\r\n😀b\r\nc\r\n"])
def test_the_servers_copy_follows_random_typing(user, model, start, encoding, content):
    user.write("f", content)
    nvim = start("f", init=prefer(encoding) + "vim.o.report = 999").connected()
    chance = random.Random(f"{encoding} {content}")
    for _ in range(5):
        for keys in chance.choices(KEYS, k=25):
            nvim.press(keys + "<Esc>")
            if chance.random() < 0.5:
                nvim.lua("require('perch.editor.documents').flush()")
        nvim.press("GA.<Esc>")  # or an empty last line could be read as a final newline
        assert servers_lines(nvim, model) == nvim.lines("f")


def test_the_server_hears_of_the_deletion_that_neovim_misreports(user, model, start):
    user.write("f", "\nb\n")
    nvim = start("f").connected()
    nvim.press("Gddia<Esc>")
    assert servers_lines(nvim, model) == ["a"]


@pytest.mark.parametrize("reload", ["edit!", "checktime"])
def test_the_server_hears_of_a_rename_and_a_reload(user, model, start, reload):
    user.write("f", "a\n")
    nvim = start("f").connected()
    nvim.press("Ab<Esc>:file g<CR>")
    assert servers_lines(nvim, model, "g") == ["ab"]
    assert servers_lines(nvim, model, "f") == ["a"]
    nvim.command("write")
    user.write("g", "from outside\n")
    nvim.command(reload)
    nvim.press("A!<Esc>")
    assert servers_lines(nvim, model, "g") == ["from outside!"]


def test_a_rewrite_from_before_the_user_typed_is_refused(user, model, start):
    user.write("f", "a\n")
    rewrite = hold([say("Rewriting it."), write("b\n")])
    model.play(READ, rewrite)
    nvim = start("f").allow_everything()
    nvim.send("Go.")
    nvim.read("Rewriting")
    nvim.press("Atyped<Esc>")
    nvim.wait(lambda: nvim.lines("f") == ["atyped"])
    rewrite.release()
    nvim.read("── Done")
    assert nvim.lines("f") == ["atyped"]
    assert "read" in model.requests[-1].results[-1].lower()


def test_two_edits_land_in_an_unsaved_buffer_and_undo_one_by_one(user, model, start):
    user.write("f", "a\nb\n")
    model.play(READ, edit("a", "A"), edit("b", "B"))
    nvim = start("f").allow_everything()
    nvim.press("Gomine<Esc>:Perch<CR>")
    nvim.turn()
    assert nvim.lines("f") == ["A", "B", "mine"]
    assert user.read("f") == b"a\nb\n"
    nvim.press("<Esc><C-w>h")
    for lines in ["A", "b", "mine"], ["a", "b", "mine"], ["a", "b"]:
        nvim.press("u")
        assert nvim.lines("f") == lines


def test_edits_to_an_unopened_file_undo_one_by_one(user, model, start):
    user.write("f", "a\nb\n")
    model.play(READ, edit("a", "A"), edit("b", "B"))
    nvim = start().allow_everything()
    nvim.turn()
    nvim.press(":edit f<CR>")
    for lines in ["A", "b"], ["a", "b"]:
        nvim.press("u")
        assert nvim.lines("f") == lines


def test_an_edit_is_not_merged_with_typing_in_insert_mode(user, model, start):
    user.write("f", "a\nb\n")
    model.play(READ, edit("a", "new\nA"))
    nvim = start("f").allow_everything()
    nvim.press("jA1")
    nvim.turn()
    assert nvim.mode == "i"
    nvim.press("2<Esc>")
    assert nvim.lines("f") == ["new", "A", "b12"]
    for lines in ["new", "A", "b1"], ["a", "b1"], ["a", "b"]:
        nvim.press("u")
        assert nvim.lines("f") == lines


@open_or_not
def test_focus_and_cursor_stay_while_the_user_types_in_the_panel(user, model, start, opened):
    user.write("f", "a\n")
    model.play(READ, edit("a", "b"))
    nvim = start(*opened).allow_everything()
    nvim.press(":Perch<CR>")
    nvim.press("half a thought<Left><Left>")
    nvim.turn()
    nvim.press("|")
    assert (user.read("f"), nvim.draft()) == (b"b\n", "half a thoug|ht")


def test_files_are_created_moved_and_deleted(user, model, start):
    user.write("old/f", "a\n")
    user.write("gone", "b\n")
    model.play(
        call("writeLocalFile", path="new/made", content="x\ny\n"),
        call("moveLocalFile", source="old", destination="moved"),
        call("deleteLocalFile", path="gone"),
    )
    nvim = start("-o", "old/f", "gone").allow_everything()
    nvim.press("A unsaved<Esc>q:")  # which holds back changes of buffers
    nvim.turn()
    nvim.press(":quit<CR>")
    nvim.wait(lambda: nvim.buffer("gone") is None)
    assert "✗" not in nvim.transcript()
    assert user.read("new/made") == b"x\ny\n"
    assert (nvim.lines("moved/f"), user.read("moved/f")) == (["a unsaved"], b"a\n")
    assert not (user.project / "gone").exists()


def test_a_command_that_changes_an_open_file_reloads_it(user, model, start):
    user.write("f", "a\n")
    model.play(call("bash", command="echo b > f"), say("Done."), call("bash", command="echo c > f"))
    nvim = start("f").allow_everything()
    nvim.turn()
    assert (nvim.lines("f"), nvim.modified("f")) == (["b"], False)
    nvim.press("q:")
    nvim.turn()
    nvim.press(":quit<CR>")
    nvim.wait(lambda: nvim.lines("f") == ["c"])
    nvim.press("uu")
    assert nvim.lines("f") == ["a"]
