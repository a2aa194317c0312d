"""Review at real size: three files, one of them changed by a command."""

from tests.support import shop
from tests.support.scripted import call


def lines(text):
    return text.splitlines()


def test_a_change_across_three_files_is_read_rejected_and_brought_back(user, model, start):
    shop.write_shop(user)
    model.play(*shop.SCRIPT)
    nvim = start("cart.ts", size=(160, 70)).allow_everything()
    nvim.turn(shop.REQUEST)
    nvim.has_pending("3 hunks in 3 files")
    nvim.read("report.ts · changed files ▸")
    nvim.marks("cart.ts", added=lines(shop.NEW_TOTAL)[:-1], removed=lines(shop.OLD_TOTAL)[:-1])
    for line in lines(shop.OLD_TOTAL + shop.NEW_TOTAL):
        nvim.see(line)
    for name, added, removed in ("report.ts", "", shop.REMOVED), ("tax.ts", shop.ADDED, ""):
        nvim.command(f"edit {name}")
        nvim.marks(name, added=lines(added), removed=lines(removed))

    nvim.press(":edit cart.ts<CR>16GA // in pence<Esc>")
    nvim.see("// in pence  your change: a reject asks what to do")
    nvim.command("Perch review turn")
    nvim.see("cart.ts|7| conflict at line 16: +24 -24")
    nvim.see(f"+0 -15 /** @deprecated Use `total`. */ · {shop.REQUEST} · sed -i")
    nvim.press(":Perch reject-all<CR>")
    nvim.see("- cart.ts:16: you have changed it there since")
    nvim.choose("drop my changes")
    nvim.has_pending("")
    assert (nvim.lines("cart.ts"), user.read("report.ts")) == (
        lines(shop.CART),
        shop.REPORT.encode(),
    )
    nvim.said("Rejected 1 change in cart.ts. :Perch undo-reject takes it back.")

    nvim.command("Perch undo-reject")
    nvim.wait(lambda: nvim.lines("cart.ts")[15] == "  let discount = 0; // in pence")
    nvim.said("Undid the reject.")  # until then it is still the latest
    nvim.command("Perch undo-reject")
    nvim.has_pending("3 hunks in 3 files")
    assert nvim.lines("report.ts") == lines(shop.AFTER["report.ts"])


def test_one_prompt_has_edits_a_deletion_and_a_move_and_some_are_taken(user, model, start):
    shop.write_shop(user)
    delete = call("deleteLocalFile", path="report.ts")
    move = call("moveLocalFile", source="types.ts", destination="shapes.ts")
    model.play([shop.REWRITE, shop.ADD, delete, move])
    nvim = start("report.ts", size=(160, 70))
    nvim.send(shop.REQUEST)
    nvim.read("move types.ts → shapes.ts")
    nvim.wait(lambda: nvim.coloured("report.ts", "PerchDiffDelete") == lines(shop.REPORT))
    nvim.press(":Perch<CR>")
    nvim.see("Waiting for you: press")
    nvim.press("24")
    nvim.read("allow 2 of 4 hunks")
    nvim.press("y")
    nvim.wait(nvim.turns_ended)
    assert sorted(user.tree()) == ["cart.ts", "tax.ts", "types.ts"]
    assert (user.read("cart.ts").decode(), user.read("tax.ts").decode()) == (
        shop.AFTER["cart.ts"],
        shop.TAX,
    )


def test_a_proposed_insertion_is_drawn_where_it_will_land(user, model, start):
    shop.write_shop(user)
    model.play(shop.ADD)
    nvim = start("tax.ts", size=(160, 70))
    nvim.send(shop.REQUEST)
    nvim.wait(lambda: nvim.coloured("tax.ts", "PerchDiffAdd"))
    nvim.press("ggO// One.<CR>Two.<CR>Three.<Esc>:write<CR>:edit<CR>")

    def below_the_insertion():
        rows = nvim.screen().splitlines()
        return next(
            (rows[n + 3] for n, row in enumerate(rows) if "+ " + "  return amount * rate;" in row),
            "",
        )

    nvim.wait(
        lambda: (
            nvim.lines("tax.ts")[0] == "// One." and "function isExempt" in below_the_insertion()
        )
    )
