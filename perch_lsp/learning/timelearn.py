"""Lists what an agent has learned, and undoes or approves it."""

import datetime
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from perch_lsp.errors import PerchError
from perch_lsp.learning.ledger import BY_HAND, FOUND, Ledger, Logged
from perch_lsp.learning.lessons import MARKS, LessonChange, StoredLesson, added, removed
from perch_lsp.types import views
from perch_lsp.workspace.text import count, one_line

REFLECTION, CONSOLIDATION, _APPROVAL, _UNDO = "reflection", "consolidation", "approval", "undo"


def iso(moment: float) -> str:
    return datetime.datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def minute(date: str) -> str:
    return date[:16].replace("T", " ")


def _creators(journal: list[Logged]) -> dict[str, Logged]:
    """Map each lesson's id to the change that created it. An undo that restored it ranks lower."""
    ranked = sorted(journal, key=lambda one: not one.undone and one.made_in.kind != _UNDO)
    return {one.change.after.id: one for one in ranked if one.change.after}


async def entries(ledger: Ledger, uri: Callable[[Path], str]) -> list[views.Lesson]:
    """List the lessons, newest first. A pass that dropped some gets a row too, to undo it by."""
    (present, _), journal = await ledger.read(), await ledger.journal()
    creators, rows = _creators(journal), []
    for lesson in present:
        creator = creators.get(lesson.id)
        at = creator.made_in.at if creator else ledger.written_at(lesson)
        origin = creator.made_in.origin if creator else BY_HAND
        if creator and creator.change.quote:
            origin += f": “{one_line(creator.change.quote, 120)}”"
        row = views.Lesson(
            id=lesson.id,
            kind=lesson.kind,
            text=lesson.text,
            date=iso(at),
            origin=origin + (f"; only in {lesson.project}" if lesson.project else ""),
            status="waiting" if lesson.waiting else "active",
            uri=uri(ledger.files.path(lesson)),
            line=lesson.entry.line or 0,
        )
        rows.append(((at, creator.row if creator else lesson.entry.line or 0), row))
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
    """Describe changes for the user, in one line for each lesson."""
    rows = []
    for change in changes:
        if after := change.after:
            notes = f" (only in {Path(after.project).name})" if after.project else ""
            notes += " (waits for your approval)" if after.waiting else ""
            rows.append(f"{MARKS[after.kind]} {one_line(after.text, 500)}{notes} [{after.id}]")
        for old in change.before:
            why = f" ({change.reason})" if change.reason else ""
            text = f"“{one_line(old.text, 500)}”{why}"
            rows.append(f"   in place of {text}" if after else f"{MARKS[old.kind]} Dropped {text}")
    return rows


async def undo(ledger: Ledger, given: str) -> str | None:
    """Undo a lesson or a pass, and return a message. None if the agent has no such id."""
    (lessons, _), journal = await ledger.read(), await ledger.journal()
    present, creators = {lesson.id: lesson for lesson in lessons}, _creators(journal)
    if given in present:
        creator = creators.get(given)
        if creator is None or creator.undone or creator.made_in.kind in (FOUND, _UNDO):
            return await _apply_undo(ledger, given, [LessonChange([present[given]])], [])
        if creator.made_in.kind != CONSOLIDATION:
            return await _revert(ledger, given, [creator], present)
        given = creator.made_in.id  # a consolidation is undone as a whole
    whole = [one for one in journal if one.made_in.id == given and one.made_in.kind != FOUND]
    if not (whole or given in creators):
        return None
    if not (active := [one for one in whole if not one.undone]):
        raise PerchError(f"{given} has been undone, edited or replaced already.")
    # For a skill that has since been approved, undo the approved version.
    latest = [creators[s.id] if (s := one.change.after) and s.waiting else one for one in active]
    return await _revert(ledger, given, latest, present)


async def _revert(
    ledger: Ledger, given: str, logged: list[Logged], present: dict[str, StoredLesson]
) -> str:
    changes = [one.change for one in logged]
    gone = [present[lesson.id] for lesson in added(changes) if lesson.id in present]
    back = [lesson for lesson in removed(changes) if lesson.id not in present]
    if not (gone or back):
        raise PerchError(f"Nothing of {given} is left to undo: it has been edited or replaced.")
    if path := ledger.files.is_in_the_way(back, gone):
        raise PerchError(f"{path} has changed since {given}. Undo that first, or move it aside.")
    inverse = [LessonChange([one]) for one in gone] + [LessonChange(after=one) for one in back]
    return await _apply_undo(ledger, given, inverse, [one.row for one in logged])


async def _apply_undo(
    ledger: Ledger, given: str, changes: list[LessonChange], rows: list[int]
) -> str:
    pass_id = await ledger.apply(_UNDO, f"an undo of {given}", changes, rows)
    lines = [f"Removed {MARKS[one.kind]} {one_line(one.text, 200)}" for one in removed(changes)]
    lines += [f"Restored {MARKS[one.kind]} {one_line(one.text, 200)}" for one in added(changes)]
    how = f"run `perch-lsp learn undo {pass_id}`, or send /learn undo {pass_id}"
    return "\n".join([*lines, f"To take this back, {how}."])


async def approve(ledger: Ledger, given: str) -> str | None:
    """Put a waiting skill to use, and return a message. None if the agent has no such id."""
    lessons, _ = await ledger.read()
    if not (named := [lesson for lesson in lessons if lesson.id == given]):
        return None
    if not (skill := named[-1]).waiting:
        raise PerchError(f"{given} is in use already, and needs no approval.")
    old = [o for o in lessons if (o.kind, o.place, o.waiting) == ("skill", skill.place, False)]
    creator = _creators(await ledger.journal()).get(given)
    approved = evolve(skill, waiting=False)
    changes = [LessonChange([skill], reason="approved"), LessonChange(old, approved)]
    origin = f"{creator.made_in.origin if creator else BY_HAND}, approved"
    await ledger.apply(_APPROVAL, origin, changes)
    return f"Approved {MARKS['skill']} {one_line(skill.text, 200)}"
