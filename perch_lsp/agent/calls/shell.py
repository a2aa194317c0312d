"""The `Shell` that a tool call is given. It also runs background tasks, which outlive the call."""

import math
from collections.abc import Awaitable, Callable

from anyio.abc import TaskGroup, TaskStatus
from attrs import define

from perch_lsp.agent.calls.command_runner import CommandRunner, SandboxPolicy
from perch_lsp.agent.changes.effects import Effects
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.transcript import Transcript
from perch_lsp.errors import PerchError
from perch_lsp.execution.processes import ProcessExit
from perch_lsp.execution.tasks import Task, Tasks
from perch_lsp.tools.base import CommandResult, ShellJob
from perch_lsp.types.items import TaskItem

_MAX_TASKS = 16
_CARD_CHARACTERS = 2000


@define
class CallShell:
    _runner: CommandRunner
    _tasks: Tasks
    _task_group: TaskGroup
    _conversation: Conversation
    _transcript: Transcript
    _store: Callable[[], Awaitable[None]]
    _show: Callable[[str], None]  # puts text on the call's card
    policy: SandboxPolicy = SandboxPolicy()  # the gate sets it once it has decided

    def environment(self) -> dict[str, str]:
        return self._runner.environment()

    async def sandbox_problem(self) -> str | None:
        return await self._runner.sandboxes.problem()

    async def run(self, job: ShellJob) -> CommandResult:
        """Run a command and wait for it, with its output on the call's card."""
        started: list[CommandResult] = []
        result = None

        def show_output() -> None:
            self._show(job.output.text())

        try:
            result = await self._runner.run(
                job, self.policy, self._show, show_output, started.append, Effects()
            )
            return result
        finally:
            if started and job.is_check:
                self._runner.stats.add_check(
                    job.command, result.ended.exit_code if result else None
                )
            if started and result is None:
                show_output()

    async def start(self, command: str) -> tuple[Task, CommandResult]:
        """Start a command as a background task, and return once it is running."""
        if len(self._tasks.running) >= _MAX_TASKS:
            raise PerchError(f"{_MAX_TASKS} tasks are running, which is the limit. Stop one.")
        task = self._tasks.create(command, self._runner.stats.turn.id)
        return task, await self._task_group.start(self._run_task, task)

    async def _run_task(self, task: Task, task_status: TaskStatus[CommandResult]) -> None:
        item, result = TaskItem(task_id=task.id, command=task.command), None

        def on_start(so_far: CommandResult) -> None:
            task.confined = so_far.confined
            self._runner.stats.expect_deletes(len(self.policy.deletes))
            self._tasks.add(task)
            self._runner.workspace.background_commands.append(task)
            self._transcript.add(item)
            task_status.started(so_far)

        def show_output() -> None:
            self._transcript.update(item, text=task.output.text()[-_CARD_CHARACTERS:])

        def show_effects(effects: Effects) -> None:
            self._transcript.update(item, diff=effects.diff, remark=effects.remark)

        try:
            with task.scope:
                job = ShellJob(task.command, task.output, math.inf)
                result = await self._runner.run(
                    job,
                    self.policy,
                    self._show,
                    show_output,
                    on_start,
                    Effects(show_effects),
                    background=True,
                )
        except Exception as error:
            if not item.id:
                raise  # it never started, so the tool call reports why
            self._transcript.notice(f"Task {task.id} failed: {error}", "error")
        finally:
            if item.id:
                show_output()
                await self._finish(task, item, result.ended if result else None)

    async def _finish(self, task: Task, item: TaskItem, ended: ProcessExit | None) -> None:
        code = task.exit_code = ended.exit_code if ended else None
        task.outcome = ended.describe().lower().removesuffix(".") if ended else "stopped"
        self._runner.workspace.background_commands.remove(task)
        self._conversation.remind(task.describe())
        status = "cancelled" if ended is None else "failed" if code else "done"
        self._transcript.update(item, status=status, exit_code=code)
        try:
            await self._store()
        finally:
            task.ended.set()
