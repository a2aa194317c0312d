"""Decides what happens to a call, from its risk, the user's rules and the mode."""

import shlex
from collections.abc import Callable
from pathlib import Path

from anyio import to_thread
from attrs import Factory, evolve, frozen

from perch_lsp.agent.calls.advice import Advice
from perch_lsp.agent.calls.containment import Containment, Containments, Protection, SandboxPolicy
from perch_lsp.agent.changes.own_work import OwnWork
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.permissions import denied_changes, policy
from perch_lsp.permissions.policy import Decision
from perch_lsp.permissions.protected import MASS_DELETION, changed_among
from perch_lsp.permissions.rating import Rating, rate
from perch_lsp.permissions.rules import (
    READ_ONLY_COMMANDS,
    RuleSet,
    Ruling,
    suggest_remote_rule,
    suggest_rules,
)
from perch_lsp.permissions.shell import Need, Runs
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.types.changes import ChangeKind, Intent
from perch_lsp.types.modes import Permissions, Risk
from perch_lsp.workspace.roots import Roots

_UNSANDBOXED = " outside the sandbox"  # a saved rule with this ending allows that too
_MAKERS = {
    ChangeKind.CREATE: "writeLocalFile",
    ChangeKind.DELETE: "deleteLocalFile",
    ChangeKind.MOVE: "moveLocalFile",
}
_MAX_NAMED = 20
_HOOK = "from a hook"  # in place of a rule's text


@frozen
class Assessment:
    """What is known of a call before it is decided."""

    tool: str
    intent: Intent
    rating: Rating
    ruling: Ruling | None  # the user's rule that matches it
    suggested_rules: list[str] = Factory(list)  # what "always allow" would save
    containment: Containment = Containment()  # of a command
    advice: Advice | None = None  # from the user's hooks
    denied_changes: list[str] = Factory(list)  # denied files whose changes git would print

    def with_reason(self, more: str) -> "Assessment":
        return evolve(self, rating=evolve(self.rating, reason=f"{self.rating.reason} {more}"))

    @property
    def reads_secrets(self) -> bool:
        """Whether the command would read a likely secret, unless the sandbox hides it."""
        return self.rating.verdict is not None and self.rating.verdict.masked

    @property
    def denied_file(self) -> Path | None:
        """A file that a deny rule hides, which the command would read outside the sandbox."""
        is_contained = self.intent.typed and self.intent.typed.is_contained
        return self.rating.verdict.denied if self.rating.verdict and not is_contained else None

    @property
    def fits_read_only_sandbox(self) -> bool:
        """Whether it is a command that changes nothing, and that the sandbox can hold."""
        verdict = self.rating.verdict
        only_reads = self.intent.command and verdict and verdict.only_reads
        is_held = Need.EVERYTHING not in self.containment.needs
        return bool(only_reads) and self.rating.risk.rank <= Risk.MEDIUM.rank and is_held

    @property
    def is_read_only_command(self) -> bool:
        """Whether it is a command that only reads, and that no rule has decided."""
        return self.fits_read_only_sandbox and self.rating.risk is Risk.LOW and self.ruling is None

    @property
    def may_be_a_check(self) -> bool:
        """Whether it runs code or looks at files, as opposed to only changing them."""
        intent, only_reads = self.intent, self.rating.risk is Risk.LOW
        return bool(self.containment.runs or intent.code or intent.typed) or only_reads

    def uncontained(self, why: str) -> "Assessment":
        """Return it for a command that turns out not to fit in the sandbox."""
        containment = evolve(self.containment, needs=Need.EVERYTHING)
        ruling = None if self.ruling and self.ruling.effect == "confine" else self.ruling
        changed = evolve(self, containment=containment, ruling=ruling)
        return changed.with_reason(f"It can't be contained here. {why}")


@frozen
class PermissionChecker:
    """Judges one conversation's calls. A subagent's are judged under its chat's settings."""

    _role: Role
    _options: ChatOptions
    _preferences: WorkspaceStore
    _roots: Callable[[], Roots]
    _stats: TurnStats
    _containments: Containments
    _own_work: OwnWork

    async def assess(self, tool: str, intent: Intent, advice: Advice | None = None) -> Assessment:
        """Rate the call's risk, and find the rule that matches it."""
        roots = self._roots()
        # Read the saved rules each time, so that one removed in another window stops counting.
        acts = intent.command or intent.changes or intent.code or intent.remote or intent.typed
        saved = await self._preferences.saved_rules() if acts else []

        async def rate_and_match(*, discards_own_work: bool) -> Assessment:
            arguments = tool, intent, roots, saved, advice, discards_own_work
            return await to_thread.run_sync(self._assess, *arguments, abandon_on_cancel=True)

        assessment = await rate_and_match(discards_own_work=False)
        if intent.command is None or (verdict := assessment.rating.verdict) is None:
            return assessment
        if verdict.discards and await self._own_work.is_all_at(verdict.discards):
            assessment = await rate_and_match(discards_own_work=True)
            verdict = assessment.rating.verdict or verdict
        if roots.denied:
            printed = await denied_changes.printed_by(verdict, roots.denied)
            assessment = evolve(assessment, denied_changes=printed)
        if assessment.rating.risk is Risk.LOW and not verdict.denied:
            return assessment
        leaves = intent.leaves_sandbox or assessment.rating.risk is Risk.CRITICAL
        containment = await self._containments.of(verdict, roots, leaves=leaves)
        return evolve(assessment, containment=containment)

    def for_prompt(self, assessment: Assessment) -> Assessment:
        """Add a warning if allowing the call would expose a denied file, and offer no rule."""
        if not (file := self._exposed_file(assessment, Decision.ASK)):
            return assessment
        name = self._roots().show(file)
        reason = f"The command may also read files that a deny rule hides, such as {name}."
        return evolve(assessment, suggested_rules=[]).with_reason(reason)

    def _assess(
        self,
        tool: str,
        intent: Intent,
        roots: Roots,
        saved: list[str],
        advice: Advice | None,
        discards_own_work: bool,
    ) -> Assessment:
        rating = self._with_earlier_deletes(
            rate(intent, roots, discards_own_work=discards_own_work)
        )
        verdict, configured = rating.verdict, self._options.config.rules
        # A rule that allows `pytest` doesn't allow running the agent's code outside the sandbox.
        escapes = self._options.settings.permissions is Permissions.AUTO_REVIEW and bool(
            intent.leaves_sandbox and verdict and verdict.risk.rank < Risk.HIGH.rank
        )
        is_elsewhere = intent.folder is not None and roots.is_extra(intent.folder)
        takes_rules = not (is_elsewhere or (verdict and verdict.masked))
        allowed = [
            rule.removesuffix(_UNSANDBOXED)
            for rule in [*configured.allow, *saved, *(advice.rules if advice else ())]
            if takes_rules and (rule.endswith(_UNSANDBOXED) or not escapes)
        ]
        rules = RuleSet(allowed, configured.ask, configured.deny)
        if intent.remote:
            ruling = rules.match_remote(tool, intent.remote)
        else:
            ruling = rules.match(tool, verdict, rating.reads, rating.writes, roots, intent)
        if (ruling is None or ruling.effect == "allow") and (
            why := self._why_hooks_ask(rating, roots, advice)
        ):
            asked = Assessment(tool, intent, rating, Ruling("ask", _HOOK), advice=advice)
            return asked.with_reason(why)
        if advice and advice.allows and ruling is None and takes_rules and not escapes:
            ruling = Ruling("allow", _HOOK)
        assessment = Assessment(tool, intent, rating, ruling, advice=advice)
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
        elif verdict and rating.risk is not Risk.CRITICAL and takes_rules and not intent.typed:
            suggested = [r + _UNSANDBOXED if escapes else r for r in suggest_rules(verdict)]
        return evolve(assessment, suggested_rules=suggested)

    def _why_hooks_ask(self, rating: Rating, roots: Roots, advice: Advice | None) -> str | None:
        """Return why the user's hooks make this call ask in every mode, if they do."""
        if advice and advice.asks:
            return f"A hook says to ask: {advice.asks}"
        files = {file for hook in self._options.config.hooks for file in hook.files}
        if files and (file := changed_among(files, rating.replaced())):
            return f"Your hooks depend on {roots.show(file)}, so Perch asks in every mode."
        return None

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
        options, intent, risk = self._options, assessment.intent, assessment.rating.risk
        needs_review = assessment.containment.needs_review(risk) if intent.command else None
        decision = policy.decide(
            intent,
            risk,
            assessment.ruling,
            self._role.settings(options),
            options.plan_approved,
            needs_review=needs_review,
        )
        if Need.EVERYTHING in assessment.containment.needs:
            if decision in (Decision.CONFINE, Decision.REVIEW) and assessment.reads_secrets:
                return Decision.ASK
            if decision is Decision.CONFINE:  # by an allow rule
                decision = Decision.RUN
        is_unasked = decision in (Decision.RUN, Decision.REVIEW)
        if is_unasked and self._exposed_file(assessment, decision):
            return Decision.ASK
        return decision

    def _exposed_file(self, assessment: Assessment, decision: Decision) -> Path | None:
        """Return a denied file that the command reads, if no sandbox would hide it."""
        if assessment.denied_file is None:
            return None
        # A sandbox that is opened for git shows every tracked file.
        needs = self.sandbox_policy(assessment, decision).containment.needs
        is_shown = assessment.intent.typed or needs & (Need.EVERYTHING | Need.GIT)
        return assessment.denied_file if is_shown else None

    def sandbox_policy(self, assessment: Assessment, decision: Decision) -> SandboxPolicy:
        """Return how a call's command is to run, once it has been allowed."""
        rating, containment = assessment.rating, assessment.containment
        effect = assessment.ruling.effect if assessment.ruling else None
        is_low = rating.verdict and rating.verdict.risk is Risk.LOW
        is_auto = self._options.settings.permissions is Permissions.AUTO_REVIEW
        # A rule's program may need anything, for all that Perch can tell.
        is_known = Need.EVERYTHING not in containment.needs and (
            containment.needs or effect != "allow"
        )
        # In any mode, the sandbox keeps denied files from a command that only reads.
        fits = assessment.fits_read_only_sandbox
        reads_unknown_files = rating.verdict and rating.verdict.reads_unknown_files
        if (
            assessment.intent.code is not None
            or (effect == "confine" and decision is Decision.CONFINE)
            or (fits and assessment.denied_file)
        ):
            protection = Protection.READ_ONLY_REQUIRED
        elif decision is Decision.CONFINE:
            protection = Protection.READ_ONLY if is_low else Protection.FULL
        elif fits and reads_unknown_files and self._roots().denied:
            protection = Protection.READ_ONLY
        elif is_auto and is_known and not is_low:
            protection = Protection.SANDBOX
        else:
            protection = Protection.NONE if is_low else Protection.CHECKPOINT
            containment = evolve(containment, needs=Need.EVERYTHING)
        is_unknown = rating.risk is Risk.HIGH and Runs.OTHER in containment.runs
        hides_secrets = assessment.reads_secrets or is_unknown
        is_announced = is_auto and containment.is_opened
        return SandboxPolicy(protection, containment, hides_secrets, rating.verdict, is_announced)

    def decide(self, assessment: Assessment) -> Decision:
        """Return whether to run, confine, review or ask. Raise PerchError if it is blocked."""
        decision = self.look_up(assessment)
        if decision is Decision.BLOCK:
            note = self._role.read_only_note(self._options)
            raise PerchError(f"Blocked. {assessment.rating.reason} {note}")
        if decision is Decision.DENY:
            assert assessment.ruling
            raise PerchError(f"Blocked by the user's rule {assessment.ruling.rule}.")
        if names := assessment.denied_changes:
            pathspecs = shlex.join(f":!/{name}" for name in names[:_MAX_NAMED])
            more = f" (and {len(names) - _MAX_NAMED} more)" if names[_MAX_NAMED:] else ""
            raise PerchError(
                "Blocked. It would print changes to files that the user's deny rules hide. "
                f"Give `git diff` other paths, or leave these out: -- {pathspecs}{more}"
            )
        remote = assessment.intent.remote
        if remote and remote.names and not self._role.may_call(remote.names):
            raise PerchError(f"Blocked. {remote.names[0]} is not among your tools.")
        for name in filter(None, (_MAKERS.get(one.kind) for one in assessment.intent.changes)):
            if not self._role.may_call([name]):  # which a patch must not get round
                raise PerchError(f"Blocked. That takes {name}, which is not among your tools.")
        self._role.check_writes(assessment.rating.written, self._roots())
        return decision

    def user_allowed(self, assessment: Assessment) -> None:
        if assessment.rating.risk is Risk.CRITICAL and assessment.rating.deletes:
            self._stats.approve_deletes(len(assessment.rating.deletes))
