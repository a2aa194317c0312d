"""Tracks the MCP servers that this process has started or connected to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from perch_lsp.connectors.catalog import RemoteTool
from perch_lsp.connectors.definitions import Launch, ServerDefinition, launch
from perch_lsp.connectors.server import Server, ServerState
from perch_lsp.errors import PerchError
from perch_lsp.execution.processes import Processes
from perch_lsp.home import Home
from perch_lsp.lazy_imports import import_in_thread


class McpServers:
    def __init__(
        self, home: Home, environ: Mapping[str, str], tasks: TaskGroup, processes: Processes
    ) -> None:
        self._home, self._environ, self._tasks, self._processes = home, environ, tasks, processes
        self._servers: dict[str, Server] = {}

    def __iter__(self) -> Iterator[Server]:
        return iter(self._servers.values())

    def get(self, name: str) -> Server | None:
        return self._servers.get(name)

    @property
    def tools(self) -> list[RemoteTool]:
        return [tool for server in self for tool in server.tools.values()]

    def sync(
        self,
        definitions: Sequence[ServerDefinition],
        workspace: Path | None,
        keys: Collection[str],
        *,
        trusted: bool,
    ) -> list[Server]:
        """Start these servers and stop all others, without waiting. Return those just started."""
        before, self._servers, started = self._servers, {}, []
        for definition in definitions:
            how: Launch | str
            try:
                how = launch(definition, workspace, self._environ, keys, trusted=trusted)
            except PerchError as error:
                how = str(error)
            server = before.pop(definition.name, None)
            if server is None:
                server = Server(definition, how, self._tasks, self._processes.new_mark, self._home)
            server.definition, self._servers[server.name] = definition, server
            if server.state is ServerState.STOPPED or server.launch != how:
                server.launch, server.tools, server.error = how, {}, None
                server.prompts, server.resources, server.needs_sign_in = [], [], False
                server.cancel_login()
                server.start()
                started.append(server)
            elif server.state is ServerState.FAILED and definition.settings.url:
                server.start()  # it may be up or signed in to by now, and connecting is cheap
        for server in before.values():
            server.cancel_login()
            server.stop()
        return started


async def wait_until_started(servers: Sequence[Server], seconds: float) -> None:
    """Wait up to `seconds` for the servers to be ready or to fail."""
    if any(server.state is ServerState.STARTING for server in servers):
        await import_in_thread("perch_lsp.connectors.session")  # not counted in `seconds`
    with anyio.move_on_after(seconds):
        for server in servers:
            await server.settled.wait()


async def wait_until_listed(servers: Sequence[Server], seconds: float) -> None:
    """As `wait_until_started`, but also wait for their lists of prompts and resources."""
    await wait_until_started(servers, 0)
    with anyio.move_on_after(seconds):
        for server in servers:
            await server.listed.wait()
