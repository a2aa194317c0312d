"""OpenAI's Responses API, with nothing stored on the server."""

import functools
import json
from collections.abc import Iterator
from typing import Any, cast

import httpx2
from openai import AsyncOpenAI, OpenAI, omit
from openai.resources.responses import AsyncResponses
from openai.types.responses import ResponseFunctionToolCall
from pydantic_ai.messages import ModelResponseStreamEvent
from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from perch_lsp.models.adapters.adapter import Options, ThinkingRequest
from perch_lsp.models.adapters.sdk.backend import PLACEHOLDER_KEY, Backend
from perch_lsp.models.adapters.sdk.clients import client_options
from perch_lsp.models.adapters.sdk.shortcuts import CachesToolSchemas, move_to_extra_body
from perch_lsp.models.effort import OFF, effort_name
from perch_lsp.models.providers import AZURE, CHATGPT, Key, Provider


class _Stream(OpenAIResponsesStreamedResponse):
    def _map_event(self, chunk: Any) -> Iterator[ModelResponseStreamEvent]:
        # llama-server gives a call's item no id, and pydantic-ai would drop its arguments.
        item = getattr(chunk, "item", None)
        if isinstance(item, ResponseFunctionToolCall) and not item.id:
            item.id = item.call_id
        return super()._map_event(chunk)


class _Responses(AsyncResponses):
    async def create(self, **arguments: Any) -> Any:
        return await super().create(**move_to_extra_body(arguments, "input", "tools"))


class _SubscriptionResponses(_Responses):
    async def create(self, **arguments: Any) -> Any:
        """Send function tools as an input item, since a ChatGPT plan takes none in `tools`."""
        tools = arguments.get("tools") or []
        if functions := [tool for tool in tools if tool["type"] == "function"]:
            item = {"type": "additional_tools", "role": "developer", "tools": functions}
            arguments["input"] = [item, *arguments["input"]]
            arguments["tools"] = [tool for tool in tools if tool not in functions] or omit
        return await super().create(**arguments)


class _ResponsesModel(CachesToolSchemas, OpenAIResponsesModel):
    @property
    def _streamed_response_cls(self) -> type[OpenAIResponsesStreamedResponse]:
        return _Stream

    async def _map_messages(self, *args: Any, **kwargs: Any) -> tuple[Any, list[Any]]:
        instructions, items = await super()._map_messages(*args, **kwargs)
        # OpenAI lets a message leave out its type; llama-server doesn't.
        for item in cast(list[dict[str, object]], items):
            if item.get("role") == "assistant":
                item.setdefault("type", "message")
        return instructions, items


def build(provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient) -> Backend:
    _build_event_types()
    # A message has a phase only if the model gave it one, so it is always safe to send back.
    profile = OpenAIModelProfile(openai_supports_phase=True)
    if (provider.name == AZURE or not provider.is_hosted) and not model_id.startswith("gpt-"):
        # A gateway or a deployment may have a reasoning model under any name.
        profile["openai_supports_encrypted_reasoning_content"] = True
    if provider.name == CHATGPT and key and key.store:
        from perch_lsp.models.adapters.sdk.chatgpt import signed_in

        plan = signed_in(provider, key.store, http)
        plan.client.responses = _SubscriptionResponses(plan.client)  # type: ignore[misc]
        model = _ResponsesModel(model_id, provider=plan, profile=profile)
        return Backend(model, _thinking, {"openai_store": False})
    client = AsyncOpenAI(api_key=PLACEHOLDER_KEY, **client_options(provider.base_url, http))
    client.responses = _Responses(client)  # type: ignore[misc]
    openai = OpenAIProvider(openai_client=client)
    model = _ResponsesModel(model_id, provider=openai, profile=profile)
    return Backend(model, _thinking, {"cache": True, "openai_store": False}, takes_cache_key=True)


def _thinking(wanted: ThinkingRequest) -> Options:
    shown = {"openai_reasoning_summary": "auto"} if wanted.shown and wanted.level != OFF else {}
    return {"openai_reasoning_effort": effort_name(wanted.level)} | shown


@functools.cache
def _build_event_types() -> None:
    """Parse a dummy event now, off the event loop: the SDK's first takes it 0.3 s."""
    event = json.dumps({"type": "response.created", "response": {"output": [], "usage": {}}})
    in_memory = httpx2.MockTransport(lambda _: httpx2.Response(200, text=f"data: {event}\n\n"))
    http = httpx2.Client(transport=in_memory, trust_env=False)
    with OpenAI(api_key=PLACEHOLDER_KEY, base_url="http://unused.invalid", http_client=http) as sdk:
        list(sdk.responses.create(model="", input="", stream=True))
