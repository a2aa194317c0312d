"""The methods that an ACP client calls. Each of its sessions is one chat, with the chat's id."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import acp
import anyio
from acp import RequestError, schema
from attrs import define, field, frozen

from perch_lsp import __version__
from perch_lsp.acp import config
from perch_lsp.acp.chat import AcpChat
from perch_lsp.acp.content import Block
from perch_lsp.acp.link import Link
from perch_lsp.app.app import App
from perch_lsp.app.headless import Headless
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.modes import Choices
from perch_lsp.wire import Json

P = ParamSpec("P")
R = TypeVar("R")

_INVALID_PARAMS, _INTERNAL_ERROR, _NOT_FOUND = -32602, -32603, -32002
_MAX_LISTED = 200


@frozen
class Options:
    """What the command line chose."""

    choices: Choices
    flags: Json
    isolated: bool


def _explained(method: Callable[P, Awaitable[R]]) -> Callable[P, Awaitable[R]]:
    """Give the client a failure's own words, where the SDK would say "Internal error"."""

    @functools.wraps(method)
    async def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return await method(*args, **kwargs)
        except PerchError as error:
            code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
            raise RequestError(code, str(error)) from None

    return call


@define
class PerchAgent:
    """The SDK finds these methods, and passes their arguments, by name."""

    _app: App
    _options: Options
    _client: acp.Client = field(init=False)
    _offers: schema.ClientCapabilities = field(init=False, factory=schema.ClientCapabilities)
    _chats: dict[str, AcpChat] = field(init=False, factory=dict)

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._offers = client_capabilities or self._offers
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="perch-lsp", title="Perch", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    @_explained
    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        async with self._opening(cwd, mcp_servers) as chat:
            chat.link.chat_id = (await chat.session.new_chat(self._options.choices)).id
            modes, options = await config.describe(chat.session, chat.id)
        return schema.NewSessionResponse(session_id=chat.id, modes=modes, config_options=options)

    @_explained
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        chat = await self._resume(cwd, session_id, mcp_servers)
        await chat.replay()
        modes, options = await config.describe(chat.session, chat.id)
        return schema.LoadSessionResponse(modes=modes, config_options=options)

    @_explained
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        chat = await self._resume(cwd, session_id, mcp_servers)
        modes, options = await config.describe(chat.session, chat.id)
        return schema.ResumeSessionResponse(modes=modes, config_options=options)

    @_explained
    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        folder = _folder(cwd) if cwd else Path.cwd()
        session = self._app.open_session([folder], Headless())
        try:
            chats = await session.recent(_MAX_LISTED)
        finally:
            await self._app.close_session(session)
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=chat.chat_id,
                    cwd=cwd or str(folder),
                    title=chat.title,
                    updated_at=chat.updated_at,
                )
                for chat in chats
            ]
        )

    @_explained
    async def close_session(self, session_id: str, **_: Any) -> None:
        chat = self._chat(session_id)
        del self._chats[session_id]
        await chat.close()

    @_explained
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self._chat(session_id).configure(config.choice("mode", mode_id))

    @_explained
    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        chat = self._chat(session_id)
        await chat.configure(config.choice(config_id, str(value)))
        _modes, options = await config.describe(chat.session, chat.id)
        return schema.SetSessionConfigOptionResponse(config_options=options)

    @_explained
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        return schema.PromptResponse(stop_reason=await self._chat(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.get(session_id):
            await chat.cancel()

    def _chat(self, session_id: str) -> AcpChat:
        if session_id not in self._chats:
            raise RequestError(_NOT_FOUND, f"Session {session_id[:40]!r} isn't open. Load it.")
        return self._chats[session_id]

    async def _resume(self, cwd: str, chat_id: str, servers: Sequence[object] | None) -> AcpChat:
        if chat := self._chats.get(chat_id):
            _after_response(chat.announce_commands)
            return chat
        async with self._opening(cwd, servers) as chat:
            chat.link.chat_id = chat_id
            try:
                await chat.session.resume(chat_id, self._options.choices)
            except UsageError as error:  # on this code, clients start a new session
                raise RequestError(_NOT_FOUND, str(error)) from None
        return chat

    @contextlib.asynccontextmanager
    async def _opening(self, cwd: str, servers: Sequence[object] | None) -> AsyncIterator[AcpChat]:
        """Give a chat its own `Session`, since ACP names a folder and MCP servers for each."""
        flags = self._options.flags | config.mcp_settings(servers or [])
        chat = AcpChat(self._app, Link(self._client, self._offers), _folder(cwd), flags)
        if self._options.isolated:
            chat.session.isolate()
        try:
            yield chat
        except BaseException:
            with anyio.CancelScope(shield=True):
                await chat.close()
            raise
        self._chats[chat.id] = chat
        self._app.task_group.start_soon(chat.session.start_background)
        _after_response(chat.announce_commands)


def _folder(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise UsageError(f"cwd must be the absolute path of a folder, and {cwd!r} is not.")
    return Path(cwd).resolve()


def _after_response(then: Callable[[], None]) -> None:
    """Clients drop updates for a session whose id they haven't been told yet."""
    request = asyncio.current_task()
    assert request
    request.add_done_callback(lambda _: then())
