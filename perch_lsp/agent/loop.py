"""The agent loop: ask the model, run its tool calls, and repeat until it has finished."""

from collections.abc import Awaitable, Callable

from attrs import frozen

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step, Stop, StopLoop
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import Reply
from perch_lsp.workspace.text import count

CONTINUE = "Send /continue to go on."


@frozen
class Loop:
    """The one loop of a chat's turn, a subagent and the learner."""

    conversation: Conversation
    ask_model: Callable[[], Awaitable[Reply]]  # in a chat, `RequestBuilder.send`
    run_calls: Callable[[Reply], Awaitable[Step]]  # in a chat, `CallRunner.run`
    hooks: Hook

    async def run(self, max_steps: int) -> Stop:
        try:
            for _ in range(max_steps):
                reason = await self._step()
                # A new message from the user keeps the loop going.
                if reason and not self.conversation.inbox:
                    return Stop(reason)
        except StopLoop as stopped:
            return stopped.stop
        message = f"Stopped after {count(max_steps, 'step')} (max_steps)."
        return Stop(StopReason.LIMIT, message, CONTINUE)

    async def _step(self) -> StopReason | None:
        await self.hooks.before_step()
        reply = await self.ask_model()
        step = await self.run_calls(reply)
        await self.hooks.after_step(step)
        if step.rejected:
            return StopReason.REJECTED
        is_finished = step.concluded or not reply.calls
        if is_finished and not await self.hooks.before_stop():
            return StopReason.DONE
        return None
