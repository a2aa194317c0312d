"""Prompts and finished items, as blocks of the chat document."""

from perch_lsp.server.plain.page import excerpt, fenced, inline, quoted
from perch_lsp.types.approvals import PermissionPrompt, PlanPrompt, Prompt
from perch_lsp.wire import Json
from perch_lsp.workspace.text import dollars, one_line

_DIFF_LINES, _OUTPUT_LINES, _FILES = 60, 12, 20
_COMMAND_TOOLS = ("bash", "run_sandbox_code")
_SHELL_TOOLS = ("bash", "run_in_background")
_BOXES = {"pending": " ", "in_progress": "~", "done": "x"}
_ENDINGS = {
    "done": "Done",
    "cancelled": "Stopped",
    "rejected": "Stopped at your rejection",
    "limit": "Stopped at a limit",
    "error": "Failed",
}


def paragraphs(*blocks: str | None) -> str:
    return "".join(block.rstrip("\n") + "\n\n" for block in blocks if block)


def by(helper_name: str | None, text: str) -> str:
    return f"[{helper_name}] {text}" if helper_name else text


def prompt_card(prompt: Prompt) -> str:
    """Nothing is cut short here, since it is what the user agrees to."""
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
    title = inline(by(prompt.helper, prompt.title))
    blocks = [f"### Allow? {title}", f"Risk {prompt.risk}: {inline(prompt.reason)}"]
    if prompt.command:
        blocks.append(fenced(prompt.command, "sh" if prompt.tool in _SHELL_TOOLS else ""))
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


def is_routine(call: Json) -> bool:
    """Whether it went well, and made no diff, ran nothing and has nothing to remark."""
    told = call.get("diff") or call.get("remark") or call["tool"] in _COMMAND_TOOLS
    return call["status"] == "done" and not told


def tool_call(item: Json, helper_name: str | None, *, with_diff: bool) -> str:
    status, text, diff = item["status"], item["text"].strip("\n"), item.get("diff")
    head = f"- {status.capitalize()}: {inline(by(helper_name, item['title']))}"
    if remark := item.get("remark"):
        head += f"\n  ({inline(remark)})"
    shows_text = text and (status == "failed" or item["tool"] in _COMMAND_TOOLS)
    return paragraphs(
        head,
        fenced(excerpt(diff, _DIFF_LINES), "diff") if diff and with_diff else None,
        fenced(excerpt(text, _OUTPUT_LINES, tail=True)) if shows_text else None,
    )


def task(item: Json) -> str:
    head = f"- Task {item['taskId']}, {item['status']}: {inline(item['command'])}"
    output = item["status"] == "failed" and item["text"].strip()
    return paragraphs(head, fenced(excerpt(output, _OUTPUT_LINES, tail=True)) if output else None)


def helper(item: Json) -> str:
    """Its start or its end. A report is fenced, since only the answer is quoted."""
    phase = f", phase {item['phase']}" if item.get("phase") else ""
    head = f"- Helper {inline(item['name'])}{phase}"
    if item["status"] == "running":
        return paragraphs(f"{head}, started: {inline(one_line(item['task'], 200))}")
    cost = f" ({dollars(item['costUsd'])})" if item.get("costUsd") is not None else ""
    report = item["text"].strip()
    return paragraphs(
        f"{head}, {item['status']}{cost}", report and fenced(excerpt(report, _OUTPUT_LINES))
    )


def actions(item: Json) -> str:
    rows = (f"- {inline(a['label'])}: send {inline(a['text'])}" for a in item.get("actions") or [])
    return paragraphs("\n".join(rows))


def todos(item: Json) -> str:
    rows = (f"- [{_BOXES[todo['status']]}] {inline(todo['text'])}" for todo in item["todos"])
    return paragraphs("\n".join(rows))


def notice(text: str, level: str = "info") -> str:
    label = "Note" if level == "info" else level.capitalize()
    if "\n" in text.strip():
        return paragraphs(f"**{label}:**", fenced(text))
    return paragraphs(f"**{label}:** {inline(text)}")


def ending(turn: Json) -> str:
    return f"{_ENDINGS[turn['stopReason']]}."


def summary(turn: Json, usage: Json | None) -> str:
    rows = [
        f"- {one['change'].capitalize()} {inline(one['path'])} +{one['added']} -{one['removed']}"
        for one in turn["files"][:_FILES]
    ]
    if len(turn["files"]) > _FILES:
        rows.append(f"- And {len(turn['files']) - _FILES:,} more")
    for check in turn["checks"]:
        outcome = f"exit {check['exitCode']}" if check.get("exitCode") is not None else "stopped"
        rows.append(f"- Ran {inline(excerpt(check['command'], 1))}: {outcome}")
    head = f"**{ending(turn)}**"
    if usage:
        head += f" {usage['inputTokens']:,} tokens in, {usage['outputTokens']:,} out"
        head += f", {dollars(usage['costUsd'])}" if usage.get("costUsd") is not None else ""
        if (used := usage.get("contextTokens")) and (limit := usage.get("contextLimit")):
            head += f"; context {used / limit:.0%} full"
    return paragraphs(head, "\n".join(rows))
