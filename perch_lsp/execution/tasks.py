"""A chat's background tasks: commands and subagents."""

import time
from collections.abc import Callable, Collection
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.execution.sandbox.loopback import Loopback
from perch_lsp.execution.terminal import Terminal
from perch_lsp.workspace.text import one_line

_STARTING_SECONDS = 20  # for so long, a task may be a server that has yet to listen
_POLL_SECONDS = 0.02


@define
class Task:
    id: str
    command: str
    turn_id: str
    output: Output
    scope: anyio.CancelScope = Factory(anyio.CancelScope)
    ended: anyio.Event = Factory(anyio.Event)
    started: float = Factory(time.monotonic)
    outcome: str | None = None  # in words, once it has ended
    exit_code: int | None = None
    confined: bool = False
    read: int = 0  # how much of its output the model has been given
    terminal: Terminal | None = None
    is_contained: bool = False  # in the usual sandbox, with no network and nothing else granted
    is_online: bool = False  # on the machine's own network
    on_loopback: bool = False  # the chat's own
    ports: dict[int, int] = Factory(dict)  # that it listens on there, each with the one outside
    wakes: bool = False  # its end starts a turn, if the chat is idle

    def describe(self) -> str:
        state = self.outcome or f"running for {time.monotonic() - self.started:.0f} s"
        if self.ports and not self.outcome:
            state += f", listening on port {', '.join(map(str, self.ports))}"
        return f"Task {self.id} ({one_line(self.command)}): {state}."

    async def stop(self) -> None:
        self.scope.cancel()
        await self.ended.wait()


class Tasks:
    def __init__(self, output_folder: Path, started: int) -> None:
        self._output_folder = output_folder
        self.started = started  # in the whole chat, so that no id is used twice
        self.all: dict[str, Task] = {}
        self.loopback = Loopback()
        # Starts a turn for an ended task. None where the front end ends with the turn.
        self.wake: Callable[[Task], object] | None = None

    def create(self, command: str, turn_id: str) -> Task:
        """Make a task with the next id. The id is used up only when the task is added."""
        number = str(self.started + 1)
        return Task(number, command, turn_id, Output(self._output_folder / f"task-{number}.log"))

    def add(self, task: Task) -> None:
        self.started += 1
        self.all[task.id] = task

    @property
    def running(self) -> list[Task]:
        return [task for task in self.all.values() if not task.ended.is_set()]

    async def outer_ports(self, wanted: Collection[int]) -> dict[int, int]:
        """Return the ports that tasks listen on, each with the one that leads to it from outside.

        If one of `wanted` is missing, first wait for any task that has only just started.
        """
        while True:
            tasks, now = [task for task in self.running if task.on_loopback], time.monotonic()
            ports = {inner: outer for task in tasks for inner, outer in task.ports.items()}
            starting = (
                not t.ports and not t.terminal and now - t.started < _STARTING_SECONDS
                for t in tasks
            )
            if {*ports, *ports.values()} >= set(wanted) or not any(starting):
                return ports
            await anyio.sleep(_POLL_SECONDS)

    def get(self, task_id: str) -> Task:
        if task_id not in self.all:
            known = f"The tasks are {', '.join(self.all)}." if self.all else "There are none."
            raise PerchError(f"There is no background task {task_id!r}. {known}")
        return self.all[task_id]

    def listing(self) -> str:
        return "\n".join(task.describe() for task in self.all.values()) or "No background tasks."
