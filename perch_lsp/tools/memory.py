"""The tool that searches what an agent has learned about its user."""

from attrs import frozen

from perch_lsp.tools.base import Context, Result, Tool
from perch_lsp.types.changes import Intent, ToolKind
from perch_lsp.workspace.text import one_line


@frozen
class MemorySearch(Tool):
    """Search what you have learned about the user in earlier chats."""

    name = "memory_search"
    kind = ToolKind.SEARCH
    only_reads = True

    query: str

    @property
    def title(self) -> str:
        return f"Search memory for {one_line(self.query)}"

    async def run(self, context: Context, intent: Intent) -> Result:
        return Result(await context.search_memory(self.query))
