"""Sends a Chat Completions request, and reads its server-sent events."""

import contextlib
import email.utils
import functools
import itertools
import json
import time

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
        built, pacer = ReplyBuilder(on_event), Pacer()
        async with self._http.stream("POST", self._url, json=body, headers=_HEADERS) as response:
            if not response.is_success:
                await response.aread()
                raise ApiError(response.status_code, _body(response), wait_s=_wait_s(response))
            response.headers["content-type"] = "text/event-stream"  # some proxies mislabel it
            # The HTTP client limits an event's size. Reading to the end keeps the connection.
            async for event in httpx2.EventSource(response, max_event_size=None):
                pacer.yield_gil()
                if event.data.strip() not in ("", "[DONE]"):
                    built.add(json.loads(event.data))
                    check_size(self._name, built.characters)
        return built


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
