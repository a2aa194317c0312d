"""Reads files from the user's commits, index and stashes, with one git call for many files."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.git.checkpoints.store import folders_above
from perch_lsp.workspace.git.reflog import git_in
from perch_lsp.workspace.git.repository import Repository

INDEX = ""  # in place of a commit


class StoredFiles:
    """What git holds now. A question about one of `paths` is put to git for all of them."""

    def __init__(self, paths: Collection[Path] = ()) -> None:
        self._paths = paths
        self._contents: dict[tuple[Repository, str], dict[Path, bytes | None]] = {}
        self._uncommitted: dict[Repository, set[Path] | None] = {}

    async def content(self, repository: Repository, commit: str, path: Path) -> bytes | None:
        """Return the file's bytes in that commit, or None if it isn't there."""
        known = self._contents.setdefault((repository, commit), {})
        if path not in known:
            asked = [p for p in {path, *self._paths} - known.keys() if _can_ask(repository, p)]
            known |= dict.fromkeys([path, *asked])
            names = (f"{commit}:{p.relative_to(repository.top).as_posix()}\n" for p in asked)
            with contextlib.suppress(CheckpointError):
                stdin = os.fsencode("".join(names))
                output = await git_in(repository).run("cat-file", "--batch", stdin=stdin)
                known |= zip(asked, _blobs(output.out), strict=True)
        return known[path]

    async def was_checked_out(self, repository: Repository, path: Path) -> bool:
        """Whether git wrote the file. `checkout -- FILE` and `stash push FILE` skip the reflog."""
        try:
            lag = repository.index.stat().st_mtime - path.stat().st_mtime
            stored = await self.content(repository, INDEX, path) if lag >= 0 else None
            if stored is None:
                return False
            data = path.read_bytes()
            return stored in (data, data.replace(b"\r\n", b"\n"))  # git may check out with CRLF
        except OSError:
            return False

    async def is_committed(self, repository: Repository, path: Path) -> bool:
        """Whether `git status` reports nothing for this file or folder, which need not exist."""
        if repository not in self._uncommitted:
            self._uncommitted[repository] = await _uncommitted(repository)
        uncommitted = self._uncommitted[repository]
        return uncommitted is not None and path not in uncommitted


def _can_ask(repository: Repository, path: Path) -> bool:
    return path.is_relative_to(repository.top) and "\n" not in str(path)


def _blobs(batch: bytes) -> Iterator[bytes | None]:
    start = 0
    while start < len(batch):
        end = batch.index(b"\n", start)
        *_, kind, size = batch[start:end].split(b" ")
        start = end + 1 + (int(size) + 1 if size.isdigit() else 0)
        yield batch[end + 1 : start - 1] if kind == b"blob" and size.isdigit() else None


async def _uncommitted(repository: Repository) -> set[Path] | None:
    """Return the files that differ from HEAD, and their folders. None if git fails."""
    try:
        output = await git_in(repository).run(
            "status", "--porcelain", "-z", "-uall", "--no-renames"
        )
    except CheckpointError:
        return None
    files = {repository.top / entry[3:] for entry in output.names}
    return files | {
        above for folder in {p.parent for p in files} for above in (folder, *folder.parents)
    }


async def tracked(repository: Repository, paths: Collection[Path]) -> set[Path]:
    """Return those of the files and folders in which the repository tracks something."""
    try:
        names = (await git_in(repository).run("ls-files", "-z")).names if paths else []
    except CheckpointError:
        return set()
    known = {*names, *(folder.rstrip("/") for name in names for folder in folders_above(name))}
    inside = (path for path in paths if repository.top in path.parents)
    return {path for path in inside if path.relative_to(repository.top).as_posix() in known}


def stashes(repository: Repository | None) -> list[str]:
    """Return the commits of the stash list, oldest first."""
    try:
        log = (repository.common / "logs/refs/stash").read_bytes() if repository else b""
    except OSError:
        return []
    return [fields[1].decode() for line in log.splitlines() if (fields := line.split(b" "))[1:]]


async def stashed_files(repository: Repository, stash: str) -> dict[Path, str | None]:
    """Return the blob id of each file that the stash changes, or None where it deletes one."""
    git, files = git_in(repository), dict[Path, str | None]()
    with contextlib.suppress(CheckpointError):
        fields = (await git.run("diff-tree", "-r", "-z", "--no-renames", f"{stash}^", stash)).names
        for header, name in zip(fields[::2], fields[1::2], strict=True):
            files[repository.top / name] = None if header.endswith("D") else header.split()[3]
        # A third parent, if there is one, holds the untracked files.
        for row in (await git.run("ls-tree", "-r", "-z", f"{stash}^3")).names:
            facts, _, name = row.partition("\t")
            files[repository.top / name] = facts.split()[2]
    return files
