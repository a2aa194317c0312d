"""Lessons and changes to them. The journal stores these as JSON, so field names are fixed."""

import hashlib
from typing import Literal

from attrs import Factory, frozen

from perch_lsp.knowledge.memory_file import MemoryEntry

MARKS = {"memory": "📝", "skill": "🧠"}


@frozen
class StoredLesson:
    """A memory or a skill. A skill's `entry.text` is `name: description`, `source` its file."""

    agent: str
    kind: Literal["memory", "skill"]
    place: str  # a memory's file, or a skill's folder
    entry: MemoryEntry
    waiting: bool = False  # for the user's approval

    @property
    def id(self) -> str:
        """A hash of the content, so a lesson that the user edits gets a new id."""
        content = self.entry.source if self.kind == "skill" else self.entry.key
        digest = hashlib.sha256(ascii((self.agent, self.place, content)).encode()).hexdigest()
        return self.kind[0] + digest[:7]

    @property
    def text(self) -> str:
        return self.entry.statement

    @property
    def project(self) -> str | None:
        return self.entry.project


@frozen
class LessonChange:
    before: list[StoredLesson] = Factory(list)
    after: StoredLesson | None = None
    reason: str | None = None
    quote: str | None = None


def added(changes: list[LessonChange]) -> list[StoredLesson]:
    return [change.after for change in changes if change.after]


def removed(changes: list[LessonChange]) -> list[StoredLesson]:
    return [lesson for change in changes for lesson in change.before]
