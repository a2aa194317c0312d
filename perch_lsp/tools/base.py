"""A tool is an attrs class: its fields are its arguments, and the model reads its docstring."""

import abc
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

import attrs
from attrs import Factory, frozen

from perch_lsp.connectors.elicitation import User
from perch_lsp.connectors.servers import McpServers
from perch_lsp.execution.output import Output
from perch_lsp.execution.processes import ProcessExit
from perch_lsp.execution.tasks import Task, Tasks
from perch_lsp.execution.terminal import Terminal
from perch_lsp.models import Model
from perch_lsp.settings import Settings
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.approvals import Plan
from perch_lsp.types.changes import Change, Intent, ToolKind
from perch_lsp.types.frontend import Applied
from perch_lsp.types.items import Todo
from perch_lsp.types.messages import Image, Usage
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.roots import Roots


def argument(description: str, default: Any = attrs.NOTHING, **schema: Any) -> Any:
    """Declare an argument. `schema` adds JSON Schema keywords, of which `minimum` is enforced."""
    return attrs.field(default=default, metadata={"description": description, **schema})


def template(text: str) -> Any:
    """Declare a title that quotes the tool's arguments, as in `template("Edit {path}")`."""
    return property(lambda tool: text.format_map(attrs.asdict(tool, recurse=False)))


@frozen
class Result:
    text: str  # for the model
    failed: bool = False
    rejected: bool = False  # by the user or the reviewer, so the reply's later calls are skipped
    unanswered: bool = False  # it counts as rejected, since nobody could answer its prompt
    steered: bool = False  # it counts as rejected, since a new message from the user came first
    ends_turn: bool = False  # the user said no, and didn't say what to do instead
    images: list[Image] = Factory(list)
    shown: str | None = None  # for the card, where `text` would be no use to the user
    diff: str | None = None
    remark: str | None = None
    follow_up: "Tool | None" = None  # the rest of the call, which passes the gate again


class UserPrompts(User, Protocol):
    """How a tool asks the user, and shows its todos."""

    async def propose(self, plan: Plan) -> Result: ...

    async def question(self, question: str, options: list[str]) -> Result: ...

    def show_todos(self, todos: list[Todo]) -> None: ...

    async def wait_for_message(self) -> None:
        """Wait until the user has written something that the model hasn't read."""


@frozen
class Worker:
    name: str
    role: str
    goal: str = argument("All it must know: it sees none of this chat.")
    files: list[str] = argument("The files and folders that it may change.", Factory(list))
    phase: int = argument("Lower phases run first.", 1)


class Subagents(Protocol):
    async def spawn(
        self, task: str, name: str | None, agent: str | None, *, background: bool
    ) -> Result: ...

    async def flock(self, goal: str, workers: list[Worker]) -> Result: ...


@frozen
class ShellJob:
    command: str
    output: Output
    seconds: float
    is_check: bool = False  # listed in the turn's summary
    also_write: list[Path] = Factory(list)  # in the sandbox
    also_read: list[Path] = Factory(list)
    folder: Path | None = None  # where it starts, if not in the first root
    terminal: Terminal | None = None


@frozen
class CommandResult:
    ended: ProcessExit
    saved: list[Path]  # buffers that were saved before it began
    unsaved: list[Path]  # buffers whose text it could not see
    conflicts: list[Path]  # files that it changed under an unsaved buffer
    confined: bool  # it ran in the sandbox
    place: str | None  # where it ran, if that is not the usual place
    reads: list[Path]  # the files that its text says it reads
    read_only: Sequence[Path]  # what it could not write, since no checkpoint covers that
    denied: Path | None = None  # one of the denied files that the sandbox hid from its search
    diff: str | None = None  # of what it changed
    remark: str | None = None  # about changes that can't be reviewed


class Shell(Protocol):
    """Runs commands as the gate has decided: in the sandbox or not, between checkpoints or not."""

    def environment(self) -> dict[str, str]: ...

    async def sandbox_problem(self) -> str | None: ...

    async def run(self, job: ShellJob) -> CommandResult: ...

    async def start(
        self, command: str, folder: Path | None, *, terminal: bool, wakes: bool
    ) -> tuple[Task, CommandResult]: ...


@frozen(kw_only=True)
class Context:
    """What one call may use."""

    roots: Roots
    files: Files
    reads: ReadTracker
    apply_change: Callable[[Change], Awaitable[tuple[Change, Applied]]]  # the only way to write
    shell: Shell
    tasks: Tasks
    output_file: Path  # for what doesn't fit the result
    model: Model  # the one that made the call
    mcp_servers: McpServers
    approvals: UserPrompts
    subagents: Subagents | None  # None within a subagent
    trace: Callable[..., None]  # takes a kind, a start time, and facts as keyword arguments
    spend: Callable[[str, Usage], None]  # counts a model call that the tool makes itself
    settings: Settings
    environ: Mapping[str, str]
    secrets: Callable[[], Awaitable[Secrets]]  # the values to hide
    load_skill: Callable[[str], Awaitable[str]]
    search_memory: Callable[[str], Awaitable[str]]


class Tool(abc.ABC):
    name: ClassVar[str]
    kind: ClassVar[ToolKind] = ToolKind.OTHER
    only_reads: ClassVar[bool] = False  # so it may run in parallel with other reads
    has_card: ClassVar[bool] = True  # false if it shows an item of its own
    needs_editor: ClassVar[bool] = False  # offered only if the editor can serve it
    waits_for_user: ClassVar[bool] = False
    runs_in_parallel: ClassVar[bool] = False  # with consecutive calls of the same tool
    for_subagents: ClassVar[bool] = True
    concludes: ClassVar[bool] = False  # a subagent's work ends with it
    essential: ClassVar[bool] = False  # offered even to a model with a small context
    is_suggested: ClassVar[bool] = True  # to a model that has called an unknown tool

    @property
    @abc.abstractmethod
    def title(self) -> str:
        """The call in a few words, for its card and its prompt."""

    async def assess(self, context: Context) -> Intent:
        """Work out what the call would touch, changing nothing."""
        return Intent()

    @abc.abstractmethod
    async def run(self, context: Context, intent: Intent) -> Result:
        """Do the work. `intent` is what was allowed: it may have fewer hunks than `assess` gave."""
