"""Lets a command that sees the real /tmp use the scratch files that it names."""

import contextlib
import os
import re
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
from anyio import to_thread

from perch_lsp.workspace import disk

_NAMED = re.compile(r"(?<![\w./-])/tmp/([\w.@+-]+)")

_Versions = dict[Path, tuple[int, ...]]


@contextlib.asynccontextmanager
async def copied_into_tmp(command: str, scratch: Path) -> AsyncIterator[None]:
    """During the block, each /tmp/NAME in the command is a copy of that scratch file or folder.

    Afterwards the copy is removed, and if it has changed it takes the original's place.
    """
    copies: dict[Path, _Versions] = {}
    try:
        for name in set(_NAMED.findall(command)):
            original, copy = scratch / name, Path("/tmp", name)
            if original.exists() and not original.is_symlink() and not os.path.lexists(copy):
                with contextlib.suppress(OSError):  # the command then says that it is missing
                    copies[copy] = await to_thread.run_sync(_copy, original, copy)
        yield
    finally:
        with anyio.CancelScope(shield=True):
            for copy, versions in copies.items():
                with contextlib.suppress(OSError):
                    await to_thread.run_sync(_take_back, copy, scratch / copy.name, versions)


def _copy(original: Path, copy: Path) -> _Versions:
    if original.is_dir():
        shutil.copytree(original, copy, symlinks=True)
    else:
        copy.touch(exist_ok=False)  # so it can't be a link that another user has just made
        shutil.copy2(original, copy)
    return _versions(copy)


def _take_back(copy: Path, original: Path, versions: _Versions) -> None:
    if _versions(copy) == versions:
        disk.remove(copy)
        return
    with contextlib.suppress(FileNotFoundError):
        disk.remove(original)
    shutil.move(copy, original)


def _versions(top: Path) -> _Versions:
    return {path: disk.version_of(path) for path in [top, *disk.members(top)]}
