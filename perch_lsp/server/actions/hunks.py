"""The code actions and code lenses that accept and reject pending changes."""

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from perch_lsp.review.review import Review
from perch_lsp.server import protocol
from perch_lsp.server.actions.choice import Choice
from perch_lsp.types.changes import ChangeKind
from perch_lsp.types.pending import OnConflict, PendingFile, PendingHunk
from perch_lsp.workspace.text import one_line

_MAX_OFFERED = 10  # hunks in a selection, or files; past that, a menu is no help
_OPERATIONS = {
    ChangeKind.MOVE: "move to",
    ChangeKind.DELETE: "deletion of",
    ChangeKind.EDIT: "change to",
}


def _accept_and_reject(
    what: str, uri: str | None = None, hunk_id: str | None = None
) -> Iterator[Choice]:
    argument = protocol.AcceptParams(uri, hunk_id=hunk_id)
    yield Choice(f"Perch: Accept {what}", protocol.ACCEPT_COMMAND, argument)
    yield Choice(f"Perch: Reject {what}", protocol.REJECT_COMMAND, argument)


def _decisions(what: str, file: PendingFile, hunk: PendingHunk) -> Iterator[Choice]:
    """Offer to accept or reject a hunk, and each way to reject one that needs a decision."""
    accept, reject = _accept_and_reject(what, file.uri, hunk.hunk_id)
    yield accept
    ways = {", though it may not be Perch's": OnConflict.DISCARD} if hunk.caution else {}
    if hunk.conflicts:
        ways = {
            " and my changes in it": OnConflict.DISCARD,
            ", but keep my lines": OnConflict.MERGE,
        }
    for words, way in ways.items():
        argument = protocol.RejectParams(file.uri, hunk_id=hunk.hunk_id, on_conflict=way)
        yield Choice(f"Perch: Reject {what}{words}", protocol.REJECT_COMMAND, argument)
    if not ways:
        yield reject


def undo(review: Review) -> Iterator[Choice]:
    for reject_id in review.undoable[-1:]:
        argument = protocol.UndoParams(reject_id)
        yield Choice("Perch: Undo the last reject", protocol.UNDO_REJECT_COMMAND, argument)


def _operation(file: PendingFile, hunk: PendingHunk | None = None) -> str:
    if hunk and hunk.cell is not None:
        return f"the change in cell {hunk.cell + 1}"
    return f"the {_OPERATIONS.get(file.change, 'creation of')} {one_line(file.path)}"


def _touches(hunk: PendingHunk, span: types.Range) -> bool:
    first, after = hunk.range.start.line, hunk.range.end.line + bool(hunk.range.end.character)
    if first == after:  # removed lines lie between two others, and at the end have only one
        first, after = first - 1, after + 1
    last = max(span.start.line, span.end.line - (span.end.character == 0))
    return first <= last and span.start.line < after


def in_file(review: Review, path: Path, span: types.Range) -> Iterator[Choice]:
    own = review.current(path)
    for file in own:
        placed = [hunk for hunk in file.hunks if not hunk.whole]
        here = [hunk for hunk in placed if _touches(hunk, span)]
        for hunk in here[:_MAX_OFFERED]:
            line = hunk.range.start.line + 1
            what = "this hunk" if len(here) == 1 else f"the hunk at line {line}"
            yield from _decisions(what, file, hunk)
        if placed:
            yield from _accept_and_reject("all changes in this file", file.uri)
    # A folder that was moved or copied has no buffer, so offer it in the files inside it.
    files = own + [file for folder in path.parents for file in review.current(folder)]
    for file in files:
        for hunk in (hunk for hunk in file.hunks if hunk.whole):
            yield from _decisions(_operation(file, hunk), file, hunk)
    if files and review.has_pending_besides(path):
        yield from _accept_and_reject("all changes in all files")


def by_file(review: Review) -> Iterator[Choice]:
    """Offer each file's changes in the chat document, the only place to reach a deleted file."""
    files = review.current()
    if len(files) > 1:
        yield from _accept_and_reject("all changes in all files")
    # Those without a buffer of their own come first.
    for file in sorted(files, key=lambda file: not file.hunks[0].whole)[:_MAX_OFFERED]:
        is_whole = all(hunk.whole for hunk in file.hunks)
        what = _operation(file) if is_whole else f"the changes in {one_line(file.path)}"
        yield from _accept_and_reject(what, file.uri)


def lenses(review: Review, path: Path) -> Iterator[types.CodeLens]:
    for file in review.current(path):
        for hunk in file.hunks:
            at = types.Position(0 if hunk.whole else hunk.range.start.line, 0)
            what = f" {_operation(file, hunk)}" if hunk.whole else ""
            argument = protocol.AcceptParams(file.uri, hunk_id=hunk.hunk_id)
            for choice in (
                Choice(f"Accept{what}", protocol.ACCEPT_COMMAND, argument),
                Choice(f"Reject{what}", protocol.REJECT_COMMAND, argument),
            ):
                yield types.CodeLens(types.Range(at, at), choice.command())
