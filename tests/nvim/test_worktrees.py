"""Chats in worktrees, beside a user who goes on typing."""

import pytest

from tests.support.nvim import STILL
from tests.support.scripted import call, hold, say

BASE = "".join(f"def step_{n}():\n    return {n}\n\n" for n in range(12))


def edit(number, new):
    old_text, new_text = f"return {number}\n", f"return {new}\n"
    return call("editLocalFile", path="steps.py", old_text=old_text, new_text=new_text)


@pytest.fixture
def nvim(user, start):
    user.write("steps.py", BASE)
    user.commit()
    return start("steps.py", init=STILL, size=(120, 44)).allow_everything()


def test_two_chats_change_a_file_while_the_user_types_in_it_and_in_the_input(user, model, nvim):
    first = hold([say("Changing two."), edit(2, "'two'"), edit(4, "'four'")])
    second = hold([say("Changing nine."), edit(9, "'nine'")])
    model.play(first, second, say("See steps.py:8."))
    nvim.press("ggO# unsaved<Esc>:Perch new-worktree<CR>Spell two and four.<CR>")
    nvim.read("Changing")
    nvim.press("a draft for two<Esc>gwSpell nine.<CR>")
    model.wait_for_requests(2)
    nvim.press("a draft")

    # Each chat lands its edits between two keys: the first in the input, the second in the file.
    first.release()
    nvim.press(" for")
    nvim.wait(lambda: "“Spell two and four.”: Done" in nvim.status())
    nvim.press(" nine<Esc><C-w>hGo# typed")
    second.release()
    nvim.press(" while")
    nvim.read("gA  apply")
    nvim.press(" they worked<Esc>")
    mine = f"# unsaved\n{BASE}# typed while they worked"
    assert "\n".join(nvim.lines("steps.py")) == mine
    assert nvim.draft() == "a draft for nine"

    nvim.press(":Perch worktree apply<CR>A, and on")
    nvim.has_pending("“Spell two and four.”: Done · 1 hunk")
    nvim.press(" it goes<Esc>")
    nvim.open_chat("Spell two")
    nvim.read("See steps.py:8.")
    assert nvim.draft() == "a draft for two"
    nvim.press("<Esc><Tab>gg/steps.py:8<CR><CR>")
    nvim.wait(lambda: nvim.api.current.buffer.name.startswith(str(user.perch_home)))
    assert nvim.api.current.buffer[8] == "    return 'two'"
    nvim.press("<C-^><C-w>bgA")
    nvim.has_pending("3 hunks")
    nvim.read("Applied 1 file.")

    nvim.press("<C-w>hgg/'four'<CR>:Perch reject<CR>")
    nvim.has_pending("2 hunks")
    nvim.press(":Perch accept-all<CR>:write<CR>")
    nvim.has_pending("")
    both = mine.replace("return 2\n", "return 'two'\n").replace("return 9\n", "return 'nine'\n")
    assert user.read("steps.py").decode() == f"{both}, and on it goes\n"

    earlier = len(model.requests)
    nvim.press(":Perch<CR><CR>")
    model.wait_for_requests(earlier + 1)
    nvim.open_chat("Spell nine", then="<CR>")
    for_two, for_nine = (one.text for one in model.wait_for_requests(earlier + 2)[earlier:])
    assert ("a draft for two" in for_two, "nine" in for_two) == (True, False)
    assert ("a draft for nine" in for_nine, "for two" in for_nine) == (True, False)


def test_an_open_file_of_a_worktree_follows_its_chat_and_a_conflict_is_marked(model, nvim):
    model.play(edit(2, "'two'"), say("See steps.py:8."), say("Checked."), edit(3, "'three'"))
    nvim.press(":Perch new-worktree<CR>Spell two.<CR>")
    nvim.read("gA  apply")
    nvim.press("<Esc><Tab>gg/steps.py:8<CR><CR>")
    nvim.wait(lambda: nvim.api.current.line == "    return 'two'")
    nvim.turn("And three.")
    nvim.wait(lambda: nvim.api.current.buffer[10] == "    return 'three'")
    nvim.press("<C-^>8GA + 1<Esc>:Perch worktree apply<CR>")
    nvim.see("+ <<<<<<< yours")
    assert "    return 2 + 1" in nvim.lines("steps.py")


def test_a_worktree_with_unapplied_work_is_discarded_only_after_asking(user, model, nvim):
    model.play(edit(2, "'two'"))
    nvim.command("Perch permissions default")
    nvim.see("Ask first")
    nvim.press(":Perch new-worktree<CR>")
    nvim.see("worktree · ")
    nvim.press("Spell two.<CR>")
    nvim.answer("y")
    nvim.read("gD  discard")
    nvim.press("gD")
    nvim.read("files lack: steps.py")
    nvim.answer("1")
    nvim.read("The worktree is removed.")
    nvim.wait(lambda: "worktree · " not in nvim.screen() and "gA" not in nvim.transcript())
    assert user.read("steps.py").decode() == BASE


def test_outside_a_repository_the_panel_says_why_and_keeps_the_message(model, start):
    nvim = start()
    nvim.press(":Perch new-worktree<CR>Change it.<CR>")
    nvim.read("starts a chat in your own files")
    assert "git" in nvim.transcript()
    assert (nvim.draft(), model.requests) == ("Change it.", [])
