"""Puts lessons, and what a reflection has learned, into words."""

from perch_lsp.learning.learner import LearningOutcome, cost
from perch_lsp.learning.lessons import MARKS, added
from perch_lsp.learning.timelearn import described, minute
from perch_lsp.types import views
from perch_lsp.types.items import Action, NoticeItem


def list_lessons(entries: list[views.Lesson]) -> str:
    rows = []
    for one in entries:
        waits = " (waits for your approval)" if one.status == "waiting" else ""
        rows += [
            f"{MARKS[one.kind]} {one.text}{waits}",
            f"   {one.id}  {minute(one.date)}  {one.origin}",
        ]
    return "\n".join(rows)


def announcement(outcome: LearningOutcome, *, in_another_chat: bool) -> NoticeItem:
    if outcome.usage is None:
        return NoticeItem(text="There is nothing new to learn from in this chat.")
    if not outcome.passes:
        return NoticeItem(text=f"Nothing here was worth keeping ({cost(outcome.usage)}).")
    waiting = [skill for skill in added(outcome.changes) if skill.waiting]
    actions = [Action(f"Approve {one.place}", f"/learn approve {one.id}") for one in waiting]
    actions.append(Action("Undo", f"/learn undo {' '.join(reversed(outcome.passes))}"))
    lead = "Learned from an earlier chat" if in_another_chat else "Learned"
    rows = [f"{lead} ({cost(outcome.usage)}):", *described(outcome.changes)]
    return NoticeItem(text="\n".join(rows), actions=actions)
