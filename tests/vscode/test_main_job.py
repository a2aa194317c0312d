"""From the light bulb to a reload, in a real VS Code."""

from playwright.sync_api import expect

from tests.support.scripted import call, say
from tests.vscode import SHARED

pytestmark = SHARED

CART = """\
def total(prices):
    return sum(prices[1:])


def count(prices):
    return len(prices[1:])
"""
NOTE = "# mine\n"
FIXED = CART.replace("[1:]", "")


def test_from_the_light_bulb_through_review_undo_and_rewind_to_a_reload(code, user, model):
    model.play(
        call("readLocalFile", path="basket.py"),
        call("propose_plan", title="Count every price", steps=["Look around", "Fix the slices"]),
        call("bash", command="echo looked-$((6 * 7))"),
        call("editLocalFile", path="basket.py", old_text="[1:]", new_text="", replace_all=True),
        say("The first price is counted now."),
    )
    code.open("basket.py", CART)
    code.type(NOTE)
    code.press("Control+Shift+End")
    code.light_bulb("Plan with Perch: change this selection")
    code.enter("What should change?", "The total is too low")

    code.see("Count every price")
    assert "The total is too low" in model.requests[0].text
    assert "return sum(prices[1:])" in model.requests[0].text
    assert NOTE.strip() in model.requests[1].results[0]
    code.button("Apply edits from here on, still ask for commands").click()

    expect(code.log.get_by_role("group", name="Run this command?")).to_contain_text("medium risk")
    expect(code.status).to_contain_text("Waiting for you")
    code.button("Allow").click()

    code.see("The first price is counted now.")
    assert "looked-42" in model.requests[3].results[-1]
    code.shows(NOTE + FIXED)
    assert user.read("basket.py") == CART.encode()
    expect(code.status).to_contain_text("2 hunks in 1 file")
    code.wait(lambda: code.ghosts() == ["[1:]", "[1:]"])

    code.click_lens("Reject", 1, of=2)
    code.shows(NOTE + CART.replace("[1:]", "", 1))
    expect(code.status).to_contain_text("1 hunk in 1 file")

    code.editor.click()
    code.press("Control+z")
    code.shows(NOTE + FIXED)
    expect(code.lenses("Reject")).to_have_count(2)

    code.choose("Rewind to before “The total is too low”", "Files only")
    code.see("Reverted basket.py")
    code.ended()
    code.shows(NOTE + CART)
    expect(code.lenses("Reject")).to_have_count(0)

    code.editor.click()
    code.press("Control+s")
    code.wait(lambda: user.read("basket.py") == (NOTE + CART).encode())
    user.write("menu.txt", "café\n")
    model.play(
        call("readLocalFile", path="menu.txt"),
        call("editLocalFile", path="menu.txt", old_text="café", new_text="thé"),
        call("ask_user", question="With milk?"),
    )
    code.choose("Mode", "Agents")
    code.send("Change the menu")
    code.composer.fill("A draft")
    code.panel.get_by_label("Your answer").fill("Half an answer")
    (saved,) = code.data.glob("User/workspaceStorage/*/perch-lsp.perch/panel.json")
    code.wait(lambda: "Half an answer" in saved.read_text())
    code.configure({"[plaintext]": {"files.encoding": "iso88591"}})
    (server,) = code.servers()
    code.page.reload()
    code.status.wait_for()
    code.see("The first price is counted now.")
    code.see("Reverted basket.py")
    expect(code.composer).to_have_value("A draft\n\nHalf an answer")
    expect(code.button("Continue")).to_be_visible()
    code.wait(lambda: server not in code.servers())

    # The file is closed now, and the editor would read another text from it than the server does.
    code.button("Reject menu.txt").click()
    code.wait(lambda: user.read("menu.txt") == "café\n".encode())

    code.turn("And now?")
    assert "The total is too low" in model.requests[-1].text

    code.choose("Rewind to before “And now?”", "Chat only")
    expect(code.composer).to_have_value("And now?")
    expect(code.log).not_to_contain_text("And now?")
