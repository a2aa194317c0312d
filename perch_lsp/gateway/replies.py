"""Turns a chat's updates into whole messages, since Telegram's rate is too low for a stream."""

from collections.abc import Callable, Sequence

from perch_lsp.types.items import (
    Action,
    FindingItem,
    MessageItem,
    NoticeItem,
    StopReason,
    ToolCallItem,
    TurnItem,
)
from perch_lsp.types.updates import ItemAdded, ItemReducer, Update
from perch_lsp.workspace.text import listed


class Replies:
    def __init__(self, say: Callable[[str, Sequence[Action]], None]) -> None:
        self._say, self._items = say, ItemReducer()
        self._streaming: MessageItem | None = None

    def take(self, update: Update) -> bool:
        """Send what the update completes. Return whether it ends a turn."""
        item, is_new = self._items.apply(update), isinstance(update, ItemAdded)
        match item:
            case MessageItem(parent_id=None):
                if is_new:
                    self.flush()
                if is_new or (self._streaming and self._streaming.id == item.id):
                    self._streaming = item
            case ToolCallItem(parent_id=None) if is_new:
                self.flush()
            case NoticeItem() if is_new:
                self._say(item.text, item.actions or [])
            case FindingItem() if is_new:
                self._say(f"{item.path}:{item.line}: {item.text}\n\n{item.diff or ''}", [])
            case TurnItem(status="ended") if update.sets("status"):
                self.flush(_describe_end(item))
                self._items.forget(update.chat_id)
                return True
        return False

    def flush(self, ending: str = "") -> None:
        """Send the model's text so far."""
        message, self._streaming = self._streaming, None
        if text := "\n\n".join(filter(None, [message.text.strip() if message else "", ending])):
            self._say(text, [])


def _describe_end(turn: TurnItem) -> str:
    lines = []
    if turn.files:
        changes = (f"{file.path} (+{file.added} -{file.removed})" for file in turn.files)
        lines.append(f"Changed {listed(changes)}.")
    if turn.stop_reason not in (StopReason.DONE, StopReason.ERROR):  # an error has its notice
        lines.append(f"{turn.status_text}.")
    return "\n".join(lines)
