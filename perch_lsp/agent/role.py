"""What a conversation may do. `SubagentRole` overrides what is different for a subagent."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.permissions.policy import effective_permissions
from perch_lsp.tools.base import Tool
from perch_lsp.types.modes import ChatMode, ChatSettings, Permissions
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
    system_prompt: str | None = None  # a file in `texts/`, in place of the usual one
    streams_calls = False
    kind = "general-purpose"  # a subagent's type, for hooks
    model: str | None = None  # one that a command's or a subagent's file asks for

    def settings(self, options: ChatOptions) -> ChatSettings:
        """Return the mode, permissions and effort that this conversation works under."""
        return options.settings

    def is_read_only(self, options: ChatOptions) -> bool:
        settings = self.settings(options)
        return effective_permissions(settings, options.plan_approved) is Permissions.PLAN

    def tools(self, available: list[type[Tool]]) -> list[type[Tool]]:
        """Return the tools that this conversation is offered."""
        return available

    def may_call(self, names: Sequence[str]) -> bool:
        """Whether it may call a tool that isn't listed for it, and that has these names."""
        return True

    def own_model(self, options: ChatOptions) -> str | None:
        """Return this role's model, if it has one in place of the chat's."""
        return self.model

    def read_only_note(self, options: ChatOptions) -> str:
        """Return what the model is told while nothing may be changed."""
        if options.settings.mode is ChatMode.ASK:
            return ASK_MODE
        with_flock = options.settings.flock
        return _PLAN_MODE.format("run_flock or propose_plan" if with_flock else "propose_plan")

    def check_writes(self, paths: Iterable[Path], roots: Roots) -> None:
        """Raise PerchError if one of the paths is not this conversation's to change."""
