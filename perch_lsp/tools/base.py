"""A tool is an attrs class: its fields are its arguments, and the model reads its docstring."""

import abc
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Protocol

import attrs
from attrs import Factory, frozen

from perch_lsp.execution.output import Output
from perch_lsp.execution.processes import Ended
from perch_lsp.execution.tasks import Task, Tasks
from perch_lsp.settings import Settings
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.approvals import Plan
from perch_lsp.types.changes import Change, Intent, ToolKind
from perch_lsp.types.frontend import Applied
from perch_lsp.types.items import Todo
from perch_lsp.types.messages import Image, Usage
from perch_lsp.workspace.files import Files
from perch_lsp.workspace.roots import Roots


@frozen
class Result:
    text: str  # for the model
    failed: bool = False
    rejected: bool = False
    ends_turn: bool = False  # the user said no, and gave no word on what to do instead
    images: list[Image] = Factory(list)
    shown: str | None = None  # for the card, where `text` would be no use to the user
    diff: str | None = None
    remark: str | None = None
    follow_up: "Tool | None" = None  # the rest of the call, which the gate must allow afresh


class Dialogue(Protocol):
    """How a tool speaks with the user."""

    async def propose(self, plan: Plan) -> Result: ...

    async def question(self, question: str, options: list[str]) -> Result: ...

    def show_todos(self, todos: list[Todo]) -> None: ...

    async def steered(self) -> None:
        """Wait until the user has written something that the model hasn't read."""


@frozen
class Worker:
    name: str
    role: str
    goal: str = attrs.field(
        metadata={"description": "All it must know: it sees none of this chat."}
    )
    files: list[str] = attrs.field(
        factory=list, metadata={"description": "The files and folders that it may change."}
    )
    phase: int = attrs.field(default=1, metadata={"description": "Lower phases run first."})


class Team(Protocol):
    """A turn's helpers."""

    async def spawn(self, task: str, name: str | None, *, background: bool) -> Result: ...

    async def flock(self, goal: str, workers: list[Worker]) -> Result: ...

    def hand_in(self) -> bool:
        """Put the background's reports in the news. False if the user rejected a call there."""

    async def next_report(self) -> bool:
        """Wait for a helper in the background. False if none has more to say."""


@frozen
class ShellJob:
    command: str
    output: Output
    seconds: float
    is_check: bool = False  # listed in the turn's summary
    also_write: list[Path] = Factory(list)  # in the sandbox
    also_read: list[Path] = Factory(list)


@frozen
class CommandResult:
    ended: Ended
    saved: list[Path]  # buffers, before it began
    unsaved: list[Path]
    conflicts: list[Path]
    confined: bool


class Shell(Protocol):
    """Runs commands as the gate has decided: in the sandbox or not, between checkpoints or not."""

    def environment(self) -> dict[str, str]: ...

    async def sandbox_problem(self) -> str | None: ...

    async def run(self, job: ShellJob) -> CommandResult: ...

    async def start(self, command: str) -> tuple[Task, CommandResult]: ...


@frozen(kw_only=True)
class Context:
    """What one call may use."""

    roots: Roots
    files: Files
    reads: ReadTracker
    apply_change: Callable[
        [Change], Awaitable[tuple[Change, Applied]]
    ]  # the only way to change a file
    shell: Shell
    tasks: Tasks
    output_file: Path  # for what doesn't fit the result
    takes_images: bool
    approvals: Dialogue
    subagents: Team | None  # a helper has none
    trace: Callable[..., None]  # a kind, a start time, and the facts by name
    spend: Callable[[str, Usage], None]  # a model's name, and what a call to it used
    settings: Settings
    environ: Mapping[str, str]
    load_skill: Callable[[str], Awaitable[str]]
    search_memory: Callable[[str], Awaitable[str]]


def argument(description: str, default: Any = attrs.NOTHING, **schema: Any) -> Any:
    """A tool's argument. `schema` adds JSON Schema keywords, of which `minimum` is enforced."""
    return attrs.field(default=default, metadata={"description": description, **schema})


class Tool(abc.ABC):
    name: ClassVar[str]
    kind: ClassVar[ToolKind] = ToolKind.OTHER
    only_reads: ClassVar[bool] = False  # so it may run beside its neighbours in a reply
    has_card: ClassVar[bool] = True  # false if it shows an item of its own
    needs_editor: ClassVar[bool] = False  # offered only by one that can serve it
    waits_for_user: ClassVar[bool] = False
    runs_in_parallel: ClassVar[bool] = False  # neighbouring calls of it run together
    for_subagents: ClassVar[bool] = True
    concludes: ClassVar[bool] = False  # a helper's work ends with it
    essential: ClassVar[bool] = False  # offered even to a model with a small context

    @property
    @abc.abstractmethod
    def title(self) -> str:
        """The call in a few words, for its card and its prompt."""

    async def assess(self, context: Context) -> Intent:
        """Work out what the call would touch, changing nothing."""
        return Intent()

    @abc.abstractmethod
    async def run(self, context: Context, intent: Intent) -> Result:
        """`intent` is what was allowed, which may be fewer hunks than `assess` gave."""
