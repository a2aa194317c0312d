"""Copies what git ignores but a project needs, such as its dependencies, into a worktree."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from anyio import from_thread
from attrs import frozen

from perch_lsp.app.worktrees.worktree import Worktree
from perch_lsp.execution.sandbox.confinement import CONFIG_NAMES
from perch_lsp.workspace import disk
from perch_lsp.workspace.git import ignored

_DEPENDENCIES = re.compile(r"node_modules|bower_components|vendor|Pods|deps|\.yarn|.*\.egg-info")
_MAX_FILE_BYTES = 50_000_000
# In a virtualenv, these hold its own path, or that of a package that is installed as editable.
_WITH_PATHS = ("bin/*", "Scripts/*", "*/*/site-packages/*.pth", "*/site-packages/*.pth")
_FINDERS = ("*/*/site-packages/__editable__*.py", "*/site-packages/__editable__*.py")


@frozen
class IgnoredFiles:
    """The ignored files and folders of the project that the worktree lacks, by their names."""

    wanted: list[str]
    left_out: list[str]  # but for caches

    @classmethod
    async def missing_in(cls, worktree: Worktree) -> "IgnoredFiles":
        top = worktree.project_top
        found = {*await worktree.ignored(top), *await worktree.untracked_dependencies(top)}
        wanted, left_out = list[str](), list[str]()
        for name in sorted(found):
            path, is_inner = (
                top / name,
                any(f"{p.as_posix()}/" in found for p in Path(name).parents),
            )
            is_cache = ignored.is_cache(path.name) or ignored.is_tool_state(path.name)
            is_perchs = worktree.top.is_relative_to(path)
            if not (is_inner or is_cache or is_perchs or os.path.lexists(worktree.top / name)):
                (wanted if _is_wanted(top, name) else left_out).append(name)
        return cls(wanted, left_out)

    def copy(self, worktree: Worktree) -> None:
        """Make real copies, so that nothing in the worktree can change the user's. It blocks."""
        for name in self.wanted:
            source, target = worktree.project_top / name, worktree.top / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink() or not source.is_dir():
                shutil.copy2(source, target, follow_symlinks=False)
                _move_link(target, worktree)
                continue
            partial = worktree.top.parent / ".partial"  # so that half a copy never passes for one
            if partial.exists():
                disk.remove(partial)
            with contextlib.suppress(shutil.Error):  # it lists what isn't a file, such as a socket
                shutil.copytree(source, partial, True, _other_worktrees, _copy_file)
            for folder, folders, files in os.walk(partial):
                for inner in folders + files:
                    _move_link(Path(folder, inner), worktree)
            if (partial / "pyvenv.cfg").exists():
                _move_paths(partial, worktree.project_top, worktree.top)
            partial.rename(target)


def _is_wanted(top: Path, name: str) -> bool:
    path = top / name
    if path.is_symlink() or not path.is_dir():
        return path.is_symlink() or (path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES)
    is_needed = _DEPENDENCIES.fullmatch(path.name) or (path / "pyvenv.cfg").exists()
    return bool(is_needed or path.name in CONFIG_NAMES or ignored.worth_covering(top, name))


def _other_worktrees(folder: str, entries: list[str]) -> list[str]:
    """Return the checkouts whose `.git` is a file, since git in a copy changes the original."""
    return [name for name in entries if os.path.isfile(os.path.join(folder, name, ".git"))]


def _move_link(path: Path, worktree: Worktree) -> None:
    """Point an absolute link into the user's tree at the same place in the worktree."""
    if path.is_symlink() and (target := path.readlink()).is_relative_to(worktree.project_top):
        path.unlink()
        path.symlink_to(worktree.top / target.relative_to(worktree.project_top))


def _copy_file(source: str, target: str) -> None:
    from_thread.check_cancelled()
    shutil.copy2(source, target)


def _move_paths(virtualenv: Path, old: Path, new: Path) -> None:
    """Point a copied virtualenv at the worktree, or its tests would run the user's code."""
    pattern = re.compile(re.escape(os.fsencode(old)) + rb"(?![\w.-])")
    for file in (file for glob in (*_WITH_PATHS, *_FINDERS) for file in virtualenv.glob(glob)):
        data = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
        if b"\0" not in data and pattern.search(data):
            disk.write_atomically(file, pattern.sub(lambda _: os.fsencode(new), data))
