"""Runs one MCP server: starts it in the background, calls it, and restarts it if it has ended."""

import enum
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from attrs import evolve

from perch_lsp.connectors.catalog import RemoteTool
from perch_lsp.connectors.content import Content
from perch_lsp.connectors.definitions import Launch, ServerDefinition
from perch_lsp.errors import PerchError
from perch_lsp.execution import janitor
from perch_lsp.execution.output import Output
from perch_lsp.lazy_imports import import_in_thread
from perch_lsp.wire import Json

if TYPE_CHECKING:
    from perch_lsp.connectors.session import McpSession

_STDERR_WAIT_SECONDS = 0.5
_RELIST_SECONDS = 3


class ServerState(enum.StrEnum):
    STARTING = "starting"
    READY = "ready"
    FAILED = "failed"
    STOPPED = "stopped"


class Server:
    def __init__(
        self,
        definition: ServerDefinition,
        launch: Launch | str,  # a string is the error that prevents a launch
        tasks: TaskGroup,
        new_mark: Callable[[], str],
        log_file: Path,
    ) -> None:
        self.name, self.definition, self.launch = definition.name, definition, launch
        self.state = ServerState.STOPPED
        self.tools: dict[str, RemoteTool] = {}  # not cleared on exit: chats still list them
        self.instructions = ""
        self.error: str | None = None  # the last one
        self.log = Output(log_file)  # its standard error
        self.settled = anyio.Event()  # set when the latest start has worked or failed
        self._tasks, self._new_mark, self._log_file = tasks, new_mark, log_file
        self._session: McpSession | None = None
        self._scope = anyio.CancelScope()
        self._ended: anyio.Event | None = None
        self._changed = anyio.Event()
        self._relisted = anyio.Event()
        self._is_stale = False

    def start(self) -> None:
        self.stop()
        self.state, self.settled = ServerState.STARTING, anyio.Event()
        self._scope, previous, self._ended = anyio.CancelScope(), self._ended, anyio.Event()
        self._tasks.start_soon(self._run, self._scope, previous, self._ended)

    def stop(self) -> None:
        self._scope.cancel()
        self._set_state(ServerState.STOPPED)

    async def call(self, tool: RemoteTool, arguments: Json) -> Content:
        """Call a tool. Restart the server first if it has failed, and wait until it is ready."""
        if self.state is ServerState.FAILED:
            self.start()
        while self.state is ServerState.STARTING:
            await self.settled.wait()
        if (session := self._session) is None:
            raise PerchError(f"The MCP server {self.name} is not running. {self.error or ''}")
        seconds = self.definition.settings.timeout_s
        try:
            with anyio.fail_after(seconds):
                content = await session.call(tool.own_name, arguments)
        except TimeoutError:
            raise PerchError(
                f"{self.name} gave no answer in {seconds:g} s (mcp_servers.{self.name}.timeout_s), "
                "so the call was cancelled. It may have taken effect."
            ) from None
        with anyio.move_on_after(_RELIST_SECONDS):
            while self._is_stale:  # the call added tools, which the model may want next
                await self._relisted.wait()
        return content

    def _set_state(self, state: ServerState, session: "McpSession | None" = None) -> None:
        self.state, self._session, self._is_stale = state, session, False
        self.settled.set()

    def _fail(self, why: str) -> None:
        self.error = why
        self._set_state(ServerState.FAILED)

    async def _run(
        self, scope: anyio.CancelScope, previous: anyio.Event | None, ended: anyio.Event
    ) -> None:
        mark = None
        try:
            with scope:
                if previous:  # the old process may still hold a port or a lock
                    await previous.wait()
                if isinstance(launch := self.launch, str):
                    raise PerchError(launch)
                await import_in_thread("perch_lsp.connectors.session")
                if launch.argv:
                    mark = self._new_mark()
                    launch = evolve(launch, environment=launch.environment | {janitor.MARK: mark})
                await self._serve(launch, scope)
        except Exception as error:  # nothing may reach the app's task group
            if not scope.cancel_called:
                self._fail(str(error))
        finally:
            with anyio.CancelScope(shield=True):
                if mark:
                    await to_thread.run_sync(janitor.kill_processes, [], mark)
                if previous:
                    await previous.wait()
            ended.set()

    async def _serve(self, launch: Launch, scope: anyio.CancelScope) -> None:
        from perch_lsp.connectors.session import McpSession

        def on_change() -> None:
            if self._session is session:
                self._is_stale = True
                if session.gone:
                    self._fail("It ended the connection.")
            self._changed.set()

        seconds = self.definition.settings.start_timeout_s
        self.log, self._changed = Output(self._log_file), anyio.Event()
        session = McpSession(self.name, launch, self.log, on_change)
        try:
            with anyio.move_on_after(seconds) as starting:
                async with session.open():
                    await self._list_tools(session)
                    starting.deadline = float("inf")
                    await anyio.lowlevel.checkpoint_if_cancelled()
                    self.instructions = session.instructions
                    self._set_state(ServerState.READY, session)
                    await self._watch_tools(session)
                return
        except Exception as error:
            if launch.argv and not scope.cancel_called:
                await to_thread.run_sync(self.log.ended.wait, _STDERR_WAIT_SECONDS)
            raise PerchError(session.explain(error)) from None
        raise PerchError(
            f"It was not ready in {seconds:g} s (mcp_servers.{self.name}.start_timeout_s)."
        )

    async def _list_tools(self, session: "McpSession") -> None:
        self.tools = {tool.name: tool for tool in await session.tools()}

    async def _watch_tools(self, session: "McpSession") -> None:
        """List the tools again whenever they change, until the connection ends."""
        while not session.gone:
            await self._changed.wait()
            self._changed = anyio.Event()
            try:
                with anyio.move_on_after(0 if session.gone else self.definition.settings.timeout_s):
                    await self._list_tools(session)
            except Exception as error:  # its other tools may still work
                self.error = session.explain(error)
            self._is_stale = self._changed.is_set()
            self._relisted.set()
            self._relisted = anyio.Event()
        if self._session is session:
            self._fail("It ended the connection.")
