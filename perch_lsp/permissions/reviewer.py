"""Asks Auto Review's second model whether an action may run. It is never shown tool output."""

import enum
import json
from collections.abc import Sequence
from importlib import resources

import anyio
from attrs import frozen

from perch_lsp import wire
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.models import Event, Model, Request, Retrying
from perch_lsp.types.messages import Reply, ToolSpec, UserMessage

_SECONDS = 60
_RETRIES = 2  # in an outage, asking the user is quicker than retrying
_MESSAGE_CHARACTERS = 60_000


class ReviewerDecision(enum.StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    ASK = "ask"


@frozen
class ReviewerVerdict:
    decision: ReviewerDecision
    reason: str


_VERDICT = ToolSpec(
    "verdict",
    "Decide on the action.",
    {
        "type": "object",
        "properties": {
            "decision": {"type": "string", "enum": [one.value for one in ReviewerDecision]},
            "reason": {"type": "string"},
        },
        "required": ["decision", "reason"],
    },
)


async def consult(
    model: Model, user_messages: Sequence[str], rules: str, action: wire.Json, chat_id: str
) -> Reply:
    """Ask the reviewer about an action. Raises PerchError if it doesn't reply in time."""
    # No message is shortened or left out, since any of them may say "never push".
    if sum(map(len, user_messages)) > _MESSAGE_CHARACTERS:
        raise PerchError("This chat's messages are too long for it to read.")
    case = {"project_rules": rules, "user_messages": list(user_messages), "action": action}
    message = UserMessage(json.dumps(case, ensure_ascii=False, indent=1))
    problem = f"{model.name} gave no answer in {_SECONDS} s."
    prompt = resources.files(__package__).joinpath("reviewer_prompt.md").read_text("utf-8").strip()
    with anyio.move_on_after(_SECONDS) as waiting:

        def on_event(event: Event) -> None:
            nonlocal problem
            if isinstance(event, Retrying) and (event.attempt > _RETRIES or event.delay_s > 5):
                problem = f"{event.reason.rstrip('.')}."
                waiting.cancel()

        request = Request(prompt, [message], [_VERDICT], f"{chat_id}-review")
        return await model.reply(request, on_event)
    raise PerchError(problem)


def read_verdict(reply: Reply) -> ReviewerVerdict:
    """Parse the reviewer's reply. Anything but one well-formed verdict raises PerchError."""
    if reply.finish != "complete" or [call.name for call in reply.calls] != [_VERDICT.name]:
        raise PerchError(f"{reply.model} gave no verdict.")
    try:
        return wire.load(json.loads(reply.calls[0].arguments), ReviewerVerdict)
    except (ValueError, RecursionError, UsageError):
        raise PerchError(f"{reply.model} gave a verdict that can't be read.") from None
