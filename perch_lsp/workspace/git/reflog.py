"""What git has done to the files: what it brought in is nobody's to revert."""

import re
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.git.checkpoints.git import Git
from perch_lsp.workspace.git.repository import Repository

_MOVE = re.compile(r"^([0-9a-f]{40,}) ([0-9a-f]{40,}) .*> (\d+) [-+]\d+\t(?!commit)", re.MULTILINE)
_TAIL_BYTES = 256_000


@frozen
class BroughtIn:
    wholly: set[Path] = Factory(set)  # they now hold exactly what git put there
    partly: set[Path] = Factory(set)  # they have uncommitted changes besides
    before: dict[Path, str] = Factory(dict)  # their blobs in the commit that HEAD left


async def brought_in(repository: Repository | None, since: float, since_size: int) -> BroughtIn:
    """From the log of HEAD, in which every move but a commit rewrites files."""
    if repository is None:
        return BroughtIn()
    git = _git(repository)

    async def differing(*commits: str) -> set[Path]:
        printed = await git.run("diff", "--name-only", "--no-renames", "-z", *commits, "--")
        return {repository.top / name for name in printed.names}

    try:
        logged = repository.head_log.read_bytes()
        recent = logged[since_size:] if since_size <= len(logged) else logged  # git expires entries
        moves = [
            (old, new)
            for old, new, when in _MOVE.findall(recent[-_TAIL_BYTES:].decode("latin-1"))
            if int(when) >= int(since) and old != new and old.strip("0") and new.strip("0")
        ]
        if not moves:
            return BroughtIn()
        # A switch away and back brings nothing in.
        moved = await differing(moves[0][0], moves[-1][1])
        moved &= {path for move in moves for path in await differing(*move)}
        uncommitted = await differing("HEAD")
        listed = (await git.run("ls-tree", "-r", "-z", moves[0][0])).names
    except (OSError, CheckpointError):
        return BroughtIn()
    rows = (row.split("\t", 1) for row in listed)
    blobs = {repository.top / name: facts.split()[2] for facts, name in rows}
    return BroughtIn(moved - uncommitted, moved & uncommitted, blobs)


def log_size(repository: Repository | None) -> int:
    """It grows whenever HEAD is set: by a commit, a switch, a pull or a stash."""
    try:
        return repository.head_log.stat().st_size if repository else 0
    except OSError:
        return 0


def rewrote_files(repository: Repository, since_size: int) -> bool:
    try:
        with repository.head_log.open("rb") as log:
            log.seek(since_size)
            return _MOVE.search(log.read(_TAIL_BYTES).decode("latin-1")) is not None
    except OSError:
        return False


async def stored_bytes(repository: Repository, commit: str, path: Path) -> bytes | None:
    """In that commit, or with an empty name in the index."""
    name = f"{commit}:{path.relative_to(repository.top).as_posix()}"
    try:
        return (await _git(repository).run("cat-file", "blob", name)).out
    except CheckpointError:
        return None


async def was_checked_out(repository: Repository, path: Path) -> bool:
    """As by `git checkout OTHER -- FILE` or `git stash push FILE`, which leave HEAD's log alone."""
    try:
        lag = repository.index.stat().st_mtime - path.stat().st_mtime
        stored = await stored_bytes(repository, "", path) if lag >= 0 else None
        if stored is None:
            return False
        data = path.read_bytes()
        return stored in (data, data.replace(b"\r\n", b"\n"))  # git may check out with CRLF
    except OSError:
        return False


async def is_committed(repository: Repository, path: Path) -> bool:
    """Whether git has nothing to say of this file or folder, present or not."""
    try:
        arguments = ("--literal-pathspecs", "status", "--porcelain", "--", str(path))
        return not (await _git(repository).run(*arguments)).out
    except CheckpointError:
        return False


def _git(repository: Repository) -> Git:
    return Git(repository.directory, repository.top, {"GIT_OPTIONAL_LOCKS": "0"})
