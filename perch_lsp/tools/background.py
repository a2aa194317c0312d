"""Tools for commands that keep running in the background while the model works."""

import anyio
from attrs import frozen

from perch_lsp.execution.sandbox import may_have_blocked
from perch_lsp.execution.tasks import Task
from perch_lsp.tools.base import Context, Result, Tool, argument, template
from perch_lsp.tools.shell import (
    MAX_SECONDS,
    SANDBOX,
    SANDBOX_HINT,
    buffer_facts,
    command_intent,
    headline,
)
from perch_lsp.types.changes import Intent, ToolKind


def _new_output(task: Task) -> Result:
    text, task.read = task.output.since(task.read)
    hint = f" {SANDBOX_HINT}" if task.confined and may_have_blocked(text, task.exit_code) else ""
    return Result(f"{text.rstrip() or '(no new output)'}\n[{task.describe()}{hint}]")


@frozen
class RunInBackground(Tool):
    """Start a long command, such as a server or a slow build, and get its id at once. You are told
    when it ends.
    """

    name = "run_in_background"
    kind = ToolKind.BACKGROUND
    for_subagents = False

    command: str
    sandbox: bool = argument(SANDBOX, True)

    @property
    def title(self) -> str:
        return f"Start {headline(self.command)}"

    async def assess(self, context: Context) -> Intent:
        return command_intent(self.command, sandbox=self.sandbox)

    async def run(self, context: Context, intent: Intent) -> Result:
        task, ran = await context.shell.start(self.command)
        facts, remarks = buffer_facts(context, ran)
        if ran.confined:
            facts.append("It is in a sandbox of its own: no other command can reach its ports.")
        text = " ".join([f"Started as task {task.id}.", *facts])
        return Result(text, shown="", remark=" ".join(remarks) or None)


@frozen
class CheckBackgroundTask(Tool):
    """A task's state, and its output since you last looked."""

    name = "check_background_task"
    title = template("Check task {id}")
    for_subagents = False

    id: str

    async def run(self, context: Context, intent: Intent) -> Result:
        return _new_output(context.tasks.get(self.id))


@frozen
class ListBackgroundTasks(Tool):
    """This chat's background tasks."""

    name = "list_background_tasks"
    title = "List the background tasks"
    for_subagents = False
    only_reads = True

    async def run(self, context: Context, intent: Intent) -> Result:
        return Result(context.tasks.listing())


@frozen
class WaitForBackgroundTask(Tool):
    """Wait until a task ends, the time is up or the user writes, then check it."""

    name = "wait_for_background_task"
    title = template("Wait for task {id}")
    for_subagents = False

    id: str
    timeout_s: float = argument("120 by default.", 120, minimum=0)

    async def run(self, context: Context, intent: Intent) -> Result:
        task = context.tasks.get(self.id)
        async with anyio.create_task_group() as waiting:

            async def until_steered() -> None:
                await context.approvals.wait_for_message()
                waiting.cancel_scope.cancel()

            waiting.start_soon(until_steered)
            with anyio.move_on_after(min(self.timeout_s, MAX_SECONDS)):
                await task.ended.wait()
            waiting.cancel_scope.cancel()
        return _new_output(task)


@frozen
class KillBackgroundTask(Tool):
    """Stop a task and all that it started."""

    name = "kill_background_task"
    title = template("Stop task {id}")
    for_subagents = False

    id: str

    async def run(self, context: Context, intent: Intent) -> Result:
        task = context.tasks.get(self.id)
        await task.stop()
        return _new_output(task)
