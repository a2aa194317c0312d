"""Finds what a command has changed outside the checkpoints: in generated folders and huge files."""

import itertools
import os
from collections import deque
from collections.abc import Collection
from pathlib import Path

from attrs import frozen

from perch_lsp.review.running import changed_on_disk
from perch_lsp.workspace.disk import MAX_FILE_BYTES
from perch_lsp.workspace.git.ignored import is_cache, is_generated, is_tool_state
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import listed

_MAX_LOOKED_AT = 200  # files in ignored folders, for each command
_MAX_NAMED = 5


@frozen
class Unreviewable:
    changed: list[Path]  # made, changed or removed
    gone: list[Path]  # removed, and perhaps not to be made again

    @classmethod
    def find(
        cls, root: Path, before: Collection[str], after: Collection[str], since: float
    ) -> "Unreviewable":
        """Compare what two checkpoints left out. Large folders are only sampled. It blocks."""
        old, new = (
            {name.rstrip("/") for name in names if not _is_cache(name)} for names in (before, after)
        )
        gone = [root / name for name in old - new if not os.path.lexists(root / name)]
        changed, folders = set[Path](), deque[tuple[Path, str]]()
        for path in {root / name for name in old | new}.difference(gone):
            is_folder = os.path.isdir(path)
            if not is_folder or path.relative_to(root).as_posix() not in old:
                changed.update([path] if changed_on_disk(path, since) else [])
            else:
                folders.append((path, str(path)))
        changed |= _changed_folders(folders, since)
        return cls([*changed, *gone], [path for path in gone if not is_generated(path.name)])

    def remarks(self, roots: Roots) -> list[str]:
        large, ignored = list[str](), list[str]()
        for path in self.changed:
            private = (f for f in roots.private if f not in roots.first.parents)  # of a worktree
            if not any(map(path.is_relative_to, private)):
                is_large = path.is_file() and path.stat().st_size > MAX_FILE_BYTES
                (large if is_large else ignored).append(roots.show(path) + "/" * path.is_dir())
        return [
            f"Can't be reviewed or taken back ({why}): {listed(names, _MAX_NAMED)}."
            for why, names in (("ignored by git", ignored), ("too large", large))
            if names
        ]


def _is_cache(name: str) -> bool:
    return any(is_cache(part) or is_tool_state(part) for part in name.split("/"))


def _changed_folders(queue: deque[tuple[Path, str]], since: float) -> set[Path]:
    """Search the folders level by level. Each comes with the ignored folder that it is in."""
    changed, budget = set[Path](), _MAX_LOOKED_AT
    while queue and budget > 0:
        top, folder = queue.popleft()
        if top in changed:
            continue
        try:
            with os.scandir(folder) as scan:
                entries = list(itertools.islice(scan, _MAX_LOOKED_AT // 2))
            stamps = [os.lstat(folder)] if not any(_is_cache(one.name) for one in entries) else []
            for entry in (entry for entry in entries if not _is_cache(entry.name)):
                if entry.is_dir(follow_symlinks=False):
                    queue.append((top, entry.path))
                else:
                    stamps.append(entry.stat(follow_symlinks=False))
        except OSError:
            continue
        budget -= len(entries) + 1
        if any(stamp.st_mtime >= since for stamp in stamps):
            changed.add(top)
    return changed
