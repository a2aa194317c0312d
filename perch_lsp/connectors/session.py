"""One connection to an MCP server, on the official SDK. Importing this takes a second or two."""

import base64
import contextlib
import json
import logging
import os
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import httpx2
import mcp_types as types
from anyio import to_thread
from mcp import Client, StdioServerParameters
from mcp.client import MCPMessage, SendNext
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

import perch_lsp
from perch_lsp.connectors.catalog import RemoteTool
from perch_lsp.connectors.content import Blob, Content
from perch_lsp.connectors.definitions import Launch
from perch_lsp.connectors.http import explain as explain_http
from perch_lsp.connectors.http import http_client
from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.settings.connectors import Transport
from perch_lsp.wire import Json
from perch_lsp.workspace.programs import which
from perch_lsp.workspace.text import one_line

_MAX_PAGES = 100
_EVENT_BYTES = 32_000_000  # the SDK's own limit is less than a screenshot

# The SDK logs a traceback for each stray line that a server prints, and addresses with tokens.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class McpSession:
    """Talks to one server. It calls `on_change` when the tools change or the connection ends."""

    def __init__(self, name: str, launch: Launch, log: Output, on_change: Callable[[], None]):
        self._name, self._launch, self._log, self._on_change = name, launch, log, on_change
        self._client: Client
        self._status = 200  # of the latest HTTP request, which the SDK doesn't pass on
        self.gone = False
        self.instructions = ""

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            # Try the older handshake first: the newer one hangs or crashes some old servers.
            try:
                self._client = await stack.enter_async_context(self._connect("legacy"))
            except Exception as error:
                if type(_leaf(error)) is not MCPError or self._status in (401, 403):
                    raise
                self._client = await stack.enter_async_context(self._connect("auto"))
            self.gone, self.instructions = False, self._client.instructions or ""
            tasks = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(tasks.cancel_scope.cancel)
            if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                tasks.start_soon(self._subscribe)
            yield

    async def tools(self) -> list[RemoteTool]:
        found: dict[str, RemoteTool] = {}
        cursor = None
        for _ in range(_MAX_PAGES if self._client.server_capabilities.tools is not None else 0):
            page = await self._client.list_tools(cursor=cursor)
            for one in page.tools:
                reads = bool(one.annotations and one.annotations.read_only_hint)
                about = (one.description or one.title or "").strip()
                tool = RemoteTool(self._name, one.name, about, one.input_schema, reads)
                found[tool.name] = tool
            if page.next_cursor in (None, cursor):  # an empty cursor is a valid one
                break
            cursor = page.next_cursor
        return [found[name] for name in sorted(found)]

    async def call(self, name: str, arguments: Json) -> Content:
        """Call a tool. If the call is cancelled, the SDK tells the server."""
        try:
            return _content(await self._client.call_tool(name, arguments))
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._mark_gone()
            if isinstance(error, SessionNotFoundError):
                raise PerchError(f"{self._name} has ended its session. Call again.") from None
            raise PerchError(
                f"The connection to {self._name} ended during the call, which may have taken "
                "effect. The next call connects again."
            ) from None
        except Exception as error:
            raise PerchError(f"The call to {self._name} failed. {self.explain(error)}") from None

    def explain(self, error: BaseException) -> str:
        """Describe an error from the SDK in plain words."""
        error = _leaf(error)
        if isinstance(error, PerchError):
            return str(error)
        if isinstance(error.__cause__, httpx2.HTTPError):
            error = error.__cause__
        if self._status in (401, 403):
            return (
                f"It answered HTTP {self._status}. Give it a token in its headers; "
                "Perch doesn't sign in through OAuth."
            )
        if isinstance(error, httpx2.RequestError):
            return explain_http(error)
        if isinstance(error, ConnectionClosedError):
            return "It ended the connection."
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            return f"Its answer is not valid MCP: {where}: {first['msg']}."
        message = "" if isinstance(error, httpx2.HTTPError) else one_line(str(error), 2000)
        status = f"It answered HTTP {self._status}. " if self._status >= 400 else ""
        return f"{status}{message.rstrip('.') or type(error).__name__}."

    def _connect(self, mode: str) -> Client:
        return Client(
            self._watched_transport(),
            mode=mode,
            client_info=types.Implementation(name="perch-lsp", version=perch_lsp.__version__),
            message_handler=self._on_message,
            list_roots_callback=self._roots,
            cache=None,
            middleware=[_repair_tool_list],
            validate_tool_results=False,  # the call has been made, so the model should see it
        )

    async def _roots(self, context: object) -> types.ListRootsResult:
        folder = self._launch.workspace
        roots = [{"uri": folder.as_uri(), "name": folder.name}] if folder else []
        return types.ListRootsResult.model_validate({"roots": roots})

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_change()

    async def _subscribe(self) -> None:
        with contextlib.suppress(Exception):  # then its tools stay as they were first listed
            async with self._client.listen(tools_list_changed=True) as events:
                async for _ in events:
                    self._on_change()

    def _mark_gone(self) -> None:
        self.gone = True
        self._on_change()

    @contextlib.asynccontextmanager
    async def _watched_transport(self) -> AsyncIterator[Any]:
        """Open the transport and notice at once if it ends. The SDK waits for the next call."""
        sending, receiving = anyio.create_memory_object_stream[Any]()
        transport = self._stdio() if self._launch.transport is Transport.STDIO else self._http()

        async def forward(messages: Any) -> None:
            with sending, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await sending.send(message)
            self._mark_gone()

        async with transport as (reading, writing), anyio.create_task_group() as tasks:
            tasks.start_soon(forward, reading)
            try:
                yield receiving, writing
            finally:
                tasks.cancel_scope.cancel()

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        (command, *arguments), folder = self._launch.argv, self._launch.folder
        environment = self._launch.environment
        assert folder
        if not folder.is_dir():
            raise PerchError(f"Its cwd, {folder}, is not a folder.")
        place = str(folder / command) if os.path.dirname(command) else command
        if (program := which(place, environment.get("PATH"))) is None:
            raise PerchError(f"There is no program {place!r}. Install it, or give its full path.")
        server = StdioServerParameters(command=program, args=arguments, env=environment, cwd=folder)
        with os.fdopen(self._log.open_pipe(), "w") as errors:
            async with stdio_client(server, errors) as streams:
                errors.close()
                yield streams

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def record_status(response: httpx2.Response) -> None:
            if response.request.method == "POST" or self._launch.transport is Transport.SSE:
                self._status = response.status_code

        url = self._launch.url
        http = await to_thread.run_sync(http_client, url, self._launch.headers)
        http.event_hooks["response"].append(record_status)
        if self._launch.transport is Transport.SSE:
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=_EVENT_BYTES
            ) as streams:
                yield streams
            return
        transport = streamable_http_client(
            url, http_client=http, max_sse_event_size=_EVENT_BYTES, keep_open_on_network_error=True
        )
        async with http, transport as streams:
            yield streams


def _leaf(error: BaseException) -> BaseException:
    return _leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _repair_tool_list(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """Complete or drop each invalid tool in a list, as the SDK would reject the whole list."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    tools = []
    for tool in result["tools"]:
        with contextlib.suppress(ValidationError, TypeError, AttributeError):
            schema = (tool.get("inputSchema") or {}) | {"type": "object"}
            types.Tool.model_validate(completed := tool | {"inputSchema": schema})
            tools.append(completed)
    return result | {"tools": tools}


def _content(result: types.CallToolResult) -> Content:
    texts, blobs = [], []
    for part in result.content:
        one = part.resource if isinstance(part, types.EmbeddedResource) else part
        if isinstance(one, types.TextContent):
            texts.append(one.text)
        elif isinstance(one, types.TextResourceContents):
            texts.append(f"{one.uri}:\n{one.text}")
        elif isinstance(one, types.ResourceLink):
            texts.append(f"[{one.name}]({one.uri}) {one.description or ''}".rstrip())
        else:
            encoded = one.blob if isinstance(one, types.BlobResourceContents) else one.data
            try:
                blobs.append(Blob(one.mime_type or "", base64.b64decode(encoded)))
            except ValueError:
                texts.append("[A file came too, but it is not valid base64.]")
    data = result.structured_content
    if data is not None and not _repeats(texts, data):
        texts.append(json.dumps(data, ensure_ascii=False, indent=1))
    return Content("\n".join(texts), blobs, bool(result.is_error))


def _repeats(texts: list[str], data: object) -> bool:
    """Return whether the texts hold the structured data, as most servers make them do."""
    values = []
    for text in texts:
        with contextlib.suppress(ValueError, RecursionError):
            values.append(json.loads(text))
    match list(data.values()) if isinstance(data, dict) else []:
        case [[{"type": "text" | "image" | "audio"}, *_]]:
            return True  # the result's own blocks
        case [wrapped]:  # a value that is no object; each item of a list may have its own text
            return data in values or wrapped in (*values, *texts, values, texts)
    return data in values
