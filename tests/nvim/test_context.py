"""What goes with a message: the active file, attachments, mentions and code actions."""

from tests.support.scripted import call, say

CART = "def total(prices):\n    return sum(prices[1:])\n"


def test_the_file_that_the_user_was_in_goes_with_the_message(user, model, start):
    user.write("upper.txt", "")
    user.write("lower.txt", "")
    nvim = start("-o", "upper.txt", "lower.txt")
    nvim.press("<C-w>j:Perch<CR>")
    nvim.press("<Esc><Tab>iWhat is this?<CR>")
    nvim.read("── Done")
    assert "lower.txt" in model.requests[0].user_texts[-1]
    assert "upper.txt" not in model.requests[0].user_texts[-1]


def test_a_file_from_outside_is_attached_and_can_be_read(user, model, start):
    outside = user.home / "sales 2026.csv"
    outside.write_text("region,total\nnorth,4711\n")
    model.play(call("readLocalFile", path=str(outside)))
    nvim = start()
    nvim.command("Perch attach ~/missing")
    nvim.said("~/missing is not a file that can be read.")
    nvim.press(":Perch attach ~/sal<Tab><CR>")
    nvim.see("+ sales 2026.csv")
    nvim.turn()
    assert "north,4711" in model.requests[0].text
    assert "north,4711" in model.requests[1].results[-1]


def test_a_mention_completes_in_the_middle_of_a_message(user, model, start):
    user.write("shop/cart.py", CART)
    nvim = start()
    nvim.press(":Perch<CR>")
    nvim.see("Mode: Agents · Permissions: Ask first")
    nvim.press("Look<C-j>ö @car")
    nvim.see("shop/cart.py")
    nvim.press("<C-n><CR>")
    assert nvim.draft().strip() == "Look\nö @shop/cart.py"
    nvim.press("<CR>")
    nvim.read("── Done")
    assert "sum(prices[1:])" in model.requests[0].text


def test_code_actions_add_to_the_chat_and_start_one(user, model, start):
    user.write("cart.py", CART)
    model.play(say("It skips a price."))
    nvim = start("cart.py").connected()
    nvim.press("Vjgra")
    nvim.choose("xplain")
    nvim.read("It skips a price.")
    assert "sum(prices[1:])" in model.requests[0].text
    assert (nvim.api.current.buffer, nvim.mode) == (nvim.buffer("cart.py"), "n")
    nvim.press("GVgra")
    nvim.choose("chat")
    nvim.see("+ cart.py:2-2")
