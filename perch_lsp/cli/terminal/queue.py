"""Shows and changes the messages that wait for a turn to end: the command /queue."""

import re

from attrs import define, field

from perch_lsp.app.session import Session
from perch_lsp.cli.escapes import visible
from perch_lsp.cli.terminal.keyboard import Interactive, Interrupted
from perch_lsp.cli.terminal.screen import Screen
from perch_lsp.errors import UsageError
from perch_lsp.types.chats import QueuedText
from perch_lsp.workspace.text import one_line

ARGUMENTS = "[MESSAGE|edit N|remove N|send N]"
_CHANGE = re.compile(r"(edit|remove|send)(?:\s+(\d{1,9}))?")
_SHOWN = 3


@define
class Queue:
    _session: Session
    _screen: Screen
    _keyboard: Interactive
    messages: list[QueuedText] = field(init=False, factory=list)  # as the session last reported

    def rows(self) -> list[str]:
        """Return the rows to show above the input line."""
        rows = [f"Queued {n}: {one.text}" for n, one in enumerate(self.messages[:_SHOWN], 1)]
        if self.messages:
            more = f"And {len(self.messages) - _SHOWN} more. " if self.messages[_SHOWN:] else ""
            rows.append(f"{more}To change one: /queue edit|remove|send N")
        return [visible(one_line(row, self._screen.width - 1)) for row in rows]

    async def run(self, chat_id: str, arguments: str) -> None:
        if change := _CHANGE.fullmatch(arguments):
            await self._change(chat_id, change[1], self._numbered(change[2]))
        elif arguments:
            await self._session.send(chat_id, arguments, shell=True, queue=True)
        else:
            rows = [f"Queued {n}: {one.text}" for n, one in enumerate(self.messages, 1)]
            empty = "Nothing is queued. During a turn, Tab or /queue MESSAGE queues a message."
            self._screen.print_wrapped("\n".join(rows) or empty)

    def _numbered(self, given: str | None) -> QueuedText:
        """Return the message with that number, or else the last."""
        if not self.messages:
            raise UsageError("Nothing is queued.")
        if not 1 <= (number := int(given or len(self.messages))) <= len(self.messages):
            raise UsageError(f"There is no queued message {number}. /queue lists them.")
        return self.messages[number - 1]

    async def _change(self, chat_id: str, verb: str, message: QueuedText) -> None:
        if verb != "edit":
            await self._session.change_queued(chat_id, message.id, None, send=verb == "send")
            return
        try:
            text = await self._keyboard.line(lambda: "Edit the queued message > ", message.text)
        except Interrupted:  # it stops the editing, and not the turn
            return
        try:
            await self._session.change_queued(chat_id, message.id, text.strip() or None)
        except UsageError:  # the turn ended meanwhile
            self._keyboard.draft = text
            raise
