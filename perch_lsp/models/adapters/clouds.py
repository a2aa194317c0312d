"""Claude and Gemini as Bedrock and Vertex serve them, with those clouds' own credentials."""

import importlib.util
from typing import TYPE_CHECKING

import httpx2

from perch_lsp.models.errors import ModelError
from perch_lsp.models.providers import BEDROCK, Key, Provider

if TYPE_CHECKING:
    from anthropic import AsyncAnthropicBedrock, AsyncAnthropicVertex
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider


def claude_client(
    provider: Provider, key: Key | None, http: httpx2.AsyncClient
) -> "AsyncAnthropicBedrock | AsyncAnthropicVertex":
    from anthropic import AsyncAnthropicBedrock, AsyncAnthropicVertex

    options, secret = provider.options, key.secret if key else None
    if provider.name == BEDROCK:
        _require(provider, "botocore")  # it also decodes the stream
        return AsyncAnthropicBedrock(
            api_key=secret,
            aws_region=options.region,
            base_url=provider.base_url,
            http_client=http,
            timeout=http.timeout,
            max_retries=0,
        )
    if not key:
        _require(provider, "requests")
    return AsyncAnthropicVertex(
        access_token=secret,
        region=options.region or "",
        project_id=options.project or "",
        base_url=f"{provider.base_url}/v1",
        http_client=http,
        timeout=http.timeout,
        max_retries=0,
    )


def gemini_provider(
    provider: Provider, key: Key | None, http: httpx2.AsyncClient
) -> "GoogleCloudProvider":
    from google.genai.types import HttpRetryOptions
    from google.oauth2.credentials import Credentials
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    if not key:
        _require(provider, "requests")
    return GoogleCloudProvider(
        credentials=Credentials(key.secret) if key else None,  # type: ignore[no-untyped-call]
        project=provider.options.project,
        location=provider.options.region,
        base_url=provider.base_url,
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )


def _require(provider: Provider, package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ModelError(
            f"{provider.label} needs more packages; install Perch again as "
            f"'perch-lsp[{provider.name}]'."
        )
