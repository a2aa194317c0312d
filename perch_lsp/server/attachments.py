"""Turns the `context` of a request into attachments."""

from perch_lsp import wire
from perch_lsp.errors import UsageError
from perch_lsp.server import protocol
from perch_lsp.server.documents import real_path
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.types.debugging import TerminalRun
from perch_lsp.workspace.text import printable

_MAX_ATTACHMENTS = 100
_KNOWN_KINDS = ("file", "attachment", "selection", "diagnostic", "terminal")


def attachments(context: list[wire.Json] | None) -> list[Attachment]:
    """Convert the entries, and ignore those of an unknown kind."""
    known = [entry for entry in context or [] if entry.get("kind") in _KNOWN_KINDS]
    if len(known) > _MAX_ATTACHMENTS:
        raise UsageError(f"context may have at most {_MAX_ATTACHMENTS} entries")
    return [_attachment(wire.load(entry, protocol.ContextEntry)) for entry in known]


def _attachment(entry: protocol.ContextEntry) -> Attachment:
    if entry.kind == "terminal":
        run = TerminalRun(entry.command, entry.output, entry.exit_code)
        return Attachment(AttachmentKind.TERMINAL, run=run)
    path = real_path(entry.uri or "")
    if path is None:
        raise UsageError(f"a {entry.kind} in context needs the uri of a file")
    if entry.kind == "file":
        return Attachment(AttachmentKind.OPEN, path)
    if entry.kind == "attachment":
        return Attachment(AttachmentKind.ATTACHED, path)
    if entry.range is None or not 0 <= entry.range.start.line <= entry.range.end.line:
        raise UsageError(f"a {entry.kind} in context needs a range that doesn't run backwards")
    start, end = entry.range.start, entry.range.end
    # A range that stops at the start of a line doesn't include that line.
    lines = (start.line + 1, max(start.line + 1, end.line + bool(end.character)))
    if entry.kind == "selection":
        return Attachment(AttachmentKind.SELECTION, path, lines)
    source = f" ({entry.source})" if entry.source else ""
    message = printable(f"{entry.message or ''}{source}")
    return Attachment(AttachmentKind.DIAGNOSTIC, path, lines, message)
