"""Finds Neovim, and opens Perch in it without touching the user's configuration."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from perch_lsp.workspace.programs import bare_environment

OLDEST = (0, 11)


def version() -> tuple[int, int] | None:
    try:
        command = ["nvim", "--version"]
        done = subprocess.run(command, env=bare_environment(), capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"v(\d+)\.(\d+)", done.stdout)
    return (int(found[1]), int(found[2])) if found else None


def launcher() -> Path | None:
    """Return the plugin's `launch.lua`, from the checkout or from where the wheel installed it."""
    checkout = Path(__file__).parents[2] / "editors/nvim"
    installed = Path(sys.prefix, "share/perch-lsp/nvim")
    files = (plugin / "launch.lua" for plugin in (checkout, installed))
    return next((file for file in files if file.is_file()), None)


def is_usable() -> bool:
    return sys.stdin.isatty() and launcher() is not None and (version() or (0, 0)) >= OLDEST


def open_in(folder: Path, files: Sequence[str] = (), extra: Mapping[str, str] = {}) -> int:
    server = shutil.which("perch-lsp", path=str(Path(sys.executable).parent)) or "perch-lsp"
    environment = {**os.environ, **extra, "PERCH_SERVER": server, "PERCH_LAUNCH": str(launcher())}
    command = ["nvim", "-c", "lua dofile(vim.env.PERCH_LAUNCH)", *files]
    return subprocess.run(command, cwd=folder, env=environment).returncode
