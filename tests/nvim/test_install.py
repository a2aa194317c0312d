"""Installing the plugin and its server, launching it uninstalled, and :checkhealth."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.nvim import PLUGIN
from tests.support.user import REPO, program

# A build with no dependencies, so that pip needs no index. Its program runs the real server.
BACKEND = """
import zipfile

def build_wheel(folder, *_, **__):
    name, info = "perch_lsp-1-py3-none-any.whl", "perch_lsp-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        for path, text in {
            "relay.py": "import os, sys\\ndef main(): os.execv(SERVER, sys.argv)",
            f"{info}/METADATA": "Metadata-Version: 2.1\\nName: perch-lsp\\nVersion: 1",
            f"{info}/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any",
            f"{info}/entry_points.txt": "[console_scripts]\\nperch-lsp = relay:main",
            f"{info}/RECORD": "",
        }.items():
            wheel.writestr(path, text)
    return name
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "build"\nbackend-path = ["perch_lsp"]\n'


@pytest.fixture
def checkout(user):
    """What a plugin manager clones: no .venv."""
    folder = user.folder / "perch-lsp"
    for part in ("editors/nvim", "plugin", "lua"):
        shutil.copytree(REPO / part, folder / part, ignore=shutil.ignore_patterns("tags"))
    (folder / "perch_lsp").mkdir()
    (folder / "perch_lsp" / "build.py").write_text(BACKEND.replace("SERVER", repr(user.command)))
    (folder / "pyproject.toml").write_text(PYPROJECT)
    return folder


def health(nvim):
    nvim.command("silent checkhealth perch")
    nvim.wait(lambda: nvim.api.current.buffer.options["filetype"] == "checkhealth")
    report = "\n".join(nvim.api.current.buffer[:])
    nvim.command("bwipeout")
    return report


def test_the_plugin_is_installed_from_the_repositorys_url(user, start, checkout):
    git = [program("git"), "-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    for arguments in ["init"], ["add", "."], ["commit", "-m", "Add the plugin"]:
        subprocess.run([*git, *arguments], cwd=checkout, env=user.env, check=True)
    init = f"""
        vim.o.cmdheight = 8 -- room for vim.pack's progress
        local url = "{checkout.as_uri()}"
        if vim.pack then
          vim.pack.add({{ url }}, {{ confirm = false }})
        else
          local folder = vim.fn.stdpath("config") .. "/pack/mine/opt/perch"
          vim.system({{ "git", "clone", url, folder }}):wait()
          vim.cmd.packadd("perch")
        end
        require("perch").setup({{ cmd = {{ [[{user.command}]], "serve" }} }})
    """
    nvim = start(init=init, installed=False)
    nvim.turn()
    assert "from the option `cmd`" in health(nvim)
    nvim.command("help perch-keys")
    assert nvim.api.current.buffer.name.endswith("perch.txt")


def test_a_missing_server_is_offered_installed_and_later_found_stale(user, start, checkout):
    user.write("f", "")
    python = os.path.dirname(os.path.realpath(sys.executable))
    env = {"PATH": os.pathsep.join([python, os.defpath]), "PIP_NO_INDEX": "1"}
    nvim = start("f", init=f"vim.opt.rtp:prepend([[{checkout}]])", installed=False, env=env)
    assert "Run :Perch install." in health(nvim)
    nvim.press(":Perch send Hello.<CR>")
    nvim.choose("Install it into ~/.local/share/nvim/perch/venv")
    nvim.see("│ Installing the server…")
    nvim.wait(nvim.turns_ended, seconds=90)
    assert "older than the plugin" not in health(nvim)

    (checkout / "perch_lsp" / "newer.py").write_text("")
    later = start(init=f"vim.opt.rtp:prepend([[{checkout}]])", installed=False, env=env)
    later.press(":Perch<CR>")
    later.read("The server is older than the plugin. Run :Perch install.")


def test_installing_without_python_says_what_is_needed(user, start, checkout):
    init = f"vim.opt.rtp:prepend([[{checkout}]]); vim.env.PATH = [[{user.home}]]"
    nvim = start(init=init, installed=False)
    nvim.press(":Perch<CR>")
    nvim.choose("Install it")
    nvim.read("needs Python 3.11 or newer")


def test_the_launcher_works_after_a_configuration_that_resets_the_runtimepath(user, start):
    nvim = start(
        "-c",
        f"luafile {PLUGIN / 'launch.lua'}",
        init="vim.o.loadplugins = false; vim.cmd('set runtimepath&')",
        installed=False,
        env={"PERCH_SERVER": user.command, "PERCH_DRAFT": "Fix the cart"},
    )
    nvim.wait(lambda: nvim.mode == "i")
    nvim.press(", please.<CR>")
    nvim.read("› Fix the cart, please.\n\nDone.")


def test_checkhealth_names_bad_options_and_the_model(start):
    report = health(start(init="require('perch').setup({ side = 'top', colour = 1 })"))
    assert 'The option `side` must be "left" or "right".' in report
    assert "There is no option `colour`." in report
    assert "lab/main" in report


def test_no_key_of_the_users_is_taken(start):
    def keys(nvim):
        return {(mode, map_["lhs"]) for mode in "nxi" for map_ in nvim.api.api.get_keymap(mode)}

    added = keys(start()) - keys(start(installed=False))
    assert ("n", "<Plug>(perch-toggle)") in added
    assert all(key.startswith("<Plug>(perch-") for _, key in added)
