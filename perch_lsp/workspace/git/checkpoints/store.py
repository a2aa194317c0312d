"""The private git directory that holds one folder's checkpoints.

A checkpoint is a commit without parents. Its tree holds the covered files, and its message names
what existed but was left out, so that "not covered" is never mistaken for "missing". Its ref's
modification time is when it was last taken.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import AsyncIterator, Collection, Iterator
from pathlib import Path

import anyio
from anyio import to_thread
from filelock import FileLock, Timeout

from perch_lsp.workspace import disk
from perch_lsp.workspace.git.checkpoints import git
from perch_lsp.workspace.git.checkpoints.git import CheckpointError, Git
from perch_lsp.workspace.names import WINDOWS, ignores_case

_POLL_SECONDS = 0.005
_CONFIG = """\
[core]
bare = false
compression = 1
logAllRefUpdates = false
protectNTFS = {windows}
longPaths = true
protectHFS = false
fileMode = {posix}
ignoreCase = {ignore_case}
"""
# Fixed, so that the same files give the same id.
_AUTHORSHIP = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Perch", "EMAIL": "perch", "DATE": "@1000000000 +0000"}.items()
}


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.git = Git(directory, directory, _AUTHORSHIP)  # works if the folder is deleted
        self._refs = directory / "refs/checkpoints"

    @classmethod
    def of(cls, root: Path, top: Path) -> "Store":
        return cls(top / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:24]}.git")

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        lock = FileLock(self.directory.with_suffix(".lock"), thread_local=False)
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                await anyio.sleep(_POLL_SECONDS)  # another process can't set an event
        try:
            self._remove_stale_files()
            yield
        except BaseException:
            self._remove_stale_files()
            raise
        finally:
            lock.release()

    def _remove_stale_files(self) -> None:
        """Remove the lock and the temporary packs that a killed git leaves behind."""
        for path in [self.directory / "index.lock", *self.directory.glob("objects/pack/tmp_*")]:
            with contextlib.suppress(OSError):
                path.unlink()

    def prepare(self, root: Path) -> None:
        if self._refs.is_dir():
            return
        # Where case is ignored, a renamed `Readme` would otherwise count as a second, new file.
        config = _CONFIG.format(windows=WINDOWS, posix=not WINDOWS, ignore_case=ignores_case(root))
        git.create(self.directory, config)
        self._refs.mkdir()

    def clear_caches(self) -> None:
        """Delete the index and other caches, in case they are damaged. The checkpoints stay."""
        for name in ("index", "reviewed", "backdated", "latest"):
            (self.directory / name).unlink(missing_ok=True)
        self.write("HEAD", "ref: refs/heads/unborn\n")

    def read(self, name: str) -> str:
        try:
            return os.fsdecode((self.directory / name).read_bytes())
        except FileNotFoundError:
            return ""

    def write(self, name: str, text: str) -> None:
        if self.read(name) != text:
            temporary = self.directory / "draft"
            temporary.write_bytes(os.fsencode(text))
            disk.replace(temporary, self.directory / name)

    async def commit(self, left_out: Collection[str], *, index_changed: bool) -> str:
        """Commit the index and return the checkpoint's id. Reuse the latest if nothing changed."""
        message = json.dumps(sorted(left_out))
        head = self.read("HEAD").strip()
        if index_changed or self.read("latest") != f"{head} {message}":
            tree = (await self.git.run("write-tree")).line
            head = (await self.git.run("commit-tree", tree, stdin=message.encode())).line
        await to_thread.run_sync(self._write_refs, head, message)
        return head

    def _write_refs(self, checkpoint: str, message: str) -> None:
        self.write(f"refs/checkpoints/{checkpoint}", f"{checkpoint}\n")
        os.utime(self._refs / checkpoint)
        self.write("HEAD", f"{checkpoint}\n")
        self.write("latest", f"{checkpoint} {message}")

    async def objects(self, ids: Collection[str]) -> list[bytes]:
        if not self._refs.is_dir() or not all(re.fullmatch("[0-9a-f]{40}", one) for one in ids):
            raise _pruned_error()
        stdin = "".join(f"{one}\n" for one in ids).encode()
        output = await self.git.run("cat-file", "--batch", stdin=stdin)
        return await to_thread.run_sync(list, _parse_batch(output.out))

    async def left_out(self, checkpoint: str) -> set[str]:
        (commit,) = await self.objects([checkpoint])
        return set(json.loads(commit.partition(b"\n\n")[2]))

    async def drop_older_than(self, moment: float) -> None:
        dropped, kept = await to_thread.run_sync(self._drop_refs, moment)
        if not kept:
            await to_thread.run_sync(disk.remove, self.directory)
        elif dropped:
            # `--window=0` skips delta compression, so this costs little more than a copy.
            await self.git.run("repack", "-a", "-d", "-q", "-n", "--window=0")
            await self.git.run("prune", "--expire=now")

    def _drop_refs(self, moment: float) -> tuple[int, int]:
        refs = list(self._refs.glob("*"))
        old = [ref for ref in refs if ref.stat().st_mtime < moment]
        for ref in old:
            ref.unlink()
        return len(old), len(refs) - len(old)


def _parse_batch(batch: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(batch):
        end = batch.index(b"\n", start)
        size = batch[start:end].rpartition(b" ")[2]
        if not size.isdigit():
            raise _pruned_error()
        start = end + 1 + int(size) + 1
        yield batch[end + 1 : start - 1]


def _pruned_error() -> CheckpointError:
    return CheckpointError(
        "That checkpoint is no longer kept, as old ones are pruned, "
        "so its files can't be brought back."
    )


def folders_above(name: str) -> Iterator[str]:
    """Yield a name's parent folders: `a/` and `a/b/` for `a/b/c`."""
    end = 0
    while end := name.find("/", end, -1) + 1:
        yield name[:end]


def is_among(name: str, names: Collection[str]) -> bool:
    """Whether `names` holds this name or one of its parent folders."""
    return name in names or any(folder in names for folder in folders_above(name))
