"""Shows proposed changes in a permission prompt, and picks out the hunks that the user took."""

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
from perch_lsp.workspace.text import printable

_MAX_LISTED_FILES = 50


def _hunks_by_id(changes: list[Change]) -> list[dict[str, Hunk]]:
    """Number each change's hunks. The numbers run on through all the files of a prompt."""
    numbers = itertools.count(1)
    return [{str(next(numbers)): hunk for hunk in change.hunks} for change in changes]


def previews(changes: list[Change], roots: Roots, uri: Callable[[Path], str]) -> list[FilePreview]:
    return [
        FilePreview(
            uri=uri(change.path),
            path=roots.show(change.path),
            change=change.kind,
            destination=roots.show(change.destination) if change.destination else None,
            diff=_diff(change, roots),
            hunks=list(itertools.starmap(_hunk_preview, by_id.items())),
        )
        for change, by_id in zip(changes, _hunks_by_id(changes), strict=True)
    ]


def _diff(change: Change, roots: Roots) -> str:
    """Return a unified diff, or for a deleted folder a list of its files."""
    if change.kind is not ChangeKind.DELETE or change.members == [change.path]:
        return hunks.unified(change.before.text if change.before else "", change.hunks)
    rows = [f"-{roots.show(path)}" for path in change.members[:_MAX_LISTED_FILES]]
    if more := len(change.members) - len(rows):
        rows.append(f"-and {more:,} more")
    return "\n".join(rows)


def _hunk_preview(hunk_id: str, hunk: Hunk) -> HunkPreview:
    old, new = printable("".join(hunk.old)), printable("".join(hunk.new))
    where = Range(Position(hunk.start), Position(hunk.end))
    return HunkPreview(hunk_id, where, old, new, *word_diff(old, new))


def approved_changes(changes: list[Change], answer: PermissionAnswer) -> list[Change]:
    """Return the changes with only the hunks that the user took.

    An answer that names a hunk which wasn't offered approves nothing.
    """
    offered = _hunks_by_id(changes)
    known = {key for by_id in offered for key in by_id}
    chosen = known if answer.hunk_ids is None else set(answer.hunk_ids)
    if answer.decision is Consent.REJECT or not chosen <= known:
        return []
    approved = []
    for change, by_id in zip(changes, offered, strict=True):
        kept = [hunk for key, hunk in by_id.items() if key in chosen]
        if kept == change.hunks:
            approved.append(evolve(change, approved=True))
        elif kept:
            after = hunks.apply(change.before.text if change.before else "", kept)
            approved.append(evolve(change, hunks=kept, after=after, approved=True))
    return approved
