"""Runs one MCP server: starts it in the background, calls it, and restarts it if it has ended."""

import enum
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from attrs import evolve

from perch_lsp.connectors.catalog import RemoteTool
from perch_lsp.connectors.content import Content
from perch_lsp.connectors.definitions import Launch, ServerDefinition
from perch_lsp.connectors.elicitation import User
from perch_lsp.connectors.library import RemotePrompt, RemoteResource
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.execution import janitor
from perch_lsp.execution.output import Output
from perch_lsp.home import Home
from perch_lsp.lazy_imports import import_in_thread
from perch_lsp.wire import Json

if TYPE_CHECKING:
    from perch_lsp.connectors.oauth import Account
    from perch_lsp.connectors.session import McpSession

_STDERR_WAIT_SECONDS = 0.5
_RELIST_SECONDS = 3
_TOKENS_FOLDER = "mcp-tokens"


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
        home: Home,
    ) -> None:
        self.name, self.definition, self.launch = definition.name, definition, launch
        self.state = ServerState.STOPPED
        self.tools: dict[str, RemoteTool] = {}  # not cleared on exit: chats still list them
        self.prompts: list[RemotePrompt] = []
        self.resources: list[RemoteResource] = []
        self.instructions = ""
        self.needs_sign_in = False  # that is why it last failed
        self.error: str | None = None  # the last one
        self._log_file = home.state / "output" / "mcp" / f"{self.name}.log"
        self.log = Output(self._log_file)  # its standard error
        self.settled = anyio.Event()  # set when the latest start has worked or failed
        self.listed = anyio.Event()  # as `settled`, but once its prompts and resources are known
        self._tasks, self._new_mark, self._home = tasks, new_mark, home
        self._account: Account | None = None
        self._login: anyio.CancelScope | None = None
        self._session: McpSession | None = None
        self._scope = anyio.CancelScope()
        self._ended: anyio.Event | None = None
        self._changed = anyio.Event()
        self._relisted = anyio.Event()
        self._is_stale = False

    @property
    def status(self) -> str:
        return "needs sign-in" if self.needs_sign_in else self.state

    def start(self) -> None:
        self.stop()
        self.state, self.settled, self.listed = ServerState.STARTING, anyio.Event(), anyio.Event()
        self._scope, previous, self._ended = anyio.CancelScope(), self._ended, anyio.Event()
        self._tasks.start_soon(self._run, self._scope, previous, self._ended)

    def stop(self) -> None:
        self._scope.cancel()
        self._set_state(ServerState.STOPPED)

    async def call(self, tool: RemoteTool, arguments: Json, user: User) -> Content:
        """Call a tool. Any question that the server has goes to `user`."""
        content = await self._request(lambda session: session.call(tool.own_name, arguments), user)
        with anyio.move_on_after(_RELIST_SECONDS):
            while self._is_stale:  # the call added tools, which the model may want next
                await self._relisted.wait()
        return content

    async def get_prompt(
        self, prompt: RemotePrompt, arguments: dict[str, str], user: User
    ) -> Content:
        return await self._request(lambda one: one.get_prompt(prompt.own_name, arguments), user)

    async def read(self, uri: str) -> Content:
        return await self._request(lambda session: session.read(uri), None)

    async def log_in(self, show: Callable[[str], None]) -> bool:
        """Sign in and connect again. `show` gets the page's address. False if it was cancelled."""
        self.cancel_login()
        with anyio.CancelScope() as scope:
            self._login = scope
            try:
                account = await self._required_account()
                await self.settled.wait()  # its refusal says where to sign in, and for what
                await account.log_in(show)
            finally:
                self._login = None if self._login is scope else self._login
            if self.state is not ServerState.STOPPED:
                self.needs_sign_in, self.error = False, None
                self.start()
            return True
        return False

    def cancel_login(self) -> bool:
        """Stop waiting for a sign-in. Return whether there was one."""
        if self._login:
            self._login.cancel()
        return self._login is not None

    async def log_out(self) -> str:
        """Forget the tokens and connect again without them. Return what to tell the user."""
        self.cancel_login()
        outcome = await (await self._required_account()).log_out()
        if self.state is not ServerState.STOPPED:
            self.prompts, self.resources = [], []
            self.start()
        return outcome

    async def _required_account(self) -> "Account":
        if isinstance(launch := self.launch, str):
            raise PerchError(f"The MCP server {self.name} can't be used. {launch}")
        await import_in_thread("perch_lsp.connectors.session")
        if account := self._account_for(launch):
            return account
        why = "has credentials in its headers or url" if launch.url else "is a local program"
        raise UsageError(f"The MCP server {self.name} {why}, so it has no sign-in.")

    def _account_for(self, launch: Launch) -> "Account | None":
        from perch_lsp.connectors.oauth import Account

        if launch.oauth is None:
            return None
        if self._account is None or self._account.launch != launch:
            self._account = Account(self.name, launch, self._home.state_folder(_TOKENS_FOLDER))
        return self._account

    async def _request(
        self, send: Callable[["McpSession"], Awaitable[Content]], user: User | None
    ) -> Content:
        """Send a request. Restart the server first if it has failed, and wait until it is ready."""
        if self.state is ServerState.FAILED:
            self.start()
        while self.state is ServerState.STARTING:
            await self.settled.wait()
        if (session := self._session) is None:
            raise PerchError(f"The MCP server {self.name} is not running. {self.error or ''}")
        seconds = self.definition.settings.timeout_s
        try:
            async with session.requests.track(user, seconds):
                return await send(session)
        except TimeoutError:
            raise PerchError(
                f"{self.name} gave no answer in {seconds:g} s (mcp_servers.{self.name}.timeout_s), "
                "so the call was cancelled. It may have taken effect."
            ) from None
        except PerchError:
            if session.needs_sign_in and self._session is session:
                self.needs_sign_in = True
                self._fail(f"It needs the user to sign in again, with /mcp login {self.name}.")
            raise

    def _set_state(self, state: ServerState, session: "McpSession | None" = None) -> None:
        self.state, self._session, self._is_stale = state, session, False
        self.settled.set()
        if state is not ServerState.READY:
            self.listed.set()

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
        session = McpSession(self.name, launch, self._account_for(launch), self.log, on_change)
        try:
            with anyio.move_on_after(seconds) as starting:
                async with session.open(), anyio.create_task_group() as tasks:
                    await self._list_tools(session)
                    starting.deadline = float("inf")
                    await anyio.lowlevel.checkpoint_if_cancelled()
                    self.instructions, self.needs_sign_in = session.instructions, False
                    self._set_state(ServerState.READY, session)
                    tasks.start_soon(self._watch_library, session, self.listed)
                    await self._watch_tools(session)
                    tasks.cancel_scope.cancel()
                return
        except Exception as error:
            if launch.argv and not scope.cancel_called:
                await to_thread.run_sync(self.log.ended.wait, _STDERR_WAIT_SECONDS)
            why = session.explain(error)
            if not scope.cancel_called:
                self.needs_sign_in = session.needs_sign_in
            raise PerchError(why) from None
        raise PerchError(
            f"It was not ready in {seconds:g} s (mcp_servers.{self.name}.start_timeout_s)."
        )

    async def _list_tools(self, session: "McpSession") -> None:
        self.tools = {tool.name: tool for tool in await session.tools()}

    async def _watch_library(self, session: "McpSession", listed: anyio.Event) -> None:
        """List the prompts and resources, now and whenever they change. No turn waits for this."""

        async def list_prompts() -> None:
            self.prompts = await session.prompts()

        async def list_resources() -> None:
            self.resources = await session.resources()

        while True:
            session.library_changed = anyio.Event()
            for update in (list_prompts, list_resources):
                try:
                    with anyio.move_on_after(self.definition.settings.timeout_s):
                        await update()
                except Exception as error:  # its tools may still work
                    self.error = session.explain(error)
            listed.set()
            await session.library_changed.wait()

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
