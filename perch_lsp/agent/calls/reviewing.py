"""Puts a call to Auto Review's model."""

import contextlib
import time
from collections.abc import Callable

from attrs import evolve, frozen

from perch_lsp import wire
from perch_lsp.agent.calls.permissions import Assessment
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.routing import Router
from perch_lsp.agent.state.safety import SafetyRecord
from perch_lsp.agent.stats import TurnStats
from perch_lsp.errors import PerchError
from perch_lsp.models import Job, Model
from perch_lsp.permissions import reviewer
from perch_lsp.permissions.reviewer import ReviewerDecision, ReviewerVerdict
from perch_lsp.types.messages import Reply
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import clipped, printable

_ATTEMPTS = 2
_MAX_SCRIPTS = 8
_SCRIPT_CHARACTERS = 32_000  # for all of a command's scripts


@frozen
class Reviewer:
    _chat_conversation: Conversation  # the chat's own, even for a subagent
    _reporter: Reporter
    _safety: SafetyRecord
    _roots: Callable[[], Roots]
    _files: Files
    _router: Router
    _stats: TurnStats

    async def review(self, assessment: Assessment) -> ReviewerVerdict:
        """Ask about the call. If that fails twice, the verdict is to ask the user."""
        action = await self._action(assessment)
        for _ in range(_ATTEMPTS):
            started, facts = time.time(), wire.Json(action=action)
            try:
                verdict, has_failed = await self._consult(action, facts), False
            except PerchError as error:
                verdict = ReviewerVerdict(ReviewerDecision.ASK, f"The reviewer failed: {error}")
                has_failed = True
            facts |= {"outcome": verdict.decision, "reason": verdict.reason}
            self._reporter.trace("review", started, **facts)
            if not has_failed:
                break
        return verdict

    async def _consult(self, action: wire.Json, facts: wire.Json) -> ReviewerVerdict:
        chat = self._chat_conversation
        # Only the user's own words. A subagent's task was written by the agent.
        asked = [*chat.log.user_texts(), *(message.text for message in chat.inbox)]
        asked += [text for turn, text in self._safety.answers if chat.log.shows(turn)]

        async def consult(model: Model) -> Reply:
            facts["model"] = model.name
            rules = self._safety.rules_at_start or ""
            return await reviewer.consult(model, asked, rules, action, chat.id)

        reply = await self._router.with_model(Job.REVIEW, consult)
        self._stats.spend(self._reporter, facts["model"], reply.usage)
        facts["usage"] = wire.dump(reply.usage)
        verdict = reviewer.read_verdict(reply)
        return evolve(verdict, reason=f"The reviewer says: {verdict.reason[:1000]}")

    async def _action(self, assessment: Assessment) -> wire.Json:
        """Describe the call to the reviewer."""
        rating, intent = assessment.rating, assessment.intent
        folder = intent.folder or self._roots().first
        common = {"folder": str(folder), "risk": f"{rating.risk}: {rating.reason}"}
        if remote := intent.remote:
            tool = next(iter(remote.names), assessment.tool)
            return {"tool": tool, **common, "request": remote.request}
        if typed := intent.typed:
            return {"tool": assessment.tool, "command": typed.into, **common, "input": typed.text}
        parts = rating.verdict.parts if rating.verdict else ()
        risky = [part.reason for part in parts if part.risk is not Risk.LOW]
        action = {"tool": assessment.tool, "command": intent.command, **common, "parts": risky}
        action["runs"] = assessment.containment.describe()
        scripts = await self._scripts(assessment)
        return action | {"scripts": scripts} if scripts else action

    async def _scripts(self, assessment: Assessment) -> dict[str, str]:
        """Return the text of the files that the command runs, as far as the model may see them."""
        verdict, roots, texts = assessment.rating.verdict, self._roots(), dict[str, str]()
        for path in verdict.scripts if verdict else ():
            with contextlib.suppress(PerchError, OSError):
                target = roots.resolve(str(path))
                if not is_secret(target) and (document := await self._files.read(target)):
                    texts[roots.show(path)] = printable(document.text)
        room = _SCRIPT_CHARACTERS // min(len(texts) or 1, _MAX_SCRIPTS)
        return {
            name: clipped(text, room if number < _MAX_SCRIPTS else 0)
            for number, (name, text) in enumerate(texts.items())
        }
