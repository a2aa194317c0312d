"""Sends requests to one model over one HTTP client. Retries are left to `Model`."""

import contextlib
import re
from collections.abc import Iterator, Mapping

import httpx2
from attrs import evolve

from perch_lsp.models.adapters.adapter import Adapter, Attempt, Listener, ThinkingRequest
from perch_lsp.models.adapters.failures import ErrorTranslator
from perch_lsp.models.adapters.network import http_client
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.capabilities import Capabilities
from perch_lsp.models.effort import level_to_send
from perch_lsp.models.errors import OutOfQuota, RequestRejected
from perch_lsp.models.exchange import Adjusted, CallDelta, Event, Request, WebSearchAnswer
from perch_lsp.models.providers import Key, Provider
from perch_lsp.network import proxy_for
from perch_lsp.settings import Api
from perch_lsp.types.messages import Reply, UserMessage

_CHECK = Request("", [UserMessage("Say OK.")], [], cache_key="check")
_FEWEST_TOKENS = 16  # the lowest limit that the Responses API allows
_FEWEST_USEFUL_TOKENS = 256
_ABOUT_THINKING = re.compile(
    r"reasoning[_. ]effort|thinking[_. ]?(level|budget|config|type)|output_config|effort param"
    r"|chat_template_kwargs|adaptive thinking|support (thinking|reasoning)",
    re.I,
)


class ModelConnection:
    def __init__(
        self, provider: Provider, model_id: str, key: Key | None, environ: Mapping[str, str]
    ) -> None:
        self._name = f"{provider.name}/{model_id}"
        self._provider = provider
        proxied = proxy_for(provider.base_url, environ) is not None
        self._errors = ErrorTranslator(provider, model_id, key, proxied)
        self._http = http_client(provider, key, environ)
        with self._explained():
            self._adapter = _open_adapter(provider, model_id, key, self._http)
        self._refused_levels: set[str] = set()
        self._shows_thinking = True
        self._affordable: int | None = None  # the longest reply that the account's credit covers

    async def stream(
        self, request: Request, capabilities: Capabilities, on_event: Listener
    ) -> Reply:
        """Stream one reply. If an option is refused, say so and ask again without it."""

        def pass_on(event: Event) -> None:
            if request.streams_calls or not isinstance(event, CallDelta):
                on_event(event)

        while True:
            attempt = self._attempt(request, capabilities)
            try:
                with self._explained():
                    reply = await self._adapter.complete(attempt, pass_on)
            except (RequestRejected, OutOfQuota) as error:
                if (notice := self._adjust(error, attempt)) is None:
                    raise
                on_event(Adjusted(notice))
                continue
            if reply.usage.output_tokens == attempt.limit:
                reply = evolve(reply, finish="length")  # llama-server may call it completed
            if reply.finish == "length":
                self._affordable = None  # credit may have been added
            return reply

    def _attempt(self, request: Request, capabilities: Capabilities) -> Attempt:
        limits = (request.max_output_tokens, capabilities.max_output_tokens, self._affordable)
        limit = min((max(tokens, _FEWEST_TOKENS) for tokens in limits if tokens), default=None)
        level = level_to_send(request.effort, capabilities.reasoning)
        if not level or level in self._refused_levels:
            return Attempt(request, capabilities, limit)
        is_switch = capabilities.reasoning == "switch"
        thinking = ThinkingRequest(level, is_switch, limit, self._shows_thinking)
        return Attempt(request, capabilities, limit, thinking)

    def _adjust(self, error: RequestRejected | OutOfQuota, attempt: Attempt) -> str | None:
        """If the refusal is about an option, change that option and return a notice."""
        label, thinking = self._provider.label, attempt.thinking
        if isinstance(error, OutOfQuota):
            tokens = (error.affordable or 0) * 3 // 4  # the rest lasts for the next few requests
            if tokens < _FEWEST_USEFUL_TOKENS or (attempt.limit and tokens >= attempt.limit):
                return None
            self._affordable = tokens
            return f"Credit at {label} is low, so replies are limited to {tokens:,} tokens."
        # OpenAI shows its thinking only to verified organisations.
        if thinking and thinking.shown and "reasoning summar" in error.provider_message:
            self._shows_thinking = False
            return f"{label} won't show this account the model's thinking."
        if thinking and _ABOUT_THINKING.search(error.provider_message):
            self._refused_levels.add(thinking.level)
            return f"{self._name} refuses the effort {thinking.level!r}, so it uses its default."
        return None

    async def search(self, query: str) -> WebSearchAnswer:
        with self._explained():
            return await self._adapter.search(well_formed(query))

    async def check(self) -> None:
        with self._explained():
            attempt = Attempt(_CHECK, Capabilities(), _FEWEST_TOKENS)
            await self._adapter.complete(attempt, lambda _: None)

    async def aclose(self) -> None:
        await self._http.aclose()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Drop the cause: it can quote the key, and the traceback may be logged.
            raise self._errors.explain(error) from None


def _open_adapter(
    provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient
) -> Adapter:
    if provider.api is Api.OPENAI_CHAT:
        from perch_lsp.models.adapters.chat.adapter import ChatAdapter

        return ChatAdapter(provider, model_id, http)
    from perch_lsp.models.adapters.sdk.adapter import SdkAdapter

    return SdkAdapter(provider, model_id, key, http)
