"""A mark is one hunk that Perch wrote, with its place in the text.

These classes are stored as JSON, so field names must not change and a new field needs a default.
"""

import uuid
from collections.abc import Callable

from attrs import Factory, define, evolve, frozen

Recode = Callable[[list[str]], list[str]]  # reads the same bytes in another encoding


def new_id() -> str:
    return uuid.uuid4().hex[:12]


@frozen
class Author:
    """Who made a change."""

    chat_id: str
    turn_id: str
    command: str | None = None  # if a command made it
    caution: str | None = None  # why it may not be Perch's after all
    is_private: bool = False  # the model may not read the file


@define
class Mark:
    """`old` became `new`, which is now at lines `start` to `end`."""

    id: str
    chat_id: str
    turn_id: str
    start: int
    size: int
    old: list[str]
    new: list[str]
    earlier: list[list[str]] = Factory(list)  # Perch's versions before `new`, for an undo
    reported: list[str] | None = None  # its lines when they were last checked for a correction
    command: str | None = None
    caution: str | None = None
    # What it was written over, if that had marks which must be reviewed apart from this one:
    # those of other turns, and those that need the user's decision.
    beneath: "Layer | None" = None
    is_private: bool = False

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def author(self) -> Author:
        return Author(self.chat_id, self.turn_id, self.command, self.caution, self.is_private)

    def recoded(self, recode: Recode) -> "Mark":
        beneath = self.beneath
        return evolve(
            self,
            old=recode(self.old),
            new=recode(self.new),
            earlier=list(map(recode, self.earlier)),
            reported=self.reported and recode(self.reported),
            beneath=beneath
            and Layer(recode(beneath.lines), [m.recoded(recode) for m in beneath.marks]),
        )

    @property
    def stack(self) -> "list[Mark]":
        """This mark, and all those beneath it."""
        lower = self.beneath.marks if self.beneath else []
        return [self, *(mark for one in lower for mark in one.stack)]


@define
class Layer:
    """Some lines, and the marks in them."""

    lines: list[str] = Factory(list)
    marks: list[Mark] = Factory(list)  # in line order

    def now(self, mark: Mark) -> list[str]:
        """Return the lines that are at the mark's position now."""
        return self.lines[mark.start : mark.end]


@define
class Aside:
    """A mark whose lines are gone, with their context. An undo or `stash pop` may restore them."""

    mark: Mark
    above: list[str]
    shown: list[str]  # the lines that must reappear between `above` and `below`
    below: list[str]
