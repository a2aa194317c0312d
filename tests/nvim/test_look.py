"""Text screenshots of the panel at 80x24. UPDATE_SCREENS=1 writes them anew."""

from tests.support.nvim import STILL
from tests.support.scripted import call, say, think

ANSWER = "`total` skipped the **first** price.\n\n- The slice is gone.\n- Nothing else changed."


def test_a_turn_from_the_empty_panel_to_its_summary(user, model, start):
    user.write("cart.py", "def total(prices):\n    return sum(prices[1:])\n")
    todos = [{"text": "Fix the slice", "status": "done"}, {"text": "Check", "status": "pending"}]
    model.play(
        [think("The slice looks wrong."), call("readLocalFile", path="cart.py")],
        call("propose_plan", title="Count every price", steps=["Fix the slice", "Check"]),
        call("editLocalFile", path="cart.py", old_text="prices[1:]", new_text="prices"),
        call("update_todos", todos=todos),
        call("bash", command="grep -c prices cart.py"),
        say(ANSWER),
    )
    nvim = start("cart.py", size=(80, 24), init=STILL)
    nvim.press(":Perch<CR>")
    nvim.see("Model: lab/main · Effort: High")
    nvim.looks_like("empty")
    nvim.press("The total is too low.<CR><Esc>")
    for card in "plan", "edit", "command":
        nvim.see("Waiting for you: press")
        nvim.looks_like(card)
        nvim.answer("y")
    nvim.see("── Done")
    nvim.looks_like("summary")
