"""The real App in this process, with the test as the front end of one Session.

`chat` and the turns that `start` returns are the live objects, so that tests can look inside.
"""

import contextlib
import os
import sqlite3
from unittest import mock

import anyio

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.types.modes import Choices
from perch_lsp.types.updates import Update
from tests.support.scripted import call
from tests.support.updates import Updates

ALLOW = {"decision": "allowOnce"}
APPROVE = {"decision": "approve"}
REJECT = {"decision": "reject"}
WAIT = object()  # as an answer: leave the prompt waiting


class Harness(Updates):
    attended = True

    def __init__(self, user, model):
        super().__init__()
        self.user, self.model = user, model
        self.answers = []  # JSON, WAIT, or a function of the prompt
        self.prompts = []
        self.app = self.session = self.chat = None
        self._news = anyio.Event()

    @contextlib.asynccontextmanager
    async def running(self, folders=None, flags=None):
        with mock.patch.dict(os.environ, self.user.env, clear=True):
            async with App.running() as self.app:
                self.session = self.app.open_session(
                    folders or [self.user.project], self, flags=flags
                )
                self.session.subscribe(self._show)
                yield self

    def _show(self, event):
        if isinstance(event, Update):
            self.take(wire.dump(event))
            self._wake()

    async def ask(self, prompt):
        self.prompts.append(wire.dump(prompt))
        self._wake()
        answer = self.answers.pop(0) if self.answers else None
        if answer is WAIT:
            await anyio.sleep_forever()
        return answer(self.prompts[-1]) if callable(answer) else answer

    def _wake(self):
        self._news.set()
        self._news = anyio.Event()

    async def until(self, condition):
        with anyio.fail_after(30):
            while not (value := condition()):
                await self._news.wait()
        return value

    async def new(self, **choices):
        self.chat = await self.open((await self.session.new_chat(wire.load(choices, Choices))).id)
        self.chat_id = self.chat.id
        return self.chat

    async def open(self, chat_id):
        return (await self.session._chats.open(chat_id)).chat

    async def send(self, chat, text):
        await self.session.send(chat.id, text)
        return self.session._chats.get(chat.id).turn

    async def start(self, text="Go."):
        return await self.send(self.chat or await self.new(), text)

    async def turn(self, *script, text="Go.", answers=()):
        """Plays the script through one turn, and gives the ended turn item."""
        self.model.play(*script)
        self.answers += answers
        turn = await self.start(text)
        with anyio.fail_after(60):
            await turn.ended.wait()
        return next(item for item in self.items("turn") if item["id"] == turn.item.id)

    async def tool(self, name, /, **arguments):
        """What the model is told when it makes this call, with nothing asked."""
        if self.chat is None:
            await self.new(permissions="take-the-wheel")
        turn = await self.turn(call(name, **arguments))
        assert turn["stopReason"] == "done", self.texts("notice")
        return self.told[-1]

    @property
    def told(self):
        """Every tool result in the latest request."""
        return self.model.requests[-1].results

    def rows(self, query):
        with contextlib.closing(sqlite3.connect(self.user.perch_home / "perch.db")) as database:
            return database.execute(query).fetchall()


async def happened(event):
    """Waits for one of the scripted server's events."""
    assert await anyio.to_thread.run_sync(event.wait, 30)


def verdict(decision, reason="Because."):
    """The reviewer's reply, which takes its place in the script after the call that it is about."""
    return call("verdict", decision=decision, reason=reason)


def bash(command, **arguments):
    return call("bash", command=command, **arguments)
