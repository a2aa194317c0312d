"""Finds programs, and the shell that runs commands."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

from perch_lsp.errors import PerchError
from perch_lsp.workspace.names import WINDOWS

NO_SHELL = "There is no bash, so no command can run. " + (
    "Install Git for Windows, which brings one." if WINDOWS else "Install it, or put it on PATH."
)
_EXTENSIONS = (".exe", ".com", ".cmd", ".bat")
# A Windows creation flag: the child gets a hidden console, which Perch's Ctrl-C doesn't reach.
OWN_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
# What a program may need in order to start, including through a version manager's shim.
_BASIC_VARIABLES = re.compile(
    "PATH(EXT)?|HOME|USERPROFILE|(LOCAL)?APPDATA|SYSTEMROOT|LANG|LC_[A-Z]+|TE?MP(DIR)?"
    "|(DY)?LD_LIBRARY_PATH|PYTHON(HOME|PATH|USERBASE)|(XDG|ASDF|MISE)_[A-Z]+_(DIR|HOME|VERSION)"
)


def bare_environment() -> dict[str, str]:
    """Return a minimal environment, without API keys, for programs that Perch runs for itself."""
    return {name: value for name, value in os.environ.items() if _BASIC_VARIABLES.fullmatch(name)}


def which(name: str, path: str | None = None) -> str | None:
    """Like `shutil.which`, but on Windows skip the current folder, which holds project files."""
    if not WINDOWS:
        return shutil.which(name, path=path)
    folders = (os.environ.get("PATH", "") if path is None else path).split(os.pathsep)
    places = [os.path.join(folder, name) for folder in folders if os.path.isabs(folder)]
    suffixes = [""] if name.lower().endswith(_EXTENSIONS) else _EXTENSIONS
    files = (one + end for one in ([name] if os.path.dirname(name) else places) for end in suffixes)
    return next(filter(os.path.isfile, files), None)


def plain_name(program: str) -> str:
    """Return a program's bare name: `npm` for `/usr/bin/npm`, and for `NPM.cmd`."""
    stem, extension = os.path.splitext(os.path.basename(program).lower())
    return stem if extension in _EXTENSIONS else stem + extension


def has_program(folder: Path, name: str) -> bool:
    return os.path.isfile(folder / name) or (WINDOWS and which(str(folder / name)) is not None)


def find_shell(path: str | None) -> str | None:
    if WINDOWS:
        places = windows_shells(which("git", path), path or "", os.environ)
        return next(filter(os.path.isfile, map(str, places)), None)
    return which("bash", path) or which("bash") or which("sh")


def windows_shells(
    git: str | None, path: str, environ: Mapping[str, str]
) -> Iterator[PureWindowsPath]:
    """Yield where bash may be: Git's first, and never the WSL launcher, which sees other paths."""
    above = list(PureWindowsPath(git).parents)[1:3] if git else []  # from cmd, or mingw64/bin
    tops = [folder for folder in above if folder.name]  # any user can write to a drive's root
    for variable, folder in (("PROGRAMFILES", "Git"), ("LOCALAPPDATA", "Programs/Git")):
        if variable in environ:
            tops.append(PureWindowsPath(environ[variable], folder))
    yield from (top / "bin/bash.exe" for top in tops)
    for entry in map(PureWindowsPath, path.split(";")):
        if entry.is_absolute() and entry.name.lower() not in ("system32", "windowsapps"):
            yield entry / "bash.exe"


def shell_command(command: str, environment: Mapping[str, str]) -> list[str]:
    shell = find_shell(environment.get("PATH"))
    if shell is None:
        raise PerchError(NO_SHELL)
    return [shell, "-c", for_windows_bash(command) if WINDOWS else command]


def for_windows_bash(command: str) -> str:
    """Escape a command for bash on Windows, which would halve backslashes and expand globs."""
    escaped = re.sub(r"""[\\'"\r\n]""", lambda found: f"\\x{ord(found[0]):02x}", command)
    return f"eval -- $'{escaped}'"
