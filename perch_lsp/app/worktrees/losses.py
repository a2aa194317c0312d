"""Finds the work that exists only in a worktree, and so would be lost with it."""

import contextlib
import filecmp
import os
from pathlib import Path

from anyio import to_thread

from perch_lsp.app.worktrees.worktree import Difference, Worktree
from perch_lsp.errors import PerchError
from perch_lsp.workspace import disk
from perch_lsp.workspace.git import ignored
from perch_lsp.workspace.text import count


async def only_in(worktree: Worktree) -> list[str]:
    """Name the files and commits whose content neither the project nor a branch has."""
    found = []
    if not await worktree.is_on_branch():
        found += [one.name for one in await worktree.unapplied()] + await taken_back(worktree)
    found += await worktree.differing_secrets() + await worktree.changed_repositories()
    found += await _ignored(worktree)
    visited = (await worktree.git(worktree.top, "rev-list", "--walk-reflogs", "HEAD")).split()
    kept = "--not", "--branches", "--tags", "--remotes", "HEAD"
    lost = await worktree.git(worktree.top, "rev-list", *map(os.fsdecode, set(visited)), *kept)
    return list(dict.fromkeys(found + [count(len(lost.split()), "commit")] * bool(lost)))


async def taken_back(worktree: Worktree) -> list[str]:
    """Name the files with changes that the user's saved files lack, as after a reject."""

    async def is_there(one: Difference) -> bool:
        if not os.path.lexists(mine := worktree.project_top / one.name) or one.is_deleted:
            return os.path.lexists(mine) != one.is_deleted
        with contextlib.suppress(PerchError, OSError):
            old = b"" if one.is_new else await worktree.base_content(one)
            files = worktree.top / one.name, mine
            theirs, now = [await to_thread.run_sync(disk.read_bytes, file) for file in files]
            before, after, present = (
                set((data or b"").splitlines()) for data in (old, theirs, now)
            )
            return present >= after - before and present.isdisjoint(before - after)
        return False

    differences = await worktree.unapplied(since_start=True)
    return [one.name for one in differences if not await is_there(one)]


async def _ignored(worktree: Worktree) -> list[str]:
    """Name the ignored files that aren't as in the project, but for those that builds make."""
    found = await worktree.ignored(worktree.top)

    def differs(path: Path) -> bool:
        if path.is_symlink() or ignored.is_cache(path.name) or ignored.is_tool_state(path.name):
            return False
        if path.is_dir():
            return any(map(differs, path.iterdir()))
        mine = worktree.project_top / path.relative_to(worktree.top)
        return not (mine.is_file() and filecmp.cmp(path, mine))

    own = (name for name in found if not ignored.can_be_made_again(worktree.top, name))
    return await to_thread.run_sync(lambda: [name for name in own if differs(worktree.top / name)])
