"""The side panel: streaming, the input, modes and history."""

import pytest

from perch_lsp.home import Home
from perch_lsp.store.ownership import try_lock
from tests.support.scripted import call, error, hold, say, stall, think
from tests.support.team import Cast, spawn

LONG = "\n".join(f"line {number}" for number in range(1, 61))


@pytest.fixture
def nvim(user, start):
    user.write("f", "one\ntwo\nthree\n")
    return start("f")


def test_text_streams_and_only_its_own_lines_are_written(model, nvim):
    reply = hold(say("**First** and then the rest."))
    model.play(say("Earlier."), reply)
    nvim.turn()
    earlier = len(nvim.transcript().splitlines())
    nvim.send("More.")
    nvim.read("First")
    nvim.lua("""
        _G.rows = {}
        vim.api.nvim_buf_attach(vim.fn.bufnr("perch://transcript"), false, {
          on_lines = function(_, _, _, row) table.insert(_G.rows, row) end,
        })
    """)
    assert "the rest" not in nvim.transcript()
    reply.release()
    nvim.wait(lambda: nvim.turns_ended() == 2)
    assert "**First** and then the rest." in nvim.transcript()
    assert min(nvim.lua("return _G.rows")) > earlier


def test_the_view_follows_the_output_until_the_user_scrolls_up(model, nvim):
    last = hold(say("Finally done."))
    model.play([say(LONG), call("statPath", path="f")], last)
    nvim.press(":Perch<CR>")
    nvim.press("Go.<CR>")
    nvim.see("Finally")
    nvim.press("<Esc><Tab>gg")
    last.release()
    nvim.read("── Done")
    assert "› Go." in nvim.screen()
    assert nvim.api.current.window.cursor == (1, 0)


def test_cards_unfold_and_lead_to_their_file(model, nvim):
    model.play(
        [think("Let me look."), call("readLocalFile", path="f")],
        call("editLocalFile", path="f", old_text="three", new_text="3"),
        say("Not `f:1`, but f:2."),
    )
    nvim.allow_everything().turn()
    assert "Let me look." not in nvim.transcript()
    nvim.press(":Perch<CR>")
    nvim.press("<Esc><Tab>gg/Thinking<CR><CR>")
    nvim.read("Let me look.")
    nvim.press("/+3<CR><CR>")
    assert (nvim.api.current.buffer, nvim.api.current.line) == (nvim.buffer("f"), "3")
    for keys, line in ("f:2<CR><CR>", "two"), ("f:1<CR>gf", "one"):
        nvim.press(f"<C-w>p/{keys}")
        assert (nvim.api.current.buffer, nvim.api.current.line) == (nvim.buffer("f"), line)


def test_a_models_text_stays_text(model, nvim):
    answer = say("a\x00b\n```\nnever closed\nvim: set tabstop=3 :")
    Cast(model, main=[spawn("odd"), answer], odd=[say("c\x00d")])
    nvim.turn()
    nvim.command("Perch model lab/%{execute('let g:ran=1')}")
    nvim.command("doautoall BufEnter")
    nvim.see("%{exec")
    nvim.see("a^@b")
    nvim.see("c^@d")
    assert nvim.api.eval("[getbufvar('perch://transcript', '&tabstop'), exists('g:ran')]") == [8, 0]


def test_markdown_is_coloured_and_its_code_too(model, nvim):
    model.play(say("Use **this**:\n\n```lua\nx = 1\n\nreturn x\n```"))
    nvim.turn()
    nvim.see("Use this:")
    groups = nvim.lua("""
        local buf = vim.fn.bufnr("perch://transcript")
        local marks = vim.api.nvim_buf_get_extmarks(buf, -1, 0, -1, { details = true })
        return vim.tbl_map(function(mark) return mark[4].hl_group or "" end, marks)
    """)
    assert {"@markup.strong.markdown_inline", "@keyword.return.lua"} <= set(groups)

    # Drawing a growing answer piece by piece must end as drawing it at once does.
    code = """
        local transcript, text = require("perch.ui.transcript"), ...
        local set, on_first_line = vim.api.nvim_buf_set_extmark, 0
        function vim.api.nvim_buf_set_extmark(buf, namespace, row, ...)
          on_first_line = on_first_line + (row == 0 and 1 or 0)
          return set(buf, namespace, row, ...)
        end
        local function marks_after(step)
          local buf = vim.api.nvim_create_buf(false, true)
          transcript.reset()
          for length = #text % step, #text, step do
            local item = { id = "m", kind = "message", text = text:sub(1, length) }
            transcript.draw(buf, { id = "c", items = { item }, prompts = {} }, nil, true)
          end
          local marks = vim.api.nvim_buf_get_extmarks(buf, -1, 0, -1, { details = true })
          return { vim.api.nvim_buf_get_lines(buf, 0, -1, true), marks }
        end
        return { marks_after(7), marks_after(#text), on_first_line }
    """
    text = "Title\n=====\n\nSome **bold\ntext**.\n\n```lua\n" + "x = 1\n" * 45 + "```\n\n- `end`"
    (lines, grown), (_, whole), on_first_line = nvim.lua(code, text)
    assert lines == text.splitlines()
    assert sorted(str(mark[1:]) for mark in grown) == sorted(str(mark[1:]) for mark in whole)
    assert 0 < on_first_line < 10  # of some fifty pieces, only the first few coloured it


def test_a_message_has_several_lines_and_a_range_attaches_them(model, nvim):
    nvim.press("jV:Perch<CR>")
    nvim.see("+ f:2-2")
    nvim.press("Why<C-j>this?<CR>")
    nvim.read("── Done")
    assert "Why\nthis?" in model.requests[0].text
    assert "two" in model.requests[0].text
    assert "three" not in model.requests[0].text
    assert (nvim.draft(), nvim.mode) == ("", "i")

    nvim.press("/help<CR>")
    for keys, draft in [
        ("<Up>", "/help"),
        ("<Up><Up><Up>", "Why\nthis?"),
        ("<Down><Down>", "/help"),
        ("<Down>mine<Up>", "mine"),
    ]:
        nvim.press(keys)
        assert nvim.draft() == draft


def test_a_message_during_a_turn_steers_it(model, nvim):
    first = hold([say("Looking now."), call("statPath", path="f")])
    model.play(first)
    nvim.press(":Perch<CR>")
    nvim.press("Go.<CR>")
    nvim.read("Looking")
    nvim.press("Mind the tests.<CR>")
    nvim.read("› Mind the tests.")
    first.release()
    nvim.read("── Done")
    assert "Mind the tests." in model.requests[1].text
    assert nvim.turns_ended() == 1


def test_control_c_stops_the_turn(model, nvim):
    model.play(stall())
    nvim.press(":Perch<CR>")
    nvim.press("Go.<CR>")
    nvim.read("Working…")
    nvim.press("<C-c>")
    nvim.wait(lambda: "── Stopped" in nvim.transcript().splitlines())


def test_a_failed_send_keeps_the_text_and_the_attachments(user, start):
    user.write("f", "one\n")
    nvim = start("f", init="vim.g.perch = { cmd = { 'no-such-program' } }")
    nvim.press("V:Perch<CR>")
    nvim.read("`no-such-program` can't be run")
    nvim.press("Keep me<CR>")
    nvim.said("can't be run")
    nvim.see("+ f:1-1")
    assert nvim.draft() == "Keep me"


def test_a_slash_completes_the_servers_commands(nvim):
    nvim.press(":Perch<CR>")
    nvim.see("Mode: Agents · Permissions: Ask first")
    nvim.press("/add")
    nvim.see("/add-dir")
    nvim.press("<C-n><CR>")
    assert nvim.draft() == "/add-dir"


def test_the_step_limit_offers_to_continue(model, start):
    model.play(call("glob", pattern="*"), call("glob", pattern="*.py"), say("Finished."))
    nvim = start(init="require('perch').setup({ settings = { max_steps = 2 } })")
    nvim.turn()
    nvim.read("gc continue")
    nvim.press(":Perch<CR>")
    nvim.press("<Esc>gc")
    nvim.read("Finished.")
    assert "› /continue" not in nvim.transcript()
    assert "gc continue" not in nvim.transcript()


def test_modes_and_model_are_shown_and_changed(model, nvim):
    nvim.press(":Perch<CR>")
    nvim.see("Mode: Agents · Permissions: Ask first")
    nvim.press("<Esc>gm")
    nvim.choose("Ask:")
    nvim.see("Mode: Ask · Permissions: Ask first")
    nvim.press("gM")
    nvim.choose("Another…")
    nvim.see("Model (provider/name):")
    nvim.press("lab/other<CR>")
    nvim.see("Model: lab/other · Effort: High")
    nvim.turn()
    assert model.requests[0].model == "other"


def test_the_subagents_get_a_model_of_their_own(model, nvim):
    Cast(model, main=[spawn("look")], look=[])
    nvim.press(":Perch<CR>")
    nvim.press("<Esc>gs")
    nvim.see("Same as the chat (chosen)")
    nvim.choose("Another…")
    nvim.see("Model (provider/name):")
    nvim.press("lab/small<CR>")
    nvim.said("Subagent model: lab/small")
    nvim.turn()
    assert [request.model for request in model.requests] == ["main", "small", "main"]


def test_a_long_mention_is_whole_at_the_edge_of_the_screen(user, nvim):
    name = "services/billing/invoices/recurring_invoice_schedule.py"
    user.write(name, "")
    nvim.press(":Perch<CR>")
    nvim.see("Mode: Agents")
    nvim.press("Please look at @recurring")
    nvim.see(name)
    nvim.press("<Esc>")
    nvim.wait(lambda: nvim.api.options["pumwidth"] == 15)


def test_a_wrong_key_offers_to_enter_another_and_retries_share_a_notice(model, nvim):
    model.play(error(500), error(500), error(401))
    nvim.turn()
    assert nvim.transcript().count("(retry") == 1
    assert "<CR> Enter a key" in nvim.transcript()


def test_an_earlier_chat_is_resumed_with_its_older_pages(user, model, start):
    model.play([call("statPath", path=f"file{number}") for number in range(210)])
    first = start()
    first.turn("Look at them all.")
    first.lua("""
        local chat = require("perch.session").chat
        require("perch.chats").load(chat.id, function() vim.g.turn = { chat.turn ~= nil } end)
    """)
    assert first.wait(lambda: first.api.vars.get("turn")) == [True], "or it can't be stopped"
    chat = first.lua('return require("perch.session").chat.id')
    first.command("Perch new")
    first.read("Ask a question")
    first.wait(lambda: try_lock(Home(user.perch_home, user.perch_home), chat)).release()

    nvim = start()
    nvim.press(":Perch history<CR>")
    nvim.choose("Look at them all. (just now)")
    nvim.read("show earlier messages")
    assert "› Look at them all." not in nvim.transcript()
    nvim.press(":Perch<CR>")
    nvim.press("<Esc><Tab>gg<CR>")
    nvim.read("› Look at them all.")
    assert "show earlier" not in nvim.transcript()
    nvim.turn("And now?")
    assert "Look at them all." in model.requests[-1].text


def test_the_panel_closes_as_one_and_survives_losing_its_buffers(nvim):
    nvim.turn("Hello.")
    nvim.press(":Perch<CR>")
    nvim.press("unsent<Esc>:bdelete f<CR>")
    nvim.wait(lambda: len(nvim.api.windows) == 3 and nvim.api.current.buffer.name == "")
    nvim.press("<C-w>b:quit<CR>")
    nvim.wait(lambda: len(nvim.api.windows) == 1)
    transcript, draft = (
        nvim.api.funcs.bufnr(f"perch://{name}") for name in ("transcript", "input")
    )
    nvim.command(f"bwipeout! {transcript} | bunload! {draft}")
    nvim.press(":tabnew | Perch<CR>")
    nvim.see("› Hello.")
    assert nvim.draft() == "unsent"

    nvim.press("<Esc>:Perch learning<CR>")
    nvim.command("silent mksession | silent source Session.vim")
    nvim.wait(lambda: "› Hello." in nvim.screen() and len(nvim.api.current.tabpage.windows) == 3)
    assert nvim.draft() == "unsent"


def test_subcommands_complete_and_say_what_they_did_or_why_not(nvim):
    def complete(line):
        return nvim.api.funcs.getcompletion(line, "cmdline")

    assert complete("Perch mo") == ["mode", "model"]
    assert complete("'<,'>Perch mode a") == ["agents", "ask"]
    nvim.command("Perch flock")
    nvim.see("Perch: Flock: On")
    nvim.command("set cmdheight=3")
    nvim.press("q::Perch<CR>")
    nvim.see("Perch: E11: Invalid in command-line window")
