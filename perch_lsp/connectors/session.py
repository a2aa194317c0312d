"""One connection to an MCP server, on the official SDK. Importing this takes a second or two."""

import base64
import contextlib
import functools
import json
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

import anyio
import httpx2
import mcp_types as types
from anyio import to_thread
from mcp import Client, StdioServerParameters
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ToolsListChanged
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

import perch_lsp
from perch_lsp.connectors.catalog import RemoteTool
from perch_lsp.connectors.content import Blob, Content, short_line
from perch_lsp.connectors.definitions import Launch
from perch_lsp.connectors.elicitation import Reply, fill_form, offer_address
from perch_lsp.connectors.http import explain as explain_http
from perch_lsp.connectors.http import http_client
from perch_lsp.connectors.library import PromptArgument, RemotePrompt, RemoteResource
from perch_lsp.connectors.oauth import Account
from perch_lsp.connectors.requests import OpenRequests
from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.settings.connectors import Transport
from perch_lsp.wire import Json
from perch_lsp.workspace.programs import which
from perch_lsp.workspace.text import one_line

_MAX_PAGES = 100
_MAX_LISTED = 2000  # prompts, or resources
_WIDTH = 100
_EVENT_BYTES = 32_000_000  # the SDK's own limit is less than a screenshot

# The SDK logs a traceback for each stray line that a server prints, and addresses with tokens.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class McpSession:
    """Talks to one server. It calls `on_change` when the tools change or the connection ends."""

    def __init__(
        self,
        name: str,
        launch: Launch,
        account: Account | None,
        log: Output,
        on_change: Callable[[], None],
    ) -> None:
        self._name, self._launch, self._log, self._on_change = name, launch, log, on_change
        self._account = account
        self._client: Client
        self._status = 200  # of the latest HTTP request, which the SDK doesn't pass on
        self.requests = OpenRequests()
        self.library_changed = anyio.Event()  # its prompts or resources did
        self.gone = self.needs_sign_in = False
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
        if self._client.server_capabilities.tools is not None:
            for one in await _all_pages(self._client.list_tools, "tools"):
                reads = bool(one.annotations and one.annotations.read_only_hint)
                about = (one.description or one.title or "").strip()
                tool = RemoteTool(self._name, one.name, about, one.input_schema, reads)
                found[tool.name] = tool
        return [found[name] for name in sorted(found)]

    async def prompts(self) -> list[RemotePrompt]:
        if self._client.server_capabilities.prompts is None:
            return []
        found = []
        for one in (await _all_pages(self._client.list_prompts, "prompts"))[:_MAX_LISTED]:
            arguments = [
                PromptArgument(a.name, short_line(a.description or "", _WIDTH), bool(a.required))
                for a in one.arguments or []
            ]
            about = short_line(one.description or one.title or f"From {self._name}", _WIDTH)
            found.append(RemotePrompt(self._name, one.name, about, arguments))
        return found

    async def resources(self) -> list[RemoteResource]:
        """List the resources, and then the templates of others."""
        if self._client.server_capabilities.resources is None:
            return []
        found = [(r.uri, r) for r in await _all_pages(self._client.list_resources, "resources")]
        with contextlib.suppress(MCPError):  # many servers lack the method
            templates = await _all_pages(self._client.list_resource_templates, "resource_templates")
            found += [(one.uri_template, one) for one in templates]
        return [
            RemoteResource(str(uri), short_line(one.description or one.title or one.name, _WIDTH))
            for uri, one in found[:_MAX_LISTED]
        ]

    async def call(self, name: str, arguments: Json) -> Content:
        """Call a tool. If the call is cancelled, the SDK tells the server."""
        async with self._explaining_errors():
            result = await self._client.call_tool(name, arguments)
            texts, blobs = _split(result.content)
            data = result.structured_content
            if data is not None and not _repeats(texts, data):
                texts.append(json.dumps(data, ensure_ascii=False, indent=1))
            return Content("\n".join(texts), blobs, bool(result.is_error))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Content:
        """Return a prompt's messages as one text, with their roles unless all are the user's."""
        async with self._explaining_errors():
            messages = (await self._client.get_prompt(name, arguments)).messages
        has_roles, parts = any(one.role != "user" for one in messages), list[Any]()
        for one in messages:
            parts += [types.TextContent(text=f"[{one.role}]")] if has_roles else []
            parts.append(one.content)
        texts, blobs = _split(parts)
        return Content("\n".join(texts), blobs)

    async def read(self, uri: str) -> Content:
        async with self._explaining_errors():
            texts, blobs = _split((await self._client.read_resource(uri)).contents)
        return Content("\n".join(texts), blobs)

    @contextlib.asynccontextmanager
    async def _explaining_errors(self) -> AsyncIterator[None]:
        try:
            yield
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._mark_gone()
            if isinstance(error, SessionNotFoundError):
                raise PerchError(f"{self._name} has ended its session. Call again.") from None
            raise PerchError(
                f"The connection to {self._name} ended during the call, which may have taken "
                "effect. The next call connects again."
            ) from None
        except Exception as error:
            why = await self._offer_required_pages(error) or self.explain(error)
            raise PerchError(f"The call to {self._name} failed. {why}") from None

    async def _offer_required_pages(self, error: Exception) -> str | None:
        """If the error says that the user must first open some pages, ask, and say how it went."""
        if not (isinstance(error, MCPError) and error.code == types.URL_ELICITATION_REQUIRED):
            return None
        try:
            pages = types.ElicitationRequiredErrorData.model_validate(error.data).elicitations
        except ValidationError:
            return None
        for page in pages:
            if (await self._elicit(None, page)).action != "accept":
                return "It needs the user to open a page first, and they have not agreed to."
        return "It needs the user to finish on a page that they are opening. Then call again."

    async def _elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        if isinstance(params, types.ElicitRequestURLParams):
            dialogue = functools.partial(offer_address, self._name, params.message, params.url)
        else:
            schema = params.requested_schema
            dialogue = functools.partial(fill_form, self._name, params.message, schema)
        try:
            reply = await self.requests.ask(dialogue)
        except (TypeError, AttributeError):  # its schema is not that of a form
            reply = Reply("decline")
        return types.ElicitResult.model_validate({"action": reply.action, "content": reply.values})

    def explain(self, error: BaseException) -> str:
        """Describe an error from the SDK in plain words, and note if it calls for a sign-in."""
        error = _leaf(error)
        if isinstance(error, PerchError):
            return str(error)
        if self._account and self._account.asks_for_sign_in(error):
            self.needs_sign_in = True
            return f"It needs the user to sign in, with /mcp login {self._name}."
        if self._account and isinstance(error, OAuthError):
            return self._account.explain(error)
        if isinstance(error.__cause__, httpx2.HTTPError):
            error = error.__cause__
        if self._status in (401, 403):
            return f"It answered HTTP {self._status}. Check its token, and what that may do."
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
            elicitation_callback=self._elicit,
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
        elif isinstance(
            message, types.PromptListChangedNotification | types.ResourceListChangedNotification
        ):
            self.library_changed.set()

    async def _subscribe(self) -> None:
        with contextlib.suppress(Exception):  # then its lists stay as they first were
            async with self._client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as events:
                async for event in events:
                    if isinstance(event, ToolsListChanged):
                        self._on_change()
                    else:
                        self.library_changed.set()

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
        if self._account:
            http.auth = self._account.auth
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


async def _all_pages(list_page: Callable[..., Awaitable[Any]], key: str) -> list[Any]:
    found, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await list_page(cursor=cursor)
        found += getattr(page, key)
        if page.next_cursor in (None, cursor):  # an empty cursor is a valid one
            break
        cursor = page.next_cursor
    return found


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


def _split(
    parts: Sequence[types.ContentBlock | types.TextResourceContents | types.BlobResourceContents],
) -> tuple[list[str], list[Blob]]:
    texts, blobs = [], []
    for part in parts:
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
    return texts, blobs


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
