"""A chat as the user sees it: its items, and the numbered updates that keep a client in step."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

import attrs

from perch_lsp import wire
from perch_lsp.types.items import (
    Item,
    MessageItem,
    NoticeItem,
    ThinkingItem,
    ToolCallItem,
    TurnItem,
    Update,
)

T = TypeVar("T", bound=Item)

_LIVE = ("queued", "running", "waiting", "proposed")
# What an item that was still live becomes when its process has died.
_ABANDONED: dict[str, wire.Json] = {
    "turn": {"status": "ended", "stopReason": "cancelled"},
    "toolCall": {"status": "cancelled"},
    "task": {"status": "cancelled"},
    "helper": {"status": "cancelled", "activity": None},
    "plan": {"status": "rejected"},
}


class Transcript:
    def __init__(
        self, chat_id: str, emit: Callable[[Update], None], stored: list[wire.Json], seq: int
    ) -> None:
        self.seq = seq
        self._chat_id = chat_id
        self._emit: Callable[[Update], None] = emit
        self._items: list[Item | wire.Json] = list(stored)
        self._unstored: set[int] = set()
        self._turn_id = next((item["turnId"] for item in reversed(stored)), "")
        self._rewound = {item["id"] for item in stored if item.get("rewound")}
        live = {n: item for n, item in enumerate(stored) if item.get("status") in _LIVE}
        self.abandoned_tasks = [i["taskId"] for i in live.values() if i["kind"] == "task"]
        self.abandoned_helpers = [i["name"] for i in live.values() if i["kind"] == "helper"]
        for item in live.values():
            item.update(_ABANDONED.get(item["kind"], {}))
        self._unstored.update(live)

    @property
    def turn_id(self) -> str:
        """The latest turn's."""
        return self._turn_id

    def has_turn(self, turn_id: str) -> bool:
        return turn_id not in self._rewound and any(_turn_of(i) == turn_id for i in self._items)

    def add(self, item: T) -> T:
        self._items.append(item)
        item.id = str(len(self._items))
        if isinstance(item, TurnItem):
            self._turn_id = item.id
        item.turn_id = self._turn_id
        self._send(item, wire.dump(item))
        return item

    def notice(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.add(NoticeItem(text=text, level=level))

    def update(self, item: Item, **values: Any) -> None:
        changed = {name: value for name, value in values.items() if getattr(item, name) != value}
        for name, value in changed.items():
            setattr(item, name, value)
        if changed:
            whole = wire.dump(item)
            keys = ["id", "kind", "turnId", *map(wire.camel, changed)]
            self._send(item, {key: whole.get(key) for key in keys})

    def append(self, item: MessageItem | ThinkingItem | ToolCallItem, text: str) -> None:
        whole, item.text = item.text, ""  # CPython grows a string in place if one name holds it
        whole += text
        item.text = whole
        self._send(item, {"id": item.id, "kind": item.kind, "turnId": item.turn_id, "append": text})

    def page(self, before: int | None, limit: int) -> tuple[list[wire.Json], int | None]:
        """The items before that position, and the position for the page before them."""
        end = len(self._items) if before is None else min(before, len(self._items))
        shown = (n for n in reversed(range(end)) if _turn_of(self._items[n]) not in self._rewound)
        positions = list(itertools.islice(shown, limit))[::-1]
        earlier = positions[0] if next(shown, None) is not None else None
        return [wire.dump(self._items[position]) for position in positions], earlier

    def items_of(self, kind: type[T]) -> list[T]:
        """The items of that class, without those of rewound turns."""
        name = attrs.fields_dict(kind)["kind"].default
        return [wire.load(item, kind) for item in self.of_kind(str(name))]

    def of_kind(self, kind: str) -> list[wire.Json]:
        """Those that no rewind has left out."""
        found = (item for item in self._items if _kind_of(item) == kind)
        return [wire.dump(item) for item in found if _turn_of(item) not in self._rewound]

    def mark_rewound(self, is_rewound: Callable[[str], bool]) -> None:
        for position, item in enumerate(self._items):
            turn_id = _turn_of(item)
            if turn_id == str(position + 1) and is_rewound(turn_id) != (turn_id in self._rewound):
                self._rewound ^= {turn_id}
                turn = item if isinstance(item, TurnItem) else wire.load(item, TurnItem)
                self._items[position] = turn
                self.update(turn, rewound=turn_id in self._rewound)

    def take_unstored(self) -> dict[int, wire.Json]:
        positions, self._unstored = self._unstored, set()
        return {position: wire.dump(self._items[position]) for position in positions}

    @contextlib.contextmanager
    def held_back(self) -> Iterator[None]:
        """Updates made inside are sent at its end."""
        held: list[Update] = []
        emit, self._emit = self._emit, held.append
        try:
            yield
        finally:
            self._emit = emit
            for update in held:
                emit(update)

    def _send(self, item: Item, keys: wire.Json) -> None:
        self.seq += 1
        self._unstored.add(int(item.id) - 1)
        self._emit(Update(self._chat_id, self.seq, keys))


def _turn_of(item: Item | wire.Json) -> str:
    return item.turn_id if isinstance(item, Item) else str(item["turnId"])


def _kind_of(item: Item | wire.Json) -> str:
    return str(item["kind"] if isinstance(item, dict) else getattr(item, "kind", ""))
