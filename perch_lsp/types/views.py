"""Data for the model picker and the Learning and Traces views, as in docs/protocol.md."""

from typing import Literal

from attrs import frozen


@frozen(kw_only=True)
class ModelChoice:
    name: str
    detail: str


@frozen(kw_only=True)
class ModelMenu:
    models: list[ModelChoice]
    efforts: list[str]
    current: str | None = None
    effort: str | None = None
    subagent_model: str | None = None  # a model's name, `roost`, or `inherit` for the chat's


@frozen(kw_only=True)
class Lesson:
    id: str
    kind: Literal["memory", "skill"]
    text: str
    date: str
    origin: str
    status: Literal["active", "waiting"]
    uri: str | None = None
    line: int | None = None


@frozen(kw_only=True)
class TimeLearn:
    agent: str
    agents: list[str]
    entries: list[Lesson]
    nightly: str | None = None


@frozen(kw_only=True)
class JobRow:
    kind: str
    agent: str
    schedule: str
    next_at: str
    last_at: str | None = None
    outcome: str | None = None


@frozen(kw_only=True)
class TraceRow:
    id: str
    kind: Literal["turn", "subagent", "review", "reflection", "consolidation", "sandbox"]
    date: str
    title: str
    cost_usd: float | None = None


@frozen(kw_only=True)
class ReplayStep:
    kind: str
    title: str
    text: str
    seconds: float
    cost_usd: float | None = None
