"""Runs the tool calls of one reply, and records their results in order."""

import itertools
from collections.abc import Awaitable, Callable

import anyio
from attrs import Factory, frozen

from perch_lsp.agent.calls.gate import READ_FIRST, STEERED, Gate
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Step
from perch_lsp.tools.aliases import translate
from perch_lsp.tools.base import Result
from perch_lsp.types.changes import ToolKind
from perch_lsp.types.messages import Reply, ToolCall, ToolResult

_READS = "reads"  # the group of all read-only tools
_AFTER_REJECTION = "Not run, since the user rejected an earlier call."
_AFTER_FAILURE = "Not run, since an edit before it failed."
_RUNS = (ToolKind.SHELL, ToolKind.BACKGROUND)


@frozen
class CallRunner:
    _conversation: Conversation
    _tools: ToolRegistry
    _gate: Gate
    _store: Callable[[], Awaitable[None]]
    _called: dict[str, str] = Factory(dict)  # by id: the name that the model used, maybe an alias

    async def run(self, reply: Reply) -> Step:
        conversation, calls = self._conversation, reply.calls
        if not calls:
            return Step(reply)
        is_last_cut_off = reply.finish == "length" and reply.parts[-1] is calls[-1]
        whole, tools = calls[:-1] if is_last_cut_off else calls, self._tools.understood
        self._called.update((call.id, call.name) for call in whole)
        try:
            goes_on = await self._run_in_order([translate(call, tools) for call in whole])
        finally:
            self._gate.prompter.answered.clear()
            self._called.clear()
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
        goes_on, why_not, has_failed_edit = True, "", False
        for group, members in itertools.groupby(calls, self._parallel_group):
            for together in [list(members)] if group else ([call] for call in members):
                if conversation.inbox and group != _READS and done:
                    why_not = why_not or READ_FIRST
                done += len(together)
                tool = self._tools.understood.get(together[0].name)
                kind = tool.kind if tool else None
                skipped = why_not or (_AFTER_FAILURE if has_failed_edit and kind in _RUNS else "")
                if skipped and together[0].id not in self._gate.prompter.answered:
                    for call in together:
                        if skipped == READ_FIRST:
                            self._gate.show_skipped(call, STEERED)
                        self._record(call, Result(skipped, failed=True))
                    continue
                results = await self._run_together(together, calls[done:])
                has_failed_edit |= kind is ToolKind.EDIT and results[0].failed
                if any(result.unanswered for result in results):
                    goes_on = not any(result.ends_turn for result in results)
                    why_not = "Not run, since nobody could answer for an earlier call."
                elif any(result.ends_turn for result in results):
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
                    self._record(call, done)
        return list(results.values())

    def _record(self, call: ToolCall, result: Result) -> None:
        name = self._called[call.id]
        self._conversation.record(
            ToolResult(call.id, name, result.text, result.failed, result.images)
        )
