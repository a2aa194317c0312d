"""Anthropic's Messages API, also as Bedrock and Vertex serve it."""

import httpx2
from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicVertex
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from perch_lsp.models.adapters.adapter import Options, ThinkingRequest
from perch_lsp.models.adapters.sdk.backend import PLACEHOLDER_KEY, Backend
from perch_lsp.models.adapters.sdk.clients import client_options, require_package
from perch_lsp.models.adapters.sdk.shortcuts import CachesToolSchemas
from perch_lsp.models.effort import OFF, ON
from perch_lsp.models.providers import BEDROCK, Key, Provider

_MIN_BUDGET = 1024


class _AnthropicModel(CachesToolSchemas, AnthropicModel):
    pass


def _client(
    provider: Provider, key: Key | None, http: httpx2.AsyncClient
) -> AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex:
    common = client_options(provider.base_url, http)
    if not provider.sdk_authenticates:
        return AsyncAnthropic(api_key=PLACEHOLDER_KEY, **common)
    options, secret = provider.options, key.secret if key else None
    if provider.name == BEDROCK:
        require_package(provider, "botocore")  # it also decodes the stream
        return AsyncAnthropicBedrock(api_key=secret, aws_region=options.region, **common)
    if not key:
        require_package(provider, "requests")
    return AsyncAnthropicVertex(
        access_token=secret,
        region=options.region or "",
        project_id=options.project or "",
        **client_options(f"{provider.base_url}/v1", http),
    )


def build(provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient) -> Backend:
    client = _client(provider, key, http)
    model = _AnthropicModel(model_id, provider=AnthropicProvider(anthropic_client=client))
    # pydantic-ai treats any name that it doesn't know as a new Claude.
    is_claude, profile = "claude" in model_id, model.profile
    takes_levels = not is_claude or profile.get("anthropic_supports_adaptive_thinking")

    def thinking(wanted: ThinkingRequest) -> Options:
        level = wanted.level
        if level not in (OFF, ON) and takes_levels:
            adaptive = {"type": "adaptive", "display": "summarized"}
            return {"anthropic_thinking": adaptive, "anthropic_effort": level}
        if level != OFF and (budget := wanted.budget) >= _MIN_BUDGET:
            return {"anthropic_thinking": {"type": "enabled", "budget_tokens": budget}}
        # Each generation of Claude turns thinking off differently, and pydantic-ai knows how.
        return {"thinking": False} if is_claude else {"anthropic_thinking": {"type": "disabled"}}

    return Backend(model, thinking, {"cache": True})
