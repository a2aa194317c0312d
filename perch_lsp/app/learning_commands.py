"""`/learn` and `/timelearn`, and how a reflection is announced."""

from collections.abc import Awaitable, Callable

from attrs import frozen

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.command import Command
from perch_lsp.app.lessons import LessonService
from perch_lsp.errors import UsageError
from perch_lsp.learning.learner import LearningOutcome, cost
from perch_lsp.learning.lessons import MARKS, added
from perch_lsp.learning.timelearn import described, minute
from perch_lsp.types import views
from perch_lsp.types.items import Action, NoticeItem

_ARGUMENTS = "[undo ID|approve ID|consolidate]"
_LISTED = 30


def listing(entries: list[views.Lesson]) -> str:
    rows = []
    for one in entries:
        waits = " (waits for your approval)" * (one.status == "waiting")
        rows += [
            f"{MARKS[one.kind]} {one.text}{waits}",
            f"   {one.id}  {minute(one.date)}  {one.origin}",
        ]
    return "\n".join(rows)


def announcement(outcome: LearningOutcome) -> NoticeItem:
    if outcome.usage is None:
        return NoticeItem(text="There is nothing new to learn from in this chat.")
    if not outcome.passes:
        return NoticeItem(text=f"Nothing here was worth keeping ({cost(outcome.usage)}).")
    waiting = [skill for skill in added(outcome.changes) if skill.waiting]
    actions = [Action(f"Approve {one.place}", f"/learn approve {one.id}") for one in waiting]
    actions.append(Action("Undo", f"/learn undo {' '.join(reversed(outcome.passes))}"))
    rows = [f"Learned ({cost(outcome.usage)}):", *described(outcome.changes)]
    return NoticeItem(text="\n".join(rows), actions=actions)


@frozen
class LearningCommands:
    lessons: LessonService
    reflect: Callable[[Chat, bool], Awaitable[None]]  # true in mid-turn, which must not wait

    def table(self) -> list[Command]:
        return [
            Command("learn", _ARGUMENTS, "Learn from this chat now, or undo a lesson", self._learn),
            Command("timelearn", "[AGENT]", "List what has been learned", self._timelearn),
        ]

    async def _learn(self, chat: Chat, turn: Turn, arguments: str) -> None:
        agent = chat.settings.agent
        match arguments.split():
            case []:
                settings = await self.lessons.settings_for(agent, as_trainer=True)
                if not settings.learning:
                    raise UsageError("Learning is off: your settings have learning = false.")
                await self.reflect(chat, turn.has_model_work)
            case ["undo" | "approve" as verb, *ids] if ids:
                change = self.lessons.undo if verb == "undo" else self.lessons.approve
                for given in ids:
                    chat.notice(await change(given, as_trainer=True))
            case ["consolidate"]:
                if turn.has_model_work:
                    raise UsageError("That can take minutes. Wait for this turn, or stop it.")
                chat.notice(await self.lessons.consolidate(agent, as_trainer=True))
            case _:
                raise UsageError(
                    f"Write /learn {_ARGUMENTS}. To teach something, say it in a message, and "
                    "then send /learn alone."
                )

    async def _timelearn(self, chat: Chat, turn: Turn, name: str) -> None:
        agent = name.strip() or chat.settings.agent
        entries = (await self.lessons.timelearn(agent)).entries
        rows = [listing(entries[:_LISTED]) or f"{agent} has learned nothing yet."]
        if len(entries) > _LISTED:
            rows.append(f"`perch-lsp timelearn` lists {len(entries) - _LISTED:,} more.")
        chat.notice("\n".join(rows + await self.lessons.problems(agent)))
