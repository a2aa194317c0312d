"""A turn's questions to the user, and what their answers mean."""

import contextlib
import itertools
import uuid
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import anyio
from attrs import evolve

from perch_lsp.agent.briefing import ASK_MODE
from perch_lsp.agent.chat import Chat
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import is_ordinary_edit
from perch_lsp.permissions.rating import Rating
from perch_lsp.store.reviews import Correction
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.approvals import (
    AUTO_EDITS,
    Consent,
    FilePreview,
    HunkPreview,
    PermissionAnswer,
    PermissionPrompt,
    Plan,
    PlanAnswer,
    PlanDecision,
    PlanPrompt,
    Position,
    Prompt,
    QuestionAnswer,
    QuestionPrompt,
    Range,
)
from perch_lsp.types.changes import Change, ChangeKind, Hunk, Intent
from perch_lsp.types.items import PlanItem, SubagentItem, Todo, TodosItem, TurnItem
from perch_lsp.types.modes import ChatMode, Choices, Permissions
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import parts
from perch_lsp.workspace.text import one_line, printable

A = TypeVar("A")
_LISTED_FILES = 50


def refusal(what: str, feedback: str | None) -> Result:
    """With feedback the turn goes on. Without, the model could only guess, so it ends."""
    words = (feedback or "").strip()
    text = f"{what} They said: {words}" if words else what
    return Result(text, failed=True, rejected=True, ends_turn=not words, shown=words)


def _numbered(changes: list[Change]) -> list[dict[str, Hunk]]:
    """Each change's hunks by their ids, which count on through the files of a prompt."""
    numbers = itertools.count(1)
    return [{str(next(numbers)): hunk for hunk in change.hunks} for change in changes]


def taken(changes: list[Change], answer: PermissionAnswer) -> list[Change]:
    """What the user took. Nothing, if the answer names a hunk that wasn't offered."""
    offered = _numbered(changes)
    known = {key for by_id in offered for key in by_id}
    chosen = known if answer.hunk_ids is None else set(answer.hunk_ids)
    if answer.decision is Consent.REJECT or not chosen <= known:
        return []
    approved = []
    for change, by_id in zip(changes, offered, strict=True):
        kept = [hunk for key, hunk in by_id.items() if key in chosen]
        if kept == change.hunks:
            approved.append(evolve(change, approved=True))
        elif kept:
            after = hunks.apply(change.before.text if change.before else "", kept)
            approved.append(evolve(change, hunks=kept, after=after, approved=True))
    return approved


class TurnDialogue:
    def __init__(self, chat: Chat, turn: TurnItem, helper: SubagentItem | None = None) -> None:
        self._helper, self._name = helper, helper.name if helper else None
        self.approved: Plan | None = None  # the latest, as the user left it
        self.remark: str | None = None  # what they said with it
        self.team_approved = False
        self._chat, self._turn, self._transcript = chat, turn, chat.transcript
        self._todos: TodosItem | None = None
        self.letter_came = anyio.Event()  # replaced each time that the inbox is read

    async def permission(
        self, tool: Tool, intent: Intent, rating: Rating, offers: list[str]
    ) -> PermissionAnswer:
        roots = self._chat.roots()
        runs = intent.command or intent.code
        saves = await self._chat.services.files.edited_unsaved() if runs else []
        always = f"Always allow {', '.join(offers)} in this workspace" if offers else None
        prompt = PermissionPrompt(
            prompt_id=_new_id(),
            chat_id=self._chat.id,
            tool=tool.name,
            tool_kind=tool.kind,
            title=tool.title,
            risk=rating.risk,
            reason=rating.reason,
            command=intent.remote.request if intent.remote else runs,
            files=list(map(self._preview, intent.changes, _numbered(intent.changes))) or None,
            saves=[roots.show(path) for path in saves] or None,
            always=AUTO_EDITS if is_ordinary_edit(intent, rating.risk) else always,
            helper=self._name,
        )
        answer = await self._ask(prompt, PermissionAnswer)
        asked = intent.remote.request if intent.remote and intent.remote.names else tool.title
        if answer.decision is Consent.REJECT:
            self._heard(asked, f"Rejected. {answer.feedback or ''}")
        elif answer.feedback:
            self._heard(asked, f"Allowed. {answer.feedback}")
        self._note_objections(tool.title, intent.changes, answer)
        if answer.decision is Consent.ALWAYS and offers:
            await self._chat.services.workspaces.save_rules(self._chat.workspace, offers)
            self._transcript.notice(
                f"Saved: {', '.join(offers)}. /allowed lists and removes rules."
            )
        elif answer.decision is Consent.ALWAYS and prompt.always:
            await self._remember(Choices(auto_edits=True))
        return answer

    async def propose(self, plan: Plan) -> Result:
        if self._chat.settings.mode is ChatMode.ASK:
            raise PerchError(f"Blocked. {ASK_MODE}")
        item = self._transcript.add(PlanItem(title=plan.title, steps=plan.steps))
        prompt = PlanPrompt(prompt_id=_new_id(), chat_id=self._chat.id, plan=plan)
        answer = PlanAnswer()
        try:
            async with self.floor():
                answer = await self._ask(prompt, PlanAnswer)
        finally:
            approved = self._chat.state.plan_approved = answer.decision is PlanDecision.APPROVE
            final = (approved and answer.plan) or plan
            status = {"approve": "approved", "revise": "revised"}.get(answer.decision, "rejected")
            self._transcript.update(item, status=status, title=final.title, steps=final.steps)
        if answer.feedback:
            self._heard("A plan", answer.feedback)
        if not approved or final != plan:
            self._note(plan.title, answer.feedback, new=_steps(plan), now=_steps(final) * approved)
        if answer.decision is PlanDecision.REJECT:
            return refusal("The user rejected the plan.", answer.feedback)
        if answer.decision is PlanDecision.REVISE:
            edited = f" Their version:\n{_steps(answer.plan)}\n" if answer.plan else " "
            said = f" They said: {answer.feedback}" if answer.feedback else ""
            return Result(
                f"The user sent the plan back.{said}{edited}Propose a better one.", rejected=True
            )
        if answer.permissions is None and self._chat.settings.permissions is Permissions.PLAN:
            self._chat.choose(Choices(permissions=Permissions.DEFAULT))
        await self._remember(Choices(permissions=answer.permissions, auto_edits=answer.auto_edits))
        self._chat.state.plan_approved = True  # even if the answer tightened the permissions
        self.approved, self.remark = final, answer.feedback
        said = f" They said: {answer.feedback}" if answer.feedback else ""
        if final == plan:
            return Result(f"The user approved the plan. Carry it out now.{said}")
        return Result(
            f"The user edited and approved the plan.{said} Carry out this:\n{_steps(final)}"
        )

    async def choose(self, question: str, options: list[str]) -> str:
        prompt = QuestionPrompt(
            prompt_id=_new_id(),
            chat_id=self._chat.id,
            question=question,
            options=options,
            helper=self._name,
        )
        async with self.floor():
            return ((await self._ask(prompt, QuestionAnswer)).answer or "").strip()

    async def steered(self) -> None:
        await self.letter_came.wait()

    async def question(self, question: str, options: list[str]) -> Result:
        answer = await self.choose(question, options)
        if not answer:
            return refusal("The user did not answer.", None)
        self._heard(question, answer)
        return Result(f"The user answered: {answer}", shown="", remark=answer)

    def show_todos(self, todos: list[Todo]) -> None:
        if self._todos:
            self._transcript.update(self._todos, todos=todos)
        else:
            self._todos = self._transcript.add(TodosItem(todos=todos))

    @contextlib.asynccontextmanager
    async def floor(self) -> AsyncIterator[None]:
        """Hold it around a prompt, so that helpers ask one at a time."""
        if self._helper:
            self._transcript.update(self._helper, status="waiting")
        try:
            async with self._chat.floor:
                yield
        finally:
            if self._helper:
                self._transcript.update(self._helper, status="running")

    async def _ask(self, prompt: Prompt, answer_type: type[A]) -> A:
        await self._chat.store()  # the wait may outlast this process
        self._transcript.update(self._turn, status="waiting")
        try:
            return await self._chat.services.prompts.ask(prompt, answer_type)
        finally:
            self._transcript.update(self._turn, status="running")

    def _heard(self, asked: str, answer: str) -> None:
        """For the reviewer, which must not allow what the user has just refused."""
        text = printable(f"[{one_line(asked, 300)}] {answer}".strip())
        self._chat.state.answers.append((self._turn.id, text))

    async def _remember(self, choices: Choices) -> None:
        if choices != Choices():
            self._chat.choose(choices)
            await self._chat.services.workspaces.remember(self._chat.workspace, choices)

    def _preview(self, change: Change, by_id: dict[str, Hunk]) -> FilePreview:
        show = self._chat.roots().show
        diff = hunks.unified(change.before.text if change.before else "", change.hunks)
        if change.kind is ChangeKind.DELETE and change.members != [change.path]:
            rest = len(change.members) - _LISTED_FILES
            rows = [f"-{show(path)}" for path in change.members[:_LISTED_FILES]]
            diff = "\n".join(rows + [f"-and {rest:,} more"] * (rest > 0))
        return FilePreview(
            uri=self._chat.services.host.uri(change.path),
            path=show(change.path),
            change=change.kind,
            destination=show(change.destination) if change.destination else None,
            diff=diff,
            hunks=list(itertools.starmap(_hunk_preview, by_id.items())),
        )

    def _note_objections(self, title: str, changes: list[Change], answer: PermissionAnswer) -> None:
        """Recorded as corrections. The model hears of them in the call's result."""
        kept = {(change.path, hunk) for change in taken(changes, answer) for hunk in change.hunks}
        show = self._chat.roots().show
        for change in changes:
            for hunk in (hunk for hunk in change.hunks if (change.path, hunk) not in kept):
                old, new = printable("".join(hunk.old)), printable("".join(hunk.new))
                self._note(
                    show(change.path),
                    answer.feedback,
                    line=hunk.start + 1,
                    old=old,
                    new=new,
                    now=old,
                )
        if answer.decision is Consent.REJECT and not any(change.hunks for change in changes):
            self._note(title, answer.feedback)

    def _note(self, subject: str, feedback: str | None, **hunk: Any) -> None:
        who, words = (_new_id(), self._chat.id, self._turn.id), printable(feedback or "") or None
        correction = Correction(*who, "rejected", subject, **hunk, feedback=words, told=True)
        self._chat.services.review.tracker.note(correction)


def _hunk_preview(hunk_id: str, hunk: Hunk) -> HunkPreview:
    old, new = printable("".join(hunk.old)), printable("".join(hunk.new))
    where = Range(Position(hunk.start), Position(hunk.end))
    return HunkPreview(hunk_id, where, old, new, *parts(old, new))


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


def _steps(plan: Plan) -> str:
    return "\n".join([plan.title, *(f"{n}. {step}" for n, step in enumerate(plan.steps, 1))])
