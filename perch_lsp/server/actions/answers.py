"""Offers the answers to a waiting prompt as code actions."""

from collections.abc import Iterator

from perch_lsp import wire
from perch_lsp.server import protocol
from perch_lsp.server.actions.choice import Choice
from perch_lsp.types.approvals import PermissionPrompt, PlanPrompt, Prompt, QuestionPrompt
from perch_lsp.workspace.text import one_line


def subject(prompt: Prompt) -> str:
    if isinstance(prompt, PermissionPrompt):
        return prompt.title
    return prompt.plan.title if isinstance(prompt, PlanPrompt) else prompt.question


def answers(prompt: Prompt, draft: str) -> Iterator[Choice]:
    """Yield a choice for each answer. `draft` is the unsent text in the chat document, if any."""
    for label, answer in _labelled(prompt, draft):
        title = f"Perch: {label} ({one_line(subject(prompt))})"
        yield Choice(title, protocol.ANSWER_COMMAND, {"promptId": prompt.prompt_id, **answer})


def _labelled(prompt: Prompt, draft: str) -> Iterator[tuple[str, wire.Json]]:
    if isinstance(prompt, QuestionPrompt):
        if draft:
            yield "Answer with my message", {"answer": draft}
        for option in prompt.options:
            yield f"Answer {one_line(option)}", {"answer": option}
    elif isinstance(prompt, PlanPrompt):
        yield "Approve the plan", {"decision": "approve"}
        yield "Approve, and apply edits from here on", {"decision": "approve", "autoEdits": True}
        if draft:
            yield "Revise with my message", {"decision": "revise", "feedback": draft}
    else:
        yield "Allow", {"decision": "allowOnce"}
        if prompt.always:
            yield prompt.always, {"decision": "allowAlways"}
        if draft:
            yield "Reject with my message", {"decision": "reject", "feedback": draft}
    yield "Reject", {"decision": "reject"}
