"""List prices and context sizes, from the offline table in genai-prices. Call it in a thread."""

import datetime
import functools
from typing import Any

from perch_lsp.lazy_imports import IMPORT_LOCK
from perch_lsp.models.catalog import Facts

_LISTED_AS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "openrouter": "openrouter",
    "deepseek": "deepseek",
    "moonshot": "moonshotai",
    "zai": "zai",
    "xai": "x-ai",
    "mistral": "mistral",
    "groq": "groq",
    "azure": "azure",
    "bedrock": "aws",
    "vertex": "google",
}


@functools.cache
def listed(provider: str, model_id: str) -> Facts:
    """Look up a model's list price and context size: under its provider, then by name alone."""
    with IMPORT_LOCK:
        from genai_prices.data_snapshot import get_snapshot

        table = get_snapshot()
    for vendor in dict.fromkeys([_LISTED_AS.get(provider), None]):
        try:
            _, model = table.find_provider_model(model_id, None, vendor, None)
        except LookupError:
            continue
        prices = model.get_prices(datetime.datetime.now(datetime.UTC))
        return Facts(
            context_tokens=model.context_window,
            input_price=_dollars(prices.input_mtok),
            cached_price=_dollars(prices.cache_read_mtok),
            output_price=_dollars(prices.output_mtok),
        )
    return Facts()


def _dollars(price: Any) -> float | None:
    """Convert a price to a float. For a price tiered by prompt length, take the first tier."""
    return None if price is None else float(getattr(price, "base", price))
