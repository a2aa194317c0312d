"""Finds the files in a root that the sandbox must hide or make read-only.

Adding, removing or renaming an entry changes its folder's times. So a folder is listed once, and
after that costs one `stat` for as long as it stays the same.
"""

import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

from anyio import from_thread
from attrs import define, field, frozen

from perch_lsp.execution.sandbox.confinement import COPILOTS_RULES, PROTECTED
from perch_lsp.workspace.disk import version_of
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.secrets import may_be_secret

# Not scanned: these are huge, and full of test keys and rule files that don't apply here.
INSTALLED = {"node_modules", "site-packages", "__pycache__"}
_MANY_ENTRIES = 20  # above this, if all are hidden, it is much faster to hide their folder

_Predicate = Callable[[Path], bool]
_Versions = tuple[tuple[int, ...], ...]


@define
class ScanResult:
    protected: list[Path] = field(factory=list)
    hidden: list[Path] = field(factory=list)
    maybe_secret: list[Path] = field(factory=list)  # by name only: edits don't trigger a rescan

    def add(self, other: "ScanResult") -> None:
        self.protected += other.protected
        self.hidden += other.hidden
        self.maybe_secret += other.maybe_secret

    @property
    def paths(self) -> list[Path]:
        return [*self.protected, *self.hidden, *self.maybe_secret]

    def without(self, paths: Collection[Path]) -> "ScanResult":
        lists = (self.protected, self.hidden, self.maybe_secret)
        return ScanResult(*([path for path in one if path not in paths] for one in lists))


@frozen
class _Listing:
    version: tuple[int, ...] | None  # None if the folder must be listed again next time
    rules: _Versions  # the versions of the .perchignore files here and above
    has_rules: bool
    folders: list[str]
    result: ScanResult | None


class Scanner:
    """Scans one root, and caches the listings. It blocks, so run it in a worker thread."""

    def __init__(self, root: Path, also_hide: _Predicate | None) -> None:
        self._root, self.also_hide = root, also_hide
        self._listings: dict[str, _Listing] = {}

    def refresh(self, skip: Collection[str]) -> ScanResult:
        ignores = IgnoreFiles.perch(self._root)
        result = ScanResult()
        listings = {}
        waiting: list[tuple[str, _Versions]] = [(str(self._root), ())]
        while waiting:
            from_thread.check_cancelled()
            folder, above = waiting.pop()
            listing = self._listings.get(folder)
            if not (
                listing
                and listing.version == version_of(folder)
                and listing.rules == _rules(folder, above, listing.has_rules)
            ):
                listing = self._listings[folder] = self._list(folder, above, ignores)
            listings[folder] = listing
            if listing.result:
                result.add(listing.result)
            waiting += [(inner, listing.rules) for inner in listing.folders if inner not in skip]
        self._listings = listings
        return result

    def _list(self, folder: str, above: _Versions, ignores: IgnoreFiles) -> _Listing:
        version = version_of(folder)
        settled = _is_settled(version)
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
            os.stat(f"{folder}/.")  # it may be possible to list a folder but not to enter it
        except (FileNotFoundError, NotADirectoryError):
            return _Listing(None, above, False, [], None)
        except OSError:  # hide it, or a command could chmod it and read its contents
            return _Listing(None, above, False, [], ScanResult(hidden=[Path(folder)]))
        has_rules = any(entry.name == ".perchignore" for entry in entries)
        rules = _rules(folder, above, has_rules)
        found, folders = ScanResult(), []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            name = entry.name.lower()
            # Skip links: the target is checked under its own name, as in the file tools.
            if (rules or self.also_hide) and not entry.is_symlink():
                path = Path(entry.path)
                ignored = bool(rules) and ignores.ignores(path, is_folder=is_folder)
                if ignored or (self.also_hide and self.also_hide(path)):
                    found.hidden.append(path)
                    continue
            if name in PROTECTED or (os.path.basename(folder).lower(), name) == COPILOTS_RULES:
                found.protected.append(Path(entry.path))
            if not is_folder and may_be_secret(name):
                found.maybe_secret.append(Path(entry.path))
            if is_folder and name != ".git" and name not in INSTALLED:
                folders.append(entry.path)
        if len(found.hidden) == len(entries) > _MANY_ENTRIES and folder != str(self._root):
            found.hidden = [Path(folder)]
        result = None if found == ScanResult() else found
        settled = settled and (not has_rules or _is_settled(rules[-1]))
        return _Listing(version if settled else None, rules, has_rules, folders, result)


def _rules(folder: str, above: _Versions, has_rules: bool) -> _Versions:
    return (*above, version_of(f"{folder}/.perchignore")) if has_rules else above


def _is_settled(version: tuple[int, ...]) -> bool:
    """Whether the last change is old enough that another would get a different timestamp."""
    if not version:
        return False
    changed, second = version[0], 10**9
    tick = second // 50 if changed % second else 2 * second
    return time.time_ns() - changed > tick
