"""Publishes a review's findings as diagnostics, and for a plain editor the pending hunks too."""

from attrs import Factory, define
from lsprotocol import types

from perch_lsp.server.actions.findings import diagnostic
from perch_lsp.server.connection import Connection
from perch_lsp.server.documents import OpenDocuments
from perch_lsp.server.plain.hints import hints
from perch_lsp.types.annotations import FileFindings
from perch_lsp.types.pending import PendingFile

_ByUri = dict[str, list[types.Diagnostic]]


@define
class Diagnostics:
    """Keeps both kinds, since each notification replaces all the diagnostics of its file."""

    _connection: Connection
    _documents: OpenDocuments
    _hunks: _ByUri = Factory(dict)
    _findings: _ByUri = Factory(dict)

    def show_hunks(self, file: PendingFile) -> None:
        self._hunks[file.uri] = hints(file)
        self._publish(file.uri, file.version)

    def show_findings(self, file: FileFindings) -> None:
        documents = self._documents
        uri, buffer = documents.uri(file.path), documents.buffers.get(file.path)
        self._findings[uri] = [diagnostic(one, documents.positions) for one in file.findings]
        self._publish(uri, buffer.version if buffer else None)

    def _publish(self, uri: str, version: int | None) -> None:
        found = [*self._findings.get(uri, []), *self._hunks.get(uri, [])]
        params = types.PublishDiagnosticsParams(uri, found, version)
        self._connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
