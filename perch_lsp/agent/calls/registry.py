"""Chooses the tools that a model is offered."""

from attrs import define, field

from perch_lsp.agent.calls.mcp_tools import McpOffer
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.workspace import Workspace
from perch_lsp.models import Model, searching
from perch_lsp.tools import TOOLS, UNLISTED
from perch_lsp.tools.arguments import spec
from perch_lsp.tools.base import Tool
from perch_lsp.tools.debugging.tools import DEBUG_TOOLS
from perch_lsp.tools.files.patching import ApplyPatch
from perch_lsp.tools.subagents import RunFlock
from perch_lsp.tools.web import WebSearch
from perch_lsp.types.messages import ToolSpec


@define
class ToolRegistry(Hook):
    """Holds the tools of a conversation's latest request."""

    _conversation: Conversation
    _reporter: Reporter
    _role: Role
    _options: ChatOptions
    _workspace: Workspace
    _mcp: McpOffer
    model: Model = field(init=False)
    offered: dict[str, type[Tool]] = field(init=False, factory=dict)

    @property
    def understood(self) -> dict[str, type[Tool]]:
        """The tools that a reply may call."""
        unlisted = (tool for tool in UNLISTED if self.offered and self._role.may_call([tool.name]))
        return {tool.name: tool for tool in unlisted} | self.offered

    def offer(self, model: Model) -> list[ToolSpec]:
        """Choose the tools for a request to this model, and return their schemas."""
        self.model, self.offered = model, {}
        if not model.capabilities.tools:
            self._reporter.warn_once(
                f"{model.name} takes no tools, so it can only talk. /model lists others."
            )
            return []
        is_small, web = self._conversation.has_small_window, self._options.config.web
        tools = list(TOOLS.values())
        if model.capabilities.patches:
            tools.append(ApplyPatch)
        if web.search_url or searching.can_search(model, web.provider_search):
            tools.append(WebSearch)
        tools += self._mcp.tools(direct=not is_small)
        if self._options.settings.flock:
            tools.append(RunFlock)
        debugger = self._workspace.documents.debugger
        self._conversation.has_debug_tools |= bool(debugger and debugger.state.status != "none")
        if self._conversation.has_debug_tools:
            tools += DEBUG_TOOLS
        editor = self._workspace.documents.intelligence
        from_editor = editor.tools if editor else []
        self.offered = {
            tool.name: tool
            for tool in self._role.tools(tools)
            if (tool.name in from_editor or not tool.needs_editor)
            and (tool.essential or not is_small)
        }
        return list(map(spec, self.offered.values()))

    async def before_request(self) -> None:
        """Name the MCP tools that the model can reach only through mcp_search and mcp_call."""
        if self.offered:
            self._conversation.remind_if_changed("mcp", self._mcp.describe_unlisted(self.offered))
