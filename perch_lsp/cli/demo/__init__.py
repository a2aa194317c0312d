"""`demo`: a tour on a scratch project. Only the model is scripted."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import anyio

from perch_lsp.cli import neovim
from perch_lsp.cli.demo.model_server import scripted_model
from perch_lsp.cli.demo.tour import Place
from perch_lsp.cli.terminal.chat import chat
from perch_lsp.cli.terminal.opening import Options
from perch_lsp.errors import UsageError

_REQUEST = "The tests fail. Find out why and fix it."
_WELCOME = """\
This is Perch's demo, on a scratch copy of a small project with one bug.
The model's replies are scripted; the tools, the prompts and the edits are real.
"""


@contextlib.contextmanager
def _staged(scratch: Path, place: Place) -> Iterator[Path]:
    """Set up the demo and yield its project. A folder used before keeps its files and chats."""
    project, home = scratch / "shop", scratch / "home"
    if not project.exists():
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(__file__).with_name("project"), project, ignore=skipped)
    with scripted_model(place) as url:
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(
            f'model = "demo/scripted"\nmode = "plan"\nlearning_idle_s = 2\n\n'
            f'[providers.demo]\napi = "openai-chat"\nbase_url = "{url}"\n'
        )
        os.environ["PERCH_HOME"] = str(home)
        yield project


def demo(*, terminal: bool) -> int:
    place = Place.NEOVIM if not terminal and neovim.is_usable() else Place.TERMINAL
    with (
        tempfile.TemporaryDirectory(prefix="perch-demo-") as scratch,
        _staged(Path(scratch).resolve(), place) as project,
    ):
        if place is Place.NEOVIM:
            return neovim.open_in(project, ["cart.py"], {"PERCH_DRAFT": _REQUEST})
        options = Options(project, opening=_REQUEST, is_demo=True)
        print(_WELCOME)
        return anyio.run(chat, options)


def serve_demo(folder: Path) -> None:
    """Run the language server for an editor that opens FOLDER/shop and later removes FOLDER."""
    from perch_lsp.server.server import serve

    mark = folder / "perch-demo"
    if not mark.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty. Give the demo a folder of its own.")
    mark.touch()
    with _staged(folder, Place.VSCODE):
        serve({})
