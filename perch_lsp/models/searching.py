"""Searches the web through a model's provider, in a request that has none of the chat's history."""

import anyio

from perch_lsp.models.errors import ModelError
from perch_lsp.models.exchange import WebSearchAnswer
from perch_lsp.models.model import Model
from perch_lsp.settings import Api

_SECONDS = 120


def can_search(model: Model, wanted: bool | None) -> bool:
    """Return whether the provider can search. Gateways seldom can, so there it is opt-in."""
    provider = model.provider
    api_has_search = provider.api is not Api.OPENAI_CHAT or provider.name == "openrouter"
    return api_has_search and (provider.is_hosted if wanted is None else wanted)


async def search(model: Model, query: str) -> WebSearchAnswer:
    with anyio.move_on_after(_SECONDS):
        return await model.search(query)
    raise ModelError(f"The search of {model.name} gave no answer in {_SECONDS} s.")
