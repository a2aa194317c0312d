"""Starts a turn's subagents, in the foreground or the background. None outlives the turn."""

from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup
from attrs import define, field

from perch_lsp.agent.calls.approvals import Approvals
from perch_lsp.agent.conversation import Conversation, QueuedMessage
from perch_lsp.agent.hooks import Hook, StopLoop
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.subagents.agent_files import AgentFiles
from perch_lsp.agent.subagents.flock import Flock
from perch_lsp.agent.subagents.role import SubagentRole
from perch_lsp.agent.subagents.subagent import Subagent, SubagentPool
from perch_lsp.execution.tasks import Task, Tasks
from perch_lsp.tools.base import Result, Worker
from perch_lsp.types.items import StopReason, SubagentItem
from perch_lsp.types.modes import ChatMode
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import one_line, printable

_MAX_PARALLEL = 10


@define
class SubagentManager(Hook):
    """Serves the subagent tools. As a hook, it delivers the reports of background subagents."""

    _pool: SubagentPool
    _conversation: Conversation
    _roots: Callable[[], Roots]
    _tasks: Tasks
    _task_group: TaskGroup
    _approvals: Approvals
    _stats: TurnStats
    _agent_files: AgentFiles
    _slots: anyio.Semaphore = field(init=False, factory=lambda: anyio.Semaphore(_MAX_PARALLEL))
    _names: set[str] = field(init=False, factory=set)
    _background: list[Task] = field(init=False, factory=list)
    _unreported: list[tuple[Subagent, Task]] = field(init=False, factory=list)
    _wake: anyio.Event = field(init=False, factory=anyio.Event)
    _flock_approved: bool = field(init=False, default=False)

    async def spawn(
        self, task: str, name: str | None, agent: str | None, *, background: bool
    ) -> Result:
        role = await self._agent_files.role(agent) if agent else SubagentRole("subagent")
        card = SubagentItem(name=self._unique_name(name or agent), task=printable(task))
        subagent = Subagent(self._pool, card, role)
        if not background:
            await self._run(subagent)
            return Result(subagent.report, ends_turn=subagent.stop_reason is StopReason.REJECTED)
        started = self._tasks.create(card.name, self._stats.turn.id)
        self._tasks.add(started)
        self._background.append(started)
        self._task_group.start_soon(self._run_in_background, subagent, started)
        return Result(f"{card.name} started as task {started.id}. You will be given its report.")

    async def flock(self, goal: str, workers: list[Worker]) -> Result:
        """Run a Flock. In plan mode, the user must first approve its team as a plan."""
        flock = Flock(self._pool, self._stats, self._roots(), goal, workers)
        options, approvals = self._pool.options, self._approvals
        is_new_team = options.settings.mode is ChatMode.PLAN and not self._flock_approved
        if not (is_new_team or options.is_read_only):
            return await flock.run()
        answer = await approvals.propose(flock.plan)
        if answer.rejected:
            return answer
        self._flock_approved = True
        if approvals.approved_plan != flock.plan or options.is_read_only:
            return Result(f"{answer.text}\nNo worker has run. Call run_flock with that team.")
        return await flock.run(approvals.plan_feedback)

    def relay(self, message: QueuedMessage) -> None:
        """Pass a new message from the user to the subagents that are at work."""
        self._wake.set()
        for subagent in self._pool.running:
            subagent.relay(message)

    async def before_step(self) -> None:
        """Queue the reports, and end the turn if the user rejected a background subagent's call."""
        if StopReason.REJECTED in self._queue_reports() and not self._conversation.inbox:
            raise StopLoop(StopReason.REJECTED)

    async def before_stop(self) -> bool:
        """Keep the turn open until a background subagent reports, or the user writes."""
        while not (self._conversation.inbox or self._unreported):
            if all(task.ended.is_set() for task in self._background):
                return False
            self._wake = anyio.Event()
            await self._wake.wait()
        return True

    async def stop_all(self) -> None:
        """Cancel the background subagents, and keep their reports for the next turn."""
        for task in self._background:
            task.scope.cancel()
        for task in self._background:
            await task.ended.wait()
        self._queue_reports()

    def _queue_reports(self) -> list[StopReason | None]:
        """Queue finished subagents' reports for the next request. Return why each one stopped."""
        finished, self._unreported = self._unreported, []
        for subagent, task in finished:
            if not task.read:  # otherwise the model has it from check_background_task
                self._conversation.remind(f"Task {task.id} has ended. {subagent.report}")
        return [subagent.stop_reason for subagent, _ in finished]

    def _unique_name(self, wanted: str | None) -> str:
        name = one_line(printable(wanted or ""), 30) or f"Subagent {len(self._names) + 1}"
        if name in self._names:
            name = f"{name} {len(self._names) + 1}"
        self._names.add(name)
        return name

    async def _run(self, subagent: Subagent) -> None:
        try:
            async with self._slots:
                await subagent.work(subagent.card.task)
        finally:
            subagent.cancel_if_unstarted()

    async def _run_in_background(self, subagent: Subagent, task: Task) -> None:
        try:
            with task.scope:
                await self._run(subagent)
        finally:
            task.outcome = subagent.card.status
            task.output.add(subagent.report.encode(errors="replace"))
            self._unreported.append((subagent, task))
            task.ended.set()
            self._wake.set()
