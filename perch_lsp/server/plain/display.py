"""What an editor without a Perch plugin is shown, in place of everything under `perch/`."""

from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from lsprotocol import types

from perch_lsp.server.actions.answers import subject
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection
from perch_lsp.server.documents import OpenDocuments
from perch_lsp.server.plain import cards
from perch_lsp.server.plain.document import ChatDocument
from perch_lsp.server.plain.file import ChatFile
from perch_lsp.server.plain.hints import hints
from perch_lsp.server.plain.log import Log
from perch_lsp.server.plain.page import inline
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.items import Update
from perch_lsp.types.pending import PendingFile
from perch_lsp.workspace.sync import OnDisk, Sync, compare
from perch_lsp.workspace.text import one_line

_LOOK_SECONDS = 0.2


class Display:
    def __init__(
        self, connection: Connection, client: Client, project: OpenDocuments, file: ChatFile
    ) -> None:
        self._connection, self._client, self._project = connection, client, project
        self.document = ChatDocument(connection, client, file, self.warn)
        self.log = Log(self.document.append)
        self.running: set[str] = set()  # chats
        self.save_waits: list[anyio.CancelScope] = []  # cancel one to go on without the save

    def follow(self, update: Update) -> None:
        item, chat = update.item, update.chat_id
        if item["kind"] == "notice" and item["level"] != "info":
            self.warn(item["text"])
        elif item["kind"] == "turn" and item.get("status") == "ended":
            self.running.discard(chat)
            said = self.log.last_message(chat) if item["stopReason"] == "done" else ""
            if item["stopReason"] not in ("error", "limit"):  # whose notice should stay in sight
                self.tell(one_line(said) or cards.ending(item), said)
        elif item["kind"] == "turn" and "status" in item and chat not in self.running:
            self.running.add(chat)
            self.document.show()
        self.log.follow(update)

    def announce(self, prompt: Prompt) -> None:
        self.log.prompt(prompt)
        self.document.show()
        asked = cards.by(getattr(prompt, "helper", None), one_line(subject(prompt)).rstrip("?"))
        brief = f"{asked}? Answer with a code action."
        self.tell(brief, cards.prompt_card(prompt).removeprefix("### ").strip())

    def show_changes(self, files: list[PendingFile]) -> None:
        for file in files:
            self._connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, hints(file))

    async def wait_for_save(self, paths: Sequence[Path]) -> None:
        """LSP has no way to save a buffer, so the user must."""
        names = inline(", ".join(path.name for path in paths))
        self.log.add(
            cards.paragraphs(
                f"### Save {names}",
                "The command sees only the disk, so it waits.\n"
                'Or choose "Perch: Run without saving".',
            )
        )
        self.warn(f"Save {names}: a command is waiting for it.")
        with anyio.CancelScope() as scope:
            self.save_waits.append(scope)
            try:
                for path in paths:
                    # The disk is watched, as no didSave comes for a buffer that was not announced.
                    while await self._is_unsaved(path):  # noqa: ASYNC110
                        await anyio.sleep(_LOOK_SECONDS)
            finally:
                self.save_waits.remove(scope)

    async def _is_unsaved(self, path: Path) -> bool:
        file = await to_thread.run_sync(OnDisk.look, path)
        buffer = self._project.buffers.get(path)
        return buffer is not None and compare(buffer, file) is Sync.UNSAVED

    def tell(self, brief: str, whole: str = "") -> None:
        """An editor that can't open the chat document has only these messages to go by."""
        text = brief if self._client.shows_documents else whole or brief
        self._message(types.MessageType.Info, text)

    def warn(self, text: str) -> None:
        self._message(types.MessageType.Warning, text)

    def _message(self, level: types.MessageType, text: str) -> None:
        params = types.ShowMessageParams(level, f"Perch: {text}")
        self._connection.notify(types.WINDOW_SHOW_MESSAGE, params)
