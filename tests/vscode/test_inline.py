"""Inline edits, and asking why a line is there."""

import math
import re

from playwright.sync_api import expect

from tests.support.scripted import call, error, hold, say, stall
from tests.vscode import SHARED

pytestmark = SHARED

OLD = "def total(items):\n" + "".join(f"    step_{n}(items)\n" for n in range(19))
NEW = OLD.replace("step_0(items)", "check(items)\n    sort(items)").replace("step_18", "last")


def edit(path, old, new):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


def held_after(text, step):
    """Hold the call's stream after `text`. It stops at a space, so escape the earlier ones."""
    head, found, tail = step.text.replace('": "', '":"').replace('", "', '","').partition(text)
    return hold(call(step.name, (head + found).replace(" ", "\\u0020") + tail))


def has_landed(code, instruction, hunks=1):
    """Wait for an edit's end. Its hunks come first, and until then it can't be refined."""
    expect(code.lenses("Refine…")).to_have_count(hunks)
    expect(code.block(instruction)).to_be_hidden()


def test_an_edit_is_previewed_lands_while_the_user_types_and_is_one_undo(code, user, model):
    def top(locator):
        return (locator.bounding_box() or {"y": math.nan})["y"]  # none while it is redrawn

    def undo(before):
        code.press("Control+z", "Control+s")
        # A save empties the file first.
        return code.wait(
            lambda: (now := user.read("total.py").decode()) not in ("", before) and now
        )

    model.play(held := held_after("sort(items)", edit("total.py", OLD, NEW)))
    code.composer.fill("An unsent draft")
    code.open("total.py", f"import os\n{OLD}# ")
    code.go_to_line(2)
    code.press(*["Shift+ArrowDown"] * 20, "Control+Alt+e")
    code.inline_box("Edit lines 2-21 with Perch")
    code.picture("inline-input")
    code.enter_inline("Edit lines 2-21 with Perch", "Check first")
    preview = {"Editing: Check first": "def total(items):\n    check(items)\n    sort(items)"}
    code.wait(lambda: code.blocks() == preview)
    code.shows(f"import os\n{OLD}# ")
    assert "lines 2-21" in model.requests[0].text
    code.picture("inline-preview")

    code.press("Control+Home", "Enter")
    code.shows(f"\nimport os\n{OLD}# ")
    above = code.editor.locator(".view-line", has_text="import")
    code.wait(lambda: top(code.block("Check first")) > top(above))
    code.press("Control+End")
    held.release()
    typed = ""
    while not code.status.filter(has_text="hunks").count() and len(typed) < 100:
        # An edit lands only between two keys, so a slow machine needs a slower typist.
        code.page.keyboard.press("x", delay=40 + 10 * len(typed))
        typed += "x"
    expect(code.block("Check first")).to_be_hidden()
    code.press("Control+s")
    code.saved("total.py", text := f"\nimport os\n{NEW}# {typed}")
    expect(code.lenses("Refine…").first).to_be_visible()
    code.picture("inline-landed")

    # Typing that followed the edit is a step of undo of its own.
    if NEW in (text := undo(text)):
        text = undo(text)
    assert re.fullmatch(re.escape(f"\nimport os\n{OLD}# ") + "x*", text)
    expect(code.composer).to_have_value("An unsent draft")
    expect(code.log.get_by_role("article")).to_have_count(0)
    expect(code.toast("Perch")).to_have_count(0)


def test_a_distant_hunk_does_not_claim_the_lines_in_between(code, model):
    model.play([edit("far.py", "a = 1", "import os\na = 1"), edit("far.py", "d = 4", "e()\nf()")])
    code.open("far.py", "a = 1\nb = 2\nc = 3\nd = 4\n")
    code.go_to_line(4)
    code.press("Control+Alt+e")
    code.enter_inline("Edit line 4 with Perch", "Call both")
    has_landed(code, "Call both", hunks=2)
    for line, title in (3, "Edit line 3 with Perch"), (1, "Refine the edit of lines 5-6"):
        code.go_to_line(line)
        code.press("Control+Alt+e")
        code.inline_box(title)
        code.press("Escape")
        expect(code.block(title)).to_be_hidden()
        expect(code.editor).to_have_class(re.compile(r"\bfocused\b"))


def test_an_edit_is_refined_cancelled_explained_and_carried_into_the_chat(code, model):
    model.play(edit("tax.py", "0.1", "0.2"), stall(), edit("tax.py", "0.2", "1 / 5"))
    code.open("tax.py", "rate = 0.1\nmine = True\n")
    code.press("Control+Alt+e")
    code.inline_box("Edit line 1 with Perch")
    code.type("Never mind")
    code.press("Escape")
    expect(code.block("Edit line 1")).to_be_hidden()
    expect(code.editor).to_have_class(re.compile(r"\bfocused\b"))
    code.press("Control+Alt+e")
    code.enter_inline("Edit line 1 with Perch", "Double it")
    code.shows("rate = 0.2\nmine = True\n")
    has_landed(code, "Double it")

    code.lenses("Refine…").click()
    code.enter_inline("Refine the edit of line 1", "Triple it")
    model.wait_for_requests(2)
    code.block("Triple it").get_by_role("button", name="Cancel the Inline Edit").click()
    expect(code.block("Triple it")).to_be_hidden()
    code.editor.locator(".view-line", has_text="rate").first.click()
    code.press("Control+Alt+e")
    code.enter_inline("Refine the edit of line 1", "As a fraction")
    code.shows("rate = 1 / 5\nmine = True\n")
    has_landed(code, "As a fraction")
    assert "Double it" in model.requests[2].text

    with code.focusing_composer():
        code.lenses("Open in chat").click()
    code.see("As a fraction")
    code.new_chat()
    code.open("tax.py")
    code.command("Why Is This Line Here?")
    expect(code.toast("As a fraction")).to_be_visible()
    code.picture("why")
    code.toast("As a fraction").get_by_role("button", name="Open the Chat").click()
    code.see("Double it")
    code.open("tax.py")
    code.code_action("Why is this line here?")
    expect(code.toast("As a fraction")).to_be_visible()


def test_a_problem_is_fixed_with_no_typing_and_a_failure_keeps_the_instruction(code, model):
    model.play(edit("fix.css", "color }", "color: red }"))
    code.open("fix.css", "p { margin: 0 }\nb { color }\n")
    expect(code.editor.locator(".squiggly-error")).not_to_have_count(0)
    code.go_to_line(2)
    code.press("End", "ArrowLeft")
    code.code_action("Fix with Perch")
    code.shows("p { margin: 0 }\nb { color: red }\n")
    assert "colon expected" in model.requests[0].text

    model.play(error(400, "No such thing."), say("It is **already** zero. ![a](a.png)"))
    code.go_to_line(1)
    code.press("Shift+End")
    code.code_action("Edit with Perch")
    code.enter_inline("Edit line 1 with Perch", "Drop the margin")
    expect(code.block("Failed: Drop the margin")).to_contain_text("No such thing")
    code.picture("inline-failed")
    code.press("Control+Alt+e")
    expect(code.inline_box("Edit line 1")).to_contain_text(re.compile(r"Drop\sthe\smargin"))
    code.enter_inline("Edit line 1", ", please")
    expect(code.block("Drop the margin, please")).to_contain_text("It is already zero.")
    expect(code.block("already zero").locator("img[src*='a.png']")).to_have_count(0)
    code.picture("inline-answered")
    code.press("Alt+n")
    expect(code.block("already zero")).to_be_hidden()
