"""Edits that landed unasked, marked until they are accepted or rejected."""

import pytest

from tests.support.nvim import STILL
from tests.support.scripted import call

CART = """\
def total(prices):
    return sum(prices[1:])


def tax(amount):
    return amount * 0.2
"""


def edit(path, old, new):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


@pytest.fixture
def edited(user, model, start):
    """A Neovim in which Perch has rewritten the open file `f`."""

    def edited(before, after, **options):
        user.write("f", before)
        model.play(call("readLocalFile", path="f"), call("writeLocalFile", path="f", content=after))
        nvim = start("f", **options).allow_everything()
        nvim.turn()
        return nvim

    return edited


def test_three_hunks_in_two_files_are_accepted_rejected_and_rewritten(user, model, start):
    user.write("cart.py", CART)
    user.write("shop.py", "import cart\n\nNAME = 'shop'\n")
    model.play(
        edit("cart.py", "prices[1:]", "prices"),
        edit("cart.py", "0.2", "0.25"),
        edit("shop.py", "'shop'", "'store'"),
    )
    init = STILL + "vim.o.statusline = [[%f %{v:lua.require'perch'.status()}]]"
    nvim = start("cart.py", size=(80, 16), init=init).allow_everything()
    nvim.turn()
    nvim.has_pending("3 hunks in 2 files")
    assert nvim.api.current.window.cursor == (1, 0)
    nvim.command("Perch close")
    nvim.command("Perch next-hunk")
    nvim.see(":Perch accept|reject")
    nvim.looks_like("pending")
    assert nvim.coloured("cart.py", "PerchDiffDeleteText")[0] == "[1:]"

    nvim.command("Perch accept")
    nvim.has_pending("2 hunks in 2 files")
    nvim.command("Perch prev-hunk")
    nvim.wait(lambda: nvim.api.current.line == "NAME = 'store'")
    nvim.command("Perch reject The name is on the sign")
    nvim.has_pending("1 hunk")
    nvim.command("Perch next-hunk")
    nvim.wait(lambda: nvim.api.current.line == "    return amount * 0.25")
    nvim.press("ggO# Prices are in cents.<Esc>G$r1ggoimport math<Esc>G")
    nvim.marks("cart.py", added=["    return amount * 0.21"], removed=["    return amount * 0.2"])
    nvim.see("rewritten")
    nvim.looks_like("rewritten")

    landed = CART.replace("[1:]", "").replace("0.2", "0.25")
    typed = "# Prices are in cents.\nimport math\n" + landed.replace("0.25", "0.21")
    assert (nvim.lines("cart.py"), user.read("cart.py")) == (typed.splitlines(), landed.encode())
    assert nvim.lines("shop.py") == ["import cart", "", "NAME = 'shop'"]
    assert user.read("shop.py") == b"import cart\n\nNAME = 'shop'\n"
    asked, told = len(model.requests), len(model.requests[-1].text)
    nvim.send("Go on.")
    news = model.wait_for_requests(asked + 1)[-1].text[told:]
    for fact in "shop.py", "rejected", "'store'", "The name is on the sign", "amount * 0.21":
        assert fact in news
    assert "sum(prices)" not in news


def test_removed_lines_show_at_both_ends_with_their_tabs(edited):
    long = "a long line " * 5
    before = f"first\n\tsecond\nkept\n漢\tx\nalso kept\n{long}\nlast\n"
    nvim = edited(before, "kept\n漢\tx\nalso kept\n", size=(100, 12), init=STILL + "vim.o.ts = 4")
    nvim.has_pending("2 hunks")
    nvim.command("Perch close")
    nvim.command("vsplit | enew | wincmd l | normal! j")
    nvim.see("ng line\n")
    nvim.looks_like("removed")
    nvim.press("G:Perch reject<CR>")
    nvim.wait(lambda: nvim.lines("f")[-2:] == [long, "last"])


def test_marks_fit_files_with_odd_endings(user, model, start):
    cases = {  # before, after, added, removed
        "crlf": ("a = 1\r\nb\r\n", "a = 2\r\nb\r\n", ["a = 2"], ["a = 1"]),
        "unended": ("a\nö b", "a\nö c", ["ö c"], ["ö b"]),
        "emptied": ("a\nb\n", "", [], ["a", "b"]),
        "filled": ("", "a\n", ["a"], []),
    }
    for name, (before, after, *_) in cases.items():
        user.write(name, before)
        model.play(
            call("readLocalFile", path=name), call("writeLocalFile", path=name, content=after)
        )
    nvim = start().allow_everything()
    nvim.turn()
    for name, (before, _, added, removed) in cases.items():
        nvim.command(f"edit {name}")
        nvim.marks(name, added=added, removed=removed)
        nvim.press("G:Perch reject<CR>" if name == "unended" else ":Perch reject<CR>")
        nvim.wait(lambda name=name, before=before: user.read(name) == before.encode())


def test_undo_removes_a_hunk_and_brings_back_a_rejected_one(user, edited):
    nvim = edited("a\nb\n", "a\nB\n")
    nvim.marks("f", added=["B"], removed=["b"])
    nvim.press("j:Perch reject<CR>")
    nvim.marks("f", added=[], removed=[])
    nvim.wait(lambda: user.read("f") == b"a\nb\n")
    nvim.said("Rejected 1 change")
    nvim.press("u")
    nvim.marks("f", added=["B"], removed=["b"])
    nvim.press("u")
    nvim.marks("f", added=[], removed=[])
    nvim.has_pending("")
    assert nvim.lines("f") == ["a", "b"]


def test_marks_are_back_after_a_reload_a_restart_and_a_rename(user, start, edited):
    first = edited("a\nb\n", "a\nB\n")
    first.marks("f", added=["B"], removed=["b"])
    first.command("edit")
    first.marks("f", added=["B"], removed=["b"])
    first.press(":qall<CR>")
    first.process.wait(30)

    nvim = start("f")
    nvim.marks("f", added=["B"], removed=["b"])
    nvim.lua("vim.lsp.util.rename('f', 'g')")
    nvim.command("bwipeout | edit g")
    nvim.marks("g", added=["B"], removed=["b"])
    nvim.command("Perch reject-all")
    nvim.wait(lambda: user.read("g") == b"a\nb\n")


def test_a_line_added_to_a_created_file_survives_its_rejection(user, model, start):
    model.play(call("writeLocalFile", path="new", content="a\nb\n"))
    nvim = start().allow_everything()
    nvim.turn()
    nvim.press(":edit new<CR>Gomine<Esc>:Perch reject-file<CR>")
    nvim.wait(lambda: nvim.lines("new") == ["mine"])
    nvim.has_pending("")
    assert (user.project / "new").exists()


def test_format_on_save_keeps_the_hunk_and_the_model_in_step(user, model, edited):
    nvim = edited("a=1\nkeep\nb=2\n", "a=1\nkeep\nb=3\n")
    nvim.marks("f", added=["b=3"], removed=["b=2"])
    nvim.lua("""
        vim.api.nvim_create_autocmd("BufWritePre", { callback = function()
          local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\\n")
          text = text:gsub(" ?= ?", " = ")
          vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split(text, "\\n"))
        end })
    """)
    nvim.command("write")
    nvim.marks("f", added=["b = 3"], removed=["b=2"])
    nvim.command("write")  # the same text again, which the server never hears of
    nvim.marks("f", added=["b = 3"], removed=["b=2"])
    model.play(edit("f", "keep", "kept"))
    nvim.turn()
    assert user.read("f") == b"a = 1\nkept\nb = 3\n"
    assert "rejected" not in model.requests[-1].text


def test_the_quickfix_list_has_whole_files_and_takes_verdicts(user, model, start):
    for name in "edited", "gone", "old":
        user.write(name, f"{name}\n")
    model.play(
        edit("edited", "edited", "changed"),
        call("deleteLocalFile", path="gone"),
        call("moveLocalFile", source="old", destination="moved"),
        call("copyLocalFile", source="moved", destination="twin"),
    )
    nvim = start().allow_everything()
    nvim.turn()

    def listed(*entries):
        nvim.wait(lambda: nvim.api.current.buffer[:] == [f"{one} · Go on." for one in entries])

    nvim.command("Perch review")
    edited, moved = "edited|1| +1 -1 changed", "moved|1| moved from old"
    listed(edited, "gone|1| deleted", moved, "twin|1| created")
    nvim.press("G:Perch reject<CR>")
    listed(edited, "gone|1| deleted", moved)
    nvim.press("k:Perch reject<CR>")
    listed(edited, moved)
    assert nvim.api.current.line.startswith(moved)
    nvim.press(":Perch reject-file<CR>")
    listed(edited)
    nvim.press(":Perch accept-all<CR>")
    nvim.has_pending("")
    files = {path.name: path.read_text() for path in user.project.iterdir()}
    assert files == {"edited": "changed\n", "gone": "gone\n", "old": "old\n"}


def test_mappings_take_a_selection_and_a_reason_and_the_hint_names_them(model, edited):
    init = """
        vim.keymap.set({ "n", "x" }, "ga", "<Plug>(perch-accept)")
        vim.keymap.set("n", "gX", "<Plug>(perch-reject)")
        vim.keymap.set("n", "gw", "<Plug>(perch-reject-why)")
    """
    nvim = edited("a\n1\nb\n2\nc\n", "A\n1\nB\n2\nC\n", init=init)
    nvim.see("ga accept · gX reject")
    nvim.press("Vjjga")
    nvim.marks("f", added=["C"], removed=["c"])
    nvim.press("Ggw")
    nvim.press("Too loud<CR>")
    nvim.said("Rejected 1 change")
    nvim.has_pending("")
    assert nvim.lines("f") == ["A", "1", "B", "2", "c"]
    nvim.turn()
    assert "Too loud" in model.requests[-1].text


def test_code_lenses_accept_and_reject(edited):
    nvim = edited("a\nb\n", "a\nB\n")
    nvim.lua("""
        local lens = vim.lsp.codelens
        if lens.enable then lens.enable() else lens.refresh() end
    """)
    nvim.see("Reject")
    nvim.press("j:lua vim.lsp.codelens.run()<CR>")
    nvim.choose("Reject")
    nvim.wait(lambda: nvim.lines("f") == ["a", "b"])
    nvim.wait(lambda: "Accept" not in nvim.screen())
