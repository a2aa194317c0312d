"""Runs a Flock: workers in phases, then a check, one revision and a second check.

The chat's own model plans it, since that model has read the code and heard the user.
"""

import itertools
import re
from collections.abc import Iterable

import anyio

from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.subagents.role import SubagentRole
from perch_lsp.agent.subagents.subagent import Subagent, SubagentPool
from perch_lsp.agent.subagents.write_scope import WriteScope
from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Result, Tool, Worker
from perch_lsp.tools.subagents import ReportCheck
from perch_lsp.types.approvals import Plan
from perch_lsp.types.items import StopReason, SubagentItem
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import clipped, count, one_line, printable

MIN_WORKERS, MAX_WORKERS = 2, 10
_CHECKER = "Checker"
_REPORT_CHARACTERS = 3000
_REQUEST_CHARACTERS = 12_000
_DIFF_CHARACTERS = 30_000


class _VerdictListener(Hook):
    """Keeps the first report_check call of the checker's latest reply."""

    check: ReportCheck | None = None

    async def before_step(self) -> None:
        self.check = None

    async def after_tool(self, tool: Tool, result: Result) -> None:
        if isinstance(tool, ReportCheck):
            self.check = self.check or tool


class Flock:
    def __init__(
        self, pool: SubagentPool, stats: TurnStats, roots: Roots, goal: str, workers: list[Worker]
    ) -> None:
        """Raises PerchError if the team is not valid."""
        self._pool, self._stats, self._roots, self._goal = pool, stats, roots, printable(goal)
        self._workers = sorted(workers, key=lambda worker: worker.phase)
        self._scopes = {worker.name: self._write_scope(worker) for worker in workers}
        self._subagents: dict[str, Subagent] = {}
        self._checker: Subagent | None = None
        self._listener = _VerdictListener()
        self._validate()

    @property
    def plan(self) -> Plan:
        """The team, as a plan for the user to approve."""
        steps = [
            f"Phase {w.phase}, {w.name} ({w.role}): {' '.join(w.goal.split())} "
            f"[{', '.join(w.files) or 'changes no files'}]"
            for w in self._workers
        ]
        return Plan(f"Flock: {one_line(self._goal, 200)}", list(map(printable, steps)))

    async def run(self, feedback: str | None = None) -> Result:
        """Run the workers and the checker. `feedback` is what the user said of the plan."""
        self._goal += f"\nThe user added: {feedback}" if feedback else ""
        self._subagents = {worker.name: self._new_worker(worker) for worker in self._workers}
        try:
            await self._run_phases()
            verdict, passed = await self._check()
        finally:
            for subagent in self._subagents.values():
                subagent.cancel_if_unstarted()
        if failed := [name for name, one in self._subagents.items() if one.card.status != "done"]:
            verdict += f"\nDid not finish: {', '.join(failed)}."
        self._pool.chat_reporter.notice(verdict, "info" if passed and not failed else "warning")
        return Result(
            f"{self._reports(self._workers)}\n\n{verdict}\n"
            "Give the user the result with this verdict, and every gap or failure in it.",
            ends_turn=self._stopped is StopReason.REJECTED,
        )

    def _write_scope(self, worker: Worker) -> WriteScope:
        if patterns := [name for name in worker.files if "*" in name or "?" in name]:
            raise PerchError(f"{patterns[0]} is a pattern. Give {worker.name} files or folders.")
        return WriteScope([self._roots.resolve(name, write=True) for name in worker.files])

    def _validate(self) -> None:
        names = [worker.name.strip().casefold() for worker in self._workers]
        if not MIN_WORKERS <= len(names) <= MAX_WORKERS:
            raise PerchError(
                f"A Flock has {MIN_WORKERS} to {MAX_WORKERS} workers, not {len(names)}. "
                "Do work that can't be divided yourself."
            )
        if len({*names, "", _CHECKER.casefold()}) != len(names) + 2:
            raise PerchError("Give each worker a name of its own. The checker is added for you.")
        for one, other in itertools.combinations(self._workers, 2):
            shared = self._scopes[one.name].overlap(self._scopes[other.name])
            if shared and one.phase == other.phase:
                raise PerchError(
                    f"{one.name} and {other.name} would both change "
                    f"{self._roots.show(shared)}. Give it to one, or use two phases."
                )

    def _new_worker(self, worker: Worker) -> Subagent:
        scope = self._scopes[worker.name]
        card = SubagentItem(
            name=one_line(printable(worker.name), 30),
            task=printable(f"{worker.role}: {worker.goal}"),
            phase=worker.phase,
            files=list(map(self._roots.show, scope.paths)),
        )
        return Subagent(self._pool, card, SubagentRole("worker", scope))

    @property
    def _stopped(self) -> StopReason | None:
        """The reason, if there is one, why no more subagents should start."""
        everyone = filter(None, [*self._subagents.values(), self._checker])
        if any(one.stop_reason is StopReason.REJECTED for one in everyone):
            return StopReason.REJECTED
        return StopReason.LIMIT if self._stats.over_cap() else None

    async def _run_phases(self, revisions: dict[str, str] | None = None) -> None:
        """Run every worker on its goal, or only those that have `revisions`, phase by phase."""
        chosen = (w for w in self._workers if revisions is None or w.name in revisions)
        for _, phase in itertools.groupby(chosen, lambda worker: worker.phase):
            if self._stopped:
                return
            async with anyio.create_task_group() as group:
                for worker in phase:
                    task = revisions[worker.name] if revisions else self._task(worker)
                    group.start_soon(self._subagents[worker.name].work, task)

    def _task(self, worker: Worker) -> str:
        parts = [
            self._requests(),
            f"The team's goal: {self._goal}",
            f"You are {worker.name}, {worker.role}. Your goal: {worker.goal}",
            f"Your files: {', '.join(worker.files) or 'none; you only read and report'}.",
        ]
        if earlier := self._reports(other for other in self._workers if other.phase < worker.phase):
            parts.append(f"\nFrom earlier phases:\n{earlier}")
        return "\n".join(parts)

    def _requests(self) -> str:
        """Quote the user, since the goals are only the planner's account of what they want."""
        texts = "\n\n".join(self._pool.chat_conversation.log.user_texts())
        return f"What the user wrote, the latest last:\n{clipped(texts, _REQUEST_CHARACTERS)}\n"

    def _diff(self) -> str:
        diff = clipped(printable(self._stats.diff()), _DIFF_CHARACTERS)
        return f"The changes so far:\n{diff}" if diff else "No text file has been changed."

    def _reports(self, workers: Iterable[Worker]) -> str:
        reports = (self._subagents[worker.name].report for worker in workers)
        return "\n\n".join(clipped(report, _REPORT_CHARACTERS) for report in reports)

    async def _check(self) -> tuple[str, bool]:
        """Have the work checked and revised. Return the verdict in words, and whether it passed."""
        if self._stopped:
            return "Flock verdict: not checked, since the work was stopped.", False
        card = SubagentItem(name=_CHECKER, task=f"Check that the work meets its goal: {self._goal}")
        role = SubagentRole("checker", WriteScope([]), [ReportCheck])
        checker = self._checker = Subagent(self._pool, card, role, self._listener)
        team = "\n".join(self.plan.steps)
        task = f"The goal: {self._goal}\n\nThe team:\n{team}\n\n{self._reports(self._workers)}"
        task = f"{self._requests()}\n{task}\n\n{self._diff()}"
        if (check := await self._verdict(checker, task)) is None:
            return f"Flock verdict: not checked. {card.text}", False
        outcome = _outcome(check)
        if (revisions := self._revisions(check)) and not self._stopped:
            await self._run_phases(revisions)
            reports = self._reports(w for w in self._workers if w.name in revisions)
            again = (
                f"The workers have had one revision. Check again.\n\n{reports}\n\n{self._diff()}"
            )
            if recheck := None if self._stopped else await self._verdict(checker, again):
                check, outcome = recheck, f"{_outcome(recheck)} after one revision"
            else:
                outcome = f"{count(len(check.gaps), 'gap')} sent back, but not checked again"
        gaps = [f"- {gap.worker}: {gap.problem}" for gap in check.gaps]
        text = "\n".join([f"Flock verdict: {outcome}. {check.summary}", *gaps])
        return printable(text), not check.gaps

    def _revisions(self, check: ReportCheck) -> dict[str, str]:
        """Return a new task for each worker whose work has gaps."""
        revisions: dict[str, str] = {}
        lead = "The checker found gaps. Read your files again, mend these, and report:"
        for gap in check.gaps:
            for name in self._workers_named(gap.worker.strip().casefold()):
                revisions[name] = f"{revisions.get(name, lead)}\n- {gap.problem}"
        return revisions

    def _workers_named(self, words: str) -> list[str]:
        """Find the workers that the checker means. It may add a role to a name, or name two."""
        shown = {name: one.card.name.casefold() for name, one in self._subagents.items()}
        exact = [name for name in shown if words in (shown[name], name.strip().casefold())]
        return exact or [n for n in shown if re.search(rf"\b{re.escape(shown[n])}\b", words)]

    async def _verdict(self, checker: Subagent, task: str) -> ReportCheck | None:
        for text in (task, "Give your verdict now, by calling report_check."):
            await checker.work(text)
            if checker.stop_reason is not StopReason.DONE:
                return None
            if self._listener.check:
                return self._listener.check
        checker.finish("failed", "The checker gave no verdict.")
        return None


def _outcome(check: ReportCheck) -> str:
    return f"{count(len(check.gaps), 'gap')} left" if check.gaps else "passed"
