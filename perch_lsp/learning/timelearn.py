"""Seeing what an agent has learned, and undoing or approving it."""

import datetime
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from perch_lsp.errors import PerchError
from perch_lsp.learning.ledger import BY_HAND, FOUND, Ledger, Logged, new_pass_id
from perch_lsp.learning.lessons import MARKS, LessonChange, StoredLesson, added, removed
from perch_lsp.types import views
from perch_lsp.workspace.text import count, one_line

REFLECTION, CONSOLIDATION, _APPROVAL, _UNDO = "reflection", "consolidation", "approval", "undo"


def iso(moment: float) -> str:
    return datetime.datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def minute(date: str) -> str:
    return date[:16].replace("T", " ")


def _makers(journal: list[Logged]) -> dict[str, Logged]:
    """The change that each lesson came from. One that an undo brought back keeps its own."""
    ranked = sorted(journal, key=lambda one: not one.undone and one.made_in.kind != _UNDO)
    return {one.change.after.id: one for one in ranked if one.change.after}


async def entries(ledger: Ledger, uri: Callable[[Path], str]) -> list[views.Lesson]:
    """Newest first. A pass that dropped something has a row too, so that it can be undone."""
    (present, _), journal = await ledger.read(), await ledger.journal()
    makers, rows = _makers(journal), []
    for lesson in present:
        maker = makers.get(lesson.id)
        at = maker.made_in.at if maker else ledger.written_at(lesson)
        origin = maker.made_in.origin if maker else BY_HAND
        if maker and maker.change.quote:
            origin += f": “{one_line(maker.change.quote, 120)}”"
        row = views.Lesson(
            id=lesson.id,
            kind=lesson.kind,
            text=lesson.text,
            date=iso(at),
            origin=origin + (f"; only in {lesson.project}" if lesson.project else ""),
            status="waiting" if lesson.waiting else "active",
            uri=uri(ledger.shelf.path(lesson)),
            line=lesson.entry.line or 0,
        )
        rows.append(((at, maker.row if maker else lesson.entry.line or 0), row))
    passes: dict[str, list[Logged]] = {}
    for one in journal:
        if one.made_in.kind in (REFLECTION, CONSOLIDATION) and not (one.undone or one.change.after):
            passes.setdefault(one.made_in.id, []).append(one)
    rows += [((own[0].made_in.at, 0), _dropped(own)) for own in passes.values()]
    return [row for _, row in sorted(rows, key=lambda pair: pair[0], reverse=True)]


def _dropped(logged: list[Logged]) -> views.Lesson:
    made_in, gone = logged[0].made_in, removed([one.change for one in logged])
    reasons = "; ".join(dict.fromkeys(one.change.reason or "" for one in logged))
    return views.Lesson(
        id=made_in.id,
        kind="memory" if any(lesson.kind == "memory" for lesson in gone) else "skill",
        text=f"Dropped {count(len(gone), 'lesson')}: {one_line(reasons, 200)}",
        date=iso(made_in.at),
        origin=made_in.origin,
        status="active",
    )


def described(changes: list[LessonChange]) -> list[str]:
    rows = []
    for change in changes:
        if after := change.after:
            notes = f" (only in {Path(after.project).name})" if after.project else ""
            notes += " (waits for your approval)" * after.waiting
            rows.append(f"{MARKS[after.kind]} {one_line(after.text, 500)}{notes} [{after.id}]")
        for old in change.before:
            why = f" ({change.reason})" if change.reason else ""
            text = f"“{one_line(old.text, 500)}”{why}"
            rows.append(f"   in place of {text}" if after else f"{MARKS[old.kind]} Dropped {text}")
    return rows


async def undo(ledger: Ledger, given: str) -> str | None:
    """Of a lesson or a pass. None if the agent has neither with that id."""
    (lessons, _), journal = await ledger.read(), await ledger.journal()
    present, makers = {lesson.id: lesson for lesson in lessons}, _makers(journal)
    if given in present:
        maker = makers.get(given)
        if maker is None or maker.undone or maker.made_in.kind in (FOUND, _UNDO):
            return await _land_undo(ledger, given, [LessonChange([present[given]])], [])
        if maker.made_in.kind != CONSOLIDATION:
            return await _revert(ledger, given, [maker], present)
        given = maker.made_in.id  # its parts only make sense together
    whole = [one for one in journal if one.made_in.id == given and one.made_in.kind != FOUND]
    if not (whole or given in makers):
        return None
    if not (standing := [one for one in whole if not one.undone]):
        raise PerchError(f"{given} has been undone, edited or replaced already.")
    # A skill that has been approved since is undone as it is now.
    latest = [makers[s.id] if (s := one.change.after) and s.waiting else one for one in standing]
    return await _revert(ledger, given, latest, present)


async def _revert(
    ledger: Ledger, given: str, logged: list[Logged], present: dict[str, StoredLesson]
) -> str:
    changes = [one.change for one in logged]
    gone = [present[lesson.id] for lesson in added(changes) if lesson.id in present]
    back = [lesson for lesson in removed(changes) if lesson.id not in present]
    if not (gone or back):
        raise PerchError(f"Nothing of {given} is left to undo: it has been edited or replaced.")
    if path := ledger.shelf.is_in_the_way(back, gone):
        raise PerchError(f"{path} has changed since {given}. Undo that first, or move it aside.")
    inverse = [LessonChange([lesson]) for lesson in gone] + [
        LessonChange(after=lesson) for lesson in back
    ]
    return await _land_undo(ledger, given, inverse, [one.row for one in logged])


async def _land_undo(
    ledger: Ledger, given: str, changes: list[LessonChange], rows: list[int]
) -> str:
    pass_id = new_pass_id()
    await ledger.land(pass_id, _UNDO, f"an undo of {given}", changes, rows)
    said = [f"Removed {MARKS[one.kind]} {one_line(one.text, 200)}" for one in removed(changes)]
    said += [f"Restored {MARKS[one.kind]} {one_line(one.text, 200)}" for one in added(changes)]
    return "\n".join([*said, f"To take this back, undo {pass_id}."])


async def approve(ledger: Ledger, given: str) -> str | None:
    lessons, _ = await ledger.read()
    if not (named := [lesson for lesson in lessons if lesson.id == given]):
        return None
    if not (skill := named[-1]).waiting:
        raise PerchError(f"{given} is in use already, and needs no approval.")
    old = [o for o in lessons if (o.kind, o.place, o.waiting) == ("skill", skill.place, False)]
    maker = _makers(await ledger.journal()).get(given)
    changes = [
        LessonChange([skill], reason="approved"),
        LessonChange(old, evolve(skill, waiting=False)),
    ]
    origin = f"{maker.made_in.origin if maker else BY_HAND}, approved"
    await ledger.land(new_pass_id(), _APPROVAL, origin, changes)
    return f"Approved {MARKS['skill']} {one_line(skill.text, 200)}"
