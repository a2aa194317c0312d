"""Runs commands as background tasks, which outlive their tool call and their turn."""

import math
from collections.abc import Awaitable, Callable

from anyio.abc import TaskGroup, TaskStatus
from attrs import frozen

from perch_lsp.agent.calls.shell import CommandRunner, SandboxPolicy
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.transcript import Transcript
from perch_lsp.errors import PerchError
from perch_lsp.execution.processes import ProcessExit
from perch_lsp.execution.tasks import Task, Tasks
from perch_lsp.tools.base import CommandResult, ShellJob
from perch_lsp.types.items import TaskItem

_MAX_TASKS = 16
_CARD_CHARACTERS = 2000


@frozen(kw_only=True)
class BackgroundCommands:
    _runner: CommandRunner
    _tasks: Tasks
    _task_group: TaskGroup
    _all_running: list[Task]  # of every chat in the process
    _conversation: Conversation
    _transcript: Transcript
    _stats: TurnStats
    _store: Callable[[], Awaitable[None]]

    async def start(
        self, command: str, policy: SandboxPolicy, show_status: Callable[[str], None]
    ) -> tuple[Task, CommandResult]:
        """Start a command, and return once it is running."""
        if len(self._tasks.running) >= _MAX_TASKS:
            raise PerchError(f"{_MAX_TASKS} tasks are running, which is the limit. Stop one.")
        task = self._tasks.create(command, self._stats.turn.id)
        return task, await self._task_group.start(self._run, task, policy, show_status)

    async def _run(
        self,
        task: Task,
        policy: SandboxPolicy,
        show_status: Callable[[str], None],
        task_status: TaskStatus[CommandResult],
    ) -> None:
        item, result = TaskItem(task_id=task.id, command=task.command), None

        def on_start(so_far: CommandResult) -> None:
            task.confined = so_far.confined
            self._stats.expect_deletes(len(policy.deletes))
            self._tasks.add(task)
            self._all_running.append(task)
            self._transcript.add(item)
            task_status.started(so_far)

        def show_output() -> None:
            self._transcript.update(item, text=task.output.text()[-_CARD_CHARACTERS:])

        try:
            with task.scope:
                job = ShellJob(task.command, task.output, math.inf)
                result = await self._runner.execute(
                    job, policy, show_status, show_output, on_start, background=True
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
        self._all_running.remove(task)
        self._conversation.remind(task.describe())
        status = "cancelled" if ended is None else "failed" if code else "done"
        self._transcript.update(item, status=status, exit_code=code)
        try:
            await self._store()
        finally:
            task.ended.set()
