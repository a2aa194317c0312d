"""Offers MCP servers' tools: each as a tool of its own, or all through mcp_search and mcp_call."""

import difflib
import json
from typing import Any

from attrs import evolve, field, frozen

from perch_lsp.connectors.catalog import RemoteTool, find
from perch_lsp.connectors.content import Content, escape_unprintable
from perch_lsp.connectors.server import Server, ServerState
from perch_lsp.connectors.servers import McpServers, wait_until_started
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.tools.arguments import Described, fit_to_schema
from perch_lsp.tools.base import Context, Result, Tool, argument
from perch_lsp.tools.outside import result_of
from perch_lsp.types.changes import Intent, Remote, RemoteKind, ToolKind
from perch_lsp.wire import Json
from perch_lsp.workspace.text import one_line

_FOUND_IN_FULL = 6
_FOUND_CHARACTERS = 8000
_FOUND_BY_NAME = 40
_INSTRUCTIONS_CHARACTERS = 1500
_WAIT_SECONDS = 30  # for a server that is still starting, once the model wants its tools


class _RemoteCall(Tool):
    def _target(self) -> tuple[str, Json]:
        """Return the MCP tool's name and its arguments."""
        raise NotImplementedError

    @property
    def title(self) -> str:
        name, arguments = self._target()
        texts = (value for value in arguments.values() if isinstance(value, str | int | float))
        called = name.removeprefix("mcp__").replace("__", ": ", 1)
        return escape_unprintable(one_line(f"Call {called} {next(texts, '')}", 100))

    def _resolve(self, servers: McpServers) -> tuple[Server, RemoteTool, Json]:
        name, arguments = self._target()
        for server in servers:
            if tool := server.tools.get(name):
                try:
                    return server, tool, fit_to_schema(arguments, tool.schema)
                except UsageError as error:
                    usage = tool.describe()[:_FOUND_CHARACTERS]
                    raise PerchError(f"Wrong arguments: {error}.\n{usage}") from None
        tools = servers.tools
        close = [tool.name for tool in tools if tool.own_name == name]
        close = close or difflib.get_close_matches(name, [tool.name for tool in tools], 1, 0.8)
        hint = f"Did you mean {close[0]}?" if close else "Find one with mcp_search."
        sentences = [f"There is no MCP tool called {name!r}.", hint, *_absent(servers)]
        raise PerchError(" ".join(sentences))

    async def assess(self, context: Context) -> Intent:
        name = self._target()[0]
        own = [one for one in context.mcp_servers if name.startswith(f"mcp__{one.name}__")]
        await wait_until_started([server for server in own if not server.tools], _WAIT_SECONDS)
        server, tool, arguments = self._resolve(context.mcp_servers)
        names = (tool.name, f"mcp__{server.name}__{tool.own_name}", f"mcp__{server.name}")
        lines = json.dumps(arguments, ensure_ascii=False, indent=1).split("\n")
        request = f"{tool.name} " + "\n".join(map(escape_unprintable, lines))
        only_reads = tool.only_reads and server.definition.settings.trust_read_only
        facts = RemoteKind.MCP, server.name, request, names, only_reads
        return Intent(remote=Remote(*facts, arguments=json.dumps(arguments)))

    async def run(self, context: Context, intent: Intent) -> Result:
        server, tool, arguments = self._resolve(context.mcp_servers)
        result = await result_of(await server.call(tool, arguments, context.approvals), context)
        conflicts = context.roots.visible(await context.files.reload_changed())
        if names := ", ".join(map(context.roots.show, conflicts)):
            conflict = f"Conflict: {names} changed on disk and has unsaved text in the editor."
            return evolve(result, text=f"{result.text}\n[{conflict}]", remark=conflict)
        return result


@frozen
class _Direct(Described, _RemoteCall):
    def _target(self) -> tuple[str, Json]:
        return self.name, self.given


@frozen
class McpCall(_RemoteCall):
    """Call an MCP server's tool that is not in your own list. First read its arguments with
    mcp_search.
    """

    name = "mcp_call"
    essential = True

    tool: str = field(metadata={"called": "name"})  # `name` is this tool's own
    arguments: dict[str, Any] = field(factory=dict)

    def _target(self) -> tuple[str, Json]:
        return self.tool, self.arguments


@frozen
class McpSearch(Tool):
    """Find tools of the user's MCP servers, and read their arguments."""

    name = "mcp_search"
    kind = ToolKind.SEARCH
    essential = True
    only_reads = True

    query: str = argument("Keywords, or the names of tools.")

    @property
    def title(self) -> str:
        return f"Find MCP tools: {one_line(self.query)}"

    async def assess(self, context: Context) -> Intent:
        return Intent(remote=Remote(RemoteKind.MCP_LISTING, request=escape_unprintable(self.query)))

    async def run(self, context: Context, intent: Intent) -> Result:
        servers = context.mcp_servers
        late = [server for server in servers if not server.tools and not server.error]
        if not find(servers.tools, self.query) or any(s.name in self.query for s in late):
            await wait_until_started(late, _WAIT_SECONDS)
        found = find(servers.tools, self.query)
        texts: list[str] = []
        for tool in found[:_FOUND_IN_FULL]:
            if texts and sum(map(len, texts)) + len(tool.describe()) > _FOUND_CHARACTERS:
                break
            texts.append(tool.describe())
        in_full = found[: len(texts)]
        if rest := [tool.name for tool in (found or servers.tools)[len(texts) :]]:
            hidden = len(rest) - _FOUND_BY_NAME
            more = f", and {hidden:,} more" if hidden > 0 else ""
            lead = "Also:" if found else "Nothing matches. The tools are"
            texts.append(f"{lead} {', '.join(rest[:_FOUND_BY_NAME])}{more}.")
        for server in servers:
            if server.instructions and any(tool.server == server.name for tool in in_full):
                instructions = server.instructions[:_INSTRUCTIONS_CHARACTERS]
                texts.append(f"{server.name} says of itself: {instructions}")
        text = "\n\n".join([*texts, *_absent(servers)]) or "No server has any tool."
        result = await result_of(Content(text), context)
        return evolve(result, shown="\n".join(tool.name for tool in in_full) or None)


class DirectTools:
    """Makes a Tool class for each MCP tool that a chat lists. The classes are freed with it."""

    def __init__(self) -> None:
        self._classes: dict[RemoteTool, type[Tool]] = {}

    def of(self, tool: RemoteTool) -> type[Tool]:
        if tool not in self._classes:
            members = {"name": tool.name, "description": tool.spec}
            self._classes[tool] = type(_Direct.__name__, (_Direct,), members)
        return self._classes[tool]


def _absent(servers: McpServers) -> list[str]:
    """Say which servers have no tools yet, and why."""
    return [
        f"The server {server.name} is not running. {server.error}"
        if server.error
        else f"The server {server.name} is still starting."
        for server in servers
        if not server.tools and server.state is not ServerState.READY
    ]
