"""A Flock: workers in phases, a check, one revision and a recheck. The chat's model planned it."""

import contextlib
import itertools
import re
from collections.abc import Iterable

import anyio

from perch_lsp.agent import briefing
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.helper import Helper
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.territory import Territory
from perch_lsp.errors import PerchError
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.base import Result, Worker
from perch_lsp.tools.subagents import ReportCheck
from perch_lsp.types.approvals import Plan
from perch_lsp.types.items import StopReason, SubagentItem
from perch_lsp.types.messages import Reply
from perch_lsp.types.modes import ChatMode
from perch_lsp.workspace.text import clipped, count, one_line, printable

FEWEST_WORKERS, MOST_WORKERS = 2, 10
_CHECKER = "Checker"
_REPORT_CHARACTERS = 3000


class Flock:
    def __init__(self, chat: Chat, summary: Summary, goal: str, workers: list[Worker]) -> None:
        self._chat, self._summary, self._goal = chat, summary, printable(goal)
        self._workers = sorted(workers, key=lambda worker: worker.phase)
        self._territories = {worker.name: self._territory(worker) for worker in workers}
        self._helpers: dict[str, Helper] = {}
        self._checker: Helper | None = None
        self._check_design()

    async def run(self, dialogue: TurnDialogue) -> Result:
        is_new_team = self._chat.settings.mode is ChatMode.PLAN and not dialogue.team_approved
        if is_new_team or briefing.restriction(self._chat):
            plan = self._as_plan()
            answer = await dialogue.propose(plan)
            if answer.rejected:
                return answer
            dialogue.team_approved = True
            if dialogue.approved != plan or briefing.restriction(self._chat):
                return Result(f"{answer.text}\nNo worker has run. Call run_flock with that team.")
            self._goal += f"\nThe user added: {dialogue.remark}" if dialogue.remark else ""
        self._helpers = {worker.name: self._hire(worker) for worker in self._workers}
        try:
            await self._in_phases({worker.name: "" for worker in self._workers})
            verdict, passed = await self._check()
        finally:
            for helper in (helper for helper in self._helpers.values() if helper.stop is None):
                helper.finish("cancelled", "It never began.")
        if failed := [n for n, helper in self._helpers.items() if helper.helper.status != "done"]:
            verdict += f"\nDid not finish: {', '.join(failed)}."
        self._chat.notice(verdict, "info" if passed and not failed else "warning")
        return Result(
            f"{self._reports(self._workers)}\n\n{verdict}\n"
            "Give the user the result with this verdict, and every gap or failure in it.",
            ends_turn=self._stopped is StopReason.REJECTED,
        )

    def _territory(self, worker: Worker) -> Territory:
        if patterns := [name for name in worker.files if "*" in name or "?" in name]:
            raise PerchError(f"{patterns[0]} is a pattern. Give {worker.name} files or folders.")
        return Territory([self._chat.roots().resolve(name, write=True) for name in worker.files])

    def _check_design(self) -> None:
        names = [worker.name.strip().casefold() for worker in self._workers]
        if not FEWEST_WORKERS <= len(names) <= MOST_WORKERS:
            raise PerchError(
                f"A Flock has {FEWEST_WORKERS} to {MOST_WORKERS} workers, not {len(names)}. "
                "Do work that can't be divided yourself."
            )
        if len({*names, "", _CHECKER.casefold()}) != len(names) + 2:
            raise PerchError("Give each worker a name of its own. The checker is added for you.")
        for one, other in itertools.combinations(self._workers, 2):
            shared = self._territories[one.name].shared_with(self._territories[other.name])
            if shared and one.phase == other.phase:
                raise PerchError(
                    f"{one.name} and {other.name} would both change "
                    f"{self._chat.roots().show(shared)}. Give it to one, or use two phases."
                )

    def _as_plan(self) -> Plan:
        steps = [
            f"Phase {w.phase}, {w.name} ({w.role}): {' '.join(w.goal.split())} "
            f"[{', '.join(w.files) or 'changes no files'}]"
            for w in self._workers
        ]
        return Plan(f"Flock: {one_line(self._goal, 200)}", list(map(printable, steps)))

    def _hire(self, worker: Worker) -> Helper:
        territory = self._territories[worker.name]
        item = SubagentItem(
            name=one_line(printable(worker.name), 30),
            task=printable(f"{worker.role}: {worker.goal}"),
            phase=worker.phase,
            files=list(map(self._chat.roots().show, territory.places)),
        )
        helper = Helper(self._chat, self._summary, item, "worker")
        helper.territory = territory
        return helper

    @property
    def _stopped(self) -> StopReason | None:
        """Why nobody more should start."""
        everyone = filter(None, [*self._helpers.values(), self._checker])
        if any(helper.stop is StopReason.REJECTED for helper in everyone):
            return StopReason.REJECTED
        return StopReason.LIMIT if self._summary.over_cap() else None

    async def _in_phases(self, revisions: dict[str, str]) -> None:
        chosen = (worker for worker in self._workers if worker.name in revisions)
        for _, phase in itertools.groupby(chosen, lambda worker: worker.phase):
            if self._stopped:
                return
            async with anyio.create_task_group() as group:
                for worker in phase:
                    task = revisions[worker.name] or self._task(worker)
                    group.start_soon(self._helpers[worker.name].work, task)

    def _task(self, worker: Worker) -> str:
        parts = [
            f"The team's goal: {self._goal}",
            f"You are {worker.name}, {worker.role}. Your goal: {worker.goal}",
            f"Your files: {', '.join(worker.files) or 'none; you only read and report'}.",
        ]
        earlier = self._reports(other for other in self._workers if other.phase < worker.phase)
        return "\n".join(parts + [f"\nFrom earlier phases:\n{earlier}"] * bool(earlier))

    def _reports(self, workers: Iterable[Worker]) -> str:
        reports = (self._helpers[worker.name].report for worker in workers)
        return "\n\n".join(clipped(report, _REPORT_CHARACTERS) for report in reports)

    async def _check(self) -> tuple[str, bool]:
        """The verdict in words, and whether the work passed."""
        if self._stopped:
            return "Flock verdict: not checked, since the work was stopped.", False
        item = SubagentItem(name=_CHECKER, task=f"Check that the work meets its goal: {self._goal}")
        checker = self._checker = Helper(self._chat, self._summary, item, "checker")
        checker.territory, checker.own_tools = Territory([]), (ReportCheck,)
        team = "\n".join(self._as_plan().steps)
        task = f"The goal: {self._goal}\n\nThe team:\n{team}\n\n{self._reports(self._workers)}"
        if (check := await self._verdict(checker, task)) is None:
            return f"Flock verdict: not checked. {checker.helper.text}", False
        outcome = _outcome(check)
        if (revisions := self._revisions(check)) and not self._stopped:
            await self._in_phases(revisions)
            reports = self._reports(w for w in self._workers if w.name in revisions)
            again = f"The workers have had one revision. Check again.\n\n{reports}"
            if recheck := None if self._stopped else await self._verdict(checker, again):
                check, outcome = recheck, f"{_outcome(recheck)} after one revision"
            else:
                outcome = f"{count(len(check.gaps), 'gap')} sent back, but not checked again"
        gaps = [f"- {gap.worker}: {gap.problem}" for gap in check.gaps]
        text = "\n".join([f"Flock verdict: {outcome}. {check.summary}", *gaps])
        return printable(text), not check.gaps

    def _revisions(self, check: ReportCheck) -> dict[str, str]:
        revisions: dict[str, str] = {}
        lead = "The checker found gaps. Read your files again, mend these, and report:"
        for gap in check.gaps:
            for name in self._meant(gap.worker.strip().casefold()):
                revisions[name] = f"{revisions.get(name, lead)}\n- {gap.problem}"
        return revisions

    def _meant(self, words: str) -> list[str]:
        """A checker may add a role to a name, or name two workers."""
        shown = {name: helper.name.casefold() for name, helper in self._helpers.items()}
        exact = [name for name in shown if words in (shown[name], name.strip().casefold())]
        return exact or [n for n in shown if re.search(rf"\b{re.escape(shown[n])}\b", words)]

    async def _verdict(self, checker: Helper, task: str) -> ReportCheck | None:
        for text in (task, "Give your verdict now, by calling report_check."):
            await checker.work(text)
            if checker.stop is not StopReason.DONE:
                return None
            last = next(m for m in reversed(checker.history) if isinstance(m, Reply))
            for call in (call for call in last.calls if call.name == ReportCheck.name):
                with contextlib.suppress(PerchError):
                    check = parse(call, {ReportCheck.name: ReportCheck})
                    assert isinstance(check, ReportCheck)
                    return check
        checker.finish("failed", "The checker gave no verdict.")
        return None


def _outcome(check: ReportCheck) -> str:
    return f"{count(len(check.gaps), 'gap')} left" if check.gaps else "passed"
