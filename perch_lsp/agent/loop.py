"""The loop of model and tools, which a turn and each of its helpers run. It only emits updates."""

import itertools

import anyio

from perch_lsp.agent import repetition
from perch_lsp.agent.asking import Asking
from perch_lsp.agent.attachments import attached_text
from perch_lsp.agent.corrections import tell_corrections
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.gate import READ_FIRST, Gate
from perch_lsp.agent.knowing import Knowing
from perch_lsp.agent.summary import OverCap, Summary
from perch_lsp.agent.thread import Letter, Thread
from perch_lsp.errors import PerchError
from perch_lsp.models import Model
from perch_lsp.tools.base import Result, Team
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import Reply, Text, ToolCall, ToolResult, UserMessage
from perch_lsp.workspace.text import count

_BROKEN_REPLIES = 3  # in a row
_CUT_OFF = (
    "Your reply was cut off by the output limit, and a call at its end was not run. Go on in "
    "smaller pieces: write a long file in several edits."
)
_EMPTY = "Your reply was empty. Go on, or say what you did and what is left."
_CIRCLES = "You have repeated the same calls with the same results. Try another way, or stop."


class Loop:
    def __init__(
        self, thread: Thread, summary: Summary, dialogue: TurnDialogue, team: Team | None = None
    ) -> None:
        self._thread, self._chat, self._summary = thread, thread.chat, summary
        self._dialogue, self._team = dialogue, team
        self.knowing = Knowing(thread)
        self.limit = ""  # why it stopped at a limit
        self._asking = Asking(thread, summary, self.knowing, self.read_letters)
        self._gate = Gate(thread, dialogue, summary, self.knowing, team)
        self._repetition = repetition.Repetition()
        self._broken_replies = 0

    async def run(self) -> StopReason:
        thread, chat = self._thread, self._chat
        for step in range(chat.config.max_steps):
            if self._team and not self._team.hand_in() and not thread.inbox:
                return StopReason.REJECTED
            if thread is chat:
                await tell_corrections(chat, is_first_step=not step)
            try:
                reply, model = await self._asking.reply()
            except OverCap as cap:
                return self._limit(str(cap), "")
            await chat.store()
            stop = await self._act(reply, model)
            if stop is StopReason.DONE and await self._has_more_to_hear():
                continue
            # A word from the user outweighs the model's wish to stop.
            if stop and not thread.inbox:
                return stop
        return self._limit(f"Stopped after {count(chat.config.max_steps, 'step')} (max_steps).")

    def post(self, letter: Letter) -> None:
        self._thread.inbox.append(letter)
        self._dialogue.letter_came.set()

    async def read_letters(self) -> None:
        inbox = self._thread.inbox
        while inbox:
            context = await attached_text(self._chat, inbox[0].attachments)
            self._thread.record(UserMessage(inbox.pop(0).text, context))
            self._repetition.reset()
        self._dialogue.letter_came = anyio.Event()

    async def _has_more_to_hear(self) -> bool:
        return bool(self._team and await self._team.next_report()) or self.knowing.hold()

    async def _act(self, reply: Reply, model: Model) -> StopReason | None:
        cut_off, calls = reply.finish == "length", reply.calls
        whole = calls[:-1] if cut_off and calls and reply.parts[-1] is calls[-1] else calls
        if reply.finish == "refusal":
            raise PerchError(f"{model.name} declined to answer. Rephrase, or try another model.")
        goes_on = await self._run_calls(whole, model)
        await self._gate.problems.report()
        if not goes_on:
            self._thread.answer_open_calls("Not run, since the user rejected an earlier call.")
            return StopReason.REJECTED
        self._thread.answer_open_calls("Not run: its arguments were cut off.")
        has_text = any(isinstance(part, Text) and part.text.strip() for part in reply.parts)
        if cut_off or not (calls or has_text):
            self._ask_again(model, cut_off)
            return None
        self._broken_replies = 0
        if not calls or self._has_concluded(calls):
            return StopReason.DONE
        return self._watch_for_circles(calls)

    def _company(self, call: ToolCall) -> str | None:
        tool = self._asking.tools.get(call.name)
        if tool and tool.only_reads:
            return "reads"
        return tool.name if tool and tool.runs_in_parallel else None

    def _results(self, calls: list[ToolCall]) -> list[ToolResult]:
        return [m for m in self._thread.history[-len(calls) :] if isinstance(m, ToolResult)]

    def _has_concluded(self, calls: list[ToolCall]) -> bool:
        final = {name for name, tool in self._asking.tools.items() if tool.concludes}
        return any(not result.failed and result.name in final for result in self._results(calls))

    async def _run_calls(self, calls: list[ToolCall], model: Model) -> bool:
        """Neighbours of a kind run together, and all else in order. False if the user said stop."""
        for kind, group in itertools.groupby(calls, self._company):
            for batch in [list(group)] if kind else ([call] for call in group):
                if self._thread.inbox and kind != "reads" and batch[0] is not calls[0]:
                    self._thread.answer_open_calls(READ_FIRST)
                    return True
                results = await self._run_together(batch, model)
                if any(result.ends_turn for result in results):
                    return False
                if any(result.rejected for result in results):
                    self._thread.answer_open_calls("Not run: first heed what the user said.")
                    return True
                await self._chat.store()
        return True

    async def _run_together(self, calls: list[ToolCall], model: Model) -> list[Result]:
        results: dict[str, Result] = {}

        async def run_one(call: ToolCall) -> None:
            await anyio.lowlevel.checkpoint_if_cancelled()
            results[call.id] = await self._gate.call(call, self._asking.tools, model.takes_images)

        try:
            async with anyio.create_task_group() as group:
                for call in calls:
                    group.start_soon(run_one, call)
        finally:
            for call in calls:
                if text := self._gate.cut_short.get(call.id):
                    results[call.id] = Result(text, failed=True)
                if done := results.get(call.id):
                    result = ToolResult(call.id, call.name, done.text, done.failed, done.images)
                    self._thread.record(result)
        return list(results.values())

    def _ask_again(self, model: Model, cut_off: bool) -> None:
        self._broken_replies += 1
        problem = "was cut off by its output limit" if cut_off else "was empty"
        if self._broken_replies >= _BROKEN_REPLIES:
            remedy = "Raise its provider's max_output_tokens" if cut_off else "Try another model"
            raise PerchError(f"The reply of {model.name} {problem} again and again. {remedy}.")
        self._thread.notice(f"The reply {problem}; asking for the rest.", "warning")
        self._thread.news.append(_CUT_OFF if cut_off else _EMPTY)

    def _watch_for_circles(self, calls: list[ToolCall]) -> StopReason | None:
        results = self._results(calls)
        before, rounds = self._repetition.rounds, self._repetition.observe(calls, results)
        if rounds >= repetition.STOP_AT and not self._thread.inbox:
            return self._limit(f"Stopped: the model made the same calls {rounds} times over.")
        if before < repetition.WARN_AT <= rounds:
            self._thread.news.append(_CIRCLES)
        return None

    def _limit(self, why: str, remedy: str = " Send /continue to go on.") -> StopReason:
        self.limit = why
        if not self._thread.helper:
            self._thread.notice(why + remedy, "warning")
        return StopReason.LIMIT
