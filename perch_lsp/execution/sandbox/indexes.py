"""Copies of git's index in which hidden files count as unchanged.

With the real one, `git status` would show a tracked file that is hidden as modified or deleted, and
`git diff` would fail on it, or print it in full as removed lines.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from perch_lsp.workspace.disk import version_of
from perch_lsp.workspace.git.checkpoints import git
from perch_lsp.workspace.git.checkpoints.git import CheckpointError, Git
from perch_lsp.workspace.git.repository import Repository


async def stand_in(repository: Repository, hidden: Sequence[Path], top: Path) -> Path | None:
    """None if the real index will do. `top` keeps the copies, out of any command's reach."""
    inside = (path for path in hidden if repository.top in path.parents)
    names = sorted(path.relative_to(repository.top).as_posix() for path in inside)
    version = version_of(repository.index)
    if not names or not version:
        return None
    # An empty copy records that none of the files is tracked.
    copy = top / hashlib.sha256(ascii((repository.index, version, names)).encode()).hexdigest()
    if not copy.exists():
        with tempfile.TemporaryDirectory(dir=top) as folder:
            draft = Path(folder, "index")
            if not await _mark(repository, names, draft):
                draft.write_bytes(b"")
            draft.replace(copy)
        await to_thread.run_sync(_keep_newest, top)
    return copy if copy.stat().st_size else None


async def _mark(repository: Repository, names: Sequence[str], draft: Path) -> bool:
    # In a git directory of our own, so that none of the repository's hooks or filters runs.
    git.create(draft.parent)
    private = Git(draft.parent, repository.top, {"GIT_LITERAL_PATHSPECS": "1"})
    try:
        await to_thread.run_sync(shutil.copy2, repository.index, draft)
        tracked = (await private.run("ls-files", "-z", "--", *names)).out
        if tracked:
            await private.run("update-index", "-z", "--skip-worktree", "--stdin", feed=tracked)
    except (CheckpointError, OSError):
        return False  # no git, or an index that needs its repository; the files are still hidden
    return bool(tracked)


def _keep_newest(top: Path, count: int = 64) -> None:
    copies = sorted((version_of(path), path) for path in top.iterdir() if path.is_file())
    for _, path in copies[:-count]:
        path.unlink(missing_ok=True)
