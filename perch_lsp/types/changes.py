"""Documents, changes to them, and what a tool call intends to do."""

import enum
from pathlib import Path

from attrs import Factory, field, frozen


@frozen
class Encoding:
    codec: str = "utf-8"
    bom: bytes = b""
    stray_bytes: bool = False  # UTF-8 with some invalid bytes, which are kept as lone surrogates
    unknown: bool = False  # not UTF-8 and not declared, so `codec` only serves to keep the bytes
    # If the text is a notebook's cells: its JSON, and then any earlier versions of that.
    notebook: tuple[str, ...] = field(default=(), eq=bool, repr=False)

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
    """A replacement of whole lines by whole lines."""

    start: int  # the index of the first old line
    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.old)


@frozen
class Change:
    """One planned change to a file or a folder."""

    kind: ChangeKind
    path: Path
    before: Document | None = None
    after: str = ""
    hunks: list[Hunk] = Factory(list)
    # Whether the hunks may still be applied if the user edits other lines first. For a rewrite of
    # the whole file, that is only so once the user has seen them.
    mergeable: bool = False
    approved: bool = False  # the user saw it beforehand, so it needs no review
    destination: Path | None = None
    members: list[Path] = Factory(list)  # the files that a move, copy or delete affects

    @property
    def text_before(self) -> str:
        return self.before.text if self.before else ""

    @property
    def is_folder(self) -> bool:
        return self.members not in ([], [self.path])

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
    MCP_LISTING = "mcp-listing"  # lists a server's tools, from Perch's own copy
    DEBUG_EVALUATE = "debug-evaluate"
    DEBUG_STEP = "debug-step"
    DEBUG_BREAKPOINT = "debug-breakpoint"


@frozen
class Remote:
    """The request that a tool call would send to the web, an MCP server or the debugger."""

    kind: RemoteKind
    place: str = ""  # the host, the search service or the server
    request: str = ""  # everything that would be sent, as shown to the user
    names: tuple[str, ...] = ()  # an MCP tool's names in rules, its own first
    only_reads: bool = False  # its server says so, and the user trusts that server
    private_address: str | None = None  # the private address that a public host name resolved to
    is_own_server: bool = False  # one that the chat runs in its sandbox, with no network
    arguments: str = "{}"  # an MCP call's, as JSON


@frozen
class Typed:
    """Input for the terminal of a background task."""

    text: str
    into: str  # the task's command
    is_contained: bool  # the task is in the usual sandbox


@frozen
class Intent:
    """What a tool call would touch. The gate decides on this alone."""

    path: Path | None = None  # what it reads, or is mainly about
    changes: list[Change] = Factory(list)
    unresolved_path: Path | None = None  # `path` before a symlink at its end was resolved
    shows_text: bool = False  # whether the model is given the text of `path`
    command: str | None = None
    folder: Path | None = None  # where the command starts, if not in the first root
    leaves_sandbox: bool = False
    typed: Typed | None = None
    code: str | None = None  # to run in the read-only sandbox
    remote: Remote | None = None
    subject: tuple[str, ...] = ()  # the names of the subagent or the skill that it starts
    warning: str | None = None  # what `assess` found that the tool's result should say
