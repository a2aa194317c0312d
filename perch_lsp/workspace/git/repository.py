"""Finds the user's git repositories without running git."""

import os
from pathlib import Path

from attrs import frozen

from perch_lsp.workspace.names import real


@frozen
class Repository:
    """One of the user's git repositories, or a linked worktree."""

    top: Path
    directory: Path  # `.git`, or where a `.git` file points

    @classmethod
    def at(cls, top: Path) -> "Repository | None":
        """Return the repository whose top folder is exactly `top`."""
        directory = top / ".git"
        if os.path.isfile(directory):
            directory = _pointed_at(directory, "gitdir:")
        return cls(top, directory) if os.path.isfile(directory / "HEAD") else None

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """Return the nearest repository that contains `folder`."""
        place, below = str(folder), None  # strings, for speed: every step of a turn calls this
        while place != below:
            if os.path.lexists(os.path.join(place, ".git")) and (found := cls.at(Path(place))):
                return found
            place, below = os.path.dirname(place), place
        return None

    @property
    def common(self) -> Path:
        """The directory with the objects and settings, which linked worktrees share."""
        pointer = self.directory / "commondir"
        return _pointed_at(pointer, "") if os.path.isfile(pointer) else self.directory

    @property
    def index(self) -> Path:
        return self.directory / "index"

    @property
    def head_log(self) -> Path:
        return self.directory / "logs/HEAD"


def repository_of(folder: Path) -> Path | None:
    repository = Repository.around(folder)
    return repository.top if repository else None


def _pointed_at(file: Path, prefix: str) -> Path:
    try:
        with file.open("rb") as opened:
            target = os.fsdecode(opened.readline(4096)).removeprefix(prefix).strip()
        return real(file.parent / target)
    except (OSError, ValueError):
        return file
