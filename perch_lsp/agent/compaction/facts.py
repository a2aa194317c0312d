"""What a compaction copies from the chat itself, since a summary might get it wrong."""

from collections.abc import Iterator

from perch_lsp.agent import tokens
from perch_lsp.agent.compaction import trimming
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.transcript import Transcript
from perch_lsp.execution.tasks import Tasks
from perch_lsp.types.items import PlanItem, TodosItem, ToolCallItem, TurnItem
from perch_lsp.types.messages import Message, UserMessage

_MAX_LISTED_FILES = 100
_MIN_REQUEST_TOKENS = 90  # a long request is cut to no less than this


def chat_facts(transcript: Transcript, stats: TurnStats, tasks: Tasks) -> Iterator[str]:
    """Describe the approved plan, the todos, the changed files and the running tasks."""
    if plans := [plan for plan in transcript.items_of(PlanItem) if plan.status == "approved"]:
        steps = (f"{n}. {step}" for n, step in enumerate(plans[-1].steps, 1))
        yield "\n".join([f"The approved plan: {plans[-1].title}", *steps])
    if lists := transcript.items_of(TodosItem):
        yield "\n".join(["Your todos:", *(f"- [{t.status}] {t.text}" for t in lists[-1].todos)])
    files = [file for turn in transcript.items_of(TurnItem) for file in turn.files]
    changed = {file.path: file for file in [*files, *stats.files]}
    # Of too many, the last are named. What commands changed in bulk must not push out the edits.
    edited = {call.uri for call in transcript.items_of(ToolCallItem) if call.diff}
    ordered = sorted(
        changed.values(), key=lambda file: (file.uri in edited, file.count is not None)
    )
    if names := [f"{file.path} ({file.change})" for file in ordered]:
        hidden = len(names) - _MAX_LISTED_FILES
        more = f", and {hidden} more" if hidden > 0 else ""
        yield f"Files that you changed: {', '.join(names[-_MAX_LISTED_FILES:])}{more}."
    yield from (task.describe() for task in tasks.running)


def list_requests(texts: list[str], room: int) -> str:
    """List the user's requests within `room` tokens.

    Long ones are cut first. Then the oldest are left out, except the first, which set the task.
    """
    requests: list[Message] = [UserMessage("", text) for text in texts]
    least = [min(tokens.of_message(request), _MIN_REQUEST_TOKENS) for request in requests]
    excess, left_out = sum(least) - room, 0
    while excess > 0 and left_out < len(requests) - 2:
        left_out += 1
        excess -= least[left_out]
    kept = trimming.shortened([requests[0], *requests[1 + left_out :]], room)
    rows = [f"- {one.context}" for one in kept if isinstance(one, UserMessage)]
    if left_out:
        rows.insert(1, f"[{left_out} left out]")
    return "\n".join(["What you were asked, oldest first:", *rows])
