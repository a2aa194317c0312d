"""The `Shell` that a tool call is given. It also runs background tasks, which outlive the call."""

import functools
import logging
import math
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from anyio.abc import TaskGroup, TaskStatus
from attrs import define

from perch_lsp.agent.calls.command_runner import CommandRunner
from perch_lsp.agent.calls.containment import SandboxPolicy
from perch_lsp.agent.changes.effects import Effects
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.transcript import Transcript
from perch_lsp.errors import PerchError
from perch_lsp.execution.processes import ProcessExit
from perch_lsp.execution.sandbox.forwarding import PortForwarder
from perch_lsp.execution.tasks import Task, Tasks
from perch_lsp.execution.terminal import Terminal
from perch_lsp.tools.base import CommandResult, ShellJob
from perch_lsp.types.items import TaskItem

_log = logging.getLogger(__name__)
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
                job,
                self.policy,
                self._show,
                show_output,
                lambda so_far, _: started.append(so_far),
                Effects(),
            )
            return result
        finally:
            if started and job.is_check:
                self._runner.stats.add_check(
                    job.command, result.ended.exit_code if result else None
                )
            if started and result is None:
                show_output()

    async def start(
        self, command: str, folder: Path | None, *, terminal: bool, wakes: bool
    ) -> tuple[Task, CommandResult]:
        """Start a command as a background task, and return once it is running."""
        if len(self._tasks.running) >= _MAX_TASKS:
            raise PerchError(f"{_MAX_TASKS} tasks are running, which is the limit. Stop one.")
        task = self._tasks.create(command, self._runner.stats.turn.id)
        task.terminal, task.wakes = Terminal() if terminal else None, wakes
        job = ShellJob(command, task.output, math.inf, folder=folder, terminal=task.terminal)
        return task, await self._task_group.start(self._run_task, task, job)

    async def _run_task(
        self, task: Task, job: ShellJob, task_status: TaskStatus[CommandResult]
    ) -> None:
        item, result = TaskItem(task_id=task.id, command=task.command), None
        containment, loopback = self.policy.containment, self._tasks.loopback
        forwarding, show_ports = (
            anyio.CancelScope(),
            functools.partial(self._show_ports, task, item),
        )

        async def forward(pid: int) -> None:
            try:
                with forwarding:
                    await PortForwarder(loopback, pid, show_ports).run()
            except Exception:  # it would end every chat of the process
                _log.exception("A task's ports are no longer forwarded")
                show_ports({})

        def on_start(so_far: CommandResult, pid: int) -> None:
            task.confined, task.is_online = so_far.confined, containment.is_online
            task.is_contained = so_far.confined and not (containment.is_opened or task.is_online)
            task.on_loopback = so_far.confined and loopback.is_open and not task.is_online
            if task.on_loopback:
                self._task_group.start_soon(forward, pid)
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
            forwarding.cancel()
            if task.terminal:
                task.terminal.close()
            if item.id:
                show_output()
                show_ports({})
                await self._finish(task, item, result.ended if result else None)

    def _show_ports(self, task: Task, item: TaskItem, ports: dict[int, int]) -> None:
        for inner, outer in ports.items() - task.ports.items():
            if inner != outer:
                self._conversation.remind(
                    f"Port {inner} is taken outside the sandbox, so the user and browsers "
                    f"reach task {task.id}'s at http://127.0.0.1:{outer}."
                )
        task.ports = ports
        addresses = [f"http://127.0.0.1:{port}" for port in ports.values()]
        self._transcript.update(item, addresses=addresses or None)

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
        if task.wakes and ended and self._tasks.wake:
            self._tasks.wake(task)
