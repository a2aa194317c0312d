"""What a conversation may do. `SubagentRole` overrides what is different for a subagent."""

from collections.abc import Iterable
from pathlib import Path

from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.settings import Settings
from perch_lsp.tools.base import Tool
from perch_lsp.types.modes import ChatMode
from perch_lsp.workspace.roots import Roots

ASK_MODE = (
    "Ask mode: read and answer. Nothing can be changed, and only commands that just read can run; "
    "for more, the user must switch to agents mode."
)
_PLAN_MODE = (
    "Planning: until the user approves a plan, nothing can be changed, and only commands that just "
    "read can run. Inspect the code, then call {}."
)


class Role:
    """The role of a chat's own conversation."""

    is_main = True
    may_edit = True
    last_message = "answer"  # what its last message is called

    def tools(self, available: list[type[Tool]]) -> list[type[Tool]]:
        """Return the tools that this conversation is offered."""
        return available

    def own_model(self, config: Settings) -> str | None:
        """Return the model that the settings name for this role, in place of the chat's."""
        return None

    def read_only_note(self, options: ChatOptions) -> str:
        """Return what the model is told while nothing may be changed."""
        if options.settings.mode is ChatMode.ASK:
            return ASK_MODE
        with_flock = options.settings.flock
        return _PLAN_MODE.format("run_flock or propose_plan" if with_flock else "propose_plan")

    def check_writes(self, paths: Iterable[Path], roots: Roots) -> None:
        """Raise PerchError if one of the paths is not this conversation's to change."""
