"""A chat's modes and settings, which decide what it may do and what runs without asking."""

import enum
from typing import Self

from attrs import frozen

DEFAULT_AGENT = "assistant"
DEFAULT_EFFORT = "high"
FLOCK = "flock"  # offered as the highest effort, but stored as a separate switch


class _Graded(enum.StrEnum):
    """An enum whose members are in order from the strictest to the loosest."""

    def stricter_than(self, other: Self) -> bool:
        order = list(type(self))
        return order.index(self) < order.index(other)


class ChatMode(_Graded):
    ASK = "ask"
    PLAN = "plan"
    AGENTS = "agents"


class Permissions(_Graded):
    PLAN = "plan"
    DEFAULT = "default"
    AUTO_REVIEW = "auto-review"
    TAKE_THE_WHEEL = "take-the-wheel"


class Risk(enum.StrEnum):
    READ = "read"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Risk).index(self)


@frozen
class ChatSettings:
    mode: ChatMode
    permissions: Permissions
    auto_edits: bool  # under `default` permissions, apply edits without asking, but not commands
    model: str
    effort: str = DEFAULT_EFFORT  # off, low, medium, high, or a model's own level
    flock: bool = False
    agent: str = DEFAULT_AGENT
    subagent_model: str | None = None  # if it is chosen, and not left to the settings files

    def stricter_than(self, other: "ChatSettings") -> bool:
        stricter_mode = self.mode.stricter_than(other.mode)
        return stricter_mode or self.permissions.stricter_than(other.permissions)

    def describe(self) -> str:
        unasked = self.auto_edits and self.permissions is Permissions.DEFAULT
        edits = ", with edits applied unasked" if unasked else ""
        effort = f"{self.effort}, with Flock" if self.flock else self.effort
        agent = f"; agent {self.agent}" if self.agent != DEFAULT_AGENT else ""
        subagents = f"; subagents' model {self.subagent_model}" if self.subagent_model else ""
        return (
            f"Mode {self.mode}; permissions {self.permissions}{edits}; "
            f"model {self.model}; effort {effort}{agent}{subagents}."
        )


@frozen
class Choices:
    """A change to a chat's settings; None leaves one as it is."""

    mode: ChatMode | None = None
    permissions: Permissions | None = None
    auto_edits: bool | None = None
    model: str | None = None
    effort: str | None = None
    flock: bool | None = None
    agent: str | None = None
    subagent_model: str | None = None

    def __attrs_post_init__(self) -> None:
        effort = self.effort and self.effort.lower()
        object.__setattr__(self, "effort", None if effort == FLOCK else effort)
        if effort == FLOCK:
            object.__setattr__(self, "flock", True)
