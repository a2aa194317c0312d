"""Keeps the pending changes in step with the files, the database and the editor."""

import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from pathlib import Path

from attrs import Factory, define, field

from perch_lsp.errors import PerchError
from perch_lsp.review.describing import Describer
from perch_lsp.review.mark import Mark
from perch_lsp.review.marks import Marks
from perch_lsp.review.operation import Operation, PathRename
from perch_lsp.review.persistence import StoredStates
from perch_lsp.review.running import CommandRun, RunningCommands, changed_on_disk
from perch_lsp.review.state import TrackedFile
from perch_lsp.review.undoing.tree import Move
from perch_lsp.store.reviews import Correction, Kind, ReviewStore
from perch_lsp.types.changes import ChangeKind, Document
from perch_lsp.types.pending import PendingFile
from perch_lsp.workspace.disk import version_of
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git import reflog
from perch_lsp.workspace.git.stored import StoredFiles
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.secrets import may_be_secret
from perch_lsp.workspace.text import digest, printable

_RETENTION_SECONDS = 30 * 24 * 3600  # how long undone and set-aside marks are kept


@define(eq=False)
class Tracker:
    """Tracks the pending changes of one workspace. A path's state changes only under its lock."""

    files: Files
    _store: ReviewStore
    _folders: list[Path]
    _on_change: Callable[[PendingFile], None]
    states: StoredStates = field(init=False)
    running: RunningCommands = Factory(RunningCommands)
    published: dict[Path, PendingFile] = Factory(dict)  # each file with hunks, as last described
    typed: set[Path] = Factory(set)  # reported by the editor, and not followed yet
    _fingerprints: dict[Path, object] = Factory(dict)
    _foreign: set[Path] = Factory(set)  # stored by another process, and not yet checked here
    _altered: set[Path] = Factory(set)
    _has_loaded: bool = False

    def __attrs_post_init__(self) -> None:
        self.states = StoredStates(self._store, self._folders, self.files.is_locked)

    @property
    def tracked(self) -> dict[Path, TrackedFile]:
        return self.states.tracked

    @property
    def roots(self) -> Roots:
        return Roots([Root(folder) for folder in self._folders])

    async def flush(self) -> None:
        await self.states.flush()

    async def refresh(self, ended: CommandRun | None = None) -> None:
        """Load what other processes stored, update every tracked file, and store the result.

        Changes on the disk that are still unexplained are put down to the `ended` command.
        """
        await self._load(None)
        self._has_loaded = True
        sizes = {
            folder: reflog.log_size_at(folder) for folder in {path.parent for path in self.tracked}
        }
        known = self._fingerprints
        paths = [p for p in self.tracked if known.get(p) != self._fingerprint(p, sizes[p.parent])]
        if paths:
            self.running.note(await self._store.running_commands())
            await self._load(None)  # a command that ended just now has stored its changes
            git = StoredFiles(paths)
            for path in paths:
                async with self.files.lock(path):
                    await self._follow(path, git, ended=ended)
        await self.flush()

    async def follow_typing(self) -> None:
        """Update the files that the editor has reported as touched."""
        while self.typed:
            if self._is_behind(path := self.typed.pop()):
                async with self.files.lock(path):
                    await self._follow(path, StoredFiles())

    @contextlib.asynccontextmanager
    async def locked(self, paths: Collection[Path], *, follow: bool = True) -> AsyncIterator[None]:
        """Lock these paths and load their states, so that no other process's change is lost."""
        async with self.files.lock(*paths):
            await self._load(paths)
            self.states.exclusive.update(paths)
            try:
                if follow:
                    await self.follow_locked(paths)
                yield
            finally:
                try:
                    await self.flush()
                finally:
                    self.states.exclusive.difference_update(paths)

    async def follow_locked(self, paths: Collection[Path]) -> None:
        """Update these locked files now. Changed hunks count as the user's corrections."""
        git = StoredFiles(paths)
        for path in filter(self._is_behind, paths):
            await self._follow(path, git, may_wait=False)

    async def follow_written(self, *, by_user: bool = False) -> None:
        """Update the files that are locked or altered, after Perch has written to them."""
        altered, self._altered = self._altered, set()
        paths = [*altered, *filter(self._is_behind, self.states.exclusive - altered)]
        git = StoredFiles(paths)
        for path in paths:
            await self._follow(path, git, by_user=by_user, may_wait=False)
        self.states.dirty |= altered

    def alter(self, *paths: Path) -> None:
        """Note that these paths' states have been changed, for `follow_written`."""
        self._altered.update(paths)

    async def _load(self, locked: Collection[Path] | None) -> None:
        loaded, busy = await self.states.load(locked)
        for path in loaded:
            self._fingerprints.pop(path, None)
            if path not in self.tracked:
                self.publish(path, changed=False)
            elif self._has_loaded or self.tracked[path].unsaved:
                self._foreign.add(path)
        for path in busy:
            async with self.files.lock(path):
                await self._load([path])

    def _is_behind(self, path: Path) -> bool:
        return path in self.tracked and self._fingerprints.get(path) != self._fingerprint(path)

    def _fingerprint(self, path: Path, logged: int | None = None) -> object:
        buffer = self.files.documents.buffers().get(path)
        logged = reflog.log_size_at(path.parent) if logged is None else logged
        on_disk = version_of(path) or os.path.islink(path)
        return buffer and (buffer.version, hash(buffer.text)), on_disk, logged

    async def _follow(
        self,
        path: Path,
        git: StoredFiles,
        *,
        by_user: bool = True,
        may_wait: bool = True,
        ended: CommandRun | None = None,
    ) -> None:
        state = self.tracked.get(path)
        if state is None:
            return
        fingerprint, document = self._fingerprint(path), None
        with contextlib.suppress(PerchError, OSError):  # a folder, or no longer text
            document = await self.files.read(path)
        changed_since = self._change_detector(path, document)
        document = document and state.as_marked(document)
        if may_wait and path in self.published and changed_since(self.running.own_since()):
            return  # the command's recording will tell whose change it is
        by_ended = changed_since(ended.since if ended else None)
        is_unexplained = changed_since(self.running.own_since()) or (
            not by_ended and changed_since(self.running.any_since(path))
        )
        is_ours_to_store = path not in self._foreign and not is_unexplained
        before = _signature(state)
        discarded = document is None or (state.unsaved and not document.in_editor)
        absorbs = by_ended and ended is not None and not ended.background
        # A commit by one of Perch's commands doesn't say that the user has seen the hunks.
        by_perch = any(not run.background for run in self.running.own)
        await state.follow(
            path, document, self.files, git, absorbs=absorbs, accepts_commits=not by_perch
        )
        self.detect_corrections(path, by_user and is_ours_to_store and not by_ended, discarded)
        self._fingerprints[path] = fingerprint
        is_old = time.time() - state.touched > _RETENTION_SECONDS
        if is_old and not (state.marks or state.operations_in_effect(path)):
            self.tracked[path] = TrackedFile()
        self._foreign.discard(path)
        self.publish(path, changed=is_ours_to_store and _signature(state) != before)

    def _change_detector(
        self, path: Path, document: Document | None
    ) -> Callable[[float | None], bool]:
        """Return a test for whether a program, and not the editor, changed the file since then."""

        def changed_since(moment: float | None) -> bool:
            if moment is None or (document and document.unsaved):
                return False
            saved = self.files.documents.saved_since(moment).get(path)
            if document and saved == digest(document.text):
                return False
            return changed_on_disk(path, moment)

        return changed_since

    def detect_corrections(self, path: Path, by_user: bool, discarded: bool = False) -> None:
        """Record a correction for each mark whose lines differ from those last reported."""
        text = self.tracked[path].text
        for mark in text.marks:
            now = text.now(mark)
            if now != (mark.new if mark.reported is None else mark.reported):
                undone: Kind = "discarded" if discarded else "rejected"
                changed: Kind = undone if now == mark.old else "rewritten"
                if by_user:
                    self.add_correction(path, mark, "restored" if now == mark.new else changed, now)
                mark.reported = now

    def add_correction(
        self, path: Path, mark: Mark, kind: Kind, now: list[str], feedback: str | None = None
    ) -> None:
        is_private = mark.is_private or may_be_secret(path.name)  # a model reads corrections
        sides = [[], [], []] if is_private else [mark.old, mark.new, now]
        old, new, current = (printable("".join(lines)) for lines in sides)
        who, where = (mark.id, mark.chat_id, mark.turn_id), (self.roots.show(path), mark.start + 1)
        self.queue_correction(Correction(*who, kind, *where, old, new, current, feedback))

    def add_operation_correction(
        self, path: Path, operation: Operation, kind: Kind, feedback: str | None = None
    ) -> None:
        what = "creation" if operation.kind is ChangeKind.COPY else operation.kind.value
        who, where = (operation.id, operation.chat_id, operation.turn_id), self.roots.show(path)
        self.queue_correction(Correction(*who, kind, where, new=what, feedback=feedback))

    def queue_correction(self, correction: Correction) -> None:
        self.states.queue_correction(correction)

    def state_of(self, path: Path) -> TrackedFile:
        """Return the path's state, starting one if it has none."""
        if path not in self.tracked:
            self.tracked[path] = TrackedFile(git_log_size=reflog.log_size_at(path.parent))
        return self.tracked[path]

    def publish(self, path: Path, *, changed: bool = True) -> None:
        """Send a file's state to the editor and queue it for `flush`. An empty one is dropped."""
        if path in self.tracked and self.tracked[path].is_empty:
            del self.tracked[path]
            self._fingerprints.pop(path, None)
            changed = True
        if changed:
            self.states.dirty.add(path)
        file, last = self._describe(path), self.published.pop(path, None)
        if file.hunks:
            self.published[path] = file
        if file != last and (file.hunks or last):
            self._on_change(file)

    def _describe(self, path: Path) -> PendingFile:
        documents, state = self.files.documents, self.tracked.get(path) or TrackedFile()
        buffer = documents.buffers().get(path)
        version = buffer.version if buffer else None
        # If the user has typed since the last update, the ranges belong to the earlier version.
        is_behind = buffer and "".join(state.text.lines) not in (buffer.text, "")
        if is_behind and path in self.typed and path in self.published:
            version = self.published[path].version
        describer = Describer(self.roots.show, self.states.titles)
        return describer.file(path, state, documents.uri(path), version)

    def under(self, path: Path) -> list[Path]:
        """Return the tracked paths that are `path` or lie in it."""
        prefix = os.path.join(path, "")
        return [other for other in self.tracked if other == path or str(other).startswith(prefix)]

    def around(self, paths: Collection[Path]) -> set[Path]:
        """Return these paths, and the tracked paths that lie in any of them."""
        named = set(paths)
        folders = {path.parent for path in self.tracked}
        inside = {f for f in folders if f in named or not named.isdisjoint(f.parents)}
        return named | {path for path in self.tracked if inside and path.parent in inside}

    def moved(self, source: Path, destination: Path, *, is_folder: bool) -> None:
        """Move the hunks of a file, or of the files in a folder."""
        for old in self.under(source) if is_folder else self.tracked.keys() & {source}:
            self.move_hunks(old, destination / old.relative_to(source))

    def move_hunks(self, old: Path, new: Path) -> None:
        state = self.tracked[old]
        if state.text.marks or state.text.aside:
            there = self.tracked.setdefault(new, TrackedFile(git_log_size=state.git_log_size))
            there.text, there.created, state.text, state.created = (
                state.text,
                state.created,
                Marks(),
                [],
            )
            self.alter(new)
        self.alter(old)

    def rename_operations(self, rename: PathRename, path: Path) -> None:
        """Adjust the operations at `path` to a rename that needs no review."""
        if (state := self.tracked.get(path)) is None:
            return
        operations, state.operations = state.operations, []
        for operation in operations:
            place = operation.follow(rename, path)
            there = self.tracked.setdefault(place, TrackedFile(git_log_size=state.git_log_size))
            there.operations.append(operation)
            self.alter(path, place)

    def follow_undone(
        self, ids: Sequence[int], moves: Sequence[Move]
    ) -> list[tuple[Path, Operation]]:
        """Follow journal entries that were taken back, newest first. Return their operations."""
        done, moved, undone = set(ids), {move.entry: move for move in moves}, []
        tops = [(path, one) for path, state in self.tracked.items() for one in state.operations]
        every = (pair for path, top in tops for pair in top.with_covered(path))
        ending = {
            one.entries[0]: (path, one) for path, one in every if done.issuperset(one.entries)
        }
        for entry_id in ids:
            if move := moved.get(entry_id):
                self.moved(move.source, move.destination, is_folder=move.is_folder)
            if found := ending.get(entry_id):
                undone.append(found)
                self.uncover(*found)
        return undone

    def uncover(self, path: Path, operation: Operation) -> None:
        """Track again what was pending before an operation that is now undone."""
        for place, covered in operation.covered_at(path):
            self.state_of(place).uncover(covered)
            self.alter(place)
        operation.covered = {}


def _signature(state: TrackedFile) -> object:
    """Summarize what is worth storing. Positions are left out, as the old text can give them."""
    marks = [(mark.id, mark.new, mark.reported) for mark in state.text.marks]
    operations = [one.undone for one in state.operations]
    return marks, len(state.text.aside), operations, state.git_log_size, state.unsaved, state.codec
