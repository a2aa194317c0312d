"""The user's terminal buffers and shell commands, with a real bash."""

import re

from tests.support.nvim import PLUGIN
from tests.support.scripted import say

BASH = "vim.o.shell = 'bash'\n"


def marking_bashrc():
    """The lines that `:help perch-terminal` gives, after a short prompt."""
    recipe = re.search(r">bash\n(.*?)\n<", (PLUGIN / "doc/perch.txt").read_text(), re.DOTALL)
    return f"PS1='ready> '\n{recipe[1]}\n"


def last(nvim):
    return nvim.ask_of_editor("perch/editor/terminal", {})


def test_a_shell_with_marks_gives_each_command_and_offers_to_fix_a_failed_one(user, model, start):
    (user.home / ".bashrc").write_text(marking_bashrc())
    user.write("a.txt", "")
    model.play(say("Mended."))
    nvim = start("a.txt", init=BASH + "vim.o.scrollback = 50", size=(80, 16))
    assert last(nvim) == {}
    nvim.press(":terminal<CR>i")
    nvim.see("ready>")
    nvim.press("seq 300<CR>")
    nvim.wait(lambda: last(nvim).get("exitCode") == 0)
    nvim.wait(lambda: last(nvim)["output"].endswith("\n299\n300"))

    # The scrollback is full by now, and both the command and its output are wider than the window.
    long = f"seq 20; printf 'ö%s' {'x' * 90}"
    nvim.press(long + "<CR>")
    output = "".join(f"{n}\n" for n in range(1, 21)) + "ö" + "x" * 90
    nvim.wait(lambda: last(nvim) == {"command": long, "output": output, "exitCode": 0})

    nvim.press("sh -c 'echo started; exec sleep 100'<CR>")
    nvim.wait(lambda: last(nvim)["output"] == "started")
    assert "exitCode" not in last(nvim)
    nvim.press("<C-c>")
    nvim.wait(lambda: last(nvim).get("exitCode") == 130)
    nvim.press("<C-\\><C-n>:silent edit a.txt<CR>:Perch fix<CR>")
    nvim.said("no failed command")
    nvim.press("<C-^>")
    nvim.see("ready>")
    assert "✗" not in nvim.screen()

    nvim.press("ils missing<CR><CR>")
    nvim.see("✗ ls missing · :Perch fix")
    nvim.press("<C-\\><C-n>:Perch fix<CR>")
    nvim.read("Mended.")
    assert "No such file" in model.requests[0].text
    assert "started" not in model.requests[0].text
    nvim.press("itrue<CR>")
    nvim.wait(lambda: "✗" not in nvim.screen())


def test_a_job_is_one_command_and_a_plain_shell_gives_its_last_lines(user, model, start):
    (user.home / ".bashrc").write_text("PS1='ready> '\n")
    user.write("a.txt", "")
    nvim = start("a.txt", init=BASH).connected()
    nvim.press(":terminal expr 4700 + 11; exit 3<CR>")
    nvim.see("· :Perch fix")
    nvim.press(":bwipeout<CR>")
    answer = last(nvim)
    assert (answer["command"], answer["exitCode"]) == ("expr 4700 + 11; exit 3", 3)
    nvim.press(":Perch fix<CR>")
    nvim.read("── Done")
    assert "4711" in model.requests[0].text

    nvim.press(":terminal<CR>iexpr 800 + 15<CR>")
    nvim.see("\n815")  # a process id in the buffer's name may have these digits too
    nvim.press("<C-\\><C-n>:Perch<CR>")
    nvim.press("See @termi")
    nvim.see("@terminal")
    nvim.press("<C-n><CR><CR>")
    nvim.wait(lambda: nvim.turns_ended() == 2)
    assert "expr 800 + 15\n815" in model.requests[1].text


def test_the_end_of_a_shell_commands_output_stays_in_sight(start):
    nvim = start()
    nvim.turn("!seq 101 150")
    assert "  … 30 earlier lines\n  131\n" in nvim.transcript()
    assert "  150\n" in nvim.transcript()


def test_a_shell_command_in_the_input_runs_and_is_no_turn_to_go_back_to(model, start):
    nvim = start()
    nvim.turn("!expr 4700 + 11")
    assert model.requests == []
    nvim.command("Perch rewind")
    nvim.said("There is no turn to go back to.")
    nvim.turn("!= is what?")
    assert "4711" in model.requests[0].text
