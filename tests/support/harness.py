"""The real App in this process, on the terminal's Host, with answers given by the test."""

import contextlib
import os
import sqlite3
from unittest import mock

import anyio

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.cli.host import Terminal
from perch_lsp.types.modes import Choices
from tests.support.scripted import call
from tests.support.updates import Updates

ALLOW = {"decision": "allowOnce"}
APPROVE = {"decision": "approve"}
REJECT = {"decision": "reject"}
WAIT = object()  # as an answer: leave the prompt waiting


class Harness(Updates):
    def __init__(self, user, model):
        super().__init__()
        self.user, self.model = user, model
        self.answers = []  # JSON, WAIT, or a function of the prompt
        self.prompts = []
        self.app = self.chat = None
        self._news = anyio.Event()

    @contextlib.asynccontextmanager
    async def running(self, folders=None):
        host = Terminal(self._show, self._ask)
        with mock.patch.dict(os.environ, self.user.env, clear=True):
            async with App.running(host, folders or [self.user.project]) as self.app:
                yield self

    def _show(self, update):
        self.take(wire.dump(update))
        self._wake()

    async def _ask(self, prompt):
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
        self.chat = await self.app.new_chat(wire.load(choices, Choices))
        self.chat_id = self.chat.id
        return self.chat

    async def start(self, text="Go."):
        return await self.app.send(self.chat or await self.new(), text)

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
