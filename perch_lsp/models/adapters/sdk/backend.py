"""Defines `Backend`, which each wire format's module builds, and picks that module."""

import importlib
from collections.abc import Callable
from typing import Any

import httpx2
from attrs import Factory, frozen
from pydantic_ai.models import Model

from perch_lsp.models.adapters.adapter import Options, ThinkingRequest
from perch_lsp.models.providers import Key, Provider
from perch_lsp.settings import Api

# An SDK that is given no key takes one from the environment. `network` swaps in the real one.
PLACEHOLDER_KEY = "unset"

_MODULES = {
    Api.OPENAI_RESPONSES: "openai_responses",
    Api.ANTHROPIC: "anthropic",
    Api.GEMINI: "gemini",
}


@frozen
class Backend:
    """A pydantic-ai model, its fixed settings, and a function that gives its thinking options."""

    model: Model[Any]
    thinking: Callable[[ThinkingRequest], Options]
    settings: Options = Factory(dict)
    takes_cache_key: bool = False


def build_backend(
    provider: Provider, model_id: str, key: Key | None, http: httpx2.AsyncClient
) -> Backend:
    # Each SDK takes about a second to import, so import only the one in use.
    module = importlib.import_module(f"{__package__}.{_MODULES[provider.api]}")
    backend: Backend = module.build(provider, model_id, key, http)
    return backend
