"""The gate. Every tool call goes parse, assess, decide, ask, run, record, through `Gate.call`."""

import functools
import logging
import time
import uuid
from collections.abc import Mapping

import anyio
from attrs import Factory, define, evolve

from perch_lsp.agent import briefing, remembering
from perch_lsp.agent.dialogue import TurnDialogue, refusal, taken
from perch_lsp.agent.execution import Execution, Protection, Unprotected
from perch_lsp.agent.judge import Case, Judge
from perch_lsp.agent.knowing import Knowing
from perch_lsp.agent.landing import Landing
from perch_lsp.agent.problems import ProblemWatch
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import Decision
from perch_lsp.permissions.reviewer import ReviewerDecision
from perch_lsp.store.database import StoreError
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.base import Context, Result, Team, Tool
from perch_lsp.tools.subagents import RunFlock, SpawnSubagent
from perch_lsp.types.approvals import Consent
from perch_lsp.types.changes import Intent
from perch_lsp.types.frontend import NobodyToAsk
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
    card: ToolCallItem
    context: Context
    shell: Execution
    facts: Json = Factory(dict)  # for the trace


class Gate:
    """One for a turn, and one for each of its helpers."""

    def __init__(
        self,
        thread: Thread,
        dialogue: TurnDialogue,
        summary: Summary,
        knowing: Knowing,
        team: Team | None,
    ) -> None:
        self._thread, self._chat, self._transcript = thread, thread.chat, thread.chat.transcript
        self._dialogue, self._summary, self._knowing, self._team = dialogue, summary, knowing, team
        self.problems = ProblemWatch(thread)
        self._judge = Judge(thread, summary)
        self._landing = Landing(thread.chat, summary, self.problems)
        self.cut_short: dict[str, str] = {}  # by call id: the result of each cancelled call

    async def call(
        self, request: ToolCall, tools: Mapping[str, type[Tool]], takes_images: bool
    ) -> Result:
        card = ToolCallItem(tool=printable(request.name), title=printable(request.name))
        started, facts = time.time(), {"call": request.id, "tool": card.tool}
        facts |= {"arguments": request.arguments} if self._thread.helper else {}
        try:
            call = self._begin(parse(request, tools), card, facts, takes_images)
            result = await self._pass(call)
        except anyio.get_cancelled_exc_class():
            self._cancelled(request, card)
            self._trace(started, facts, card, "cancelled")
            raise
        except NobodyToAsk:
            text = "Nobody was there to answer, so nothing was done. You may ask again later."
            result = Result(text, failed=True, rejected=True, ends_turn=True, shown="")
        except Exception as error:
            result = Result(_explain(error), failed=True)
        # The history of a helper is not stored, so its trace must hold what it was told.
        facts |= {"result": result.text} if self._thread.helper else {}
        self._trace(started, facts, card, self._show(card, result))
        return result

    async def _pass(self, call: _Call) -> Result:
        intent = await call.tool.assess(call.context)
        if intent.path and call.card.id:
            self._transcript.update(call.card, uri=self._chat.services.host.uri(intent.path))
        await self._knowing.touch(intent)
        case = await self._judge.hear(call.tool.name, intent)
        result = await self._carry_out(call, case, self._decide(case))
        if result.follow_up is None:
            return result
        try:
            rest = await self._pass(evolve(call, tool=result.follow_up))
        except NobodyToAsk:
            raise
        except PerchError as error:
            rest = Result(_explain(error), failed=True)
        return evolve(rest, text=f"{result.text}\n{rest.text}")

    def _trace(self, started: float, facts: Json, card: ToolCallItem, outcome: str) -> None:
        items = [card.id] if card.id else []
        self._thread.trace("tool", started, **facts, title=card.title, outcome=outcome, items=items)

    def _decide(self, case: Case) -> Decision:
        decision = self._judge.decide(case)
        if decision is Decision.BLOCK:
            restriction = briefing.restriction(self._thread)
            raise PerchError(f"Blocked. {case.rating.reason} {restriction}")
        if decision is Decision.DENY:
            assert case.ruling
            raise PerchError(f"Blocked by the user's rule {case.ruling.rule}.")
        if territory := self._thread.territory:
            territory.guard(case.written, self._chat.roots())
        return decision

    async def _carry_out(self, call: _Call, case: Case, decision: Decision) -> Result:
        call.facts |= {"risk": case.rating.risk, "decision": decision}
        if decision is Decision.ASK:
            return await self._ask(call, case)
        if decision is Decision.REVIEW:
            return await self._review(call, case)
        try:
            return await self._run(call, case, decision, case.intent)
        except Unprotected as lack:
            if call.shell.terms.protection is not Protection.FULL:
                raise
            instead = Decision.ASK if case.masked else Decision.REVIEW
            allowed = case.ruling and case.ruling.effect == "allow"
            case = case.explained(f"It can't be contained here. {lack}")
            return await self._carry_out(call, case, Decision.RUN if allowed else instead)

    async def _run(self, call: _Call, case: Case, decision: Decision, intent: Intent) -> Result:
        call.shell.terms = case.terms(decision)
        self._chat.state.read_outside |= case.rating.outside
        return await call.tool.run(call.context, intent)

    async def _review(self, call: _Call, case: Case) -> Result:
        self._transcript.update(call.card, remark="The reviewer is looking at it.")
        unread = self._dialogue.letter_came
        review = None if unread.is_set() else await self._judge.review(case)
        self._transcript.update(call.card, remark=None)
        if review is None or unread.is_set():  # it may say "stop", and the reviewer hasn't seen it
            return Result(READ_FIRST, failed=True, rejected=True)
        if review.decision is ReviewerDecision.DENY:
            text = f"Denied. {review.reason} Don't reach the same end another way."
            return Result(text, failed=True, rejected=True, shown="", remark=review.reason)
        # The user may have tightened the mode meanwhile.
        if review.decision is ReviewerDecision.ASK or self._decide(case) is Decision.ASK:
            return await self._ask(call, case.explained(review.reason))
        result = await self._run(call, case, Decision.RUN, case.intent)
        return evolve(result, remark=" ".join(filter(None, [review.reason, result.remark])))

    async def _ask(self, call: _Call, case: Case) -> Result:
        intent = case.intent
        self._transcript.update(call.card, status="waiting")
        was_queued = self._chat.floor.locked() and self._judge.decide(case) is Decision.ASK
        async with self._dialogue.floor():
            # The answer to another helper may have been "always".
            now = await self._judge.hear(case.tool, intent) if was_queued else None
            answer = None
            if now is None or self._decide(now) is Decision.ASK:
                answer = await self._dialogue.permission(
                    call.tool, intent, case.rating, case.offers
                )
        if answer is None:
            assert now
            self._transcript.update(call.card, status="running")
            return await self._carry_out(call, now, self._decide(now))
        changes = taken(intent.changes, answer)
        if answer.decision is Consent.REJECT or (intent.changes and not changes):
            return refusal("The user rejected this, so it was not done.", answer.feedback)
        self._decide(case)  # the mode may have been tightened meanwhile
        self._judge.user_allowed(case)
        self._transcript.update(call.card, status="running")
        result = await self._run(call, case, Decision.RUN, evolve(intent, changes=changes))
        added = [f"The user said: {answer.feedback}"] if answer.feedback else []
        landed, offered = (sum(len(c.hunks) for c in some) for some in (changes, intent.changes))
        if landed < offered:
            share = f"{landed} of your {offered} hunks"
            added.append(f"The user took only {share}. What landed:\n{_clip(result.diff or '')}")
        return evolve(result, text="\n".join([result.text, *added]))

    def _begin(self, tool: Tool, card: ToolCallItem, facts: Json, takes_images: bool) -> _Call:
        chat, thread = self._chat, self._thread
        card.title, card.status = tool.title, "waiting" if tool.waits_for_user else "running"
        card.tool_kind = tool.kind
        if tool.has_card:
            thread.show(card)
        if thread.helper:
            self._transcript.update(thread.helper, activity=tool.title)
        shell = Execution(chat, self._summary, functools.partial(self._show_output, card))
        context = Context(
            roots=chat.roots(),
            files=chat.services.files,
            reads=thread.seen,
            apply_change=self._landing.land,
            shell=shell,
            tasks=chat.tasks,
            output_file=chat.output_folder / f"{uuid.uuid4().hex[:8]}.log",
            takes_images=takes_images,
            approvals=self._dialogue,
            subagents=self._team,
            trace=thread.trace,
            spend=functools.partial(self._summary.spend, thread),
            settings=chat.config,
            environ=chat.services.environ,
            load_skill=self._knowing.load_skill,
            search_memory=functools.partial(remembering.search, thread),
        )
        return _Call(tool, card, context, shell, facts)

    def _show_output(self, card: ToolCallItem, text: str) -> None:
        if len(text) > len(card.text) and text.startswith(card.text):
            self._transcript.append(card, text[len(card.text) :])
        else:
            self._transcript.update(card, text=text)

    def _show(self, card: ToolCallItem, result: Result) -> CallStatus:
        status: CallStatus = (
            "rejected" if result.rejected else "failed" if result.failed else "done"
        )
        if status == "failed" and not card.id:
            self._thread.show(card)
        if card.id:
            text = _clip(result.text if result.shown is None else result.shown)
            diff = result.diff and _clip(result.diff)
            self._transcript.update(card, status=status, text=text, diff=diff, remark=result.remark)
        return status

    def _cancelled(self, request: ToolCall, card: ToolCallItem) -> None:
        if card.id and card.status == "running":
            output = f" Its output until then:\n{card.text}" if card.text else ""
            stopped = "The user stopped this call; it may have taken effect."
            self.cut_short[request.id] = stopped + output
        elif card.status == "running" and request.name in (SpawnSubagent.name, RunFlock.name):
            self.cut_short[request.id] = "The user stopped it; some of its work may be done."
        if card.id:
            self._transcript.update(card, status="cancelled", remark=None)


def _clip(text: str) -> str:
    if len(text) <= _CARD_CHARACTERS:
        return text
    return f"{text[:_CARD_CHARACTERS]}\n[{len(text) - _CARD_CHARACTERS:,} more characters]"


def _explain(error: Exception) -> str:
    if isinstance(error, StoreError):
        return f"{error} Stop, and tell the user."
    if isinstance(error, PerchError):
        return printable(str(error))
    if isinstance(error, OSError):
        return printable(": ".join(str(p) for p in (error.strerror or error, error.filename) if p))
    _log.exception("A tool failed")
    return f"The tool failed through a fault in Perch: {error!r}"
