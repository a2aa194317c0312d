"""The settings of a model provider."""

import enum

from attrs import Factory, frozen


class Api(enum.StrEnum):
    OPENAI_CHAT = "openai-chat"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"


@frozen
class ProviderSettings:
    """A `[providers.NAME]` table. For a well-known provider, unset keys keep its defaults."""

    api: Api | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    images: bool | None = None  # whether its models take images
    max_output_tokens: int | None = None
    silence_timeout_s: float | None = None
    retries: int | None = None
    region: str | None = None  # Bedrock's or Vertex's
    project: str | None = None  # Vertex's


@frozen
class LocalSettings:
    """The `[local]` table: models on this machine."""

    servers: list[str] | None = None  # where to look for one; the usual ports if not set
    llama_server: str | None = None  # this and the rest are for the model that Perch runs
    context_tokens: int = 32_768
    arguments: list[str] = Factory(list)
