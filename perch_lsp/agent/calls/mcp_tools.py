"""Starts a workspace's MCP servers, and decides which of their tools go into each request."""

import json
from collections.abc import Container

import attrs
from attrs import define, field

from perch_lsp.agent.calls.mcp_trust import TrustStatus
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.workspace import Workspace
from perch_lsp.connectors.server import Server, ServerState
from perch_lsp.connectors.servers import wait_until_started
from perch_lsp.models import Models
from perch_lsp.tools.base import Tool
from perch_lsp.tools.mcp import DirectTools, McpCall, McpSearch
from perch_lsp.types.items import Action, NoticeItem
from perch_lsp.types.messages import ToolSpec

_START_SECONDS = 8  # that a turn waits for new servers; slower ones are reached through search
_DIRECT_BYTES = 8000  # of MCP tool schemas in each request
_MAX_NAMED_TOOLS = 40  # in the note on a server whose tools are not listed


@define
class McpOffer:
    """The MCP tools that one chat lists directly.

    That is decided once for each server, so that the provider's prompt cache stays valid.
    """

    _workspace: Workspace
    _models: Models
    _options: ChatOptions
    _reporter: Reporter
    _direct: dict[str, list[str]] = field(init=False, factory=dict)  # tool names, by server
    _classes: DirectTools = field(init=False, factory=DirectTools)
    _offered_sign_in: set[str] = field(init=False, factory=set)  # servers' names

    def start_servers(self, status: TrustStatus) -> list[Server]:
        """Have just the allowed servers running. Return those that were started now."""
        keys, workspace = self._models.key_variables(self._options.config), self._workspace
        return workspace.mcp_servers.sync(
            status.allowed, workspace.main_folder, keys, trusted=status.trusted
        )

    async def prepare(self, status: TrustStatus) -> None:
        """Start the servers for a turn, and list the tools of new ones while there is room."""
        await wait_until_started(self.start_servers(status), _START_SECONDS)
        servers = list(self._workspace.mcp_servers)
        for server in (
            one for one in servers if one.state is ServerState.STARTING and not one.error
        ):
            self._reporter.warn_once(
                f"Going on while the MCP server {server.name} is still starting."
            )
        direct = {one.name: self._direct[one.name] for one in servers if one.name in self._direct}
        self._direct, tools = direct, self._workspace.mcp_servers.tools
        room = _DIRECT_BYTES - sum(
            _size(t.spec) for t in tools if t.name in direct.get(t.server, ())
        )
        for server in (server for server in servers if server.name not in direct):
            listable = [tool for tool in server.tools.values() if tool.spec]
            size, wanted = sum(_size(t.spec) for t in listable), server.definition.settings.direct
            if (wanted or server.needs_sign_in) and not server.tools:
                continue  # the user will want them listed, even if that changes the list later
            is_direct = size <= room if wanted is None else wanted
            direct[server.name] = [tool.name for tool in listable] if is_direct else []
            room -= size if is_direct else 0

    def offer_sign_in(self, *, again: bool = False) -> None:
        """Show a notice with a button for each server that has come to need a sign-in."""
        names = [server.name for server in self._workspace.mcp_servers if server.needs_sign_in]
        for name in (name for name in names if again or name not in self._offered_sign_in):
            text = f"The MCP server {name} needs you to sign in."
            button = Action("Sign in", f"/mcp login {name}")
            self._reporter.show(NoticeItem(text=text, level="warning", actions=[button]))
        self._offered_sign_in = set(names)

    def tools(self, *, direct: bool) -> list[type[Tool]]:
        """Return mcp_search and mcp_call, after the listed tools if `direct` is set."""
        servers, found = list(self._workspace.mcp_servers), []
        self.offer_sign_in()
        for server in servers:
            if server.state is ServerState.FAILED and not server.needs_sign_in:
                self._reporter.warn_once(
                    f"The MCP server {server.name} is not running. {server.error} /mcp says more."
                )
            listed = map(server.tools.get, self._direct.get(server.name, []) if direct else [])
            found += [self._classes.of(tool) for tool in listed if tool and tool.spec]
        return [*found, McpSearch, McpCall] if servers else []

    def describe_unlisted(self, listed: Container[str]) -> str:
        """Name the other tools. The model trusts Perch's notes, so no server's text goes in."""
        rows = filter(None, (_unlisted(one, listed) for one in self._workspace.mcp_servers))
        lead = "MCP tools that are not in your list, for mcp_search and mcp_call:"
        return (text := "\n".join(rows)) and f"{lead}\n{text}"


def _unlisted(server: Server, listed: Container[str]) -> str | None:
    prefix = f"mcp__{server.name}__"
    names = [name.removeprefix(prefix) for name in server.tools if name not in listed]
    if len(names) > _MAX_NAMED_TOOLS:
        return f"- {prefix}*: {len(names):,} tools"
    if names:
        return f"- {prefix}*: {', '.join(names)}"
    if server.tools or server.state is ServerState.READY:
        return None
    if server.needs_sign_in:
        return f"- {prefix}*: its server needs the user to sign in, with /mcp login {server.name}"
    why = "is not running; the user can look at /mcp" if server.error else "is still starting"
    return f"- {prefix}*: its server {why}"


def _size(spec: ToolSpec | None) -> int:
    return len(json.dumps(attrs.asdict(spec))) if spec else 0
