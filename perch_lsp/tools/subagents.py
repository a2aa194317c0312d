"""The tools that start subagents, and the one with which a Flock's checker reports."""

from attrs import Factory, field, frozen

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.skills import command_name
from perch_lsp.tools.base import Context, Result, Tool, Worker, argument
from perch_lsp.types.changes import Intent
from perch_lsp.workspace.text import one_line

_EXPLORER = ("explorer", "explore")  # its name in Perch, and in Claude Code


@frozen
class SpawnSubagent(Tool):
    """Give a wide search, a separate job or a review to a subagent with a fresh context,
    and get its report. Several in one reply run at once.
    """

    name = "spawn_subagent"
    has_card = for_subagents = False
    runs_in_parallel = True

    task: str = argument("All it must know: it sees none of this chat.")
    background: bool = False
    label: str | None = field(default=None, metadata={"called": "name"})
    agent: str | None = argument("explorer: read-only.", None)

    @property
    def title(self) -> str:
        return f"Ask a subagent: {one_line(self.task)}"

    async def assess(self, context: Context) -> Intent:
        name = command_name(self.agent or "") or "general-purpose"
        names = name, name.rpartition(":")[2]
        return Intent(subject=_EXPLORER if name in _EXPLORER else names)

    async def run(self, context: Context, intent: Intent) -> Result:
        assert context.subagents
        if not self.task.strip():
            raise PerchError("The task is empty.")
        return await context.subagents.spawn(
            self.task, self.label, self.agent, background=self.background
        )


@frozen
class RunFlock(Tool):
    """Have a team of 2 to 10 workers do the task, and a checker review it. Workers of one phase run
    at once, so they must not share a file or need each other's results: settle names and
    interfaces in their goals. Later phases get the earlier ones' reports.
    """

    name = "run_flock"
    has_card = for_subagents = False
    essential = True

    goal: str = argument("What the whole must achieve; the checker holds it to this.")
    workers: list[Worker] = argument("The team.")

    @property
    def title(self) -> str:
        return f"Run a Flock: {one_line(self.goal)}"

    async def run(self, context: Context, intent: Intent) -> Result:
        assert context.subagents
        return await context.subagents.flock(self.goal, self.workers)


@frozen
class Gap:
    worker: str = argument("The name of the one who should fix it.")
    problem: str = argument("What is wrong, and where.")


@frozen
class ReportCheck(Tool):
    """Give your verdict. No gaps means that the goal is met."""

    name = "report_check"
    title = "Give the verdict"
    has_card = False
    concludes = essential = True

    summary: str = argument("What you checked, and what it showed.")
    gaps: list[Gap] = Factory(list)

    async def run(self, context: Context, intent: Intent) -> Result:
        return Result(self.summary or "Noted.")
