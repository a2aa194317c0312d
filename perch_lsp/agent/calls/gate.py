"""The gate: every tool call is parsed, assessed, decided, asked about, run and recorded here."""

import functools
import logging
import time
from collections.abc import Callable

import anyio
from attrs import define, evolve, field

from perch_lsp.agent.calls.approvals import Approvals, rejection
from perch_lsp.agent.calls.command_runner import Protection, Unprotected
from perch_lsp.agent.calls.permissions import Assessment, PermissionChecker
from perch_lsp.agent.calls.previews import approved_changes
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.agent.calls.shell import CallShell
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hooks
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.safety import SafetyRecord
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import Decision
from perch_lsp.permissions.reviewer import ReviewerDecision
from perch_lsp.store.database import StoreError
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.base import Context, Result, Shell, Tool
from perch_lsp.tools.subagents import RunFlock, SpawnSubagent
from perch_lsp.types.approvals import Consent
from perch_lsp.types.changes import Change, Intent
from perch_lsp.types.frontend import Applied, NobodyToAsk
from perch_lsp.types.items import CallStatus, ToolCallItem
from perch_lsp.types.messages import ToolCall
from perch_lsp.wire import Json
from perch_lsp.workspace.text import printable

_log = logging.getLogger(__name__)
_CARD_CHARACTERS = 30_000
READ_FIRST = "Not run: first read the user's new message."


@define
class _Call:
    tool: Tool
    card: ToolCallItem  # has no id until it is shown
    context: Context
    shell: CallShell
    facts: Json  # for the trace


@define
class Gate:
    """Passes one conversation's calls."""

    _conversation: Conversation
    _reporter: Reporter
    _tools: ToolRegistry
    _hooks: Hooks
    _permissions: PermissionChecker
    _approvals: Approvals
    _safety: SafetyRecord
    _new_shell: Callable[[Callable[[str], None]], CallShell]  # TurnParts.new_shell
    _new_context: Callable[[Shell], Context]  # ConversationParts._tool_context
    cancelled_results: dict[str, str] = field(init=False, factory=dict)  # by call id

    async def call(self, request: ToolCall) -> Result:
        """Take a call through the gate. Any error but a cancel becomes a failed result."""
        card = ToolCallItem(tool=printable(request.name), title=printable(request.name))
        started, facts = time.time(), {"call": request.id, "tool": card.tool}

        def trace(outcome: str, **result: str) -> None:
            ending = {
                "title": card.title,
                "outcome": outcome,
                "items": [card.id] if card.id else [],
            }
            exchange = {"arguments": request.arguments, **result}
            self._reporter.trace_call(started, {**facts, **ending}, exchange)

        try:
            call = self._start(parse(request, self._tools.offered), card, facts)
            result = await self._check_and_run(call)
        except anyio.get_cancelled_exc_class():
            self._cancelled(request, card)
            trace("cancelled")
            raise
        except NobodyToAsk:
            text = "Nobody was there to answer, so nothing was done. You may ask again later."
            result = Result(text, failed=True, rejected=True, ends_turn=True, shown="")
        except Exception as error:
            result = Result(_explain(error), failed=True)
        trace(self._show_result(card, result), result=result.text)
        return result

    async def _check_and_run(self, call: _Call) -> Result:
        intent = await call.tool.assess(call.context)
        if intent.path and call.card.id:
            self._update(call.card, uri=call.context.files.documents.uri(intent.path))
        await self._hooks.before_tool(call.tool, intent)
        assessment = await self._permissions.assess(call.tool.name, intent)
        result = await self._carry_out(call, assessment, self._permissions.decide(assessment))
        if result.follow_up is None:
            return result
        try:
            rest = await self._check_and_run(evolve(call, tool=result.follow_up))
        except NobodyToAsk:
            raise
        except PerchError as error:
            rest = Result(_explain(error), failed=True)
        return evolve(rest, text=f"{result.text}\n{rest.text}")

    async def _carry_out(self, call: _Call, assessment: Assessment, decision: Decision) -> Result:
        call.facts |= {"risk": assessment.rating.risk, "decision": decision}
        if decision is Decision.ASK:
            return await self._ask_user(call, assessment)
        if decision is Decision.REVIEW:
            return await self._ask_reviewer(call, assessment)
        try:
            return await self._run(call, assessment, decision, assessment.intent)
        except Unprotected as error:
            if call.shell.policy.protection is not Protection.FULL:
                raise
            # It was to run unasked only because it would be confined, so decide again.
            if assessment.ruling and assessment.ruling.effect == "allow":
                decision = Decision.RUN
            else:
                decision = Decision.ASK if assessment.reads_secrets else Decision.REVIEW
            assessment = assessment.with_reason(f"It can't be contained here. {error}")
            return await self._carry_out(call, assessment, decision)

    async def _run(
        self, call: _Call, assessment: Assessment, decision: Decision, intent: Intent
    ) -> Result:
        call.shell.policy = assessment.sandbox_policy(decision)
        if assessment.rating.outside:
            self._safety.mark_outside_text()

        async def apply_if_allowed(change: Change) -> tuple[Change, Applied]:
            if not any(change.path == allowed.path for allowed in intent.changes):
                raise RuntimeError(f"{call.tool.name} didn't declare this change in `assess`")
            return await call.context.apply_change(change)

        result = await call.tool.run(evolve(call.context, apply_change=apply_if_allowed), intent)
        return await self._hooks.after_tool(call.tool, result)

    async def _ask_reviewer(self, call: _Call, assessment: Assessment) -> Result:
        self._update(call.card, remark="The reviewer is looking at it.")
        new_message = self._conversation.message_arrived
        verdict = None if new_message.is_set() else await self._permissions.review(assessment)
        self._update(call.card, remark=None)
        if verdict is None or new_message.is_set():  # it may say "stop", unseen by the reviewer
            return Result(READ_FIRST, failed=True, rejected=True)
        if verdict.decision is ReviewerDecision.DENY:
            text = f"Denied. {verdict.reason} Don't reach the same end another way."
            return Result(text, failed=True, rejected=True, shown="", remark=verdict.reason)
        # Decide again, since the user may have tightened the mode meanwhile.
        if (
            verdict.decision is ReviewerDecision.ASK
            or self._permissions.decide(assessment) is Decision.ASK
        ):
            return await self._ask_user(call, assessment.with_reason(verdict.reason))
        result = await self._run(call, assessment, Decision.RUN, assessment.intent)
        return evolve(result, remark=" ".join(filter(None, [verdict.reason, result.remark])))

    async def _ask_user(self, call: _Call, assessment: Assessment) -> Result:
        permissions, approvals, intent = self._permissions, self._approvals, assessment.intent
        self._update(call.card, status="waiting")
        was_queued = approvals.is_busy and permissions.look_up(assessment) is Decision.ASK
        async with approvals.prompt_lock():
            # While this call waited, the user may have answered another subagent with "always".
            reassessed = await permissions.assess(assessment.tool, intent) if was_queued else None
            answer = None
            if reassessed is None or permissions.decide(reassessed) is Decision.ASK:
                answer = await approvals.ask_permission(
                    call.tool, intent, assessment.rating, assessment.suggested_rules
                )
        if answer is None:  # it no longer needs asking
            assert reassessed
            self._update(call.card, status="running")
            return await self._carry_out(call, reassessed, permissions.decide(reassessed))
        changes = approved_changes(intent.changes, answer)
        if answer.decision is Consent.REJECT or (intent.changes and not changes):
            return rejection("The user rejected this, so it was not done.", answer.feedback)
        permissions.decide(assessment)  # raises if the mode was tightened meanwhile
        permissions.user_allowed(assessment)
        self._update(call.card, status="running")
        result = await self._run(call, assessment, Decision.RUN, evolve(intent, changes=changes))
        added = [f"The user said: {answer.feedback}"] if answer.feedback else []
        taken, offered = (sum(len(c.hunks) for c in some) for some in (changes, intent.changes))
        if taken < offered:
            share = f"{taken} of your {offered} hunks"
            added.append(f"The user took only {share}. What landed:\n{_clip(result.diff or '')}")
        return evolve(result, text="\n".join([result.text, *added]))

    def _start(self, tool: Tool, card: ToolCallItem, facts: Json) -> _Call:
        """Show the call's card, and gather what its tool may use."""
        card.title, card.status = tool.title, "waiting" if tool.waits_for_user else "running"
        card.tool_kind = tool.kind
        if tool.has_card:
            self._reporter.show(card)
        self._reporter.update_card(activity=tool.title)
        shell = self._new_shell(functools.partial(self._show_output, card))
        return _Call(tool, card, self._new_context(shell), shell, facts)

    def _update(self, card: ToolCallItem, **values: object) -> None:
        self._reporter.transcript.update(card, **values)

    def _show_output(self, card: ToolCallItem, text: str) -> None:
        if len(text) > len(card.text) and text.startswith(card.text):
            self._reporter.transcript.append(card, text[len(card.text) :])
        else:
            self._update(card, text=text)

    def _show_result(self, card: ToolCallItem, result: Result) -> CallStatus:
        status: CallStatus = (
            "rejected" if result.rejected else "failed" if result.failed else "done"
        )
        if status == "failed" and not card.id:
            self._reporter.show(card)
        if card.id:
            text = _clip(result.text if result.shown is None else result.shown)
            diff = result.diff and _clip(result.diff)
            self._update(card, status=status, text=text, diff=diff, remark=result.remark)
        return status

    def _cancelled(self, request: ToolCall, card: ToolCallItem) -> None:
        """Mark the card, and keep a result for the model if the call may have taken effect."""
        if card.id and card.status == "running":
            output = f" Its output until then:\n{card.text}" if card.text else ""
            stopped = "The user stopped this call; it may have taken effect."
            self.cancelled_results[request.id] = stopped + output
        elif card.status == "running" and request.name in (SpawnSubagent.name, RunFlock.name):
            stopped = "The user stopped it; some of its work may be done."
            self.cancelled_results[request.id] = stopped
        if card.id:
            self._update(card, status="cancelled", remark=None)


def _clip(text: str) -> str:
    if len(text) <= _CARD_CHARACTERS:
        return text
    return f"{text[:_CARD_CHARACTERS]}\n[{len(text) - _CARD_CHARACTERS:,} more characters]"


def _explain(error: Exception) -> str:
    """Turn an error into a tool result for the model."""
    if isinstance(error, StoreError):
        return f"{error} Stop, and tell the user."
    if isinstance(error, PerchError):
        return printable(str(error))
    if isinstance(error, OSError):
        return printable(": ".join(str(p) for p in (error.strerror or error, error.filename) if p))
    _log.exception("A tool failed")
    return f"The tool failed through a fault in Perch: {error!r}"
