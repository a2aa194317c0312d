"""The debugger's tools. They are offered once the editor has had a debug session."""

import enum

from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Context, Result, Tool, argument
from perch_lsp.tools.debugging.inspecting import Inspector, not_paused
from perch_lsp.types.changes import Intent, Remote, RemoteKind, ToolKind
from perch_lsp.types.debugging import Debugger
from perch_lsp.workspace.text import one_line

_WAIT_SECONDS = 30
_FRAME = "From 0, the innermost. By default, the one that the user looks at."


class Step(enum.StrEnum):
    OVER = "over"
    INTO = "into"
    OUT = "out"
    CONTINUE = "continue"


_COMMANDS = {Step.OVER: "next", Step.INTO: "stepIn", Step.OUT: "stepOut", Step.CONTINUE: "continue"}


def _debugger(context: Context, *, paused: bool = True) -> Debugger:
    debugger = context.files.documents.debugger
    assert debugger
    if paused and debugger.state.status != "paused":
        raise PerchError(not_paused(debugger))
    return debugger


async def _inspector(context: Context) -> Inspector:
    return Inspector(_debugger(context), context.roots, context.files, await context.secrets())


@frozen
class DebugInspect(Tool):
    """See the stack and a frame's variables, in the program paused in the user's debugger."""

    name = "debug_inspect"
    kind = ToolKind.READ
    only_reads = essential = True

    frame: int | None = argument(_FRAME, None, minimum=0)
    variable: str | None = argument("One to open up, such as order.items.0.", None)

    @property
    def title(self) -> str:
        return f"Inspect {one_line(self.variable or 'the paused program')}"

    async def run(self, context: Context, intent: Intent) -> Result:
        inspector = await _inspector(context)
        if self.variable:
            return Result(await inspector.variable(self.frame, self.variable))
        return Result(await inspector.describe(self.frame))


@frozen
class DebugEvaluate(Tool):
    """Evaluate an expression in the paused program. To read a variable, use debug_inspect."""

    name = "debug_evaluate"

    expression: str
    frame: int | None = argument(_FRAME, None, minimum=0)

    @property
    def title(self) -> str:
        return f"Evaluate {one_line(self.expression)} in the debugger"

    async def assess(self, context: Context) -> Intent:
        _debugger(context)
        return Intent(remote=Remote(RemoteKind.DEBUG_EVALUATE, request=self.expression))

    async def run(self, context: Context, intent: Intent) -> Result:
        return Result(await (await _inspector(context)).evaluate(self.frame, self.expression))


@frozen
class DebugStep(Tool):
    """Step or continue the paused program, and see where it pauses next."""

    name = "debug_step"

    action: Step = Step.OVER

    @property
    def title(self) -> str:
        what = "Continue" if self.action is Step.CONTINUE else f"Step {self.action}"
        return f"{what} in the debugger"

    async def assess(self, context: Context) -> Intent:
        _debugger(context)
        return Intent(remote=Remote(RemoteKind.DEBUG_STEP, request=self.title))

    async def run(self, context: Context, intent: Intent) -> Result:
        debugger = _debugger(context)
        await debugger.resume(_COMMANDS[self.action], _WAIT_SECONDS)
        if debugger.state.status == "paused":
            return Result(await (await _inspector(context)).describe(0))
        if debugger.state.status == "running":
            return Result(f"The program is still running after {_WAIT_SECONDS} s.")
        return Result("The program has ended.")


@frozen
class DebugBreakpoint(Tool):
    """Set or remove a breakpoint in the user's debugger. Remove yours when you are done."""

    name = "debug_breakpoint"

    path: str
    line: int = argument("From 1.", minimum=1)
    remove: bool = False

    @property
    def title(self) -> str:
        return f"{'Remove the' if self.remove else 'Set a'} breakpoint at {self.path}:{self.line}"

    async def assess(self, context: Context) -> Intent:
        path = context.roots.resolve(self.path)
        if not await context.files.exists(path):
            raise PerchError(f"There is no file {self.path}.")
        return Intent(path, remote=Remote(RemoteKind.DEBUG_BREAKPOINT, request=self.title))

    async def run(self, context: Context, intent: Intent) -> Result:
        assert intent.path
        debugger = _debugger(context, paused=False)
        await debugger.set_breakpoint(intent.path, self.line - 1, on=not self.remove)
        return Result("Removed." if self.remove else "Set.", shown="")


DEBUG_TOOLS: list[type[Tool]] = [DebugInspect, DebugEvaluate, DebugStep, DebugBreakpoint]
