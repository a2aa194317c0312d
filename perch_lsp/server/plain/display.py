"""Shows chats and prompts through standard LSP, for an editor with no plugin."""

from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from lsprotocol import types

from perch_lsp.server.actions.answers import subject
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection
from perch_lsp.server.documents import OpenDocuments, real_path
from perch_lsp.server.plain import cards
from perch_lsp.server.plain.document import ChatDocument
from perch_lsp.server.plain.file import ChatFile
from perch_lsp.server.plain.log import Log
from perch_lsp.server.plain.page import inline
from perch_lsp.types.annotations import InlineState
from perch_lsp.types.approvals import PlanPrompt, Prompt
from perch_lsp.types.items import NoticeItem, StopReason, TurnItem
from perch_lsp.types.updates import TextAppended, Update
from perch_lsp.workspace.sync import OnDisk, Sync, compare
from perch_lsp.workspace.text import one_line

_POLL_SECONDS = 0.2


class Display:
    def __init__(
        self, connection: Connection, client: Client, project: OpenDocuments, file: ChatFile
    ) -> None:
        self._connection, self._client, self._project = connection, client, project
        self.document = ChatDocument(connection, client, file, self.warn)
        self.log = Log(self.document.append)
        self.running: set[str] = set()  # the ids of the chats that have a running turn
        self._inline: set[str] = set()  # those of them whose turn is an inline edit
        self.save_waits: list[anyio.CancelScope] = []  # cancel one to go on without the save

    def on_update(self, update: Update) -> None:
        chat, item = update.chat_id, None if isinstance(update, TextAppended) else update.item
        if isinstance(item, NoticeItem) and item.level != "info":
            self.warn(item.text)
        elif isinstance(item, TurnItem) and update.sets("status"):
            if item.status == "ended":
                self.running.discard(chat)
                self._report_end(chat, item)
            elif chat not in self.running:
                self.running.add(chat)
                if item.inline:
                    self._inline.add(chat)
                else:
                    self.document.show()
        if chat not in self._inline:
            self.log.on_update(update)

    def show_inline(self, state: InlineState) -> None:
        """Say how an inline edit has ended. It is kept out of the chat document."""
        if state.status != "working":
            self._inline.discard(state.chat_id)
        if state.status == "done":
            self.inform("Edited. Accept or reject the change with a code action.")
        elif state.status == "answered" and state.text:
            self.explain(state.text)

    def explain(self, text: str) -> None:
        """Show the start of a text as a message, and all of it in the chat document."""
        self.log.add(cards.notice(text))
        self.inform(one_line(text, 200), text)

    def text_of(self, uri: str) -> str | None:
        path = real_path(uri)
        return buffer.text if path and (buffer := self._project.buffers.get(path)) else None

    def _report_end(self, chat: str, turn: TurnItem) -> None:
        if turn.inline or turn.stop_reason in (StopReason.ERROR, StopReason.LIMIT):
            return  # this would replace the message that explains it
        answer = self.log.last_message(chat) if turn.stop_reason is StopReason.DONE else ""
        self.inform(one_line(answer) or f"{turn.status_text}.", answer)

    def show_prompt(self, prompt: Prompt) -> None:
        self.log.prompt(prompt)
        self.document.show()
        asker = None if isinstance(prompt, PlanPrompt) else prompt.helper
        question = cards.attributed(asker, one_line(subject(prompt)).rstrip("?"))
        brief = f"{question}? Answer with a code action."
        self.inform(brief, cards.prompt_card(prompt).removeprefix("### ").strip())

    async def wait_for_save(self, paths: Sequence[Path]) -> None:
        """Ask the user to save those files, and wait. LSP has no request that saves a buffer."""
        names = inline(", ".join(path.name for path in paths))
        why = 'The command sees only the disk, so it waits.\nOr choose "Perch: Run without saving".'
        self.log.add(cards.paragraphs(f"### Save {names}", why))
        self.warn(f"Save {names}: a command is waiting for it.")
        with anyio.CancelScope() as scope:
            self.save_waits.append(scope)
            try:
                for path in paths:
                    # Poll the disk: no didSave comes for a buffer that had no didOpen.
                    while await self._is_unsaved(path):  # noqa: ASYNC110
                        await anyio.sleep(_POLL_SECONDS)
            finally:
                self.save_waits.remove(scope)

    async def _is_unsaved(self, path: Path) -> bool:
        file = await to_thread.run_sync(OnDisk.look, path, self._project.buffers.get(path))
        buffer = self._project.buffers.get(path)
        return buffer is not None and compare(buffer, file) is Sync.UNSAVED

    def inform(self, brief: str, whole: str = "") -> None:
        """Show `brief` as a message, or `whole` if the editor can't open the chat document."""
        text = brief if self._client.shows_documents else whole or brief
        self._message(types.MessageType.Info, text)

    def warn(self, text: str) -> None:
        self._message(types.MessageType.Warning, text)

    def _message(self, level: types.MessageType, text: str) -> None:
        params = types.ShowMessageParams(level, f"Perch: {text}")
        self._connection.notify(types.WINDOW_SHOW_MESSAGE, params)
