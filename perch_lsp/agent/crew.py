"""A turn's subagents, in the foreground and the background. None outlives the turn."""

import anyio

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.flock import Flock
from perch_lsp.agent.helper import Helper
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Letter
from perch_lsp.execution.output import Output
from perch_lsp.execution.tasks import Task
from perch_lsp.tools.base import Result, Worker
from perch_lsp.types.items import StopReason, SubagentItem
from perch_lsp.workspace.text import one_line, printable

_AT_ONCE = 10


class Crew:
    def __init__(self, chat: Chat, summary: Summary, dialogue: TurnDialogue) -> None:
        self._chat, self._summary, self._dialogue = chat, summary, dialogue
        self._seats = anyio.Semaphore(_AT_ONCE)
        self._names: set[str] = set()
        self._background: list[Task] = []
        self._ended: list[tuple[Helper, Task]] = []  # in the background, and not handed in
        self._stirred = anyio.Event()

    async def spawn(self, task: str, name: str | None, *, background: bool) -> Result:
        chat = self._chat
        item = SubagentItem(name=self._named(name), task=printable(task))
        helper = Helper(chat, self._summary, item, "subagent")
        if not background:
            await self._seat(helper)
            return Result(helper.report, ends_turn=helper.stop is StopReason.REJECTED)
        chat.state.tasks_started += 1
        number = str(chat.state.tasks_started)
        output = Output(chat.output_folder / f"task-{number}.log")
        chat.tasks.all[number] = Task(number, item.name, self._summary.turn.id, output)
        self._background.append(chat.tasks.all[number])
        chat.services.tasks.start_soon(self._keep, helper, chat.tasks.all[number])
        return Result(f"{item.name} started as task {number}. You will be given its report.")

    async def flock(self, goal: str, workers: list[Worker]) -> Result:
        return await Flock(self._chat, self._summary, goal, workers).run(self._dialogue)

    def pass_on(self, letter: Letter) -> None:
        self._stirred.set()
        for helper in self._chat.helpers:
            assert isinstance(helper, Helper)
            helper.hear(letter)

    def hand_in(self) -> bool:
        ended, self._ended = self._ended, []
        for helper, task in ended:
            if not task.read:  # or else a call that checked the task has had it
                self._chat.news.append(f"Task {task.id} has ended. {helper.report}")
        return all(helper.stop is not StopReason.REJECTED for helper, _ in ended)

    async def next_report(self) -> bool:
        while not (self._chat.inbox or self._ended):
            if all(task.ended.is_set() for task in self._background):
                return False
            self._stirred = anyio.Event()
            await self._stirred.wait()
        return True

    async def dismiss(self) -> None:
        for task in self._background:
            task.scope.cancel()
        for task in self._background:
            await task.ended.wait()
        self.hand_in()

    def _named(self, wish: str | None) -> str:
        name = one_line(printable(wish or ""), 30) or f"Helper {len(self._names) + 1}"
        if name in self._names:
            name = f"{name} {len(self._names) + 1}"
        self._names.add(name)
        return name

    async def _seat(self, helper: Helper) -> None:
        try:
            async with self._seats:
                await helper.work(helper.helper.task)
        finally:
            if helper.stop is None:
                helper.finish("cancelled", "It never began.")

    async def _keep(self, helper: Helper, task: Task) -> None:
        try:
            with task.scope:
                await self._seat(helper)
        finally:
            task.outcome = helper.helper.status
            task.output.add(helper.report.encode(errors="replace"))
            self._ended.append((helper, task))
            task.ended.set()
            self._stirred.set()
