"""The tool that loads a skill."""

from attrs import field, frozen

from perch_lsp.knowledge.skills import command_name
from perch_lsp.tools.base import Context, Result, Tool
from perch_lsp.types.changes import Intent
from perch_lsp.workspace.text import one_line


@frozen
class LoadSkill(Tool):
    """Read a listed skill before you start a task that it covers."""

    name = "load_skill"
    only_reads = True
    essential = True

    skill: str = field(metadata={"called": "name"})  # `name` is the tool's own

    @property
    def title(self) -> str:
        return f"Load the skill {one_line(self.skill)}"

    async def assess(self, context: Context) -> Intent:
        return Intent(subject=(command_name(self.skill),))

    async def run(self, context: Context, intent: Intent) -> Result:
        return Result(await context.load_skill(self.skill), shown="")
