"""The settings of a named agent, and how lists of users such as `trainers` are read."""

from attrs import frozen

EVERYONE = "*"


@frozen
class AgentSettings:
    instructions: str | None = None
    model: str | None = None
    trainers: list[str] | None = None


def admits(people: list[str] | None, user: str) -> bool:
    """Return whether the list includes `user`. None and `["*"]` mean everyone, `[]` nobody."""
    return people is None or EVERYONE in people or user in people


def narrowed(people: list[str] | None, limit: list[str] | None) -> list[str] | None:
    """Return the list of users whom both lists admit."""
    if people is None or EVERYONE in people:
        return people if limit is None else limit
    return [user for user in people if admits(limit, user)]
