"""Sums up the turn of a `run`, for `--quiet` and for the last line of `--json`."""

from attrs import define, field

from perch_lsp import wire
from perch_lsp.types.chats import ChatInfo
from perch_lsp.types.items import MessageItem, StopReason, TurnItem
from perch_lsp.types.updates import ItemReducer, Update, WireUpdate


@define
class RunResult:
    _chat: ChatInfo
    _items: ItemReducer = field(init=False, factory=ItemReducer)
    _seq: int = field(init=False, default=0)

    def take(self, update: Update) -> None:
        if update.chat_id == self._chat.id:
            self._items.apply(update)
            self._seq = update.seq

    @property
    def _turn(self) -> TurnItem:
        return self._items.items_of(self._chat.id, TurnItem)[0]

    @property
    def has_called_model(self) -> bool:
        return self._items.usage(self._chat.id, self._turn.id) is not None

    @property
    def answer(self) -> str:
        """The model's last message. A turn that was cut short has only remarks along the way."""
        if self._turn.stop_reason is not StopReason.DONE:
            return ""
        messages = reversed(self._items.items_of(self._chat.id, MessageItem))
        texts = (message.text.rstrip() for message in messages if not message.parent_id)
        return next(filter(None, texts), "")

    def as_update(self, exit_code: int) -> WireUpdate:
        """Return it in the shape of an update, since readers skip kinds that they don't know."""
        chat, turn = self._chat, self._turn
        usage = self._items.usage(chat.id, turn.id)
        item = {
            "id": f"result-{turn.id}",
            "kind": "result",
            "turnId": turn.id,
            "answer": self.answer,
            "stopReason": turn.stop_reason,
            "exitCode": exit_code,
            "costUsd": usage.cost_usd if usage else 0,
            "files": wire.dump(turn.files),
            "checks": wire.dump(turn.checks),
            "worktree": str(chat.worktree) if chat.worktree and chat.worktree.is_dir() else None,
        }
        return WireUpdate(chat.id, self._seq + 1, item)
