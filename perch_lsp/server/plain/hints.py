"""Shows pending hunks as hint diagnostics, which every editor can mark, list and jump to."""

from lsprotocol import types

from perch_lsp.server.actions.code import HINT_SOURCE
from perch_lsp.server.plain.page import excerpt
from perch_lsp.server.positions import lsp_range
from perch_lsp.types.changes import ChangeKind
from perch_lsp.types.pending import PendingFile, PendingHunk
from perch_lsp.workspace.text import count, split_lines, view

_OLD_LINES = 12


def hints(file: PendingFile) -> list[types.Diagnostic]:
    severity = types.DiagnosticSeverity.Hint
    return [
        types.Diagnostic(lsp_range(hunk.range), _message(file, hunk), severity, source=HINT_SOURCE)
        for hunk in file.hunks
    ]


def _message(file: PendingFile, hunk: PendingHunk) -> str:
    return "\n".join(filter(None, [_what(file, hunk), hunk.caution]))


def _what(file: PendingFile, hunk: PendingHunk) -> str:
    if hunk.cell is not None:
        return f"Perch changed cell {hunk.cell + 1}. /changes show has both sides."
    if hunk.whole:
        if file.change is ChangeKind.EDIT:
            return f"Perch changed {file.path}. {file.note or ''}".strip()
        if file.change is ChangeKind.MOVE:
            return f"Perch moved this here from {file.source}."
        return f"Perch {'deleted' if file.change is ChangeKind.DELETE else 'created'} {file.path}."
    since = " (you have edited it since)" if hunk.rewritten else ""
    if not hunk.old_text:
        return f"Perch added {count(len(split_lines(hunk.new_text)), 'line')}{since}."
    old = excerpt(view(hunk.old_text), _OLD_LINES)
    old = f"\n{old}" if "\n" in old else f" {old.strip() or 'an empty line'}"
    return f"Perch {'replaced' if hunk.new_text else 'removed'}{since}:{old}"
