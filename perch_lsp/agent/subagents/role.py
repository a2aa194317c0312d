"""What is different for a subagent."""

from collections.abc import Iterable
from pathlib import Path

from attrs import evolve

from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.subagents.write_scope import WriteScope
from perch_lsp.settings import INHERIT
from perch_lsp.tools.base import Tool
from perch_lsp.tools.shell import Bash
from perch_lsp.types.changes import ToolKind
from perch_lsp.types.modes import ChatMode, ChatSettings
from perch_lsp.workspace.roots import Roots

_LOCAL_READS = (ToolKind.READ, ToolKind.SEARCH)


class SubagentRole(Role):
    """A subagent has no rights of its own: its calls pass the gate under its chat's settings."""

    is_main = False
    last_message = "report"
    hears_user = True  # it is told what the user writes while it works
    instructions = ""  # from its file
    max_steps: int | None = None

    def __init__(
        self, prompt: str, scope: WriteScope | None = None, extra_tools: Iterable[type[Tool]] = ()
    ) -> None:
        """`prompt` names a file in `texts/`. Without a `scope` it may change any file."""
        self.prompt, self.extra_tools, self._scope = prompt, list(extra_tools), scope
        self.may_edit = scope is None or bool(scope.paths)

    def tools(self, available: list[type[Tool]]) -> list[type[Tool]]:
        return [tool for tool in available if tool.for_subagents] + self.extra_tools

    def own_model(self, options: ChatOptions) -> str | None:
        name = self.model or options.subagent_model
        return None if name == INHERIT else name

    def read_only_note(self, options: ChatOptions) -> str:
        return "Nothing can be changed now, and only commands that just read can run."

    def check_writes(self, paths: Iterable[Path], roots: Roots) -> None:
        if self._scope:
            self._scope.check(paths, roots)


class ReadOnlyRole(SubagentRole):
    """A subagent that only reads the project, whatever its chat may do."""

    def settings(self, options: ChatOptions) -> ChatSettings:
        return evolve(options.settings, mode=ChatMode.ASK)

    def tools(self, available: list[type[Tool]]) -> list[type[Tool]]:
        return super().tools(reading_tools(available))


def reading_tools(available: list[type[Tool]]) -> list[type[Tool]]:
    """Return the tools that read the project. A read-only mode keeps the shell to that too."""
    return [t for t in available if t is Bash or (t.only_reads and t.kind in _LOCAL_READS)]
