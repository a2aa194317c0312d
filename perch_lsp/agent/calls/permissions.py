"""Decides what happens to a call, from its risk, the user's rules, the mode and the reviewer."""

import time
from collections.abc import Callable

from anyio import to_thread
from attrs import Factory, evolve, frozen

from perch_lsp import wire
from perch_lsp.agent.calls.command_runner import Protection, SandboxPolicy
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.routing import Router
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.state.safety import SafetyRecord
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.models import Job, Model
from perch_lsp.permissions import policy, reviewer
from perch_lsp.permissions.policy import Decision
from perch_lsp.permissions.protected import MASS_DELETION
from perch_lsp.permissions.rating import Rating, rate
from perch_lsp.permissions.reviewer import ReviewerDecision, ReviewerVerdict
from perch_lsp.permissions.rules import (
    READ_ONLY_COMMANDS,
    RuleSet,
    Ruling,
    suggest_remote_rule,
    suggest_rules,
)
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.types.changes import Intent
from perch_lsp.types.messages import Reply
from perch_lsp.types.modes import Permissions, Risk
from perch_lsp.workspace.roots import Roots

_UNSANDBOXED = " outside the sandbox"  # a saved rule with this ending allows that too


@frozen
class Assessment:
    """What is known of a call before it is decided."""

    tool: str
    intent: Intent
    rating: Rating
    ruling: Ruling | None  # the user's rule that matches it
    suggested_rules: list[str] = Factory(list)  # what "always allow" would save

    def with_reason(self, more: str) -> "Assessment":
        return evolve(self, rating=evolve(self.rating, reason=f"{self.rating.reason} {more}"))

    @property
    def reads_secrets(self) -> bool:
        """Whether the command would read a likely secret, unless the sandbox hides it."""
        return self.rating.verdict is not None and self.rating.verdict.masked

    @property
    def is_read_only_command(self) -> bool:
        """Whether it is a command that only reads, and that no rule has decided."""
        return bool(self.rating.verdict) and self.rating.risk is Risk.LOW and self.ruling is None

    def sandbox_policy(self, decision: Decision) -> SandboxPolicy:
        only_reads = self.rating.verdict and self.rating.verdict.risk is Risk.LOW
        needs_sandbox = self.ruling and self.ruling.effect == "confine"
        if self.intent.code is not None or (needs_sandbox and decision is Decision.CONFINE):
            protection = Protection.CODE
        elif decision is Decision.CONFINE:
            protection = Protection.READ_ONLY if only_reads else Protection.FULL
        else:
            protection = Protection.NONE if only_reads else Protection.CHECKPOINT
        return SandboxPolicy(protection, self.reads_secrets, self.rating.deletes)


@frozen
class PermissionChecker:
    """Judges one conversation's calls. A subagent's are judged under its chat's settings."""

    _chat_conversation: Conversation  # the chat's own, even for a subagent
    _reporter: Reporter
    _role: Role
    _options: ChatOptions
    _safety: SafetyRecord
    _preferences: WorkspaceStore
    _roots: Callable[[], Roots]
    _router: Router
    _stats: TurnStats

    async def assess(self, tool: str, intent: Intent) -> Assessment:
        """Rate the call's risk, and find the rule that matches it."""
        roots = self._roots()
        # Read the saved rules each time, so that one removed in another window stops counting.
        acts = intent.command or intent.changes or intent.code or intent.remote
        saved = await self._preferences.saved_rules() if acts else []
        return await to_thread.run_sync(
            self._assess, tool, intent, roots, saved, abandon_on_cancel=True
        )

    def _assess(self, tool: str, intent: Intent, roots: Roots, saved: list[str]) -> Assessment:
        rating = self._with_earlier_deletes(rate(intent, roots))
        verdict, configured = rating.verdict, self._options.config.rules
        # A rule that allows `pytest` doesn't allow running the agent's code outside the sandbox.
        escapes = self._options.settings.permissions is Permissions.AUTO_REVIEW and bool(
            intent.leaves_sandbox and verdict and verdict.risk.rank < Risk.HIGH.rank
        )
        allowed = [
            rule.removesuffix(_UNSANDBOXED)
            for rule in [*configured.allow, *saved]
            if (rule.endswith(_UNSANDBOXED) or not escapes) and not (verdict and verdict.masked)
        ]
        rules = RuleSet(allowed, configured.ask, configured.deny)
        if intent.remote:
            ruling = rules.match_remote(tool, intent.remote)
        else:
            ruling = rules.match(tool, verdict, rating.reads, rating.writes, roots)
        assessment = Assessment(tool, intent, rating, ruling)
        if (
            assessment.is_read_only_command
            and READ_ONLY_COMMANDS in (*configured.allow, *saved)
            and self.look_up(assessment) is Decision.ASK
        ):
            assessment = evolve(assessment, ruling=Ruling("confine", READ_ONLY_COMMANDS))
        if ruling and ruling.effect == "ask":
            return assessment.with_reason(f"Your rule {ruling.rule} says to ask.")
        suggested = []
        if intent.code is not None:
            suggested = [tool]
        elif intent.remote and rating.risk is not Risk.CRITICAL:
            suggested = [suggest_remote_rule(tool, intent.remote)]
        elif verdict and rating.risk is not Risk.CRITICAL and not verdict.masked:
            suggested = [r + _UNSANDBOXED if escapes else r for r in suggest_rules(verdict)]
        return evolve(assessment, suggested_rules=suggested)

    def _with_earlier_deletes(self, rating: Rating) -> Rating:
        """Raise the risk to critical if the turn's deletions add up to a mass deletion."""
        now = sum(not self._stats.is_new(path) for path in rating.deletes)
        total = self._stats.deleted + now
        if now and total >= MASS_DELETION and rating.risk is not Risk.CRITICAL:
            reason = f"With it, this turn will have deleted {total} files."
            return evolve(rating, risk=Risk.CRITICAL, reason=reason)
        return rating

    def look_up(self, assessment: Assessment) -> Decision:
        """Return what the policy table says under the chat's current settings."""
        options, rating = self._options, assessment.rating
        return policy.decide(
            assessment.intent,
            rating.risk,
            assessment.ruling,
            options.settings,
            options.plan_approved,
        )

    def decide(self, assessment: Assessment) -> Decision:
        """Return whether to run, confine, review or ask. Raise PerchError if it is blocked."""
        decision = self.look_up(assessment)
        if decision is Decision.BLOCK:
            note = self._role.read_only_note(self._options)
            raise PerchError(f"Blocked. {assessment.rating.reason} {note}")
        if decision is Decision.DENY:
            assert assessment.ruling
            raise PerchError(f"Blocked by the user's rule {assessment.ruling.rule}.")
        self._role.check_writes(assessment.rating.written, self._roots())
        return decision

    def user_allowed(self, assessment: Assessment) -> None:
        if assessment.rating.risk is Risk.CRITICAL and assessment.rating.deletes:
            self._stats.approve_deletes(len(assessment.rating.deletes))

    async def review(self, assessment: Assessment) -> ReviewerVerdict:
        """Ask Auto Review's model about the call. If that fails, the verdict is to ask the user."""
        chat, started, action = self._chat_conversation, time.time(), self._action(assessment)
        # Only the user's own words. A subagent's task was written by the agent.
        asked = [*chat.log.user_texts(), *(message.text for message in chat.inbox)]
        asked += [text for turn, text in self._safety.answers if chat.log.shows(turn)]
        facts: wire.Json = {"action": action}

        async def consult(model: Model) -> Reply:
            facts["model"] = model.name
            rules = self._safety.rules_at_start or ""
            return await reviewer.consult(model, asked, rules, action, chat.id)

        try:
            reply = await self._router.with_model(Job.REVIEW, consult)
            self._stats.spend(self._reporter, facts["model"], reply.usage)
            facts["usage"] = wire.dump(reply.usage)
            verdict = reviewer.read_verdict(reply)
            verdict = evolve(verdict, reason=f"The reviewer says: {verdict.reason[:1000]}")
        except PerchError as error:
            verdict = ReviewerVerdict(ReviewerDecision.ASK, f"The reviewer failed: {error}")
        facts |= {"outcome": verdict.decision, "reason": verdict.reason}
        self._reporter.trace("review", started, **facts)
        return verdict

    def _action(self, assessment: Assessment) -> wire.Json:
        """Describe the call to the reviewer."""
        rating = assessment.rating
        common = {"folder": str(self._roots().first), "risk": f"{rating.risk}: {rating.reason}"}
        if remote := assessment.intent.remote:
            tool = next(iter(remote.names), assessment.tool)
            return {"tool": tool, **common, "request": remote.request}
        parts = rating.verdict.parts if rating.verdict else ()
        risky = [part.reason for part in parts if part.risk is not Risk.LOW]
        command = assessment.intent.command
        return {"tool": assessment.tool, "command": command, **common, "parts": risky}
