"""A chat as the user sees it: its items, and the numbered updates that keep a client in step."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar, cast, get_args

import attrs

from perch_lsp import wire
from perch_lsp.types.changes import ToolKind
from perch_lsp.types.items import (
    AnyItem,
    Item,
    NoticeItem,
    PlanItem,
    StopReason,
    SubagentItem,
    TaskItem,
    ToolCallItem,
    TurnItem,
    describe_status,
)
from perch_lsp.types.updates import (
    ItemAdded,
    ItemChanged,
    StreamedItem,
    TextAppended,
    Update,
    append_text,
    snapshot,
)

T = TypeVar("T", bound=Item)

_KINDS = {attrs.fields(cls).kind.default for cls in get_args(AnyItem)}
# Version 0.1.0 stored no `toolKind`. These are the tools that its clients knew by name.
_OLD_TOOL_KINDS = {
    "bash": ToolKind.SHELL,
    "run_in_background": ToolKind.BACKGROUND,
    "run_sandbox_code": ToolKind.CODE,
}


class Transcript:
    """Owns a chat's items, and emits an update for each change. An id is a position, from 1."""

    def __init__(
        self, chat_id: str, emit: Callable[[Update], None], stored: list[wire.Json], seq: int
    ) -> None:
        self.seq = seq
        self._chat_id = chat_id
        self._emit: Callable[[Update], None] = emit
        self._items = wire.load(list(map(_known, stored)), list[AnyItem])
        self.turn_id = self._items[-1].turn_id if stored else ""  # of the latest turn
        self._rewound = {i.id for i in self._items if isinstance(i, TurnItem) and i.rewound}
        self._unstored = {n for n, item in enumerate(self._items) if _end_if_abandoned(item)}
        abandoned = [self._items[position] for position in sorted(self._unstored)]
        self.abandoned_tasks = [i.task_id for i in abandoned if isinstance(i, TaskItem)]
        self.abandoned_subagents = [i.name for i in abandoned if isinstance(i, SubagentItem)]
        for item in self._items:
            _refresh_status_text(item)
            if isinstance(item, ToolCallItem) and item.tool_kind is None:
                item.tool_kind = _OLD_TOOL_KINDS.get(item.tool)

    def has_turn(self, turn_id: str) -> bool:
        return turn_id not in self._rewound and any(i.turn_id == turn_id for i in self._items)

    def add(self, item: T) -> T:
        """Give the item its id and turn, and show it. Change it only by `update` and `append`."""
        self._items.append(cast(AnyItem, item))
        item.id = str(len(self._items))
        if isinstance(item, TurnItem):
            self.turn_id = item.id
        item.turn_id = self.turn_id
        _refresh_status_text(item)
        self._emit(ItemAdded(self._chat_id, self._mark_changed(item), _snapshot(item)))
        return item

    def notice(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.add(NoticeItem(text=text, level=level))

    def update(self, item: Item, **values: Any) -> None:
        """Set those fields, and emit the ones that changed."""
        changed = _assign(item, values) | _refresh_status_text(item)
        if changed:
            seq = self._mark_changed(item)
            self._emit(ItemChanged(self._chat_id, seq, _snapshot(item), tuple(changed)))

    def append(self, item: StreamedItem, text: str) -> None:
        append_text(item, text)
        seq = self._mark_changed(item)
        self._emit(TextAppended(self._chat_id, seq, item.id, item.kind, item.turn_id, text))

    def page(self, before: int | None, limit: int) -> tuple[list[AnyItem], int | None]:
        """Return copies of the last items before that position, and the next page's `before`."""
        end = len(self._items) if before is None else min(before, len(self._items))
        shown = (n for n in reversed(range(end)) if self._items[n].turn_id not in self._rewound)
        positions = list(itertools.islice(shown, limit))[::-1]
        earlier = positions[0] if next(shown, None) is not None else None
        return [snapshot(self._items[position]) for position in positions], earlier

    def items_of(self, cls: type[T]) -> list[T]:
        """Return the items of that class, without those of rewound turns. Don't change them."""
        return [i for i in self._items if isinstance(i, cls) and i.turn_id not in self._rewound]

    def remove_action(self, text: str) -> None:
        """Take the button for that command off every notice, now that it has been used."""
        for notice in self.items_of(NoticeItem):
            if notice.actions:
                self.update(notice, actions=[one for one in notice.actions if one.text != text])

    def mark_rewound(self, is_rewound: Callable[[str], bool]) -> None:
        """Bring each turn's `rewound` flag up to date. `is_rewound` takes a turn's id."""
        for item in self._items:
            if isinstance(item, TurnItem) and is_rewound(item.id) != (item.id in self._rewound):
                self._rewound ^= {item.id}
                self.update(item, rewound=item.id in self._rewound)

    def take_unstored(self) -> dict[int, wire.Json]:
        """Return the items that changed since the last call, by position."""
        positions, self._unstored = self._unstored, set()
        return {position: wire.dump(self._items[position]) for position in positions}

    @contextlib.contextmanager
    def held_back(self) -> Iterator[None]:
        """Delay the updates made in this block until it ends."""
        held: list[Update] = []
        emit, self._emit = self._emit, held.append
        try:
            yield
        finally:
            self._emit = emit
            for update in held:
                emit(update)

    def _mark_changed(self, item: Item) -> int:
        """Note that the item needs storing, and return the number for its update."""
        self._unstored.add(int(item.id) - 1)
        self.seq += 1
        return self.seq


def _known(item: wire.Json) -> wire.Json:
    """Return a stored item, or a notice in its place if a later version added its kind."""
    if item["kind"] in _KINDS:
        return item
    return item | {"kind": "notice", "text": "A newer Perch is needed to show this item."}


def _snapshot(item: Item) -> AnyItem:
    return cast(AnyItem, snapshot(item))


def _assign(item: Item, values: dict[str, Any]) -> dict[str, Any]:
    """Set those fields, and return the ones that changed."""
    changed = {name: value for name, value in values.items() if getattr(item, name) != value}
    for name, value in changed.items():
        setattr(item, name, value)
    return changed


def _refresh_status_text(item: Item) -> dict[str, Any]:
    text = describe_status(item)
    return _assign(item, {"status_text": text}) if text else {}


def _end_if_abandoned(item: Item) -> bool:
    """End a stored item that was still in progress when its process died. Return whether it was."""
    match item:
        case TurnItem(status="running" | "waiting"):
            item.status, item.stop_reason = "ended", StopReason.CANCELLED
        case ToolCallItem(status="running" | "waiting") | TaskItem(status="running"):
            item.status = "cancelled"
        case SubagentItem(status="queued" | "running" | "waiting"):
            item.status, item.activity = "cancelled", None
        case PlanItem(status="proposed"):
            item.status = "cancelled"
        case _:
            return False
    return True
