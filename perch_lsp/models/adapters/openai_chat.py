"""Chat Completions: OpenAI's own, OpenRouter, Ollama and every compatible server."""

import functools
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from openai.resources.chat import AsyncCompletions
from openai.types.chat import ChatCompletionChunk, ChatCompletionMessageParam
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from perch_lsp.models.adapters.backend import Backend, Options, ThinkingRequest
from perch_lsp.models.adapters.call_deltas import CallDeltaNormalizer
from perch_lsp.models.adapters.openai_client import openai_client, reasoning_effort
from perch_lsp.models.adapters.shortcuts import CachesToolSchemas, move_to_extra_body
from perch_lsp.models.effort import OFF, ON
from perch_lsp.models.providers import LLAMA_SERVER, LM_STUDIO, OLLAMA, Key, Provider

_CACHED = "perch_sent"


class _NormalizedStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        normalizer = CallDeltaNormalizer()
        async for chunk in super().validate_chunks():
            if chunk.choices and chunk.choices[0].delta:
                for delta in chunk.choices[0].delta.tool_calls or []:
                    normalizer.normalize(delta)
            yield chunk


class _ChatModel(CachesToolSchemas, OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _NormalizedStream

    # Each message caches its wire form. pydantic-ai mutates what it is given, so it gets shallow
    # copies, and a user message whose content is a list isn't cached.

    def _map_model_response(self, message: ModelResponse) -> ChatCompletionMessageParam | None:
        if _CACHED not in vars(message):
            vars(message)[_CACHED] = super()._map_model_response(message)
        mapped: ChatCompletionMessageParam | None = vars(message)[_CACHED]
        return mapped and mapped.copy()

    async def _map_user_message(
        self, message: ModelRequest
    ) -> AsyncIterator[ChatCompletionMessageParam]:
        if (mapped := vars(message).get(_CACHED)) is None:
            mapped = [one async for one in super()._map_user_message(message)]
            if all(isinstance(one["content"], str) for one in mapped):
                vars(message)[_CACHED] = mapped
        for one in mapped:
            yield one.copy()


class _Completions(AsyncCompletions):
    async def create(self, **arguments: Any) -> Any:
        return await super().create(**move_to_extra_body(arguments, "messages", "tools"))


def build(provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient) -> Backend:
    client = openai_client(provider, http)
    client.chat.completions = _Completions(client)  # type: ignore[misc]
    # Otherwise pydantic-ai treats a stream that was cut off as finished.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    model: OpenAIChatModel
    if provider.name == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        router = OpenRouterProvider(openai_client=client)
        model = OpenRouterModel(model_id, provider=router, profile=profile)
        return Backend(model, _openrouter_thinking, {"cache": True})
    if provider.name == "openai":
        model = _ChatModel(model_id, provider=OpenAIProvider(openai_client=client), profile=profile)
        if model.profile.get("openai_chat_function_tools_require_reasoning_off"):
            settings = {"cache": True, "thinking": False}
            return Backend(model, lambda _: {}, settings, takes_cache_key=True)
        return Backend(model, reasoning_effort, {"cache": True}, takes_cache_key=True)
    # Other servers cache by their own settings, and some refuse a field that they don't know.
    profile["openai_chat_supports_max_completion_tokens"] = False
    server = (
        OllamaProvider(openai_client=client)
        if provider.name == "ollama"
        else OpenAICompatibleProvider(provider.name, openai_client=client)
    )
    model = _ChatModel(model_id, provider=server, profile=profile)
    return Backend(model, functools.partial(_server_thinking, provider.server))


def _openrouter_thinking(wanted: ThinkingRequest) -> Options:
    level = wanted.level
    reasoning = {OFF: {"effort": "none"}, ON: {"enabled": True}}.get(level, {"effort": level})
    return {"openrouter_reasoning": reasoning}


def _server_thinking(server: str | None, wanted: ThinkingRequest) -> Options:
    level = wanted.level
    if server in (OLLAMA, LM_STUDIO):
        # There, a model with a switch thinks by default, and may refuse a level.
        return {} if level == ON else reasoning_effort(wanted)
    if wanted.is_switch or (level == OFF and server == LLAMA_SERVER):
        return _for_template(enable_thinking=level == ON)
    if server == LLAMA_SERVER:
        return _for_template(reasoning_effort=level)
    return reasoning_effort(wanted)


def _for_template(**variables: object) -> Options:
    return {"extra_body": {"chat_template_kwargs": variables}}
