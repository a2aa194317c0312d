"""A chat's background tasks: commands and subagents."""

import time
from pathlib import Path

import anyio
from attrs import Factory, define

from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.workspace.text import one_line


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

    def describe(self) -> str:
        state = self.outcome or f"running for {time.monotonic() - self.started:.0f} s"
        return f"Task {self.id} ({one_line(self.command)}): {state}."

    async def stop(self) -> None:
        self.scope.cancel()
        await self.ended.wait()


class Tasks:
    def __init__(self, output_folder: Path, started: int) -> None:
        self._output_folder = output_folder
        self.started = started  # in the whole chat, so that no id is used twice
        self.all: dict[str, Task] = {}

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

    def get(self, task_id: str) -> Task:
        if task_id not in self.all:
            known = f"The tasks are {', '.join(self.all)}." if self.all else "There are none."
            raise PerchError(f"There is no background task {task_id!r}. {known}")
        return self.all[task_id]

    def listing(self) -> str:
        return "\n".join(task.describe() for task in self.all.values()) or "No background tasks."
