"""A subagent: a model with a conversation of its own, which works within a turn."""

import logging
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path

from attrs import Factory, frozen

from perch_lsp.agent.conversation import Conversation, QueuedMessage
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.loop import Loop
from perch_lsp.agent.reporter import Reporter, SubagentReporter
from perch_lsp.agent.role import Role
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.subagents.role import SubagentRole
from perch_lsp.agent.texts import prompt_text
from perch_lsp.errors import PerchError
from perch_lsp.types.items import StopReason, SubagentItem, SubagentStatus
from perch_lsp.types.messages import Message, Reply, ToolResult, UserMessage
from perch_lsp.workspace.text import clipped

_log = logging.getLogger(__name__)
_REPORT_CHARACTERS = 20_000
_RELAYED = "The user has just written this; heed it if it bears on your task:\n"


@frozen
class SubagentPool:
    """What a turn's subagents share: their chat's parts, and the list of those at work."""

    chat_conversation: Conversation
    chat_reporter: Reporter
    options: ChatOptions
    new_loop: Callable[[Conversation, Reporter, Role, Iterable[Hook]], Loop]
    running: list["Subagent"] = Factory(list)


class Subagent:
    def __init__(
        self, pool: SubagentPool, card: SubagentItem, role: SubagentRole, *hooks: Hook
    ) -> None:
        self._pool, self._role, self.card = pool, role, card
        self._reporter = SubagentReporter(pool.chat_reporter, card)
        self._conversation = Conversation(f"{pool.chat_conversation.id}-{card.id}")
        self._loop = pool.new_loop(self._conversation, self._reporter, role, hooks)
        self._tasks: list[str] = []
        self._relayed: list[QueuedMessage] = []
        self.stop_reason: StopReason | None = None  # None until it has worked

    @property
    def report(self) -> str:
        """The result, as the main agent is given it."""
        card = self.card
        return f"{card.name} {'reports' if card.status == 'done' else card.status}:\n{card.text}"

    def relay(self, message: QueuedMessage) -> None:
        """Pass on a message from the user, which can't wait until the main agent reads it."""
        is_new = not any(message is earlier for earlier in self._relayed)
        if is_new and self._role.hears_user:
            self._relayed.append(message)
            self._conversation.post(QueuedMessage(_RELAYED + message.text))

    async def work(self, task: str, about: Iterable[Path] = ()) -> None:
        """Do a task, and put the result or the failure in `report`. Further tasks may follow.

        It is given the rules for the files in `about`.
        """
        pool, conversation = self._pool, self._conversation
        if not conversation.history:
            parts = prompt_text(self._role.prompt), self._role.instructions, task
            task = "\n\n".join(filter(None, parts))
        self._tasks.append(task)
        conversation.post(QueuedMessage(task, about=list(about)))
        for message in pool.chat_conversation.inbox:
            self.relay(message)
        pool.running.append(self)
        self._reporter.update_card(status="running")
        self.stop_reason, problem = StopReason.CANCELLED, "It was stopped."
        try:
            most = pool.options.config.max_steps
            stop = await self._loop.run(min(self._role.max_steps or most, most))
            self.stop_reason, problem = stop.reason, stop.message
            if stop.reason is StopReason.REJECTED:
                problem = "The user rejected one of its calls, or was not there to answer."
        except PerchError as error:
            self.stop_reason, problem = StopReason.ERROR, str(error)
        except Exception as error:
            _log.exception("A subagent failed")
            self.stop_reason, problem = StopReason.ERROR, f"It met a fault in Perch: {error!r}"
        finally:
            pool.running.remove(self)
            conversation.answer_open_calls("Not run: you were stopped first.")
            status: SubagentStatus = "failed" if problem else "done"
            status = "cancelled" if self.stop_reason is StopReason.CANCELLED else status
            answer = clipped(self._final_answer(), _REPORT_CHARACTERS)
            if problem and answer:
                answer = f"Its last words: {answer}"
            self.finish(status, f"{problem} {answer}".strip())

    def finish(self, status: SubagentStatus, text: str) -> None:
        self._reporter.update_card(status=status, text=text, activity=None)

    def cancel_if_unstarted(self) -> None:
        if self.stop_reason is None:
            self.finish("cancelled", "It never began.")

    def _final_answer(self) -> str:
        """Return the result of its concluding tool, or else the text since its last tool call."""
        history = self._conversation.history
        last, own = history[-1] if history else None, self._role.extra_tools
        if isinstance(last, ToolResult) and any(tool.name == last.name for tool in own):
            return last.text
        # The text may span replies: one was cut off by the output limit, or the user wrote.
        since_task = takewhile(lambda message: not self._is_task(message), reversed(history))
        pieces: list[str] = []
        for reply in (message for message in since_task if isinstance(message, Reply)):
            if pieces and reply.calls:
                break
            if text := reply.text.strip():
                pieces.insert(0, text)
        return "\n\n".join(pieces)

    def _is_task(self, message: Message) -> bool:
        return isinstance(message, UserMessage) and message.text in self._tasks
