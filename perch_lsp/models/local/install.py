"""Finds llama-server, or installs it with an available package manager. It blocks."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from perch_lsp.errors import PerchError, UsageError
from perch_lsp.home import Home
from perch_lsp.models.local.runner import PROGRAM
from perch_lsp.settings.providers import LocalSettings
from perch_lsp.workspace.programs import which

_BY_HAND = (
    "Get it from https://github.com/ggml-org/llama.cpp/releases, and put it on PATH or name it "
    "in local.llama_server."
)


def _prefix(home: Home) -> Path:
    return home.state / "llama.cpp"


def find(home: Home, settings: LocalSettings, environ: Mapping[str, str]) -> Path | None:
    path = environ.get("PATH", os.defpath)
    if named := settings.llama_server:
        if found := which(os.path.expanduser(named), path=path):
            return Path(found).absolute()
        raise UsageError(f"local.llama_server is {named!r}, which is not a program.")
    # A package manager may have put it where this shell doesn't look yet.
    places = [path, _prefix(home) / "bin", _prefix(home) / "Library/bin"]
    if data := environ.get("LOCALAPPDATA"):
        places.append(Path(data, "Microsoft/WinGet/Links"))
    found = which(PROGRAM, path=os.pathsep.join(map(str, places)))
    return Path(found).absolute() if found else None


def command(home: Home, environ: Mapping[str, str]) -> list[str]:
    """Return the install command of the first package manager found. None of them needs root."""
    conda = ["create", "--yes", "--prefix", str(_prefix(home))]
    conda += ["--override-channels", "--channel", "conda-forge", "llama.cpp"]
    managers = {
        "brew": ["install", "llama.cpp"],
        "winget": ["install", "--exact", "--id", "ggml.llamacpp"],
        **dict.fromkeys(("micromamba", "mamba", "conda"), conda),
        "nix": ["profile", "install", "nixpkgs#llama-cpp"],
    }
    for name, arguments in managers.items():
        if which(name, path=environ.get("PATH")):
            return [name, *arguments]
    raise PerchError(
        f"There is no {PROGRAM}, nor any of {', '.join(managers)} to install it with. {_BY_HAND}"
    )


def install(home: Home, settings: LocalSettings, environ: Mapping[str, str]) -> Path:
    """Install llama-server. The package manager gets all of `environ`, so remove keys first."""
    words = command(home, environ)
    home.state_folder()
    program = which(words[0], path=environ.get("PATH")) or words[0]
    found = None
    try:
        done = subprocess.run([program, *words[1:]], env=environ, check=False)
        outcome = f"exit status {done.returncode}"
        # A partial install may have the program without its libraries.
        found = find(home, settings, environ)
        if done.returncode and found and found.is_relative_to(_prefix(home)):
            found = None
    except OSError as error:
        outcome = str(error.strerror)
    finally:
        if found is None:  # conda won't create an environment in an existing folder
            shutil.rmtree(_prefix(home), ignore_errors=True)
    if found:
        return found
    raise PerchError(f"`{shlex.join(words)}` left no {PROGRAM} ({outcome}). {_BY_HAND}")
