"""Applies an allowed change: checks it again, journals it, makes it, and confirms it."""

import copy
import itertools
import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from attrs import evolve, frozen

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.transcript import Transcript
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.review.mark import Author
from perch_lsp.review.recording import Made, Recorder
from perch_lsp.review.undoing.files import FOLDER, PLAIN_MODE, read_file, side_of
from perch_lsp.store.journal import Journal, JournalEntry, Side
from perch_lsp.types.changes import Change, ChangeKind, Document, Encoding
from perch_lsp.types.frontend import Applied, ChangedMeanwhile, Unconfirmed
from perch_lsp.workspace import disk
from perch_lsp.workspace.diff.words import same_but_for_layout
from perch_lsp.workspace.git.reflog import log_size_at
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import digest, encode

_LATE_CHANGE_SECONDS = 3600
_RETRY_SECONDS = 20  # for a file that another program keeps changing
_LONGEST_PAUSE_SECONDS = 0.25


@frozen
class ChangeApplier:
    """The only way in which a tool changes a file."""

    _workspace: Workspace
    _journal: Journal
    _task_group: TaskGroup
    _roots: Callable[[], Roots]
    _stats: TurnStats
    _hooks: Hook
    _chat_conversation: Conversation  # the chat's own, even for a subagent; its id is the chat's
    _transcript: Transcript
    _store: Callable[[], Awaitable[None]]

    async def apply(self, change: Change) -> tuple[Change, Applied]:
        """Make the change, and return it as it was made: the user may have typed meanwhile."""
        if all(map(self._roots().in_scratch, change.written)):
            return await self._apply_in_scratch(change)
        await self._hooks.before_change(change)
        running = self._workspace.tracker.running
        await running.catch_up()
        made = await self._apply_locked(change)
        if change.kind is ChangeKind.MOVE:  # or a command's next changes would count as part of it
            await running.catch_up()
        return made

    async def _apply_in_scratch(self, change: Change) -> tuple[Change, Applied]:
        """Change a temporary file, which is nothing to review or rewind."""
        roots = self._roots()
        roots.make_scratch()
        roots.recheck(change)
        change = await self._workspace.files.recheck(change)
        await to_thread.run_sync(disk.apply, change)
        return change, Applied(remark=f"That /tmp is this chat's own: {roots.scratch}")

    async def _apply_locked(self, change: Change) -> tuple[Change, Applied]:
        deadline, pause = anyio.current_time() + _RETRY_SECONDS, 0.0
        async with self._locked(change):
            while True:
                try:
                    return await self._attempt(change)
                except ChangedMeanwhile:
                    if anyio.current_time() > deadline:
                        raise
                await anyio.sleep(pause)
                pause = min(pause + 0.01, _LONGEST_PAUSE_SECONDS)

    def _locked(self, change: Change) -> AbstractAsyncContextManager[None]:
        return self._workspace.tracker.locked(set(change.written), follow=False)

    async def _attempt(self, change: Change) -> tuple[Change, Applied]:
        files = self._workspace.files
        await self._workspace.tracker.follow_locked(change.written)
        self._roots().recheck(change)
        change = await files.recheck(change)
        entries = await to_thread.run_sync(_entries, change, abandon_on_cancel=True)
        logged = log_size_at(change.path.parent)
        entries = [evolve(entry, git_log_size=logged) for entry in entries]
        ids = await self._journal.record(*self._author, entries)
        entries = [evolve(entry, id=key) for entry, key in zip(entries, ids, strict=True)]
        try:
            applied = await files.apply(change)
        except (Unconfirmed, anyio.get_cancelled_exc_class()):
            self._task_group.start_soon(self._confirm_late, change, entries)
            raise
        except (PerchError, OSError):
            await self._journal.settle(ids, "failed")
            raise
        with anyio.CancelScope(shield=True):
            await self._confirm(change, entries)
            if not applied.in_buffer:
                await self._journal_formatting(change)
        return change, applied

    @property
    def _author(self) -> tuple[str, str]:
        """The ids of the chat and the turn."""
        return self._chat_conversation.id, self._stats.turn.id

    async def _confirm(self, change: Change, entries: list[JournalEntry]) -> None:
        """Record a change as made: in the turn's totals, the journal and the pending hunks."""
        tracker = self._workspace.tracker
        self._stats.add_changes(change)
        await self._journal.settle([entry.id for entry in entries], "applied")
        await tracker.states.load_titles([self._chat_conversation.id])
        if self._workspace.keeps_allowed_changes_pending:
            change = evolve(change, approved=False)
        Recorder(tracker).record(Made(change, entries, Author(*self._author)))
        await tracker.follow_written()
        state = tracker.tracked.get(change.path)
        if state and not state.unsaved:  # any difference this early is a formatter's, on saving
            state.text.adopt_formatting(any_indent=True)
            tracker.publish(change.path)

    async def _journal_formatting(self, change: Change) -> None:
        """Journal what format-on-save did as Perch saved, so that a rewind reverts that too."""
        buffer = self._workspace.documents.buffers().get(change.path)
        if buffer is None or change.kind not in (ChangeKind.EDIT, ChangeKind.CREATE):
            return
        if disk.encoding_after(change).notebook and not buffer.has_cells:
            return
        if digest(buffer.text) != digest(change.after) and same_but_for_layout(
            buffer.text, change.after, any_indent=True
        ):
            encoding = change.before.encoding if change.before else Encoding()
            ours = Document(change.path, change.after, encoding)
            entries = _entries(Change(ChangeKind.EDIT, change.path, ours, buffer.text))
            ids = await self._journal.record(*self._author, entries)
            await self._journal.settle(ids, "applied")

    async def _confirm_late(self, change: Change, entries: list[JournalEntry]) -> None:
        """Watch for an unconfirmed change. An editor stuck at a dialog makes it late, or never."""
        files = self._workspace.files
        try:
            with anyio.move_on_after(_LATE_CHANGE_SECONDS) as waiting:
                await self._wait_until_made(change)
            if waiting.cancelled_caught:
                return
            files.note_our_edit(change.path)
            async with self._locked(change):
                await self._confirm(change, entries)
            text = f"The change to {self._roots().show(change.path)} did land."
            self._chat_conversation.remind(text)
            self._transcript.notice(text)
            await self._store()
        except (PerchError, OSError):
            return  # its status in the journal stays `unknown`

    async def _wait_until_made(self, change: Change) -> None:
        """Look after each change to the buffer: it may first be opened, or typed in."""
        documents = self._workspace.documents
        while True:
            looked_at = copy.copy(documents.buffers().get(change.path))
            if await self._is_made(change):
                return
            if documents.buffers().get(change.path) == looked_at:
                await documents.changed(change.path)

    async def _is_made(self, change: Change) -> bool:
        if change.kind in (ChangeKind.EDIT, ChangeKind.CREATE):
            document = await self._workspace.files.read(change.path)
            return document is not None and digest(document.text) == digest(change.after)
        exists = await self._workspace.files.exists(change.destination or change.path)
        return exists != (change.kind is ChangeKind.DELETE)


def _entries(change: Change) -> list[JournalEntry]:
    """Return the journal entries that a rewind needs in order to revert the change."""
    path, target = change.path, change.destination or change.path
    if change.kind is ChangeKind.DELETE:
        folders = [] if change.members == [path] else [Path(top) for top, _, _ in os.walk(path)]
        return [
            JournalEntry(change.kind, gone, side_of(read_file(gone)))
            for gone in [*change.members, *folders]
        ]
    missing = itertools.takewhile(lambda folder: not folder.exists(), target.parents)
    folder = side_of(FOLDER)
    made = [JournalEntry(ChangeKind.MKDIR, new, after=folder) for new in reversed(list(missing))]
    if change.kind is ChangeKind.MKDIR:
        return [*made, JournalEntry(change.kind, path, after=folder)]
    if change.kind is ChangeKind.MOVE:
        return [*made, JournalEntry(change.kind, path, destination=target)]
    if change.kind is ChangeKind.COPY and change.before is None:
        sources = [*(Path(top) for top, _, _ in os.walk(path)), *change.members]
        copies = ((target / source.relative_to(path), source) for source in sources)
        return made + [
            JournalEntry(change.kind, new, after=side_of(read_file(source)))
            for new, source in copies
        ]
    before, mode = change.before, path.stat().st_mode if path.exists() else PLAIN_MODE
    encoding = before.encoding if before else Encoding()
    old = Side(encode(before.text, encoding, path.name), mode) if before else None
    if change.kind is ChangeKind.COPY:  # of unsaved text
        return [*made, JournalEntry(change.kind, target, after=old)]
    new = Side(encode(change.after, disk.encoding_after(change), path.name), mode)
    return [*made, JournalEntry(change.kind, path, old, new)]
