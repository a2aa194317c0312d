"""Hooks that deal with a model whose replies are broken, or that repeats itself."""

from collections import deque

from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook, Step, StopLoop
from perch_lsp.agent.loop import CONTINUE
from perch_lsp.agent.reporter import Reporter
from perch_lsp.errors import PerchError
from perch_lsp.types.items import StopReason
from perch_lsp.types.messages import Reply

_MAX_BROKEN_REPLIES = 3  # in a row
_WARN_AT, _STOP_AT = 3, 5  # repeats
_LONGEST_CYCLE = 4  # steps
_CUT_OFF = (
    "Your reply was cut off by the output limit, and a call at its end was not run. Go on in "
    "smaller pieces: write a long file in several edits."
)
_MALFORMED = (
    "Your tool call was malformed, so it was not run. Call again with valid JSON arguments, and "
    "in smaller pieces if they were long."
)
_EMPTY = "Your reply was empty. Go on, or say what you did and what is left."
_REPEATED = "You have repeated the same calls with the same results. Try another way, or stop."
# By finish: what the user is told, and what the model is.
_PROBLEMS = {
    "length": ("was cut off by its output limit", _CUT_OFF),
    "malformed": ("had a malformed tool call", _MALFORMED),
}


def _is_broken(reply: Reply) -> bool:
    return reply.finish in _PROBLEMS or not (reply.calls or reply.text.strip())


class BrokenReplyRetry(Hook):
    """Asks the model to go on after a reply that was empty or cut off."""

    def __init__(self, conversation: Conversation, reporter: Reporter) -> None:
        self._conversation, self._reporter = conversation, reporter
        self._in_a_row = 0

    async def after_step(self, step: Step) -> None:
        if step.rejected:
            return
        self._in_a_row = self._in_a_row + 1 if _is_broken(step.reply) else 0
        if not self._in_a_row:
            return
        cut_off = step.reply.finish == "length"
        problem, reminder = _PROBLEMS.get(step.reply.finish, ("was empty", _EMPTY))
        if self._in_a_row >= _MAX_BROKEN_REPLIES:
            remedy = "Raise its provider's max_output_tokens" if cut_off else "Try another model"
            model = step.reply.model
            raise PerchError(f"The reply of {model} {problem} again and again. {remedy}.")
        self._reporter.notice(f"The reply {problem}; asking for the rest.", "warning")
        self._conversation.remind(reminder)

    async def before_stop(self) -> bool:
        return self._in_a_row > 0


class RepetitionGuard(Hook):
    """Warns, and then stops, a model that repeats the same calls and gets the same results."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._messages_read = conversation, conversation.messages_read
        self._steps: deque[int] = deque(maxlen=_STOP_AT * _LONGEST_CYCLE)  # a hash of each

    async def after_step(self, step: Step) -> None:
        conversation, calls = self._conversation, step.reply.calls
        if step.rejected or step.concluded or not calls or _is_broken(step.reply):
            return
        if self._messages_read != conversation.messages_read:  # the user has written since
            self._messages_read = conversation.messages_read
            self._steps.clear()
        before, asked = self._repeats(), tuple((call.name, call.arguments) for call in calls)
        self._steps.append(hash((asked, tuple(result.text for result in step.results))))
        repeats = self._repeats()
        if repeats >= _STOP_AT and not conversation.inbox:
            message = f"Stopped: the model made the same calls {repeats} times over."
            raise StopLoop(StopReason.LIMIT, message, CONTINUE)
        if before < _WARN_AT <= repeats:
            conversation.remind(_REPEATED)

    def _repeats(self) -> int:
        """Count how often the latest step, or cycle of steps, has run in a row."""
        steps = list(reversed(self._steps))

        def repeats_of(cycle: int) -> int:
            differing = (n for n, step in enumerate(steps) if step != steps[n % cycle])
            return next(differing, len(steps)) // cycle

        return max(map(repeats_of, range(1, _LONGEST_CYCLE + 1)))
