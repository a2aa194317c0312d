"""`start`: opens a folder in Neovim if it can, and else in the terminal."""

import sys
from pathlib import Path

import anyio

from perch_lsp.cli import account, local_setup, neovim
from perch_lsp.cli.demo import demo
from perch_lsp.cli.exit_status import DONE, USAGE
from perch_lsp.cli.terminal.chat import chat
from perch_lsp.cli.terminal.opening import Options
from perch_lsp.home import Home
from perch_lsp.models import NoModel


def _why_no_model(folder: Path) -> str | None:
    try:
        anyio.run(local_setup.model_in, folder)
    except NoModel as error:
        return f"{error}\nYour settings are in {Home.find().config_file}."
    return None


def start(folder: Path, *, terminal: bool) -> int:
    if problem := _why_no_model(folder):
        print(problem)
        print("The demo needs no key and no network: perch-lsp demo, or scripts/start --demo")
        if not sys.stdin.isatty():
            return USAGE
        answer = input("\n[D]emo, enter a [k]ey, get a [l]ocal model, or [q]uit? ")
        choice = answer.strip().lower()[:1]
        if choice in ("", "d", "y"):
            return demo(terminal=terminal)
        if choice == "k":
            anyio.run(account.login, folder, *account.ask_for_key(None))
        elif choice != "l" or not local_setup.set_up(folder, None, yes=False):
            return DONE
    if not terminal and neovim.is_usable():
        return neovim.open_in(folder)
    return anyio.run(chat, Options(folder))
