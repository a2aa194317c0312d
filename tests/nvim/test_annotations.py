"""What is shown at a file's lines: a review's findings, the user's notes, and a line's origin."""

from tests.support.nvim import STILL
from tests.support.scripted import call, say

CART = "def total(prices):\n    return sum(prices[1:])\n\n\nprint(total([1]))\n"
FIX = call("editLocalFile", path="cart.py", old_text="[1:]", new_text="")


def test_a_finding_is_fixed_after_typing_above_it_and_another_is_dismissed(user, model, start):
    user.commit()
    user.write("cart.py", CART)
    at = {"path": "cart.py", "severity": "error"}
    model.play(
        [
            call(
                "report_finding", **at, line=2, message="Skips one.", old_text="[1:]", new_text=""
            ),
            call("report_finding", **at, line=5, message="Prints on import."),
            call("report_finding", **at, line=1, message="No docstring."),
        ],
        say("Three problems."),
    )
    nvim = start("cart.py").connected()

    def findings():
        found = nvim.lua("return vim.diagnostic.get()")
        return sorted((one["lnum"] + 1, one["message"]) for one in found)

    nvim.turn("/review")
    nvim.read("cart.py:2 · error · fix ▾\n  Skips one.")
    assert "+    return sum(prices)" in nvim.transcript()
    nvim.press(":Perch<CR>")
    nvim.press("<Esc><Tab>gg/No docs<CR>x")
    nvim.see("Why dismiss it?")
    nvim.press("<CR>")
    nvim.wait(lambda: findings() == [(2, "Skips one."), (5, "Prints on import.")])
    nvim.press("gg/cart.py:2<CR><CR>")
    nvim.wait(lambda: nvim.api.current.line == "    return sum(prices[1:])")
    question = {"uris": [], "waitMs": 0}
    assert nvim.ask_of_editor("perch/editor/diagnostics", question) == {"diagnostics": []}

    nvim.press("ggO# one<CR># two<Esc>")
    nvim.wait(lambda: findings() == [(4, "Skips one."), (7, "Prints on import.")])
    nvim.press(":Perch<CR>")
    nvim.press("<Esc><Tab>gg/cart.py:5<CR><CR>")
    nvim.wait(lambda: nvim.api.current.line == "print(total([1]))")
    nvim.press(":Perch findings<CR><CR>gra")
    nvim.choose("Apply the fix")
    nvim.wait(lambda: nvim.lines("cart.py")[3] == "    return sum(prices)")
    nvim.wait(lambda: findings() == [(7, "Prints on import.")])

    for keys in "<Esc>", "It is a script.<CR>":
        nvim.press("Ggra")
        nvim.choose("Dismiss")
        nvim.see("Why dismiss it?")
        nvim.press(keys)
    nvim.wait(lambda: findings() == [])


def test_notes_follow_typing_and_are_sent_as_one_message(user, model, start):
    user.write("cart.py", CART)
    model.play(FIX)
    nvim = start("cart.py", init=STILL, size=(100, 16)).allow_everything()
    nvim.turn()
    nvim.has_pending("1 hunk")
    nvim.press("j:Perch note<CR>Use fsum<CR>")
    nvim.see("Note: Use fsum")
    nvim.press(":Perch note<CR> here.<CR>")
    nvim.see("Note: Use fsum here.")
    nvim.press(":5Perch note Remove this.<CR>:1Perch note A mistake.<CR>")
    nvim.see("3 notes: :Perch send-notes")
    nvim.press("gg:Perch delete-note<CR>O# above<Esc>:write<CR>")
    nvim.has_pending("1 hunk · 2 notes")

    # The notice is there only until the new server has loaded the chat.
    nvim.lua("""
        vim.api.nvim_buf_attach(vim.fn.bufnr("perch://transcript"), false, {
          on_lines = function(_, buf)
            _G.drawn = (_G.drawn or "") .. table.concat(vim.fn.getbufline(buf, 1, "$"))
          end,
        })
    """)
    nvim.press(":Perch restart<CR>")
    nvim.wait(lambda: "The server was stopped." in nvim.lua("return _G.drawn or ''"))
    nvim.has_pending("1 hunk · 2 notes")
    nvim.press(":edit<CR>:Perch notes<CR>")
    nvim.see("cart.py|6| Remove this.")
    nvim.see("Note: Remove this.")
    nvim.press(":cclose<CR>:Perch send-notes See my notes.<CR>")
    nvim.read("› See my notes.")
    nvim.has_pending("1 hunk")
    sent = model.requests[-1].text
    assert all(text in sent for text in ("Use fsum here.", "Remove this.", "cart.py:6"))
    assert "A mistake." not in sent
    assert "Note: " not in nvim.screen()


def test_why_leads_from_a_line_to_its_turn(user, model, start):
    user.write("cart.py", CART)
    model.play(say("Hello."), FIX)
    nvim = start("cart.py").allow_everything()
    nvim.turn("Hi.")
    nvim.turn("Count every price.")
    nvim.press(":Perch new<CR>")
    nvim.read("Ask a question")
    nvim.press("<Esc>:Perch close<CR>:1Perch why<CR>")
    nvim.said("Perch: ")
    nvim.press("jgra")
    nvim.choose("Why")
    nvim.see("open the chat")
    assert "Count every price." in nvim.screen()
    nvim.press("<CR>")
    nvim.wait(lambda: nvim.api.current.line == "› Count every price.")
