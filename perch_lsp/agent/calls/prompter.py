"""Asks the user about a call, together with the later changes of the same reply."""

import contextlib
from pathlib import Path

from attrs import define, evolve, field, frozen

from perch_lsp.agent.calls.advice import CallHooks
from perch_lsp.agent.calls.approvals import Approvals
from perch_lsp.agent.calls.batch import Batch, FilesAfter
from perch_lsp.agent.calls.call import Call
from perch_lsp.agent.calls.permissions import Assessment, PermissionChecker
from perch_lsp.agent.calls.previews import describe, taken_changes
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.errors import PerchError
from perch_lsp.permissions.policy import Decision
from perch_lsp.permissions.rules import READ_ONLY_COMMANDS, Ruling
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.planning import UpdateTodos
from perch_lsp.types.approvals import Consent, PermissionAnswer
from perch_lsp.types.changes import Change, ChangeKind, ToolKind
from perch_lsp.types.modes import Risk

_FILE_TOOLS = (ToolKind.EDIT, ToolKind.MOVE, ToolKind.DELETE)


@frozen
class Answered:
    """What the user said to a call, perhaps at an earlier call's prompt."""

    assessment: Assessment
    changes: list[Change]  # those that they took


@define
class Prompter:
    _tools: ToolRegistry
    _permissions: PermissionChecker
    _approvals: Approvals
    _user_hooks: CallHooks
    answered: dict[str, Answered] = field(init=False, factory=dict)  # the calls yet to run, by id

    async def ask(self, call: Call, assessment: Assessment) -> tuple[PermissionAnswer, Answered]:
        """Ask about the call, and keep the answer for the later calls that share its prompt."""
        title, intent, rating = call.tool.title, assessment.intent, assessment.rating
        batch, rules = Batch(), assessment.suggested_rules
        batch.add(call.id, intent.changes)
        others = await self._add_later_calls(call, batch) if _may_share_prompt(assessment) else {}
        if others:
            title, reason = describe(batch.shown, call.context.roots)
            rulings = dict.fromkeys(one.ruling for one in (assessment, *others.values()))
            asks = (f"Your rule {one.rule} says to ask." for one in rulings if one)
            rating = evolve(rating, reason=" ".join([reason, *asks]))
        if assessment.is_read_only_command and not await call.shell.sandbox_problem():
            rules = [READ_ONLY_COMMANDS]
        shown = evolve(intent, changes=batch.shown)
        self._user_hooks.on_prompt(title)
        answer = await self._approvals.ask_permission(call.tool, title, shown, rating, rules)
        if answer.decision is Consent.ALWAYS and rules == [READ_ONLY_COMMANDS]:
            assessment = evolve(assessment, ruling=Ruling("confine", READ_ONLY_COMMANDS))
        taken = batch.split(taken_changes(batch.shown, answer))
        if intent.changes and not any(taken.values()):
            answer = evolve(answer, decision=Consent.REJECT)
        self.answered |= {key: Answered(other, taken[key]) for key, other in others.items()}
        return answer, Answered(assessment, taken[call.id])

    async def _add_later_calls(self, call: Call, batch: Batch) -> dict[str, Assessment]:
        """Add the later calls that would ask about a change, up to one that may do anything else.

        A call that is left out passes the gate in its turn, and may then fail or be refused. So
        after it, nothing is added that removes a file or that builds on an edit from before it.
        """
        context = evolve(call.context, files=FilesAfter(call.context.files, batch))
        added: dict[str, Assessment] = {}
        has_gap, interrupted = False, set[Path]()
        for request in call.later:
            kind = self._tools.understood.get(request.name)
            if kind is None or kind.only_reads or kind is UpdateTodos:
                continue
            if kind.kind not in _FILE_TOOLS or kind.needs_editor or request.id in self.answered:
                break
            with contextlib.suppress(PerchError, OSError):
                tool = parse(request, self._tools.understood)
                other = await self._permissions.assess(tool.name, await tool.assess(context))
                changes = other.intent.changes
                removes = any(one.kind in (ChangeKind.MOVE, ChangeKind.DELETE) for one in changes)
                if (has_gap and removes) or any(one.path in interrupted for one in changes):
                    break
                if _may_share_prompt(other) and self._permissions.decide(other) is Decision.ASK:
                    batch.add(request.id, changes)
                    added[request.id] = other
                else:
                    interrupted.update(path for one in batch.shown for path in one.written)
            has_gap |= request.id not in added
        return added


def _may_share_prompt(assessment: Assessment) -> bool:
    """Whether it is an ordinary change. A critical one is asked about alone, to stand out."""
    return bool(assessment.intent.changes) and assessment.rating.risk is Risk.MEDIUM
