"""Deletes one stored chat, and says what becomes of all that belongs to it."""

import contextlib
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import frozen

from perch_lsp import wire
from perch_lsp.agent.services import Services
from perch_lsp.app.history.files import remove_files
from perch_lsp.app.worktrees.losses import only_in
from perch_lsp.app.worktrees.worktree import Worktree
from perch_lsp.errors import PerchError
from perch_lsp.learning import locks
from perch_lsp.review.mark import new_id
from perch_lsp.review.state import TrackedFile
from perch_lsp.store.chats import ChatHead
from perch_lsp.store.deletion import ChatDeletion
from perch_lsp.store.reviews import ReviewStore, Row
from perch_lsp.store.workspaces import workspace_key
from perch_lsp.workspace.text import count, listed, printable


@frozen
class Deletion:
    _services: Services
    _head: ChatHead
    _workspace: str  # the key of the one that it belongs to

    @property
    def worktree(self) -> Worktree | None:
        if not (folder := self._head.state.get("worktree")):
            return None
        return Worktree(self._head.id, Path(folder), Path(self._workspace), self._services.environ)

    async def pending_files(self) -> list[str]:
        """Name the user's files in which the chat's changes wait for review."""
        chat_id, names = self._head.id, []
        rows = await ReviewStore(self._services.database).of_chat(chat_id)
        for _, path, row in rows:
            state = wire.load(row.body, TrackedFile)
            marks = (mark for top in state.marks for mark in top.stack)
            owners = {one.chat_id for one in marks}
            owners |= {one.chat_id for one in state.operations_in_effect(path)}
            in_worktree = self.worktree and path.is_relative_to(self.worktree.top)
            if chat_id in owners and not in_worktree:
                is_inside = path.is_relative_to(self._workspace)
                names.append((path.relative_to(self._workspace) if is_inside else path).as_posix())
        return names

    async def describe(self, *, done: bool) -> str:
        """Say what deleting it would do, or has done. Call this before `run`."""
        name = f"“{self._head.title}”" if self._head.title else self._head.id
        rows = [
            f"Deleted the chat {name}."
            if done
            else f"This deletes the chat {name} for good, so its changes can no longer be rewound, "
            "and a reject that included some of them can no longer be undone."
        ]
        if files := await self.pending_files():
            rows.append(
                f"Its pending changes in {listed(files, 5)} stay, and you can still accept or "
                "reject them."
            )
        else:
            rows.append("It had no pending changes." if done else "It has no pending changes.")
        if lessons := await ChatDeletion(self._services.database).lesson_count(self._head.id):
            rows.append(
                f"What Perch learned from it stays ({count(lessons, 'lesson')}), without the "
                "words that were quoted. /timelearn lists lessons, and can undo them."
            )
        else:
            rows.append("No lessons came from it.")
        if (worktree := self.worktree) and worktree.exists:
            rows.append(f"Its worktree {'was' if done else 'is'} removed{await _losses(worktree)}.")
        return printable(" ".join(rows))

    async def run(self) -> None:
        """Delete the chat, which the caller has locked. Its text stays in free pages."""
        services, worktree = self._services, self.worktree
        agent = self._head.state.get("settings", {}).get("agent")
        # A learner that is reading the chat would store its trace after the chat has gone.
        async with locks.held(services.home, f"learning-{agent}"):
            with anyio.CancelScope(shield=True):
                try:  # the files go first, so that after a failure the chat can be deleted again
                    if worktree:
                        await worktree.remove()
                        await services.checkpoints.forget(worktree.folder)
                    await to_thread.run_sync(remove_files, services.home, self._head.id)
                except OSError as error:
                    raise PerchError(f"The chat's files couldn't be deleted: {error}") from None
                key = workspace_key(worktree.folder) if worktree else None
                await ChatDeletion(services.database).delete(self._head.id, key)
                await self._forget_undone_hunks()

    async def _forget_undone_hunks(self) -> None:
        """Drop the chat's hunks that are no longer in their files, but were kept for a redo."""
        store, chat_id = ReviewStore(self._services.database), self._head.id
        for workspace, path, row in await store.of_chat(chat_id):
            state = wire.load(row.body, TrackedFile)
            text, pending = state.text, {mark.id for mark in state.text.pending}
            text.marks = [m for m in text.marks if m.chat_id != chat_id or m.id in pending]
            text.aside = [one for one in text.aside if one.mark.chat_id != chat_id]
            state.operations = [
                one for one in state.operations if one.chat_id != chat_id or one.is_in_effect(path)
            ]
            now = None if state.is_empty else Row(new_id(), wire.dump(state))
            await store.save(workspace, {path: now}, {path: row.revision}, [])


async def _losses(worktree: Worktree) -> str:
    with contextlib.suppress(PerchError, OSError):
        if names := await only_in(worktree):
            return f", with work that your saved files lack: {listed(names)}"
        return ", with nothing in it left to apply"
    return ", with any changes that were never applied: git couldn't list them"
