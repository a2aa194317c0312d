"""Roost's choice among the available models. It makes no request to any of them."""

import math
from collections.abc import Collection, Sequence

from perch_lsp.models.capabilities import Job, Needs
from perch_lsp.models.model import Model

_INPUT_SHARE = 0.9  # how much of a side job's tokens is input


def choose(
    models: Sequence[Model], needs: Needs, cooling_down: Collection[str] = ()
) -> Model | None:
    """Pick from `models`, which are in order of preference. Those `cooling_down` come last."""
    usable = [model for model in models if _may_take(model, needs)]
    if needs.avoid:
        # Waiting for an outage to end is better than squeezing the chat into a lesser model.
        usable = [model for model in usable if not any(_shortfalls(model, needs))]

    def rank(model: Model) -> tuple[object, ...]:
        able = (*_shortfalls(model, needs), model.is_among(cooling_down))
        # A small local model is free, but can't be trusted to judge what is safe to run.
        return able if needs.job is Job.MAIN else (*able, model.capabilities.local, _cost(model))

    return min(usable, key=rank, default=None)


def _may_take(model: Model, needs: Needs) -> bool:
    capabilities = model.capabilities
    allowed = capabilities.local or not needs.local_only
    return needs.job in capabilities.jobs and allowed and not model.is_among(needs.avoid)


def _shortfalls(model: Model, needs: Needs) -> tuple[bool, bool, bool]:
    capabilities = model.capabilities
    return (
        needs.tools and not capabilities.tools,
        needs.context_tokens > (capabilities.context_tokens or math.inf),
        needs.images and not capabilities.images,
    )


def _cost(model: Model) -> float:
    price = model.capabilities.price
    return price.input * _INPUT_SHARE + price.output * (1 - _INPUT_SHARE) if price else math.inf
