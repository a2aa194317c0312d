"""Describes tool calls, background tasks and subagents as ACP's tool calls."""

from pathlib import Path
from typing import Any

from acp import schema

from perch_lsp.acp.content import path_of
from perch_lsp.types.approvals import FilePreview, PermissionPrompt
from perch_lsp.types.changes import ChangeKind, ToolKind
from perch_lsp.types.items import SubagentItem, TaskItem, ToolCallItem
from perch_lsp.workspace.text import code_block

Card = ToolCallItem | TaskItem | SubagentItem
Content = schema.ContentToolCallContent | schema.FileEditToolCallContent
Fields = dict[str, Any]  # those that `ToolCallStart`, `ToolCallProgress` and `ToolCallUpdate` share

_KINDS: dict[ToolKind | None, str] = {
    ToolKind.READ: "read",
    ToolKind.SEARCH: "search",
    ToolKind.EDIT: "edit",
    ToolKind.MOVE: "move",
    ToolKind.DELETE: "delete",
    ToolKind.SHELL: "execute",
    ToolKind.BACKGROUND: "execute",
    ToolKind.CODE: "execute",
    ToolKind.FETCH: "fetch",
}
_STATUSES = {
    "queued": "pending",
    "waiting": "pending",
    "running": "in_progress",
    "done": "completed",
}
_GAP = "⋯\n"  # between the parts of a file that a diff shows


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def paragraph(text: str) -> Content:
    return schema.ContentToolCallContent(type="content", content=text_block(text))


def describe_card(item: Card, subagent: str | None) -> Fields:
    fields: Fields = {"tool_call_id": item.id, "status": _STATUSES.get(item.status, "failed")}
    if isinstance(item, SubagentItem):
        report = [paragraph(item.text)] if item.text else []
        title = f"Subagent {item.name}"
        return fields | {
            "title": title,
            "kind": "think",
            "content": [paragraph(item.task), *report],
        }
    path = path_of(item.uri) if isinstance(item, ToolCallItem) and item.uri else None
    content = [_diff(path, item.diff)] if item.diff else []
    content += [paragraph(code_block(item.text))] if item.text.strip() else []
    content += [paragraph(item.remark)] if item.remark else []
    if item.status in ("rejected", "cancelled"):  # ACP calls both of them failed
        content.append(paragraph(f"{(item.status_text or item.status).capitalize()}."))
    if isinstance(item, TaskItem):
        title, kind = f"In the background: {item.command}", "execute"
    else:
        title, kind = item.title, _KINDS.get(item.tool_kind, "other")
    return fields | {
        "title": _signed(title, subagent),
        "kind": kind,
        "content": content,
        "locations": [schema.ToolCallLocation(path=str(path))] if path else [],
    }


def describe_permission(prompt: PermissionPrompt) -> Fields:
    """Return all that the user must see before they allow it. Clients look first for a diff."""
    files = prompt.files or []
    content = [part for file in files for part in _preview(file)]
    content += [paragraph(code_block(prompt.command))] if prompt.command else []
    saves = f" This first saves {', '.join(prompt.saves)}." if prompt.saves else ""
    content.append(paragraph(f"Risk: {prompt.risk}. {prompt.reason}{saves}"))
    paths = [path_of(file.uri) for file in files]
    return {
        "title": _signed(prompt.title, prompt.helper),
        "kind": _KINDS.get(prompt.tool_kind, "other"),
        "content": content,
        "locations": [schema.ToolCallLocation(path=str(path)) for path in paths if path],
        "raw_input": {"command": prompt.command} if prompt.command else None,
    }


def _signed(title: str, subagent: str | None) -> str:
    return f"[{subagent}] {title}" if subagent else title


def _preview(file: FilePreview) -> list[Content]:
    diff = [_diff(path_of(file.uri), file.diff)] if file.diff else []
    if diff and file.change in (ChangeKind.EDIT, ChangeKind.CREATE):
        return diff
    to = f" to `{file.destination}`" if file.destination else ""
    return [*diff, paragraph(f"{file.change.capitalize()} `{file.path}`{to}")]


def _diff(path: Path | None, unified: str) -> Content:
    """Turn one file's diff into its old and new text. Any other diff is shown as it is."""
    first, *lines = unified.split("\n")
    is_plain = first.startswith("@@") and all(line[:1] in "@ +-\\" for line in lines)
    if not (path and is_plain):
        return paragraph(code_block(unified, "diff"))

    def side(marks: tuple[str, str]) -> str:
        kept = (line for line in lines if line.startswith(("@", *marks)))
        return "".join(_GAP if line.startswith("@") else f"{line[1:]}\n" for line in kept)

    return schema.FileEditToolCallContent(
        type="diff", path=str(path), old_text=side((" ", "-")) or None, new_text=side((" ", "+"))
    )
