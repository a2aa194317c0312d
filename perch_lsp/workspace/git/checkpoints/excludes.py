"""Collects the ignore patterns that apply to a folder but are written outside it."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.repository import Repository


def inherited(root: Path, repository: Repository | None) -> list[str]:
    """Return the patterns of the repository around `root`, rewritten to be relative to `root`."""
    if repository is None:
        return []
    top = repository.top
    if root != top and IgnoreFiles(top, ".gitignore").ignores(root, is_folder=True):
        return []  # not part of that repository, like a project in a git-tracked home folder
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    files = [(top, repository.common / "info/exclude"), *((f, f / ".gitignore") for f in above)]
    return [
        pattern
        for folder, file in files
        for line in _lines(file)
        for pattern in _relative_patterns(line, root.relative_to(folder).parts)
    ]


def _lines(file: Path) -> list[str]:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return []
    lines = os.fsdecode(file.read_bytes()).removeprefix("\ufeff").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def _relative_patterns(line: str, subfolders: Sequence[str]) -> list[str]:
    pattern = line.removeprefix("!").rstrip()
    if not subfolders or "/" not in pattern.rstrip("/"):
        return [line]
    sign = "!" if line.startswith("!") else ""
    end = "/" if pattern.endswith("/") else ""
    rests = _remainders(pattern.strip("/").split("/"), subfolders)
    return [f"{sign}/{'/'.join(rest)}{end}" for rest in rests]


def _remainders(parts: Sequence[str], subfolders: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield what is left of a pattern after each way that its start can match `subfolders`."""
    if not parts:
        return
    if not subfolders:
        yield parts
    elif parts[0] == "**":
        yield from _remainders(parts, subfolders[1:])
        yield from _remainders(parts[1:], subfolders)
    elif fnmatchcase(subfolders[0], parts[0]):
        yield from _remainders(parts[1:], subfolders[1:])
