"""A formatting hook, after an edit to a buffer that has unsaved text."""

import os

from tests.support.scripted import call
from tests.support.setups import hook, own_settings

BEFORE = [f"value_{n} = {n}" for n in range(30)]
FORMAT = 'sed -i "s/ *= */ = /" *.py'
EDIT = call("editLocalFile", path="a.py", old_text="value_9 = 9", new_text="value_9=90\nmore=91")
AFTER = [*BEFORE[:9], "value_9 = 90", "more = 91", *BEFORE[10:]]


def test_it_formats_the_edit_and_a_reject_leaves_the_users_text(user, model, start):
    own_settings(user, hooks={"PostToolUse": hook(FORMAT, "Edit|Write")})
    user.write("a.py", "\n".join([*BEFORE, ""]))
    model.play(EDIT)
    nvim = start("a.py").allow_everything()
    nvim.press("O# my unsaved note<Esc>")
    nvim.turn()
    nvim.wait(lambda: nvim.lines("a.py") == ["# my unsaved note", *AFTER])
    nvim.marks("a.py", added=["value_9 = 90", "more = 91"], removed=["value_9 = 9"])
    nvim.read("PostToolUse hook")
    nvim.command("Perch reject-all")
    nvim.wait(lambda: nvim.lines("a.py") == ["# my unsaved note", *BEFORE])


def test_what_the_user_types_while_it_runs_is_kept(user, model, start):
    os.mkfifo(pipe := user.home / "pipe")
    own_settings(user, hooks={"PostToolUse": hook(f"cat {pipe}; {FORMAT}", "Edit|Write")})
    user.write("a.py", "\n".join([*BEFORE, ""]))
    model.play(EDIT)
    nvim = start("a.py").allow_everything()
    nvim.send("Go on.")
    nvim.read("Still running")
    with pipe.open("w"):
        nvim.command("Perch close")
        nvim.press("Gotyped=1<Esc>")
        nvim.wait(lambda: nvim.lines("a.py")[-1] == "typed=1")
    model.wait_for_requests(2)
    nvim.wait(lambda: nvim.lines("a.py") == [*AFTER, "typed=1"])
    nvim.marks("a.py", added=["value_9 = 90", "more = 91"], removed=["value_9 = 9"])
    nvim.command("write")
    assert user.read("a.py").decode().splitlines() == [*AFTER, "typed=1"]
