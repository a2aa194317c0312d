"""Makes copies of git's index in which hidden files count as unchanged.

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


async def masked_copy(repository: Repository, hidden: Sequence[Path], cache: Path) -> Path | None:
    """Return the copy's path, or None if none is needed. Commands can't write to `cache`."""
    inside = (path for path in hidden if repository.top in path.parents)
    names = sorted(path.relative_to(repository.top).as_posix() for path in inside)
    version = version_of(repository.index)
    if not names or not version:
        return None
    # An empty copy records that none of the files is tracked.
    copy = cache / hashlib.sha256(ascii((repository.index, version, names)).encode()).hexdigest()
    if not copy.exists():
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            temporary = Path(folder, "index")
            if not await _write_masked(repository, names, temporary):
                temporary.write_bytes(b"")
            temporary.replace(copy)
        await to_thread.run_sync(_keep_newest, cache)
    return copy if copy.stat().st_size else None


async def _write_masked(repository: Repository, names: Sequence[str], temporary: Path) -> bool:
    # Use a separate git directory, so that none of the repository's hooks or filters runs.
    git.create(temporary.parent)
    private = Git(temporary.parent, repository.top, {"GIT_LITERAL_PATHSPECS": "1"})
    try:
        await to_thread.run_sync(shutil.copy2, repository.index, temporary)
        found = (await private.run("ls-files", "-z", "--", *names)).out
        if found:
            await private.run("update-index", "-z", "--skip-worktree", "--stdin", stdin=found)
    except (CheckpointError, OSError):
        return False  # no git, or an index that needs its repository; the files are still hidden
    return bool(found)


def _keep_newest(cache: Path, count: int = 64) -> None:
    copies = sorted((version_of(path), path) for path in cache.iterdir() if path.is_file())
    for _, path in copies[:-count]:
        path.unlink(missing_ok=True)
