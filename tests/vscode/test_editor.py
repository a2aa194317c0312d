"""Hunks in their files, and what the server asks of the editor."""

import re
from collections import Counter

from playwright.sync_api import expect

from tests.support.scripted import call, say
from tests.vscode import SHARED

pytestmark = SHARED

POEM = "one red fish\n\nand\n\ntwo red fish\n"


def edit(path, old, new):
    return [
        call("readLocalFile", path=path),
        call("editLocalFile", path=path, old_text=old, new_text=new, replace_all=True),
    ]


def test_a_proposal_shows_in_its_file_and_as_a_diff_and_part_of_it_is_taken(code, user, model):
    model.play(*edit("poem.txt", "red", "blue"), say("Recoloured."))
    code.open("poem.txt", POEM)
    code.send()
    code.wait(lambda: code.ghosts() == ["blue", "blue"])
    assert code.lines() == POEM.split("\n")

    code.click_lens("Skip this hunk", 0, of=2)
    expect(code.panel.get_by_role("checkbox", name="Line 1")).not_to_be_checked()
    code.button("Compare poem.txt in the editor").click()
    tab = code.page.get_by_role("tab", name="poem.txt (proposed by Perch)")
    expect(tab).to_be_visible()
    proposed = code.page.locator(".monaco-diff-editor .modified .view-lines").first
    expect(proposed).to_contain_text(re.compile(r"two\sblue"))
    expect(proposed).not_to_contain_text(re.compile(r"one\sblue"))

    code.panel.get_by_label("Allow, and say why").fill("One stays red")
    code.page.get_by_role("button", name="Allow the Proposed Edit").click()
    code.see("Recoloured.")
    assert user.read("poem.txt") == b"one red fish\n\nand\n\ntwo blue fish\n"
    expect(tab).to_be_hidden()
    expect(code.composer).to_have_value("One stays red")  # which that answer didn't carry


def test_hunks_are_reviewed_by_key_in_a_diff_and_with_a_reason(code, user, model):
    user.write("list.txt", "keep\ngone for good\nkeep too\n\n\nold way\n")
    model.play(
        *edit("list.txt", "gone for good\n", ""),
        edit("list.txt", "old way", "new way")[1],
        call("writeLocalFile", path="extra.txt", content="more\n"),
    )
    code.choose("Permissions", "Auto edits")
    code.turn()
    changes = code.panel.get_by_role("group", name="Pending changes")
    changes.get_by_role("button", name="Reject extra.txt").click()
    code.wait(lambda: not (user.project / "extra.txt").exists())

    changes.get_by_role("button", name="Edited list.txt").click()
    expect(code.page.locator(".monaco-diff-editor")).to_contain_text(re.compile(r"gone\sfor"))

    code.open("list.txt")
    code.wait(lambda: code.ghosts() == ["old"])
    code.wait(lambda: code.blocks() == {"Perch removed 1 line": "gone for good"})
    code.click_lens("Say why…", 1, of=2)
    code.enter("Reject this hunk", "The old way is faster")
    code.shows("keep\nkeep too\n\n\nold way\n")
    code.editor.click()
    code.press("Alt+j")
    expect(code.page.locator('[id="status.editor.selection"]')).to_contain_text("Ln 2,")
    code.press("Alt+y")
    expect(changes).to_be_hidden()
    code.wait(lambda: not code.ghosts() and not code.blocks())
    code.turn()
    assert "The old way is faster" in model.requests[-1].text


def test_a_save_changes_no_other_byte_and_a_commands_change_is_read_again(code, user, model):
    code.open("mine.ini", "mine  ")
    code.type("all ")
    code.press("Control+s")
    code.wait(lambda: user.read("mine.ini") == b"all mine\n")  # as the settings have it
    code.press("End")
    code.type(" unsaved  ")
    user.write("behind.ini", b"old  \r\nend")
    code.open("front.ini", "old  \nend")
    model.play(
        *edit("front.ini", "old", "new"),
        *edit("behind.ini", "old", "new"),
        *edit("mine.ini", "all", "half"),
        call(
            "bash", command="cat front.ini behind.ini mine.ini > seen.txt; echo newer > front.ini"
        ),
        call("readLocalFile", path="front.ini"),
    )
    code.choose("Permissions", "Take the Wheel")
    code.turn()
    assert user.read("seen.txt") == b"new  \nendnew  \r\nendhalf mine unsaved  \n"
    assert "newer" in model.requests[-1].results[-1]
    code.shows("newer\n")
    code.open("behind.ini")
    code.press("Control+z")
    code.shows("old  \nend")


def test_edits_land_on_their_own_lines_while_the_user_types(code, user, model):
    before = [f"v{n} = {n}" for n in range(200)]
    targets = range(5, 200, 4)
    edits = [edit("values.txt", f"v{n} = {n}\n", f"v{n} = None\n")[1] for n in targets]
    model.play(call("readLocalFile", path="values.txt"), *edits, say("Edited."))
    code.open("values.txt", "\n".join(before) + "\n")
    code.choose("Permissions", "Auto edits")
    code.send()
    code.editor.click()
    code.press("Control+Home")
    typed, keys = 0, Counter()
    while len(model.requests) < len(edits) - 5 and typed < 2000:
        # An edit lands only between two keys, so the typist slows down for one that is waiting.
        keys[step := len(model.requests)] += 1
        code.page.keyboard.press("Enter", delay=50 + 10 * keys[step])  # each moves every line down
        typed += 1
    code.ended()
    code.press("Control+s")
    after = [f"v{n} = None" if n in targets else line for n, line in enumerate(before)]
    code.saved("values.txt", "\n" * typed + "\n".join(after) + "\n")


def test_the_editors_other_servers_answer(code, user, model):
    code.open("guide.md", "Hello.\n\n# Shipping rates\n")
    code.go_to_line(3)
    crumbs = code.page.locator(".editor-group-container.active .monaco-breadcrumbs")
    expect(crumbs).to_contain_text("Shipping rates")  # so Markdown's server has started
    code.open("site.css", ":root { --ink: red; }\np { color: var(--ink); }\nb { color }\n")
    at = {"path": "site.css", "line": 2, "symbol": "--ink"}
    model.play(
        call("definition", **at),
        call("references", **at),
        call("hover", path="site.css", line=2, symbol="color"),
        call("workspace_symbols", query="Shipping"),
        call("rename", **at, new_name="--paint"),
    )
    expect(code.editor.locator(".squiggly-error")).not_to_have_count(0)
    code.choose("Permissions", "Take the Wheel")
    code.turn("See @problems please")
    assert "site.css:3: colon expected" in model.requests[0].text
    definition, references, hover, symbols, _ = model.requests[-1].results
    assert "site.css:1" in definition
    assert "site.css:2" in references
    assert "color of an element" in hover
    assert "guide.md:3" in symbols
    assert user.read("site.css").count(b"--paint") == 2
