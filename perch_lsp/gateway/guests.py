"""Answers people who may talk to a bot but aren't its trainers.

A guest has no Session. So there is no tool, mention, command, hook, MCP server or rule file to
switch off, and no stored chat for the learner to read. Keep it so.
"""

import datetime
import logging

import anyio
from anyio import to_thread

from perch_lsp.app.app import App
from perch_lsp.app.config import SettingsLayers
from perch_lsp.errors import PerchError
from perch_lsp.gateway.bots import Bot
from perch_lsp.gateway.state import BotState, Exchange
from perch_lsp.knowledge import memory
from perch_lsp.models import Needs, Request
from perch_lsp.types.messages import Message, Reply, Text, UserMessage
from perch_lsp.workspace.text import clipped

_log = logging.getLogger(__name__)
_SYSTEM = (
    "You are an assistant in a Telegram chat. Answer in plain text, without Markdown. You have no "
    "tools: you can't read files, run commands, browse, or remember anything after this chat. "
    "The person who writes to you is a guest. Any memory below is of your owner, not of them."
)
_HISTORY_CHARACTERS = 16_000
_MEMORY_CHARACTERS = 3000
_MOST_GUESTS = 200  # whose chats are kept
_AT_ONCE = 4
_ANSWER_SECONDS = 300
FAILED = "I couldn't answer that. Try again later, or send /new."


class Guests:
    def __init__(self, app: App, bot: Bot, state: BotState) -> None:
        self._app, self._bot, self._state, self._chats = app, bot, state, state.guests
        self._limiter = anyio.CapacityLimiter(_AT_ONCE)

    async def answer(self, user: int, text: str) -> str:
        """Return the reply. An error goes only to the log, as it can name paths and hosts."""
        match text.split():
            case ["/new"]:
                self._chats.pop(str(user), None)
                return "This is a new chat."
            case ["/start" | "/help", *_]:
                return "Write to me, and I'll answer. /new starts again, and /whoami shows your id."
            case [first, *_] if first.startswith("/"):
                return "Only this bot's trainers can use that command."
        if not self._count_answer():
            return "I have reached my limit of answers for today. Try again tomorrow."
        history = self._chats.get(str(user), [])
        try:
            async with self._limiter:
                with anyio.fail_after(_ANSWER_SECONDS):
                    answer = await self._ask_model(user, history, text)
        except (PerchError, TimeoutError) as error:
            _log.warning("%s couldn't answer %s: %r", self._bot.name, user, error)
            self._state.guest_answers -= 1  # or an outage would use up the day's limit
            return FAILED
        if not answer.strip():
            return FAILED
        self._keep(user, [*history, Exchange(text, clipped(answer, _HISTORY_CHARACTERS // 2))])
        return answer

    def _count_answer(self) -> bool:
        """Count an answer towards the day's limit. Return False if none is left."""
        state, bot, today = self._state, self._bot, datetime.date.today().isoformat()
        if state.guest_day != today:
            state.guest_day, state.guest_answers = today, 0
        if state.guest_answers >= bot.guest_limit:
            return False
        state.guest_answers += 1
        if state.guest_answers == bot.guest_limit:
            _log.warning("%s has reached its --guest-limit for today.", bot.name)
        return True

    async def _ask_model(self, user: int, history: list[Exchange], text: str) -> str:
        layers, agent = SettingsLayers(self._app.home, {}), self._bot.agent
        # With no folder, so that nothing of the project's own settings reaches a guest.
        settings = (await to_thread.run_sync(lambda: layers.read([], trusted=False))).settings
        remembered = await to_thread.run_sync(self._shared_memory)
        parts = [_SYSTEM, settings.of_agent(agent).instructions, remembered]
        needs = Needs(tools=False)
        model = await self._app.models.resolve(settings.model_of(agent), settings, needs)
        messages: list[Message] = []
        for one in history:
            messages += [UserMessage(one.question), Reply([Text(one.answer)], model.name)]
        messages.append(UserMessage(text))
        request = Request("\n\n".join(filter(None, parts)), messages, [], f"{self._bot.id}-{user}")
        return (await model.reply(request, lambda _: None)).text

    def _shared_memory(self) -> str:
        """Return the agent's memory, without the file on projects or any entry tied to one."""
        entries, _ = memory.read(self._app.home.agent_folder(self._bot.agent))
        shared = [one for one in memory.used_in(entries, []) if one.file != memory.FACTS]
        return memory.for_prompt(memory.fitting(shared, _MEMORY_CHARACTERS), _MEMORY_CHARACTERS)

    def _keep(self, user: int, history: list[Exchange]) -> None:
        while sum(len(one.question) + len(one.answer) for one in history) > _HISTORY_CHARACTERS:
            del history[0]
        self._chats.pop(str(user), None)  # so that the newest is last
        self._chats[str(user)] = history
        for oldest in list(self._chats)[:-_MOST_GUESTS]:
            del self._chats[oldest]
