"""Matches paths against .gitignore and .perchignore files."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from perch_lsp.errors import PerchError
from perch_lsp.workspace.git.repository import Repository, repository_of
from perch_lsp.workspace.names import caseless, ignores_case
from perch_lsp.workspace.text import NotText, decode

_Layers = list[tuple[int, GitIgnoreSpec]]  # the length of a folder's path, and its patterns


class IgnoreFiles:
    """The ignore files of one name under `top`. Each is read only once, so use this briefly."""

    def __init__(self, top: Path, name: str) -> None:
        self._top, self._name = top, name
        self._layers: dict[Path, _Layers] = {}
        self._ignored_folders = {top: False}

    @classmethod
    def git(cls, root: Path) -> "IgnoreFiles":
        return cls(repository_of(root) or root, ".gitignore")

    @classmethod
    def perch(cls, root: Path) -> "IgnoreFiles":
        return cls(repository_of(root) or root, ".perchignore")

    def ignores(self, path: Path, *, is_folder: bool = False) -> bool:
        if path in self._ignored_folders:
            return self._ignored_folders[path]
        parent = path.parent
        verdict = self.ignores(parent, is_folder=True) or self._matches(path, parent, is_folder)
        if is_folder:
            self._ignored_folders[path] = verdict
        return verdict

    def _matches(self, path: Path, parent: Path, is_folder: bool) -> bool:
        spelled = path.as_posix() + ("/" if is_folder else "")
        for skip, spec in reversed(self._layers_in(parent)):
            if (verdict := spec.check_file(self._fold(spelled[skip:])).include) is not None:
                return verdict
        return False

    @functools.cached_property
    def _fold(self) -> Callable[[str], str]:
        """Return a function that folds letter case if the disk ignores it, as git does."""
        return caseless if ignores_case(self._top) else str

    def _layers_in(self, folder: Path) -> _Layers:
        if folder not in self._layers:
            files = [folder / self._name]
            own_repository = self._name == ".gitignore" and Repository.at(folder)
            if own_repository:
                files.insert(0, folder / ".git/info/exclude")
            fresh = own_repository or folder == self._top
            layers = [] if fresh else list(self._layers_in(folder.parent))
            if lines := [self._fold(line) for file in files for line in self._read(file)]:
                layers.append((len(folder.as_posix().rstrip("/")) + 1, _compile(lines)))
            self._layers[folder] = layers
        return self._layers[folder]

    def _read(self, file: Path) -> list[str]:
        try:
            return decode(file.read_bytes())[0].splitlines() if file.is_file() else []
        except (OSError, NotText) as error:
            if self._name == ".gitignore":
                return []
            # Going on would show the model what the user meant to hide.
            raise PerchError(f"{file} can't be read ({error}). Fix or remove it.") from error


def _compile(lines: list[str]) -> GitIgnoreSpec:
    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        # `a/**` is what is inside `a`, not `a` itself, so a later `!a/keep` still counts.
        spelled = line.rstrip() + "/*" if line.rstrip().endswith("/**") else line
        with contextlib.suppress(ValueError):  # git skips a malformed pattern too
            patterns += GitIgnoreSpec.from_lines([spelled]).patterns
    return GitIgnoreSpec(patterns)
