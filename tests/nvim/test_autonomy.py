"""Auto Review, background tasks and rewind, from the panel."""

import re
import socket

import pytest

from perch_lsp.app.commands import is_command
from tests.support.nvim import STILL
from tests.support.scripted import call, say

READ = call("readLocalFile", path="f")


def edit(old, new):
    return call("editLocalFile", path="f", old_text=old, new_text=new)


def test_the_reviewers_words_are_on_the_cards(model, start):
    model.play(
        call("bash", command="git init -q"),
        call("verdict", decision="allow", reason="The user asked for a repository."),
        call("bash", command="git tag first && git branch release"),
        call("verdict", decision="ask", reason="Nobody asked for a tag or for a second branch."),
    )
    nvim = start(size=(80, 33), init=STILL)
    nvim.press(":Perch<CR>")
    nvim.press("<Esc>gp")
    nvim.choose("Auto Review")
    nvim.see("Permissions: Auto Review")
    nvim.send("Make this a repository.")
    nvim.see("Waiting for you: press")
    assert "The user asked for a repository." in nvim.transcript()
    assert "Nobody asked for a tag" in nvim.transcript()
    nvim.looks_like("reviewed")


def test_a_sandboxed_server_shows_its_address_and_its_end_wakes_the_chat(user, model, start):
    user.configure(f'permissions = "auto-review"\n{model.config()}')
    serve = "from http.server import *; "
    serve += "HTTPServer(('', 0), SimpleHTTPRequestHandler).handle_request()"
    model.play(
        call("run_in_background", command=f'python3 -c "{serve}"', wake=True), say("It is up.")
    )
    nvim = start()
    nvim.turn("Serve it once.")
    port = nvim.wait(lambda: re.search(r"http://127.0.0.1:(\d+)", nvim.screen()))[1]
    model.play(say("Somebody has looked."))
    with socket.create_connection(("127.0.0.1", int(port))) as browser:
        browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
        nvim.see("Somebody has looked.")
    assert "http://127.0.0.1" not in nvim.transcript()


@pytest.mark.real_process
def test_a_task_outlives_a_change_of_chat_and_is_stopped_from_its_card(model, start):
    model.play(call("run_in_background", command="echo serving on $((40 + 2)); sleep 600"))
    nvim = start().allow_everything()
    nvim.turn("Serve it.")
    nvim.read("serving on 42")
    nvim.see("● 1 task ·")
    nvim.wait(lambda: "sleep" in nvim.programs())
    # A chat that is left before its entry has told of the turn's end stays unread.
    nvim.wait(
        lambda: nvim.lua("""
            local entry = require("perch.entries").get(require("perch.session").chat.id)
            return not (entry.running or entry.unread)
        """)
    )

    nvim.command("Perch new")
    nvim.press("Something else.<CR><Esc>")
    nvim.wait(lambda: "else" in nvim.transcript() and nvim.turns_ended())
    assert (nvim.status(), nvim.programs().count("sleep")) == ("Perch: 1 task", 1)
    nvim.press("gh")
    nvim.choose("Serve it.")
    nvim.read("x  stop it")
    nvim.press("<Tab>?Task 1<CR>x")
    nvim.read("sleep 600 (stopped)")
    nvim.wait(lambda: "sleep" not in nvim.programs())
    nvim.has_pending("")


def test_a_rewind_from_a_turn_goes_through_the_buffer_and_can_be_undone(user, model, start):
    user.write("f", "a\nb\n")
    model.play(READ, edit("a", "A"), say("First done."), edit("b", "B"), say("Second done."))
    nvim = start("f").allow_everything()
    nvim.turn("Raise a.")
    nvim.turn("Raise b.")
    nvim.press(":Perch<CR>")
    nvim.press("<Esc><Tab>?Second<CR>gb")
    nvim.choose("both:")
    nvim.wait(lambda: nvim.draft() == "Raise b.")
    nvim.wait(lambda: "Second done." not in nvim.transcript())
    assert "First done." in nvim.transcript()
    assert (nvim.lines("f"), user.read("f")) == (["A", "b"], b"A\nb\n")
    nvim.press("<C-w>hu")
    assert nvim.lines("f") == ["A", "B"]

    nvim.press("<C-r>")
    nvim.send("/rewind undo")
    nvim.read("Second done.")
    nvim.read("The rewind is undone.")
    assert nvim.lines("f") == ["A", "B"]


def test_a_rewind_keeps_what_the_user_saved_during_a_command_and_made_since(user, model, start):
    user.write("f", "a\n")
    command = "echo made > out; echo started$?; until grep -q mine f; do sleep 0.05; done"
    model.play(call("bash", command=command))
    nvim = start("f").allow_everything()
    nvim.send("Build it.")
    nvim.read("started0")
    nvim.press("omine<Esc>:write<CR>")
    nvim.read("── Done")
    user.write("data/x", "precious\n")
    user.write(".gitignore", "data/\n")

    nvim.press(":Perch rewind files<CR>")
    nvim.choose("Build it.")
    nvim.read("Keep them as they are")
    nvim.answer("1")
    nvim.read("Deleted what didn't exist before: out.")
    assert (user.read("f"), user.read("data/x")) == (b"a\nmine\n", b"precious\n")
    assert not (user.project / "out").exists()
    assert "› Build it." in nvim.transcript()
    assert nvim.draft() == ""


def test_a_rewind_offers_the_turns_that_the_server_takes_for_messages(model, start):
    messages = ["/etc/hosts is odd", "/* why? */", "/_private is odd", "/→ is an arrow", "/"]
    commands = ["/help", "  /help me", "/my:fix-it_2\nnow", "/étape", "/直す it"]
    assert [text for text in messages + commands if is_command(text)] == commands
    nvim = start()
    for text in messages + commands:
        nvim.turn(text)
    nvim.lua("""
        function vim.ui.select(items, options)
          vim.g.offered = vim.tbl_map(options.format_item, items)
        end
    """)
    nvim.command("Perch rewind")
    assert nvim.wait(lambda: nvim.lua("return vim.g.offered")) == messages[::-1]
