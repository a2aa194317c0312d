"""Drives a real VS Code with the packaged extension: code-server on loopback, in Chromium."""

import contextlib
import json
import os
import re
import subprocess
import time

import psutil
from playwright.sync_api import TimeoutError as Timeout
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import QUIET, chromium
from tests.support.user import PERCH, REPO, program

TIMEOUT_MS = 45_000
SETTINGS = {
    "[ini]": {"files.insertFinalNewline": True, "files.trimTrailingWhitespace": True},
    "chat.disableAIFeatures": True,
    "debug.openDebug": "neverOpen",  # or its view would hide the chat
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off", "comments": "off", "strings": "off"},
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "perch.settings": {"learning": False},  # or an idle chat would take a step of the script
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "typescript.disableAutomaticTypeAcquisition": True,
    "workbench.colorTheme": "Dark Modern",
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
}
TIDY = [
    *["perch.all.accept", "workbench.action.files.saveAll", "workbench.action.closeAllEditors"],
    *["workbench.action.closePanel", "notifications.clearAll", "perch.chat.new"],
]
KEYS = {"Control+Alt+F9": TIDY, "Control+Alt+F10": ["perch.chat.new"]}  # the palette is slow
DEFAULT_LABELS = {"Mode: Agents", "Permissions: Ask first", "Model: lab/main", "Effort: High"}
NO_ANIMATIONS = """
    const sheet = new CSSStyleSheet();
    sheet.replaceSync('*, ::before { animation: none !important; transition: none !important }');
    document.adoptedStyleSheets.push(sheet);
"""
FLAGS = [
    *["--auth", "none", "--bind-addr", "127.0.0.1:0"],
    *["--disable-telemetry", "--disable-update-check", "--disable-proxy"],
    "--disable-getting-started-override",
]


class VSCode:
    """A window on the user's project, which it doesn't trust yet. `perch-lsp` is on its PATH."""

    def __init__(self, user, size=(1280, 800), scale=1):
        self.user, self._size, self._scale = user, size, scale
        self.data, self.bin = user.folder / "data", user.folder / "bin"
        self.env = user.env | {
            "PATH": os.pathsep.join([str(self.bin), user.env["PATH"]]),
            "EXTENSIONS_GALLERY": "{}",
            "VSCODE_CLI": "1",  # or a login shell would replace PATH
        }
        self.errors = []  # what the webviews' scripts threw
        self.bin.mkdir()
        (self.bin / "perch-lsp").symlink_to(PERCH)
        self._write("User", SETTINGS)
        self.configure()
        bindings = [
            {
                "key": key.replace("Control", "ctrl"),
                "command": "runCommands",
                "args": {"commands": run},
            }
            for key, run in KEYS.items()
        ]
        (self.data / "User/keybindings.json").write_text(json.dumps(bindings))

    @contextlib.contextmanager
    def running(self):
        browser, _ = chromium(), program("npm")
        folders = ["--user-data-dir", self.data, "--extensions-dir", self.data / "extensions"]
        command = [program("code-server"), *folders]
        vsix, log = self.user.folder / "perch.vsix", self.user.folder / "code-server.log"
        with contextlib.ExitStack() as stack:
            output = {"stdout": stack.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            process = subprocess.Popen([*command, *FLAGS], env=self.env, **output)
            self.process = psutil.Process(process.pid)
            stack.callback(self._kill)
            packaging = stack.enter_context(subprocess.Popen([REPO / "scripts/vsix", vsix]))
            only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            launched = stack.enter_context(sync_playwright()).chromium.launch(
                executable_path=browser, args=[*QUIET, only_loopback]
            )
            self.page = launched.new_page(
                viewport=dict(zip(("width", "height"), self._size, strict=True)),
                device_scale_factor=self._scale,
                locale="en-US",
                permissions=["clipboard-read", "clipboard-write"],
            )
            self.page.set_default_timeout(TIMEOUT_MS)
            expect.set_options(timeout=TIMEOUT_MS)
            self.page.on("pageerror", self._record_error)
            url = self.wait(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))[0]
            # Without a GPU, one spinner keeps a core busy.
            self.page.add_init_script(NO_ANIMATIONS)
            assert packaging.wait() == 0
            subprocess.run([*command, "--install-extension", vsix], env=self.env, check=True)
            self.page.goto(f"{url}/?folder={self.user.project}")
            self.panel = self.page.frame_locator(
                "iframe.webview.ready[src*=webviewView]"
            ).frame_locator("#active-frame")
            self.review = self.page.frame_locator(
                "iframe.webview.ready:not([src*=webviewView])"
            ).frame_locator("#active-frame")
            self.status = self.page.locator('[id="perch-lsp.perch.status"]')
            self.composer = self.panel.get_by_label("Message to Perch")
            self.log = self.panel.get_by_role("log")
            editors = ".editor-group-container.active .monaco-editor:not([data-uri^=comment])"
            self.editor = self.page.locator(editors).last
            self.status.wait_for(timeout=2 * TIMEOUT_MS)
            yield self

    def _record_error(self, error):
        if re.search(r"(panel|review)\.js", error.stack or ""):
            self.errors.append(error.stack)

    def _kill(self):
        processes = [*self.process.children(recursive=True), self.process]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def configure(self, settings=()):
        """Write the user's remote settings, the only ones that VS Code reloads on a change."""
        self._write("Machine", dict(settings))

    def _write(self, scope, settings):
        file, text = self.data / scope / "settings.json", json.dumps(settings)
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists() or file.read_text() != text:
            file.write_text(text)

    def wait(self, condition):
        """Poll a condition that the page doesn't show, and return its first true value."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while True:
            # A save can replace its file, or be read when it is half written.
            with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
                if value := condition():
                    return value
            assert time.monotonic() < deadline, "still waiting"
            self.page.wait_for_timeout(30)

    def servers(self):
        def runs_perch(process):
            return any(word.endswith("perch-lsp") for word in process.cmdline()[:2])

        def is_server(process):
            with contextlib.suppress(psutil.Error):
                # A server's child has the same command line until it starts its own program.
                return runs_perch(process) and not runs_perch(psutil.Process(process.ppid()))

        return list(filter(is_server, self.process.children(recursive=True)))

    # The workbench

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def pick(self, label):
        self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first.click()
        self.page.mouse.move(0, 0)  # or what now lies under it shows a tooltip, which takes keys

    def enter(self, title, text):
        """Fill in and submit the input box that has this title."""
        expect(self.page.locator(".quick-input-widget")).to_contain_text(title)
        self.page.locator(".quick-input-box input").fill(text)
        self.press("Enter")

    def quick_open(self, typed, label):
        box = self.page.locator(".quick-input-box input")
        row = self.page.locator(".quick-input-list .monaco-list-row", has_text=label)
        # Recent editors stay listed, with no highlight, until the palette has filtered its rows.
        row = row.filter(has=self.page.locator(".highlight"), has_not_text="(Perch's changes)")

        def is_offered():
            # The palette closes if something that is still under way takes the focus.
            with contextlib.suppress(Timeout):
                if not box.is_visible():
                    self.page.locator(".command-center-center").click()
                box.fill(typed, timeout=3000)
                row.first.click(timeout=5000)
                return True

        self.wait(is_offered)
        self.page.mouse.move(0, 0)

    def command(self, title):
        self.quick_open(f">{title}", title)

    def toast(self, text):
        return self.page.locator(".notification-toast", has_text=text)

    def trust(self, then=None):
        """Trust the folder, and wait for the composer, or for `then`."""
        self.button("Manage Workspace Trust").click()
        self.page.get_by_role("button", name=re.compile(r"^Trust\b")).first.click()
        self.page.get_by_role("button", name="Close Modal Editor").click()
        expect(then or self.composer).to_be_visible()

    def tidy(self):
        """Accept all hunks, close all editors and start a new chat."""
        self.new_chat("Control+Alt+F9")

    @contextlib.contextmanager
    def focusing_composer(self):
        """Wait until an action has focused the composer anew, which would close a later menu."""
        self.composer.evaluate_all("boxes => document.hasFocus() && boxes[0]?.blur()")
        yield
        expect(self.composer).to_be_focused()

    def new_chat(self, key="Control+Alt+F10"):
        with self.focusing_composer():
            self.press(key)
        expect(self.panel.locator(".welcome:only-child")).to_be_visible()

    def reset(self, has_failed):
        """Stop what a test left running, and reset the settings and the chat's choices."""
        self.configure()
        read = "buttons => buttons.map(button => button.ariaLabel)"
        labels = self.panel.locator(".composer button").evaluate_all(read)
        extra = [one for one in labels if re.match("Stop$|Edits:|Flock:|Subagent", one or "")]
        is_default = {*labels} >= DEFAULT_LABELS and not extra
        # `tidy` waits for an empty chat, so the current one must have a message.
        if is_default and not has_failed and self.panel.locator("article.user").count():
            self.composer.clear()
            return
        self.press("Escape")
        if not self.composer.is_visible():
            with self.focusing_composer():
                self.press("Control+Alt+P")
        self.composer.press("Escape")
        self.ended()
        self.turn("/reset")

    def picture(self, name):
        """With PERCH_PICTURES set to a folder, save a screenshot there in each theme."""
        for theme in ("Light", "Dark") if os.environ.get("PERCH_PICTURES") else ():
            self.configure({"workbench.colorTheme": f"{theme} Modern"})
            self.page.locator(
                f".monaco-workbench.{'vs' if theme == 'Light' else 'vs-dark'}"
            ).wait_for()
            self.panel.locator(f"body.vscode-{theme.lower()}").wait_for()
            self.page.screenshot(path=f"{os.environ['PERCH_PICTURES']}/{name}-{theme.lower()}.png")

    def resize_panel(self, width):
        side = self.page.locator(".part.sidebar").bounding_box()
        self.page.mouse.move(side["x"] + side["width"], 300)
        self.page.mouse.down()
        self.page.mouse.move(side["x"] + width, 300)
        self.page.mouse.up()

    # Files

    def open(self, name, text=None):
        """Open and focus a file of the project. If `text` is given, write the file first."""
        path = self.user.project / name if text is None else self.user.write(name, text)
        self.quick_open(str(path), path.name)
        expect(self.editor).to_have_attribute("data-uri", re.compile(f"{re.escape(str(path))}$"))
        expect(self.editor).to_have_class(re.compile(r"\bfocused\b"))
        self.press("Control+Home")

    def lines(self):
        """Return the lines of the active editor, without the ghost text of hunks."""
        read = """editor => [...editor.querySelectorAll('.view-lines > .view-line')]
            .filter(line => !line.closest('.review-widget'))
            .sort((a, b) => parseInt(a.style.top) - parseInt(b.style.top))
            .map(line => line.textContent.replaceAll('\u00a0', ' '))"""
        return self.editor.evaluate(read)

    def shows(self, text):
        with contextlib.suppress(AssertionError):
            self.wait(lambda: self.lines() == text.split("\n"))
        assert self.lines() == text.split("\n")

    def saved(self, name, text):
        """Wait for a file to hold exactly this text. A save empties it first."""
        try:
            self.wait(lambda: self.user.read(name) == text.encode())
        except AssertionError:
            assert self.user.read(name).decode() == text

    def ghosts(self):
        read = """editor => [...editor.querySelectorAll('.view-line span[class*=ced-]')]
            .map(span => getComputedStyle(span, '::after').content)
            .filter(text => text.length > 2 && text != 'none')
            .map(text => text.slice(1, -1).replaceAll('\u00a0', ' '))"""
        return sorted(self.editor.evaluate(read))

    def blocks(self):
        """Return the lines that the editor shows between its own, by their blocks' titles."""
        read = """editor => Object.fromEntries([...editor.querySelectorAll('.review-widget')].map(
            block => [
                block.querySelector('.review-title').textContent,
                [...block.querySelectorAll('.monaco-tokenized-source > *')]
                    .map(part => part.tagName == 'BR' ? '\\n' : part.textContent)
                    .join('').replaceAll('\u00a0', ' '),
            ]))"""
        return self.editor.evaluate(read)

    def block(self, text):
        """Locate the block between the editor's lines that holds this text."""
        return self.editor.locator(".review-widget", has_text=text).filter(visible=True)

    def inline_box(self, title):
        """Wait for the text box with this title, between the editor's lines, to have the focus."""
        box = self.block(title).locator(".monaco-editor.focused")
        expect(box).to_be_visible()
        return box

    def enter_inline(self, title, text):
        """Type in that box and confirm it, which gives the keyboard back to the file."""
        self.inline_box(title)
        self.page.keyboard.insert_text(text)
        self.press("Enter")
        expect(self.block("Enter confirms")).to_be_hidden()
        expect(self.editor).to_have_class(re.compile(r"\bfocused\b"))

    def go_to_line(self, number):
        self.press("Control+Home", *["ArrowDown"] * (number - 1))

    def code_action(self, title, open_menu=None):
        """Choose a code action at the cursor, once the server offers it."""
        menu = self.page.locator(".action-widget").first
        entry = menu.locator(".monaco-list-row", has_text=title).first

        def is_offered():
            with contextlib.suppress(Timeout):
                if menu.is_visible():
                    self.press("Escape")
                open_menu() if open_menu else self.press("Control+.")
                entry.wait_for(timeout=3000)
                return True

        self.wait(is_offered)
        entry.hover(force=True)  # the menu takes no click until the mouse has moved over it
        entry.click()
        self.page.mouse.move(0, 0)

    def lenses(self, title):
        found = self.editor.locator(".codelens-decoration a").get_by_text(title, exact=True)
        return found.filter(visible=True)

    def light_bulb(self, title):
        bulbs = self.editor.locator(".lightBulbWidget, .glyph-margin-widgets [class*=lightbulb]")
        # The bulb of an earlier selection stays until the server has answered for this one.
        self.code_action(title, bulbs.filter(visible=True).click)

    def click_lens(self, title, number, of):
        """Click one of `of` code lenses, counted from the top of the file and not in DOM order."""
        read = "lenses => lenses.map(lens => lens.getBoundingClientRect().y)"
        lenses = self.lenses(title)
        tops = self.wait(lambda: len(found := lenses.evaluate_all(read)) == of and found)
        lenses.nth(tops.index(sorted(tops)[number])).click()

    # The panel

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def choose(self, control, entry):
        name = re.compile(f"^{re.escape(control)}(:|$)")
        self.panel.get_by_role("button", name=name).last.click()
        self.panel.get_by_role("menu").locator("button", has_text=re.compile(f"^{entry}")).click()

    def open_chat_list(self):
        self.page.get_by_role("button", name="All Chats…").click()

    def chat_row(self, title):
        return self.page.locator(".quick-input-list .monaco-list-row", has_text=title)

    def see(self, text):
        expect(self.log).to_contain_text(text)

    def send(self, text="Go on."):
        # An earlier message may have the same text.
        self.log.locator("article.user").evaluate_all("all => all.map(one => one.dataset.old = 1)")
        self.composer.fill(text)
        self.button("Send").click()
        expect(self.log.locator("article.user:not([data-old])").last).to_contain_text(text)

    def ended(self):
        expect(self.button("Stop")).to_be_hidden()

    def turn(self, text="Go on."):
        self.send(text)
        self.ended()
