"""Finds the paths that are critical to change: git's data, and Perch's or the editor's config."""

import functools
import itertools
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from perch_lsp.errors import PerchError
from perch_lsp.execution.sandbox.confinement import CONFIG_NAMES, COPILOTS_RULES
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.knowledge.sources import DOCUMENTS, claude_folder, documents_folder
from perch_lsp.workspace import disk
from perch_lsp.workspace.git.repository import repository_of
from perch_lsp.workspace.names import caseless, folded, real
from perch_lsp.workspace.roots import Roots

MASS_DELETION = 20  # files

_KINDS = ("rules", "skills", "commands", "agents", "instructions")


def protected(path: Path, roots: Roots) -> str | None:
    """Return a sentence on why changing this path is critical, or None if it isn't."""
    does = critical_change(path, roots)
    return f"It {does}." if does else None


def critical_change(path: Path, roots: Roots) -> str | None:
    """Like `protected`, but return a clause that starts with its verb."""
    root = roots.containing(path)
    parts = (path.relative_to(root.path.parent) if root else path).parts
    names = list(map(folded, parts))
    if ".git" in names:
        return f"changes {roots.show(path)}, which is git's own data"
    places = _users_folders(os.path.expanduser("~"), *roots.private)
    places += tuple(map(_prefix, roots.governing))
    if root:
        places += tuple(map(_prefix, _link_targets(root.path)))
    if _governs(*names) or _prefix(path).startswith(places):
        return f"changes {roots.show(path)}, which governs Perch or the editor"
    return None


def changed_among(files: Collection[Path], written: Collection[Path]) -> Path | None:
    """Return one of `files` that is in `written`, or that exists in a folder in `written`."""
    prefixes = tuple(map(_prefix, written))
    for file in sorted(files) if prefixes else ():
        spellings = _prefix(file), _prefix(real(file))
        is_in_folder = any(one.startswith(prefixes) for one in spellings) and os.path.exists(file)
        if is_in_folder or any(one in prefixes for one in spellings):
            return file
    return None


def imported_or_linked(governing: Sequence[Path], roots: Roots) -> list[Path]:
    """Return the files that the `governing` files import or link to, which govern Perch too."""
    linked = [one for root in roots.approved for one in _link_targets(root.path)]
    linked += filter(roots.containing, roots.governing)
    if not _may_import(governing, roots):
        return linked
    book = RuleBook(Reader(roots))
    for folder in {path.parent for path in governing}:
        book.enter(folder)
    return [*book.imported, *linked]


def _may_import(governing: Sequence[Path], roots: Roots) -> bool:
    """Whether any rule file may import another. This spares most commands a load of the rules."""
    tops = [root.path for root in roots.approved if root.searched]
    has_own = documents_folder().exists() or (claude_folder() / "CLAUDE.md").exists()
    if has_own or any(repository_of(top) not in (None, top) for top in tops):
        return True  # there may be rule files outside the roots
    files = (path for path in governing if path.suffix.lower() == ".md")
    try:
        return any(b"@" in (disk.read_bytes(file) or b"") for file in files)
    except (OSError, PerchError):
        return True


def _link_targets(top: Path) -> list[Path]:
    return [target for target in _linked(str(top), ()) if not top.is_relative_to(target)]


def _governs(*names: str) -> bool:
    return not CONFIG_NAMES.isdisjoint(names) or COPILOTS_RULES in itertools.pairwise(names)


def _prefix(path: str | Path) -> str:
    return caseless(f"{path}{os.sep}")


@functools.lru_cache(maxsize=8)
def _users_folders(users_home: str, *private: Path) -> tuple[str, ...]:
    homes = [real(Path(users_home, DOCUMENTS)), *private]
    return tuple(_prefix(home / kind) for home in homes for kind in _KINDS)


def _linked(folder: str, names: tuple[str, ...]) -> list[Path]:
    """Return the targets of linked rules, skills and prompts. Teams share one copy that way."""
    try:
        status = os.stat(folder)
    except OSError:
        return []
    targets, folders = _listed(folder, names, (status.st_mtime_ns, status.st_ino))
    return targets + [one for inner in folders for one in _linked(*inner)]


@functools.lru_cache(maxsize=256)  # a deletion calls this for each of its files
def _listed(
    folder: str, names: tuple[str, ...], version: tuple[int, int]
) -> tuple[list[Path], list[tuple[str, tuple[str, ...]]]]:
    """Return a folder's link targets, and the subfolders to scan. `version` is a cache key."""
    entered = [{*CONFIG_NAMES, COPILOTS_RULES[0]}, _KINDS, ()][len(names)]
    try:
        with os.scandir(folder) as scan:
            # In the root folder, only links with one of the `entered` names matter.
            wanted = (e for e in scan if e.name.lower() in entered or (names and e.is_symlink()))
            entries = [(entry, (*names, entry.name.lower())) for entry in wanted]
    except OSError:
        return [], []
    links = (entry for entry, inner in entries if entry.is_symlink() and _governs(*inner))
    folders = [(e.path, inner) for e, inner in entries if inner[-1] in entered and os.path.isdir(e)]
    return [real(link.path) for link in links], folders
