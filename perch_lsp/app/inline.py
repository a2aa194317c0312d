"""Starts inline edits, each in a chat of its own."""

from collections.abc import Sequence
from pathlib import Path

from attrs import define, field

from perch_lsp.agent.conversation import QueuedMessage
from perch_lsp.agent.inline.edit import Target
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.chats import OpenChat, OpenChats
from perch_lsp.app.turns import checked_message
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.types.chats import StartedTurn
from perch_lsp.types.items import UserItem
from perch_lsp.types.modes import Choices
from perch_lsp.workspace import sync
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.following import Lines
from perch_lsp.workspace.text import split_lines

_KEPT_OPEN = 5


@define
class InlineEdits:
    _workspace: Workspace
    _chats: OpenChats
    _started: list[str] = field(init=False, factory=list)  # the ids of their chats

    async def start(
        self,
        path: Path,
        lines: Lines,
        selected: str,
        instruction: str,
        chat_id: str | None = None,
        attachments: Sequence[Attachment] = (),
    ) -> StartedTurn:
        """Have the model change those lines. With a `chat_id`, this refines that chat's edit."""
        buffer = self._workspace.documents.buffers().get(path)
        seen = buffer.text if buffer else None  # before any wait, in which the user may type
        instruction = checked_message(instruction)
        # Read once for both the new chat and its turn, since the user is waiting.
        loaded = None if chat_id else await self._workspace.load_settings()
        own_id = chat_id or (await self._chats.create(Choices(), loaded=loaded)).id
        entry = await self._chats.open(own_id)
        try:
            target = await self._target(entry, path, lines, selected, seen)
            await self._stop_earlier_edit(entry)
        except PerchError:
            if chat_id is None:
                await self._chats.close(entry.chat.id)
            raise
        chat, lines = entry.chat, target.lines
        chat.is_listed &= bool(chat.transcript.turn_id)
        turn = entry.new_turn(target)
        label = Attachment(AttachmentKind.SELECTION, path, (lines.start + 1, lines.end)).label
        chat.transcript.add(UserItem(text=instruction, context=[label]))
        attached = chat.attachments.collect(attachments, instruction)
        turn.post(QueuedMessage(instruction, attached, about=[path]))
        turn.settings_just_read = loaded
        turn.start()
        if chat_id is None:
            self._started.append(chat.id)
            chat.services.task_group.start_soon(self._close_old_chats)
        return StartedTurn(chat.id, turn.item.id)

    async def _target(
        self, entry: OpenChat, path: Path, lines: Lines, selected: str, seen: str | None
    ) -> Target:
        roots = entry.chat.roots.current()
        if roots.containing(path) is None:
            raise UsageError(f"{path.name} is outside the workspace, so Perch can't edit it.")
        roots.check([path], write=True)
        if (document := await self._workspace.files.read(path)) is None:
            raise UsageError(f"There is no file {roots.show(path)}.")
        sync.refuse_unsafe(document, roots.show(path))
        size = len(split_lines(document.text))
        if seen is not None:
            lines = lines.after(hunks.between(seen, document.text))
        if lines.start > size:
            raise UsageError(f"{roots.show(path)} has no line {lines.start + 1}.")
        lines = Lines(lines.start, max(min(lines.end, size), lines.start + 1))
        return Target(path, document.text, lines, selected)

    async def _stop_earlier_edit(self, entry: OpenChat) -> None:
        while turn := entry.running:
            if not turn.item.inline:
                raise PerchError(
                    "That edit's chat is still working. Wait for it, or start a new edit."
                )
            await entry.cancel()

    async def _close_old_chats(self) -> None:
        """Close all but the latest. One that is refined or loaded later is opened again."""
        old, self._started = self._started[:-_KEPT_OPEN], self._started[-_KEPT_OPEN:]
        for entry in filter(None, map(self._chats.get, old)):
            if not (entry.running or entry.chat.is_listed):
                await self._chats.close(entry.chat.id)
