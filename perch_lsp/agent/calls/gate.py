"""The gate: every tool call is parsed, assessed, decided, asked about, run and recorded here."""

import contextlib
import json
import logging
import time
import uuid
from collections.abc import Callable, Sequence

import anyio
from attrs import define, evolve, field

from perch_lsp.agent.calls.advice import Advice, CallHooks
from perch_lsp.agent.calls.approvals import Approvals, rejection
from perch_lsp.agent.calls.call import Call
from perch_lsp.agent.calls.card import CallCard, clip
from perch_lsp.agent.calls.command_runner import Unprotected
from perch_lsp.agent.calls.permissions import Assessment, PermissionChecker
from perch_lsp.agent.calls.prompter import Answered, Prompter
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.agent.calls.reviewing import Reviewer
from perch_lsp.agent.calls.shell import CallShell
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hooks
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.safety import SafetyRecord
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import Decision
from perch_lsp.permissions.reviewer import ReviewerDecision
from perch_lsp.store.database import StoreError
from perch_lsp.tools.aliases import translate
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.base import Context, Result, Shell
from perch_lsp.tools.shell import Bash
from perch_lsp.tools.subagents import RunFlock, SpawnSubagent
from perch_lsp.types.approvals import Consent
from perch_lsp.types.changes import Change, Intent
from perch_lsp.types.frontend import Applied, NobodyToAsk
from perch_lsp.types.items import ToolCallItem
from perch_lsp.types.messages import ToolCall
from perch_lsp.wire import Json
from perch_lsp.workspace.text import printable

_log = logging.getLogger(__name__)
READ_FIRST = "Not run: first read the user's new message."
STEERED = "Not run, so that the model reads your new message first."
_MAX_UNANSWERED = 3
_UNANSWERED = (
    "Nobody was there to answer, so it was not done. Don't ask again in this turn, or reach the "
    "same end another way. Do what you can without it, then say what is left for the user."
)
_REJECTED = "The user rejected this, so it was not done."


@define
class Gate:
    """Passes one conversation's calls."""

    _conversation: Conversation
    _reporter: Reporter
    _tools: ToolRegistry
    _hooks: Hooks
    _user_hooks: CallHooks
    _permissions: PermissionChecker
    _reviewer: Reviewer
    _approvals: Approvals
    prompter: Prompter
    _safety: SafetyRecord
    _stats: TurnStats
    _new_shell: Callable[[Callable[[str], None]], CallShell]  # TurnParts.new_shell
    _new_context: Callable[[Shell], Context]  # ConversationParts._tool_context
    cancelled_results: dict[str, str] = field(init=False, factory=dict)  # by call id

    async def call(
        self, request: ToolCall, later: Sequence[ToolCall], rules: Sequence[str] = ()
    ) -> Result:
        """Take a call through the gate. Any error but a cancel becomes a failed result.

        If it has to ask about a change, the prompt also covers the changes of the `later` calls.
        """
        item = ToolCallItem(tool=printable(request.name), title=printable(request.name))
        card = CallCard(item, self._reporter)
        started, facts = time.time(), {"call": request.id, "tool": item.tool}

        def trace(outcome: str, **result: str) -> None:
            ending = {
                "title": item.title,
                "outcome": outcome,
                "items": [item.id] if card.is_shown else [],
            }
            exchange = {"arguments": request.arguments, **result}
            self._reporter.trace_call(started, {**facts, **ending}, exchange)

        try:
            call = self._start(request, later, card, facts, rules)
            if answered := self.prompter.answered.pop(request.id, None):
                result = await self._run_answered(call, answered)
            else:
                result = await self._check_and_run(call)
        except anyio.get_cancelled_exc_class():
            self._cancelled(request, card)
            trace("cancelled")
            raise
        except Exception as error:
            result = Result(_explain(error), failed=True)
        trace(card.show_result(result), result=result.text)
        return result

    async def run_command(self, command: str, allowed: Sequence[str]) -> Result:
        """Take a command from a prompt's or a skill's file through the gate, with its own rules."""
        request = ToolCall(uuid.uuid4().hex[:12], Bash.name, json.dumps({"command": command}))
        result = await self.call(request, [], allowed)
        return evolve(result, text="Not run. Run it if you need it.") if result.steered else result

    def show_skipped(self, request: ToolCall, why: str) -> None:
        """Show a card for a call that is not run."""
        with contextlib.suppress(PerchError):
            tool = parse(request, self._tools.understood)
            facts: Json = {"tool": tool.name, "tool_kind": tool.kind, "title": tool.title}
            self._reporter.show(ToolCallItem(**facts, status="cancelled", remark=why))

    def _unanswered(self, reason: str) -> Result:
        """Refuse a call whose prompt nobody could answer. A few of those end the turn."""
        if self._stats.add_unanswered() < _MAX_UNANSWERED:
            return Result(
                f"{_UNANSWERED} {reason}".strip(),
                failed=True,
                rejected=True,
                unanswered=True,
                shown="",
            )
        self._reporter.warn_once(f"Stopped: nobody could answer {_MAX_UNANSWERED} prompts.")
        text = "Nobody was there to answer, so nothing was done. You may ask again later."
        return Result(text, failed=True, rejected=True, unanswered=True, ends_turn=True, shown="")

    async def _check_and_run(self, call: Call) -> Result:
        assessment = await self._assess(call, await call.tool.assess(call.context))
        self._permissions.decide(assessment)  # raises for a denied call, which no hook may save
        advice = await self._user_hooks.before_call(call.id, call.tool, assessment.intent)
        advice = evolve(advice, rules=call.rules)
        return await self._follow_up(call, await self._take_advice(call, assessment, advice))

    async def _take_advice(self, call: Call, assessment: Assessment, advice: Advice) -> Result:
        """Go on as the user's hooks say. A call that they rewrite is assessed again."""
        if advice.refusal:
            return advice.refusal
        if advice.new_call:
            tools = self._tools.understood
            call = evolve(call, tool=parse(translate(advice.new_call, tools), tools))
            if call.card.is_shown:
                call.card.update(title=call.tool.title)
            assessment = await self._assess(call, await call.tool.assess(call.context), advice)
        elif advice.allows or advice.asks or advice.rules:
            assessment = await self._permissions.assess(call.tool.name, assessment.intent, advice)
        result = await self._carry_out(call, assessment, self._permissions.decide(assessment))
        if advice.new_call:
            note = f"A hook changed your input to: {advice.new_call.arguments[:1000]}"
            return evolve(result, text=f"{result.text}\n{note}")
        return result

    async def _run_answered(self, call: Call, answered: Answered) -> Result:
        """Run what the user took of a call at an earlier prompt, if the rules still let it."""
        asked = answered.assessment
        call.facts |= {"risk": asked.rating.risk, "decision": Decision.ASK}
        if not answered.changes:
            return Result(_REJECTED, failed=True, rejected=True, shown="")
        now = await self._assess(call, evolve(asked.intent, changes=answered.changes))
        self._permissions.decide(now)
        advice = await self._user_hooks.before_call(call.id, call.tool, now.intent)
        is_riskier = now.rating.risk.rank > asked.rating.risk.rank  # as when deletions add up
        if is_riskier or advice.refusal or advice.asks or advice.new_call:
            advice = evolve(advice, allows=False)  # the user may have taken only a part
            return await self._follow_up(call, await self._take_advice(call, now, advice))
        return await self._follow_up(call, await self._run_taken(call, answered, None))

    async def _assess(self, call: Call, intent: Intent, advice: Advice | None = None) -> Assessment:
        if intent.path and call.card.is_shown:
            call.card.update(uri=call.context.files.documents.uri(intent.path))
        await self._hooks.before_tool(call.tool, intent)
        return await self._permissions.assess(call.tool.name, intent, advice)

    async def _follow_up(self, call: Call, result: Result) -> Result:
        if result.follow_up is None:
            return result
        try:
            rest = await self._check_and_run(evolve(call, tool=result.follow_up))
        except PerchError as error:
            rest = Result(_explain(error), failed=True)
        return evolve(rest, text=f"{result.text}\n{rest.text}")

    async def _carry_out(self, call: Call, assessment: Assessment, decision: Decision) -> Result:
        call.facts |= {"risk": assessment.rating.risk, "decision": decision}
        try:
            if decision is Decision.ASK:
                assessment = self._permissions.for_prompt(assessment)
                return await self._ask_user(call, assessment)
            if decision is Decision.REVIEW:
                return await self._ask_reviewer(call, assessment)
            return await self._run(call, assessment, decision, assessment.intent)
        except NobodyToAsk:
            return self._unanswered("" if decision is Decision.RUN else assessment.rating.reason)
        except Unprotected as error:
            if not assessment.intent.command:
                raise
            # It was allowed only because it would be confined, so decide again.
            assessment = assessment.uncontained(str(error))
            return await self._carry_out(call, assessment, self._permissions.decide(assessment))
        finally:
            if assessment.may_be_a_check:
                self._stats.tried_a_check()

    async def _run(
        self, call: Call, assessment: Assessment, decision: Decision, intent: Intent
    ) -> Result:
        policy = call.shell.policy = self._permissions.sandbox_policy(assessment, decision)
        if assessment.rating.outside and (policy.containment.is_online or not intent.command):
            self._safety.mark_outside_text()

        async def apply_if_allowed(change: Change) -> tuple[Change, Applied]:
            if not any(change.path == allowed.path for allowed in intent.changes):
                raise RuntimeError(f"{call.tool.name} didn't declare this change in `assess`")
            return await call.context.apply_change(change)

        context = evolve(call.context, apply_change=apply_if_allowed)
        try:
            result = await call.tool.run(context, intent)
        except (NobodyToAsk, Unprotected):
            raise
        except (PerchError, OSError) as error:
            failure = Result(_explain(error), failed=True)
            return await self._user_hooks.after_call(call.id, call.tool, intent, failure)
        result = await self._user_hooks.after_call(call.id, call.tool, intent, result)
        return await self._hooks.after_tool(call.tool, result)

    async def _ask_reviewer(self, call: Call, assessment: Assessment) -> Result:
        call.card.update(remark="The reviewer is looking at it.")
        new_message = self._conversation.message_arrived
        verdict = None if new_message.is_set() else await self._reviewer.review(assessment)
        call.card.update(remark=None)
        if verdict is None or new_message.is_set():  # it may say "stop", unseen by the reviewer
            return Result(
                READ_FIRST, failed=True, rejected=True, steered=True, shown="", remark=STEERED
            )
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

    async def _ask_user(self, call: Call, assessment: Assessment) -> Result:
        permissions, approvals, intent = self._permissions, self._approvals, assessment.intent
        if not call.has_told_hooks:
            call = evolve(call, has_told_hooks=True)
            advice = await self._user_hooks.before_prompt(call.id, call.tool, intent)
            if advice.refusal or advice.allows or advice.new_call:
                return await self._take_advice(call, assessment, advice)
        call.card.update(status="waiting")
        was_queued = approvals.is_busy and permissions.look_up(assessment) is Decision.ASK
        async with approvals.prompt_lock():
            # While this call waited, the user may have answered another subagent with "always".
            reassessed, asked = None, None
            if was_queued:
                reassessed = await permissions.assess(assessment.tool, intent, assessment.advice)
            if reassessed is None or permissions.decide(reassessed) is Decision.ASK:
                asked = await self.prompter.ask(call, assessment)
        if asked is None:  # it no longer needs asking
            assert reassessed
            call.card.update(status="running")
            return await self._carry_out(call, reassessed, permissions.decide(reassessed))
        answer, answered = asked
        if answer.decision is Consent.REJECT:
            return rejection(_REJECTED, answer.feedback)
        if intent.changes and not answered.changes:  # they took only the other calls' changes
            return evolve(rejection(_REJECTED, answer.feedback), ends_turn=False)
        permissions.decide(assessment)  # raises if the mode was tightened meanwhile
        permissions.user_allowed(assessment)
        call.card.update(status="running")
        return await self._run_taken(call, answered, answer.feedback)

    async def _run_taken(self, call: Call, answered: Answered, feedback: str | None) -> Result:
        """Run the part of a call that the user took, and tell the model what that was."""
        assessment, changes = answered.assessment, answered.changes
        intent, show = assessment.intent, call.context.roots.show
        is_confined = assessment.ruling and assessment.ruling.effect == "confine"
        decision = Decision.CONFINE if is_confined else Decision.RUN
        result = await self._run(call, assessment, decision, evolve(intent, changes=changes))
        added = [f"The user said: {feedback}"] if feedback else []
        taken, offered = (sum(len(c.hunks) for c in some) for some in (changes, intent.changes))
        if taken < offered:
            share = f"{taken} of your {offered} hunks"
            added.append(f"The user took only {share}. What landed:\n{clip(result.diff or '')}")
        for path in {change.path for change in changes} - {c.path for c in intent.changes}:
            added.append(f"The user rejected the move, so the edit was made in {show(path)}.")
        return evolve(result, text="\n".join([result.text, *added]))

    def _start(
        self,
        request: ToolCall,
        later: Sequence[ToolCall],
        card: CallCard,
        facts: Json,
        rules: Sequence[str],
    ) -> Call:
        """Show the call's card, and gather what its tool may use."""
        tool = parse(request, self._tools.understood)
        card.start(tool)
        shell = self._new_shell(card.show_output)
        context = self._new_context(shell)
        return Call(request.id, later, tool, card, context, shell, facts, tuple(rules))

    def _cancelled(self, request: ToolCall, card: CallCard) -> None:
        """Mark the card, and keep a result for the model if the call may have taken effect."""
        if card.is_shown and card.item.status == "running":
            output = f" Its output until then:\n{card.item.text}" if card.item.text else ""
            stopped = "The user stopped this call; it may have taken effect."
            self.cancelled_results[request.id] = stopped + output
        elif card.item.status == "running" and request.name in (SpawnSubagent.name, RunFlock.name):
            stopped = "The user stopped it; some of its work may be done."
            self.cancelled_results[request.id] = stopped
        if card.is_shown:
            card.update(status="cancelled", remark=None)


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
