"""Anthropic's Messages API."""

import httpx2
from anthropic import AsyncAnthropic
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from perch_lsp.models.adapters.backend import PLACEHOLDER_KEY, Backend, Options, ThinkingRequest
from perch_lsp.models.adapters.clouds import claude_client
from perch_lsp.models.adapters.shortcuts import CachesToolSchemas
from perch_lsp.models.effort import OFF, ON
from perch_lsp.models.providers import Key, Provider

_MIN_BUDGET = 1024


class _AnthropicModel(CachesToolSchemas, AnthropicModel):
    pass


def build(provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient) -> Backend:
    client = (
        claude_client(provider, key, http)
        if provider.sdk_authenticates
        else AsyncAnthropic(
            api_key=PLACEHOLDER_KEY,
            base_url=provider.base_url,
            http_client=http,
            timeout=http.timeout,
            max_retries=0,
        )
    )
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
