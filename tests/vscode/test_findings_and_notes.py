"""A review's findings in their file, and the user's notes back to Perch."""

import re

from playwright.sync_api import expect

from tests.support.scripted import call, say
from tests.vscode import SHARED

pytestmark = SHARED

MEAN = "def mean(values):\n    count = len(values) + 1\n    return sum(values) / count\n"


def test_a_findings_fix_applies_after_typing_above_it(code, user, model, repository):
    def finding(line, message, **more):
        return call("report_finding", path="mean.py", line=line, message=message, **more)

    def leads_to(link, line):
        link.click()
        expect(code.editor).to_have_class(re.compile(r"\bfocused\b"))  # or it would move later
        return f"Ln {line}," in code.page.locator('[id="status.editor.selection"]').inner_text()

    fix = {"old_text": "len(values) + 1", "new_text": "len(values)", "severity": "error"}
    model.play(
        [
            finding(2, "The `count` is one too high.", **fix),
            finding(3, "An empty list divides by zero."),
            finding(1, "It has no docstring.", severity="info"),
        ],
        say("Three problems."),
    )
    code.open("mean.py", MEAN)
    code.command("Find Problems in Uncommitted Changes")
    cards = code.log.get_by_role("article", name="Finding")
    expect(cards).to_have_count(3)
    code.ended()
    expect(cards.first.get_by_role("group", name="Diff")).to_contain_text("len(values) + 1")
    squiggles = code.editor.locator(".squiggly-error, .squiggly-warning, .squiggly-info")
    expect(squiggles).to_have_count(3)
    code.picture("findings")
    code.turn("See @problems")
    assert "one too high" not in model.requests[-1].text.partition("See @problems")[2]

    code.open("mean.py")
    code.type("import os\n\n")
    code.press("Control+Home")
    code.wait(lambda: leads_to(cards.first.get_by_role("button", name="mean.py:2"), 4))
    code.press("End")
    code.code_action("one too high")
    code.shows("import os\n\n" + MEAN.replace(" + 1", ""))
    expect(squiggles).to_have_count(2)
    expect(cards.first).to_contain_text("Fixed")

    code.go_to_line(5)
    code.press("End")
    code.code_action("Dismiss")
    code.enter("Dismiss this finding", "Callers check that")
    expect(squiggles).to_have_count(1)
    cards.last.get_by_role("button", name="Dismiss").click()
    code.enter("Dismiss this finding", "")
    expect(squiggles).to_have_count(0)
    expect(cards.get_by_role("button", name="Dismiss")).to_have_count(0)
    code.picture("findings-closed")


def test_notes_are_added_edited_deleted_and_sent_as_one_message(code, model):
    model.play(
        call("readLocalFile", path="noted.py"),
        call("editLocalFile", path="noted.py", old_text="b = 2", new_text="b = 20"),
    )
    code.open("noted.py", "a = 1\nb = 2\nc = 3\n")
    code.choose("Permissions", "Auto edits")
    code.turn()
    code.lenses("Note…").click()
    code.enter_inline("A note for Perch on line 2", "Too big")
    for line, text in [(1, "Rename this"), (3, "Forget it")]:
        code.go_to_line(line)
        code.press("Control+Alt+m")
        code.enter_inline(f"A note for Perch on line {line}", text)
    code.block("Forget it").get_by_role("button", name="Delete the Note").click()
    code.block("Too big").get_by_role("button", name="Edit the Note").click()
    code.enter_inline("A note for Perch on line 2", " by far")
    expect(code.block("Too big by far")).to_contain_text("Note for Perch on line 2")
    code.press("Control+Home", "Enter")
    expect(code.block("Too big by far")).to_contain_text("Note for Perch on line 3")
    code.picture("notes")

    asked = len(model.requests)
    code.button("Send 2 notes").click()
    sent = model.wait_for_requests(asked + 1)[asked].text
    assert all(text in sent for text in ("Rename this", "noted.py:3", "Too big by far"))
    assert "Forget it" not in sent
    expect(code.block("Note for Perch")).to_have_count(0)
    expect(code.panel.get_by_role("group", name="Notes for Perch")).to_be_hidden()
    code.ended()
