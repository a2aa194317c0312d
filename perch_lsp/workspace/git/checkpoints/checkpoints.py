"""Takes, compares, reads and prunes checkpoints."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import Factory, frozen

from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.workspace import disk
from perch_lsp.workspace.git.checkpoints.git import CheckpointError, GitFailed, GitOutput
from perch_lsp.workspace.git.checkpoints.snapshot import DUMMY_ENTRY, Snapshot
from perch_lsp.workspace.git.checkpoints.store import Store, folders_above, is_among

RETENTION_DAYS = 30
SLOW_SECONDS = 1.0

_DAY_SECONDS = 24 * 3600
_RETRIES = 3
_REMEMBERED = 16
_FOLDER_MODE = "040000"
# As git and the operating system word it.
_DISK_FULL = re.compile("No space left|Disk quota exceeded|Out of diskspace")


@frozen
class FileVersion:
    id: str
    mode: int  # 0o100644, 0o100755, or 0o120000 for a link, whose bytes are its target


@frozen
class FileDelta:
    path: Path
    before: FileVersion | None  # None if there was no such file
    after: FileVersion | None


@frozen
class Difference:
    """How two checkpoints differ."""

    files: list[FileDelta] = Factory(list)  # except those that either checkpoint left out
    new_folders: set[Path] = Factory(set)  # which had no file in them before
    gone_folders: set[Path] = Factory(set)  # which have none now


class Checkpoints:
    """The checkpoints of all folders. Other processes may use the same ones at the same time."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._top = home.state / "checkpoints"
        self._left_out: dict[str, set[str]] = {}  # of the latest checkpoints, to save a git call

    async def take(
        self,
        root: Path,
        on_slow: Callable[[str], None] | None = None,
        *,
        keeps_ignored: bool = False,
    ) -> str:
        """Take a checkpoint and return its id, which stays the same for as long as the files do.

        `keeps_ignored` still covers all the files that have become ignored since the last one.
        """
        snapshot: Snapshot | None = None

        async def report(notify: Callable[[str], None]) -> None:
            while True:
                await anyio.sleep(SLOW_SECONDS)
                stage = snapshot.progress if snapshot else "waiting for another to end"
                notify(f"Taking a checkpoint of {root.name}: {stage}")

        async with anyio.create_task_group() as group:
            if on_slow:
                group.start_soon(report, on_slow)
            try:
                with self._explain_errors(f"No checkpoint could be taken of {root}"):
                    store = self._store_for_taking(root)
                    async with store.locked():
                        private = [self._home.config, self._home.state]
                        snapshot = Snapshot(root, store, private, keeps_ignored=keeps_ignored)
                        checkpoint = await _take_with_retries(snapshot, store)
                        self._remember(checkpoint, snapshot.left_out)
                        return checkpoint
            except CheckpointError as error:
                failure = error  # raised outside the group, which would wrap it
            finally:
                group.cancel_scope.cancel()
        raise failure

    def _store_for_taking(self, root: Path) -> Store:
        if not root.is_dir():
            raise CheckpointError(f"There is no folder {root} to take a checkpoint of.")
        if root in (self._home.config, self._home.state):
            raise CheckpointError(f"{root} is Perch's own folder, which checkpoints don't cover.")
        try:
            return Store.of(root, self._home.state_folder(self._top.name))
        except PerchError as error:
            raise CheckpointError(str(error)) from error

    async def changes(self, root: Path, before: str, after: str) -> Difference:
        if before == after:
            return Difference()
        store, command = Store.of(root, self._top), ("diff-tree", "-r", "-t", "-z", "--no-renames")
        with self._explain_errors(f"The checkpoints of {root} can't be compared"):
            left_out = await self.left_out(root, before), await self.left_out(root, after)
            output = await store.git.run(*command, before, after)
        return await to_thread.run_sync(_difference, root, output, *left_out)

    async def left_out(self, root: Path, checkpoint: str) -> set[str]:
        """Return the names of what was ignored or too large. Folders end with a slash."""
        if (names := self._left_out.get(checkpoint)) is None:
            with self._explain_errors(f"A checkpoint of {root} can't be read"):
                names = await Store.of(root, self._top).left_out(checkpoint)
        return names

    def _remember(self, checkpoint: str, left_out: set[str]) -> None:
        self._left_out.pop(checkpoint, None)
        self._left_out[checkpoint] = left_out
        if len(self._left_out) > _REMEMBERED:
            del self._left_out[next(iter(self._left_out))]

    async def read_all(self, root: Path, contents: Sequence[FileVersion]) -> list[bytes]:
        if not contents:
            return []
        with self._explain_errors(f"A checkpoint of {root} can't be read"):
            return await Store.of(root, self._top).objects([content.id for content in contents])

    async def copy(self, old: Path, new: Path) -> None:
        """Add the checkpoints of a folder that was renamed to those under its new name."""

        def copy_if_missing(source: str, target: str) -> None:
            if not os.path.lexists(target):
                disk.write_atomically(Path(target), Path(source).read_bytes(), sync=False)

        source, target = (Store.of(root, self._top) for root in (old, new))
        if source.directory.exists():
            folders = source.directory, target.directory
            copy = partial(shutil.copytree, copy_function=copy_if_missing, dirs_exist_ok=True)
            with self._explain_errors(f"The checkpoints of {old} can't be copied"):
                async with target.locked():
                    await to_thread.run_sync(copy, *folders)

    async def forget(self, root: Path) -> None:
        """Delete all the checkpoints of a folder that is gone for good."""
        if (store := Store.of(root, self._top)).directory.exists():
            async with store.locked():
                await to_thread.run_sync(disk.remove, store.directory)

    async def prune(self) -> None:
        """Delete old checkpoints, at most once a day. Errors are ignored."""
        stamp, now = self._top / "pruned", time.time()
        try:
            if stamp.exists() and now - stamp.stat().st_mtime < _DAY_SECONDS:
                return
            stamp.touch()
        except OSError:
            return
        self._left_out.clear()
        for store in map(Store, list(self._top.glob("*.git"))):
            with contextlib.suppress(CheckpointError, OSError):
                async with store.locked():
                    await store.drop_older_than(now - RETENTION_DAYS * _DAY_SECONDS)

    @contextlib.contextmanager
    def _explain_errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except (GitFailed, OSError) as error:
            if _DISK_FULL.search(str(error)):
                why = f"the disk that holds {self._top} is full. Free some space"
            else:
                why = f"{error}. If this goes on, delete {self._top}, which holds all checkpoints"
            raise CheckpointError(f"{what}: {why}.") from error


async def _take_with_retries(snapshot: Snapshot, store: Store) -> str:
    """Take the snapshot. Git fails if a file vanishes or shrinks, or if its index is damaged."""
    for _ in range(_RETRIES):
        try:
            return await snapshot.take()
        except GitFailed as error:
            if _DISK_FULL.search(str(error)):
                raise
    store.clear_caches()
    return await snapshot.take()


def _difference(
    root: Path, output: GitOutput, left_out_before: set[str], left_out_after: set[str]
) -> Difference:
    found, fields = Difference(), output.names
    # A folder that holds only what was left out is in no tree, but it is there.
    held_before, held_after = (
        {folder for name in names for folder in folders_above(name)}
        for names in (left_out_before, left_out_after)
    )
    for header, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, kind = header.removeprefix(":").split()
        before = None if kind == "A" else FileVersion(old_id, int(old_mode, 8))
        after = None if kind == "D" else FileVersion(new_id, int(new_mode, 8))
        is_folder = _FOLDER_MODE in (old_mode, new_mode)
        key = f"{name}/" if is_folder else name
        was_left_out = not before and (is_among(key, left_out_before) or key in held_before)
        is_left_out = not after and (is_among(key, left_out_after) or key in held_after)
        if was_left_out or is_left_out or name.endswith(DUMMY_ENTRY):
            continue
        if not is_folder:
            found.files.append(FileDelta(root / name, before, after))
        elif not (before and after):
            (found.new_folders if after else found.gone_folders).add(root / name)
    return found
