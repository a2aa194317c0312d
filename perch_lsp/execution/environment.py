"""Builds the environment for commands, without Perch's own virtualenv and keys."""

import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from perch_lsp.workspace.git.repository import repository_of
from perch_lsp.workspace.names import WINDOWS

SCRIPTS = "Scripts" if WINDOWS else "bin"  # in a virtualenv

# Nobody can answer a pager, an editor or a password prompt, so each must exit by itself.
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # accepts a merge's default message; a commit without one fails
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
_EDITOR_SOCKETS = {"NVIM", "NVIM_LISTEN_ADDRESS"}


def project_virtualenv(folder: Path) -> Path | None:
    """Find a virtualenv in the folder, or above it within the same repository."""
    above, top = [folder, *folder.parents], repository_of(folder)
    depth = above.index(top) if top else 0
    candidates = (place / name for place in above[: depth + 1] for name in (".venv", "venv", "env"))
    return next((venv for venv in candidates if (venv / "pyvenv.cfg").is_file()), None)


def command_environment(
    project: Path,
    inherited: Mapping[str, str],
    secrets: Collection[str],
    folder: Path | None = None,
) -> dict[str, str]:
    """Return the variables for a command that starts in `folder`, or else in `project`."""
    folder = folder or project
    withheld = {*secrets, *_EDITOR_SOCKETS}
    if WINDOWS:
        withheld = {name.upper() for name in withheld}  # as `os.environ` has them
        inherited = {"PYTHONIOENCODING": "utf-8", **inherited}  # else pipes use the code page
    environment = {name: value for name, value in inherited.items() if name not in withheld}
    path = environment.get("PATH", os.defpath).split(os.pathsep)
    if sys.prefix != sys.base_prefix:
        own = Path(sys.prefix).resolve()
        path = [entry for entry in path if Path(entry).resolve() != own / SCRIPTS]
        if "VIRTUAL_ENV" in environment and Path(environment["VIRTUAL_ENV"]).resolve() == own:
            del environment["VIRTUAL_ENV"]
    if venv := project_virtualenv(folder) or project_virtualenv(project):
        path.insert(0, str(venv / SCRIPTS))
        environment["VIRTUAL_ENV"] = str(venv)
        environment.pop("PYTHONHOME", None)
    return environment | _UNATTENDED | {"PATH": os.pathsep.join(path), "PWD": str(folder)}
