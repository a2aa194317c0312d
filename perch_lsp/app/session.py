"""The interface that every front end uses. No chat or turn crosses it, only ids and plain data."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

import anyio

from perch_lsp import wire
from perch_lsp.agent.calls.pending import PendingApprovals
from perch_lsp.agent.services import Services
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.agent.workspace import Workspace
from perch_lsp.app import choices as chat_choices
from perch_lsp.app.chats import OpenChats
from perch_lsp.app.commands import SlashCommands, is_command
from perch_lsp.app.commands.knowledge import SkillCommands
from perch_lsp.app.commands.learning import LearningCommands
from perch_lsp.app.commands.models import model_menu
from perch_lsp.app.commands.options import add_root
from perch_lsp.app.completion import Completer
from perch_lsp.app.config import SettingsLayers
from perch_lsp.app.follow_ups import FollowUps
from perch_lsp.app.history.commands import HistoryCommands
from perch_lsp.app.history.history import History
from perch_lsp.app.history.retention import Retention
from perch_lsp.app.inline import InlineEdits
from perch_lsp.app.isolation import IsolatedStore
from perch_lsp.app.learning.service import LearningService
from perch_lsp.app.preferences import Preferences
from perch_lsp.app.summaries import Summaries
from perch_lsp.app.traces import Traces
from perch_lsp.app.turns import ask_about_waiting_plan, send_message, start_rewind
from perch_lsp.app.why import LineHistory
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.knowledge.skills import Skill
from perch_lsp.review.operation import PathRename
from perch_lsp.store.chats import ChatHead
from perch_lsp.types.annotations import FileFindings
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.attachments import Attachment
from perch_lsp.types.chats import (
    ChatInfo,
    ChatPage,
    ChatSummary,
    CommandSummary,
    RewindOutcome,
    RewindScope,
    TurnOutcome,
)
from perch_lsp.types.frontend import Documents, Event, Frontend
from perch_lsp.types.items import AnyItem, FindingItem
from perch_lsp.types.messages import Note, UserMessage
from perch_lsp.types.modes import ChatSettings, Choices
from perch_lsp.types.views import ModelMenu
from perch_lsp.wire import Json

_NO_CHOICES = Choices()


class Session:
    """One front end's connection to one workspace. `App.open_session` makes it.

    A method that takes a chat's id also opens that chat, if it is only stored. What isn't about a
    chat is grouped under attributes, such as `review`, `inline`, `notes` and `preferences`.
    """

    def __init__(
        self,
        services: Services,
        folders: Sequence[Path],
        frontend: Frontend,
        documents: Documents,
        flags: Json,
    ) -> None:
        self._services, self._listeners = services, list[Callable[[Event], None]]()
        layers = SettingsLayers(services.home, flags)
        workspace = self._workspace = Workspace(services, folders, documents, layers, self._emit)
        self.preferences = Preferences(workspace, layers)
        self.review, self.findings, self.notes = (
            workspace.review,
            workspace.findings,
            workspace.notes,
        )
        self.line_history = LineHistory(services, workspace)
        self._anchors = workspace.findings.anchors, workspace.notes.anchors
        self._sending_notes = anyio.Lock()
        self.traces = Traces(services.database, workspace)
        learning = self._learning = LearningService(services, workspace, self._emit)
        self.lessons, self.scheduler = learning.lessons, learning.scheduler
        self._approvals = PendingApprovals(frontend)
        self._background = anyio.CancelScope()
        self._skills = SkillCommands(workspace)
        self._chats = OpenChats(
            services, workspace, self.preferences, self._approvals, learning, self._emit
        )
        self.inline = InlineEdits(workspace, self._chats)
        self._summaries = Summaries(workspace, self._chats, services.task_group, self._emit)
        self.history = History(services, workspace, self._chats, self._summaries)
        self.retention = Retention(services, workspace)
        self._commands = SlashCommands(
            self._skills,
            [*LearningCommands(learning).table(), *HistoryCommands(self.history).table()],
            self.preferences.usual_agent,
            workspace.mcp_servers,
        )
        self.completer = Completer(workspace, self._commands)
        self._follow_ups = FollowUps(self._commands, self._summaries.refresh)

    # Events

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Call `listener`, which must not block, with each event. Return a way to unsubscribe."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def report_status(self) -> None:
        """Emit a `ChatSummary` when a chat's changes, and keep chats unread until `mark_read`."""
        self._chats.marks_unread = True
        self.subscribe(self._summaries.on_event)

    def _emit(self, event: Event) -> None:
        for listener in tuple(self._listeners):
            listener(event)
        if isinstance(event, FileFindings):
            for entry in self._chats.all:
                entry.chat.update_finding_cards()

    # Chats

    async def new_chat(self, choices: Choices = _NO_CHOICES, *, worktree: bool = False) -> ChatInfo:
        """Start a chat. It is stored, and gets its `worktree`, at its first message."""
        chat = await self._chats.create(choices, in_worktree=worktree)
        return ChatInfo(chat.id, chat.options.settings, chat.worktree)

    async def resume(self, chat_id: str, choices: Choices) -> ChatInfo:
        """Open a stored chat, with choices that apply to it alone and are not remembered."""
        chat = (await self._chats.open(chat_id)).chat
        chat_choices.validate(chat, choices)
        chat.options.choose(choices)
        return ChatInfo(chat.id, chat.options.settings, chat.worktree)

    async def load(self, chat_id: str, limit: int, before: int | None = None) -> ChatPage:
        """Return the chat's last items, or those before an earlier page."""
        chat = (await self._chats.open(chat_id)).chat
        if chat.transcript.items_of(FindingItem):
            await chat.workspace.findings.anchors.refresh()
            chat.update_finding_cards()
        items, before = chat.transcript.page(before, limit)
        prompts, settings = self.prompts(chat_id), chat.options.settings
        (summary,) = self._summaries.of([ChatHead(chat.id, chat.title, 0, {}, time.time())])
        return ChatPage(items, chat.transcript.seq, prompts, settings, chat.title, before, summary)

    async def ask_again(self, chat_id: str) -> None:
        """Start a turn that asks about the plan that was waiting when the chat was last closed."""
        ask_about_waiting_plan(await self._chats.open(chat_id))

    async def mark_read(self, chat_id: str) -> None:
        chat = (await self._chats.open(chat_id)).chat
        if chat.is_unread:
            chat.is_unread = False
            self._summaries.refresh()
            await chat.store()

    async def requests(self, chat_id: str) -> list[str]:
        """Return the message that began each of the chat's turns, oldest first."""
        return [text for _, text in (await self._chats.open(chat_id)).chat.log.requests()]

    async def recent(self, limit: int) -> list[ChatSummary]:
        """List the workspace's chats, newest first."""
        heads = await self._services.chats.recent(self._workspace.key, limit)
        return self._summaries.of(heads)

    async def configure(self, chat_id: str, choices: Choices) -> ChatSettings:
        """Change the chat's settings, and remember the choices for the workspace's next chats."""
        chat = (await self._chats.open(chat_id)).chat
        await chat_choices.configure(chat, choices)
        if chat.transcript.turn_id:
            await chat.store()
        return chat.options.settings

    async def add_folder(self, chat_id: str, path: str) -> None:
        """Let one chat read and change a folder outside the workspace."""
        add_root((await self._chats.open(chat_id)).chat, path, read_only=False)

    async def model_menu(self, chat_id: str) -> ModelMenu:
        return await model_menu((await self._chats.open(chat_id)).chat)

    async def close(self, chat_id: str) -> None:
        """Stop the chat's turn and tasks, and let another process open it."""
        await self._chats.close(chat_id)

    async def close_all(self) -> None:
        await self._chats.close_all()

    # Turns

    async def send(
        self,
        chat_id: str,
        text: str,
        attachments: Sequence[Attachment] = (),
        *,
        shell: bool = False,
        queue: bool = False,
    ) -> str:
        """Start a turn, or steer the running one. Return its id without waiting for the model.

        With `shell`, a text that starts with `!` runs as the user's own command, with no check.
        With `queue`, it doesn't steer a running turn, but starts the next one.
        """
        entry = await self._chats.open(chat_id)
        if queue and (running := entry.running):
            await self._follow_ups.add(entry, text, attachments, shell=shell)
            return running.item.id
        turn = await send_message(entry, self._commands, text, attachments, shell=shell)
        # A command such as /rewind doesn't release waiting messages.
        if self._chats.wakes_chats and turn.has_model_work:
            self._follow_ups.watch(entry)
        return turn.item.id

    async def change_queued(
        self, chat_id: str, key: str, text: str | None, *, send: bool = False
    ) -> None:
        """Give a queued message another text, or send it now. With neither, remove it."""
        await self._follow_ups.change(await self._chats.open(chat_id), key, text, send=send)

    async def press(self, chat_id: str, command: str) -> str:
        """Run a button's slash command, which isn't shown as a message. Return its turn's id."""
        entry = await self._chats.open(chat_id)
        if not (command.startswith("/") and await self._commands.is_command(entry.chat, command)):
            raise UsageError("A button's text must be a slash command.")
        if command.startswith("/learn "):  # these work only once
            entry.chat.transcript.remove_action(command)
        turn = await send_message(entry, self._commands, command, (), shell=False, is_button=True)
        return turn.item.id

    async def run_command(self, text: str) -> None:
        """Run a slash command to its end, in a new chat. With no message, that isn't listed."""
        chat = await self._chats.create(Choices())
        await self.send(chat.id, text)
        await self.wait(chat.id)

    async def send_notes(self, chat_id: str, lead: str = "") -> str:
        """Send the user's notes on lines as one message, after `lead`, and remove them."""
        async with self._sending_notes:  # or a second press would send them again
            message = await self.notes.as_message(lead)
            text = f"My notes: {message.text}" if is_command(message.text) else message.text
            turn_id = await self.send(chat_id, text, message.attachments)
            await self.notes.anchors.remove(message.ids)
        return turn_id

    async def is_command(self, chat_id: str, text: str) -> bool:
        """Whether `send` would run the text as a command, so it can't be an answer."""
        chat = (await self._chats.open(chat_id)).chat
        return await self._commands.is_command(chat, await self._commands.normalize(chat, text))

    async def wait(self, chat_id: str) -> TurnOutcome:
        """Wait until the turn that was last started in the chat has ended."""
        if (turn := (await self._chats.open(chat_id)).turn) is None:
            raise UsageError("No turn has been started in this chat.")
        await turn.ended.wait()
        assert turn.item.stop_reason
        return TurnOutcome(turn.item.stop_reason, isinstance(turn.failure, UsageError))

    async def cancel(self, chat_id: str) -> None:
        """Stop the chat's turn and wait for its end. A chat that isn't open has none."""
        if entry := self._chats.get(chat_id):
            entry.chat.options.waiting_plan = None
            await entry.cancel()

    async def rewind(self, chat_id: str, turn_id: str, scope: RewindScope) -> RewindOutcome:
        """Stop any running turn, and go back to before `turn_id`."""
        return await start_rewind(await self._chats.open(chat_id), turn_id, scope)

    def never_wake(self) -> None:
        """Let no task or queued message start a turn in the chats opened from now on."""
        self._chats.wakes_chats = False

    def is_running(self, chat_id: str) -> bool:
        return bool((entry := self._chats.get(chat_id)) and entry.running)

    def has_tasks(self, chat_id: str) -> bool:
        """Whether the chat has background tasks, which closing it would stop."""
        return bool((entry := self._chats.get(chat_id)) and entry.chat.tasks.running)

    # Prompts

    def prompts(self, chat_id: str | None = None) -> list[Prompt]:
        """List the prompts that wait for an answer, in one chat or in all."""
        return self._approvals.waiting(chat_id)

    def answer(self, prompt_id: str, answer: object) -> None:
        """Answer a waiting prompt, with an answer from `types/approvals.py` or its JSON."""
        self._approvals.answer(prompt_id, answer)

    # The workspace

    @property
    def folders(self) -> Sequence[Path]:
        return self._workspace.folders

    def isolate(self) -> None:
        """Neither use nor change the workspace's remembered choices. Call it before any chat."""
        workspace = self._workspace
        workspace.isolated_preferences = IsolatedStore(self._services.database, workspace.key)

    def keep_allowed_changes_pending(self) -> None:
        """Put changes in the review even if the user has allowed them at a prompt."""
        self._workspace.keeps_allowed_changes_pending = True

    def set_folders(self, folders: Sequence[Path]) -> None:
        self._workspace.set_folders(folders)

    def document_changed(self, path: Path) -> None:
        """Report that a buffer was opened, changed, saved or closed, so its hunks can follow."""
        self._workspace.watcher.touched(path)
        for anchors in self._anchors:
            anchors.touched(path)

    def file_renamed(self, old: Path, new: Path) -> None:
        self._workspace.watcher.renamed(old, new)
        for anchors in self._anchors:
            anchors.renamed(PathRename(old, new))

    async def watch_changes(self) -> None:
        """Keep hunks, findings and notes in step with the files, while an editor shows them."""
        async with anyio.create_task_group() as group:
            for watcher in (self._workspace.watcher, *self._anchors):
                group.start_soon(watcher.watch)

    async def commands(self, chat_id: str | None = None) -> list[CommandSummary]:
        """List the slash commands of that chat, or of a new one."""
        chat = (await self._chats.open(chat_id)).chat if chat_id else None
        table = await self._commands.table(chat)
        return [CommandSummary(c.name, c.arguments, c.description) for c in table.values()]

    async def skills(self) -> tuple[dict[str, Skill], list[str]]:
        """Return the skills of a new chat, and the problems with those that were skipped."""
        found = await self._skills.find(await self.preferences.usual_agent())
        return found.skills, found.problems

    # The session's life

    async def start_background(self) -> None:
        """Start learning and load the provider's library, in a session of more than one turn."""

        async def learn() -> None:
            with self._background:
                await self._learning.run()

        self._services.task_group.start_soon(learn)
        self._services.task_group.start_soon(self.retention.in_background)
        await self.load_provider()
        # Or the first inline edit would wait for these.
        self._services.task_group.start_soon(self._services.user_environment.load)
        for cls in (ChatState, *get_args(AnyItem), list[AnyItem], UserMessage, Note):
            wire.prepare(cls)
            await anyio.lowlevel.checkpoint()
        with contextlib.suppress(PerchError):
            await self.skills()

    async def load_provider(self, model: str | None = None) -> None:
        """Import what a request to that model, or to the usual one, will need."""
        with contextlib.suppress(PerchError):  # the first turn reports it
            settings = (await self.preferences.load()).settings
            name = model or await self.preferences.usual_model(settings)
            await self._services.models.warm(name, settings)

    async def finish_learning(self) -> None:
        """Wait for the learning that turns have started, before the process exits."""
        await self._learning.drain()

    async def end_hooks(self) -> None:
        """Run the user's SessionEnd hooks. Only `App` calls this."""
        await self._chats.end_sessions()

    async def release(self) -> None:
        """Stop learning and the MCP servers, and give up the chats. Only `App` calls this."""
        self._background.cancel()
        await self._workspace.close()
        await self._chats.release()
