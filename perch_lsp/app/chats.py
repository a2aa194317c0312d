"""Creates, resumes and closes the chats of one session."""

import contextlib
import re
import uuid
from collections.abc import Callable
from pathlib import Path

import anyio
from attrs import define, evolve, field

from perch_lsp import wire
from perch_lsp.agent.calls.pending import PendingApprovals
from perch_lsp.agent.chat import Chat, ChatObserver
from perch_lsp.agent.inline.edit import Target
from perch_lsp.agent.services import Services
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.agent.turn import Turn
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app.choices import check_agent, validate
from perch_lsp.app.preferences import Preferences, default_agent
from perch_lsp.app.renamed_folders import may_move, move_here
from perch_lsp.app.worktrees.worktree import Worktree
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.execution.tasks import Task
from perch_lsp.settings import LoadedSettings, Settings
from perch_lsp.store.chats import ChatHead, StoredChat
from perch_lsp.store.ownership import Ownership
from perch_lsp.types.modes import ChatSettings, Choices, Permissions
from perch_lsp.types.updates import Update


@define
class OpenChat:
    chat: Chat
    ownership: Ownership  # the lock that keeps other processes from opening it
    turn: Turn | None = None  # the latest
    has_mentioned: bool = False  # what is not used from the files that set Perch up
    is_closing: bool = False
    sending: anyio.Lock = field(factory=lambda: anyio.Lock(fast_acquire=True))

    @property
    def running(self) -> Turn | None:
        return self.turn if self.turn and not self.turn.ended.is_set() else None

    def new_turn(self, inline: Target | None = None) -> Turn:
        self.turn = Turn(self.chat, inline)
        return self.turn

    async def cancel(self) -> None:
        if turn := self.running:
            turn.cancel()
            await turn.ended.wait()


@define
class OpenChats:
    _services: Services
    _workspace: Workspace
    _preferences: Preferences
    _approvals: PendingApprovals
    _observer: ChatObserver
    _emit: Callable[[Update], None]
    wakes_chats: bool = field(init=False, default=True)
    marks_unread: bool = field(init=False, default=False)
    _open: dict[str, OpenChat] = field(init=False, factory=dict)
    _opening: anyio.Lock = field(init=False, factory=lambda: anyio.Lock(fast_acquire=True))

    def get(self, chat_id: str) -> OpenChat | None:
        return self._open.get(chat_id)

    @property
    def all(self) -> list[OpenChat]:
        return list(self._open.values())

    async def create(
        self, choices: Choices, *, in_worktree: bool = False, loaded: LoadedSettings | None = None
    ) -> Chat:
        """Start a chat from the settings files, then the remembered choices, then `choices`."""
        loaded = loaded or await self._preferences.load()
        settings, remembered = loaded.settings, await self._preferences.remembered()
        agent = choices.agent or default_agent(settings, remembered)
        check_agent(agent, settings)
        model = settings.model_of(agent)
        defaults = ChatSettings(settings.mode, settings.permissions, False, model, agent=agent)
        chat_id, services, folder = uuid.uuid4().hex[:12], self._services, None
        if in_worktree:
            project = self._workspace.main_folder
            folder = Worktree.plan(services.home, chat_id, project, services.environ).folder
        head = ChatHead(chat_id, "", 0, wire.dump(ChatState(defaults, worktree=folder)))
        chat = self._build(StoredChat(head, self._workspace.key, [], [], {}), settings)
        options = chat.options
        options.choose(Choices(effort=settings.effort))
        # An agent's own model comes before the remembered one, which may have been for another.
        model_choice = None if settings.of_agent(agent).model else remembered.model
        options.choose(evolve(remembered, agent=None, model=model_choice))
        validate(chat, choices)
        if (limit := loaded.project_limit) and limit.stricter_than(options.settings.permissions):
            options.choose(Choices(permissions=limit))
        if options.settings.permissions is Permissions.TAKE_THE_WHEEL and not choices.permissions:
            chat.reporter.defer_warning(
                "Nothing will ask: this workspace is set to Take the Wheel. "
                "For Ask first, send /permissions default."
            )
        options.choose(choices)
        self._open[chat.id] = OpenChat(chat, Ownership(self._services.home, chat.id))
        return chat

    async def open(self, chat_id: str) -> OpenChat:
        """Return an open chat, or resume a stored one, which this process then owns."""
        if chat_id not in self._open:
            async with self._opening:
                if chat_id not in self._open:
                    self._open[chat_id] = await self._resume(chat_id)
        return self._open[chat_id]

    async def _resume(self, chat_id: str) -> OpenChat:
        unknown = UsageError(f"There is no chat {chat_id[:40]!r}. `perch-lsp chats` lists them.")
        if not re.fullmatch("[0-9a-f]{12}", chat_id):
            raise unknown
        with contextlib.ExitStack() as on_failure:
            ownership = Ownership(self._services.home, chat_id)
            on_failure.callback(ownership.release)
            try:
                stored, moved = await self._load(chat_id)
                chat = self._build(stored, Settings()) if stored else None
            except (UsageError, LookupError, TypeError) as error:
                raise PerchError(
                    f"Chat {chat_id} is damaged in {self._services.database.path}. "
                    "Start a new chat."
                ) from error
            if stored is None or chat is None:
                raise unknown
            if stored.workspace not in ("", *self._workspace.folder_keys):
                raise UsageError(f"Chat {chat_id} belongs to {stored.workspace}; resume it there.")
            with contextlib.suppress(UsageError):  # each turn reads them again, and reports that
                chat.options.set_config((await self._preferences.load()).settings)
            if moved:
                chat.reporter.defer_warning(moved)
            on_failure.pop_all()
        return OpenChat(chat, ownership)

    async def _load(self, chat_id: str) -> tuple[StoredChat | None, str | None]:
        """Load a chat, and bring it here if its folder is gone. The text tells the user of that."""
        stored, folder = await self._services.chats.load(chat_id), self._workspace.main_folder
        is_elsewhere = stored and stored.workspace not in self._workspace.folder_keys
        if not (stored and folder and is_elsewhere and may_move(stored, folder)):
            return stored, None
        text = await move_here(self._services, stored, folder)
        return await self._services.chats.load(chat_id), text

    def _build(self, stored: StoredChat, config: Settings) -> Chat:
        services, workspace = self._services, self._workspace
        services.task_group.start_soon(services.user_environment.load)  # the first turn needs it
        if folder := stored.head.state.get("worktree"):
            workspace = workspace.for_worktree(services, Path(folder))
        chat = Chat(
            stored, config, services, workspace, self._approvals, self._observer, self._emit
        )
        chat.marks_unread = self.marks_unread
        if self.wakes_chats:
            chat.tasks.wake = lambda task: services.task_group.start_soon(self._wake, chat.id, task)
        return chat

    async def _wake(self, chat_id: str, task: Task) -> None:
        """Start a turn for a task that has ended, unless the model hears of that in another."""
        while (entry := self._open.get(chat_id)) and entry.running:
            await entry.running.ended.wait()
        if entry and task.wakes and task.describe() in entry.chat.conversation.pending_reminders:
            turn = entry.new_turn()
            entry.chat.reporter.notice(f"Task {task.id} has ended, so the agent goes on.")
            turn.start()

    async def close(self, chat_id: str) -> None:
        # Repeat, since a message may start another turn during these waits.
        while entry := self._open.get(chat_id):
            entry.is_closing = True
            await entry.cancel()
            for task in entry.chat.tasks.running:
                await task.stop()
            await entry.chat.end_session()
            await entry.chat.checkpoints.wait_until_recorded()
            if not entry.running:
                break
        if entry and chat_id in self._open:
            del self._open[chat_id]
            entry.chat.mark_closed()
            entry.ownership.release()
            if entry.chat.workspace.project:
                await entry.chat.workspace.close()

    async def close_all(self) -> None:
        async with anyio.create_task_group() as closing:
            for chat_id in self._open:
                closing.start_soon(self.close, chat_id)

    async def end_sessions(self) -> None:
        """Run the SessionEnd hooks of all the chats, as the process is about to end."""
        async with anyio.create_task_group() as ending:
            for entry in self._open.values():
                ending.start_soon(entry.chat.end_session)

    async def release(self) -> None:
        for entry in self.all:
            if entry.chat.workspace.project:
                await entry.chat.workspace.close()
            entry.ownership.release()
