"""The client and the effort option that both of OpenAI's formats use."""

import httpx2
from openai import AsyncOpenAI

from perch_lsp.models.adapters.backend import PLACEHOLDER_KEY, Options, ThinkingRequest
from perch_lsp.models.adapters.clients import client_options
from perch_lsp.models.effort import OFF, ON
from perch_lsp.models.providers import Provider


def reasoning_effort(wanted: ThinkingRequest) -> Options:
    level = wanted.level
    return {"openai_reasoning_effort": {OFF: "none", ON: "medium"}.get(level, level)}


def openai_client(provider: Provider, http: httpx2.AsyncClient) -> AsyncOpenAI:
    return AsyncOpenAI(api_key=PLACEHOLDER_KEY, **client_options(provider.base_url, http))
