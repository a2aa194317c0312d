"""A helper: a model with a context of its own, working within a turn."""

import logging
from itertools import takewhile

from perch_lsp.agent import briefing
from perch_lsp.agent.chat import Chat
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.loop import Loop
from perch_lsp.agent.summary import Summary
from perch_lsp.agent.thread import Letter, Thread
from perch_lsp.errors import PerchError
from perch_lsp.tools.read_tracker import ReadTracker
from perch_lsp.types.items import StopReason, SubagentItem, SubagentStatus
from perch_lsp.types.messages import Message, Reply, Text, ToolResult, UserMessage
from perch_lsp.workspace.text import clipped

_log = logging.getLogger(__name__)
_REPORT_CHARACTERS = 20_000
_HEARD = "The user has just written this; heed it if it bears on your task:\n"


class Helper(Thread):
    """It has no rights of its own: its calls pass the gate under its chat's settings."""

    helper: SubagentItem

    def __init__(self, chat: Chat, summary: Summary, item: SubagentItem, part: str) -> None:
        super().__init__(ReadTracker({}))
        self.chat, self.told, self.helper = chat, {}, chat.transcript.add(item)
        self.stop: StopReason | None = None
        self._asked: list[str] = []
        self._heard: list[Letter] = []
        self._part = briefing.prompt(part)
        self._loop = Loop(self, summary, TurnDialogue(chat, summary.turn, item))

    @property
    def name(self) -> str:
        return self.helper.name

    @property
    def report(self) -> str:
        """For the agent that it works for."""
        item = self.helper
        return f"{item.name} {'reports' if item.status == 'done' else item.status}:\n{item.text}"

    def said(self) -> list[str]:
        return self._asked

    def hear(self, letter: Letter) -> None:
        """A word from the user, which can't wait until the main agent reads it."""
        if not any(letter is heard for heard in self._heard):
            self._heard.append(letter)
            self._post(_HEARD + letter.text)

    def _post(self, text: str) -> None:
        self._asked.append(text)
        self._loop.post(Letter(text, []))

    async def work(self, task: str) -> None:
        """Whatever happens is in `report` afterwards. It can be given a further task."""
        chat = self.chat
        self._post(task if self.history else f"{self._part}\n\n{task}")
        for letter in chat.inbox:
            self.hear(letter)
        chat.helpers.append(self)
        chat.transcript.update(self.helper, status="running")
        self.stop, problem = StopReason.CANCELLED, "It was stopped."
        try:
            self.stop = await self._loop.run()
            rejected = "The user rejected one of its calls, or was not there to answer."
            problem = {StopReason.DONE: "", StopReason.REJECTED: rejected}.get(
                self.stop, self._loop.limit
            )
        except PerchError as error:
            self.stop, problem = StopReason.ERROR, str(error)
        except Exception as error:
            _log.exception("A helper failed")
            self.stop, problem = StopReason.ERROR, f"It met a fault in Perch: {error!r}"
        finally:
            chat.helpers.remove(self)
            self.answer_open_calls("Not run: you were stopped first.")
            status: SubagentStatus = "failed" if problem else "done"
            status = "cancelled" if self.stop is StopReason.CANCELLED else status
            words = clipped(self._last_words(), _REPORT_CHARACTERS)
            if problem and words:
                words = f"Its last words: {words}"
            self.finish(status, f"{problem} {words}".strip())

    def finish(self, status: SubagentStatus, text: str) -> None:
        self.chat.transcript.update(self.helper, status=status, text=text, activity=None)

    def _last_words(self) -> str:
        last = self.history[-1] if self.history else None
        if isinstance(last, ToolResult) and any(t.name == last.name for t in self.own_tools):
            return last.text
        # A report may come in pieces: cut off by the output limit, or followed by an aside.
        since_asked = takewhile(lambda m: not _is_task(m), reversed(self.history))
        pieces: list[str] = []
        for reply in (message for message in since_asked if isinstance(message, Reply)):
            if pieces and reply.calls:
                break
            if text := "".join(p.text for p in reply.parts if isinstance(p, Text)).strip():
                pieces.insert(0, text)
        return "\n\n".join(pieces)


def _is_task(message: Message) -> bool:
    return isinstance(message, UserMessage) and not message.text.startswith(_HEARD)
