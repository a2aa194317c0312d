"""Formats prompts and finished items as Markdown blocks for the chat document."""

from perch_lsp.server.plain.page import excerpt, fenced, inline, quoted
from perch_lsp.types.approvals import PermissionPrompt, PlanPrompt, Prompt
from perch_lsp.types.changes import ToolKind
from perch_lsp.types.items import (
    FindingItem,
    NoticeItem,
    SubagentItem,
    TaskItem,
    TodosItem,
    ToolCallItem,
    TurnItem,
    UsageItem,
)
from perch_lsp.workspace.text import dollars, one_line

_DIFF_LINES, _OUTPUT_LINES, _FILES = 60, 12, 20
_SHOWS_OUTPUT = (ToolKind.SHELL, ToolKind.CODE)
_TAKES_SHELL_COMMAND = (ToolKind.SHELL, ToolKind.BACKGROUND)
_BOXES = {"pending": " ", "in_progress": "~", "done": "x"}


def paragraphs(*blocks: str | None) -> str:
    return "".join(block.rstrip("\n") + "\n\n" for block in blocks if block)


def attributed(subagent_name: str | None, text: str) -> str:
    return f"[{subagent_name}] {text}" if subagent_name else text


def prompt_card(prompt: Prompt) -> str:
    """Format a prompt in full. Nothing is shortened, since the user agrees to what is shown."""
    if isinstance(prompt, PermissionPrompt):
        blocks = _permission(prompt)
    elif isinstance(prompt, PlanPrompt):
        steps = (f"{n}. {inline(step)}" for n, step in enumerate(prompt.plan.steps, 1))
        blocks = [f"### Plan: {inline(prompt.plan.title)}", "\n".join(steps)]
    else:
        options = "\n".join(f"- Option: {inline(option)}" for option in prompt.options)
        who = f" from {inline(prompt.helper)}" if prompt.helper else ""
        blocks = [f"### Question{who}", quoted(prompt.question), options]
    return paragraphs(*blocks, "Answer with a code action.")


def _permission(prompt: PermissionPrompt) -> list[str]:
    title = inline(attributed(prompt.helper, prompt.title))
    blocks = [f"### Allow? {title}", f"{prompt.risk.capitalize()} risk. {inline(prompt.reason)}"]
    if prompt.command:
        language = "sh" if prompt.tool_kind in _TAKES_SHELL_COMMAND else ""
        blocks.append(fenced(prompt.command, language))
    for file in prompt.files or []:
        destination = f" to {inline(file.destination)}" if file.destination else ""
        blocks.append(f"{file.change.capitalize()} {inline(file.path)}{destination}")
        blocks.append(fenced(file.diff, "diff") if file.diff else "")
    if prompt.saves:
        blocks.append(f"It will wait for you to save {inline(', '.join(prompt.saves))}.")
    return blocks


def user_message(text: str, context: list[str]) -> str:
    attached = f"With {inline(', '.join(context))}" if context else None
    return paragraphs("## You", quoted(text.strip()), attached)


def is_routine(call: ToolCallItem) -> bool:
    """Return whether the call succeeded with no diff, remark or command output to show."""
    is_notable = call.diff or call.remark or call.tool_kind in _SHOWS_OUTPUT
    return call.status == "done" and not is_notable


def tool_call(call: ToolCallItem, subagent_name: str | None, *, with_diff: bool) -> str:
    status, text = (call.status_text or call.status).capitalize(), call.text.strip("\n")
    head = f"- {status}: {inline(attributed(subagent_name, call.title))}"
    if call.remark:
        head += f"\n  ({inline(call.remark)})"
    shows_text = text and (call.status == "failed" or call.tool_kind in _SHOWS_OUTPUT)
    return paragraphs(
        head,
        fenced(excerpt(call.diff, _DIFF_LINES), "diff") if call.diff and with_diff else None,
        fenced(excerpt(text, _OUTPUT_LINES, tail=True)) if shows_text else None,
    )


def task(item: TaskItem) -> str:
    head = f"- Task {item.task_id}, {item.status_text}: {inline(item.command)}"
    output = item.text.strip() if item.status == "failed" else ""
    return paragraphs(head, fenced(excerpt(output, _OUTPUT_LINES, tail=True)) if output else None)


def subagent(item: SubagentItem) -> str:
    """Format a subagent's start or end. Its report is fenced, as only the answer is quoted."""
    phase = f", phase {item.phase}" if item.phase else ""
    head = f"- Subagent {inline(item.name)}{phase}"
    if item.status == "running":
        return paragraphs(f"{head}, started: {inline(one_line(item.task, 200))}")
    cost = f" ({dollars(item.cost_usd)})" if item.cost_usd is not None else ""
    report = item.text.strip()
    return paragraphs(
        f"{head}, {item.status_text}{cost}", report and fenced(excerpt(report, _OUTPUT_LINES))
    )


def finding(item: FindingItem) -> str:
    head = f"- Finding {item.number}, {item.severity}, at {inline(item.path)}:{item.line}"
    if item.closed:
        return f"{head}: {inline(item.text)} ({item.closed})"
    fix = fenced(excerpt(item.diff, _DIFF_LINES), "diff") if item.diff else None
    return paragraphs(f"{head}: {inline(item.text)}", fix)


def actions(item: NoticeItem) -> str:
    rows = (f"- {inline(one.label)}: send {inline(one.text)}" for one in item.actions or [])
    return paragraphs("\n".join(rows))


def todos(item: TodosItem) -> str:
    rows = (f"- [{_BOXES[todo.status]}] {inline(todo.text)}" for todo in item.todos)
    return paragraphs("\n".join(rows))


def notice(text: str, level: str = "info") -> str:
    label = "Note" if level == "info" else level.capitalize()
    if "\n" in text.strip():
        return paragraphs(f"**{label}:**", fenced(text))
    return paragraphs(f"**{label}:** {inline(text)}")


def summary(turn: TurnItem, usage: UsageItem | None) -> str:
    rows = [
        f"- {file.change.capitalize()} {inline(file.path)} +{file.added} -{file.removed}"
        for file in turn.files[:_FILES]
    ]
    if len(turn.files) > _FILES:
        rows.append(f"- And {len(turn.files) - _FILES:,} more")
    for check in turn.checks:
        outcome = f"exit {check.exit_code}" if check.exit_code is not None else "stopped"
        rows.append(f"- Ran {inline(excerpt(check.command, 1))}: {outcome}")
    head = f"**{turn.status_text}.**"
    if usage:
        head += f" {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        head += f", {dollars(usage.cost_usd)}" if usage.cost_usd is not None else ""
        if usage.context_tokens and usage.context_limit:
            head += f"; context {usage.context_tokens / usage.context_limit:.0%} full"
    return paragraphs(head, "\n".join(rows))
