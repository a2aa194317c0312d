"""Updates a store's index to match the disk, and commits it as a checkpoint.

`git status` finds what differs, so an unchanged folder costs only that one process.
Names are relative to the root, and folder names end with a slash.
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

from perch_lsp.errors import PerchError
from perch_lsp.workspace.disk import MAX_FILE_BYTES, version, version_of
from perch_lsp.workspace.git.checkpoints import excludes
from perch_lsp.workspace.git.checkpoints.git import CheckpointError, Git, GitFailed, GitOutput
from perch_lsp.workspace.git.checkpoints.store import Store, folders_above, is_among
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.ignored import worth_covering
from perch_lsp.workspace.git.repository import Repository

MAX_NEW_FILES = 300_000
MAX_NEW_BYTES = 2_000_000_000
# Git looks inside a nested repository only if the index has an entry there, so each gets this one.
DUMMY_ENTRY = ".perch-checkpoint-foothold"

_MAX_IGNORED_FILES, _MAX_IGNORED_BYTES = 10_000, 250_000_000  # to add at once
_BATCH_FILES = 5_000
_MIN_FILES_FOR_PACK = 200
_STATUS = ("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")
_UNREADABLE = re.compile(r"could not open directory '(.+?)/?': ")


@define
class _Status:
    changed: list[str] = field(factory=list)
    indexed: set[str] = field(factory=set)  # the changed files that are not new
    deleted: list[str] = field(factory=list)
    ignored: set[str] = field(factory=set)
    uncommitted: bool = False  # the index is ahead of the latest checkpoint


@define
class _IndexUpdate:
    add: list[str] = field(factory=list)
    remove: list[str] = field(factory=list)
    repositories: set[str] = field(factory=set)
    skipped: set[str] = field(factory=set)
    absent: set[str] = field(factory=set)
    backdated: list[str] = field(factory=list)


class Snapshot:
    """Takes one checkpoint of `root`. The caller holds the store's lock."""

    def __init__(
        self, root: Path, store: Store, private: Sequence[Path], *, keeps_ignored: bool
    ) -> None:
        self._root, self._store, self._keeps_ignored = root, store, keeps_ignored
        self._git = Git(store.directory, root)
        inside = (folder for folder in private if root in folder.parents)
        self._private = {f"{folder.relative_to(root).as_posix()}/" for folder in inside}
        self._excludes = ("-c", f"core.excludesFile={store.directory / 'excludes'}")
        self._nested_done: set[str] = set()
        self.progress = "looking for changes"
        self.left_out: set[str] = set()

    async def take(self) -> str:
        self._nested_done.clear()
        patterns = await to_thread.run_sync(self._prepare)
        status = await self._status()
        rules, reviewed = await to_thread.run_sync(self._fingerprints, patterns, status)
        # The last run's fingerprints. If they still match, the slow checks below are skipped.
        last = self._store.read("reviewed").split()
        edited = status.changed + status.deleted
        rules_changed = rules not in last or any(map(_is_ignore_file, edited))
        if rules_changed and self._keeps_ignored:
            rules = "unapplied"  # so the next checkpoint drops them
        elif rules_changed and await self._drop_ignored():
            status = await self._status()
        if rules_changed or reviewed not in last:
            status.changed += await self._tracked_among(status.ignored)
        update = await to_thread.run_sync(self._plan_update, status)
        while update.repositories - self._nested_done:
            await self._remove(update.remove)
            await self._add_dummy_entries(update.repositories)
            status = await self._status()
            status.changed += await self._tracked_among(status.ignored)
            update = await to_thread.run_sync(self._plan_update, status)
        await self._remove(update.remove)
        await self._add(update.add)
        ignored = status.ignored
        if ignored and any(is_among(name, ignored) for name in update.add):
            ignored = (await self._status()).ignored  # those folders are now only partly ignored
        ignored = {name for name in ignored if not _is_empty_folder(self._root, name)}
        self.left_out = ignored | update.skipped | self._private
        changed = bool(status.uncommitted or update.add or update.remove)
        checkpoint = await self._store.commit(self.left_out, index_changed=changed)
        # Git won't report a tracked but ignored file that reappears or shrinks: recheck next time.
        settled = not any(is_among(name, ignored) for name in update.skipped | update.absent)
        self._store.write("backdated", "\0".join(update.backdated))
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
        output = await self._git.run(*self._excludes, *_STATUS)
        return await to_thread.run_sync(_parse_status, output)

    def _fingerprints(self, patterns: str, status: _Status) -> tuple[str, str]:
        """Hash the ignore rules that git doesn't watch, and what decides the tracked exceptions."""
        ignored = sorted(status.ignored)
        unwatched = [version_of(self._root / name) for name in ignored if _is_ignore_file(name)]
        indexes = [version_of(found.index) for found in self._repositories_containing(ignored)]
        return _digest(patterns, unwatched), _digest(ignored, indexes)

    def _repositories_containing(self, names: Collection[str]) -> list[Repository]:
        if not names:
            return []
        folders = sorted({folder for name in names for folder in folders_above(name)})
        tops = (f for f in folders if os.path.lexists(f"{self._root}/{f}.git"))
        nested = (Repository.at(self._root / top) for top in tops)
        return list(filter(None, [Repository.around(self._root), *nested]))

    async def _tracked_among(self, names: Collection[str]) -> list[str]:
        """Return the files at or under `names` that the user's repositories track."""

        def select(output: GitOutput, top: Path) -> list[str]:
            if top.is_relative_to(self._root):
                prefix = "".join(f"{part}/" for part in top.relative_to(self._root).parts)
                tracked = [prefix + name for name in output.names]
            else:
                prefix = f"{self._root.relative_to(top).as_posix()}/"
                tracked = [n.removeprefix(prefix) for n in output.names if n.startswith(prefix)]
            return [name for name in tracked if is_among(name, names) or f"{name}/" in names]

        found: list[str] = []
        for repository in await to_thread.run_sync(self._repositories_containing, names):
            try:
                output = await Git(repository.directory, repository.top).run("ls-files", "-z")
            except GitFailed:
                continue  # a damaged repository is no reason to go without a checkpoint
            found += await to_thread.run_sync(select, output, repository.top)
        return found

    async def _drop_ignored(self) -> bool:
        """Remove newly ignored files from the index, and return whether there were any."""
        listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        ignored = set((await self._git.run(*self._excludes, *listing)).names)
        ignored.difference_update(await self._tracked_among(ignored))
        await self._remove(ignored)
        return bool(ignored)

    def _plan_update(self, status: _Status) -> _IndexUpdate:
        update = _IndexUpdate(remove=list(status.deleted))
        # If a nested repository has replaced a file, git reports only the file's deletion.
        nested = (name for name in status.deleted if os.path.lexists(f"{self._root}/{name}/.git"))
        update.repositories = set(nested)
        self._recheck_backdated(status, update)
        size = 0
        for name in dict.fromkeys([*status.changed, *self._worth_covering(status.ignored)]):
            from_thread.check_cancelled()
            if self._private and is_among(name, self._private):
                continue
            path = f"{self._root}/{name}"
            try:
                found = os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                update.remove += status.indexed & {name}
                update.absent.add(name)
                continue
            except OSError:
                found = None
            if found and stat.S_ISDIR(found.st_mode):
                update.remove += status.indexed & {name}  # it was a file
                update.repositories.add(name.removesuffix("/"))
            elif found and _can_be_stored(path, found) and not self._is_behind_link(name, status):
                update.add.append(name)
                size += found.st_size
                if _is_backdated(found):
                    update.backdated.append(f"{version(found)}\t{name}")
            else:
                update.remove += status.indexed & {name}
                update.skipped.add(name)
            if len(update.add) > MAX_NEW_FILES or size > MAX_NEW_BYTES:
                raise CheckpointError(
                    f"{self._root} is too large for a checkpoint: it has over {MAX_NEW_FILES:,} "
                    f"new files or {MAX_NEW_BYTES:,} new bytes. Open a smaller folder, or name "
                    "the bulk in a .gitignore."
                )
        return update

    def _worth_covering(self, ignored: Collection[str]) -> list[str]:
        """Return the ignored files that people may care about, unless .perchignore hides them."""
        found, hidden = dict[str, int](), IgnoreFiles.perch(self._root)
        for name in sorted(set(ignored) - self._private):
            from_thread.check_cancelled()
            found |= worth_covering(self._root, name)
        if len(found) > _MAX_IGNORED_FILES or sum(found.values()) > _MAX_IGNORED_BYTES:
            return []
        try:
            return [name for name in found if not hidden.ignores(self._root / name)]
        except PerchError as error:
            raise CheckpointError(str(error)) from error

    def _recheck_backdated(self, status: _Status, update: _IndexUpdate) -> None:
        for record in filter(None, self._store.read("backdated").split("\0")):
            recorded, _, name = record.partition("\t")
            with contextlib.suppress(OSError):
                found = os.lstat(f"{self._root}/{name}")
                if str(version(found)) != recorded:
                    update.remove.append(name)  # or git would trust its entry and skip the file
                    status.changed.append(name)
                elif _is_backdated(found):
                    update.backdated.append(record)

    def _is_behind_link(self, name: str, status: _Status) -> bool:
        """Whether a parent is a link. Git refuses such a name, but the user's index may list it."""
        parents = (self._root / folder for folder in folders_above(name))
        return is_among(name, status.ignored) and any(map(os.path.islink, parents))

    async def _add_dummy_entries(self, repositories: Collection[str]) -> None:
        empty = (await self._git.run("hash-object", "-w", "--stdin")).line
        entries = [f"100644 {empty}\t{folder}/{DUMMY_ENTRY}" for folder in repositories]
        await self._git.run("update-index", "-z", "--index-info", stdin=_nul_terminated(entries))
        self._nested_done.update(repositories)

    async def _remove(self, names: Collection[str]) -> None:
        if names:
            command = ("update-index", "-z", "--force-remove", "--stdin")
            await self._git.run(*command, stdin=_nul_terminated(names))

    async def _add(self, names: Sequence[str]) -> None:
        """Add files to the index in batches, so a cancelled checkpoint keeps most of its work."""
        # One pack is far faster to write than an object file for each.
        in_packs = len(names) >= _MIN_FILES_FOR_PACK and await self._packs_in_bulk()
        command = ["-c", "core.bigFileThreshold=1"] if in_packs else []
        command += ["update-index", "-z", "--add", "--remove", "--replace", "--stdin"]
        for start in range(0, len(names), _BATCH_FILES):
            self.progress = f"{start:,} of {len(names):,} files"
            batch = names[start : start + _BATCH_FILES]
            await self._git.run(*command, stdin=_nul_terminated(batch))

    async def _packs_in_bulk(self) -> bool:
        """Whether git can put all new files in one pack. Before 2.38 it makes a pack for each."""
        numbers = re.findall(r"\d+", (await self._git.run("version")).line)
        return [int(number) for number in numbers[:2]] >= [2, 38]


def _parse_status(output: GitOutput) -> _Status:
    status = _Status()
    status.ignored = {f"{name}/" for name in _UNREADABLE.findall(os.fsdecode(output.warnings))}
    for entry in output.names:
        in_index, on_disk, name = entry[0], entry[1], entry[3:]
        status.uncommitted |= in_index not in " ?!"
        if on_disk == "!":
            status.ignored.add(name)
        elif on_disk == "D":
            if not name.endswith(DUMMY_ENTRY):
                status.deleted.append(name)
        elif on_disk != " ":
            status.changed.append(name)
            if on_disk != "?":
                status.indexed.add(name)
    return status


def _can_be_stored(path: str, found: os.stat_result) -> bool:
    if stat.S_ISREG(found.st_mode):
        return found.st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK)
    return stat.S_ISLNK(found.st_mode)


def _is_empty_folder(root: Path, name: str) -> bool:
    with contextlib.suppress(OSError):
        if name.endswith("/"):
            with os.scandir(root / name) as entries:
                return next(entries, None) is None
    return False


def _is_backdated(found: os.stat_result) -> bool:
    """Whether the file was just written but has an old modification time, as after `cp -p`.

    Git counts in seconds and rereads only recent files, so it would miss another within a second.
    """
    return int(found.st_mtime) < int(found.st_ctime) > time.time() - 2


def _nul_terminated(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


def _is_ignore_file(name: str) -> bool:
    return name.rpartition("/")[2] == ".gitignore"


def _digest(*parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
