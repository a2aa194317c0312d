"""Shows proposed changes in a permission prompt, and picks out the hunks that the user took."""

import collections
import itertools
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from perch_lsp.types.approvals import (
    Consent,
    FilePreview,
    HunkPreview,
    PermissionAnswer,
    Position,
    Range,
)
from perch_lsp.types.changes import Change, ChangeKind, Hunk
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.diff.words import word_diff
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import count, printable

_MAX_LISTED_FILES = 50
_DOES = {
    ChangeKind.EDIT: ("edits", "file"),
    ChangeKind.CREATE: ("creates", "file"),
    ChangeKind.MKDIR: ("makes", "folder"),
    ChangeKind.COPY: ("copies", "file"),
    ChangeKind.MOVE: ("moves", "file"),
    ChangeKind.DELETE: ("deletes", "file"),
}


def _hunks_by_id(changes: list[Change]) -> list[dict[str, Hunk]]:
    """Number each change's hunks. The numbers run on through all the files of a prompt."""
    numbers = itertools.count(1)
    return [{str(next(numbers)): hunk for hunk in change.hunks} for change in changes]


def _file_id(index: int) -> str:
    return f"file-{index + 1}"


def describe(changes: list[Change], roots: Roots) -> tuple[str, str]:
    """Return the title and the reason of a prompt for several calls' changes."""
    paths = {change.path for change in changes}
    title = f"Change {roots.show(changes[0].path) if len(paths) == 1 else f'{len(paths)} files'}"
    totals = collections.Counter[ChangeKind]()
    for change in changes:
        totals[change.kind] += len(change.members) or 1
    *rest, last = (
        f"{verb} {count(totals[kind], noun)}"
        for kind, (verb, noun) in _DOES.items()
        if totals[kind]
    )
    return title, f"It {', '.join(rest)} and {last}." if rest else f"It {last}."


def previews(changes: list[Change], roots: Roots, uri: Callable[[Path], str]) -> list[FilePreview]:
    return [
        FilePreview(
            uri=uri(change.path),
            path=roots.show(change.path),
            change=change.kind,
            destination=roots.show(change.destination) if change.destination else None,
            diff=_diff(change, roots),
            hunks=list(itertools.starmap(_hunk_preview, by_id.items())),
            file_id=None if by_id else _file_id(index),
        )
        for index, (change, by_id) in enumerate(zip(changes, _hunks_by_id(changes), strict=True))
    ]


def _diff(change: Change, roots: Roots) -> str:
    """Return a unified diff, or for a deleted folder a list of its files."""
    if change.kind is not ChangeKind.DELETE or change.members == [change.path]:
        return hunks.unified(change.text_before, change.hunks)
    rows = [f"-{roots.show(path)}" for path in change.members[:_MAX_LISTED_FILES]]
    if more := len(change.members) - len(rows):
        rows.append(f"-and {more:,} more")
    return "\n".join(rows)


def _hunk_preview(hunk_id: str, hunk: Hunk) -> HunkPreview:
    old, new = printable("".join(hunk.old)), printable("".join(hunk.new))
    where = Range(Position(hunk.start), Position(hunk.end))
    return HunkPreview(hunk_id, where, old, new, *word_diff(old, new))


def taken_changes(changes: list[Change], answer: PermissionAnswer) -> list[Change | None]:
    """Return each change with only the hunks that the user took, or None if they skipped it.

    An answer that names a hunk or a file which wasn't offered takes nothing.
    """
    offered = _hunks_by_id(changes)
    known = {key for by_id in offered for key in by_id}
    chosen = known if answer.hunk_ids is None else set(answer.hunk_ids)
    skipped = set(answer.skip_file_ids or ())
    files = {_file_id(index) for index, by_id in enumerate(offered) if not by_id}
    if answer.decision is Consent.REJECT or not (chosen <= known and skipped <= files):
        return [None] * len(changes)
    taken: list[Change | None] = []
    for index, (change, by_id) in enumerate(zip(changes, offered, strict=True)):
        kept = [hunk for key, hunk in by_id.items() if key in chosen]
        if kept == change.hunks:
            taken.append(None if _file_id(index) in skipped else change)
        elif kept:
            after = hunks.apply(change.text_before, kept)
            taken.append(evolve(change, hunks=kept, after=after))
        else:
            taken.append(None)
    return taken
