"""Works out which file changes git made, so that Perch does not revert them as its own."""

import re
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.git.checkpoints.git import Git
from perch_lsp.workspace.git.repository import Repository

# A reflog entry other than a commit: the old id, the new id and the time.
_MOVE = re.compile(r"^([0-9a-f]{40,}) ([0-9a-f]{40,}) .*> (\d+) [-+]\d+\t(?!commit)", re.MULTILINE)
_TAIL_BYTES = 256_000


@frozen
class GitChanges:
    """The files that git rewrote by moving HEAD, as in a pull, a switch or a reset."""

    wholly: set[Path] = Factory(set)  # they now hold exactly what git put there
    partly: set[Path] = Factory(set)  # they also have uncommitted changes
    before: dict[Path, str] = Factory(dict)  # every file's blob id before HEAD moved


async def changed_by_git(
    repository: Repository | None, since: float, since_size: int
) -> GitChanges:
    """Return the files that git rewrote since the given time and size of HEAD's reflog."""
    if repository is None:
        return GitChanges()
    git = git_in(repository)

    async def differing(*commits: str) -> set[Path]:
        output = await git.run("diff", "--name-only", "--no-renames", "-z", *commits, "--")
        return {repository.top / name for name in output.names}

    try:
        logged = repository.head_log.read_bytes()
        recent = logged[since_size:] if since_size <= len(logged) else logged  # git expires entries
        moves = [
            (old, new)
            for old, new, when in _MOVE.findall(recent[-_TAIL_BYTES:].decode("latin-1"))
            if int(when) >= int(since) and old != new and old.strip("0") and new.strip("0")
        ]
        if not moves:
            return GitChanges()
        # Count only the net change: switching away and back changes nothing.
        moved = await differing(moves[0][0], moves[-1][1])
        moved &= {path for move in moves for path in await differing(*move)}
        uncommitted = await differing("HEAD")
        listed = (await git.run("ls-tree", "-r", "-z", moves[0][0])).names
    except (OSError, CheckpointError):
        return GitChanges()
    rows = (row.split("\t", 1) for row in listed)
    blobs = {repository.top / name: facts.split()[2] for facts, name in rows}
    return GitChanges(moved - uncommitted, moved & uncommitted, blobs)


def log_size(repository: Repository | None) -> int:
    """Return the size of HEAD's reflog, which grows with each commit, switch, pull or stash."""
    try:
        return repository.head_log.stat().st_size if repository else 0
    except OSError:
        return 0


def log_size_at(folder: Path) -> int:
    """Return `log_size` for the repository that contains the folder."""
    return log_size(Repository.around(folder))


def rewrote_files(repository: Repository, since_size: int) -> bool:
    """Whether HEAD's reflog has gained an entry other than a commit since it had that size."""
    return _MOVE.search(_log_since(repository, since_size)) is not None


def _log_since(repository: Repository, size: int) -> str:
    try:
        with repository.head_log.open("rb") as log:
            log.seek(size)
            return log.read(_TAIL_BYTES).decode("latin-1")
    except OSError:
        return ""


def git_in(repository: Repository) -> Git:
    """Return a git for reading the user's repository."""
    return Git(repository.directory, repository.top, {"GIT_OPTIONAL_LOCKS": "0"})
