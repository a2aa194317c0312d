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

    @property
    def label(self) -> str:
        return self.capitalize()


class Permissions(_Graded):
    PLAN = "plan"
    DEFAULT = "default"
    AUTO_REVIEW = "auto-review"
    TAKE_THE_WHEEL = "take-the-wheel"

    @property
    def label(self) -> str:
        """The name that every front end shows. The value is what the user types."""
        return _PERMISSION_LABELS[self]


_PERMISSION_LABELS = {
    Permissions.PLAN: "Read only",
    Permissions.DEFAULT: "Ask first",
    Permissions.AUTO_REVIEW: "Auto Review",
    Permissions.TAKE_THE_WHEEL: "Take the Wheel",
}
PERMISSION_VALUES = ", ".join(f"{one} ({one.label})" for one in Permissions)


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
        facts = {
            "Mode": self.mode.label,
            "Permissions": self.permissions.label,
            "Edits": "Applied without asking" if unasked else None,
            "Model": self.model,
            "Effort": self.effort.capitalize(),
            "Flock": "On" if self.flock else None,
            "Agent": self.agent if self.agent != DEFAULT_AGENT else None,
            "Subagent model": self.subagent_model,
        }
        return " · ".join(f"{name}: {value}" for name, value in facts.items() if value)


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
