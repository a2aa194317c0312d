"""The path of a change once it is allowed: check it again, journal it, make it, confirm it."""

import copy
import itertools
import os
import stat
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import evolve

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.problems import ProblemWatch
from perch_lsp.agent.summary import Summary
from perch_lsp.errors import PerchError
from perch_lsp.review import undoing
from perch_lsp.store.journal import JournalEntry, Side
from perch_lsp.types.changes import Change, ChangeKind, Document, Encoding
from perch_lsp.types.frontend import Applied, Unconfirmed
from perch_lsp.workspace.diff.words import same_but_for_layout
from perch_lsp.workspace.git.reflog import log_size
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.text import digest, encode

_RECONCILE_SECONDS = 3600


class Landing:
    def __init__(self, chat: Chat, summary: Summary, problems: ProblemWatch) -> None:
        self._chat, self._summary, self._problems = chat, summary, problems
        self._tracker = chat.services.review.tracker
        self._files, self._journal = chat.services.files, chat.services.journal

    async def land(self, change: Change) -> tuple[Change, Applied]:
        """Gives the change as it landed, which differs if the user typed meanwhile."""
        await self._problems.before(change)
        async with self._files.lock(change.path):
            await self._tracker.follow_locked(change.path)
            self._chat.roots().recheck(change)
            change = await self._files.recheck(change)
            entries = await to_thread.run_sync(_entries, change, abandon_on_cancel=True)
            logged = log_size(Repository.around(change.path.parent))
            entries = [evolve(entry, git_log_size=logged) for entry in entries]
            ids = await self._journal.record(self._chat.id, self._summary.turn.id, entries)
            try:
                applied = await self._files.apply(change)
            except (Unconfirmed, anyio.get_cancelled_exc_class()):
                self._chat.services.tasks.start_soon(self._reconcile, change, ids)
                raise
            except (PerchError, OSError):
                await self._journal.settle(ids, "failed")
                raise
            with anyio.CancelScope(shield=True):
                await self._landed(change, ids)
                await self._journal_formatting(change)
        return change, applied

    async def _landed(self, change: Change, ids: list[int]) -> None:
        self._summary.add(change)
        await self._journal.settle(ids, "applied")
        await self._tracker.record(change, ids, self._chat.id, self._summary.turn.id)
        await self._tracker.flush()

    async def _journal_formatting(self, change: Change) -> None:
        """What a formatter does as Perch saves is Perch's to take back."""
        buffer = self._files.documents.buffers().get(change.path)
        if buffer is None or change.kind not in (ChangeKind.EDIT, ChangeKind.CREATE):
            return
        if digest(buffer.text) != digest(change.after) and same_but_for_layout(
            buffer.text, change.after, any_indent=True
        ):
            encoding = change.before.encoding if change.before else Encoding()
            ours = Document(change.path, change.after, encoding)
            entries = _entries(Change(ChangeKind.EDIT, change.path, ours, buffer.text))
            ids = await self._journal.record(self._chat.id, self._summary.turn.id, entries)
            await self._journal.settle(ids, "applied")

    async def _reconcile(self, change: Change, ids: list[int]) -> None:
        """An editor that was stuck at a dialog makes the change late, or never."""
        try:
            # The editor may open the file first, and the user may type, before it lands.
            with anyio.move_on_after(_RECONCILE_SECONDS) as waiting:
                await self._wait_for(change)
            if waiting.cancelled_caught:
                return
            self._files.note_our_edit(change.path)
            async with self._files.lock(change.path):
                await self._landed(change, ids)
            news = f"The change to {self._chat.roots().show(change.path)} did land."
            self._chat.news.append(news)
            self._chat.transcript.notice(news)
            await self._chat.store()
        except (PerchError, OSError):
            return  # the journal goes on saying that it is unknown

    async def _wait_for(self, change: Change) -> None:
        host = self._files.documents
        while True:
            looked_at = copy.copy(host.buffers().get(change.path))
            if await self._is_there(change):
                return
            if host.buffers().get(change.path) == looked_at:
                await host.changed(change.path)

    async def _is_there(self, change: Change) -> bool:
        if change.kind in (ChangeKind.EDIT, ChangeKind.CREATE):
            document = await self._files.read(change.path)
            return document is not None and digest(document.text) == digest(change.after)
        exists = await self._files.exists(change.destination or change.path)
        return exists != (change.kind is ChangeKind.DELETE)


def _entries(change: Change) -> list[JournalEntry]:
    """Enough to take the change back."""
    path, target = change.path, change.destination or change.path
    if change.kind is ChangeKind.DELETE:
        folders = [] if change.members == [path] else [Path(top) for top, _, _ in os.walk(path)]
        return [
            JournalEntry(change.kind, gone, _side(gone)) for gone in [*change.members, *folders]
        ]
    missing = itertools.takewhile(lambda folder: not folder.exists(), target.parents)
    folder = Side(b"", stat.S_IFDIR | 0o755)
    made = [JournalEntry(ChangeKind.MKDIR, new, after=folder) for new in reversed(list(missing))]
    if change.kind is ChangeKind.MKDIR:
        return [*made, JournalEntry(change.kind, path, after=folder)]
    if change.kind is ChangeKind.MOVE:
        return [*made, JournalEntry(change.kind, path, destination=target)]
    if change.kind is ChangeKind.COPY and change.before is None:
        sources = [*(Path(top) for top, _, _ in os.walk(path)), *change.members]
        copies = ((target / source.relative_to(path), source) for source in sources)
        return made + [
            JournalEntry(change.kind, new, after=_side(source)) for new, source in copies
        ]
    before, mode = change.before, path.stat().st_mode if path.exists() else undoing.PLAIN_MODE
    encoding = before.encoding if before else Encoding()
    old = Side(encode(before.text, encoding, path.name), mode) if before else None
    if change.kind is ChangeKind.COPY:  # of unsaved text
        return [*made, JournalEntry(change.kind, target, after=old)]
    return [
        *made,
        JournalEntry(change.kind, path, old, Side(encode(change.after, encoding, path.name), mode)),
    ]


def _side(path: Path) -> Side | None:
    file = undoing.look(path)
    return Side(file.data, file.mode) if file else None
