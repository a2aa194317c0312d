"""Keeping the pending changes true to the files, the database and the editor's marks."""

import contextlib
import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.review.marks import Mark, new_id
from perch_lsp.review.state import Operation, PathRename, Tracked
from perch_lsp.store.reviews import Correction, Kind, ReviewStore
from perch_lsp.store.workspaces import workspace_key
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.pending import PendingFile
from perch_lsp.workspace.disk import version_of
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.git import reflog
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.text import printable, split_lines

_log = logging.getLogger(__name__)
_TYPING_SECONDS = 0.05
_REST_FACTOR, _LONGEST_REST_SECONDS = 50, 1
_POLL_SECONDS = 2  # for git, other windows, and files that are not open
_KEPT_SECONDS = 30 * 24 * 3600  # for what is undone or set aside
_REPEAT_SECONDS = 10  # a file explorer and the editor may both report one rename
_DELETED_CHARACTERS = 20_000


class Tracker:
    """One for each workspace. A file's state changes only under that file's lock."""

    def __init__(
        self,
        files: Files,
        store: ReviewStore,
        folders: list[Path],
        on_change: Callable[[PendingFile], None],
    ) -> None:
        self._on_change = on_change
        self.files, self._store, self._folders = files, store, folders
        self.tracked: dict[Path, Tracked] = {}
        self._revisions: dict[Path, str] = {}
        self._looked_at: dict[Path, object] = {}
        self._foreign: set[Path] = set()  # as another process left them, and not yet followed here
        self._unstored: set[Path] = set()
        self._corrections: dict[str, Correction] = {}
        self._shown: dict[Path, PendingFile] = {}
        self._commands: list[float] = []  # when each of those that are running began
        self._typed: set[Path] = set()
        self._typing = anyio.Event()
        self._renames: list[PathRename] = []  # not yet followed
        self._renaming = anyio.Lock()
        self._followed: dict[PathRename, float] = {}  # when, for each tracked path
        self._storing = anyio.Lock(fast_acquire=True)
        self._workspace: str | None = None  # the first folder when the state was first read

    @property
    def roots(self) -> Roots:
        return Roots([Root(folder) for folder in self._folders])

    def touched(self, path: Path) -> None:
        """A buffer was opened, changed, saved or closed. The work waits for a pause in typing."""
        if path in self.tracked:
            self._typed.add(path)
            self._typing.set()

    def renamed(self, old: Path, new: Path) -> None:
        """The user has renamed a file or a folder."""
        self._renames.append(PathRename(old, new))
        self._typing.set()

    async def watch(self) -> None:
        """Runs for as long as an editor shows the marks."""
        polled = 0.0
        while True:
            began = time.thread_time()
            try:
                if time.monotonic() - polled >= _POLL_SECONDS:
                    polled = time.monotonic()
                    await self.catch_up()
                await self.follow_typing()
            except PerchError as error:  # the next turn reports it
                _log.debug("Pending changes were not followed: %s", error)
            except Exception:
                _log.exception("Pending changes were not followed")
            # A huge file is followed less often while the user types; editors move marks meanwhile.
            await anyio.sleep(
                min((time.thread_time() - began) * _REST_FACTOR, _LONGEST_REST_SECONDS)
            )
            with anyio.move_on_after(_POLL_SECONDS):
                await self._typing.wait()
                await anyio.sleep(_TYPING_SECONDS)
            self._typing = anyio.Event()

    @contextlib.asynccontextmanager
    async def running_command(self) -> AsyncIterator[None]:
        """While a command runs, what changes on the disk is taken for its doing, not the user's."""
        await self.catch_up()
        self._commands.append(began := time.time())
        try:
            yield
            await self.catch_up()
        finally:
            self._commands.remove(began)

    async def follow_typing(self) -> None:
        if self._renames:
            await self.catch_up()
        while self._typed:
            await self.follow(self._typed.pop())

    async def catch_up(self) -> None:
        await self._load()
        if self._renames:
            await self._follow_renames()
        log_sizes = {folder: _log_size(folder) for folder in {p.parent for p in self.tracked}}
        for path in list(self.tracked):
            await self.follow(path, log_sizes.get(path.parent))
        await self.flush()

    async def _follow_renames(self) -> None:
        async with self._renaming:
            while self._renames:
                for step in (self._forget_replaced, self._follow_rename):
                    for path in list(self.tracked):
                        async with self.files.lock(path):
                            step(self._renames[0], path)
                del self._renames[0]

    def _forget_replaced(self, rename: PathRename, path: Path) -> None:
        """Or a reject would take lines out of the file that the user has put in its place."""
        state, source = self.tracked.get(path), PathRename(rename.new, rename.old).of(path)
        if state is None or state.missing or source == path or not os.path.lexists(path):
            return
        followed = self._followed.get(PathRename(source, path))
        if followed is None or time.monotonic() - followed > _REPEAT_SECONDS:
            hidden = [operation for operation in state.operations if not operation.stands(path)]
            self.tracked[path] = Tracked(operations=hidden, git_log_size=state.git_log_size)
            self.settle(path)

    def _follow_rename(self, rename: PathRename, path: Path) -> None:
        if (state := self.tracked.get(path)) is None:
            return
        operations, state.operations, changed = state.operations, [], {path}
        for operation in operations:
            changed.add(place := operation.follow(rename, path))
            there = self.tracked.setdefault(place, Tracked(git_log_size=state.git_log_size))
            there.operations.append(operation)
        if (new := rename.of(path)) != path:
            self._followed[PathRename(path, new)] = time.monotonic()
            if state.text.marks or state.text.aside:
                self._move_hunks(path, new)
        for other in changed if operations else ():
            self.settle(other)

    async def _load(self) -> None:
        async with self._storing:
            is_first = self._workspace is None
            if self._workspace is None:
                self._workspace = workspace_key(self._folders[0]) if self._folders else ""
            stored, gone = await self._store.changed(self._workspace, self._revisions)
            for path in (stored.keys() | gone) - self._unstored:
                if self.files.lock(path).locked():
                    continue  # it is being changed here; the next look will tell
                self._looked_at.pop(path, None)
                if path in gone:
                    self.tracked.pop(path, None)
                    del self._revisions[path]
                    self._show(path)
                    continue
                self._revisions[path], body = stored[path]
                state = self.tracked[path] = wire.load(body, Tracked)
                if state.unsaved or not is_first:
                    self._foreign.add(path)

    async def flush(self) -> None:
        with anyio.CancelScope(shield=True):
            async with self._storing:
                paths, corrections = self._unstored, self._corrections
                if not paths and not corrections:
                    return
                self._unstored, self._corrections = set(), {}
                files = {
                    path: (new_id(), wire.dump(self.tracked[path]))
                    if path in self.tracked
                    else None
                    for path in paths
                }
                try:
                    await self._store.save(self._workspace or "", files, [*corrections.values()])
                except PerchError:
                    self._unstored |= paths
                    self._corrections = corrections | self._corrections
                    raise
                self._revisions = {p: r for p, r in self._revisions.items() if p not in files}
                self._revisions |= {path: file[0] for path, file in files.items() if file}

    async def follow(self, path: Path, log_size: int | None = None) -> None:
        if path in self.tracked and self._looked_at.get(path) != self._fingerprint(path, log_size):
            async with self.files.lock(path):
                await self.follow_locked(path)

    def _fingerprint(self, path: Path, log_size: int | None = None) -> object:
        buffer = self.files.documents.buffers().get(path)
        log_size = _log_size(path.parent) if log_size is None else log_size
        standing = len(self.tracked[path].standing(path))
        return buffer and (buffer.version, hash(buffer.text)), version_of(path), log_size, standing

    async def follow_locked(self, path: Path, *, by_user: bool = True) -> None:
        """What the user did to a hunk is a correction. What Perch or git did is not."""
        state = self.tracked.get(path)
        if state is None:
            return
        fingerprint, document = self._fingerprint(path), None
        with contextlib.suppress(PerchError, OSError):  # a folder, or no longer text
            document = await self.files.read(path)
        before = _signature(state)
        discarded = document is None or (state.unsaved and not document.in_editor)
        by_command = bool(self._commands and document and not document.unsaved) and (
            path not in self.files.documents.saved_since(min(self._commands))
        )
        await state.follow(path, document, by_command=by_command)
        for mark in state.text.marks:
            self._note_correction(path, mark, by_user and path not in self._foreign, discarded)
        self._looked_at[path] = fingerprint
        is_old = time.time() - state.touched > _KEPT_SECONDS
        if is_old and not (state.marks or state.standing(path)):
            self.tracked[path] = Tracked()
        changed = _signature(state) != before and path not in self._foreign
        self._foreign.discard(path)
        self.settle(path, changed=changed)

    def _note_correction(
        self, path: Path, mark: Mark, by_user: bool, discarded: bool = False
    ) -> None:
        now = self.tracked[path].text.now(mark)
        if now != (mark.new if mark.reported is None else mark.reported):
            undone: Kind = "discarded" if discarded else "rejected"
            kind: Kind = (
                "restored" if now == mark.new else undone if now == mark.old else "rewritten"
            )
            if by_user:
                self.correct(path, mark, kind, now)
            mark.reported = now

    def correct(
        self, path: Path, mark: Mark, kind: Kind, now: list[str], feedback: str | None = None
    ) -> None:
        old, new, theirs = (printable("".join(lines)) for lines in (mark.old, mark.new, now))
        who, where = (mark.id, mark.chat_id, mark.turn_id), (self.roots.show(path), mark.start + 1)
        self.note(Correction(*who, kind, *where, old, new, theirs, feedback))

    def note(self, correction: Correction) -> None:
        self._corrections[correction.id] = correction

    def settle(self, path: Path, *, changed: bool = True) -> None:
        """After a change of state: forget what is over, store it, and tell the editor."""
        if path in self.tracked and self.tracked[path].is_empty:
            del self.tracked[path]
            self._looked_at.pop(path, None)
            changed = True
        if changed:
            self._unstored.add(path)
        self._show(path)

    def describe(self, path: Path) -> PendingFile:
        host, state = self.files.documents, self.tracked.get(path) or Tracked()
        buffer = host.buffers().get(path)
        # The ranges fit an earlier version if the user has typed since the last look.
        fits = buffer is not None and "".join(state.text.lines) in (buffer.text, "")
        if buffer and not fits and path in self._typed and path in self._shown:
            return state.describe(path, host.uri(path), self._shown[path].version, self.roots.show)
        return state.describe(
            path, host.uri(path), buffer.version if buffer else None, self.roots.show
        )

    def _show(self, path: Path) -> None:
        file = self.describe(path)
        if file != self._shown.get(path) and (file.hunks or path in self._shown):
            self._on_change(file)
        self._shown[path] = file
        if not file.hunks:
            del self._shown[path]

    async def record(self, change: Change, entries: list[int], chat_id: str, turn_id: str) -> None:
        """Perch has made this change, and the caller holds its file's lock."""
        path, approved = change.destination or change.path, change.approved
        if change.kind is ChangeKind.MOVE:
            self.moved(change.path, path)
        earlier = self.tracked.get(path)
        if change.kind is ChangeKind.MKDIR or (approved and earlier is None):
            return
        state = self.tracked[path] = earlier or Tracked(git_log_size=_log_size(path.parent))
        state.touched = time.time()
        if change.kind in (ChangeKind.EDIT, ChangeKind.CREATE):
            state.text.follow(change.before.text if change.before else "")
            for mark in state.text.marks:
                self._note_correction(path, mark, by_user=change.before is not None)
            state.text.record(change.hunks, chat_id, turn_id, approved=approved)
            state.text.lines = split_lines(change.after)
            if change.kind is ChangeKind.CREATE and not approved:
                state.created = entries
                if not change.hunks:  # an empty file has no line to mark
                    state.operations.append(
                        Operation(new_id(), chat_id, turn_id, ChangeKind.COPY, entries)
                    )
        elif change.kind is ChangeKind.DELETE and (approved or state.created):
            state.text.marks = []
        elif not approved:
            source = change.path if change.destination else None
            text = change.before.text[:_DELETED_CHARACTERS] if change.before and not source else ""
            state.operations.append(
                Operation(new_id(), chat_id, turn_id, change.kind, entries, source, printable(text))
            )
        self._unstored.add(path)
        may_be_folder = change.kind not in (ChangeKind.EDIT, ChangeKind.CREATE)
        inside = [p for p in self.tracked if p.is_relative_to(path)] if may_be_folder else [path]
        for inner in inside:
            await self.follow_locked(inner, by_user=False)
        if not state.unsaved:  # whatever differs already was done by Perch's own save
            state.text.adopt_formatting(any_indent=True)
            self.settle(path)

    def moved(self, source: Path, destination: Path) -> None:
        """Hunks go with their file. A pending move stays, to be reached by rejecting this one."""
        for old in [path for path in self.tracked if path.is_relative_to(source)]:
            self._move_hunks(old, destination / old.relative_to(source))

    def _move_hunks(self, old: Path, new: Path) -> None:
        state = self.tracked[old]
        there = self.tracked.setdefault(new, Tracked(git_log_size=state.git_log_size))
        there.text, there.created, there.missing = state.text, state.created, False
        self.tracked[old] = Tracked(operations=state.operations, git_log_size=state.git_log_size)
        self._looked_at.pop(new, None)
        self.settle(old)
        self.settle(new)


def _signature(state: Tracked) -> object:
    """What is worth storing. Mere movement is not: it can be followed again from the old text."""
    marks = [(mark.id, mark.new, mark.reported) for mark in state.text.marks]
    return marks, len(state.text.aside), len(state.operations), state.git_log_size, state.unsaved


def _log_size(folder: Path) -> int:
    return reflog.log_size(Repository.around(folder))
