"""The extension installs and updates its server. It has a window of its own, with no Python."""

import contextlib
import os

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.downloads import SPREADSHEET_JOB, link_programs, pin_the_served_uv
from tests.support.scripted import call
from tests.support.vscode import VSCode

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def code(user, model, downloads):
    code = VSCode(user)
    (code.bin / "perch-lsp").unlink()
    link_programs(code.bin, "node", "uname", "dirname", "readlink", "realpath")
    code.env |= downloads.env | {"PATH": str(code.bin)}
    with code.running():
        code.status.click()
        code.trust(code.button("Install"))
        yield code
        code.page.screenshot(path=user.folder / "last.png")


def runs_from(code, folder):
    with contextlib.suppress(psutil.Error):
        # A server that is exiting has no command line.
        scripts = (script for server in code.servers() for script in server.cmdline()[1:2])
        return any(script.startswith(str(folder)) for script in scripts)


def test_the_server_is_installed_without_python_updated_and_runs_the_demo(
    code, user, model, downloads
):
    storage = code.data / "User/globalStorage/perch-lsp.perch"
    (bundle,) = code.data.glob("extensions/perch-lsp.perch-*/dist")
    code.button("Install").click()
    expect(code.panel.get_by_role("alert")).to_contain_text("doesn't match its checksum")
    assert not list(storage.glob("venv*"))

    pin_the_served_uv(bundle / "uv.json")
    downloads.released.clear()
    code.button("Try again").click()
    expect(code.toast("Installing Perch's server")).to_contain_text("Downloading uv")
    code.toast("Installing Perch's server").get_by_text("Cancel").click()
    code.button("Install").wait_for()
    assert not list(storage.glob("venv*"))

    # A window that is still open has locked venv-1, and a closed one left venv-2 incomplete.
    for name in ("venv-1", "venv-2"):
        (storage / name).mkdir()
    other_window = storage / "locks" / f"venv-1.{os.getpid()}"
    other_window.touch()
    downloads.released.set()
    code.button("Install").click()
    code.composer.wait_for(timeout=120_000)
    assert runs_from(code, storage / "venv-3")
    assert sorted(venv.name for venv in storage.glob("venv*")) == ["venv-1", "venv-3"]
    other_window.unlink()

    # The extension changes. The old server does a job while the new one is installed.
    with (bundle / "requirements.txt").open("a") as requirements:
        requirements.write("# a newer release\n")
    downloads.released.clear()
    code.page.reload()
    expect(code.toast("Installing Perch's server")).to_be_visible(timeout=60_000)
    code.open("fresh.py", "x = 1\n")
    model.play(call("editLocalFile", path="fresh.py", old_text="1", new_text="2"), *SPREADSHEET_JOB)
    code.send()
    code.button("Allow").click()
    code.log.get_by_role("group", name="Python").get_by_text("Allow", exact=True).click()
    code.see("The workbook adds up.")
    code.shows("x = 2\n")
    assert "Total: 1234" in model.requests[-1].results[-1]
    downloads.released.set()
    code.toast("server is updated").get_by_text("Restart It").click(timeout=120_000)
    code.wait(lambda: runs_from(code, storage / "venv-4"))
    code.composer.wait_for()
    code.tidy()

    before = user.tree()
    code.command("Perch: Get Started")
    steps = code.page.locator(".getting-started-step")
    expect(steps.filter(has_text="Install the server").locator(".codicon.complete")).to_be_visible()
    expect(code.page.get_by_role("tab", name="VS Code")).to_be_hidden()  # its own walkthrough
    steps.get_by_text("Or try the demo first").click()
    steps.get_by_text("Start the Demo").click()
    expect(code.composer).to_have_value("The tests fail. Find out why and fix it.")
    code.composer.press("Enter")
    code.button("Approve").click()
    code.wait(code.ghosts)
    code.button("Allow").click()
    code.log.get_by_role("group", name="Run this command?").get_by_text("Allow", exact=True).click()
    code.see("the tests pass")
    code.editor.locator(".view-line", has_text="subtotal").first.click()
    code.press("Control+Alt+e")
    code.enter_inline("with Perch", "Document it")
    code.wait(lambda: any("Add up the pairs" in line for line in code.lines()))
    code.button("Leave the demo").click()
    expect(code.log).not_to_contain_text("the tests pass")
    expect(code.page.get_by_role("tab", name="cart.py")).to_be_hidden()
    assert user.tree() == before
