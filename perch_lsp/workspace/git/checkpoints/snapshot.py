"""Bringing a store's index up to date with the disk.

`git status` says what differs, so a folder in which nothing has changed costs that one process.
Names are relative to the root, and a folder's ends with a slash.
"""

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from anyio import from_thread, to_thread
from attrs import define, field

from perch_lsp.workspace.disk import MAX_FILE_BYTES, version, version_of
from perch_lsp.workspace.git.checkpoints import excludes
from perch_lsp.workspace.git.checkpoints.git import CheckpointError, Git, GitFailed, Printed, listed
from perch_lsp.workspace.git.checkpoints.store import Store, folders_above, is_among
from perch_lsp.workspace.git.repository import Repository

MAX_NEW_FILES = 300_000
MAX_NEW_BYTES = 2_000_000_000
# Git looks inside a nested repository only if the index has an entry there, so each gets this one.
FOOTHOLD = ".perch-checkpoint-foothold"

_BATCH_FILES = 5_000
_WORTH_A_PACK = 200  # files
_STATUS = ("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")
_UNREADABLE = re.compile(r"could not open directory '(.+?)/?': ")


@define
class _Status:
    changed: list[str] = field(factory=list)
    indexed: set[str] = field(factory=set)  # those of the changed files that are not new
    deleted: list[str] = field(factory=list)
    ignored: set[str] = field(factory=set)
    uncommitted: bool = False  # the index is ahead of the latest checkpoint


@define
class _Work:
    add: list[str] = field(factory=list)
    remove: list[str] = field(factory=list)
    repositories: set[str] = field(factory=set)
    skipped: set[str] = field(factory=set)
    absent: set[str] = field(factory=set)
    backdated: list[str] = field(factory=list)


class Snapshot:
    """Made while the store is locked."""

    def __init__(self, root: Path, store: Store, private: Sequence[Path]) -> None:
        self._root, self._store = root, store
        self._git = Git(store.directory, root)
        inside = (folder for folder in private if root in folder.parents)
        self._private = {f"{folder.relative_to(root).as_posix()}/" for folder in inside}
        self._excludes = ("-c", f"core.excludesFile={store.directory / 'excludes'}")
        self._entered: set[str] = set()
        self.progress = "looking for changes"

    async def take(self) -> str:
        self._entered.clear()
        patterns = await to_thread.run_sync(self._prepare)
        status = await self._status()
        rules, reviewed = await to_thread.run_sync(self._fingerprints, patterns, status)
        last = self._store.read("reviewed").split()
        rules_changed = rules not in last or any(
            map(_is_ignore_file, status.changed + status.deleted)
        )
        if rules_changed and await self._drop_ignored():
            status = await self._status()
        if rules_changed or reviewed not in last:
            status.changed += await self._tracked_among(status.ignored)
        work = await to_thread.run_sync(self._sort, status)
        while work.repositories - self._entered:
            await self._remove(work.remove)
            await self._enter(work.repositories)
            status = await self._status()
            status.changed += await self._tracked_among(status.ignored)
            work = await to_thread.run_sync(self._sort, status)
        await self._remove(work.remove)
        await self._add(work.add)
        ignored = status.ignored
        if ignored and any(is_among(name, ignored) for name in work.add):
            ignored = (await self._status()).ignored  # their folders are now left out only in part
        left_out = ignored | work.skipped | self._private
        changed = bool(status.uncommitted or work.add or work.remove)
        checkpoint = await self._store.commit(left_out, index_changed=changed)
        # Git won't say when a tracked but ignored file returns or shrinks, so look again next time.
        settled = not any(is_among(name, ignored) for name in work.skipped | work.absent)
        self._store.write("backdated", "\0".join(work.backdated))
        self._store.write("reviewed", f"{rules} {reviewed}" if settled else rules)
        return checkpoint

    def _prepare(self) -> str:
        self._store.prepare(self._root)
        lines = excludes.inherited(self._root, Repository.around(self._root))
        lines += ["/" + re.sub(r"[\\*?\[]", r"\\\g<0>", name) for name in sorted(self._private)]
        patterns = "".join(f"{line}\n" for line in lines)
        self._store.write("excludes", patterns)
        return patterns

    async def _status(self) -> _Status:
        return await to_thread.run_sync(_parse, await self._git.run(*self._excludes, *_STATUS))

    def _fingerprints(self, patterns: str, status: _Status) -> tuple[str, str]:
        """Of the ignore rules that git doesn't watch, and of what decides which are overruled."""
        ignored = sorted(status.ignored)
        unwatched = [version_of(self._root / name) for name in ignored if _is_ignore_file(name)]
        indexes = [version_of(found.index) for found in self._repositories_over(ignored)]
        return _digest(patterns, unwatched), _digest(ignored, indexes)

    def _repositories_over(self, names: Collection[str]) -> list[Repository]:
        if not names:
            return []
        folders = sorted({folder for name in names for folder in folders_above(name)})
        tops = (f for f in folders if os.path.lexists(f"{self._root}/{f}.git"))
        nested = (Repository.at(self._root / top) for top in tops)
        return list(filter(None, [Repository.around(self._root), *nested]))

    async def _tracked_among(self, names: Collection[str]) -> list[str]:
        """The files with those names, or in those folders, that the user's repositories track."""

        def select(printed: Printed, top: Path) -> list[str]:
            if top.is_relative_to(self._root):
                prefix = "".join(f"{part}/" for part in top.relative_to(self._root).parts)
                tracked = [prefix + name for name in printed.names]
            else:
                prefix = f"{self._root.relative_to(top).as_posix()}/"
                tracked = [n.removeprefix(prefix) for n in printed.names if n.startswith(prefix)]
            return [name for name in tracked if is_among(name, names) or f"{name}/" in names]

        found: list[str] = []
        for repository in await to_thread.run_sync(self._repositories_over, names):
            try:
                printed = await Git(repository.directory, repository.top).run("ls-files", "-z")
            except GitFailed:
                continue  # a damaged repository is no reason to go without a checkpoint
            found += await to_thread.run_sync(select, printed, repository.top)
        return found

    async def _drop_ignored(self) -> bool:
        """Git goes on following a file that has become ignored, so take those out."""
        listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        ignored = set((await self._git.run(*self._excludes, *listing)).names)
        ignored.difference_update(await self._tracked_among(ignored))
        await self._remove(ignored)
        return bool(ignored)

    def _sort(self, status: _Status) -> _Work:
        work = _Work(remove=list(status.deleted))
        # Git calls a file that a repository has replaced deleted, and says no more.
        work.repositories = {n for n in status.deleted if os.path.lexists(f"{self._root}/{n}/.git")}
        self._recheck_backdated(status, work)
        size = 0
        for name in status.changed:
            from_thread.check_cancelled()
            if self._private and is_among(name, self._private):
                continue
            path = f"{self._root}/{name}"
            try:
                found = os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                work.remove += status.indexed & {name}
                work.absent.add(name)
                continue
            except OSError:
                found = None
            if found and stat.S_ISDIR(found.st_mode):
                work.remove += status.indexed & {name}  # it was a file
                work.repositories.add(name.removesuffix("/"))
            elif found and _can_be_kept(path, found) and not self._is_behind_link(name, status):
                work.add.append(name)
                size += found.st_size
                if _is_backdated(found):
                    work.backdated.append(f"{version(found)}\t{name}")
            else:
                work.remove += status.indexed & {name}
                work.skipped.add(name)
            if len(work.add) > MAX_NEW_FILES or size > MAX_NEW_BYTES:
                raise CheckpointError(
                    f"{self._root} is too large for a checkpoint: it has over {MAX_NEW_FILES:,} "
                    f"new files or {MAX_NEW_BYTES:,} new bytes. Open a smaller folder, or name "
                    "the bulk in a .gitignore."
                )
        return work

    def _recheck_backdated(self, status: _Status, work: _Work) -> None:
        for record in filter(None, self._store.read("backdated").split("\0")):
            recorded, _, name = record.partition("\t")
            with contextlib.suppress(OSError):
                found = os.lstat(f"{self._root}/{name}")
                if str(version(found)) != recorded:
                    work.remove.append(name)  # or git would trust its entry, and not read the file
                    status.changed.append(name)
                elif _is_backdated(found):
                    work.backdated.append(record)

    def _is_behind_link(self, name: str, status: _Status) -> bool:
        """Git refuses such a name. It never lists one itself, but the user's index may."""
        return is_among(name, status.ignored) and any(
            os.path.islink(self._root / folder) for folder in folders_above(name)
        )

    async def _enter(self, repositories: Collection[str]) -> None:
        empty = (await self._git.run("hash-object", "-w", "--stdin")).line
        entries = listed(f"100644 {empty}\t{folder}/{FOOTHOLD}" for folder in repositories)
        await self._git.run("update-index", "-z", "--index-info", feed=entries)
        self._entered.update(repositories)

    async def _remove(self, names: Collection[str]) -> None:
        if names:
            await self._git.run(
                "update-index", "-z", "--force-remove", "--stdin", feed=listed(names)
            )

    async def _add(self, names: Sequence[str]) -> None:
        """In batches, so that a first checkpoint that is cancelled keeps most of its work."""
        in_packs = len(names) >= _WORTH_A_PACK and await self._packs_in_bulk()
        command = ["-c", "core.bigFileThreshold=1"] if in_packs else []
        command += ["update-index", "-z", "--add", "--remove", "--replace", "--stdin"]
        for start in range(0, len(names), _BATCH_FILES):
            self.progress = f"{start:,} of {len(names):,} files"
            await self._git.run(*command, feed=listed(names[start : start + _BATCH_FILES]))

    async def _packs_in_bulk(self) -> bool:
        """One pack is far quicker to write than a file each, but an old git makes a pack each."""
        numbers = re.findall(r"\d+", (await self._git.run("version")).line)
        return [int(number) for number in numbers[:2]] >= [2, 38]


def _parse(printed: Printed) -> _Status:
    status = _Status()
    status.ignored = {f"{name}/" for name in _UNREADABLE.findall(os.fsdecode(printed.warnings))}
    for entry in printed.names:
        in_index, on_disk, name = entry[0], entry[1], entry[3:]
        status.uncommitted |= in_index not in " ?!"
        if on_disk == "!":
            status.ignored.add(name)
        elif on_disk == "D":
            if not name.endswith(FOOTHOLD):
                status.deleted.append(name)
        elif on_disk != " ":
            status.changed.append(name)
            if on_disk != "?":
                status.indexed.add(name)
    return status


def _can_be_kept(path: str, found: os.stat_result) -> bool:
    if stat.S_ISREG(found.st_mode):
        return found.st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK)
    return stat.S_ISLNK(found.st_mode)


def _is_backdated(found: os.stat_result) -> bool:
    """Just written, but with an old time, as by `cp -p`. Git, which counts in seconds and rereads
    only files with a recent time, would miss another such write in this second."""
    return int(found.st_mtime) < int(found.st_ctime) > time.time() - 2


def _is_ignore_file(name: str) -> bool:
    return name.rpartition("/")[2] == ".gitignore"


def _digest(*parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
