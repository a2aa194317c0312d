"""Deletes the chats that are older than the user wants them kept."""

import contextlib
import time

from attrs import frozen

from perch_lsp.agent.services import Services
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.history.deleting import Deletion
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.store.deletion import ChatDeletion
from perch_lsp.store.ownership import Ownership
from perch_lsp.store.search import ChatSearch
from perch_lsp.workspace.text import count

_DAY_SECONDS = 24 * 3600


@frozen
class Retention:
    _services: Services
    _workspace: Workspace

    async def prune(self) -> str:
        """Delete the old chats of every workspace, and say what was done."""
        if (days := (await self._workspace.load_settings()).settings.keep_chats_days) is None:
            raise UsageError("Chats are kept for ever, until you set keep_chats_days.")
        before = time.time() - days * _DAY_SECONDS
        store, deleted = ChatDeletion(self._services.database), 0
        for chat_id in (old := await store.unused_since(before)):
            with contextlib.suppress(PerchError):  # such as one that is open
                deleted += await self._delete(chat_id, before)
        if deleted:
            await store.reclaim()
        text = f"Deleted {count(deleted, 'chat')} that had been unused for {count(days, 'day')}."
        if kept := len(old) - deleted:
            text += (
                f" Kept {kept:,}: a chat stays while it is open, or has pending changes, queued "
                "messages or a worktree."
            )
        return text

    async def in_background(self) -> None:
        """Prune if the user has asked for that, and index the rest so that a search is quick."""
        if self._services.database.path.exists():
            with contextlib.suppress(PerchError):
                await self.prune()
            with contextlib.suppress(PerchError):  # a search reports it
                await ChatSearch(self._services.database).catch_up()

    async def _delete(self, chat_id: str, before: float) -> bool:
        with contextlib.ExitStack() as stack:
            stack.callback(Ownership(self._services.home, chat_id).release)
            if (found := await self._services.chats.head(chat_id)) is None:
                return False
            head, deletion = found[0], Deletion(self._services, *found)
            has_worktree = deletion.worktree and deletion.worktree.top.exists()
            is_needed = head.updated_at >= before or has_worktree or head.state.get("followUps")
            if is_needed or await deletion.pending_files():
                return False
            await deletion.run()
        return True
