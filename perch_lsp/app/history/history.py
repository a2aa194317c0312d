"""What a front end can do with stored chats, whether or not they are open."""

import contextlib
import re
import time
from collections.abc import Iterator

import anyio
from attrs import evolve, frozen

from perch_lsp.agent.services import Services
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.chats import OpenChats
from perch_lsp.app.history.deleting import Deletion
from perch_lsp.app.history.export import export
from perch_lsp.app.history.fork import plan_fork
from perch_lsp.app.summaries import Summaries
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.store.chats import ChatHead, StoredChat
from perch_lsp.store.deletion import ChatDeletion
from perch_lsp.store.ownership import Ownership
from perch_lsp.store.search import ChatSearch
from perch_lsp.types.chats import ChatSummary, ExportFormat, Forked
from perch_lsp.workspace.text import one_line

_TITLE_CHARACTERS = 200


@frozen
class History:
    _services: Services
    _workspace: Workspace
    _chats: OpenChats
    _summaries: Summaries

    async def search(self, text: str, limit: int) -> list[ChatSummary]:
        """List the workspace's chats that have all the words, newest first, each with a snippet."""
        key = self._workspace.key
        if not text.strip():
            return self._summaries.of(await self._services.chats.recent(key, limit))
        found = await ChatSearch(self._services.database).find(key, text, limit)
        summaries = self._summaries.of([match.head for match in found])
        return [evolve(one, snippet=m.snippet) for one, m in zip(summaries, found, strict=True)]

    async def rename(self, chat_id: str, title: str) -> str:
        """Give the chat a title, and return that as it is stored: one line, of limited length."""
        title = one_line(re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", " ", title), _TITLE_CHARACTERS)
        if not title:
            raise UsageError("The title is empty.")
        await self._head(chat_id)
        with self._owned(chat_id):
            if entry := self._chats.get(chat_id):
                entry.chat.title = title
            await self._services.chats.rename(chat_id, title)
        self._summaries.refresh()
        self._retitle_hunks(chat_id, title)
        return title

    async def fork(self, chat_id: str, item_id: str | None = None) -> Forked:
        """Copy the chat up to before a user's message, or to the end of another item's turn."""
        fork = plan_fork(await self._stored(chat_id), item_id)
        await self._services.chats.save_fork(
            chat_id, fork.head, fork.items, fork.message_count, fork.answer_count
        )
        return Forked(fork.head.id, fork.draft)

    async def export(self, chat_id: str, form: ExportFormat = ExportFormat.MARKDOWN) -> str:
        return export(await self._stored(chat_id), ExportFormat(form))

    async def delete(self, chat_id: str, *, dry_run: bool = False) -> str:
        """Delete the chat and say what was done. With `dry_run`, only say what would be."""
        deletion = Deletion(self._services, *await self._head(chat_id))
        await self._workspace.review.refresh()
        if dry_run:
            with self._owned(chat_id):
                return await deletion.describe(done=False)
        await self._chats.close(chat_id)
        with self._owned(chat_id):
            text = await deletion.describe(done=True)
            await deletion.run()
        with anyio.CancelScope(shield=True):
            self._retitle_hunks(chat_id, "")
            await self._workspace.review.refresh()
            await self._workspace.findings.anchors.refresh()
            try:
                await ChatDeletion(self._services.database).wipe()
            except PerchError as error:
                text += f" Its text may stay in the database until the next deletion. {error}"
        return text

    async def _head(self, chat_id: str) -> tuple[ChatHead, str]:
        """Return the chat's head and its workspace. A new chat is open before it is stored."""
        if re.fullmatch("[0-9a-f]{12}", chat_id):
            if found := await self._services.chats.head(chat_id):
                return found
            if entry := self._chats.get(chat_id):
                return ChatHead(chat_id, entry.chat.title, 0, {}, time.time()), self._workspace.key
        raise UsageError(f"There is no chat {chat_id[:40]!r}. `perch-lsp chats` lists them.")

    async def _stored(self, chat_id: str) -> StoredChat:
        await self._head(chat_id)
        if (entry := self._chats.get(chat_id)) and entry.running:
            await entry.chat.store()
        if (stored := await self._services.chats.load(chat_id)) is None:
            raise UsageError("This chat has no messages yet.")
        return stored

    @contextlib.contextmanager
    def _owned(self, chat_id: str) -> Iterator[None]:
        """Keep other processes from opening the chat, or raise if one has it open."""
        with contextlib.ExitStack() as stack:
            if self._chats.get(chat_id) is None:
                stack.callback(Ownership(self._services.home, chat_id).release)
            yield

    def _retitle_hunks(self, chat_id: str, title: str) -> None:
        tracker = self._workspace.tracker
        tracker.states.titles[chat_id] = title
        for path, file in list(tracker.published.items()):
            if any(hunk.chat_id == chat_id for hunk in file.hunks):
                tracker.publish(path, changed=False)
