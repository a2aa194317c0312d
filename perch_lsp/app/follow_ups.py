"""Keeps the messages that wait for a turn to end, and sends them one by one."""

import uuid
from collections.abc import Callable, Sequence

from attrs import define, evolve, field

from perch_lsp.app.chats import OpenChat
from perch_lsp.app.commands import SlashCommands
from perch_lsp.app.turns import checked_message, send_message
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.chats import FollowUp
from perch_lsp.types.items import StopReason


@define
class FollowUps:
    _commands: SlashCommands
    _on_change: Callable[[], None]
    _watched: set[str] = field(init=False, factory=set)  # the chats whose turn is waited for
    _sending: set[str] = field(init=False, factory=set)  # ids, still listed until they are sent

    async def add(
        self, entry: OpenChat, text: str, attachments: Sequence[Attachment], *, shell: bool
    ) -> None:
        message = FollowUp(uuid.uuid4().hex[:8], checked_message(text), list(attachments), shell)
        entry.chat.follow_ups.append(message)
        self.watch(entry)
        self._on_change()
        await entry.chat.store()

    async def change(self, entry: OpenChat, key: str, text: str | None, *, send: bool) -> None:
        """Give a message another text, or send it now. With neither, remove it."""
        waiting = entry.chat.follow_ups
        place = next((n for n, one in enumerate(waiting) if one.id == key), None)
        if place is None or key in self._sending:
            raise UsageError("That message is no longer queued: it has been sent or removed.")
        if text is not None:
            waiting[place] = evolve(waiting[place], text=checked_message(text))
        if send:
            await self._send(entry, place)
            self.watch(entry)
        elif text is None:
            del waiting[place]
        self._on_change()
        await entry.chat.store()

    def watch(self, entry: OpenChat) -> None:
        """Send the chat's next message when its running turn is done, and so on."""
        if entry.chat.follow_ups and entry.running and entry.chat.id not in self._watched:
            self._watched.add(entry.chat.id)
            entry.chat.services.task_group.start_soon(self._send_in_turn, entry)

    async def _send_in_turn(self, entry: OpenChat) -> None:
        chat = entry.chat
        try:
            while turn := entry.running:
                await turn.ended.wait()
                if entry.running or entry.is_closing or not chat.follow_ups:
                    continue
                if turn.item.stop_reason is StopReason.DONE:
                    await self._send(entry, 0)
                else:
                    chat.reporter.notice("The turn didn't finish, so your queued messages wait.")
        except PerchError as error:
            chat.reporter.notice(f"A queued message wasn't sent. {error}", "error")
        finally:
            self._watched.discard(chat.id)
            self._on_change()

    async def _send(self, entry: OpenChat, place: int) -> None:
        one = entry.chat.follow_ups[place]
        if one.id in self._sending:
            return
        self._sending.add(one.id)
        try:
            await send_message(entry, self._commands, one.text, one.attachments, shell=one.shell)
        finally:
            self._sending.discard(one.id)
        entry.chat.follow_ups[:] = [other for other in entry.chat.follow_ups if other.id != one.id]
