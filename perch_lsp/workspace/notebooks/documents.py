"""Converts documents between a notebook's JSON and its cells."""

from attrs import evolve

from perch_lsp.types.changes import Document
from perch_lsp.workspace.notebooks import cells, nbformat


def as_cells(document: Document) -> Document:
    """Return a notebook with its cells as its text, and any other document as it is."""
    if document.encoding.notebook or not cells.is_notebook(document.path.name):
        return document
    if (text := nbformat.to_text(document.text)) is None:
        return document
    return evolve(
        document, text=text, encoding=evolve(document.encoding, notebook=(document.text,))
    )


def as_json(document: Document) -> Document:
    stored = nbformat.to_json(document.text, document.encoding.notebook)
    return evolve(document, text=stored, encoding=evolve(document.encoding, notebook=()))
