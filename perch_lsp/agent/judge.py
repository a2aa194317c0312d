"""The gate's "decide": the risk, the rules, the policy table and the reviewer."""

import time
from pathlib import Path

from anyio import to_thread
from attrs import Factory, evolve, frozen

from perch_lsp import wire
from perch_lsp.agent import routing
from perch_lsp.agent.execution import Protection, Terms
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.models import Job, Model
from perch_lsp.permissions import reviewer
from perch_lsp.permissions.policy import Decision, decide
from perch_lsp.permissions.protected import MASS_DELETION
from perch_lsp.permissions.rating import Rating, rate
from perch_lsp.permissions.reviewer import ReviewerDecision, ReviewerVerdict
from perch_lsp.permissions.rules import RuleSet, Ruling, suggest_remote_rule, suggest_rules
from perch_lsp.types.changes import Intent
from perch_lsp.types.messages import Reply
from perch_lsp.types.modes import Permissions, Risk

_UNCONFINED = " outside the sandbox"  # the end of a saved rule that allows that too


@frozen
class Case:
    tool: str
    intent: Intent
    rating: Rating
    ruling: Ruling | None
    offers: list[str] = Factory(list)  # the rules that "always allow" would save

    def explained(self, more: str) -> "Case":
        return evolve(self, rating=evolve(self.rating, reason=f"{self.rating.reason} {more}"))

    @property
    def masked(self) -> bool:
        return self.rating.verdict is not None and self.rating.verdict.masked

    @property
    def written(self) -> list[Path]:
        return self.rating.written

    def terms(self, decision: Decision) -> Terms:
        return Terms(self._protection(decision), self.masked, self.rating.deletes)

    def _protection(self, decision: Decision) -> Protection:
        if self.intent.code is not None:
            return Protection.CODE
        only_reads = self.rating.verdict and self.rating.verdict.risk is Risk.LOW
        if decision is Decision.CONFINE:
            return Protection.READ_ONLY if only_reads else Protection.FULL
        return Protection.NONE if only_reads else Protection.CHECKPOINT


class Judge:
    """One for a turn."""

    def __init__(self, thread: Thread, summary: Summary) -> None:
        self._thread, self._chat, self._summary = thread, thread.chat, summary

    async def hear(self, tool: str, intent: Intent) -> Case:
        chat, roots = self._chat, self._chat.roots()
        # Read each time, so that a rule removed in another window stops counting at once.
        acts = intent.command or intent.changes or intent.code or intent.remote
        saved = await chat.services.workspaces.saved_rules(chat.workspace) if acts else []

        def work() -> Case:
            rating = self._with_earlier_deletes(rate(intent, roots))
            verdict, written = rating.verdict, chat.config.rules
            # Allowing `pytest` says nothing of running whatever the agent wrote with no sandbox.
            escapes = chat.settings.permissions is Permissions.AUTO_REVIEW and bool(
                intent.leaves_sandbox and verdict and verdict.risk.rank < Risk.HIGH.rank
            )
            allowed = [
                rule.removesuffix(_UNCONFINED)
                for rule in [*written.allow, *saved]
                if (rule.endswith(_UNCONFINED) or not escapes) and not (verdict and verdict.masked)
            ]
            rules = RuleSet(allowed, written.ask, written.deny)
            if intent.remote:
                ruling = rules.judge_remote(tool, intent.remote)
            else:
                ruling = rules.judge(tool, verdict, rating.reads, rating.writes, roots)
            case = Case(tool, intent, rating, ruling)
            if ruling and ruling.effect == "ask":
                return case.explained(f"Your rule {ruling.rule} says to ask.")
            if intent.code is not None:
                return evolve(case, offers=[tool])
            if intent.remote and rating.risk is not Risk.CRITICAL:
                return evolve(case, offers=[suggest_remote_rule(tool, intent.remote)])
            if verdict and rating.risk is not Risk.CRITICAL and not verdict.masked:
                return evolve(
                    case, offers=[r + _UNCONFINED * escapes for r in suggest_rules(verdict)]
                )
            return case

        return await to_thread.run_sync(work, abandon_on_cancel=True)

    def _with_earlier_deletes(self, rating: Rating) -> Rating:
        now = sum(not self._summary.is_new(path) for path in rating.deletes)
        total = self._summary.deleted + now
        if now and total >= MASS_DELETION and rating.risk is not Risk.CRITICAL:
            reason = f"With it, this turn will have deleted {total} files."
            return evolve(rating, risk=Risk.CRITICAL, reason=reason)
        return rating

    def decide(self, case: Case) -> Decision:
        plan_approved = self._chat.state.plan_approved
        return decide(
            case.intent, case.rating.risk, case.ruling, self._chat.settings, plan_approved
        )

    def user_allowed(self, case: Case) -> None:
        if case.rating.risk is Risk.CRITICAL and case.rating.deletes:
            self._summary.deleted = -len(case.rating.deletes)  # the count starts again after these

    async def review(self, case: Case) -> ReviewerVerdict:
        """A reviewer that fails leaves it to the user."""
        chat, started = self._chat, time.time()
        parts = case.rating.verdict.parts if case.rating.verdict else ()
        action = {
            "tool": case.tool,
            "command": case.intent.command,
            "folder": str(chat.roots().first),
            "risk": f"{case.rating.risk}: {case.rating.reason}",
            "parts": [part.reason for part in parts if part.risk is not Risk.LOW],
        }
        if remote := case.intent.remote:
            del action["command"], action["parts"]
            action |= {"tool": next(iter(remote.names), case.tool), "request": remote.request}
        # Not a helper's task, which the agent wrote.
        said = [*chat.said(), *(letter.text for letter in chat.inbox)]
        said += [text for turn, text in chat.state.answers if chat.shows(turn)]
        facts: wire.Json = {"action": action}

        async def consult(model: Model) -> Reply:
            facts["model"] = model.name
            rules = chat.state.rules_at_start or ""
            return await reviewer.consult(model, said, rules, action, chat.id)

        try:
            reply = await routing.with_model(self._thread, Job.REVIEW, consult)
            self._summary.spend(self._thread, facts["model"], reply.usage)
            facts["usage"] = wire.dump(reply.usage)
            review = reviewer.read_verdict(reply)
            review = evolve(review, reason=f"The reviewer says: {review.reason[:1000]}")
        except PerchError as error:
            review = ReviewerVerdict(ReviewerDecision.ASK, f"The reviewer failed: {error}")
        facts |= {"outcome": review.decision, "reason": review.reason}
        self._thread.trace("review", started, **facts)
        return review
