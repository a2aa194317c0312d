"""What the user's hooks say about a tool call. `agent/user_hooks` runs them."""

from typing import Protocol

from attrs import frozen

from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.changes import Intent
from perch_lsp.types.messages import ToolCall


@frozen(kw_only=True)
class Advice:
    refusal: Result | None = None
    allows: bool = False  # this counts as an allow rule, so a deny or a critical rating beats it
    rules: tuple[str, ...] = ()  # more allow rules, from the file that holds the command
    asks: str | None = None  # the reason
    new_call: ToolCall | None = None  # to assess in its place


class CallHooks(Protocol):
    async def before_call(self, call_id: str, tool: Tool, intent: Intent) -> Advice: ...

    async def before_prompt(self, call_id: str, tool: Tool, intent: Intent) -> Advice: ...

    def on_prompt(self, title: str) -> None: ...

    async def after_call(
        self, call_id: str, tool: Tool, intent: Intent, result: Result
    ) -> Result: ...
