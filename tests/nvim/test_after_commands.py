"""Perch's edits to an open file that a command has changed on disk."""

import pytest

from tests.support.scripted import call

READ = call("readLocalFile", path="f")
GIT = "git -c user.name=Tester -c user.email=tester@example.invalid"
COMMIT = f"git init -q && git add f && {GIT} commit -qm First"


def bash(command):
    return call("bash", command=command)


def edit(old, new):
    return call("editLocalFile", path="f", old_text=old, new_text=new)


@pytest.mark.parametrize("typed", ["", "mine"], ids=["clean", "unsaved"])
@pytest.mark.parametrize("command", ["touch f", f"{GIT} stash -q && git stash pop -q"])
def test_an_edit_reaches_the_disk_after_a_command_that_changed_only_the_time(
    user, model, start, command, typed
):
    user.write("f", "a\nb\nc\n")
    model.play(bash(COMMIT), READ, edit("a\n", "A\n"))
    nvim = start("f").allow_everything()
    nvim.turn()
    if typed:
        nvim.press(f"GA{typed}<Esc>")
    model.play(bash(command), edit("b\n", "B\n"), bash("cat f"))
    nvim.turn()
    assert user.read("f") == f"A\nB\nc{typed}\n".encode()
    assert f"A\nB\nc{typed}" in model.requests[-1].results[-1]


def test_an_open_file_that_a_command_removed_can_be_created_again(user, model, start):
    user.write("f", "old\n")
    model.play(bash("rm f"), call("writeLocalFile", path="f", content="new\n"))
    nvim = start("f").allow_everything()
    nvim.turn()
    assert (user.read("f"), nvim.lines("f"), nvim.modified("f")) == (b"new\n", ["new"], False)


@pytest.mark.parametrize(
    ("before", "converted", "after"),
    [(b"a\r\nb\r\n", r"a\nb\n", b"A\nb\n"), (b"a\nb\n", r"a\r\nb\r\n", b"A\r\nb\r\n")],
    ids=["to lf", "to crlf"],
)
def test_converted_line_endings_survive_the_next_edit(user, model, start, before, converted, after):
    user.write("f", before)
    model.play(READ, bash(f"printf '{converted}' > f"), edit("a", "A"))
    start("f").allow_everything().turn()
    assert user.read("f") == after
