"""The same scene in each editor, for scripts/screenshots. The tests' own run skips this file."""

import html
import itertools
import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import nvim as driver
from tests.support import shop
from tests.support.chromium import QUIET, chromium
from tests.support.nvim import Screen
from tests.support.scripted import say
from tests.support.user import REPO, User
from tests.support.vscode import VSCode

pytestmark = pytest.mark.timeout(600)

IMAGES = REPO / "docs/images"
SETTINGS = 'learning = false\nmodel = "lab/scripted"\n'


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path.resolve())
    user.project = user.project.rename(user.project.with_name("shop"))
    shop.write_shop(user)
    return user


@pytest.fixture(autouse=True)
def scene(user, model):
    user.configure(SETTINGS + model.config().partition("\n")[2])
    model.play(
        [say("I'll add the tax bands, and have `total` use them."), shop.REWRITE, shop.ADD],
        [say("Nothing calls `legacyTotal` any more."), shop.REMOVE],
        say("`total` now takes a country, and rounds only once."),
        say("The project has no tests to run, so I have not checked it."),
    )


def test_vscode(user):
    with VSCode(user, size=(1440, 1250), scale=1.25).running() as code:
        code.status.click()
        code.trust()
        code.resize_panel(420)
        code.choose("Permissions", "Take the Wheel")
        code.turn(shop.REQUEST)
        code.open("cart.ts")
        code.wait(lambda: any(code.blocks().values()))
        expect(code.lenses("Reject")).to_have_count(1)
        code.page.screenshot(path=IMAGES / "vscode.png")


class ColouredScreen(Screen):
    """Keeps a second grid, of the ids of the cells' highlights."""

    def __init__(self, columns, lines):
        super().__init__(columns, lines)
        self.paint = Screen(columns, lines)
        self.looks, self.colours = {}, (0xFFFFFF, 0)

    def draw(self, batch):
        super().draw(batch)
        for name, *calls in batch:
            if name == "default_colors_set":
                self.colours = calls[-1][:2]
            elif name == "hl_attr_define":
                self.looks |= {number: look for number, look, *_ in calls}
            elif name == "grid_line":
                for _, row, column, cells, *_ in calls:
                    self.paint.grid_line(row, column, list(_highlights(cells)))
            else:
                self.paint.draw([[name, *calls]])

    def html(self):
        rows = []
        for texts, numbers in zip(self.rows, self.paint.rows, strict=True):
            cells = (
                f'<i style="{self._style(number)}">{html.escape(text)}</i>'
                for text, number in zip(texts, numbers, strict=True)
            )
            rows.append(f"<div>{''.join(cells)}</div>")
        return f"""<style>
            body {{ margin: 0 }}
            main {{ width: max-content; padding: 8px; background: #{self.colours[1]:06x} }}
            div {{ display: flex; font: 15px/20px 'DejaVu Sans Mono', monospace }}
            i {{ width: 9px; font-style: normal; white-space: pre }}
        </style><main>{"".join(rows)}</main>"""

    def _style(self, number):
        look = self.looks.get(number, {})
        ink, paper = (
            look.get("foreground", self.colours[0]),
            look.get("background", self.colours[1]),
        )
        if look.get("reverse"):
            ink, paper = paper, ink
        return f"color: #{ink:06x}; background: #{paper:06x};" + "font-weight: bold" * (
            "bold" in look
        )


def _highlights(cells):
    """A cell without a highlight has that of the one before it."""
    numbers = itertools.accumulate(
        cells, lambda last, cell: cell[1] if cell[1:] else last, initial=0
    )
    for cell, number in zip(cells, list(numbers)[1:], strict=True):
        yield [number, 0, *cell[2:]]


@pytest.mark.parametrize("background", ["light", "dark"])  # the README gets the last
def test_neovim(user, monkeypatch, background):
    monkeypatch.setattr(driver, "Screen", ColouredScreen)
    init = driver.STILL + "vim.o.number, vim.o.termguicolors = true, true"
    nvim = driver.Neovim(user, "cart.ts", init=init, size=(150, 62)).connected()
    try:
        nvim.command(f"set background={background}")
        nvim.allow_everything().turn(shop.REQUEST)
        nvim.press("7G")
        nvim.see(":Perch accept|reject")
        page = nvim._screen.html()
    finally:
        nvim.close()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        tab = browser.new_page(device_scale_factor=1.25)
        tab.set_content(page)
        tab.locator("main").screenshot(path=IMAGES / "neovim.png")
        if folder := os.environ.get("PERCH_PICTURES"):
            tab.locator("main").screenshot(path=f"{folder}/neovim-{background}.png")
