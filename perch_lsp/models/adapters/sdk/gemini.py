"""Google's Gemini API, also on Vertex. It caches prompts by itself, so no cache option is sent."""

import ssl
import warnings
from typing import Any, cast

import httpx2
from google.genai import Client
from google.genai.types import HttpOptions, HttpRetryOptions
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_core import to_jsonable_python

from perch_lsp.models.adapters.adapter import Options, ThinkingRequest
from perch_lsp.models.adapters.sdk.backend import PLACEHOLDER_KEY, Backend
from perch_lsp.models.adapters.sdk.clients import require_package
from perch_lsp.models.adapters.sdk.shortcuts import CachesToolSchemas
from perch_lsp.models.effort import OFF, ON
from perch_lsp.models.providers import Key, Provider
from perch_lsp.wire import camel

# The SDK warns about a level that it doesn't know, but sends it, and the server decides.
warnings.filterwarnings("ignore", ".* is not a valid ThinkingLevel")


class _GeminiModel(CachesToolSchemas, GoogleModel):
    async def _build_content_and_config(self, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Send the history in `extra_body`, to skip the SDK's conversion of 1 ms per step."""
        contents, config = await super()._build_content_and_config(*args, **kwargs)
        plain = to_jsonable_python(contents, bytes_mode="base64")
        for content in plain:
            content["parts"] = [_as_sent(part) for part in content["parts"]]
        options = cast(Options, config["http_options"])
        options["extra_body"] = {"contents": plain}
        return contents[:1], config


def _as_sent(part: Options) -> Options:
    return {camel(key): value for key, value in part.items() if value is not None}


def _client(provider: Provider, http: httpx2.AsyncClient) -> Client:
    # Without a context, the SDK loads the certificates twice, for clients that are never used.
    unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    options = HttpOptions(
        base_url=provider.base_url,
        api_version="v1beta",
        httpx_async_client=http,
        client_args={"verify": unused},
        async_client_args={"ssl": unused},
        retry_options=HttpRetryOptions(attempts=1),
    )
    return Client(vertexai=False, api_key=PLACEHOLDER_KEY, http_options=options)


def _on_vertex(
    provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient
) -> GoogleModel:
    """Return pydantic-ai's own model: on Vertex, the SDK's conversion can't be skipped."""
    from google.oauth2.credentials import Credentials
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    if not key:
        require_package(provider, "requests")
    cloud = GoogleCloudProvider(
        credentials=Credentials(key.secret) if key else None,  # type: ignore[no-untyped-call]
        project=provider.options.project,
        location=provider.options.region,
        base_url=provider.base_url,
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(model_id, provider=cloud)


def build(provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient) -> Backend:
    if provider.sdk_authenticates:
        model = _on_vertex(provider, model_id, key, http)
    else:
        model = _GeminiModel(model_id, provider=GoogleProvider(client=_client(provider, http)))
    takes_levels = "gemini-2" not in model_id

    def thinking(wanted: ThinkingRequest) -> Options:
        level = wanted.level
        config: Options = {"include_thoughts": True}
        if level == OFF:
            config = {"thinking_budget": 0}
        elif level != ON and takes_levels:
            config["thinking_level"] = level.upper()
        else:
            config["thinking_budget"] = wanted.budget
        return {"google_thinking_config": config}

    return Backend(model, thinking)
