"""Tracks the requests that wait for one MCP server: their timeouts, and who started each."""

import contextlib
import math
from collections.abc import AsyncIterator
from contextvars import ContextVar

import anyio
from attrs import Factory, define

from perch_lsp.connectors.elicitation import Dialogue, Reply, User
from perch_lsp.types.frontend import NobodyToAsk


@define(eq=False)
class _Request:
    user: User | None
    seconds: float
    timeout: anyio.CancelScope
    pauses: int = 0
    questions: list[anyio.CancelScope] = Factory(list)
    asking: anyio.Lock = Factory(anyio.Lock)  # so that two forms' fields don't alternate

    def pause(self) -> None:
        self.pauses += 1
        self.timeout.deadline = math.inf

    def resume(self) -> None:
        self.pauses -= 1
        if not self.pauses:
            self.timeout.deadline = anyio.current_time() + self.seconds


_current: ContextVar[_Request | None] = ContextVar("mcp_request", default=None)


class OpenRequests:
    def __init__(self) -> None:
        self._open: list[_Request] = []

    @contextlib.asynccontextmanager
    async def track(self, user: User | None, seconds: float) -> AsyncIterator[None]:
        """Run a request whose questions go to `user`. Raise TimeoutError after `seconds`."""
        with anyio.fail_after(seconds) as timeout:
            request = _Request(user, seconds, timeout)
            self._open.append(request)
            token = _current.set(request)
            try:
                yield
            finally:
                _current.reset(token)
                self._open.remove(request)
                for question in request.questions:
                    question.cancel()
                with anyio.CancelScope(shield=True):
                    async with request.asking:  # no question may outlast its turn
                        pass

    async def ask(self, dialogue: Dialogue) -> Reply:
        """Put a server's question to the user, with the timeout stopped. It then starts anew.

        The older protocol doesn't say which request a question belongs to. It goes to the newest
        that has no question yet, and all their timeouts stop.
        """
        own = _current.get()
        possible = [own] if own in self._open else list(self._open)
        request = min(reversed(possible), key=lambda one: len(one.questions), default=None)
        if not (request and request.user and request.user.attended):
            return Reply("decline")
        question = anyio.CancelScope()
        request.questions.append(question)
        for one in possible:
            one.pause()
        try:
            with question:
                async with request.asking:
                    return await dialogue(request.user)
        except NobodyToAsk:
            return Reply("decline")
        finally:
            request.questions.remove(question)
            for one in possible:
                one.resume()
        return Reply("cancel")
