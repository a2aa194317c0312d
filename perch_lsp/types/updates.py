"""The updates that a chat sends to its front end, and the reducer that turns them into items."""

import collections
from typing import TypeVar

import attrs
from attrs import frozen

from perch_lsp import wire
from perch_lsp.types.items import (
    AnyItem,
    Item,
    MessageItem,
    SubagentItem,
    ThinkingItem,
    ToolCallItem,
    UsageItem,
)

T = TypeVar("T", bound=Item)
StreamedItem = MessageItem | ThinkingItem | ToolCallItem


@frozen
class WireUpdate:
    """Any update as docs/protocol.md spells it, and as `wire.dump` gives it."""

    chat_id: str
    seq: int
    item: wire.Json  # a whole item, or its id, kind and turn with the keys that changed


@frozen
class ItemAdded:
    chat_id: str
    seq: int
    item: AnyItem  # a snapshot

    def sets(self, field: str) -> bool:
        """Return whether this update gives that field of the item a new value."""
        return getattr(self.item, field, None) is not None

    def to_wire(self) -> WireUpdate:
        return WireUpdate(self.chat_id, self.seq, wire.dump(self.item))


@frozen
class ItemChanged:
    chat_id: str
    seq: int
    item: AnyItem  # a snapshot, taken after the change
    fields: tuple[str, ...]  # the names of those that changed

    def sets(self, field: str) -> bool:
        return field in self.fields

    def to_wire(self) -> WireUpdate:
        whole, keys = wire.dump(self.item), ["id", "kind", "turnId", *map(wire.camel, self.fields)]
        return WireUpdate(self.chat_id, self.seq, {key: whole.get(key) for key in keys})


@frozen
class TextAppended:
    """More of an item's text. It carries no snapshot, which would make each delta cost a copy."""

    chat_id: str
    seq: int
    item_id: str
    kind: str
    turn_id: str
    text: str

    def sets(self, field: str) -> bool:
        return field == "text"

    def to_wire(self) -> WireUpdate:
        keys = {"id": self.item_id, "kind": self.kind, "turnId": self.turn_id, "append": self.text}
        return WireUpdate(self.chat_id, self.seq, keys)


Update = ItemAdded | ItemChanged | TextAppended


class ItemReducer:
    """Builds each chat's items from its updates. An item's id is unique only within its chat."""

    def __init__(self) -> None:
        self._chats: dict[str, dict[str, AnyItem]] = collections.defaultdict(dict)

    def apply(self, update: Update) -> AnyItem | None:
        """Return the item as it is now, or None if text was appended to an unknown item."""
        items = self._chats[update.chat_id]
        if isinstance(update, TextAppended):
            if isinstance(item := items.get(update.item_id), StreamedItem):
                append_text(item, update.text)
            return item
        items[update.item.id] = snapshot(update.item)  # other subscribers get the same update
        return items[update.item.id]

    def get(self, chat_id: str, item_id: str) -> AnyItem | None:
        return self._chats[chat_id].get(item_id)

    def items_of(self, chat_id: str, cls: type[T]) -> list[T]:
        return [item for item in self._chats[chat_id].values() if isinstance(item, cls)]

    def subagent_name(self, chat_id: str, item: Item) -> str | None:
        """Return the name of the subagent whose work the item is, if any."""
        parent = self.get(chat_id, item.parent_id or "")
        return parent.name if isinstance(parent, SubagentItem) else None

    def usage(self, chat_id: str, turn_id: str) -> UsageItem | None:
        return next((i for i in self.items_of(chat_id, UsageItem) if i.turn_id == turn_id), None)

    def forget(self, chat_id: str) -> None:
        """Free a chat's items when its turn ends. One that changes later comes back whole."""
        self._chats.pop(chat_id, None)


def snapshot(item: T) -> T:
    """Return a copy that later changes to the item don't affect. Only its lists are mutable."""
    values = attrs.asdict(item, recurse=False)
    values |= {name: value.copy() for name, value in values.items() if isinstance(value, list)}
    return type(item)(**values)


def append_text(item: StreamedItem, text: str) -> None:
    whole, item.text = item.text, ""  # CPython grows a string in place if only one name holds it
    whole += text
    item.text = whole
