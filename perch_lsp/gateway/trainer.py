"""The front end of one trainer: their Session, their chat and their buttons."""

import contextlib
import secrets
from collections.abc import Sequence
from pathlib import Path

import anyio

from perch_lsp.app.app import App
from perch_lsp.errors import PerchError
from perch_lsp.gateway import prompts
from perch_lsp.gateway.bots import Bot
from perch_lsp.gateway.outbox import Outbox
from perch_lsp.gateway.replies import Replies
from perch_lsp.gateway.state import Button, StateFile, TrainerChat
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.frontend import Event
from perch_lsp.types.items import Action
from perch_lsp.types.modes import Choices
from perch_lsp.types.updates import Update
from perch_lsp.workspace.text import one_line

_WELCOME = (
    "Tell me what to do in {folder}. /stop stops the work, /new starts a new chat, /learn learns "
    "from this one, and /help lists the other commands."
)
_OWN_COMMANDS = "/new: Start a new chat\n/stop: Stop the work\n/whoami: Show your id and role"
_ONE_CHAT = (
    "You have one chat here, and it is saved. /new starts another. To reopen or fork an earlier "
    "one, use your editor or `perch-lsp chat --resume`."
)


class Trainer:
    attended = True

    def __init__(self, app: App, bot: Bot, user: int, file: StateFile, outbox: Outbox) -> None:
        self._app, self._bot, self._user, self._file, self._outbox = app, bot, user, file, outbox
        self._key = str(user)
        flags = {"user": self._key, "trainers": bot.trainers, "agent": bot.agent}
        self._session = app.open_session([Path(bot.folder)], self, flags=flags)
        self._session.isolate()  # a mode chosen at the desk isn't meant for a phone
        self._session.keep_allowed_changes_pending()  # a phone shows little of a diff's context
        self._unsubscribe = self._session.subscribe(self._on_event)
        self._replies = Replies(self._say)
        self._chat_id: str | None = None
        # By each button's data, which is random so that an old button can't match a new prompt.
        self._answers: dict[str, tuple[str, prompts.Answer]] = {}
        self._actions: dict[str, Action] = {}

    @property
    def is_working(self) -> bool:
        is_running = self._chat_id is not None and self._session.is_running(self._chat_id)
        return is_running and not self._session.prompts()

    @property
    def is_active(self) -> bool:
        """Whether a turn or a background task runs, and so could send the user more."""
        chat_id, session = self._chat_id, self._session
        return chat_id is not None and (session.is_running(chat_id) or session.has_tasks(chat_id))

    async def start(self) -> None:
        await self._session.start_background()

    async def close(self) -> None:
        self._unsubscribe()  # so that the turn counts as cut short at the next start
        await self._app.close_session(self._session)

    async def ask(self, prompt: Prompt) -> object:
        self._replies.flush()
        buttons = []
        for label, answer in prompts.choices(prompt).items():
            buttons.append(Button(one_line(label), secrets.token_hex(12)))
            self._answers[buttons[-1].data] = (prompt.prompt_id, answer)
        try:
            self._outbox.add(self._user, prompts.describe(prompt), buttons)
            await anyio.sleep_forever()  # `Session.answer` ends this
        finally:
            for button in buttons:
                del self._answers[button.data]
        return None

    async def press(self, data: str) -> bool:
        """Do what the button stands for. Return False if it no longer stands for anything."""
        with contextlib.suppress(PerchError):
            if data in self._answers:
                self._session.answer(*self._answers[data])
                return True
            if self._chat_id and (action := self._actions.pop(data, None)):
                await self._session.press(self._chat_id, action.text)
                return True
        return False

    async def handle(self, text: str) -> None:
        """Act on a message, which the caller has just taken from the inbox."""
        working_on = self._file.state.working_on
        working_on.setdefault(self._key, text)  # a /diff or an answer isn't the work
        self._file.save()
        try:
            await self._act_on(text)
        except PerchError as error:
            self._say(str(error))
        if not (self._chat_id and self._session.is_running(self._chat_id)):
            working_on.pop(self._key, None)
            self._file.save()

    async def _act_on(self, text: str) -> None:
        session = self._session
        match text.split():
            case ["/start", *_]:
                self._say(_WELCOME.format(folder=self._bot.folder))
            case ["/stop", *_] if self._chat_id and session.is_running(self._chat_id):
                await session.cancel(self._chat_id)
            case ["/stop", *_] if self._chat_id and session.has_tasks(self._chat_id):
                await session.press(self._chat_id, "/tasks stop all")
            case ["/stop", *_]:
                self._say("Nothing is running.")
            case ["/new" | "/clear"]:
                if self._chat_id:
                    await session.close(self._chat_id)
                self._chat_id = None
                self._actions.clear()
                self._file.state.chats.pop(self._key, None)
                self._say("This is a new chat.")
            case ["/new" | "/clear", *_]:
                self._say("Send /new alone, and then your message.")
            case ["/resume" | "/history" | "/chats" | "/exit" | "/quit" | "/fork"]:
                self._say(_ONE_CHAT)
            case words:
                if words == ["/help"]:
                    self._say(_OWN_COMMANDS)
                chat_id = self._chat_id = self._chat_id or await self._open_chat()
                is_command = text.startswith("/") and await session.is_command(chat_id, text)
                if not is_command and (prompt := self._prompt_on_screen(chat_id)):
                    session.answer(prompt.prompt_id, prompts.typed_answer(prompt, text))
                else:
                    await session.send(chat_id, text)

    def _prompt_on_screen(self, chat_id: str) -> Prompt | None:
        """Return the newest waiting prompt that was sent. Words can't answer an unseen one."""
        for prompt in reversed(self._session.prompts(chat_id)):
            if not self._outbox.is_unsent(self._user, prompts.describe(prompt)):
                return prompt
        return None

    async def _open_chat(self) -> str:
        """Resume the trainer's last chat, or else start one."""
        bot, chats = self._bot, self._file.state.chats
        last = chats.get(self._key)
        if last and (last.agent, last.folder) == (bot.agent, bot.folder):
            try:
                return (await self._session.resume(last.chat_id, Choices())).id
            except PerchError as error:
                self._say(f"This is a new chat, as the last one can't be opened. {error}")
        chat = await self._session.new_chat(Choices(agent=bot.agent))
        chats[self._key] = TrainerChat(chat.id, bot.agent, bot.folder)
        self._file.save()
        return chat.id

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Update) and self._replies.take(event):
            self._file.state.working_on.pop(self._key, None)
            self._file.save()

    def _say(self, text: str, actions: Sequence[Action] = ()) -> None:
        offered = {secrets.token_hex(12): action for action in actions}
        self._actions |= offered
        buttons = [Button(action.label, data) for data, action in offered.items()]
        self._outbox.add(self._user, text, buttons)
