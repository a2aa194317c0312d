"""Works out which differences between two checkpoints are a command's own.

Meanwhile the user may have saved, git may have switched branches, and other chats may have edited.
"""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from anyio import to_thread
from attrs import Factory, define, evolve, frozen

from perch_lsp.agent.changes.moves import find_moves
from perch_lsp.errors import PerchError
from perch_lsp.review.running import CLOCK_LAG_SECONDS
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.review.undoing.files import File, side_of
from perch_lsp.store.journal import JournalEntry, RunningCommand, Side, Uncertainty, kind_of
from perch_lsp.types.changes import ChangeKind
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git.checkpoints import Difference, FileDelta, FileVersion
from perch_lsp.workspace.git.reflog import GitChanges, changed_by_git
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.stored import StoredFiles, stashed_files
from perch_lsp.workspace.text import digest


@frozen
class Found:
    """A change to journal."""

    entry: JournalEntry
    is_listed: bool = True  # it goes into the review
    is_overtaken: bool = False  # the file has been changed again by someone else
    members: list[Path] = Factory(list)  # of a folder that was moved


@frozen
class Meanwhile:
    """What else happened between the checkpoints."""

    journalled: Sequence[JournalEntry]  # oldest first
    renamed: Collection[Path]  # by the user: the old paths and the new
    saves: Mapping[Path, str | None]  # by the editor, each with its text's digest
    new_stashes: Sequence[str]
    dropped_stashes: Sequence[str]
    ignored_gone: Sequence[Path]  # the ignored files and folders that have vanished


@define(eq=False)
class Attribution:
    _command: RunningCommand
    _meanwhile: Meanwhile
    _files: Files
    _contents: Contents
    _background: bool
    _found: list[Found] = Factory(list)
    _nested: dict[Path, bool] = Factory(dict)

    async def find(self, difference: Difference) -> list[Found]:
        """Return the command's changes, in an order in which they could have been made."""
        command, meanwhile = self._command, self._meanwhile
        moves = [entry for entry in meanwhile.journalled if entry.destination]
        moved = {*meanwhile.renamed, *(p for one in moves for p in one.paths)}
        deltas = [
            d for d in difference.files if not moved or moved.isdisjoint((d.path, *d.path.parents))
        ]
        deltas = await self._leave_out_git(deltas, Repository.around(command.root))
        histories: dict[Path, list[JournalEntry]] = {}
        for entry in meanwhile.journalled:
            histories.setdefault(entry.path, []).append(entry)
        own = []
        for delta in deltas:
            history = histories.get(delta.path, [])
            is_shared = bool(history) or delta.path in meanwhile.saves
            if not (is_shared and await self._share(delta, history)):
                own.append(delta)
        return await to_thread.run_sync(self._own, own, difference) + self._found

    def _own(self, deltas: list[FileDelta], difference: Difference) -> list[Found]:
        moves, rest = find_moves(deltas, difference)
        sources = {move.source for move in moves}
        gone = [path for path in self._meanwhile.ignored_gone if sources.isdisjoint(path.parents)]
        earlier = {delta.before.id for delta in difference.files if delta.before}
        found = []
        for move in moves:
            entry = self._entry(FileDelta(move.source, None, None))
            entry = evolve(entry, kind=ChangeKind.MOVE, destination=move.destination)
            found.append(Found(entry, members=move.members))
        for delta in rest:
            reason = None
            if delta.after and delta.after.id not in earlier:
                if _is_older(delta.path, self._command.started):
                    reason = Uncertainty.OLDER_FILE
                elif gone:
                    reason = Uncertainty.IGNORED_GONE
            found += [Found(self._entry(part, reason)) for part in _content_and_mode(delta)]
        return found

    async def _leave_out_git(
        self, deltas: list[FileDelta], repository: Repository | None
    ) -> list[FileDelta]:
        """Take out what git has brought in or put away, and return the other deltas."""
        if repository is None or not deltas:
            return deltas
        command, meanwhile = self._command, self._meanwhile
        by_git = await changed_by_git(repository, command.started, command.git_log_size)
        stashed, popped = dict[Path, str | None](), dict[Path, str | None]()
        for stash in meanwhile.new_stashes:
            stashed |= await stashed_files(repository, stash)
        for stash in meanwhile.dropped_stashes:
            popped |= await stashed_files(repository, stash)
        stored, rest = StoredFiles(by_git.partly), []
        for delta in deltas:
            path = delta.path
            if path in by_git.wholly:
                if not _was_clean(delta, by_git) and stashed.get(path, "") != _id(delta.before):
                    self._add(delta, Uncertainty.GIT_REPLACED_WORK)
            elif path in by_git.partly:
                await self._after_git(delta, by_git, await stored.content(repository, "HEAD", path))
            elif path in popped:
                self._add(delta, Uncertainty.STASH_DROPPED, is_listed=False)
            elif path in stashed and await _is_put_away(delta, stashed[path], stored, repository):
                self._add(delta, None, is_listed=False)
            else:
                rest.append(delta)
        return rest

    async def _after_git(self, delta: FileDelta, by_git: GitChanges, head: bytes | None) -> None:
        """Add the change to a file that git has rewritten, and that differs from the new HEAD."""
        if head is None or delta.before is None or not _was_clean(delta, by_git):
            self._add(delta, Uncertainty.GIT_CHANGED)
        else:
            _, after = await self._load(self._entry(delta))
            self._add_between(delta, File(head, delta.before.mode), after)

    async def _share(self, delta: FileDelta, history: list[JournalEntry]) -> bool:
        """Add the command's share of a file that others wrote too. Return False if it is all."""
        before, after = await self._load(self._entry(delta))
        await self._contents.load(history)
        sides = [(e, e.before) for e in history[:1]] + [(e, e.after) for e in history]
        versions = [self._contents.file(entry, side) for entry, side in sides]
        known = [version and version.data for version in versions]
        saved = self._meanwhile.saves.get(delta.path)
        # The editor may report a save that Perch asked for only after the command has started.
        if saved and saved not in [
            self._digest(delta.path, one) for one in (before, *versions[-1:])
        ]:
            if saved != self._digest(delta.path, after):
                self._add(delta, Uncertainty.USER_SAVED)
            elif not (self._background or history):
                self._add(delta, Uncertainty.USER_SAVED, is_listed=False)
            return True
        if (after and after.data) in known and (saved or (before and before.data) in known):
            return True
        if not history or await self._files.is_in_conflict(delta.path):
            return False
        if not saved and (before and before.data) not in known:
            self._add_between(delta, before, versions[0], is_overtaken=True)
        if (after and after.data) not in known:
            self._add_between(delta, versions[-1], after)
        return True

    async def _load(self, entry: JournalEntry) -> tuple[File | None, File | None]:
        await self._contents.load([entry])
        return self._contents.file(entry, entry.before), self._contents.file(entry, entry.after)

    def _digest(self, path: Path, file: File | None) -> str | None:
        with contextlib.suppress(PerchError):
            return digest(self._files.decode(path, file.data)[0]) if file else None
        return None

    def _add(self, delta: FileDelta, reason: Uncertainty | None, *, is_listed: bool = True) -> None:
        self._found.append(Found(self._entry(delta, reason), is_listed))

    def _add_between(
        self,
        delta: FileDelta,
        before: File | None,
        after: File | None,
        *,
        is_overtaken: bool = False,
    ) -> None:
        """Add a change whose contents the checkpoints don't have."""
        old, new = side_of(before), side_of(after)
        entry = evolve(self._entry(delta), kind=kind_of(old, new), before=old, after=new, root=None)
        reason = Uncertainty.OTHER_CHAT if is_overtaken else None
        self._found.append(Found(evolve(entry, uncertain_reason=reason), True, is_overtaken))

    def _entry(self, delta: FileDelta, reason: Uncertainty | None = None) -> JournalEntry:
        command = self._command
        before, after = (Side(v.id, v.mode) if v else None for v in (delta.before, delta.after))
        return JournalEntry(
            kind_of(before, after),
            delta.path,
            before,
            after,
            root=command.root,
            uncertain_reason=reason,
            started=command.started,
            git_log_size=0 if self._is_nested(delta.path.parent) else command.git_log_size,
        )

    def _is_nested(self, folder: Path) -> bool:
        """Whether the folder is in another repository than the root, with another reflog."""
        if folder not in self._nested:
            is_inside = folder != self._command.root and folder != folder.parent
            self._nested[folder] = is_inside and bool(
                Repository.at(folder) or self._is_nested(folder.parent)
            )
        return self._nested[folder]


def _id(version: FileVersion | None) -> str | None:
    return version.id if version else None


def _was_clean(delta: FileDelta, by_git: GitChanges) -> bool:
    return delta.before is None or delta.before.id == by_git.before.get(delta.path)


async def _is_put_away(
    delta: FileDelta, stashed: str | None, stored: StoredFiles, repository: Repository
) -> bool:
    """Whether a stash has the file's content from before, and the file is now as committed."""
    head = await stored.content(repository, "HEAD", delta.path)
    committed = None if head is None else File(head).blob_id
    return (stashed, committed) == (_id(delta.before), _id(delta.after))


def _content_and_mode(delta: FileDelta) -> list[FileDelta]:
    """Split a change of both in two, since only the content can be shown as lines."""
    before, after = delta.before, delta.after
    if not (before and after) or before.id == after.id or before.mode == after.mode:
        return [delta]
    if not (File(b"", before.mode).is_regular and File(b"", after.mode).is_regular):
        return [delta]
    between = FileVersion(before.id, after.mode)
    return [FileDelta(delta.path, before, between), FileDelta(delta.path, between, after)]


def _is_older(path: Path, moment: float) -> bool:
    try:
        return path.lstat().st_mtime < moment - CLOCK_LAG_SECONDS
    except OSError:
        return False
