"""Tools for commands that keep running in the background while the model works."""

import anyio
from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.execution.tasks import Task
from perch_lsp.tools.base import Context, Result, Tool, argument, template
from perch_lsp.tools.shell import (
    MAX_SECONDS,
    command_facts,
    command_intent,
    headline,
    sandbox_hint,
)
from perch_lsp.types.changes import Intent, ToolKind, Typed
from perch_lsp.workspace.names import WINDOWS
from perch_lsp.workspace.text import one_line

_POLL_SECONDS = 0.02
# How long a terminal must be silent: after what looks like a prompt, and otherwise.
_PROMPT_SECONDS, _SILENCE_SECONDS = 0.25, 3
_ANSWER_SECONDS = 10
_LINE_BYTES = 4000  # a terminal drops the rest of a longer line


def _new_output(context: Context, task: Task) -> Result:
    text, task.read = task.output.since(task.read)
    hint = task.confined and sandbox_hint(context, text, task.exit_code)
    status = " ".join(filter(None, [task.describe(), hint or None]))
    return Result(f"{text.rstrip() or '(no new output)'}\n[{status}]")


async def _wait_for_prompt(task: Task) -> None:
    """Wait until a task in a terminal seems to want input, falls silent, or ends."""
    size, changed = task.read, anyio.current_time()
    with anyio.move_on_after(_ANSWER_SECONDS):
        while not task.ended.is_set():
            await anyio.sleep(_POLL_SECONDS)
            if task.output.size != size:
                size, changed = task.output.size, anyio.current_time()
            is_prompt = bool(task.output.since(task.read)[0].rpartition("\n")[2])
            if anyio.current_time() - changed > (
                _PROMPT_SECONDS if is_prompt else _SILENCE_SECONDS
            ):
                return


@frozen
class RunInBackground(Tool):
    """Start a long command, such as a server. You are told when it ends."""

    name = "run_in_background"
    kind = ToolKind.BACKGROUND
    for_subagents = False

    command: str
    sandbox: bool = True
    terminal: bool = argument("To type in, as for a REPL.", False)
    cwd: str | None = None
    wake: bool = argument("Resume you when it ends.", False)

    @property
    def title(self) -> str:
        return f"Start {headline(self.command, self.cwd)}"

    async def assess(self, context: Context) -> Intent:
        if self.terminal and WINDOWS:
            raise PerchError("A task can't have a terminal on Windows. Pipe its input to it.")
        return command_intent(context, self.command, self.cwd, sandbox=self.sandbox)

    async def run(self, context: Context, intent: Intent) -> Result:
        task, ran = await context.shell.start(
            self.command, intent.folder, terminal=self.terminal, wakes=self.wake
        )
        facts, remarks = command_facts(context, ran)
        if ran.confined and not task.is_online and not task.on_loopback:
            facts.append("It is in a sandbox of its own: no other command can reach its ports.")
        if self.wake and not context.tasks.wake:
            facts.append("No turn can follow this one, so use wait_for_background_task.")
        text = " ".join([f"Started as task {task.id}.", *facts])
        if self.terminal:
            await _wait_for_prompt(task)
            text += f"\n{_new_output(context, task).text}"
        return Result(text, shown="", remark=" ".join(remarks) or None)


@frozen
class WriteToBackgroundTask(Tool):
    """Type a line, or \\u0003 for Ctrl-C, in a task's terminal, and get its answer."""

    name = "write_to_background_task"
    for_subagents = False

    id: str
    text: str

    @property
    def title(self) -> str:
        return f"Type in task {self.id}: {one_line(repr(self.text.rstrip(chr(10)))[1:-1], 200)}"

    async def assess(self, context: Context) -> Intent:
        task = context.tasks.get(self.id)
        if task.ended.is_set():
            raise PerchError(_new_output(context, task).text)
        if task.terminal is None:
            raise PerchError(f"Task {task.id} takes no input. Start it again with terminal=true.")
        if max(map(len, self.text.encode().split(b"\n"))) > _LINE_BYTES:
            raise PerchError(f"A terminal takes {_LINE_BYTES:,} bytes in a line. Use a file.")
        return Intent(typed=Typed(self.text, task.command, task.is_contained))

    async def run(self, context: Context, intent: Intent) -> Result:
        task = context.tasks.get(self.id)
        assert task.terminal
        await context.files.save_edited()
        is_complete = self.text.endswith(("\n", "\r")) or "\0" < self.text[-1:] < " "
        await task.terminal.type(self.text if is_complete else f"{self.text}\n")
        await _wait_for_prompt(task)
        return _new_output(context, task)


@frozen
class CheckBackgroundTask(Tool):
    """A task's state, and its output since you last looked."""

    name = "check_background_task"
    title = template("Check task {id}")
    for_subagents = False

    id: str

    async def run(self, context: Context, intent: Intent) -> Result:
        return _new_output(context, context.tasks.get(self.id))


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
    """Wait until a task ends, then check it."""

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
        return _new_output(context, task)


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
        return _new_output(context, task)
