"""The text and files that come from the web or an MCP server."""

from attrs import Factory, frozen

from perch_lsp.workspace.text import one_line


@frozen
class Blob:
    media_type: str  # as the sender gave it
    data: bytes


@frozen
class Content:
    text: str
    blobs: list[Blob] = Factory(list)
    failed: bool = False
    moved_to: str | None = None  # an address on another site, which was not fetched


def short_line(text: str, width: int) -> str:
    """Return the start of a server's text, as one line that is safe to show."""
    return escape_unprintable(one_line(text, width))


def escape_unprintable(line: str) -> str:
    """Escape line breaks, control and bidirectional characters, which could hide text."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
