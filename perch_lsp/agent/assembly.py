"""Builds a turn's loops from their parts. This is where hooks are listed.

A part that needs one function of another, such as `Chat.store`, is given just that function. Look
here to see which one it is.
"""

import functools
import uuid
from collections.abc import Iterable

from attrs import evolve

from perch_lsp.agent.calls.approvals import Approvals
from perch_lsp.agent.calls.command_runner import CommandRunner
from perch_lsp.agent.calls.containment import Containments
from perch_lsp.agent.calls.gate import Gate
from perch_lsp.agent.calls.permissions import PermissionChecker
from perch_lsp.agent.calls.prompter import Prompter
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.agent.calls.reviewing import Reviewer
from perch_lsp.agent.calls.runner import CallRunner
from perch_lsp.agent.calls.shell import CallShell
from perch_lsp.agent.changes.apply import ChangeApplier
from perch_lsp.agent.changes.own_work import OwnWork
from perch_lsp.agent.changes.rewind import Rewinder
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.compaction.compactor import Compactor
from perch_lsp.agent.compaction.facts import chat_facts
from perch_lsp.agent.context.callers import ClosedCallers
from perch_lsp.agent.context.checking import SyntaxCheck, UncheckedCode
from perch_lsp.agent.context.corrections import CorrectionContext
from perch_lsp.agent.context.diagnostics import DiagnosticsContext
from perch_lsp.agent.context.instructions import InstructionContext
from perch_lsp.agent.context.memory import MemoryContext
from perch_lsp.agent.context.project import ProjectContext
from perch_lsp.agent.context.request import RequestBuilder
from perch_lsp.agent.context.skills import SkillContext
from perch_lsp.agent.context.system_prompt import SituationContext
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Hooks
from perch_lsp.agent.inline.calls import InlineCalls
from perch_lsp.agent.inline.edit import InlineEdit
from perch_lsp.agent.inline.role import InlineRole
from perch_lsp.agent.loop import Loop
from perch_lsp.agent.reply_checks import BrokenReplyRetry, RepetitionGuard
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.subagents.agent_files import AgentFiles
from perch_lsp.agent.subagents.manager import SubagentManager
from perch_lsp.agent.subagents.role import SubagentRole
from perch_lsp.agent.subagents.subagent import SubagentPool
from perch_lsp.agent.user_hooks.events import Events
from perch_lsp.agent.user_hooks.runner import HookRunner
from perch_lsp.agent.user_hooks.tool_events import ToolEvents
from perch_lsp.agent.user_hooks.turn_events import TurnEvents
from perch_lsp.models import Job, Model
from perch_lsp.tools.base import Context, Shell, Subagents
from perch_lsp.types.items import TurnItem


class TurnParts:
    """The parts that a turn's conversations share, and the chat's own loop."""

    def __init__(self, chat: Chat, turn: TurnItem, inline: InlineEdit | None = None) -> None:
        self.chat, services, workspace = chat, chat.services, chat.workspace
        conversation, reporter, options = chat.conversation, chat.reporter, chat.options
        roots, uri = chat.roots.current, workspace.documents.uri
        stats = self.stats = TurnStats(turn, reporter, options, chat.spending, roots, uri)
        pool = self.pool = SubagentPool(conversation, reporter, options, self._subagent_loop)
        runner = self.runner = CommandRunner(
            processes=services.processes,
            sandboxes=services.sandboxes,
            environment=services.user_environment,
            models=services.models,
            scratch_folder=chat.roots.scratch_folder,
            variables_file=chat.roots.variables_file,
            tasks=chat.tasks,
            workspace=workspace,
            preferences=chat.preferences,
            options=options,
            roots=roots,
            checkpoints=chat.checkpoints,
            reporter=reporter,
            stats=stats,
        )
        self.new_shell = functools.partial(
            CallShell,
            runner,
            chat.tasks,
            services.task_group,
            conversation,
            chat.transcript,
            chat.try_to_store,
        )
        target = inline and inline.target
        role = InlineRole(target.path, is_empty=not target.text) if target else Role()
        self.main = ConversationParts(self, conversation, reporter, role)
        agent_files = AgentFiles(conversation, chat.loader, chat.router)
        self.subagents = SubagentManager(
            pool,
            conversation,
            roots,
            chat.tasks,
            services.task_group,
            self.main.approvals,
            stats,
            agent_files,
        )
        self.main.compactor.before_compacting = self._before_compacting
        self.main.compactor.facts = functools.partial(
            chat_facts, chat.transcript, stats, chat.tasks
        )
        # The hooks that only the chat's own conversation has.
        hooks = [
            self.subagents,
            agent_files,
            CorrectionContext(chat.conversation, workspace),
            UncheckedCode(conversation, reporter, options, stats),
        ]
        self.loop = (
            self.main.inline_loop(inline) if inline else self.main.loop(hooks, self.subagents)
        )

    def _subagent_loop(
        self, conversation: Conversation, reporter: Reporter, role: Role, hooks: Iterable[Hook]
    ) -> Loop:
        return ConversationParts(self, conversation, reporter, role).loop(hooks, None)

    async def subagent_window(self) -> int | None:
        """Return the context window of the subagents' model."""
        router = evolve(self.chat.router, role=SubagentRole("subagent"))

        async def window(model: Model) -> int | None:
            return router.window_of(model)

        return await router.with_model(Job.MAIN, window)

    async def _before_compacting(self, focus: str | None) -> None:
        await self.main.turn_events.before_compacting(focus)
        await self.chat.store()
        self.chat.observer.compacting(self.chat)

    def rewinder(self) -> Rewinder:
        chat, workspace = self.chat, self.chat.workspace
        return Rewinder(
            turn_id=self.stats.turn.id,
            conversation=chat.conversation,
            reporter=chat.reporter,
            tasks=chat.tasks,
            checkpoints=chat.checkpoints,
            journal=chat.services.journal,
            reverter=workspace.review.reverter(chat.roots.current(), chat.id, self.stats.turn.id),
            roots=chat.roots.current,
            reports_saves=workspace.documents.reports_saves,
            ask=self.main.approvals.ask_own_question,
            store=chat.store,
            apply_rewinds=chat.apply_rewinds,
            is_in_worktree=workspace.project is not None,
        )


class ConversationParts:
    """The parts that one conversation has for one turn, be it the chat's own or a subagent's."""

    def __init__(
        self, turn: TurnParts, conversation: Conversation, reporter: Reporter, role: Role
    ) -> None:
        chat, workspace = turn.chat, turn.chat.workspace
        self._turn, self._chat = turn, chat
        self._conversation, self._reporter, self.role = conversation, reporter, role
        self._router = evolve(chat.router, conversation=conversation, reporter=reporter, role=role)
        self._memory = MemoryContext(
            conversation, reporter, chat.options, workspace, chat.preferences.keys
        )
        self._tools = ToolRegistry(
            conversation, reporter, role, chat.options, workspace, chat.mcp_offer
        )
        self.skills = SkillContext(conversation, reporter, role, chat.loader, chat.roots)
        self.compactor = Compactor(chat.id, conversation, reporter, self._router, turn.stats)
        self.approvals = Approvals(
            chat_id=chat.id,
            turn=turn.stats.turn,
            conversation=conversation,
            reporter=reporter,
            options=chat.options,
            safety=chat.safety,
            workspace=workspace,
            preferences=chat.preferences,
            roots=chat.roots.current,
            pending=chat.pending_approvals,
            lock=chat.prompt_lock,
            store=chat.store,
        )
        task_group = chat.services.task_group
        runner = HookRunner(
            processes=chat.services.processes,
            task_group=task_group,
            commands=turn.runner,
            checkpoints=chat.checkpoints,
            roots=chat.roots,
            reporter=reporter,
            apply=self._applier(Hooks()).apply,
            remind=conversation.remind,
        )
        session = chat.hook_session, chat.options, chat.roots
        self.events = Events(*session, role, conversation.id, self.approvals, runner, task_group)
        self.turn_events = TurnEvents(self.events, conversation, reporter, role)

    def _hooks(self, extra: Iterable[Hook]) -> Hooks:
        """List the hooks of every conversation. They run in this order."""
        chat, conversation, reporter = self._chat, self._conversation, self._reporter
        return Hooks(
            DiagnosticsContext(conversation, chat.workspace.documents, chat.roots.current),
            SyntaxCheck(conversation, chat.workspace.files, chat.roots.current),
            ClosedCallers(
                conversation, chat.workspace.files, chat.roots.current, chat.options.config.ripgrep
            ),
            BrokenReplyRetry(conversation, reporter),  # before any hook that waits at a stop
            RepetitionGuard(conversation),
            *extra,
            self._tools,
            ProjectContext(conversation, chat.roots.current, self._turn.runner.environment),
            self._memory,
            InstructionContext(conversation, reporter, chat.loader, self.skills),
            self.skills,  # after InstructionContext, which finds the skills
            SituationContext(conversation, self.role, chat.options, chat.roots),
            self.turn_events,  # last, since the user's Stop hooks should see the finished work
        )

    def loop(self, extra_hooks: Iterable[Hook], subagents: Subagents | None) -> Loop:
        hooks = self._hooks(extra_hooks)
        gate = self._gate(hooks, subagents)
        self.skills.run_command = gate.run_command
        calls = CallRunner(self._conversation, self._tools, gate, self._chat.store)
        return Loop(self._conversation, self._requests(hooks).send, calls.run, hooks)

    def inline_loop(self, inline: InlineEdit) -> Loop:
        """Build an inline edit's loop. It has only the hooks that don't keep the user waiting."""
        chat, conversation, reporter = self._chat, self._conversation, self._reporter
        hooks = Hooks(
            *([CorrectionContext(conversation, chat.workspace)] if conversation.history else []),
            self._memory,
            InstructionContext(conversation, reporter, chat.loader, skills=None),
            inline,  # after those, which leaves the editor time to send the diagnostics
            BrokenReplyRetry(conversation, reporter),
        )
        gate = self._gate(hooks, None)
        usual = CallRunner(conversation, self._tools, gate, chat.store)
        calls = InlineCalls(
            inline.target, conversation, self._tools, chat.roots.current, gate, usual
        )
        return Loop(conversation, self._requests(hooks).send, calls.run, hooks)

    def _requests(self, hooks: Hooks) -> RequestBuilder:
        chat = self._chat
        return RequestBuilder(
            conversation=self._conversation,
            reporter=self._reporter,
            role=self.role,
            options=chat.options,
            router=self._router,
            stats=self._turn.stats,
            compactor=self.compactor,
            hooks=hooks,
            offer_tools=self._tools.offer,
            describe_attachments=chat.attachments.describe,
            store=chat.store,
            store_new_messages=chat.store_new_messages,
        )

    def _applier(self, hooks: Hooks) -> ChangeApplier:
        chat = self._chat
        return ChangeApplier(
            workspace=chat.workspace,
            journal=chat.services.journal,
            task_group=chat.services.task_group,
            roots=chat.roots.current,
            stats=self._turn.stats,
            hooks=hooks,
            chat_conversation=chat.conversation,
            transcript=chat.transcript,
            store=chat.store,
        )

    def _gate(self, hooks: Hooks, subagents: Subagents | None) -> Gate:
        chat, stats = self._chat, self._turn.stats
        conversation, reporter, role = self._conversation, self._reporter, self.role
        router, tools, options, roots = self._router, self._tools, chat.options, chat.roots.current
        safety, preferences, approvals = chat.safety, chat.preferences, self.approvals
        services, files = chat.services, chat.workspace.files
        containments = Containments(
            services.sandboxes, preferences, chat.tasks, stats, services.environ
        )
        own_work = OwnWork(services.journal, services.checkpoints)
        permissions = PermissionChecker(
            role, options, preferences, roots, stats, containments, own_work
        )
        reviewer = Reviewer(chat.conversation, reporter, safety, roots, files, router, stats)
        shell = self._turn.new_shell
        context = functools.partial(self._tool_context, self._applier(hooks), subagents)
        user_hooks = ToolEvents(self.events, roots, reporter, conversation.remind)
        return Gate(
            conversation,
            reporter,
            tools,
            hooks,
            user_hooks,
            permissions,
            reviewer,
            approvals,
            Prompter(tools, permissions, approvals, user_hooks),
            safety,
            stats,
            shell,
            context,
        )

    def _tool_context(
        self, applier: ChangeApplier, subagents: Subagents | None, shell: Shell
    ) -> Context:
        """Gather what one tool call may use."""
        chat = self._chat
        return Context(
            roots=chat.roots.current(),
            files=chat.workspace.files,
            reads=self._conversation.reads,
            apply_change=applier.apply,
            shell=shell,
            tasks=chat.tasks,
            output_file=chat.roots.output_folder / f"{uuid.uuid4().hex[:8]}.log",
            model=self._tools.model,
            mcp_servers=chat.workspace.mcp_servers,
            approvals=self.approvals,
            subagents=subagents,
            trace=self._reporter.trace,
            spend=functools.partial(self._turn.stats.spend, self._reporter),
            settings=chat.options.config,
            environ=chat.services.environ,
            secrets=chat.secrets,
            load_skill=self.skills.load,
            search_memory=self._memory.search,
        )
