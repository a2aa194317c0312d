"""Sends a Chat Completions request, and reads its server-sent events."""

import contextlib
import email.utils
import functools
import itertools
import json
import os
import time

import anyio
import httpx2

from perch_lsp import __version__
from perch_lsp.models.adapters.adapter import (
    MAX_SOURCES,
    SEARCH_INSTRUCTION,
    Attempt,
    Listener,
    Options,
    ThinkingRequest,
    check_size,
)
from perch_lsp.models.adapters.api_errors import ApiError
from perch_lsp.models.adapters.chat.dialects import dialect_of
from perch_lsp.models.adapters.chat.messages import messages_of, plain_messages_of, with_cache_marks
from perch_lsp.models.adapters.chat.stream import ReplyBuilder
from perch_lsp.models.adapters.history import Histories
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.effort import OFF
from perch_lsp.models.errors import ModelError
from perch_lsp.models.exchange import WebSearchAnswer
from perch_lsp.models.providers import Provider
from perch_lsp.pacing import Pacer
from perch_lsp.types.messages import Reply, Text, ToolSpec

_END_S = 0.25
_HEADERS = {"accept": "text/event-stream, application/json", "user-agent": f"perch/{__version__}"}


class ChatAdapter:
    def __init__(self, provider: Provider, model_id: str, http: httpx2.AsyncClient) -> None:
        self._provider, self._model_id, self._http = provider, model_id, http
        self._name = f"{provider.name}/{model_id}"
        self._dialect = dialect_of(provider, model_id)
        self._histories = {  # by whether the model takes tools
            takes: Histories(self._name, provider.api, functools.partial(render, self._dialect))
            for takes, render in ((True, messages_of), (False, plain_messages_of))
        }
        self._headers = _HEADERS | (_openai_headers() if provider.name == "openai" else {})
        base = httpx2.URL(provider.base_url)  # it may have a query, such as Azure's api-version
        self._url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")

    async def complete(self, attempt: Attempt, on_event: Listener) -> Reply:
        request, dialect = attempt.request, self._dialect
        histories = self._histories[attempt.capabilities.tools]
        mark = histories.mark(attempt)
        messages = histories.convert(attempt, mark)
        if request.system:
            messages.insert(0, {"role": "system", "content": well_formed(request.system)})
        body = {"messages": messages} | self._thinking(attempt)
        if request.tools:
            body |= {"tools": list(map(_tool, request.tools)), "tool_choice": "auto"}
        if attempt.limit:
            body[dialect.limit_field] = attempt.limit
        if dialect.takes_cache_key:
            body["prompt_cache_key"] = request.cache_key
        if dialect.cache_marks:
            body = with_cache_marks(dialect, body)
        built = await self._send(body, on_event)
        finish = built.finish()
        return Reply(built.parts(), self._name, finish, built.usage, mark)

    async def search(self, query: str) -> WebSearchAnswer:
        """Search with OpenRouter's tool. No other server has one in this API."""
        messages = [
            {"role": "system", "content": SEARCH_INSTRUCTION},
            {"role": "user", "content": query},
        ]
        tools = [{"type": "openrouter:web_search"}]
        built = await self._send({"messages": messages, "tools": tools}, lambda _: None)
        built.finish()
        text = "".join(part.text for part in built.parts() if isinstance(part, Text))
        sources = dict(itertools.islice(built.sources.items(), MAX_SOURCES))
        return WebSearchAnswer(text.strip(), sources, built.usage)

    def _thinking(self, attempt: Attempt) -> Options:
        wanted, levels = attempt.thinking, attempt.capabilities.reasoning
        if self._dialect.tools_need_thinking_off and attempt.request.tools:
            if isinstance(levels, tuple) and OFF not in levels:
                raise ModelError(
                    f"{self._name} takes no tools over Chat Completions; "
                    f'set providers.{self._provider.name}.api = "openai-responses".'
                )
            wanted = ThinkingRequest(OFF, False, attempt.limit)
        return self._dialect.thinking(wanted) if wanted else {}

    async def _send(self, body: Options, on_event: Listener) -> ReplyBuilder:
        body = {"model": self._model_id, "stream": True} | body
        if self._dialect.asks_for_usage:
            body["stream_options"] = {"include_usage": True}
        built = ReplyBuilder(on_event)
        async with self._http.stream(
            "POST", self._url, json=body, headers=self._headers
        ) as response:
            kind = response.headers.get("content-type", "")
            if not response.is_success or "json" in kind:
                await response.aread()
                whole = _body(response)
                if not response.is_success:
                    raise ApiError(response.status_code, whole, wait_s=_wait_s(response))
                if isinstance(whole, dict):  # the server doesn't stream
                    built.add(whole)
                    return built
            if "html" in kind:
                raise ValueError("it is a web page")
            await self._read_events(response, built)
        return built

    async def _read_events(self, response: httpx2.Response, built: ReplyBuilder) -> None:
        response.headers["content-type"] = "text/event-stream"  # some proxies mislabel it
        # The HTTP client limits an event's size.
        events, pacer = aiter(httpx2.EventSource(response, max_event_size=None)), Pacer()
        async for event in events:
            pacer.yield_gil()
            if event.data.strip() == "[DONE]":
                break
            if event.event == "error":
                built.add({"error": json.loads(event.data)})
            elif event.event != "ping" and event.data.strip():
                built.add(json.loads(event.data))
                check_size(self._name, built.characters)
        # A connection can be used again only if its response has been read to the end.
        with anyio.move_on_after(_END_S), contextlib.suppress(httpx2.TransportError):
            async for _ in events:
                pass


def _openai_headers() -> dict[str, str]:
    """Return the headers that OpenAI's own SDK takes from the environment."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    pairs = [line.partition(":")[::2] for line in lines]
    for header, variable in ("organization", "ORG_ID"), ("project", "PROJECT_ID"):
        pairs.append((f"openai-{header}", os.environ.get(f"OPENAI_{variable}", "")))
    return {name.strip().lower(): value.strip() for name, value in pairs if value.strip()}


def _tool(tool: ToolSpec) -> Options:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _body(response: httpx2.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return response.text


def _wait_s(response: httpx2.Response) -> float | None:
    """Return the wait that the headers ask for: milliseconds, seconds or a date."""
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(response.headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(response.headers["retry-after"]))
    with contextlib.suppress(KeyError, ValueError):
        date = email.utils.parsedate_to_datetime(response.headers["retry-after"])
        return max(0, date.timestamp() - time.time())
    return None
