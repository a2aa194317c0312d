"""A chat: the parts that last from turn to turn, and how they are loaded and stored."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Protocol

import anyio

from perch_lsp import wire
from perch_lsp.agent.calls.mcp_tools import McpOffer
from perch_lsp.agent.calls.mcp_trust import McpTrust
from perch_lsp.agent.calls.pending import PendingApprovals
from perch_lsp.agent.changes.command_checkpoints import CommandCheckpoints
from perch_lsp.agent.context.attachments import Attachments
from perch_lsp.agent.context.loader import InstructionLoader
from perch_lsp.agent.context.mcp_content import McpContent
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.routing import Router, RoutingState
from perch_lsp.agent.services import Services
from perch_lsp.agent.state.log import MessageLog
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.roots import ChatRoots
from perch_lsp.agent.state.safety import SafetyRecord
from perch_lsp.agent.state.stored import ChatState
from perch_lsp.agent.stats import Spending
from perch_lsp.agent.transcript import Transcript
from perch_lsp.agent.user_hooks.events import HookSession
from perch_lsp.agent.user_hooks.transcript_file import TranscriptFile
from perch_lsp.agent.user_hooks.trust import HookTrust
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.execution.tasks import Tasks
from perch_lsp.settings import Settings
from perch_lsp.store.chats import ChatHead, Origin, StoredChat, Unstored
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.items import FindingItem
from perch_lsp.types.updates import Update
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.text import one_line

_UNREAD = "The user wrote this just before Perch stopped, and you had not read it:\n"


class ChatObserver(Protocol):
    """Is told of a chat's progress, as the learning service is. No method may block or raise."""

    def turn_started(self, chat: "Chat") -> None: ...

    def turn_ended(self, chat: "Chat") -> None: ...

    def compacting(self, chat: "Chat") -> None:
        """The chat has been stored, and its history is about to shrink."""


class Chat:
    """Holds a chat's parts. Each owns its own state, and none of them knows this class."""

    def __init__(
        self,
        stored: StoredChat,
        config: Settings,
        services: Services,
        workspace: Workspace,
        pending_approvals: PendingApprovals,
        observer: ChatObserver,
        emit: Callable[[Update], None],
    ) -> None:
        head, state = stored.head, wire.load(stored.head.state, ChatState)
        home, models = services.home, services.models
        self.id, self.title = head.id, head.title
        self.services, self.workspace, self.observer = services, workspace, observer
        # Those of the folder where it began, which may no longer be the workspace's main one.
        self.preferences = workspace.preferences_of(stored.workspace, state.former_workspaces)
        self._former_workspaces = state.former_workspaces
        self.pending_approvals = pending_approvals
        self.prompt_lock = anyio.Lock(fast_acquire=True)  # the user is asked one thing at a time
        self.closed = False
        self.is_listed = state.listed  # false while it has had only inline edits
        self.is_unread, self.marks_unread = state.unread, False  # only an editor reports reading
        self.worktree, self.follow_ups = state.worktree, state.follow_ups
        self.is_worktree_made = state.worktree_made
        self.prepare: Callable[[], Awaitable[None]] | None = None  # runs at the start of each turn

        transcript = self.transcript = Transcript(head.id, emit, stored.items, head.seq)
        reporter = self.reporter = Reporter(transcript)
        log = self.log = MessageLog(
            stored.messages, state.rewinds, state.dropped, lambda: transcript.turn_id
        )
        conversation = Conversation(head.id, log, ReadTracker(stored.seen), state.news, state.told)
        options = ChatOptions(
            state.settings,
            config,
            state.model_chosen,
            state.plan_approved,
            transcript,
            state.waiting_plan,
        )
        output, scratch = (home.state / name / head.id for name in ("output", "scratch"))
        roots = ChatRoots(
            workspace, options, state.added_roots, output, scratch, services.user_environment
        )
        self.conversation, self.options, self.roots = conversation, options, roots
        self.safety = SafetyRecord(state.rules_at_start, state.answers, state.read_outside)
        self.spending = Spending(state.spent)
        self.tasks = Tasks(roots.output_folder, state.tasks_started)
        routing = RoutingState(state.roost_pick, state.stays_local, state.windows)
        self.router = Router(
            routing, models, options, self.spending, conversation, reporter, Role()
        )
        mcp = self.mcp_content = McpContent(workspace, roots, options, self.safety)
        self.attachments = Attachments(
            state.attached, workspace, roots, options, conversation, reporter, self.secrets, mcp
        )
        self.loader = InstructionLoader(workspace, self.preferences.keys, options, roots)
        self.mcp_trust = McpTrust(workspace, self.preferences, options, reporter)
        self.mcp_offer = McpOffer(workspace, models, options, reporter)
        self.hook_session = HookSession(
            head.id,
            HookTrust(home, self.preferences, reporter),
            TranscriptFile(output / "transcript.jsonl", log),
        )
        self.checkpoints = CommandCheckpoints(
            chat_id=head.id,
            checkpoints=services.checkpoints,
            journal=services.journal,
            task_group=services.task_group,
            workspace=workspace,
            roots=roots.current,
            reporter=reporter,
        )

        self._stored_messages = len(stored.messages)
        self._unstored = Unstored()
        self._store_lock = anyio.Lock(fast_acquire=True)
        self._report_interrupted_work()

    @property
    def is_shown(self) -> bool:
        """Whether it is in the list of chats. One with only commands, such as /help, isn't."""
        return self.is_listed and bool(self.title)

    def _report_interrupted_work(self) -> None:
        """Tell the model what was still running when the chat's last process ended."""
        remind = self.conversation.remind
        if tasks := self.transcript.abandoned_tasks:
            remind(f"Background tasks that ended when Perch did: {', '.join(tasks)}.")
        if subagents := self.transcript.abandoned_subagents:
            remind(f"Subagents that ended when Perch did: {', '.join(subagents)}.")
        self.conversation.answer_open_calls(
            "Perch stopped before this call finished. It may have taken effect: check before "
            "you repeat it."
        )

    async def secrets(self) -> Secrets:
        """Return the values to hide in terminal output and variables, those of `.env` included."""
        keys = self.services.models.key_variables(self.options.config)
        secrets = Secrets.of_variables(self.services.user_environment.variables, keys)
        for folder in self.workspace.folders:
            with contextlib.suppress(PerchError, OSError):
                if document := await self.workspace.files.read(folder / ".env"):
                    secrets.collect_dotenv(document.text)
        return secrets

    async def end_session(self) -> None:
        """Run the user's SessionEnd hooks, and store what came of them."""
        if await self.hook_session.end():
            await self.try_to_store()

    def mark_closed(self) -> None:
        """Stop storing the chat, since another process may own it from now on."""
        self.closed = True

    def name_after(self, message: str) -> None:
        """Take the chat's title from its first message, which needs no model call."""
        self.title = self.title or one_line(message)

    def apply_rewinds(self) -> None:
        """Bring the history, the transcript and the plan in line with the log's rewinds."""
        self.conversation.reload_history()
        self.transcript.mark_rewound(lambda turn_id: not self.log.shows(turn_id))
        self.options.end_plan()

    def snapshot(self) -> ChatState:
        conversation, routing = self.conversation, self.router.state
        # Unread messages are stored as reminders, since someone else may resume the chat.
        unread = [_UNREAD + message.text for message in conversation.inbox]
        return ChatState(
            settings=self.options.settings,
            listed=self.is_shown,
            unread=self.is_unread,
            worktree=self.worktree,
            worktree_made=self.is_worktree_made,
            follow_ups=self.follow_ups,
            former_workspaces=self._former_workspaces,
            waiting_plan=self.options.waiting_plan,
            model_chosen=self.options.model_chosen,
            plan_approved=self.options.plan_approved,
            added_roots=self.roots.added,
            rules_at_start=self.safety.rules_at_start,
            answers=self.safety.answers,
            read_outside=self.safety.read_outside,
            attached=self.attachments.waiting,
            tasks_started=self.tasks.started,
            rewinds=self.log.rewinds,
            dropped=self.log.dropped,
            told=conversation.sent_context,
            news=[*conversation.pending_reminders, *unread],
            spent=self.spending.by_model,
            windows=routing.windows,
            roost_pick=routing.roost_pick,
            stays_local=routing.stays_local,
        )

    async def store(self) -> None:
        """Write what is new to the database. If that fails, the next call writes it."""
        if self.closed:
            return
        with anyio.CancelScope(shield=True):
            async with self._store_lock:
                new, first, options = self._unstored, self._stored_messages, self.options
                entries = enumerate(self.log.entries[first:], first)
                new.messages = [(position, turn, entry) for position, (turn, entry) in entries]
                new.items |= self.transcript.take_unstored()
                new.seen |= self.conversation.reads.take_unstored()
                new.trace += self.reporter.take_unstored()
                state = wire.dump(self.snapshot())
                head = ChatHead(self.id, self.title, self.transcript.seq, state)
                user = (options.config.user_id, options.user_is_trainer)
                origin = Origin(*user, options.settings.agent, self.preferences.key)
                await self.services.chats.save(head, origin, new)
                self._unstored, self._stored_messages = Unstored(), first + len(new.messages)

    def update_finding_cards(self) -> None:
        """Mark the cards of closed findings, and unmark those that an undo has reopened."""
        transcript, seq = self.transcript, self.transcript.seq
        if cards := transcript.items_of(FindingItem):
            states = self.workspace.findings.states()
            for card in cards:
                gone = card.closed or "Dismissed, or replaced by a later review"
                transcript.update(card, closed=states.get(card.finding_id, gone))
        if transcript.seq != seq:  # there may be no turn to store it
            self.services.task_group.start_soon(self.try_to_store)

    async def store_new_messages(self) -> None:
        """Store the chat only if it has messages that are not stored yet."""
        if len(self.log.entries) > self._stored_messages:
            await self.store()

    async def try_to_store(self) -> None:
        """Store the chat, and ignore a failure, which a turn will meet and report."""
        with contextlib.suppress(PerchError):
            await self.store()
