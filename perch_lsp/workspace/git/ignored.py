"""Sorts the files that git ignores: caches, generated folders, and those that checkpoints cover."""

import os
import re
import stat
from pathlib import Path

from perch_lsp.workspace.secrets import is_secret

MAX_FILE_BYTES = 5_000_000
MAX_FOLDER_ENTRIES = 1000
MAX_FOLDER_BYTES = 50_000_000

# What the next run makes again at no cost.
_CACHE = re.compile(
    r"__pycache__|\..*_cache|\.(eslintcache|turbo|parcel-cache|coverage|hypothesis|DS_Store)"
    r"|.*\.(py[co]|tsbuildinfo|class|l?o|gcda|gcno)"
)
# What a build or an install makes again.
_GENERATED = re.compile(
    r"node_modules|bower_components|vendor|Pods|\.?venv|site-packages|deps|dist|_?build|out|obj"
    r"|target|coverage|htmlcov|.*\.egg-info|cmake-build-.*|bazel-.*|zig-out"
    r"|\.(next|nuxt|svelte-kit|angular|tox|nox|gradle|build|dart_tool|terraform|yarn|zig-cache)"
)
# What editors and other tools rewrite at any time, whatever a command does.
_TOOL_STATE = re.compile(r"\.(cache|idea|vs|history|playwright-mcp)|.*\.sw[a-p]")
_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")  # in a generated folder


def is_cache(name: str) -> bool:
    """Whether a file or folder of this name is a cache. These take a name, not a path."""
    return _CACHE.fullmatch(name) is not None


def is_generated(name: str) -> bool:
    return _GENERATED.fullmatch(name) is not None


def is_tool_state(name: str) -> bool:
    return _TOOL_STATE.fullmatch(name) is not None


def can_be_made_again(root: Path, name: str) -> bool:
    """Whether this ignored file or folder is, or is in, a cache or a generated folder."""
    parts = name.rstrip("/").split("/")
    if any(is_cache(part) or is_generated(part) for part in parts):
        return True
    depths = range(1, len(parts) + name.endswith("/"))
    folders = (os.path.join(root, *parts[:depth]) for depth in depths)
    return any(os.path.lexists(f"{folder}/{marker}") for folder in folders for marker in _MARKERS)


def worth_covering(root: Path, name: str) -> dict[str, int]:
    """Return the files at or under an ignored name that a checkpoint should cover, with sizes.

    Names are relative to `root`, and a folder's ends with a slash. A folder that holds too much
    gives none.
    """
    if can_be_made_again(root, name) or any(map(is_tool_state, name.split("/"))):
        return {}
    found, waiting, room = dict[str, int](), [name.rstrip("/")], MAX_FOLDER_ENTRIES
    while waiting:
        path = root / (one := waiting.pop())
        try:
            status = path.lstat()
            inside = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
        except OSError:
            continue
        if inside is None:
            is_plain = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            if is_plain and status.st_size <= MAX_FILE_BYTES and not is_secret(path):
                found[one] = status.st_size
        elif {".git", *_MARKERS}.isdisjoint(inside):
            if (room := room - len(inside)) < 0:
                return {}
            skips = (is_cache, is_generated, is_tool_state)
            waiting += [f"{one}/{n}" for n in inside if not any(skip(n) for skip in skips)]
    return found if sum(found.values()) <= MAX_FOLDER_BYTES else {}
