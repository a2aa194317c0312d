"""Documents, and what a tool call would do to them."""

import enum
from pathlib import Path

from attrs import Factory, frozen


@frozen
class Encoding:
    codec: str = "utf-8"
    bom: bytes = b""
    stray_bytes: bool = False  # UTF-8 with some invalid bytes, which are kept as lone surrogates

    @property
    def is_utf8(self) -> bool:
        return self.codec == "utf-8" and not self.stray_bytes


@frozen
class Document:
    """A file's current text, with its own line endings and without its BOM."""

    path: Path
    text: str
    encoding: Encoding = Encoding()
    in_editor: bool = False
    unsaved: bool = False
    unsafe: str | None = None  # why saving the editor's buffer would damage the file


class ChangeKind(enum.StrEnum):
    EDIT = "edit"
    CREATE = "create"
    MOVE = "move"
    COPY = "copy"
    DELETE = "delete"
    MKDIR = "mkdir"


@frozen
class Hunk:
    """Whole lines that replace whole lines."""

    start: int  # the index of the first old line
    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.old)


@frozen
class Change:
    kind: ChangeKind
    path: Path
    before: Document | None = None
    after: str = ""
    hunks: list[Hunk] = Factory(list)
    # The hunks are still wanted if the user changes other lines first. A rewrite's are not,
    # unless the user has seen them.
    mergeable: bool = False
    approved: bool = False  # the user saw it beforehand, so it needs no review
    destination: Path | None = None
    members: list[Path] = Factory(list)  # the files that a move, copy or delete takes along

    @property
    def written(self) -> list[Path]:
        """Every path that this creates, alters or removes."""
        sources = [self.path, *self.members]
        if self.destination is None:
            return sources
        targets = [self.destination / path.relative_to(self.path) for path in sources]
        return targets if self.kind is ChangeKind.COPY else sources + targets


class ToolKind(enum.StrEnum):
    """What a tool does, so that a front end can show a call without knowing the tool's name."""

    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    MOVE = "move"
    DELETE = "delete"
    SHELL = "shell"  # runs a shell command, and gives its output
    BACKGROUND = "background"  # starts a shell command that outlives the call
    CODE = "code"  # runs code in the sandbox
    FETCH = "fetch"
    OTHER = "other"


class RemoteKind(enum.StrEnum):
    FETCH = "fetch"
    SEARCH = "search"
    MCP = "mcp"
    MCP_LISTING = "mcp-listing"  # of tools, which Perch already holds


@frozen
class Remote:
    """What a call would ask of the web or of an MCP server."""

    kind: RemoteKind
    place: str = ""  # the host, the search service or the server
    request: str = ""  # all that would be sent, as the user is shown it
    names: tuple[str, ...] = ()  # by which rules know an MCP tool; its own comes first
    only_reads: bool = False  # so its server says, and the user trusts that
    leads_to: str | None = None  # the private address that a public name was seen to have


@frozen
class Intent:
    """What a tool call would touch. The gate decides on this alone."""

    path: Path | None = None  # what it reads, or is mainly about
    changes: list[Change] = Factory(list)
    spelled: Path | None = None  # that path before a link at its end was followed
    shows_text: bool = False  # of `path`, to the model
    command: str | None = None
    leaves_sandbox: bool = False
    code: str | None = None  # to run in the read-only sandbox
    remote: Remote | None = None
