"""A real Neovim with a screen, driven by key presses."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil
import pynvim

from tests.support.user import REPO, program

PLUGIN = REPO / "editors" / "nvim"
SCREENS = REPO / "tests" / "nvim" / "screens"
# An init.lua that leaves nothing on the screen which depends on timing.
STILL = "vim.o.ruler, vim.o.showcmd, vim.o.cmdheight = false, false, 0\n"


def prefer(encoding):
    """An init.lua under which Neovim offers only this position encoding."""
    return f"""
        local make = vim.lsp.protocol.make_client_capabilities
        vim.lsp.protocol.make_client_capabilities = function()
          local capabilities = make()
          capabilities.general.positionEncodings = {{ "{encoding}" }}
          return capabilities
        end
    """


def serve(name, options=""):
    """An init.lua that enables a server for Python."""
    return f"""
        vim.lsp.config("{name}", {{
          cmd = {{ [[{Path(sys.executable).with_name(name)}]], "server" }},
          filetypes = {{ "python" }},
          root_dir = function(_, found) found(vim.fn.getcwd()) end,
          {options}
        }})
        vim.lsp.enable("{name}")
    """


class Screen:
    """The text that a terminal would show, kept from Neovim's drawing events."""

    def __init__(self, columns, lines):
        self.rows = [[" "] * columns for _ in range(lines)]

    def __str__(self):
        return "\n".join("".join(row).rstrip() for row in self.rows)

    def draw(self, batch):
        for name, *calls in batch:
            if name in ("grid_clear", "grid_line", "grid_scroll"):
                for _grid, *arguments in calls:
                    getattr(self, name)(*arguments)

    def grid_clear(self):
        self.rows = [[" "] * len(row) for row in self.rows]

    def grid_line(self, row, column, cells, *_):
        texts = [cell[0] for cell in cells for _ in range(cell[2] if len(cell) > 2 else 1)]
        self.rows[row][column : column + len(texts)] = texts

    def grid_scroll(self, top, bottom, left, right, by, _):
        moved = {row - by: self.rows[row][left:right] for row in range(top, bottom)}
        for row in moved.keys() & range(top, bottom):
            self.rows[row][left:right] = moved[row]


class Neovim:
    """`init` is the user's init.lua. `installed` puts the plugin and the server in it."""

    def __init__(self, user, *arguments, init="", installed=True, size=(100, 30), env=None):
        self.user = user
        if installed:
            options = f"vim.g.perch = {{ cmd = {{ [[{user.command}]], 'serve' }} }}"
            init = f"vim.opt.rtp:prepend([[{PLUGIN}]])\n{options}\n{init}"
        config = user.home / ".config" / "nvim" / "init.lua"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(f"vim.opt.shortmess:append('I')\n{init}")
        # pynvim can set neither the environment nor the folder of its child.
        variables = [f"{name}={value}" for name, value in (user.env | (env or {})).items()]
        launch = ["env", "-i", *variables, "sh", "-c", 'cd "$0" && exec "$@"', str(user.project)]
        self.api = pynvim.attach("child", argv=[*launch, program("nvim"), "--embed", *arguments])
        # Or it would set up signal handlers for each request, which costs more than the request.
        loop = self.api._session._async_session._msgpack_stream.loop
        loop._setup_signals = loop._teardown_signals = lambda *_: None
        self._screen = Screen(*size)
        self.api.ui_attach(*size, ext_linegrid=True)
        self.wait(lambda: self.api.vvars["vim_did_enter"])
        self.process = psutil.Process(self.api.funcs.getpid())

    def close(self):
        """Ends Neovim and whatever it started, whatever state they are in."""
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(recursive=True), self.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        self.api.close()

    def lua(self, code, *arguments):
        return self.api.exec_lua(code, *arguments)

    def command(self, command):
        self.api.command(command)

    def press(self, keys):
        self.api.input(keys)

    def type(self, text):
        self.api.input(text.replace("<", "<lt>"))

    @property
    def mode(self):
        return self.api.api.get_mode()["mode"]

    def wait(self, condition, seconds=30):
        """The condition's first true value. Fails if a hit-enter prompt holds Neovim up."""
        deadline, pause = time.monotonic() + seconds, 0.005
        while time.monotonic() < deadline:
            with contextlib.suppress(FileNotFoundError):  # Neovim moves a file aside to save it
                if not self.api.api.get_mode()["blocking"] and (value := condition()):
                    return value
            time.sleep(pause)
            pause = min(pause * 1.3, 0.05)
        mode = self.mode
        if self.api.api.get_mode()["blocking"]:
            self.press("<Esc>")
        raise AssertionError(f"Still waiting, in mode {mode}:\n{self.screen()}\n{self.messages()}")

    def screen(self):
        self.api.funcs.rpcnotify(self.api.channel_id, "caught up")
        while (message := self.api.next_message()).name == "redraw":
            self._screen.draw(message.args)
        return str(self._screen)

    def see(self, text):
        self.wait(lambda: text in self.screen())

    def looks_like(self, name):
        """Waits for a text screenshot. UPDATE_SCREENS=1 writes it anew."""
        path = SCREENS / f"{name}.txt"
        if os.environ.get("UPDATE_SCREENS"):
            path.write_text(self.screen() + "\n")
        self.wait(lambda: self.screen() + "\n" == path.read_text())

    def messages(self):
        return self.api.funcs.execute("messages")

    def said(self, text):
        """Waits for a message. The answer to a request may come after its effects are shown."""
        self.wait(lambda: text in self.messages())

    def choose(self, label):
        """Picks an entry of the stock vim.ui.select."""
        self.see("Type number")
        lines = self.screen().splitlines()
        entry = next(line for line in lines if label in line and line.partition(":")[0].isdigit())
        self.press(entry.partition(":")[0] + "<CR>")

    # Files

    def buffer(self, name):
        """A loaded file's buffer, or None."""
        # In one request, since another buffer may be wiped out between two.
        loaded = self.api.eval("map(getbufinfo({'bufloaded': 1}), '[v:val.name, v:val.bufnr]')")
        number = dict(loaded).get(str(self.user.project / name))
        return next((buffer for buffer in self.api.buffers if buffer.number == number), None)

    def lines(self, name):
        return self.buffer(name)[:]

    def modified(self, name):
        return self.buffer(name).options["modified"]

    # Review

    def status(self):
        return self.lua("return require('perch').status()")

    def has_pending(self, summary):
        """Waits for the statusline to say that, or with "" nothing."""
        self.wait(lambda: self.status().removeprefix("Perch: ") == summary)

    def coloured(self, name, group):
        """The texts that the marks of hunks give a highlight group, virtual ones too."""
        # In one request, or an edit could come between the marks and their text.
        code = """
            local api, buf, group = vim.api, ...
            local namespace = api.nvim_create_namespace("perch.hunks")
            return vim.tbl_map(function(found)
              local _, row, column, mark = unpack(found)
              if mark.hl_group == group and mark.hl_eol then
                mark.texts = api.nvim_buf_get_lines(buf, row, mark.end_row, false)
              elseif mark.hl_group == group then
                mark.texts = api.nvim_buf_get_text(buf, row, column, mark.end_row, mark.end_col, {})
              end
              return mark
            end, api.nvim_buf_get_extmarks(buf, namespace, 0, -1, { details = true }))
        """
        found = []
        for mark in self.lua(code, self.buffer(name).number, group):
            found += mark.get("texts", [])
            for line in mark.get("virt_lines", []):
                texts = [text for text, has in line if has == group or group in has[-2:]]
                found += ["".join(texts).rstrip()] if texts else []
        return found

    def marks(self, name, *, added, removed):
        """Waits for exactly these lines to be shown as added and as removed."""
        groups = "PerchDiffAdd", "PerchDiffDelete"
        self.wait(lambda: [self.coloured(name, group) for group in groups] == [added, removed])

    # The server

    def attached(self, name):
        number = self.buffer(name).number
        return self.lua("return #vim.lsp.get_clients({ name = 'perch', bufnr = ... })", number) == 1

    def connected(self):
        self.wait(lambda: self.lua("return #vim.lsp.get_clients({ name = 'perch' }) == 1"))
        return self

    def server(self):
        (server,) = self.process.children()
        return server

    def programs(self):
        """The names of the processes that Neovim has started, directly or not."""
        names = []
        for process in self.process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                names.append(process.name())
        return names

    def ask_of_editor(self, method, params):
        """The plugin's answer to a request, or its error. A sound server might never send it."""
        code = """
            local method, params = ...
            _G.answer = nil
            coroutine.wrap(function()
              local handler = vim.lsp.get_clients({ name = "perch" })[1].handlers[method]
              local result, failure = handler(nil, params)
              _G.answer = { failure or result }
            end)()
        """
        self.connected().lua(code, method, params)
        return self.wait(lambda: self.lua("return _G.answer"))[0]

    # The panel

    def _panel_text(self, name):
        return "\n".join(self.api.funcs.getbufline(f"perch://{name}", 1, "$"))

    def transcript(self):
        return self._panel_text("transcript")

    def draft(self):
        return self._panel_text("input")

    def read(self, text):
        self.wait(lambda: text in self.transcript())

    def turns_ended(self):
        lines = self.transcript().splitlines()
        return sum(line.startswith("── ") and "Working" not in line for line in lines)

    def send(self, text):
        """Sends from wherever the cursor is, and leaves it there."""
        self.api.api.cmd({"cmd": "Perch", "args": ["send", text]}, {})

    def turn(self, text="Go on."):
        """Sends a message and waits for the end of its turn."""
        before = self.turns_ended()
        self.send(text)
        self.wait(lambda: self.turns_ended() > before)

    def open_chat(self, title, then=""):
        """Opens a chat from the list, and presses the keys of `then` without waiting for it."""
        self.press("<Esc>:Perch chats<CR>")
        self.wait(lambda: title in "".join(self.api.funcs.getbufline("perch://chats", 1, "$")))
        self.press(f"/{title}<CR><CR>{then}")

    def allow_everything(self):
        self.command("Perch permissions take-the-wheel")
        self.lua("require('perch.ui.panel').show()")
        self.see("Take the Wheel")
        return self

    def answer(self, key):
        """Goes to the panel and presses a key of the card, once the card takes keys."""
        self.see("Waiting for you: ")
        self.press("<Esc>:Perch<CR>")
        self.see("Waiting for you: press")
        shown = "return (require('perch.ui.panel').prompt() or {}).promptId"
        prompt = self.lua(shown)
        self.press(key)
        if key == "e":  # the prompt goes on waiting while its plan is edited
            self.wait(lambda: "perch://plan/" in self.api.current.buffer.name)
        else:  # not for the hint to go: it comes back for a slow answer, or for the next card
            self.wait(lambda: self.mode != "n" or self.lua(shown) != prompt)
