"""Ask in Neovim, approve, and the edit lands in the buffer, undoable."""

import shlex
import sys

from tests.support.scripted import call, say

CART = "def total(prices):\n    return sum(prices[1:])\n"
TEST = """\
import unittest

from cart import total


class Cart(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2, 3]), 6)
"""
PLAN = call("propose_plan", title="Count every price", steps=["Fix the slice", "Run the tests"])


def test_from_a_code_action_to_a_passing_test_and_back_by_undo(user, model, start):
    user.write("cart.py", CART)
    user.write("test_cart.py", TEST)
    check = f"{shlex.quote(sys.executable)} -B -m unittest"
    model.play(
        call("readLocalFile", path="cart.py"),
        PLAN,
        call("editLocalFile", path="cart.py", old_text="prices[1:]", new_text="prices"),
        call("bash", command=check),
        say("The first price is counted now."),
    )
    nvim = start("cart.py").connected()
    nvim.press("O# my unsaved note<Esc>")

    nvim.press("jVjgra")
    nvim.choose("Plan with Perch")
    nvim.see("What should change?")
    nvim.press("The total is too low<CR>")
    nvim.read("Plan: Count every price")
    assert nvim.api.current.buffer == nvim.buffer("cart.py")
    assert "The total is too low" in model.requests[0].text
    assert "return sum(prices[1:])" in model.requests[0].text
    assert "# my unsaved note" in model.requests[1].results[0]

    nvim.answer("y")
    nvim.read("-    return sum(prices[1:])\n  +    return sum(prices)")
    assert nvim.lines("cart.py")[2] == "    return sum(prices[1:])"
    nvim.answer("y")
    nvim.read("Saves your unsaved changes first: cart.py")
    fixed = ["# my unsaved note", "def total(prices):", "    return sum(prices)"]
    assert nvim.lines("cart.py") == fixed
    assert user.read("cart.py") == CART.encode()

    nvim.answer("y")
    nvim.read("── Done\n   cart.py +1 -1\n   ✓ " + check)
    assert "OK" in model.requests[-1].results[-1]

    nvim.press("<C-w>hu")
    assert nvim.lines("cart.py") == ["# my unsaved note", *CART.splitlines()]


def test_another_sources_diagnostic_can_be_planned_without_a_question(user, model, start):
    user.write("cart.py", CART)
    model.play(PLAN)
    nvim = start("cart.py").connected()
    nvim.lua("""
        local found = { lnum = 1, col = 15, message = "skips a price", source = "lint" }
        vim.diagnostic.set(vim.api.nvim_create_namespace("lint"), 0, { found })
    """)
    nvim.press("jgra")
    nvim.choose("Plan with Perch")
    nvim.read("Plan: Count every price")
    assert "skips a price" in model.requests[0].text
    nvim.see("Mode: Plan · ")
