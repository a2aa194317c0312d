"""Review at real size: three files, one of them changed by a command."""

import re

from playwright.sync_api import expect

from tests.support import notebook, shop
from tests.support.harness import bash
from tests.support.scripted import call
from tests.vscode import SHARED

pytestmark = SHARED


def edit(path, old, new):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


def shows_block(code, title, text):
    shown = code.wait(lambda: code.blocks().get(title))
    assert shown.rstrip() == text.rstrip()


def test_one_prompt_shows_a_replys_edits_and_some_are_taken(code, user, model):
    shop.write_shop(user)
    user.write("notes.txt", "To do.\n")
    move = call("moveLocalFile", source="notes.txt", destination="todo.txt")
    model.play([shop.REWRITE, shop.ADD, move])
    code.open("cart.ts")
    code.send(shop.REQUEST)
    shows_block(code, "Perch would replace 24 lines with 24 lines", shop.NEW_TOTAL[:-2])
    code.picture("proposal")
    expect(code.editor).not_to_have_class(re.compile(r"\bfocused\b"))
    for name in ("tax.ts", "notes.txt"):
        code.log.get_by_role("group", name=name, exact=True).get_by_role("checkbox").click()
    code.button("Allow 1 of 3").click()
    code.ended()
    assert shop.texts(user) == shop.BEFORE | {"cart.ts": shop.AFTER["cart.ts"]}
    assert user.read("notes.txt") == b"To do.\n"


def test_a_proposal_below_the_fold_comes_into_view_and_follows_typing(code, user, model):
    def line_above_the_block():
        code.wait(lambda: code.blocks().get("Perch would add 30 lines"))
        # In one read, since the block may be drawn anew between two.
        read = """editor => {
            const top = editor.querySelector('.review-widget')?.getBoundingClientRect().y;
            return [...editor.querySelectorAll('.margin .line-numbers')]
                .filter(one => one.getBoundingClientRect().y < top).map(one => +one.textContent);
        }"""
        return max(code.editor.evaluate(read), default=None)

    text = "".join(f"export const n{n} = {n};\n" for n in range(200)) + shop.TAX
    user.write("doomed.txt", "Read me first.\n")
    add = edit("long.ts", "export function", f"{shop.ADDED}export function")
    model.play([add, call("deleteLocalFile", path="doomed.txt")])
    code.open("long.ts", text)
    code.send()
    code.see("Read me first.")
    code.wait(lambda: line_above_the_block() == 202)
    code.editor.locator(".view-line", has_text="DEFAULT_COUNTRY").click()
    code.press("Home", "Enter", "Enter", "Enter")
    code.wait(lambda: line_above_the_block() == 205)
    code.button("Allow").click()
    code.ended()
    code.editor.click()
    code.press("Control+s")
    code.wait(lambda: user.read("long.ts").decode().endswith(f"\n\n\n\n{shop.AFTER['tax.ts']}"))


def test_a_change_of_real_size_is_read_in_its_files_and_reviewed_on_one_page(code, user, model):
    shop.write_shop(user)
    model.play(*shop.SCRIPT)
    code.choose("Permissions", "Take the Wheel")
    code.turn(shop.REQUEST)
    expect(code.status).to_contain_text("3 hunks in 3 files")
    code.log.get_by_role("button", name=re.compile("Run sed")).click()
    code.see("export function legacyTotal")

    code.open("report.ts")
    shows_block(code, "Perch removed 15 lines", shop.REMOVED)
    expect(code.lenses(re.compile(r"tax\.\s·\ssed"))).to_have_count(1)
    code.picture("removal")
    code.open("cart.ts")
    shows_block(code, "Perch replaced 24 lines with 24 lines", shop.OLD_TOTAL[:-2])
    assert code.ghosts() == []
    code.picture("rewrite")

    code.press("Control+g")
    code.type("16\n")
    code.press("End")
    code.type(" // in pence")
    expect(code.lenses("Restore the old text")).to_have_count(1)
    code.picture("conflict")

    code.status.click()
    files = {name: code.review.get_by_role("region", name=name) for name in shop.BEFORE}
    expect(files["cart.ts"]).to_contain_text("You changed line 16 since.")
    code.picture("review-all")
    files["cart.ts"].get_by_role("button", name="Restore the old text").click()
    expect(files["cart.ts"]).to_be_hidden()
    files["tax.ts"].get_by_role("button", name="Accept", exact=True).click()
    expect(files["tax.ts"]).to_be_hidden()
    expect(files["report.ts"]).to_contain_text("result = result - 500;")
    files["report.ts"].get_by_role("button", name="Reject", exact=True).click()
    expect(code.review.get_by_role("main")).to_contain_text("Nothing is left to review")
    code.saved("report.ts", shop.REPORT)

    code.toast("Rejected 1 change in report.ts").get_by_role("button", name="Undo").click()
    expect(files["report.ts"]).to_be_visible()
    code.command("File: Save All Files")
    code.wait(lambda: shop.texts(user) == shop.AFTER | {"cart.ts": shop.CART})


def test_a_notebook_with_an_unsaved_cell_gets_both_changes(code, user, model):
    def cell(text):
        return code.page.locator(".notebookOverlay .cell .view-line", has_text=text)

    path = user.write("sales.ipynb", notebook.SALES)
    code.quick_open(str(path), path.name)
    cell("note").click()
    code.press("End")
    code.type("00")
    model.play(
        call("readLocalFile", path="sales.ipynb"),
        edit("sales.ipynb", "print(len(rows))\n", "print(len(rows) - 1)\n# %% [code]\nmore = 2\n"),
        edit("sales.ipynb", f"# %% [code]\n{notebook.PLOT}\n", ""),
    )
    code.choose("Permissions", "Auto edits")
    code.turn()
    assert "note = 100" in model.requests[1].results[0]
    expect(code.status).to_contain_text("3 hunks in 1 file")
    expect(cell("more")).to_be_visible()
    expect(code.page.get_by_text("Removed a cell")).to_be_visible()
    code.picture("notebook")
    cell("note").click()
    code.press("Control+s")
    code.wait(
        lambda: (
            notebook.cells(path.read_bytes())[2:] == [("more = 2", False), ("note = 100", False)]
        )
    )
    expect(code.page.locator(".tab.dirty")).to_have_count(0)  # or the rejection isn't saved
    code.button("Reject sales.ipynb").click()
    expected = [(notebook.LOAD, True), (notebook.PLOT, True), ("note = 100", False)]
    code.wait(lambda: notebook.cells(path.read_bytes())[1:] == expected)
    assert not any("rejected" in request.text for request in model.requests)

    model.play(bash("sed -i 's/note = 100/note = 7/' sales.ipynb"), edit(path.name, "= 7", "= 8"))
    code.choose("Permissions", "Take the Wheel")
    code.turn()
    expect(cell(re.compile(r"note\s=\s8"))).to_be_visible()
    code.wait(lambda: notebook.cells(path.read_bytes())[-1] == ("note = 8", False))


def write_app(user, folder):
    texts = {
        "tsconfig.json": "{}",
        "rates.ts": "export const RATE = 2;\n",
        "price.ts": 'import { RATE } from "./rates";\n\n'
        "export function price(net: number) {\n  return net * RATE;\n}\n",
        "till.ts": 'import { price } from "./price";\n\nexport const due = price(5);\n',
    }
    for name, text in texts.items():
        user.write(f"{folder}/{name}", text)


def test_the_imports_that_a_move_changes_are_part_of_it(code, user, model):
    write_app(user, "moving")
    code.open("moving/wrong.ts", "export const wrong: string = 1;\n")
    expect(code.editor.locator(".squiggly-error")).to_have_count(1)  # so the project has loaded
    start = user.tree()
    model.play(call("moveLocalFile", source="moving/price.ts", destination="moving/lib/price.ts"))
    code.choose("Permissions", "Take the Wheel")
    code.turn()
    assert b'"./lib/price"' in user.read("moving/till.ts")
    assert b'"../rates"' in user.read("moving/lib/price.ts")
    expect(code.status).to_contain_text("3 hunks in 2 files")
    code.button("Reject all").click()
    code.wait(lambda: user.tree() == start)
    code.turn()
    expect(code.page.get_by_text("Checking for update of JS/TS imports")).to_be_hidden()
    expect(code.page.locator(".monaco-dialog-box")).to_have_count(0)


def test_the_model_hears_of_an_error_in_a_closed_caller(code, user, model):
    write_app(user, "calling")
    user.write("calling/till.ts", user.read("calling/till.ts").replace(b"./price", b"./cost"))
    code.open("calling/cost.ts", user.read("calling/price.ts"))
    code.type("const wrong: string = 1;\n")  # its error shows that the project has loaded
    expect(code.editor.locator(".squiggly-error")).to_have_count(1)
    code.choose("Permissions", "Auto edits")

    def hears_of(arguments):
        model.play(edit("calling/cost.ts", "net: number", f"net: number, tax{arguments}: number"))
        code.turn()
        error = f"calling/till.ts:3: Expected {arguments} arguments, but got 1."
        return error in model.requests[-1].text

    # Perch waits only briefly for diagnostics, which a loaded machine can miss.
    assert any(map(hears_of, (2, 3, 4)))
    expect(code.page.get_by_role("tab", name="till.ts")).to_have_count(0)
