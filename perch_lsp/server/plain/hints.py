"""Shows pending hunks as hint diagnostics, which every editor can mark, list and jump to."""

from lsprotocol import types

from perch_lsp.server.actions.code import HINT_SOURCE
from perch_lsp.server.plain.page import excerpt
from perch_lsp.types.changes import ChangeKind
from perch_lsp.types.pending import PendingFile, PendingHunk
from perch_lsp.workspace.text import count, split_lines, view

_OLD_LINES = 12


def hints(file: PendingFile) -> types.PublishDiagnosticsParams:
    found = [
        types.Diagnostic(
            _range(hunk), _message(file, hunk), types.DiagnosticSeverity.Hint, source=HINT_SOURCE
        )
        for hunk in file.hunks
    ]
    return types.PublishDiagnosticsParams(file.uri, found, file.version)


def _range(hunk: PendingHunk) -> types.Range:
    ends = (hunk.range.start, hunk.range.end)
    return types.Range(*(types.Position(end.line, end.character) for end in ends))


def _message(file: PendingFile, hunk: PendingHunk) -> str:
    if hunk.whole:
        if file.change is ChangeKind.MOVE:
            return f"Perch moved this here from {file.source}."
        return f"Perch {'deleted' if file.change is ChangeKind.DELETE else 'created'} {file.path}."
    since = " (you have edited it since)" if hunk.rewritten else ""
    if not hunk.old_text:
        return f"Perch added {count(len(split_lines(hunk.new_text)), 'line')}{since}."
    old = excerpt(view(hunk.old_text), _OLD_LINES)
    old = f"\n{old}" if "\n" in old else f" {old.strip() or 'an empty line'}"
    return f"Perch {'replaced' if hunk.new_text else 'removed'}{since}:{old}"
