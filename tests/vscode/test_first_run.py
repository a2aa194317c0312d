"""Trust, settings and a key."""

import json
import shutil

from playwright.sync_api import expect

from tests.vscode import SHARED

pytestmark = SHARED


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
    code.configure()
    code.wait(lambda: new_chat_has("Mode: Agents", "Model: lab/main"))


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
