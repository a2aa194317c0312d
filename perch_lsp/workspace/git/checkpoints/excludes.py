"""The ignore patterns that apply to a folder but are written outside it."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.repository import Repository


def inherited(root: Path, repository: Repository | None) -> list[str]:
    """Those of the repository around `root`, respelled to start from `root`."""
    if repository is None:
        return []
    top = repository.top
    if root != top and IgnoreFiles(top, ".gitignore").ignores(root, is_folder=True):
        return []  # no part of that repository, like a project in a home folder kept in git
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    files = [(top, repository.common / "info/exclude"), *((f, f / ".gitignore") for f in above)]
    return [
        pattern
        for folder, file in files
        for line in _lines(file)
        for pattern in _respelled(line, root.relative_to(folder).parts)
    ]


def _lines(file: Path) -> list[str]:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return []
    lines = os.fsdecode(file.read_bytes()).removeprefix("\ufeff").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def _respelled(line: str, down: Sequence[str]) -> list[str]:
    pattern = line.removeprefix("!").rstrip()
    if not down or "/" not in pattern.rstrip("/"):
        return [line]
    sign = "!" if line.startswith("!") else ""
    end = "/" if pattern.endswith("/") else ""
    rests = _remainders(pattern.strip("/").split("/"), down)
    return [f"{sign}/{'/'.join(rest)}{end}" for rest in rests]


def _remainders(parts: Sequence[str], down: Sequence[str]) -> Iterator[Sequence[str]]:
    """What is left of a pattern after each way of matching the folders on the way down."""
    if not parts:
        return
    if not down:
        yield parts
    elif parts[0] == "**":
        yield from _remainders(parts, down[1:])
        yield from _remainders(parts[1:], down)
    elif fnmatchcase(down[0], parts[0]):
        yield from _remainders(parts[1:], down[1:])
