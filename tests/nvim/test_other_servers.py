"""What the editor's other language servers know, from real ones."""

import re
import time

import pytest

from tests.support.nvim import prefer, serve
from tests.support.scripted import call

# With the pull capability removed on both sides, a server publishes its diagnostics.
PUSH = """
    before_init = function(params) params.capabilities.textDocument.diagnostic = nil end,
    on_init = function(client) client.server_capabilities.diagnosticProvider = nil end,
"""
UTF8 = "capabilities = { general = { positionEncodings = { 'utf-8' } } },"
LIBRARY = "def total(prices):\n    return sum(prices)\n"
USE = 'from cart import total\n# Use it.\nprint("ö😀", total([1]))\n'


def span(line, start, end):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


def warm_up(nvim):
    """Starts the other server, which under load can take longer than a turn waits for it."""
    params = {"uris": [nvim.user.write("warm.py", "print(cold)\n").as_uri()], "waitMs": 20000}
    (found,) = nvim.ask_of_editor("perch/editor/diagnostics", params)["diagnostics"]
    assert "`cold`" in found["message"]
    return nvim


@pytest.mark.parametrize(
    ("setup", "opened"), [("", []), (PUSH, ["cart.py"])], ids=["pull, unopened", "push, open"]
)
def test_the_model_hears_of_the_error_that_its_edit_caused(user, model, start, setup, opened):
    user.write("cart.py", LIBRARY + "\n\nprint(known_before)\n")
    model.play(
        call("editLocalFile", path="cart.py", old_text="sum(prices)", new_text="sum(prizes)")
    )
    warm_up(start(*opened, init=serve("ruff", setup)).allow_everything()).turn()
    assert "Undefined name `prizes`" in model.requests[1].text
    assert "`known_before`" not in model.requests[1].text


@pytest.mark.parametrize("setup", ["", PUSH], ids=["pull", "push"])
def test_diagnostics_are_of_the_present_text_and_in_perchs_encoding(user, start, setup):
    uri = user.write("a.py", "print(1)\n").as_uri()
    nvim = start("a.py", init=prefer("utf-16") + serve("ruff", UTF8 + setup))
    for name in "first", "later", "third", "again", "final":
        nvim.api.current.line = f'print("ö😀", {name})'
        answer = nvim.ask_of_editor("perch/editor/diagnostics", {"uris": [uri], "waitMs": 20000})
        found = [(one["message"].split("\n")[0], one["range"]) for one in answer["diagnostics"]]
        assert found == [(f"Undefined name `{name}`", span(0, 13, 18))]


def test_without_another_server_the_answers_come_at_once(user, start):
    uri = user.write("notes", "text\n").as_uri()
    nvim = start("notes", init=serve("ruff")).connected()
    began = time.monotonic()
    answer = nvim.ask_of_editor("perch/editor/diagnostics", {"uris": [uri], "waitMs": 20000})
    place = {"uri": uri, "position": {"line": 0, "character": 0}}
    refusal = nvim.ask_of_editor("perch/editor/definition", place)
    assert time.monotonic() - began < 5
    assert answer == {"diagnostics": []}
    assert refusal["message"] == "No language server in the editor offers definition for notes."


def test_symbols_are_found_and_renamed_across_encodings(user, start):
    cart, use = user.write("cart.py", LIBRARY).as_uri(), user.write("use.py", USE).as_uri()
    nvim = start("cart.py", init=prefer("utf-16") + serve("ty", UTF8))
    at_call = {"uri": use, "position": {"line": 2, "character": 13}}
    everywhere = [(cart, span(0, 4, 9)), (use, span(0, 17, 22)), (use, span(2, 13, 18))]

    def places(what, key, **extra):
        found = nvim.ask_of_editor(f"perch/editor/{what}", at_call | extra)[key]
        found.sort(key=lambda one: (one["uri"], one["range"]["start"]["line"]))
        return [(one["uri"], one["range"]) for one in found]

    assert places("definition", "locations") == everywhere[:1]
    assert places("references", "locations") == everywhere
    assert places("rename", "edits", newName="amount") == everywhere
    encodings = (
        "return vim.tbl_map(function(c) return c.offset_encoding end, vim.lsp.get_clients())"
    )
    assert sorted(nvim.lua(encodings)) == ["utf-16", "utf-8"]
    assert nvim.lines("use.py") == USE.splitlines()


def test_the_models_rename_is_reviewed_in_each_of_its_files(user, model, start):
    user.write("cart.py", LIBRARY)
    user.write("use.py", USE)
    at_call = {"path": "use.py", "line": 3, "symbol": "total"}
    model.play(
        call("definition", **at_call),
        call("references", **at_call),
        call("rename", **at_call, new_name="amount"),
    )
    nvim = start("cart.py", init=serve("ty"))
    nvim.send("Rename it.")
    nvim.see("Waiting for you: ")
    definition, references = model.requests[-1].results
    assert "cart.py:1" in definition
    assert "use.py:3" in references
    nvim.marks("cart.py", added=["def amount(prices):"], removed=["def total(prices):"])
    assert nvim.coloured("use.py", "PerchDiffAddText") == ["amount", "amount"]

    nvim.press(":Perch accept-file<CR>:Perch next-hunk<CR>")
    nvim.wait(lambda: nvim.api.current.buffer == nvim.buffer("use.py"))
    nvim.press(":Perch accept<CR>G:Perch reject<CR>")
    nvim.read("── Done")
    assert user.read("cart.py") == LIBRARY.replace("total", "amount").encode()
    assert user.read("use.py") == USE.replace("total", "amount", 1).encode()

    nvim.press(":edit cart.py<CR>:Perch<CR>")
    nvim.press("<Esc><Tab>?+from cart<CR><CR>")
    assert nvim.api.current.line == "from cart import amount"


def test_a_server_that_never_publishes_is_not_waited_for_again_and_again(user, start):
    uri = user.write("a.py", "print(1)\n").as_uri()
    # The server expects pull requests, so it publishes nothing, and no request comes.
    mute = """
        capabilities = { textDocument = { diagnostic = { dynamicRegistration = false } } },
        on_init = function(client) client.server_capabilities.diagnosticProvider = nil end,
    """
    nvim = start("a.py", init=serve("ty", mute)).connected()
    nvim.wait(lambda: nvim.lua("return #vim.lsp.get_clients({ name = 'ty' }) == 1"))
    began = time.monotonic()
    for wait in 50, 50, 50, 20000:
        answer = nvim.ask_of_editor("perch/editor/diagnostics", {"uris": [uri], "waitMs": wait})
        assert answer == {"diagnostics": []}
    assert time.monotonic() - began < 10


@pytest.mark.parametrize("setup", ["", PUSH], ids=["pull", "push"])
def test_diagnostics_refresh_after_a_command_with_the_cursor_in_the_panel(
    user, model, start, setup
):
    user.write("cart.py", "print(first)\n")
    model.play(call("bash", command="echo 'print(second)' > cart.py"))
    nvim = start("cart.py", init=serve("ruff", setup)).allow_everything()

    def problems():
        code = "return vim.tbl_map(function(one) return one.message end, vim.diagnostic.get(...))"
        return [one.split("\n")[0] for one in nvim.lua(code, nvim.buffer("cart.py").number)]

    nvim.wait(lambda: problems() == ["Undefined name `first`"])
    nvim.command("Perch")
    nvim.turn()
    nvim.wait(lambda: problems() == ["Undefined name `second`"], 10)


def test_the_model_hears_of_an_error_in_a_closed_caller(user, model, start):
    user.write("cart.py", LIBRARY)
    user.write("use.py", USE)
    user.write("other.py", "total = 1\n" + "\n" * 10 + "print(unrelated)\n")
    model.play(
        call("editLocalFile", path="cart.py", old_text="(prices):", new_text="(prices, tax):")
    )
    nvim = warm_up(start("cart.py", init=serve("ty"))).allow_everything()
    nvim.turn()
    assert "uses of total:\nuse.py:3: No argument provided" in model.requests[1].text
    assert "unrelated" not in model.requests[1].text
    assert not nvim.buffer("use.py").options["buflisted"]


def test_the_imports_that_a_server_updates_are_part_of_a_move(user, model, start):
    user.write("lib/cart.lua", "return { total = 1 }\n")
    user.write("main.lua", 'local cart = require("lib.cart")\n')
    # No server that the tests install offers this, so one runs inside Neovim.
    init = """
        local function serve(method, params, reply)
          local from, to = { line = 0, character = 26 }, { line = 0, character = 30 }
          local name = method ~= "initialize" and vim.fn.fnamemodify(params.files[1].newUri, ":t:r")
          local edits = { { range = { start = from, ["end"] = to }, newText = name } }
          local changes = { [vim.uri_from_fname(vim.fn.getcwd() .. "/main.lua")] = edits }
          local capabilities = { workspace = { fileOperations = { willRename = {} } } }
          local problem = name == "bag" and { code = -32801, message = "Still loading." } or nil
          local result = name and { changes = changes } or { capabilities = capabilities }
          reply(problem, not problem and result or nil)
          return true, 1
        end
        local function never() return false end
        vim.lsp.start({
          name = "mover",
          cmd = function() return { request = serve, notify = never, is_closing = never } end,
        }, { attach = false })
    """
    model.play(call("moveLocalFile", source="lib/cart.lua", destination="lib/basket.lua"))
    nvim = start(init=init).allow_everything()
    nvim.turn()
    assert user.read("main.lua") == b'local cart = require("lib.basket")\n'
    nvim.has_pending("2 hunks in 2 files")

    model.play(call("moveLocalFile", source="lib/basket.lua", destination="lib/bag.lua"))
    nvim.turn()
    assert re.search("No import was updated.*mover: Still loading", model.requests[-1].results[-1])
    nvim.see("No import was updated.")


def test_the_model_hovers_and_finds_symbols_and_the_user_mentions_one(user, model, start):
    user.write("cart.py", LIBRARY.replace(":\n", ':\n    """Adds them up."""\n'))
    user.write("use.py", USE)
    model.play(
        call("hover", path="use.py", line=3, symbol="total"),
        call("workspace_symbols", query="tota"),
    )
    nvim = start("use.py", init=prefer("utf-16") + serve("ty", UTF8))
    nvim.turn()
    hover, symbols = model.requests[-1].results
    assert "Adds them up." in hover
    assert "cart.py:1" in symbols

    nvim.press(":Perch<CR>")
    for typed in "@#tot", "@cart.py#t":
        nvim.press("<C-u>" + typed)
        nvim.wait(lambda typed=typed: nvim.draft() == typed and "#total" in nvim.screen())
    nvim.press("<C-n><CR><CR>")
    nvim.wait(lambda: nvim.turns_ended() == 2)
    assert "sum(prices)" in model.requests[-1].text
