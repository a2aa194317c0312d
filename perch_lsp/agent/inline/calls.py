"""Runs all the edits of an inline edit's reply as one change, so that one undo takes it back."""

import contextlib
import json
from collections.abc import Callable

import attrs
from attrs import frozen

from perch_lsp.agent.calls.gate import Gate
from perch_lsp.agent.calls.registry import ToolRegistry
from perch_lsp.agent.calls.runner import CallRunner
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Step
from perch_lsp.agent.inline.edit import Target
from perch_lsp.errors import PerchError
from perch_lsp.tools.aliases import translate
from perch_lsp.tools.arguments import parse
from perch_lsp.tools.files.editing import EditLocalFile
from perch_lsp.tools.files.patching import MultiEdit, Replacement
from perch_lsp.types.messages import Reply, ToolCall, ToolResult
from perch_lsp.workspace.diff import hunks
from perch_lsp.workspace.replace import made_unique, replace
from perch_lsp.workspace.roots import Roots


@frozen
class InlineCalls:
    _target: Target
    _conversation: Conversation
    _tools: ToolRegistry
    _roots: Callable[[], Roots]
    _gate: Gate
    _usual: CallRunner

    async def run(self, reply: Reply) -> Step:
        if reply.finish == "length":  # half of the change would be worse than none
            self._conversation.answer_open_calls("Not run: the reply was cut off.")
            return Step(reply)
        asked = list(filter(None, map(self._replacement, reply.calls)))
        if not asked or len(asked) < len(reply.calls):
            return await self._usual.run(reply)
        edits = _within(self._target, asked)
        name = self._roots().show(self._target.path)
        arguments = {"path": name, "edits": list(map(attrs.asdict, edits))}
        merged = ToolCall(reply.calls[0].id, MultiEdit.name, json.dumps(arguments))
        result = await self._gate.call(merged, [])
        results = [
            ToolResult(call.id, call.name, result.text, result.failed) for call in reply.calls
        ]
        for one in results:
            self._conversation.record(one)
        return Step(reply, results, rejected=result.ends_turn)

    def _replacement(self, call: ToolCall) -> Replacement | None:
        """Return what the call replaces in the target, if that is what it does."""
        target, tools = self._target, self._tools.understood
        with contextlib.suppress(PerchError):
            tool = parse(translate(call, tools), tools)
            if isinstance(tool, EditLocalFile) and self._roots().resolve(tool.path) == target.path:
                return Replacement(tool.old_text, tool.new_text, replace_all=tool.replace_all)
        return None


def _within(target: Target, asked: list[Replacement]) -> list[Replacement]:
    """Make each ambiguous replacement mean the selection, once the earlier ones are made."""
    text, lines, edits = target.text, target.lines, []
    for one in asked:
        old, new = one.old_text, one.new_text
        if not one.replace_all:
            old, new = made_unique(text, old, new, range(lines.start, lines.end))
        edits.append(Replacement(old, new, replace_all=one.replace_all))
        with contextlib.suppress(PerchError):  # the tool will report it
            after = replace(text, old, new, everywhere=one.replace_all, name="")
            text, lines = after, lines.after(hunks.between(text, after))
    return edits
