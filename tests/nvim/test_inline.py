"""Inline edits: the floating input, the preview, and what the user can do afterwards."""

import json

import pytest

from tests.support.nvim import STILL, serve
from tests.support.scripted import call, error, hold, say

OLD = ["def total(items):", *(f"    step_{n}(items)" for n in range(19))]
NEW = ["def total(items):", *(f"    better_{n}(items)" for n in range(22))]
CART = "def total(prices):\n    return sum(prices[1:])\n\n\nprint(total([1]))\n"
KEY = 'vim.keymap.set({ "n", "x" }, "<C-k>", "<Plug>(perch-edit)")\n'


def edit(old, new):
    return call("editLocalFile", path="cart.py", old_text=old, new_text=new)


@pytest.fixture
def nvim(user, start):
    user.write("cart.py", CART)
    return start("cart.py", init=KEY + STILL, size=(80, 16)).connected()


def test_an_edit_lands_while_the_user_types_below_it_and_is_one_undo_step(user, model, start):
    user.write("cart.py", "\n".join([*OLD, "", "# end"]) + "\n")
    # The first delta ends at the first space, so this is held in the middle of the new text.
    arguments = {"path": "cart.py", "old_text": "\n".join(OLD), "new_text": "\n".join(NEW)}
    verbatim = json.dumps(arguments, separators=(",", ":")).replace(" ", r"\u0020")
    verbatim = verbatim.replace(r"\u0020better_2(", " better_2(")
    model.play(held := hold(call("editLocalFile", verbatim)))
    nvim = start("cart.py", init=KEY, size=(80, 40)).connected()
    nvim.press("V19j<C-k>")
    nvim.see("Edit lines 1-20")
    nvim.press("Improve it.<CR>Go# typed")
    nvim.see("better_1(items)")
    assert nvim.lines("cart.py") == [*OLD, "", "# end", "# typed"]
    assert "lines 1-20" in model.requests[0].text

    held.release()
    nvim.wait(lambda: nvim.lines("cart.py")[: len(NEW)] == NEW)
    nvim.has_pending("1 hunk")
    assert nvim.mode == "i"
    assert nvim.api.current.line == "# typed"
    nvim.press("<Esc>u")
    nvim.wait(lambda: nvim.lines("cart.py") == [*OLD, "", "# end", "# typed"])
    nvim.wait(lambda: "refine" not in nvim.screen())
    assert "Done" not in nvim.messages()


@pytest.mark.parametrize("select", ["V31j", "32GV31k"])
def test_the_preview_of_more_lines_than_the_screen_has_is_in_view(user, model, start, select):
    old = [f"step_{n}()" for n in range(32)]
    new = [f"better_{n}()" for n in range(32)]
    user.write("cart.py", "\n".join([*old, "", "# end"]) + "\n")
    arguments = {"path": "cart.py", "old_text": "\n".join(old), "new_text": "\n".join(new)}
    verbatim = json.dumps(arguments, separators=(",", ":")).replace("better_20", " better_20")
    model.play(held := hold(call("editLocalFile", verbatim)))
    nvim = start("cart.py", init=KEY + STILL, size=(80, 28)).connected()
    nvim.press(f"{select}<C-k>Improve it.<CR>")
    nvim.see("better_19()")
    nvim.see("Perch is editing")
    held.release()
    nvim.has_pending("1 hunk")
    nvim.wait(lambda: len(nvim.api.windows) == 1)


def test_an_edit_is_still_refined_after_undo_and_redo(model, nvim):
    model.play(edit("[1:]", "[0:]"))
    nvim.press("Vj<C-k>Count all.<CR>")
    nvim.see("to refine")
    nvim.press("u")
    nvim.has_pending("")
    nvim.press("<C-r>")
    nvim.has_pending("1 hunk")
    nvim.press("<C-k>")
    nvim.see("Refine the edit")
    nvim.press("Again.<CR>")
    assert "Count all." in model.wait_for_requests(2)[1].text


def test_an_edits_only_hunk_is_accepted_from_any_of_its_lines(model, nvim):
    model.play(edit("[1:]", "[0:]"))
    nvim.press("Vj<C-k>Count all.<CR>")
    nvim.see("to refine")
    nvim.command("$ | Perch reject")
    nvim.said("There is no hunk here.")
    nvim.press("gg:Perch accept<CR>")
    nvim.has_pending("")
    assert nvim.lines("cart.py")[1] == "    return sum(prices[0:])"


def test_an_edit_is_refined_and_carried_into_the_chat(model, nvim):
    model.play(say("Hello."), edit("[1:]", "[0:]"), edit("[0:]", ""), say("It skipped one."))
    nvim.turn("Hi.")
    nvim.command("Perch open my draft")
    nvim.press("<Esc><C-w>hVj<C-k>Count all.<CR>")
    nvim.see("<C-K> to refine")
    nvim.press("<C-k>")
    nvim.see("Refine the edit")
    nvim.press("No slice.<CR>")
    nvim.wait(lambda: nvim.lines("cart.py")[1] == "    return sum(prices)")
    nvim.has_pending("1 hunk")
    assert "Count all." in model.requests[2].text
    assert "Hello." not in model.requests[2].text
    assert "Count all." not in nvim.transcript()

    nvim.press(":Perch edit-chat<CR>")
    nvim.read("› No slice.")
    nvim.wait(lambda: nvim.mode == "i")
    assert nvim.draft() == ""
    nvim.press("Why?<CR>")
    nvim.read("It skipped one.")
    assert "No slice." in model.requests[3].text


def test_a_distant_hunk_does_not_claim_the_lines_in_between(model, nvim):
    model.play([edit("def total", "import os\ndef total"), edit("print(total([1]))", "a()\nb()")])
    nvim.press("GV<C-k>Call both.<CR>")
    nvim.has_pending("2 hunks")
    nvim.see("to refine")
    nvim.press("3G<C-k>")
    nvim.see("Edit at line 3")
    nvim.press("<C-c>gg<C-k>")
    nvim.see("Refine the edit")
    nvim.press("Again.<CR>")
    assert "lines 6-7 of" in model.wait_for_requests(2)[1].user_texts[-1]


def test_a_mention_is_completed_in_the_instruction(user, model, nvim):
    user.write("rates.py", "VAT = 4711\n")
    nvim.press("<C-k>Use @rat")
    nvim.see("@rates.py")
    nvim.press("<C-n><CR>")
    nvim.see("│Use @rates.py")
    nvim.press(" and @car")
    nvim.see("@cart.py")
    nvim.press("<CR>")
    assert "4711" in model.wait_for_requests(1)[0].text
    assert nvim.lines("cart.py") == CART.splitlines()


def test_an_edit_is_cancelled_and_a_failed_one_keeps_its_instruction(model, nvim):
    model.play(hold(edit("[1:]", "")), error(401, "Bad key."), say("Which prices do you mean?"))
    nvim.press("j:Perch edit Count all.<CR>")
    nvim.wait(lambda: model.requests)
    nvim.press("ggO# above<Esc>")
    nvim.see("[1:])  ● Perch is editing · :Perch cancel")
    nvim.press(":Perch cancel<CR>")
    nvim.wait(lambda: "Perch is editing" not in nvim.screen())

    nvim.press("3G<C-k>Never mind")
    nvim.see("│Never mind")
    nvim.press("<C-c>")
    nvim.wait(lambda: nvim.mode == "n")
    nvim.press("<C-k><Up><Up><CR>")
    nvim.see("<C-K> to retry")
    nvim.press("<C-k>")
    nvim.see("│Count all.")
    nvim.press("<CR>")
    nvim.see("Which prices do you mean?")
    nvim.press("<C-k>All of them")
    nvim.see("│All of them")
    nvim.looks_like("inline")
    nvim.press("<Esc><Esc>:Perch cancel<CR>")
    nvim.wait(lambda: "Which prices" not in nvim.screen())
    assert nvim.lines("cart.py") == ["# above", *CART.splitlines()]
    assert len(model.requests) == 3


def test_a_prompt_of_an_inline_edit_is_answered_in_the_file(user, model, start):
    user.configure(model.config() + '\n[rules]\nask = ["edit(cart.py)"]\n')
    user.write("cart.py", CART)
    model.play(edit("[1:]", ""))
    nvim = start("cart.py").connected()
    nvim.press("j:Perch edit Count all.<CR>")
    nvim.see("Waiting for you · :Perch next")
    nvim.press(":Perch next<CR>")
    nvim.answer("y")
    nvim.wait(lambda: nvim.lines("cart.py")[1] == "    return sum(prices)")


def test_another_servers_diagnostic_is_fixed_with_no_typing(user, model, start):
    user.write("cart.py", "print(frist)\nprint(secnod)\n")
    model.play(edit("frist", "1"), edit("secnod", "2"), say("It prints."))
    nvim = start("cart.py", init=serve("ruff")).connected()
    nvim.wait(lambda: nvim.lua("return #vim.diagnostic.get(0)") == 2)
    nvim.press("gra")
    nvim.choose("Fix with Perch")
    nvim.wait(lambda: nvim.lines("cart.py")[0] == "print(1)")
    nvim.press("j:Perch fix<CR>")
    nvim.wait(lambda: nvim.lines("cart.py") == ["print(1)", "print(2)"])
    assert "Undefined name `secnod`" in model.requests[1].text

    nvim.has_pending("2 hunks")
    nvim.press(":Perch accept-all<CR>")
    nvim.has_pending("")
    nvim.press("ggVjgra")
    nvim.choose("Edit with Perch")
    nvim.see("Edit lines 1-2")
    nvim.press("What is this?<CR>")
    nvim.see("It prints.")
