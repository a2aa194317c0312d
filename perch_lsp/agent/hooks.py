"""The points at which a feature can act in the loop. `assembly.py` lists the hooks in use."""

from attrs import Factory, frozen

from perch_lsp.models import Event
from perch_lsp.tools.base import Result, Tool
from perch_lsp.types.changes import Change, Intent
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import Reply, ToolResult


@frozen
class Step:
    """One reply of the model, and what came of its tool calls."""

    reply: Reply
    results: list[ToolResult] = Factory(list)
    rejected: bool = False  # the user rejected a call, and didn't say what to do instead
    concluded: bool = False  # a tool that ends the work has run


@frozen
class Stop:
    """Why the loop ended."""

    reason: StopReason
    message: str = ""  # for a limit: which one
    remedy: str = ""  # what the user can do about it


class StopLoop(Exception):
    """Ends the loop. Any hook method may raise it, except the three around a tool call."""

    def __init__(self, reason: StopReason, message: str = "", remedy: str = "") -> None:
        super().__init__(message)
        self.stop = Stop(reason, message, remedy)


class Hook:
    """Subclass this, and override the methods that you need. They are listed in calling order.

    An instance serves one conversation for one turn. To tell the model something, take the
    `Conversation` as an argument and call its `remind`.
    """

    async def before_step(self) -> None:
        """Runs once for each step, while the user's new messages are still in the inbox."""

    async def before_request(self) -> None:
        """Runs once the model is chosen. It runs again if the request is compacted or retried."""

    def on_reply_event(self, event: Event) -> None:
        """Runs for each piece of the reply, as it streams in. It must not block or raise."""

    async def before_tool(self, tool: Tool, intent: Intent) -> None:
        """Runs before permissions are checked. Raise PerchError to refuse the call."""

    async def before_change(self, change: Change) -> None:
        """Runs just before an allowed change is applied to a file."""

    async def after_tool(self, tool: Tool, result: Result) -> Result | None:
        """Runs after a tool has returned a result. Return another one to replace it."""
        return None

    async def after_step(self, step: Step) -> None:
        """Runs when all the calls of a reply have their results."""

    async def before_stop(self) -> bool:
        """Runs when the model has finished. Return True to send it another request instead."""
        return False


class Hooks(Hook):
    """Calls several hooks in order."""

    def __init__(self, *hooks: Hook) -> None:
        self._hooks = hooks

    async def before_step(self) -> None:
        for hook in self._hooks:
            await hook.before_step()

    async def before_request(self) -> None:
        for hook in self._hooks:
            await hook.before_request()

    def on_reply_event(self, event: Event) -> None:
        for hook in self._hooks:
            hook.on_reply_event(event)

    async def before_tool(self, tool: Tool, intent: Intent) -> None:
        for hook in self._hooks:
            await hook.before_tool(tool, intent)

    async def before_change(self, change: Change) -> None:
        for hook in self._hooks:
            await hook.before_change(change)

    async def after_tool(self, tool: Tool, result: Result) -> Result:
        for hook in self._hooks:
            result = await hook.after_tool(tool, result) or result
        return result

    async def after_step(self, step: Step) -> None:
        for hook in self._hooks:
            await hook.after_step(step)

    async def before_stop(self) -> bool:
        """Stop at the first hook that wants another request. The others run at the next stop."""
        for hook in self._hooks:
            if await hook.before_stop():
                return True
        return False
