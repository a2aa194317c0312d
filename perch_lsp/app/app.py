"""What a front end calls: start, find, steer and stop chats."""

import contextlib
import functools
import os
import re
import uuid
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from attrs import define, evolve

from perch_lsp import wire
from perch_lsp.agent.attachments import Attachment, Kind, grant, mentioned
from perch_lsp.agent.chat import Chat, ChatState
from perch_lsp.agent.prompt_board import PromptBoard
from perch_lsp.agent.rewind import Rewinder, Scope
from perch_lsp.agent.services import Services
from perch_lsp.agent.thread import Letter
from perch_lsp.agent.turn import Turn
from perch_lsp.app import choosing, config, knowledge_commands
from perch_lsp.app.commands import SlashCommands, is_command
from perch_lsp.app.completion import Completer
from perch_lsp.app.learning import Learning
from perch_lsp.connectors.servers import McpServers
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.execution.output import prune_chat_folders
from perch_lsp.execution.processes import Processes
from perch_lsp.execution.sandbox import Sandboxes
from perch_lsp.home import Home
from perch_lsp.models import Models
from perch_lsp.review.review import Review
from perch_lsp.review.tracker import Tracker
from perch_lsp.settings import Loaded, Settings
from perch_lsp.store.chats import ChatHead, ChatStore, StoredChat
from perch_lsp.store.database import Database
from perch_lsp.store.journal import Journal
from perch_lsp.store.ownership import Ownership
from perch_lsp.store.reviews import ReviewStore
from perch_lsp.store.workspaces import WorkspaceStore, workspace_key
from perch_lsp.types.frontend import Host
from perch_lsp.types.items import StopReason, UserItem
from perch_lsp.types.modes import DEFAULT_AGENT, ChatSettings, Choices, Permissions
from perch_lsp.workspace.files import FileLocks, Files
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.text import one_line, printable

MAX_MESSAGE_CHARACTERS = 1_000_000


@define
class _Open:
    chat: Chat
    ownership: Ownership
    turn: Turn | None = None

    @property
    def running(self) -> Turn | None:
        return self.turn if self.turn and not self.turn.ended.is_set() else None


class App:
    """Use `App.running`. The front end keeps `folders` and `editor` up to date."""

    def __init__(
        self, host: Host, folders: Sequence[Path], flags: wire.Json, tasks: TaskGroup
    ) -> None:
        home = Home.find()
        self.folders = list(folders)
        self.editor = config.EditorSettings()
        self.database = Database(home)
        files, checkpoints, processes = Files(host, FileLocks()), Checkpoints(home), Processes()
        journal, reviews = Journal(self.database), ReviewStore(self.database)
        self.services = Services(
            host=host,
            home=home,
            environ=os.environ,
            folders=self.folders,
            load_settings=self.load_settings,
            tasks=tasks,
            files=files,
            processes=processes,
            sandboxes=Sandboxes(home, os.environ),
            checkpoints=checkpoints,
            background=[],
            models=Models(home, os.environ),
            prompts=PromptBoard(host),
            chats=ChatStore(self.database),
            journal=journal,
            reviews=reviews,
            review=Review(
                Tracker(files, reviews, self.folders, lambda file: host.show_changes([file])),
                journal,
                checkpoints,
            ),
            workspaces=WorkspaceStore(self.database),
            servers=McpServers(home, os.environ, tasks, processes),
            watchers=[],
        )
        self.learning = Learning(self.services, self.database)
        self.services.watchers.append(self.learning)
        self.commands = SlashCommands(self.services, self.learning.commands, self.usual_agent)
        self.completer = Completer(self.services, self.commands)
        self._flags = flags
        self._open: dict[str, _Open] = {}
        self._opening = anyio.Lock(fast_acquire=True)

    @classmethod
    @contextlib.asynccontextmanager
    async def running(
        cls, host: Host, folders: Sequence[Path], flags: wire.Json | None = None
    ) -> AsyncIterator["App"]:
        """At its end every turn is cancelled and stored, and every process is gone."""
        failure = None
        async with contextlib.AsyncExitStack() as stack:
            closers = await stack.enter_async_context(contextlib.AsyncExitStack())
            tasks = await stack.enter_async_context(anyio.create_task_group())
            app = cls(host, folders, flags or {}, tasks)
            closers.push_async_callback(app._aclose)
            tasks.start_soon(app.prune)
            try:
                yield app
            except Exception as error:  # the task group would wrap it
                failure = error
            tasks.cancel_scope.cancel()
        if failure:
            raise failure

    async def _aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.services.processes.aclose()
            await self.services.models.aclose()
            with contextlib.suppress(PerchError):  # it can be followed again from what is stored
                await self.services.review.tracker.flush()
            self.database.close()
            for entry in self._open.values():
                entry.ownership.release()

    @property
    def workspace(self) -> str:
        return workspace_key(self.folders[0]) if self.folders else ""

    async def load_settings(self) -> Loaded:
        remembered = await self.services.workspaces.recall(self.workspace)
        read = functools.partial(
            config.load,
            self.services.home,
            self.folders[0] if self.folders else None,
            trusted=remembered.trusted,
            editor=self.editor,
            flags=self._flags,
        )
        return await to_thread.run_sync(read)

    async def remembered(self) -> Choices:
        """What the user has chosen in this workspace, which comes before the settings files."""
        chosen = (await self.services.workspaces.recall(self.workspace)).choices
        return evolve(chosen, **dict.fromkeys({"model", "agent"} & set(self._flags)))

    async def usual_agent(self) -> str:
        """The one that a new chat would be with."""
        with contextlib.suppress(PerchError):
            settings, chosen = (await self.load_settings()).settings, await self.remembered()
            return chosen.agent if chosen.agent in settings.agent_names else settings.agent
        return DEFAULT_AGENT

    async def prune(self) -> None:
        for name in ("output", "scratch"):
            folder = self.services.home.state / name
            await to_thread.run_sync(prune_chat_folders, folder, abandon_on_cancel=True)
        await self.services.checkpoints.prune()

    async def start_background(self) -> None:
        """The front end is here for more than one turn."""
        self.services.tasks.start_soon(self.learning.run)
        # The provider's library is loaded before it is needed. What is wrong, a turn reports.
        with contextlib.suppress(PerchError):
            settings = (await self.load_settings()).settings
            model = choosing.usual_model(settings, await self.remembered())
            await self.services.models.warm(model, settings)

    async def new_chat(self, choices: Choices) -> Chat:
        """It is stored from its first message on."""
        loaded = await self.load_settings()
        settings = loaded.settings
        remembered = await self.remembered()
        known = remembered.agent if remembered.agent in settings.agent_names else None
        agent = choices.agent or known or settings.agent
        choosing.check_agent(agent, settings)
        model = settings.model_of(agent)
        defaults = ChatSettings(settings.mode, settings.permissions, False, model, agent=agent)
        head = ChatHead(uuid.uuid4().hex[:12], "", 0, wire.dump(ChatState(defaults)))
        chat = Chat(self.services, StoredChat(head, self.workspace, [], [], {}), settings)
        chat.choose(Choices(effort=settings.effort))
        own_model = settings.of_agent(agent).model  # what was chosen here may have been for another
        chat.choose(evolve(remembered, agent=None, model=None if own_model else remembered.model))
        await choosing.check(chat, choices)
        if (limit := loaded.project_limit) and limit.stricter_than(chat.settings.permissions):
            chat.choose(Choices(permissions=limit))
        if chat.settings.permissions is Permissions.TAKE_THE_WHEEL and not choices.permissions:
            chat.cautions.append("Nothing will ask: this workspace is set to take-the-wheel.")
        chat.choose(choices)
        self._open[chat.id] = _Open(chat, Ownership(self.services.home, chat.id))
        return chat

    async def chat(self, chat_id: str) -> Chat:
        """An open chat, or a stored one, which this process then owns."""
        if chat_id not in self._open:
            async with self._opening:
                if chat_id not in self._open:
                    self._open[chat_id] = await self._resume(chat_id)
        return self._open[chat_id].chat

    async def _resume(self, chat_id: str) -> _Open:
        unknown = UsageError(f"There is no chat {chat_id[:40]!r}. `perch-lsp chats` lists them.")
        if not re.fullmatch("[0-9a-f]{12}", chat_id):
            raise unknown
        with contextlib.ExitStack() as on_failure:
            ownership = Ownership(self.services.home, chat_id)
            on_failure.callback(ownership.release)
            try:
                stored = await self.services.chats.load(chat_id)
                chat = Chat(self.services, stored, Settings()) if stored else None
            except (UsageError, LookupError, TypeError) as error:
                raise PerchError(
                    f"Chat {chat_id} is damaged in {self.database.path}. Start a new chat."
                ) from error
            if stored is None or chat is None:
                raise unknown
            if stored.workspace not in ("", *map(workspace_key, self.folders)):
                raise UsageError(f"Chat {chat_id} belongs to {stored.workspace}; resume it there.")
            with contextlib.suppress(UsageError):  # each turn reads them again, and reports that
                chat.config = (await self.load_settings()).settings
            on_failure.pop_all()
        return _Open(chat, ownership)

    async def send(self, chat: Chat, text: str, attachments: Sequence[Attachment] = ()) -> Turn:
        """Starts a turn, or steers the one that runs. It doesn't wait for the model."""
        if not text.strip():
            raise UsageError("The message is empty.")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise UsageError(
                f"The message is over {MAX_MESSAGE_CHARACTERS:,} characters. "
                "Put it in a file, and name that."
            )
        text = await knowledge_commands.respelled(chat, printable(text))
        entry = self._open[chat.id]
        while entry.running and entry.running.closing:
            await entry.running.ended.wait()
        if not (commanded := is_command(text)):
            waiting = [Attachment(Kind.ATTACHED, path) for path in chat.state.attached]
            attachments = list(dict.fromkeys([*attachments, *waiting, *mentioned(chat, text)]))
            grant(chat, attachments)
            chat.state.attached = []
        steered = entry.running
        turn = entry.turn = steered or Turn(chat)
        chat.transcript.add(
            UserItem(text=text, context=[a.label for a in attachments if a.kind is not Kind.OPEN])
        )
        command = None
        if commanded:
            turn.context = list(attachments)
            command = functools.partial(self.commands.run, chat, turn, text)
        else:
            turn.post(Letter(text, list(attachments)))
            chat.title = chat.title or one_line(text)
        if not steered:
            turn.command = command
            self.services.tasks.start_soon(turn.run)
        elif command:
            try:
                await command()
            except PerchError as error:  # no reason to end the turn
                chat.transcript.notice(str(error), "error")
        return turn

    async def rewind(self, chat: Chat, turn_id: str, scope: Scope) -> Rewinder:
        """Stops a running turn first, and waits until the rewind is over."""
        entry = self._open[chat.id]
        if not chat.transcript.has_turn(turn_id):
            raise UsageError(f"This chat has no turn {turn_id[:40]!r}.")
        while entry.running:
            await self.cancel(chat.id)
        turn = entry.turn = Turn(chat)
        rewinder = Rewinder(chat, turn.dialogue)
        turn.command = functools.partial(rewinder.rewind, turn_id, scope)
        self.services.tasks.start_soon(turn.run)
        await turn.ended.wait()
        if turn.failure or turn.item.stop_reason is StopReason.CANCELLED:
            raise PerchError(str(turn.failure or "The rewind was stopped."))
        return rewinder

    def is_running(self, chat_id: str) -> bool:
        return chat_id in self._open and self._open[chat_id].running is not None

    async def cancel(self, chat_id: str) -> None:
        if (entry := self._open.get(chat_id)) and (turn := entry.running):
            turn.cancel()
            await turn.ended.wait()

    async def configure(self, chat: Chat, choices: Choices) -> None:
        await choosing.configure(chat, choices)
        if chat.transcript.turn_id:
            await chat.store()

    async def close(self, chat_id: str) -> None:
        """Let another process have it."""
        while entry := self._open.get(chat_id):
            await self.cancel(chat_id)
            for task in entry.chat.tasks.running:
                await task.stop()
            await entry.chat.settled()
            if not entry.running:
                break
        if entry and chat_id in self._open:
            del self._open[chat_id]
            entry.chat.closed = True
            entry.ownership.release()

    async def close_all(self) -> None:
        async with anyio.create_task_group() as closing:
            for chat_id in self._open:
                closing.start_soon(self.close, chat_id)

    async def recent(self, limit: int) -> list[ChatHead]:
        return await self.services.chats.recent(self.workspace, limit)
