"""Shows a review's findings as diagnostics, and offers to fix or dismiss each."""

from collections.abc import Iterator

from attrs import evolve
from lsprotocol import types

from perch_lsp.server import protocol
from perch_lsp.server.actions.choice import FIX, Choice
from perch_lsp.server.actions.code import REVIEW_SOURCE, fix_with_perch
from perch_lsp.server.documents import OpenDocuments
from perch_lsp.server.positions import Positions
from perch_lsp.types.annotations import FileFindings, Finding, Severity
from perch_lsp.workspace.text import one_line

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
}


def diagnostic(finding: Finding, positions: Positions) -> types.Diagnostic:
    """Return a diagnostic that underlines the finding's line, without its indentation."""
    line = finding.line_text.rstrip()
    offsets = len(line) - len(line.lstrip()), len(line)
    ends = (evolve(positions.position(line, at), line=finding.line) for at in offsets)
    severity = _SEVERITIES[finding.severity]
    return types.Diagnostic(types.Range(*ends), finding.message, severity, source=REVIEW_SOURCE)


def in_file(
    file: FileFindings, span: types.Range, documents: OpenDocuments
) -> Iterator[types.CodeAction]:
    uri, buffer = documents.uri(file.path), documents.buffers.get(file.path)
    for finding in (one for one in file.findings if span.start.line <= one.line <= span.end.line):
        shown, subject = diagnostic(finding, documents.positions), one_line(finding.message)
        if finding.fix:
            document = types.OptionalVersionedTextDocumentIdentifier(
                uri, buffer.version if buffer else None
            )
            change = types.TextDocumentEdit(
                document, documents.positions.edits(file.text, finding.fix)
            )
            yield types.CodeAction(
                f"Perch: Apply the fix for: {subject}",
                kind=FIX,
                diagnostics=[shown],
                is_preferred=True,
                edit=types.WorkspaceEdit(document_changes=[change]),
            )
        else:
            yield fix_with_perch(uri, shown).action()
        argument = protocol.DismissArgument(finding.id)
        yield Choice(f"Perch: Dismiss: {subject}", protocol.DISMISS_COMMAND, argument).action()
