"""Telling the user's renames from Perch's own, which some editors report back."""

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
            old, new = _place(file.old_uri), _place(file.new_uri)
            if old and new and not self._is_ours(old, new):
                self._ours.pop(old, None)
                self.on_rename(old, new)

    def _is_ours(self, old: Path, new: Path) -> bool:
        """A folder's rename may be reported as that of each open file in it."""
        return any(
            new.is_relative_to(to) and old == source / new.relative_to(to)
            for to, source in self._ours.items()
        )


def _place(uri: str) -> Path | None:
    """Renaming a link leaves what it points to where it is."""
    path = spelled_path(uri)
    return path and real(path.parent) / path.name
