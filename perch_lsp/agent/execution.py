"""Running what the gate has allowed, with the protection that it asked for."""

import contextlib
import enum
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from anyio.abc import TaskStatus
from attrs import evolve, frozen

from perch_lsp.agent.brackets import bracketed
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.summary import Summary
from perch_lsp.errors import PerchError
from perch_lsp.execution.environment import command_environment
from perch_lsp.execution.output import Output
from perch_lsp.execution.processes import Ended
from perch_lsp.execution.sandbox import Confinement, SandboxError
from perch_lsp.execution.tasks import Task
from perch_lsp.permissions.protected import brought_in_by
from perch_lsp.tools.base import CommandResult, ShellJob
from perch_lsp.types.items import Check, TaskItem
from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.programs import shell_command

_MOST_TASKS = 16
_TASK_CARD_CHARACTERS = 2000


class Protection(enum.Enum):
    NONE = enum.auto()  # it only reads
    CHECKPOINT = enum.auto()  # if one can be taken
    READ_ONLY = enum.auto()  # the sandbox, if there is one
    CODE = enum.auto()  # the read-only sandbox, or it doesn't run
    FULL = enum.auto()  # the sandbox and a checkpoint, or it doesn't run


@frozen
class Terms:
    protection: Protection = Protection.FULL
    masks_secrets: bool = True  # even in a workspace whose tests may read them
    deletes: Sequence[Path] = ()  # as far as its text tells


class Unprotected(PerchError):
    """The command was not started, for want of the sandbox or a checkpoint."""


class Execution:
    """The shell of one tool call. The gate sets `terms` once it has decided."""

    def __init__(self, chat: Chat, summary: Summary, show: Callable[[str], None]) -> None:
        self._chat, self._services = chat, chat.services
        self._summary, self._show = summary, show
        self.terms = Terms()

    def environment(self) -> dict[str, str]:
        secrets = self._services.models.key_variables(self._chat.config)
        return command_environment(self._chat.roots().first, self._services.environ, secrets)

    async def sandbox_problem(self) -> str | None:
        return await self._services.sandboxes.problem()

    async def run(self, job: ShellJob) -> CommandResult:
        begun: list[CommandResult] = []
        ran = None
        try:
            ran = await self._execute(job, lambda: self._show(job.output.text()), begun.append)
            return ran
        finally:
            if begun and job.is_check:
                self._summary.checks.append(
                    Check(job.command, ran.ended.exit_code if ran else None)
                )
            if begun and ran is None:
                self._show(job.output.text())

    async def start(self, command: str) -> tuple[Task, CommandResult]:
        chat = self._chat
        if len(chat.tasks.running) >= _MOST_TASKS:
            raise PerchError(f"{_MOST_TASKS} tasks are running, which is the limit. Stop one.")
        number = str(chat.state.tasks_started + 1)
        output = Output(chat.output_folder / f"task-{number}.log")
        task = Task(number, command, self._summary.turn.id, output)
        return task, await self._services.tasks.start(self._keep, task)

    async def _keep(self, task: Task, task_status: TaskStatus[CommandResult]) -> None:
        chat, ran = self._chat, None
        item = TaskItem(task_id=task.id, command=task.command)

        def begin(so_far: CommandResult) -> None:
            chat.state.tasks_started += 1
            task.confined = so_far.confined
            self._summary.deleted += len(self.terms.deletes)  # its checkpoints will tell too late
            chat.tasks.all[task.id] = task
            self._services.background.append(task)
            chat.transcript.add(item)
            task_status.started(so_far)

        def show() -> None:
            chat.transcript.update(item, text=task.output.text()[-_TASK_CARD_CHARACTERS:])

        try:
            with task.scope:
                job = ShellJob(task.command, task.output, math.inf)
                ran = await self._execute(job, show, begin, background=True)
        except Exception as error:
            if not item.id:
                raise  # it never began, and the tool call says why
            chat.transcript.notice(f"Task {task.id} failed: {error}", "error")
        finally:
            if item.id:
                show()
                await self._finish(task, item, ran.ended if ran else None)

    async def _finish(self, task: Task, item: TaskItem, ended: Ended | None) -> None:
        chat, code = self._chat, ended.exit_code if ended else None
        task.exit_code = code
        task.outcome = ended.describe().lower().removesuffix(".") if ended else "stopped"
        self._services.background.remove(task)
        chat.news.append(task.describe())
        status = "cancelled" if ended is None else "failed" if code else "done"
        chat.transcript.update(item, status=status, exit_code=code)
        try:
            await chat.try_to_store()
        finally:
            task.ended.set()

    async def _execute(
        self,
        job: ShellJob,
        on_progress: Callable[[], None],
        on_begin: Callable[[CommandResult], None],
        *,
        background: bool = False,
    ) -> CommandResult:
        files, environment = self._services.files, self.environment()
        bare = argv = shell_command(job.command, environment)
        saved, unsaved = await files.save_edited()
        async with contextlib.AsyncExitStack() as stack:
            if self.terms.protection in (Protection.CHECKPOINT, Protection.FULL):
                if not background:
                    await stack.enter_async_context(self._services.review.tracker.running_command())
                await self._bracket(stack, background)
            if self.terms.protection not in (Protection.NONE, Protection.CHECKPOINT):
                try:
                    argv, environment = await stack.enter_async_context(
                        self._services.sandboxes.confine(
                            bare, await self._confinement(job), environment
                        )
                    )
                except SandboxError as error:
                    if self.terms.protection is not Protection.READ_ONLY:
                        raise Unprotected(str(error)) from error
            ran = CommandResult(Ended(None, 0), saved, unsaved, [], confined=argv is not bare)
            on_begin(ran)
            ended = await self._services.processes.run(
                argv,
                folder=self._chat.roots().first,
                environment=environment,
                seconds=job.seconds,
                output=job.output,
                on_progress=on_progress,
            )
        return evolve(ran, ended=ended, conflicts=await files.reload_changed())

    async def _bracket(self, stack: contextlib.AsyncExitStack, background: bool) -> None:
        confined = self.terms.protection is Protection.FULL
        try:
            await stack.enter_async_context(
                bracketed(
                    self._chat, self._summary, self._show, background=background, confined=confined
                )
            )
        except CheckpointError as error:
            self._chat.warn_once(f"A rewind won't cover what commands change here. {error}")
            if confined:
                raise Unprotected(str(error)) from error
        self._show("")

    async def _confinement(self, job: ShellJob) -> Confinement:
        chat, writes = self._chat, self.terms.protection is Protection.FULL
        opened = await self._services.workspaces.recall(chat.workspace)
        roots = chat.roots()
        return Confinement(
            roots,
            self._services.home.state / "scratch" / chat.id,
            write_workspace=writes,
            network=writes and opened.network,
            secrets=writes and opened.secrets and not self.terms.masks_secrets,
            also_write=job.also_write,
            also_read=job.also_read,
            also_hide=roots.denied,
            also_protect=brought_in_by,
        )
