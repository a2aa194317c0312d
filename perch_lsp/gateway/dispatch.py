"""Receives one bot's updates, and hands each to its trainer or to the guests' model."""

import logging
import time
from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup

from perch_lsp.app.app import App
from perch_lsp.app.session import Session
from perch_lsp.errors import PerchError
from perch_lsp.gateway.access import Access, access_of, may_talk
from perch_lsp.gateway.api import BotApi, TryAgain, Undeliverable
from perch_lsp.gateway.bots import Bot
from perch_lsp.gateway.guests import FAILED, Guests
from perch_lsp.gateway.outbox import Outbox, retry_seconds
from perch_lsp.gateway.state import Incoming, Press, StateFile
from perch_lsp.gateway.trainer import Trainer
from perch_lsp.settings.agents import admits
from perch_lsp.workspace.text import one_line

_log = logging.getLogger(__name__)
_MOST_WAITING = 20  # messages from and to one guest
_TYPING_SECONDS = 4.5  # Telegram shows it for five
ACCESS_SECONDS = 5.0  # between checks that a trainer with work under way still is one
_FORWARDED = "I don't take forwarded messages, since I would learn from them as your own words."


class Dispatcher:
    """Serves one bot. It uses `session` only to read the settings of the bot's folder."""

    def __init__(self, app: App, bot: Bot, session: Session, api: BotApi, file: StateFile) -> None:
        self._app, self._bot, self._session, self._api, self._file = app, bot, session, api, file
        self._state, self._outbox = file.state, Outbox(api, file)
        self._guests = Guests(app, bot, file.state)
        self._trainers: dict[int, Trainer] = {}
        self._served: set[int] = set()  # the users whose messages a task is working through
        self._strangers: set[int] = set()

    async def run(self, is_current: Callable[[], bool]) -> None:
        """Serve the bot until `is_current` says that it was changed or removed."""
        try:
            async with anyio.create_task_group() as group:
                await self._recover()
                group.start_soon(self._outbox.run)
                group.start_soon(self._show_typing)
                group.start_soon(self._watch_trainers)
                await self._poll(group, is_current)
                group.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                for trainer in self._trainers.values():
                    await trainer.close()

    async def _recover(self) -> None:
        """Report the turns that were cut short. To run one again could repeat its commands."""
        state = self._state
        state.outbox = [one for one in state.outbox if may_talk(self._bot, one.user)]
        for user in map(int, {*state.chats, *state.working_on}):
            if await self._check_access(user) is not Access.TRAINER:
                continue
            if text := state.working_on.pop(str(user), None):
                self._outbox.add(
                    user,
                    f"The gateway stopped while I worked on “{one_line(text, 200)}”. "
                    "Send /continue to go on, or write it again.",
                )
            await self._trainer(user)  # so that the learner reads their idle chats

    async def _poll(self, group: TaskGroup, is_current: Callable[[], bool]) -> None:
        failures = 0
        while True:
            for user in {message.user for message in self._state.inbox} - self._served:
                self._served.add(user)
                group.start_soon(self._serve, user)
            try:
                offset, updates = await self._api.poll(self._file.offset)
                failures = 0
            except (TryAgain, Undeliverable) as error:
                offset, updates, failures = None, [], failures + 1
                _log.warning(
                    "%s can't get its messages, and tries again: %s.", self._bot.name, error
                )
                await anyio.sleep(retry_seconds(error, failures))
            if not is_current():  # these updates are unconfirmed, so they come again
                return
            if offset is None:
                continue
            for update in updates:
                if not may_talk(self._bot, update.user):
                    self._note_stranger(update.user)
                elif isinstance(update, Press):
                    group.start_soon(self._press, update)
                else:
                    self._queue(update)
            self._state.offset, self._state.offset_at = offset, time.time()
            self._file.save()  # before the next poll makes Telegram forget them

    def _note_stranger(self, user: int) -> None:
        if user not in self._strangers:
            self._strangers.add(user)
            _log.info("%s ignores user %s, who isn't in its --users.", self._bot.name, user)

    def _queue(self, message: Incoming) -> None:
        user, inbox = message.user, self._state.inbox
        waiting = sum(one.user == user for one in inbox) + self._outbox.waiting_for(user)
        if waiting < _MOST_WAITING or admits(self._bot.trainers, str(user)):
            inbox.append(message)
        else:
            _log.warning("%s dropped a message from %s, who sends too many.", self._bot.name, user)

    async def _serve(self, user: int) -> None:
        """Handle the user's messages in order, until none is left."""
        inbox = self._state.inbox
        while message := next((one for one in inbox if one.user == user), None):
            try:
                await self._handle(message)
            except Exception:  # one message must not stop the bot at every start
                _log.exception("%s failed on a message from %s", self._bot.name, user)
                inbox[:] = [one for one in inbox if one is not message]
                self._outbox.add(user, FAILED)
        self._served.remove(user)

    async def _handle(self, message: Incoming) -> None:
        """A message leaves the inbox in the same save that records its answer or its turn."""
        user, text = message.user, message.text
        access = await self._check_access(user)
        if access is Access.STRANGER:
            reply = ""
        elif access is None:
            reply = "Perch's settings can't be read, so I did nothing. The gateway's log says why."
        elif not text.strip():
            reply = "I can read only text."
        elif text.strip() == "/whoami":
            reply = f"Your id is {user}, and you are a {access.name.lower()} here."
        elif access is Access.GUEST:
            reply = await self._guests.answer(user, text)
        elif message.is_forwarded:
            reply = _FORWARDED
        else:
            trainer = await self._trainer(user)
            self._state.inbox.remove(message)
            await trainer.handle(text)
            return
        self._state.inbox.remove(message)
        self._outbox.add(user, reply)

    async def _press(self, press: Press) -> None:
        """A button counts only for the trainer to whom it was sent."""
        if press.message_id is None or await self._access_of(press.user) is not Access.TRAINER:
            text = "Only this bot's trainers can answer that."
            await self._api.acknowledge(press, text, remove_buttons=False)
            return
        trainer = self._trainers.get(press.user)
        try:
            is_done = trainer is not None and await trainer.press(press.data)
            text = "Done." if is_done else "That is no longer waiting."
        except Exception:  # one button must not stop the bot
            _log.exception("%s failed on a button of %s", self._bot.name, press.user)
            text = "That failed. The gateway's log says why."
        await self._api.acknowledge(press, text, remove_buttons=True)

    async def _check_access(self, user: int) -> Access | None:
        """Return the user's access. If they are a trainer no longer, stop their work first."""
        access, key = await self._access_of(user), str(user)
        if access in (Access.GUEST, Access.STRANGER):
            trainer, chat = self._trainers.pop(user, None), self._state.chats.pop(key, None)
            self._state.working_on.pop(key, None)
            if trainer or chat:
                self._outbox.discard(user)  # it was meant for a trainer
                if trainer:
                    with anyio.CancelScope(shield=True):
                        await trainer.close()
                self._file.save()
        return access

    async def _watch_trainers(self) -> None:
        """Notice a trainer whom the settings have dropped, even if they write nothing more."""
        while True:
            await anyio.sleep(ACCESS_SECONDS)
            for user in [user for user, one in self._trainers.items() if one.is_active]:
                await self._check_access(user)

    async def _access_of(self, user: int) -> Access | None:
        """Return None for one of the bot's trainers while the settings can't be read."""
        if not admits(self._bot.trainers, str(user)):
            return Access.GUEST if may_talk(self._bot, user) else Access.STRANGER
        try:
            settings = (await self._session.preferences.load()).settings
        except PerchError as error:
            _log.warning("%s has no trainers until this is fixed: %s", self._bot.name, error)
            return None if may_talk(self._bot, user) else Access.STRANGER
        return access_of(self._bot, user, settings)

    async def _trainer(self, user: int) -> Trainer:
        if user not in self._trainers:
            self._trainers[user] = Trainer(self._app, self._bot, user, self._file, self._outbox)
            await self._trainers[user].start()
        return self._trainers[user]

    async def _show_typing(self) -> None:
        while True:
            await anyio.sleep(_TYPING_SECONDS)
            working = {user for user, trainer in self._trainers.items() if trainer.is_working}
            for user in working | self._served:
                if may_talk(self._bot, user):
                    await self._api.show_typing(user)
