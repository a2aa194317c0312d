"""Sends requests to one model over one HTTP client. Retries are left to `Model`."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import DeprecatedModelWarning
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from perch_lsp.models.adapters import web_search
from perch_lsp.models.adapters.backend import Options, ThinkingRequest, build_backend
from perch_lsp.models.adapters.failures import ErrorTranslator
from perch_lsp.models.adapters.history import History
from perch_lsp.models.adapters.network import http_client
from perch_lsp.models.adapters.replies import delta_of, reply_of, size_of
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.capabilities import Capabilities
from perch_lsp.models.effort import level_to_send
from perch_lsp.models.errors import ModelError, RequestRejected
from perch_lsp.models.exchange import Event, Request, Retrying, WebSearchAnswer
from perch_lsp.models.providers import Key, Provider
from perch_lsp.network import proxy_for
from perch_lsp.pacing import Pacer
from perch_lsp.types.messages import Reply, UserMessage

MAX_CHARACTERS = 4_000_000  # in one reply: a broken server can stream for ever
_CACHED_CHATS = 64
_CHECK = Request("", [UserMessage("Say OK.")], [], cache_key="check")
_FEWEST_TOKENS = 16  # the lowest limit that the Responses API allows
_ABOUT_THINKING = re.compile(
    r"reasoning[_. ]effort|thinking[_. ]?(level|budget|config|type)|output_config|effort param"
    r"|chat_template_kwargs|adaptive thinking|support (thinking|reasoning)",
    re.I,
)

# This warning would go raw to standard error. Perch reports it when a provider retires the model.
warnings.filterwarnings("ignore", category=DeprecatedModelWarning)


class ModelConnection:
    def __init__(
        self, provider: Provider, model_id: str, key: Key | None, environ: Mapping[str, str]
    ) -> None:
        self._name = f"{provider.name}/{model_id}"
        self._provider = provider
        proxied = proxy_for(provider.base_url, environ) is not None
        self._errors = ErrorTranslator(provider, model_id, key, proxied)
        self._http = http_client(provider, key, environ)
        try:
            self._backend = build_backend(provider, model_id, key, self._http)
        except Exception as error:
            raise self._errors.explain(error) from None
        self._refused_levels: set[str] = set()
        self._shows_thinking = True
        self._histories: dict[str, History] = {}

    async def stream(
        self, request: Request, capabilities: Capabilities, on_event: Callable[[Event], None]
    ) -> Reply:
        """Stream one reply. If a thinking option is refused, ask again without it."""
        limits = filter(None, (request.max_output_tokens, capabilities.max_output_tokens))
        limit = min((max(tokens, _FEWEST_TOKENS) for tokens in limits), default=None)
        level = level_to_send(request.effort, capabilities.reasoning)
        thinking: Options = {}
        if level and level not in self._refused_levels:
            wanted = ThinkingRequest(level, capabilities.reasoning == "switch", limit)
            thinking = self._backend.thinking(wanted)
        if not self._shows_thinking:
            thinking.pop("openai_reasoning_summary", None)
        settings = thinking | ({"max_tokens": limit} if limit else {})
        try:
            response = await self._complete(request, capabilities.images, settings, on_event)
        except RequestRejected as error:
            why = self._drop_refused_option(error.provider_message, level, thinking)
            if why is None:
                raise
            # This is a different request, so it doesn't count as a retry or trigger a fallback.
            on_event(Retrying(why, 1, 0))
            return await self.stream(request, capabilities, on_event)
        if limit and response.usage.output_tokens == limit:
            response.finish_reason = "length"  # llama-server's Responses API calls it completed
        return reply_of(response, self._name, self._provider.api)

    def _drop_refused_option(
        self, refusal: str, level: str | None, thinking: Options
    ) -> str | None:
        """If `refusal` is about a thinking option, stop sending it and return a notice."""
        # OpenAI shows its thinking only to verified organisations.
        if "reasoning summar" in refusal and "openai_reasoning_summary" in thinking:
            self._shows_thinking = False
            return f"{self._provider.label} won't show this account the model's thinking"
        if level and thinking and _ABOUT_THINKING.search(refusal):
            self._refused_levels.add(level)
            return f"{self._name} refuses the effort {level!r}, so it will think as it likes"
        return None

    async def search(self, query: str) -> WebSearchAnswer:
        messages = [ai.ModelRequest([ai.UserPromptPart(well_formed(query))])]
        tool = web_search.parameters()
        response = await self._send(messages, tool, {"cache": False}, lambda _: None)
        return web_search.answer_of(response)

    async def check(self) -> None:
        await self._complete(_CHECK, False, {"max_tokens": _FEWEST_TOKENS}, lambda _: None)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _complete(
        self,
        request: Request,
        takes_images: bool,
        settings: Options,
        on_event: Callable[[Event], None],
    ) -> ai.ModelResponse:
        messages = self._history(request.cache_key, takes_images).convert(request.messages)
        if self._backend.takes_cache_key:
            settings = settings | {"openai_prompt_cache_key": request.cache_key}
        response = await self._send(messages, _parameters(request), settings, on_event)
        unfinished = response.state != "complete" and response.finish_reason is None
        if unfinished or response.finish_reason == "error":
            raise self._errors.cut_off()
        return response

    async def _send(
        self,
        messages: Sequence[ai.ModelMessage],
        parameters: ModelRequestParameters,
        settings: Options,
        on_event: Callable[[Event], None],
    ) -> ai.ModelResponse:
        # pydantic-ai's announcement would change the system prompt in mid-chat, and miss the cache.
        settings = {"framing_announcement": "never", **self._backend.settings, **settings}
        size = 0
        try:
            async with model_request_stream(
                self._backend.model,
                messages,
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                pacer = Pacer()
                async for event in stream:
                    pacer.yield_gil()
                    if (size := size + size_of(event)) > MAX_CHARACTERS:
                        break
                    if delta := delta_of(event):
                        on_event(delta)
                response = stream.get()
        except Exception as error:
            # Drop the cause: it can quote the key, and the traceback may be logged.
            raise self._errors.explain(error) from None
        if size > MAX_CHARACTERS:
            raise ModelError(
                f"The reply of {self._name} went over {MAX_CHARACTERS:,} characters, so it was "
                "dropped; set its provider's max_output_tokens, or try another model."
            )
        return response

    def _history(self, chat: str, takes_images: bool) -> History:
        history = self._histories.pop(chat, None)
        self._histories[chat] = history or History(self._name, self._provider.api, takes_images)
        if len(self._histories) > _CACHED_CHATS:
            del self._histories[next(iter(self._histories))]
        return self._histories[chat]


def _parameters(request: Request) -> ModelRequestParameters:
    system = [ai.InstructionPart(well_formed(request.system))] if request.system else []
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=tool.parameters,
            strict=False,  # strict mode would make every optional argument required
        )
        for tool in request.tools
    ]
    return ModelRequestParameters(instruction_parts=system, function_tools=tools)
