"""Installing the plugin and its server, launching it uninstalled, and :checkhealth."""

import contextlib
import os
import re
import shutil
import subprocess

import psutil
import pytest

from tests.support.downloads import PREPARED, SPREADSHEET_JOB, link_programs, pin_the_served_uv
from tests.support.nvim import PLUGIN
from tests.support.scripted import call
from tests.support.user import REPO, program


@pytest.fixture
def checkout(user):
    """What a plugin manager clones: no .venv."""
    folder, ignore = user.folder / "perch-lsp", shutil.ignore_patterns("tags", "__pycache__")
    for part in ("editors/nvim", "editors/pins", "plugin", "lua", "perch_lsp"):
        shutil.copytree(REPO / part, folder / part, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPO / name, folder)
    return folder


@pytest.fixture
def start_without_python(user, start, checkout, downloads):
    folder = user.folder / "bin"
    link_programs(folder)

    def start_without_python(*arguments, **variables):
        init = f"vim.opt.rtp:prepend([[{checkout}]])"
        env = downloads.env | {"PATH": str(folder)} | variables
        return start(*arguments, init=init, installed=False, env=env)

    return start_without_python


def venvs(user):
    return sorted(path.name for path in user.home.glob(".local/share/nvim/perch/venv*"))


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


@pytest.mark.timeout(300)
def test_the_server_is_installed_without_python_and_updated_with_the_plugin(
    user, model, checkout, downloads, start_without_python
):
    pin_the_served_uv(checkout / "editors/pins/uv.json")
    user.write("a.py", "x = 1\n")
    model.play(call("editLocalFile", path="a.py", old_text="1", new_text="2"), *SPREADSHEET_JOB)
    nvim = start_without_python("a.py")
    assert "Run :Perch install." in health(nvim)
    downloads.released.clear()
    nvim.press(":Perch send Hello.<CR>")
    nvim.choose("Install it into ~/.local/share/nvim/perch")
    nvim.see("│ Installing: Downloading uv…")
    downloads.released.set()
    nvim.wait(lambda: "+x = 2" in nvim.transcript(), seconds=150)
    assert nvim.lines("a.py") == ["x = 1"]
    nvim.see("Waiting for you: ")
    nvim.press("<Esc>:Perch<CR>")
    for card in ("+x = 2", "Run Python code in the sandbox"):
        nvim.read(card)
        nvim.see("Waiting for you: press")
        nvim.press("y")
    nvim.read("The workbook adds up.")
    assert nvim.lines("a.py") == ["x = 2"]
    assert "Total: 1234" in model.requests[-1].results[-1]

    # A package that doesn't match its hash stops the update, and the working install stays.
    requirements = checkout / "editors/pins/requirements.txt"
    pins = requirements.read_text()
    requirements.write_text(re.sub(r"(?<=sha256:)\w{8}", "0" * 8, pins))
    later = start_without_python("-R", "a.py")
    later.wait(lambda: "update failed" in later.messages(), seconds=90)
    assert venvs(user) == ["venv-1"]
    assert runs_from(later, "venv-1")

    requirements.write_text(pins + "# a newer release\n")
    downloads.released.clear()
    later.press(":Perch install<CR>")
    later.turn()
    downloads.released.set()
    later.wait(lambda: "The server is installed." in later.messages(), seconds=90)
    later.wait(lambda: runs_from(later, "venv-2"))
    assert venvs(user) == ["venv-1", "venv-2"]
    assert not later.lua("return require('perch.install').is_stale()")
    assert re.search(r"To try the demo.*venv-2/bin/perch-lsp' 'demo'", health(later))


def runs_from(nvim, venv):
    with contextlib.suppress(psutil.Error):
        return any(f"/{venv}/" in " ".join(child.cmdline()) for child in nvim.process.children())


def test_a_uv_that_is_not_the_pinned_one_is_refused(user, start_without_python):
    nvim = start_without_python()
    nvim.press(":Perch<CR>")
    nvim.choose("Install it")
    nvim.read("doesn't match its checksum")
    assert venvs(user) == []


def test_with_neither_uv_nor_python_the_error_says_what_to_do(downloads, start_without_python):
    nvim = start_without_python(UV_DOWNLOAD_URL=downloads.env["UV_DOWNLOAD_URL"] + "/gone")
    nvim.press(":Perch<CR>")
    nvim.choose("Install it")
    nvim.read("uv couldn't be downloaded")
    nvim.read("put Python 3.11 or newer on PATH")
    nvim.read("Run :Perch install to try again.")


@pytest.mark.timeout(300)
def test_without_uv_pip_runs_even_from_a_symlinked_python(user, downloads, start_without_python):
    """pip is given no packages, since installing them all takes a minute."""
    subprocess.run([program("tar"), "-xf", PREPARED / "python.tar.gz"], cwd=user.folder, check=True)
    (user.folder / "bin/python3").symlink_to(user.folder / "python/bin/python3")
    gone = downloads.env["UV_DOWNLOAD_URL"] + "/gone"
    nvim = start_without_python(UV_DOWNLOAD_URL=gone, PIP_NO_INDEX="1", PIP_CONFIG_FILE=os.devnull)
    nvim.press(":Perch<CR>")
    nvim.choose("Install it")
    nvim.wait(lambda: "Run :Perch install" in nvim.transcript(), seconds=150)
    nvim.read("The server's packages couldn't be installed.")
    nvim.read("No matching distribution")
    assert venvs(user) == []


def test_cancelling_or_quitting_ends_the_install(user, downloads, start_without_python):
    downloads.released.clear()
    nvim = start_without_python()
    for command in ("Perch cancel", "doautocmd VimLeavePre"):
        nvim.press("<C-\\><C-n>:Perch<CR>")
        nvim.choose("Install it")
        (curl,) = nvim.wait(nvim.process.children)
        assert venvs(user) == ["venv-1", "venv-1.tmp"]
        nvim.command(command)
        assert not curl.is_running()
        assert venvs(user) == []
        if command == "Perch cancel":
            nvim.read("The install was cancelled.")


def test_an_install_removes_only_what_no_running_neovim_needs(user, start):
    module = "local venvs = require('perch.install.venvs');"
    install = f"{module} venvs.finish(venvs.create(), 'digest', 'cache-new')"
    home = user.home / ".local/share/nvim/perch"
    nvim, other = start(), start()
    for name in ("venv-1", "venv-2", "venv-3", "cache-old", "cache-new"):
        (home / name).mkdir(parents=True)
        (home / name / "perch-source").write_text("digest")
    other.lua(f"{module} venvs.lock(venvs.HOME .. '/venv-1'); venvs.create()")
    assert nvim.lua(f"{module} return venvs.is_installing()")
    nvim.lua(install)
    assert venvs(user) == ["venv-1", "venv-3", "venv-4", "venv-5"]

    other.process.kill()
    other.process.wait()
    assert not nvim.lua(f"{module} return venvs.is_installing()")
    nvim.lua(install)
    assert venvs(user) == ["venv-5", "venv-6"]
    assert [cache.name for cache in home.glob("cache*")] == ["cache-new"]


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
