"""Trust, settings, installing the server, a key and the demo."""

import json
import shutil
import sys

from playwright.sync_api import expect

from tests.vscode import SHARED

pytestmark = SHARED

PYTHONS = ["python", "python3", *(f"python3.{minor}" for minor in range(11, 15))]


def test_nothing_starts_in_a_folder_that_is_not_trusted(window):
    assert window.before_trust == ("Perch: Restricted", [])


def test_a_folders_settings_can_tighten_but_name_no_program_and_no_model(code, user, model):
    settings = {"perch.path": "/bin/false", "perch.model": "lab/folders"}
    settings["perch.settings"] = {"permissions": "take-the-wheel", "mode": "ask"}
    (server,) = code.servers()
    code.configure({"perch.model": "lab/mine"})
    file = user.write(".vscode/settings.json", json.dumps(settings))

    def new_chat_has(*controls):
        code.new_chat()
        return all(code.button(name).is_visible() for name in controls)

    code.wait(lambda: new_chat_has("Mode: Ask", "Model: lab/mine"))
    expect(code.button("Permissions: Ask first")).to_be_visible()
    code.turn()
    assert model.requests[0].model == "mine"
    assert code.servers() == [server]
    file.unlink()
    code.wait(lambda: new_chat_has("Mode: Agents"))


def test_a_key_is_checked_and_kept(code, user, model):
    model.key = "sk-right"
    address = f'[providers.anthropic]\nbase_url = "{model.base_url("anthropic")}"\n'
    user.configure("")
    code.new_chat()
    expect(code.button("Enter a key")).to_be_visible()
    code.send("Hello")
    code.see("Stopped by an error")
    code.button("Enter a key").click()
    user.configure(address)
    code.pick("Anthropic")
    code.enter("Your Anthropic key", "sk-right")
    expect(code.toast("The key for anthropic works")).to_be_visible()
    expect(code.button("Enter a key")).to_be_hidden()
    code.button("Continue").click()
    code.see("Done.")  # the model refuses any other key
    shutil.rmtree(user.perch_home / "keys")


def test_the_server_is_installed_from_the_vsix_and_runs_the_demo(code, user):
    before = user.tree()
    (code.bin / "perch-lsp").unlink()
    for name in PYTHONS:
        (code.bin / name).symlink_to("/bin/false")
    code.command("Perch: Restart the Server")
    code.button("Install").click()
    expect(code.panel.get_by_role("alert")).to_contain_text("needs Python 3.11 or newer")

    for name in PYTHONS:
        (code.bin / name).unlink()
    (code.bin / "python3").symlink_to(sys.executable)
    code.button("Install the server").click()
    expect(code.toast("Installing Perch's server")).to_be_visible()
    code.composer.wait_for(timeout=120_000)
    (server,) = code.servers()
    assert str(code.data / "User/globalStorage") in server.cmdline()[1]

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
