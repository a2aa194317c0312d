"""Writes a chat out as the user saw it, in Markdown or JSON."""

import json
from collections.abc import Iterator

from perch_lsp import wire
from perch_lsp.agent.transcript import Transcript
from perch_lsp.store.chats import StoredChat
from perch_lsp.types import items
from perch_lsp.types.changes import ToolKind
from perch_lsp.types.chats import ExportFormat
from perch_lsp.workspace.text import code_block, numbered_list, printable

_SHOWS_OUTPUT = (ToolKind.SHELL, ToolKind.CODE)


def export(chat: StoredChat, form: ExportFormat) -> str:
    head = chat.head
    shown, _ = Transcript(head.id, lambda _: None, chat.items, head.seq).page(None, len(chat.items))
    if form is ExportFormat.JSON:
        facts = {"chatId": head.id, "title": head.title, "updatedAt": head.when}
        whole = facts | {"workspace": chat.workspace, "items": wire.dump(shown)}
        return printable(json.dumps(whole, indent=2, ensure_ascii=False)) + "\n"
    blocks = [f"# {head.title or 'Chat'}", f"Chat {head.id}, last used {head.when}"]
    speaker = None
    for item in (item for item in shown if not item.parent_id):
        if own := [block.rstrip() for block in _blocks(item) if block.strip()]:
            now = "You" if isinstance(item, items.UserItem) else "Perch"
            blocks += own if now == speaker else [f"## {now}", *own]
            speaker = now
    return printable("\n\n".join(blocks)) + "\n"


def _blocks(item: items.AnyItem) -> Iterator[str]:
    match item:
        case items.UserItem():
            yield item.text
            yield f"Attached: {', '.join(item.context)}" if item.context else ""
        case items.MessageItem():
            yield item.text
        case items.ToolCallItem():
            yield f"- {item.title} ({item.status_text})"
            yield _fenced(item.text) if item.tool_kind in _SHOWS_OUTPUT else ""
            yield _fenced(item.diff, "diff")
        case items.TaskItem():
            yield f"- Task {item.task_id}: {item.command} ({item.status_text})"
            yield _fenced(item.text)
        case items.PlanItem():
            yield f"### Plan: {item.title} ({item.status_text})"
            yield numbered_list(item.steps)
            yield _quoted(item.feedback or "")
        case items.TodosItem():
            done = items.TodoStatus.DONE
            yield "\n".join(f"- [{'x' if t.status is done else ' '}] {t.text}" for t in item.todos)
        case items.SubagentItem():
            yield f"- Subagent {item.name}: {item.task} ({item.status_text})"
            yield _quoted(item.text)
        case items.FindingItem():
            yield f"- Finding {item.number}, {item.path}:{item.line} ({item.severity}): {item.text}"
            yield _fenced(item.diff, "diff")
        case items.NoticeItem():
            yield _quoted(item.text)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def _fenced(text: str | None, language: str = "") -> str:
    return code_block(text, language) if text else ""
