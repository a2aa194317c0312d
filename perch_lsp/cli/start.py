"""`start`: open Perch on a folder in the best place at hand."""

import sys
from pathlib import Path

import anyio

from perch_lsp.cli import account, local_setup, neovim, session
from perch_lsp.cli.demo import demo
from perch_lsp.home import Home
from perch_lsp.models import NoModel


def _lack_of_model(folder: Path) -> str | None:
    try:
        anyio.run(local_setup.model_in, folder)
    except NoModel as error:
        return f"{error}\nYour settings are in {Home.find().config_file}."
    return None


def start(folder: Path, *, terminal: bool) -> int:
    if lack := _lack_of_model(folder):
        print(lack)
        print("The demo needs no key and no network: perch-lsp demo, or scripts/start --demo")
        if not sys.stdin.isatty():
            return session.USAGE
        choice = (
            input("\n[D]emo, enter a [k]ey, get a [l]ocal model, or [q]uit? ").strip().lower()[:1]
        )
        if choice in ("", "d", "y"):
            return demo(terminal=terminal)
        if choice == "k":
            anyio.run(account.login, folder, *account.ask_for_key(None))
        elif choice != "l" or not local_setup.set_up(folder, None, yes=False):
            return session.DONE
    if not terminal and neovim.is_usable():
        return neovim.open_in(folder)
    return anyio.run(session.chat, session.Options(folder=folder, flags={}))
