"""The slash commands `/learn` and `/timelearn`."""

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.turn import Turn
from perch_lsp.app.commands.base import Command
from perch_lsp.app.learning.service import LearningService
from perch_lsp.app.learning.text import list_lessons
from perch_lsp.errors import UsageError

_ARGUMENTS = "[undo ID|approve ID|consolidate]"
_LISTED = 30


class LearningCommands:
    def __init__(self, learning: LearningService) -> None:
        self._learning, self._lessons = learning, learning.lessons

    def table(self) -> list[Command]:
        return [
            Command("learn", _ARGUMENTS, "Learn from this chat now, or undo a lesson", self._learn),
            Command("timelearn", "[AGENT]", "List what has been learned", self._timelearn),
        ]

    async def _learn(self, chat: Chat, turn: Turn, arguments: str) -> None:
        agent = chat.options.settings.agent
        match arguments.split():
            case []:
                settings = await self._lessons.settings_for(agent, as_trainer=True)
                if not settings.learning:
                    raise UsageError("Learning is off: your settings have learning = false.")
                await self._learning.learn_now(chat, wait=not turn.has_model_work)
            case ["undo" | "approve" as verb, *ids] if ids:
                change = self._lessons.undo if verb == "undo" else self._lessons.approve
                for given in ids:
                    chat.reporter.notice(await change(given, as_trainer=True))
            case ["consolidate"]:
                if turn.has_model_work:
                    raise UsageError("That can take minutes. Wait for this turn, or stop it.")
                chat.reporter.notice(await self._lessons.consolidate(agent, as_trainer=True))
            case _:
                raise UsageError(
                    f"Write /learn {_ARGUMENTS}. To teach something, say it in a message, and "
                    "then send /learn alone."
                )

    async def _timelearn(self, chat: Chat, turn: Turn, name: str) -> None:
        agent = name.strip() or chat.options.settings.agent
        entries = (await self._lessons.timelearn(agent)).entries
        rows = [list_lessons(entries[:_LISTED]) or f"{agent} has learned nothing yet."]
        if len(entries) > _LISTED:
            rows.append(f"`perch-lsp timelearn` lists {len(entries) - _LISTED:,} more.")
        chat.reporter.notice("\n".join(rows + await self._lessons.problems(agent)))
