"""Runs the tool calls of one reply, and records their results in order."""

import itertools
from collections.abc import Awaitable, Callable

import anyio
from attrs import frozen

from perch_lsp.agent.calls.gate import READ_FIRST, Gate
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Step
from perch_lsp.tools.base import Result
from perch_lsp.types.messages import Reply, ToolCall, ToolResult

_READS = "reads"  # the group of all read-only tools
_AFTER_REJECTION = "Not run, since the user rejected an earlier call."


@frozen
class CallRunner:
    _conversation: Conversation
    _tools: ToolRegistry
    _gate: Gate
    _store: Callable[[], Awaitable[None]]

    async def run(self, reply: Reply) -> Step:
        conversation, calls = self._conversation, reply.calls
        if not calls:
            return Step(reply)
        is_last_cut_off = reply.finish == "length" and reply.parts[-1] is calls[-1]
        try:
            goes_on = await self._run_in_order(calls[:-1] if is_last_cut_off else calls)
        finally:
            self._gate.answered.clear()
        if not goes_on:
            conversation.answer_open_calls(_AFTER_REJECTION)
            return Step(reply, rejected=True)
        conversation.answer_open_calls("Not run: its arguments were cut off.")
        results = [m for m in conversation.history[-len(calls) :] if isinstance(m, ToolResult)]
        final = {name for name, tool in self._tools.offered.items() if tool.concludes}
        return Step(reply, results, concluded=any(r.name in final for r in results if not r.failed))

    async def _run_in_order(self, calls: list[ToolCall]) -> bool:
        """Run consecutive calls of one parallel group together, and the rest one by one.

        After a rejection or a new message, only the calls that the user has already answered are
        run. Return False if the user rejected a call and so ended the turn.
        """
        conversation, done = self._conversation, 0
        goes_on, why_not = True, ""
        for group, members in itertools.groupby(calls, self._parallel_group):
            for together in [list(members)] if group else ([call] for call in members):
                if conversation.inbox and group != _READS and done:
                    why_not = why_not or READ_FIRST
                done += len(together)
                if why_not and together[0].id not in self._gate.answered:
                    for call in together:
                        conversation.record(ToolResult(call.id, call.name, why_not, failed=True))
                    continue
                results = await self._run_together(together, calls[done:])
                if any(result.ends_turn for result in results):
                    goes_on, why_not = False, _AFTER_REJECTION
                elif any(result.rejected for result in results):
                    why_not = why_not or "Not run: first heed what the user said."
                await self._store()
        return goes_on

    def _parallel_group(self, call: ToolCall) -> str | None:
        tool = self._tools.offered.get(call.name)
        if tool and tool.only_reads:
            return _READS
        return tool.name if tool and tool.runs_in_parallel else None

    async def _run_together(self, calls: list[ToolCall], later: list[ToolCall]) -> list[Result]:
        results: dict[str, Result] = {}

        async def run_one(call: ToolCall) -> None:
            await anyio.lowlevel.checkpoint_if_cancelled()
            results[call.id] = await self._gate.call(call, later)

        try:
            async with anyio.create_task_group() as group:
                for call in calls:
                    group.start_soon(run_one, call)
        finally:
            for call in calls:
                if text := self._gate.cancelled_results.get(call.id):
                    results[call.id] = Result(text, failed=True)
                if done := results.get(call.id):
                    result = ToolResult(call.id, call.name, done.text, done.failed, done.images)
                    self._conversation.record(result)
        return list(results.values())
