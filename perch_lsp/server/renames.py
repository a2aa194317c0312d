"""Reports the user's file renames, and filters out Perch's own, which some editors echo."""

from collections.abc import Callable
from pathlib import Path

from lsprotocol import types

from perch_lsp.server.documents import spelled_path
from perch_lsp.workspace.names import real


class Renames:
    def __init__(self) -> None:
        self.on_rename: Callable[[Path, Path], None] = lambda old, new: None
        self._ours: dict[Path, Path] = {}  # by new path

    def expect(self, old: Path, new: Path) -> None:
        self._ours.pop(old, None)
        self._ours[new] = old

    def did_rename(self, params: types.RenameFilesParams) -> None:
        for file in params.files:
            old, new = _path(file.old_uri), _path(file.new_uri)
            if old and new and not self._is_ours(old, new):
                self._ours.pop(old, None)
                self.on_rename(old, new)

    def _is_ours(self, old: Path, new: Path) -> bool:
        """Return whether Perch made this rename, or that of a folder which holds the file."""
        return any(
            new.is_relative_to(to) and old == source / new.relative_to(to)
            for to, source in self._ours.items()
        )


def _path(uri: str) -> Path | None:
    """Resolve only the URI's folder, since renaming a symlink doesn't move its target."""
    path = spelled_path(uri)
    return path and real(path.parent) / path.name
