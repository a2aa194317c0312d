"""What a model can do, and what a job needs of one."""

import enum

from attrs import frozen

from perch_lsp.models.effort import Reasoning


class Job(enum.StrEnum):
    """What a model is used for. Roost may pick a different model for each."""

    MAIN = "main"
    REVIEW = "review"
    SUMMARY = "summary"
    LEARNING = "learning"


@frozen
class Needs:
    """What Roost must take into account when it picks a model."""

    job: Job = Job.MAIN
    tools: bool = True
    images: bool = False
    context_tokens: int = 0
    local_only: bool = False
    avoid: frozenset[str] = frozenset()  # models, or whole providers, that have just failed


@frozen
class Price:
    """Dollars for a million tokens."""

    input: float
    cached: float
    output: float
    is_listed: bool  # from genai-prices, so a more exact cost from the adapter wins


@frozen(kw_only=True)
class Capabilities:
    context_tokens: int | None = None
    max_output_tokens: int | None = None  # the default limit on a reply
    tools: bool = True
    images: bool = False
    patches: bool = False  # it was trained on apply_patch
    local: bool = False
    reasoning: Reasoning = None
    price: Price | None = None
    assumed_like: str | None = None  # the model whose size and price stand in for its own
    jobs: frozenset[Job] = frozenset()  # the jobs that Roost may give it
