"""What is different for an inline edit's turn."""

from collections.abc import Iterable
from pathlib import Path

from attrs import evolve

from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.errors import PerchError
from perch_lsp.tools.base import Tool
from perch_lsp.tools.files.editing import EditLocalFile, WriteLocalFile
from perch_lsp.types.modes import ChatMode, ChatSettings, Permissions
from perch_lsp.workspace.roots import Roots


class InlineRole(Role):
    """It may edit one file unasked, since the user asked for just that, and can do nothing else."""

    system_prompt = "inline"
    streams_calls = True

    def __init__(self, path: Path, *, is_empty: bool) -> None:
        self._path, self._is_empty = path, is_empty

    def settings(self, options: ChatOptions) -> ChatSettings:
        own = options.settings
        return evolve(
            own,
            mode=ChatMode.AGENTS,
            permissions=Permissions.DEFAULT if options.is_read_only else own.permissions,
            auto_edits=True,
            effort="off" if own.effort == "off" else "low",
        )

    def tools(self, available: list[type[Tool]]) -> list[type[Tool]]:
        return [WriteLocalFile if self._is_empty else EditLocalFile]

    def check_writes(self, paths: Iterable[Path], roots: Roots) -> None:
        if any(path != self._path for path in paths):
            raise PerchError(f"An inline edit can change only {roots.show(self._path)}.")
