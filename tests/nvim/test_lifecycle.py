"""One client, its buffers and its root; crashes; quitting."""

import pytest

from tests.support.nvim import PLUGIN
from tests.support.processes import assert_gone
from tests.support.scripted import call, say


def test_one_client_has_every_file_buffer_even_when_loaded_late(user, start):
    user.write("plain", "no filetype\n")
    user.write("a.py", "")
    nvim = start("-o", "plain", "a.py", installed=False)
    nvim.api.vars["perch"] = {"cmd": [user.command, "serve"]}
    nvim.command(f"set runtimepath^={PLUGIN} | runtime plugin/perch.lua")
    nvim.command("split new | help | new | write named")
    nvim.wait(lambda: all(map(nvim.attached, ["plain", "a.py", "new", "named"])))
    assert nvim.lua("return vim.tbl_count(vim.lsp.get_clients()[1].attached_buffers)") == 4
    assert len(nvim.process.children()) == 1


def test_the_root_follows_cd_and_not_the_files_that_are_opened(user, model, start):
    other = user.folder / "other"
    (other / ".git").mkdir(parents=True)
    (other / "sub").mkdir()
    (other / "notes").write_text("from elsewhere\n")
    read = call("readLocalFile", path=str(other / "notes"))
    nvim = start(str(other / "notes"))
    model.play(read)
    nvim.turn()
    assert "from elsewhere" not in model.requests[-1].results[-1]

    nvim.command(f"cd {other / 'sub'}")
    model.play(read)
    nvim.turn()
    assert "from elsewhere" in model.requests[-1].results[-1]

    nvim.server().kill()
    nvim.read("The server crashed")
    nvim.lua("vim.notify = function(text) vim.g.said = text end")
    nvim.send("Still there?")
    nvim.wait(lambda: nvim.draft() == "Still there?")
    assert nvim.api.vars["said"].endswith("Or run :Perch new.")


def test_a_crash_is_reported_and_the_chat_goes_on(user, model, start):
    user.write("f", "a\n")
    model.play(call("bash", command="true"), call("readLocalFile", path="f"), say("Back again."))
    nvim = start("f", init="vim.o.cmdheight = 3")
    nvim.send("Remember the walrus.")
    nvim.read("$ true")
    nvim.answer("f")
    nvim.press("Not that")
    nvim.server().kill()
    nvim.read("The server crashed (signal 9)")
    assert "$ true" not in nvim.transcript()
    assert "── Stopped by an error" in nvim.transcript()

    nvim.press(" one<CR>")
    nvim.wait(lambda: nvim.draft() == "Not that one")
    nvim.press("<C-w>tA typed meanwhile<Esc>")
    nvim.send("Go on.")
    nvim.read("Back again.")
    assert "Remember the walrus." in model.requests[-1].text
    assert "a typed meanwhile" in model.requests[-1].results[-1]


def test_a_buffer_that_is_not_text_does_no_harm(user, start):
    user.write("blob", b"\xff\x00\xc3\n\xed\xa0\x80")
    nvim = start("-b", "blob").connected()
    server = nvim.server()
    nvim.press("x")
    nvim.turn()
    assert "── Done" in nvim.transcript()
    assert nvim.server() == server


def test_a_restart_keeps_the_chat(model, start):
    nvim = start()
    nvim.turn("Remember the walrus.")
    client = "return (require('perch.client').get() or {}).id"
    old, old_client = nvim.server(), nvim.lua(client)
    nvim.command("Perch restart")
    nvim.wait(lambda: not old.is_running())
    nvim.wait(lambda: nvim.lua(client) not in (None, old_client))
    nvim.turn()
    assert "Remember the walrus." in model.requests[-1].text
    assert "crashed" not in nvim.messages()

    nvim.lua("vim.fn.writefile({ 'said vim: set tabstop=3 :' }, vim.lsp.log.get_filename(), 'a')")
    nvim.command("set modeline | Perch log")
    assert "tabstop=3" in nvim.api.current.line
    assert nvim.api.current.buffer.options["tabstop"] == 8


@pytest.mark.parametrize("ending", ["quits", "is killed"])
@pytest.mark.real_process
def test_no_process_is_left_when_the_editor(model, start, ending):
    model.play(call("bash", command="sh -c 'sleep 60 & echo started$?; wait'"))
    nvim = start().allow_everything()
    nvim.send("Go.")
    nvim.read("started0")
    nvim.wait(lambda: "sleep" in nvim.programs())
    processes = [nvim.process, *nvim.process.children(recursive=True)]
    if ending == "quits":
        nvim.press(":quit<CR>")  # the panel doesn't keep Neovim open
    else:
        nvim.process.kill()
    assert_gone(processes)
