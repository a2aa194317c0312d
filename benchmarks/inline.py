"""The time from asking for an inline edit to the model's request, at the server and in each editor.

Run it from the repository: .venv/bin/python -m benchmarks.inline [server] [neovim] [vscode]
"""

import contextlib
import json
import os
import statistics
import sys
import time

from playwright.sync_api import expect

from benchmarks.bench import plant, scratch
from tests.support.actions import span
from tests.support.client import Client
from tests.support.nvim import Neovim
from tests.support.scripted import call
from tests.support.vscode import VSCode

ROUNDS = 15
THINKING, TYPING = 5, 1  # seconds that the user takes before the first edit, and for each
# Each round selects 20 other lines, so that none refines an earlier edit.
STARTS = [100 + 25 * number for number in range(ROUNDS)]
RECORD_ENTER = """addEventListener('keydown', event => {
    if (event.key == 'Enter') window.entered = performance.timeOrigin + event.timeStamp;
}, true)"""
RECORD_COMMAND = """{
    const { commands } = require("vscode"), register = commands.registerCommand;
    commands.registerCommand = (name, run) => register(name, (...values) => {
        if (name == "perch.input.confirm") {
            const now = Date.now();
            setTimeout(() => require("fs").appendFileSync(FILE, `${now}\\n`));
        }
        return run(...values);
    });
}"""


@contextlib.contextmanager
def project():
    """A repository of 1,000 files with a rule file, and `a.py` of 1,000 lines."""
    with scratch() as (user, model):
        plant(user, 1000)
        user.write("AGENTS.md", "Keep functions short.\n" * 100)
        user.write("a.py", "".join(f"value_{n} = compute({n})\n" for n in range(1000)))
        model.arrivals = []

        def answer(_):
            old = f"value_{STARTS[len(model.arrivals)]} ="
            model.arrivals.append(time.time())
            return call("editLocalFile", path="a.py", old_text=old, new_text=f"new_{old}")

        model.play(*[answer] * ROUNDS)
        yield user, model


def report(name, model, asked):
    times = [(end - start) * 1000 for start, end in zip(asked, model.arrivals, strict=True)]
    print(
        f"{name}: median {statistics.median(times):.0f} ms, "
        f"first {times[0]:.0f} ms, worst of the rest {max(times[1:]):.0f} ms"
    )


def server():
    with project() as (user, model), contextlib.closing(Client(user).initialize()) as client:
        client.open("a.py")
        asked = []
        time.sleep(THINKING)
        for start in STARTS:
            asked.append(time.time())
            place = {"uri": client.uri("a.py"), "range": span(start, start + 20)}
            turn = client.request("perch/edit/inline", **place, instruction="Go.")
            client.chat_id = turn["chatId"]
            client.ended(turn["turnId"])
            time.sleep(TYPING)
        report("The server, from the editor's request", model, asked)


def neovim():
    key = 'vim.keymap.set("x", "<C-k>", "<Plug>(perch-edit)")'
    with project() as (user, model), contextlib.closing(Neovim(user, "a.py", init=key)) as nvim:
        nvim.connected()
        asked = []
        time.sleep(THINKING)
        for number, start in enumerate(STARTS, 1):
            nvim.press(f"{start + 1}GV19j<C-k>Go.")
            nvim.see(f"Edit lines {start + 1}-{start + 20}")
            time.sleep(TYPING)
            asked.append(time.time())
            nvim.press("<CR>")
            model.wait_for_requests(number)
            nvim.see(f"new_value_{start} ")
        report("Neovim, from Enter", model, asked)


def vscode():
    with project() as (user, model), VSCode(user).running() as code:
        times = record_command_times(code)
        code.status.click()
        code.trust()
        code.open("a.py")
        code.page.evaluate(RECORD_ENTER)
        pressed = []
        time.sleep(THINKING)
        for number, start in enumerate(STARTS, 1):
            code.press("Control+g")
            code.page.keyboard.insert_text(str(start + 1))
            code.press("Enter", *["Shift+ArrowDown"] * 20, "Control+Alt+e")
            code.inline_box(f"Edit lines {start + 1}-{start + 20}")
            code.page.keyboard.insert_text("Go.")
            time.sleep(TYPING)
            code.press("Enter")
            model.wait_for_requests(number)
            pressed.append(code.page.evaluate("entered") / 1000)
            expect(code.status).to_contain_text(f"{number} hunk")
        called = [float(line) / 1000 for line in times.read_text().split()]
        report("VS Code, from its call of Perch's command", model, called)
        report("VS Code, from Enter in the browser", model, pressed)


def record_command_times(code):
    """Make the installed extension write down when VS Code calls it for Enter. Return that file."""
    times = code.user.folder / "command-times"
    (script,) = code.data.glob("extensions/perch-lsp.perch-*/dist/extension.js")
    script.write_text(RECORD_COMMAND.replace("FILE", json.dumps(str(times))) + script.read_text())
    code.page.reload()
    return times


if __name__ == "__main__":
    known = {part.__name__: part for part in (server, neovim, vscode)}
    sys.setswitchinterval(0.0005)  # or the clock would wait for the scripted model
    print(f"Load before: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for name in sys.argv[1:] or known:
        known[name]()
