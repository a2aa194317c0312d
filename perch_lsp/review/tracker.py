"""Keeps the pending changes in step with the files, the database and the editor."""

import contextlib
import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp import wire
from perch_lsp.errors import PerchError
from perch_lsp.review.marks import Mark, new_id
from perch_lsp.review.state import Operation, PathRename, TrackedFile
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
_BACKOFF_FACTOR, _MAX_BACKOFF_SECONDS = 50, 1
_POLL_SECONDS = 2  # to notice git, other windows, and changes to files that are not open
_RETENTION_SECONDS = 30 * 24 * 3600  # how long undone and set-aside marks are kept
_DUPLICATE_RENAME_SECONDS = 10  # a file explorer and the editor may both report the same rename
_DELETED_PREVIEW_CHARACTERS = 20_000


@define(eq=False)
class Tracker:
    """Tracks the pending changes of one workspace. A file's state changes only under its lock."""

    files: Files
    _store: ReviewStore
    _folders: list[Path]
    _on_change: Callable[[PendingFile], None]
    tracked: dict[Path, TrackedFile] = Factory(dict)
    _revisions: dict[Path, str] = Factory(dict)  # of the database rows, as last read or written
    _fingerprints: dict[Path, object] = Factory(dict)
    _foreign: set[Path] = Factory(set)  # stored by another process, and not yet checked here
    _dirty: set[Path] = Factory(set)
    _corrections: dict[str, Correction] = Factory(dict)
    _published: dict[Path, PendingFile] = Factory(dict)
    _command_starts: list[float] = Factory(list)  # of the commands that are running
    _typed: set[Path] = Factory(set)
    _typing: anyio.Event = Factory(anyio.Event)
    _queued_renames: list[PathRename] = Factory(list)
    _rename_lock: anyio.Lock = Factory(anyio.Lock)
    _renamed_at: dict[PathRename, float] = Factory(dict)  # when each tracked path moved
    _store_lock: anyio.Lock = Factory(lambda: anyio.Lock(fast_acquire=True))
    _workspace: str | None = None  # the key, fixed when the state is first loaded

    @property
    def roots(self) -> Roots:
        return Roots([Root(folder) for folder in self._folders])

    def touched(self, path: Path) -> None:
        """Note that a buffer was opened, changed, saved or closed. `watch` handles it later."""
        if path in self.tracked:
            self._typed.add(path)
            self._typing.set()

    def renamed(self, old: Path, new: Path) -> None:
        """Note that the user has renamed a file or a folder."""
        self._queued_renames.append(PathRename(old, new))
        self._typing.set()

    async def watch(self) -> None:
        """Follow typing and poll for other changes, for as long as an editor is connected."""
        polled = 0.0
        while True:
            began = time.thread_time()
            try:
                if time.monotonic() - polled >= _POLL_SECONDS:
                    polled = time.monotonic()
                    await self.refresh()
                await self.follow_typing()
            except PerchError as error:  # the next turn reports it
                _log.debug("Pending changes were not followed: %s", error)
            except Exception:
                _log.exception("Pending changes were not followed")
            # Back off after slow work, as on a huge file. Editors move their own marks meanwhile.
            spent = time.thread_time() - began
            await anyio.sleep(min(spent * _BACKOFF_FACTOR, _MAX_BACKOFF_SECONDS))
            with anyio.move_on_after(_POLL_SECONDS):
                await self._typing.wait()
                await anyio.sleep(_TYPING_SECONDS)
            self._typing = anyio.Event()

    @contextlib.asynccontextmanager
    async def running_command(self) -> AsyncIterator[None]:
        """Attribute changes on disk to a command, and not to the user, while this block runs."""
        await self.refresh()
        self._command_starts.append(began := time.time())
        try:
            yield
            await self.refresh()
        finally:
            self._command_starts.remove(began)

    async def follow_typing(self) -> None:
        """Update the files that the editor has reported as touched or renamed."""
        if self._queued_renames:
            await self.refresh()
        while self._typed:
            await self.follow(self._typed.pop())

    async def refresh(self) -> None:
        """Load what other processes stored, update every tracked file, and store the result."""
        await self._load()
        if self._queued_renames:
            await self._follow_renames()
        log_sizes = {folder: _log_size(folder) for folder in {p.parent for p in self.tracked}}
        for path in list(self.tracked):
            await self.follow(path, log_sizes.get(path.parent))
        await self.flush()

    async def _follow_renames(self) -> None:
        async with self._rename_lock:
            while self._queued_renames:
                for step in (self._forget_replaced, self._follow_rename):
                    for path in list(self.tracked):
                        async with self.files.lock(path):
                            step(self._queued_renames[0], path)
                del self._queued_renames[0]

    def _forget_replaced(self, rename: PathRename, path: Path) -> None:
        """Drop the hunks of a file that a rename overwrote, or a reject would edit the new one."""
        state, source = self.tracked.get(path), PathRename(rename.new, rename.old).apply(path)
        if state is None or state.missing or source == path or not os.path.lexists(path):
            return
        followed = self._renamed_at.get(PathRename(source, path))
        if followed is None or time.monotonic() - followed > _DUPLICATE_RENAME_SECONDS:
            hidden = [one for one in state.operations if not one.is_in_effect(path)]
            self.tracked[path] = TrackedFile(operations=hidden, git_log_size=state.git_log_size)
            self.publish(path)

    def _follow_rename(self, rename: PathRename, path: Path) -> None:
        if (state := self.tracked.get(path)) is None:
            return
        operations, state.operations, changed = state.operations, [], {path}
        for operation in operations:
            changed.add(place := operation.follow(rename, path))
            there = self.tracked.setdefault(place, TrackedFile(git_log_size=state.git_log_size))
            there.operations.append(operation)
        if (new := rename.apply(path)) != path:
            self._renamed_at[PathRename(path, new)] = time.monotonic()
            if state.text.marks or state.text.aside:
                self._move_hunks(path, new)
        for other in changed if operations else ():
            self.publish(other)

    async def _load(self) -> None:
        """Read the rows that have changed in the database, except where there are local changes."""
        async with self._store_lock:
            is_first = self._workspace is None
            if self._workspace is None:
                self._workspace = workspace_key(self._folders[0]) if self._folders else ""
            stored, gone = await self._store.changed(self._workspace, self._revisions)
            for path in (stored.keys() | gone) - self._dirty:
                if self.files.is_locked(path):
                    continue  # this process is changing it, so leave it for the next load
                self._fingerprints.pop(path, None)
                if path in gone:
                    self.tracked.pop(path, None)
                    del self._revisions[path]
                    self._notify_editor(path)
                    continue
                self._revisions[path], body = stored[path]
                state = self.tracked[path] = wire.load(body, TrackedFile)
                if state.unsaved or not is_first:
                    self._foreign.add(path)

    async def flush(self) -> None:
        """Write the changed states and the new corrections to the database."""
        with anyio.CancelScope(shield=True):
            async with self._store_lock:
                paths, corrections = self._dirty, self._corrections
                if not paths and not corrections:
                    return
                self._dirty, self._corrections = set(), {}
                files: dict[Path, tuple[str, wire.Json] | None] = dict.fromkeys(paths)
                for path in paths & self.tracked.keys():
                    files[path] = new_id(), wire.dump(self.tracked[path])
                try:
                    await self._store.save(self._workspace or "", files, [*corrections.values()])
                except PerchError:
                    self._dirty |= paths
                    self._corrections = corrections | self._corrections
                    raise
                self._revisions = {p: r for p, r in self._revisions.items() if p not in files}
                self._revisions |= {path: file[0] for path, file in files.items() if file}

    async def follow(self, path: Path, log_size: int | None = None) -> None:
        """Update one file's marks, if anything about the file has changed."""
        known = self._fingerprints.get(path)
        if path in self.tracked and known != self._fingerprint(path, log_size):
            async with self.files.lock(path):
                await self.follow_locked(path)

    def _fingerprint(self, path: Path, log_size: int | None = None) -> object:
        buffer = self.files.documents.buffers().get(path)
        log_size = _log_size(path.parent) if log_size is None else log_size
        in_effect = len(self.tracked[path].operations_in_effect(path))
        return buffer and (buffer.version, hash(buffer.text)), version_of(path), log_size, in_effect

    async def follow_locked(self, path: Path, *, by_user: bool = True) -> None:
        """Like `follow`, with the lock held. If `by_user`, changed hunks count as corrections."""
        state = self.tracked.get(path)
        if state is None:
            return
        fingerprint, document = self._fingerprint(path), None
        with contextlib.suppress(PerchError, OSError):  # a folder, or no longer text
            document = await self.files.read(path)
        before = _signature(state)
        discarded = document is None or (state.unsaved and not document.in_editor)
        by_command = bool(self._command_starts and document and not document.unsaved) and (
            path not in self.files.documents.saved_since(min(self._command_starts))
        )
        await state.follow(path, document, by_command=by_command)
        for mark in state.text.marks:
            self._detect_correction(path, mark, by_user and path not in self._foreign, discarded)
        self._fingerprints[path] = fingerprint
        is_old = time.time() - state.touched > _RETENTION_SECONDS
        if is_old and not (state.marks or state.operations_in_effect(path)):
            self.tracked[path] = TrackedFile()
        changed = _signature(state) != before and path not in self._foreign
        self._foreign.discard(path)
        self.publish(path, changed=changed)

    def _detect_correction(
        self, path: Path, mark: Mark, by_user: bool, discarded: bool = False
    ) -> None:
        """Record a correction if the mark's lines differ from those last reported."""
        now = self.tracked[path].text.now(mark)
        if now != (mark.new if mark.reported is None else mark.reported):
            undone: Kind = "discarded" if discarded else "rejected"
            changed: Kind = undone if now == mark.old else "rewritten"
            if by_user:
                self.add_correction(path, mark, "restored" if now == mark.new else changed, now)
            mark.reported = now

    def add_correction(
        self, path: Path, mark: Mark, kind: Kind, now: list[str], feedback: str | None = None
    ) -> None:
        old, new, current = (printable("".join(lines)) for lines in (mark.old, mark.new, now))
        who, where = (mark.id, mark.chat_id, mark.turn_id), (self.roots.show(path), mark.start + 1)
        self.queue_correction(Correction(*who, kind, *where, old, new, current, feedback))

    def queue_correction(self, correction: Correction) -> None:
        self._corrections[correction.id] = correction

    def publish(self, path: Path, *, changed: bool = True) -> None:
        """Send a file's state to the editor and queue it for `flush`. An empty one is dropped."""
        if path in self.tracked and self.tracked[path].is_empty:
            del self.tracked[path]
            self._fingerprints.pop(path, None)
            changed = True
        if changed:
            self._dirty.add(path)
        self._notify_editor(path)

    def describe(self, path: Path) -> PendingFile:
        documents, state = self.files.documents, self.tracked.get(path) or TrackedFile()
        buffer = documents.buffers().get(path)
        version = buffer.version if buffer else None
        # If the user has typed since the last update, the ranges belong to the earlier version.
        is_behind = buffer and "".join(state.text.lines) not in (buffer.text, "")
        if is_behind and path in self._typed and path in self._published:
            version = self._published[path].version
        return state.describe(path, documents.uri(path), version, self.roots.show)

    def _notify_editor(self, path: Path) -> None:
        file = self.describe(path)
        if file != self._published.get(path) and (file.hunks or path in self._published):
            self._on_change(file)
        self._published[path] = file
        if not file.hunks:
            del self._published[path]

    async def record(self, change: Change, entries: list[int], chat_id: str, turn_id: str) -> None:
        """Track a change that Perch has just made. The caller holds the file's lock."""
        path, approved = change.destination or change.path, change.approved
        if change.kind is ChangeKind.MOVE:
            self.moved(change.path, path)
        earlier = self.tracked.get(path)
        if change.kind is ChangeKind.MKDIR or (approved and earlier is None):
            return
        state = self.tracked[path] = earlier or TrackedFile(git_log_size=_log_size(path.parent))
        state.touched = time.time()
        changes_text = change.kind in (ChangeKind.EDIT, ChangeKind.CREATE)
        if changes_text:
            state.text.follow(change.before.text if change.before else "")
            for mark in state.text.marks:
                self._detect_correction(path, mark, by_user=change.before is not None)
            state.text.record(change.hunks, chat_id, turn_id, approved=approved)
            state.text.lines = split_lines(change.after)
            if change.kind is ChangeKind.CREATE and not approved:
                state.created = entries
                if not change.hunks:  # an empty file has no line to mark
                    creation = Operation(new_id(), chat_id, turn_id, ChangeKind.COPY, entries)
                    state.operations.append(creation)
        elif change.kind is ChangeKind.DELETE and (approved or state.created):
            state.text.marks = []
        elif not approved:
            source = change.path if change.destination else None
            deleted = change.before.text if change.before and not source else ""
            text = printable(deleted[:_DELETED_PREVIEW_CHARACTERS])
            operation = Operation(new_id(), chat_id, turn_id, change.kind, entries, source, text)
            state.operations.append(operation)
        self._dirty.add(path)
        inside = [path] if changes_text else [p for p in self.tracked if p.is_relative_to(path)]
        for inner in inside:
            await self.follow_locked(inner, by_user=False)
        if not state.unsaved:  # any difference this early comes from a formatter run by the save
            state.text.adopt_formatting(any_indent=True)
            self.publish(path)

    def moved(self, source: Path, destination: Path) -> None:
        """Move hunks with their file. An earlier pending move stays, for when this is rejected."""
        for old in [path for path in self.tracked if path.is_relative_to(source)]:
            self._move_hunks(old, destination / old.relative_to(source))

    def _move_hunks(self, old: Path, new: Path) -> None:
        state = self.tracked[old]
        log_size = state.git_log_size
        there = self.tracked.setdefault(new, TrackedFile(git_log_size=log_size))
        there.text, there.created, there.missing = state.text, state.created, False
        self.tracked[old] = TrackedFile(operations=state.operations, git_log_size=log_size)
        self._fingerprints.pop(new, None)
        self.publish(old)
        self.publish(new)


def _signature(state: TrackedFile) -> object:
    """Summarize what is worth storing. Positions are left out, as the old text can give them."""
    marks = [(mark.id, mark.new, mark.reported) for mark in state.text.marks]
    return marks, len(state.text.aside), len(state.operations), state.git_log_size, state.unsaved


def _log_size(folder: Path) -> int:
    return reflog.log_size(Repository.around(folder))
