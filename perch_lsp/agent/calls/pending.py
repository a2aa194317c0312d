"""The prompts that wait for the user."""

import logging
from typing import TypeVar

import anyio
import attrs
from attrs import Factory, define

from perch_lsp import wire
from perch_lsp.errors import UsageError
from perch_lsp.types.approvals import Prompt
from perch_lsp.types.frontend import Frontend

A = TypeVar("A")
_log = logging.getLogger(__name__)


@define
class _Waiting:
    prompt: Prompt
    scope: anyio.CancelScope = Factory(anyio.CancelScope)
    answer: object = None


class PendingApprovals:
    """A prompt is answered by the result of `Frontend.ask` or through `answer`. The first wins."""

    def __init__(self, frontend: Frontend) -> None:
        self.frontend = frontend
        self._waiting: dict[str, _Waiting] = {}

    def waiting(self, chat_id: str | None = None) -> list[Prompt]:
        return [w.prompt for w in self._waiting.values() if chat_id in (None, w.prompt.chat_id)]

    async def ask(self, prompt: Prompt, answer_type: type[A]) -> A:
        """Wait for the answer. A missing or broken one gives `answer_type()`, a rejection."""
        waiting = self._waiting[prompt.prompt_id] = _Waiting(prompt)
        try:
            with waiting.scope:
                answer = await self.frontend.ask(prompt)
                if prompt.prompt_id in self._waiting:
                    waiting.answer = answer
        finally:
            self._waiting.pop(prompt.prompt_id, None)
        given = wire.dump(waiting.answer) if attrs.has(type(waiting.answer)) else waiting.answer
        try:
            return wire.load(given or {}, answer_type)
        except UsageError as error:
            _log.warning("A broken answer counts as a rejection: %s", error)
            return answer_type()

    def answer(self, prompt_id: str, answer: object) -> None:
        waiting = self._waiting.pop(prompt_id, None)
        if waiting is None:
            raise UsageError("That prompt is no longer waiting.")
        waiting.answer = answer
        waiting.scope.cancel()
