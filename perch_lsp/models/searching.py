"""A web search by a model's own provider, as a request apart from any chat's history."""

import anyio

from perch_lsp.models.errors import ModelError
from perch_lsp.models.exchange import WebSearchAnswer
from perch_lsp.models.model import Model
from perch_lsp.settings import Api

_SECONDS = 120


def can_search(model: Model, wanted: bool | None) -> bool:
    """A gateway speaks a vendor's format, but seldom has its search: the user must say so."""
    provider = model.provider
    has_a_way = provider.api is not Api.OPENAI_CHAT or provider.name == "openrouter"
    return has_a_way and (provider.is_hosted if wanted is None else wanted)


async def search(model: Model, query: str) -> WebSearchAnswer:
    with anyio.move_on_after(_SECONDS):
        return await model.search(query)
    raise ModelError(f"The search of {model.name} gave no answer in {_SECONDS} s.")
