"""A tool call on its way through the gate."""

from collections.abc import Sequence

from attrs import define

from perch_lsp.agent.calls.card import CallCard
from perch_lsp.agent.calls.shell import CallShell
from perch_lsp.tools.base import Context, Tool
from perch_lsp.types.messages import ToolCall
from perch_lsp.wire import Json


@define
class Call:
    id: str
    later: Sequence[ToolCall]  # the rest of its reply
    tool: Tool
    card: CallCard
    context: Context
    shell: CallShell
    facts: Json  # for the trace
    rules: tuple[str, ...]  # more allow rules, from the file that holds its command
    has_told_hooks: bool = False  # that the user is about to be asked
