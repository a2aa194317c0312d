"""Runs the language server from `initialize` to `exit`, and routes each method to its handler."""

import asyncio
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anyio
from lsprotocol import types

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.app.session import Session
from perch_lsp.server import progress, protocol, transport
from perch_lsp.server.client import Client
from perch_lsp.server.connection import Connection
from perch_lsp.server.documents import OpenDocuments, real_path
from perch_lsp.server.editor import Editor
from perch_lsp.server.handlers.changes import ChangeMethods
from perch_lsp.server.handlers.chats import ChatMethods
from perch_lsp.server.handlers.code_actions import CodeActions
from perch_lsp.server.handlers.commands import CommandMethods
from perch_lsp.server.handlers.history import HistoryMethods
from perch_lsp.server.handlers.lines import LineMethods
from perch_lsp.server.handlers.views import ViewMethods
from perch_lsp.server.initialize import InitializeParams, dig, initialize_result
from perch_lsp.server.plain.chat import PlainChat
from perch_lsp.server.plain.file import ChatFile


class _End:
    """Marks the end of the editor's messages."""


Arrival = bytes | InitializeParams | None  # params stand for an `initialize` that was answered


async def run(incoming: Iterator[Arrival], writer: transport.Writer, flags: wire.Json) -> int:
    loop, connection = asyncio.get_running_loop(), Connection(writer)
    arrivals: asyncio.Queue[Arrival | _End] = asyncio.Queue()

    def read() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            with contextlib.suppress(OSError):
                for body in incoming:
                    loop.call_soon_threadsafe(arrivals.put_nowait, body)
            loop.call_soon_threadsafe(end)

    def end(_: object = None) -> None:
        arrivals.put_nowait(_End())

    if sys.platform != "win32":  # where an editor ends the server by closing its input
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, end)
    editor = Editor(connection)
    async with App.running() as app:
        session = app.open_session([], editor, editor, flags)
        session.subscribe(editor.on_event)
        server = LanguageServer(connection, editor, app, session)
        connection.on_notification(types.EXIT, protocol.Nothing, end)
        app.task_group.start_soon(editor.progress.run)
        app.task_group.start_soon(editor.refresh_lenses)
        threading.Thread(target=read, daemon=True).start()
        while not isinstance(body := await arrivals.get(), _End):
            if isinstance(body, InitializeParams):
                server.on_initialize(body)
            else:
                connection.receive(body)
            await anyio.lowlevel.checkpoint()  # a request starts before the next message is read
    if editor.plain and not connection.shut_down:
        editor.plain.document.finish()
    return 0 if connection.shut_down else 1


class LanguageServer:
    def __init__(self, connection: Connection, editor: Editor, app: App, session: Session) -> None:
        self._connection, self._editor, self._session = connection, editor, session
        self._home, self._start_soon = app.home, app.task_group.start_soon
        self._started = False
        chats = ChatMethods(session, editor.uri)
        request, notification = connection.on_request, connection.on_notification

        editor.documents.on_change = session.document_changed
        editor.renames.on_rename = session.file_renamed
        methods = chats.handlers() | ChangeMethods(session.review).handlers()
        methods |= (
            ViewMethods(session).handlers() | LineMethods(session, editor.documents).handlers()
        )
        methods |= HistoryMethods(session.history).handlers()
        for method, handler in methods.items():
            request(method.name, method.params, handler)
        request(protocol.ANSWER.name, dict, chats.answer)
        request(types.INITIALIZE, InitializeParams, self._initialize)
        request(types.SHUTDOWN, protocol.Nothing, self._shutdown)
        notification(types.INITIALIZED, protocol.Nothing, self._initialized)

        handlers: dict[str, Any] = {
            types.TEXT_DOCUMENT_DID_OPEN: lambda p: self._store(p).did_open(p),
            types.TEXT_DOCUMENT_DID_CHANGE: lambda p: self._store(p).did_change(p),
            types.TEXT_DOCUMENT_DID_SAVE: lambda p: self._store(p).did_save(p),
            types.TEXT_DOCUMENT_DID_CLOSE: self._did_close,
            types.WORKSPACE_DID_RENAME_FILES: editor.renames.did_rename,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._change_folders,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._change_settings,
            types.WINDOW_WORK_DONE_PROGRESS_CANCEL: self._cancel_progress,
        }
        for name, handler in handlers.items():
            params: Any = types.METHOD_TO_TYPES[name][2]
            notification(name, params, handler)

    def _initialize(self, params: InitializeParams) -> wire.Json:
        self.on_initialize(params)
        return initialize_result(params)

    def on_initialize(self, params: InitializeParams) -> None:
        client = Client.of(params)
        self._editor.on_initialize(client, ChatFile(self._home, self._session.folders))
        if client.supports(protocol.STATUS):
            self._session.report_status()
        options = params.initialization_options
        self._session.preferences.set_editor_settings(
            user=dig(options, "settings"),
            folder=dig(options, "folderSettings"),
            options={key: dig(options, key) for key in ("user", "trainers")},
        )
        root = params.root_uri or (params.root_path and Path(params.root_path).absolute().as_uri())
        folders = [folder.uri for folder in params.workspace_folders or []]
        self._add_folders(folders or ([root] if root else []))
        self._connection.initialized = True
        self._offer_actions()

    def _offer_actions(self) -> None:
        """Register the code actions and commands, which depend on the kind of client."""
        session, display, request = self._session, self._editor.plain, self._connection.on_request
        lines = LineMethods(session, self._editor.documents)
        plain = PlainChat(session, display, lines.edit) if display else None
        actions = CodeActions(session, self._editor, plain)
        commands = CommandMethods(session, lines, plain)
        request(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionParams, actions.actions)
        request(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensParams, actions.lenses)
        request(types.WORKSPACE_EXECUTE_COMMAND, types.ExecuteCommandParams, commands.execute)
        if plain:
            request(types.TEXT_DOCUMENT_COMPLETION, types.CompletionParams, plain.complete)
            self._start_soon(plain.display.document.run)

    def _store(self, params: Any) -> OpenDocuments:
        """Return the store for a document. A chat document has its own, hidden from the agent."""
        plain = self._editor.plain
        if plain and plain.document.file.is_a_chat(real_path(params.text_document.uri)):
            return plain.document.documents
        return self._editor.documents

    def _did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        store, plain = self._store(params), self._editor.plain
        if plain and store is plain.document.documents:
            plain.document.did_close(params)
        else:
            store.did_close(params)

    def _initialized(self, _: protocol.Nothing) -> None:
        if not self._started:
            self._started = True
            self._start_soon(self._session.start_background)
            self._start_soon(self._session.watch_changes)

    async def _shutdown(self, _: protocol.Nothing) -> None:
        """Stop and store every turn before answering, since editors kill a server soon after."""
        self._connection.shut_down = True
        await self._session.close_all()
        if self._editor.plain:
            self._editor.plain.document.finish()

    def _add_folders(self, uris: list[str]) -> None:
        for folder in map(self._editor.documents.folder, uris):
            if folder and folder not in self._session.folders:
                self._session.set_folders([*self._session.folders, folder])

    def _change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = [self._editor.documents.folder(folder.uri) for folder in params.event.removed]
        self._session.set_folders([one for one in self._session.folders if one not in removed])
        self._add_folders([folder.uri for folder in params.event.added])

    def _change_settings(self, params: types.DidChangeConfigurationParams) -> None:
        if (settings := dig(params.settings, "perch")) is not None:
            self._session.preferences.set_editor_settings(user=settings)
        if (settings := dig(params.settings, "perchFolder")) is not None:
            self._session.preferences.set_editor_settings(folder=settings)

    def _cancel_progress(self, params: types.WorkDoneProgressCancelParams) -> None:
        self._start_soon(self._session.cancel, progress.chat_of(params.token))
