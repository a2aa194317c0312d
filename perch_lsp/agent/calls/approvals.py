"""Asks the user for a permission, a plan's approval or an answer, and acts on what they say."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import anyio
from attrs import define, field

from perch_lsp.agent.calls.pending import PendingApprovals
from perch_lsp.agent.calls.previews import previews, taken_changes
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import ASK_MODE
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.safety import SafetyRecord
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import is_ordinary_edit
from perch_lsp.permissions.rating import Rating
from perch_lsp.permissions.rules import READ_ONLY_COMMANDS
from perch_lsp.store.reviews import Correction
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.approvals import (
    AUTO_EDITS,
    Consent,
    PermissionAnswer,
    PermissionPrompt,
    Plan,
    PlanAnswer,
    PlanDecision,
    PlanPrompt,
    Prompt,
    QuestionAnswer,
    QuestionPrompt,
)
from perch_lsp.types.changes import Change, Intent
from perch_lsp.types.items import PlanItem, Todo, TodosItem, TurnItem
from perch_lsp.types.modes import ChatMode, Choices, Permissions
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import printable

A = TypeVar("A")


def rejection(what: str, feedback: str | None) -> Result:
    """Return a rejected call's result. It ends the turn unless the user said what to do instead."""
    words = (feedback or "").strip()
    text = f"{what} They said: {words}" if words else what
    return Result(text, failed=True, rejected=True, ends_turn=not words, shown=words)


@define
class Approvals:
    """Asks on behalf of one conversation, during one turn."""

    _chat_id: str
    _turn: TurnItem
    _conversation: Conversation
    _reporter: Reporter
    _options: ChatOptions
    _safety: SafetyRecord
    _workspace: Workspace
    _preferences: WorkspaceStore
    _roots: Callable[[], Roots]
    _pending: PendingApprovals
    _lock: anyio.Lock
    _store: Callable[[], Awaitable[None]]
    # The last plan that was approved, with the user's edits, and what they said with it.
    approved_plan: Plan | None = field(init=False, default=None)
    plan_feedback: str | None = field(init=False, default=None)
    _todos: TodosItem | None = field(init=False, default=None)

    @property
    def attended(self) -> bool:
        return self._pending.frontend.attended

    @property
    def is_busy(self) -> bool:
        """Whether another of the chat's prompts is waiting for the user."""
        return self._lock.locked()

    @contextlib.asynccontextmanager
    async def prompt_lock(self) -> AsyncIterator[None]:
        """Hold this around a prompt, so that parallel subagents ask one at a time."""
        self._reporter.update_card(status="waiting")
        try:
            async with self._lock:
                yield
        finally:
            self._reporter.update_card(status="running")

    async def ask_permission(
        self, tool: Tool, title: str, intent: Intent, rating: Rating, rules: list[str]
    ) -> PermissionAnswer:
        """Ask whether a call may run; "always" saves `rules`. The caller holds `prompt_lock`."""
        roots, runs = self._roots(), intent.command or intent.code
        typed = intent.typed and intent.typed.text
        saves = await self._workspace.files.edited_unsaved() if runs or typed else []
        always = f"Always allow {', '.join(rules)} in this workspace" if rules else None
        if rules == [READ_ONLY_COMMANDS]:
            always = "Always allow read-only commands in this workspace, in the read-only sandbox"
        prompt = PermissionPrompt(
            prompt_id=_new_id(),
            chat_id=self._chat_id,
            tool=tool.name,
            tool_kind=tool.kind,
            title=title,
            risk=rating.risk,
            reason=rating.reason,
            command=intent.remote.request if intent.remote else typed or runs,
            files=previews(intent.changes, roots, self._workspace.documents.uri) or None,
            saves=[roots.show(path) for path in saves] or None,
            always=AUTO_EDITS if is_ordinary_edit(intent, rating.risk) else always,
            helper=self._reporter.subagent_name,
        )
        answer = await self._ask(prompt, PermissionAnswer)
        asked = intent.remote.request if intent.remote and intent.remote.names else title
        if answer.decision is Consent.REJECT:
            self._safety.add_answer(self._turn.id, asked, f"Rejected. {answer.feedback or ''}")
        elif answer.feedback:
            self._safety.add_answer(self._turn.id, asked, f"Allowed. {answer.feedback}")
        self._record_rejected_hunks(title, intent.changes, answer)
        if answer.decision is Consent.ALWAYS and rules:
            await self._preferences.save_rules(rules)
            self._reporter.transcript.notice(
                f"Saved: {', '.join(rules)}. /allowed lists and removes rules."
            )
        elif answer.decision is Consent.ALWAYS and prompt.always:
            await self._remember(Choices(auto_edits=True))
        return answer

    async def propose(self, plan: Plan) -> Result:
        """Ask the user to approve a plan, and return what the model is told of the answer."""
        options, transcript = self._options, self._reporter.transcript
        if options.settings.mode is ChatMode.ASK:
            raise PerchError(f"Blocked. {ASK_MODE}")
        item = transcript.add(PlanItem(title=plan.title, steps=plan.steps))
        prompt = PlanPrompt(prompt_id=_new_id(), chat_id=self._chat_id, plan=plan)
        options.waiting_plan = plan
        try:
            async with self.prompt_lock():
                answer = await self._ask(prompt, PlanAnswer)
        except BaseException as error:
            transcript.update(item, status="cancelled")
            if isinstance(error, Exception):  # a cancel may be the editor's exit
                options.waiting_plan = None
            raise
        finally:
            options.end_plan()  # the new plan takes the place of any earlier one
        options.waiting_plan, approved = None, answer.decision is PlanDecision.APPROVE
        final = (approved and answer.plan) or plan
        status = {"approve": "approved", "revise": "revised"}.get(answer.decision, "rejected")
        shown, words = answer.plan or plan, printable(answer.feedback or "") or None
        transcript.update(item, status=status, title=shown.title, steps=shown.steps, feedback=words)
        if answer.feedback:
            self._safety.add_answer(self._turn.id, "A plan", answer.feedback)
        if not approved or final != plan:
            now = _steps(final) if approved else ""
            self._record_correction(plan.title, answer.feedback, new=_steps(plan), now=now)
        feedback = f" They said: {answer.feedback}" if answer.feedback else ""
        if answer.decision is PlanDecision.REJECT:
            return rejection("The user rejected the plan.", answer.feedback)
        if answer.decision is PlanDecision.REVISE:
            edited = f" Their version:\n{_steps(answer.plan)}\n" if answer.plan else " "
            text = f"The user sent the plan back.{feedback}{edited}Propose a better one."
            return Result(text, rejected=True)
        options.approve_plan()
        if answer.permissions is None and options.settings.permissions is Permissions.PLAN:
            options.choose(Choices(permissions=Permissions.DEFAULT))
        await self._remember(Choices(permissions=answer.permissions, auto_edits=answer.auto_edits))
        options.approve_plan()  # again, since tightening the permissions ends an approval
        self.approved_plan, self.plan_feedback = final, answer.feedback
        if final == plan:
            return Result(f"The user approved the plan. Carry it out now.{feedback}")
        return Result(
            f"The user edited and approved the plan.{feedback} Carry out this:\n{_steps(final)}"
        )

    async def ask_own_question(self, question: str, options: list[str]) -> str:
        """Ask one of Perch's own questions. Return the answer, which is empty if there is none."""
        prompt = QuestionPrompt(
            prompt_id=_new_id(),
            chat_id=self._chat_id,
            question=question,
            options=options,
            helper=self._reporter.subagent_name,
        )
        async with self.prompt_lock():
            return ((await self._ask(prompt, QuestionAnswer)).answer or "").strip()

    async def question(self, question: str, options: list[str]) -> Result:
        """Ask the model's question, and return what the model is told of the answer."""
        answer = await self.ask_own_question(question, options)
        if not answer:
            return rejection("The user did not answer.", None)
        self._safety.add_answer(self._turn.id, question, answer)
        return Result(f"The user answered: {answer}", shown="", remark=answer)

    async def wait_for_message(self) -> None:
        """Wait until the user has written something that the model hasn't read."""
        await self._conversation.message_arrived.wait()

    def show_todos(self, todos: list[Todo]) -> None:
        if self._todos:
            self._reporter.transcript.update(self._todos, todos=todos)
        else:
            self._todos = self._reporter.show(TodosItem(todos=todos))

    async def _ask(self, prompt: Prompt, answer_type: type[A]) -> A:
        await self._store()  # the wait may outlast this process
        self._reporter.transcript.update(self._turn, status="waiting")
        try:
            return await self._pending.ask(prompt, answer_type)
        finally:
            self._reporter.transcript.update(self._turn, status="running")

    async def _remember(self, choices: Choices) -> None:
        """Apply choices to this chat, and keep them for the workspace's next chats."""
        if choices != Choices():
            self._options.choose(choices)
            await self._preferences.remember(choices)

    def _record_rejected_hunks(
        self, title: str, changes: list[Change], answer: PermissionAnswer
    ) -> None:
        left = taken_changes(changes, answer)
        taken = {(change.path, hunk) for change in left if change for hunk in change.hunks}
        show = self._roots().show
        for change in changes:
            for hunk in (hunk for hunk in change.hunks if (change.path, hunk) not in taken):
                old, new = printable("".join(hunk.old)), printable("".join(hunk.new))
                lines = {"line": hunk.start + 1, "old": old, "new": new, "now": old}
                self._record_correction(show(change.path), answer.feedback, **lines)
        if answer.decision is Consent.REJECT and not any(change.hunks for change in changes):
            self._record_correction(title, answer.feedback)
        elif answer.decision is not Consent.REJECT:
            for change, kept in zip(changes, left, strict=True):
                if not (kept or change.hunks):
                    subject = f"{change.kind.capitalize()} {show(change.path)}"
                    self._record_correction(subject, answer.feedback)

    def _record_correction(self, subject: str, feedback: str | None, **hunk: Any) -> None:
        """Record a rejection for the learner. The model hears of it in the call's result."""
        ids, words = (_new_id(), self._chat_id, self._turn.id), printable(feedback or "") or None
        correction = Correction(*ids, "rejected", subject, **hunk, feedback=words, told=True)
        self._workspace.tracker.queue_correction(correction)


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


def _steps(plan: Plan) -> str:
    return "\n".join([plan.title, *(f"{n}. {step}" for n, step in enumerate(plan.steps, 1))])
