"""The editor, as a session's `Frontend` and `Documents`."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
from lsprotocol import types

from perch_lsp.errors import PerchError
from perch_lsp.server import protocol
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection, RequestRefused
from perch_lsp.server.debugger import EditorDebugger
from perch_lsp.server.diagnostics import Diagnostics
from perch_lsp.server.documents import OpenDocuments
from perch_lsp.server.edits import REPLY_SECONDS, Edits
from perch_lsp.server.intelligence import EditorIntelligence
from perch_lsp.server.plain.display import Display
from perch_lsp.server.plain.file import ChatFile
from perch_lsp.server.progress import Progress
from perch_lsp.server.renames import Renames
from perch_lsp.types.annotations import FileFindings, InlineState, LineNotes
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.chats import ChatSummary
from perch_lsp.types.debugging import Debugger, DebugState, TerminalRun
from perch_lsp.types.frontend import Applied, Buffer, Event, Intelligence
from perch_lsp.types.pending import PendingFile, Rejected
from perch_lsp.types.updates import Update

_PROMPT_METHODS = {m.params: m for m in (protocol.PERMISSION, protocol.PLAN, protocol.QUESTION)}


class Editor:
    attended = reports_saves = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.plain: Display | None = None  # for a client without a Perch plugin
        self.client = Client()
        self.documents = OpenDocuments()
        self.renames = Renames()
        self._diagnostics = Diagnostics(connection, self.documents)
        self.progress = Progress(connection)
        self.intelligence: Intelligence | None = None
        self.debugger: Debugger | None = None
        self._lenses_stale = asyncio.Event()
        self._changed_files: dict[str, PendingFile] = {}

    def on_initialize(self, client: Client, chat_file: ChatFile) -> None:
        self.client, self.documents.positions = client, client.positions
        if client.speaks_perch:
            self.intelligence = EditorIntelligence(self._connection, self.documents, client)
            if client.supports(protocol.DEBUG):
                debugger = self.debugger = EditorDebugger(self._connection, self.documents)
                name = protocol.DEBUG_CHANGED.name
                self._connection.on_notification(name, DebugState, debugger.on_changed)
        else:
            self.plain = Display(self._connection, client, self.documents, chat_file)

    def on_event(self, event: Event) -> None:
        if isinstance(event, PendingFile):
            self._show_changes(event)
        elif isinstance(event, Update):
            self._show_update(event)
        elif isinstance(event, ChatSummary):
            self._notify(protocol.STATUS, protocol.ChatStatus(event))
        elif isinstance(event, Rejected):
            self._show_reject(event)
        elif isinstance(event, InlineState):
            self._notify(protocol.INLINE_CHANGED, event)
            if self.plain:
                self.plain.show_inline(event)
        elif isinstance(event, LineNotes):
            self._notify(protocol.NOTES_CHANGED, event)
        elif isinstance(event, FileFindings):
            self._diagnostics.show_findings(event)
        else:
            self._notify(protocol.LEARNED, protocol.Learned(event.agent))

    def _notify(self, method: protocol.Method, params: object) -> None:
        if self.client.supports(method):
            self._connection.notify(method.name, params)

    def _show_changes(self, file: PendingFile) -> None:
        if self.plain:
            self._diagnostics.show_hunks(file)
        elif self.client.speaks_perch:
            if not self._changed_files:  # those of one command go in one notification
                asyncio.get_running_loop().call_soon(self._send_changes)
            self._changed_files[file.uri] = file
        if self.client.refreshes_lenses:
            self._lenses_stale.set()

    def _send_changes(self) -> None:
        files, self._changed_files = list(self._changed_files.values()), {}
        self._connection.notify(protocol.CHANGED.name, protocol.PendingFiles(files))

    def _show_reject(self, rejected: Rejected) -> None:
        if self.plain:
            text = f'{rejected.text} The code action "Undo the last reject" takes that back.'
            message = types.ShowMessageParams(types.MessageType.Info, text)
            self._connection.notify(types.WINDOW_SHOW_MESSAGE, message)
        self._notify(protocol.REJECTED, rejected)

    async def refresh_lenses(self) -> None:
        """Ask the editor to refresh stale code lenses, with one request at a time."""
        while await self._lenses_stale.wait():
            self._lenses_stale.clear()
            method = types.WORKSPACE_CODE_LENS_REFRESH
            await self._connection.try_request(method, None, REPLY_SECONDS)

    def buffers(self) -> Mapping[Path, Buffer]:
        return self.documents.buffers

    async def fetch(self, path: Path) -> None:
        pass

    def saved_since(self, moment: float) -> Mapping[Path, str | None]:
        return {path: saved for path, (at, saved) in self.documents.saves.items() if at >= moment}

    def uri(self, path: Path) -> str:
        return self.documents.uri(path)

    async def apply(self, change: Change) -> Applied:
        if change.kind is ChangeKind.MOVE and change.destination:
            self.renames.expect(change.path, change.destination)
        return await Edits(self._connection, self.documents, self.client).apply(change)

    async def last_terminal_run(self) -> TerminalRun:
        if not self.client.supports(protocol.TERMINAL):
            raise PerchError("This editor doesn't share its terminal. Send !COMMAND instead.")
        method, nothing = protocol.TERMINAL.name, protocol.Nothing()
        try:
            run = await self._connection.ask(method, nothing, TerminalRun, REPLY_SECONDS)
        except RequestRefused as refusal:
            raise PerchError(refusal.reason) from None
        if not (run.command or run.output):
            raise PerchError("No command has been run in the editor's terminal.")
        return run

    async def changed(self, path: Path) -> None:
        changed = anyio.Event()
        with self.documents.watching(path, changed.set):
            await changed.wait()

    async def save(self, paths: Sequence[Path]) -> None:
        if self.client.supports(protocol.SAVE):
            await self._request_quietly(protocol.SAVE, paths)

    async def save_for_command(self, paths: Sequence[Path]) -> None:
        await (self.plain.wait_for_save(paths) if self.plain else self.save(paths))

    async def reload(self, texts: Mapping[Path, str]) -> None:
        if self.client.supports(protocol.RELOAD):
            await self._request_quietly(protocol.RELOAD, list(texts))
            return
        for path, text in texts.items():
            with contextlib.suppress(PerchError):  # the caller compares again
                await Edits(self._connection, self.documents, self.client).reload(path, text)

    async def _request_quietly(self, method: protocol.Method, paths: Sequence[Path]) -> None:
        uris = protocol.Uris([self.uri(path) for path in paths])
        await self._connection.try_request(method.name, uris, REPLY_SECONDS)

    async def ask(self, prompt: Prompt) -> object:
        if self.plain:
            self.plain.show_prompt(prompt)
            await anyio.sleep_forever()  # a code action or a command gives the answer
        try:
            return await self._connection.request(_PROMPT_METHODS[type(prompt)].name, prompt)
        except RequestRefused:
            return None
        finally:
            dismissal = protocol.Dismissal(prompt.prompt_id, prompt.chat_id)
            self._connection.notify(protocol.DISMISS.name, dismissal)

    def _show_update(self, update: Update) -> None:
        if self.plain:
            self.plain.on_update(update)
        else:
            self._connection.notify(protocol.UPDATE.name, update)
        if self.client.shows_progress:
            self.progress.on_update(update)
