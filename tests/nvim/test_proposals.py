"""An edit that waits for permission, shown in its file and taken hunk by hunk."""

import pytest

from tests.support.nvim import STILL
from tests.support.scripted import call

BEFORE = "one = 1\nkeep\ntwo = 2\nkeep too\nthree = 3\n"
AFTER = "one = 10\nkeep\ntwo = 20\nkeep too\nthree = 30\n"
READ = call("readLocalFile", path="f")
REWRITE = call("writeLocalFile", path="f", content=AFTER)


@pytest.fixture
def propose(user, model, start):
    def propose(*opened, **options):
        user.write("f", BEFORE)
        model.play(READ, REWRITE)
        nvim = start(*opened, **options)
        nvim.send("Go.")
        nvim.see("Waiting for you: ")
        return nvim

    return propose


def test_hunks_follow_typing_and_are_taken_one_by_one_in_the_file(user, model, propose):
    nvim = propose("f", size=(80, 30), init=STILL)
    old, new = BEFORE.splitlines(), AFTER.splitlines()
    nvim.marks("f", added=new[::2], removed=old[::2])
    assert (nvim.lines("f"), nvim.modified("f")) == (old, False)
    assert nvim.coloured("f", "PerchDiffAddText") == ["10", "20", "30"]

    nvim.press("Otyped<Esc>j:Perch accept<CR>jj:Perch reject two is right<CR>jj")
    nvim.marks("f", added=["one = 10", "three = 30"], removed=["one = 1", "three = 3"])
    nvim.see("allow 2 of 3 hunks")
    nvim.looks_like("proposed")
    nvim.press(":Perch accept<CR>")
    nvim.read("── Done")
    assert nvim.lines("f") == ["typed", "one = 10", "keep", "two = 2", "keep too", "three = 30"]
    assert "two is right" in model.requests[-1].results[-1]
    nvim.marks("f", added=[], removed=[])
    nvim.has_pending("")


def test_hunks_are_skipped_on_the_card_with_a_word_on_why(user, model, propose):
    nvim = propose("f")
    nvim.press(":Perch<CR>")
    nvim.see("Waiting for you: press")
    nvim.press("121")
    nvim.read("allow 2 of 3 hunks")
    nvim.press("<Tab>?+three<CR>x")
    nvim.read("allow 1 of 3 hunks")
    nvim.answer("W")
    nvim.press("Only the first is wrong<CR>")
    nvim.read("── Done")
    assert user.read("f") == BEFORE.replace("= 1", "= 10").encode()
    assert "Only the first is wrong" in model.requests[-1].results[-1]


def test_hunks_find_their_lines_again_after_a_formatter_has_replaced_them_all(propose):
    nvim = propose("f")
    nvim.command(
        "autocmd BufWritePre * call nvim_buf_set_lines(0, 0, -1, 1, ['#'] + getline(1, '$'))"
    )
    nvim.command("write")
    nvim.marks("f", added=AFTER.splitlines()[::2], removed=BEFORE.splitlines()[::2])
    assert nvim.lines("f")[0] == "#"


def test_a_file_out_of_sight_is_shown_for_as_long_as_the_prompt_waits(user, propose):
    user.write("other", "mine\n")
    nvim = propose("-p", "other", "f")
    nvim.marks("f", added=AFTER.splitlines()[::2], removed=BEFORE.splitlines()[::2])
    nvim.see("\n+ three = 30")
    assert nvim.api.current.buffer == nvim.buffer("other")
    nvim.answer("n")
    nvim.read("Stopped: rejected")
    assert len(nvim.api.current.tabpage.windows) == 3
    assert user.read("f") == BEFORE.encode()
    nvim.marks("f", added=[], removed=[])


def test_a_new_file_is_shown_without_being_created(user, model, start):
    model.play(call("writeLocalFile", path="sub/new.py", content="x = 1\ny = 2\n"))
    nvim = start()
    nvim.press(":Perch<CR>")
    nvim.press("Go.<CR>still typ")
    nvim.see("Waiting for you: ")
    nvim.see("+ y = 2")
    nvim.press("ing")
    assert (nvim.draft(), nvim.mode) == ("still typing", "i")
    assert not (user.project / "sub").exists()
    nvim.press("<Esc><Tab>?+y<CR><CR>")
    nvim.see(":Perch accept|reject")
    nvim.press(":Perch accept<CR>")
    nvim.read("── Done")
    assert user.read("sub/new.py") == b"x = 1\ny = 2\n"
    assert len(nvim.api.windows) == 3


def test_a_prompt_that_ends_behind_the_command_line_window_is_tidied_up_after_it(model, start):
    model.play(call("writeLocalFile", path="new", content="x\n"))
    nvim = start()
    nvim.send("Go.")
    nvim.see("perch://new/new")
    nvim.press("q:")
    nvim.see("[Command Line]")
    nvim.command("Perch cancel")
    nvim.wait(lambda: "── Stopped" in nvim.transcript().splitlines())
    nvim.press(":quit<CR>")
    nvim.wait(lambda: len(nvim.api.windows) == 3)
