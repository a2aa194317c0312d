"""Sends requests through pydantic-ai."""

import base64
import functools
import warnings
from collections.abc import Sequence
from typing import cast

import httpx2
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import DeprecatedModelWarning
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from perch_lsp.models.adapters.adapter import Attempt, Listener, Options, check_size
from perch_lsp.models.adapters.api_errors import Unfinished
from perch_lsp.models.adapters.history import Histories, Round
from perch_lsp.models.adapters.sdk import web_search
from perch_lsp.models.adapters.sdk.backend import build_backend
from perch_lsp.models.adapters.sdk.errors import as_api_errors
from perch_lsp.models.adapters.sdk.replies import delta_of, reply_of, size_of
from perch_lsp.models.adapters.text import well_formed
from perch_lsp.models.exchange import Request, WebSearchAnswer
from perch_lsp.models.providers import Key, Provider
from perch_lsp.pacing import Pacer
from perch_lsp.settings import Api
from perch_lsp.types.messages import Reply, Text, Thinking, ToolCall, ToolResult

# This warning would go raw to standard error. Perch reports it when a provider retires the model.
warnings.filterwarnings("ignore", category=DeprecatedModelWarning)


class SdkAdapter:
    def __init__(
        self, provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient
    ) -> None:
        self._name = f"{provider.name}/{model_id}"
        with as_api_errors():
            self._backend = build_backend(provider, model_id, key, http)
        render = functools.partial(_messages, provider.api)
        self._histories = Histories(self._name, provider.api, render)

    async def complete(self, attempt: Attempt, on_event: Listener) -> Reply:
        mark = self._histories.mark(attempt)
        messages = self._histories.convert(attempt, mark)
        settings = self._backend.thinking(attempt.thinking) if attempt.thinking else {}
        if attempt.limit:
            settings["max_tokens"] = attempt.limit
        if self._backend.takes_cache_key:
            settings["openai_prompt_cache_key"] = attempt.request.cache_key
        response = await self._send(messages, _parameters(attempt.request), settings, on_event)
        unfinished = response.state != "complete" and response.finish_reason is None
        reason = (response.provider_details or {}).get("finish_reason")
        if unfinished or (
            response.finish_reason == "error" and reason != "MALFORMED_FUNCTION_CALL"
        ):
            raise Unfinished
        return reply_of(response, self._name, mark)

    async def search(self, query: str) -> WebSearchAnswer:
        messages = [ai.ModelRequest([ai.UserPromptPart(query)])]
        tool = web_search.parameters()
        response = await self._send(messages, tool, {"cache": False}, lambda _: None)
        return web_search.answer_of(response)

    async def _send(
        self,
        messages: Sequence[ai.ModelMessage],
        parameters: ModelRequestParameters,
        settings: Options,
        on_event: Listener,
    ) -> ai.ModelResponse:
        # pydantic-ai's announcement would change the system prompt in mid-chat, and miss the cache.
        settings = {"framing_announcement": "never", **self._backend.settings, **settings}
        size, pacer = 0, Pacer()
        with as_api_errors():
            async with model_request_stream(
                self._backend.model,
                messages,
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for event in stream:
                    pacer.yield_gil()
                    check_size(self._name, size := size + size_of(event))
                    if delta := delta_of(event):
                        on_event(delta)
                return stream.get()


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


def _messages(api: Api, one: Round) -> list[ai.ModelMessage]:
    messages: list[ai.ModelMessage] = []
    if one.reply:
        origin = (one.reply.opaque or {}).get("origin", {})
        messages.append(ai.ModelResponse(list(map(_part, one.reply.parts)), **origin))
    if one.results:
        messages.append(ai.ModelRequest([_result(api, result) for result in one.results]))
    return messages + [ai.ModelRequest([ai.UserPromptPart(prompt.text)]) for prompt in one.prompts]


def _part(part: Text | Thinking | ToolCall) -> ai.ModelResponsePart:
    fields = part.opaque or {}
    if isinstance(part, ToolCall):
        return ai.ToolCallPart(part.name, part.arguments, part.id, **fields)
    if isinstance(part, Text):
        return ai.TextPart(part.text, **fields)
    return ai.ThinkingPart(part.text, **fields)


def _result(api: Api, result: ToolResult) -> ai.ToolReturnPart:
    images = [
        ai.BinaryContent(base64.b64decode(image.base64), media_type=image.media_type)
        for image in result.images
    ]
    content = [result.text, *images] if images else result.text
    # Responses can't mark a failure, and pydantic-ai would wrap the text in JSON.
    marked = result.failed and api is not Api.OPENAI_RESPONSES
    return ai.ToolReturnPart(
        result.name, content, result.call_id, outcome="failed" if marked else "success"
    )
