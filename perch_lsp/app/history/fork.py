"""Works out what a fork keeps of a chat."""

import uuid

from attrs import evolve, frozen

from perch_lsp import wire
from perch_lsp.agent.state.stored import ChatState, is_visible
from perch_lsp.errors import UsageError
from perch_lsp.store.chats import ChatHead, StoredChat
from perch_lsp.types.messages import UserMessage
from perch_lsp.wire import Json

_SUFFIX = " (fork)"
_PARTIAL = (
    "This chat is a fork from an earlier point of another. The files were not taken back to that "
    "point, so read them again before you rely on them."
)


@frozen
class Fork:
    head: ChatHead
    items: list[Json]
    message_count: int  # it has that many of the original's messages, from the first on
    answer_count: int
    draft: str | None


def plan_fork(chat: StoredChat, item_id: str | None) -> Fork:
    """Keep all that is before a user's message, or all up to the end of another item's turn."""
    original = wire.load(chat.head.state, ChatState)
    item_count, message_count, draft = _cut(chat, item_id)
    last_turn = int(chat.items[item_count - 1]["turnId"] or 0) if item_count else 0
    # None can be undone in the fork, since its journal has none of the original's changes.
    rewinds = [r for r in (*original.rewinds, *original.dropped) if r.turn <= last_turn]
    items = [
        item | {"rewound": not is_visible(item["id"], rewinds)} if "rewound" in item else item
        for item in chat.items[:item_count]
    ]
    state = evolve(
        original,
        plan_approved=False,
        waiting_plan=None,
        listed=True,
        unread=False,
        worktree=None,
        worktree_made=False,
        follow_ups=[],
        answers=[(turn, text) for turn, text in original.answers if int(turn or 0) <= last_turn],
        attached=[],
        rewinds=[],
        dropped=rewinds,
        spent={},
    )
    if message_count < len(chat.messages):
        state = evolve(state, told={}, news=[_PARTIAL] if message_count else [])
    if original.worktree and items:
        left = (
            f"This fork works in the project itself, {chat.workspace}, not in the worktree "
            f"{original.worktree}. Changes that were never applied from there are not here."
        )
        state = evolve(state, told={}, news=[*state.news, left])
        place = {"id": str(len(items) + 1), "turnId": str(last_turn)}
        items.append(place | {"kind": "notice", "level": "info", "text": left})
    title = chat.head.title.removesuffix(_SUFFIX) or "Chat"
    head = ChatHead(uuid.uuid4().hex[:12], title + _SUFFIX, len(items), wire.dump(state))
    return Fork(head, items, message_count, len(state.answers), draft)


def _cut(chat: StoredChat, item_id: str | None) -> tuple[int, int, str | None]:
    """Return how many items and messages are kept, and the text of the message that is cut off."""
    if item_id is None:
        return len(chat.items), len(chat.messages), None
    place = next((n for n, item in enumerate(chat.items) if item["id"] == item_id), None)
    if place is None:
        raise UsageError(f"This chat has no item {item_id[:40]!r}.")
    item = chat.items[place]
    turn = int(item["turnId"] or 0)
    turn_end = sum(int(turn_id or 0) <= turn for turn_id, _ in chat.messages)
    if item["kind"] != "userMessage":
        return sum(int(one["turnId"] or 0) <= turn for one in chat.items), turn_end, None
    turn_start = sum(int(turn_id or 0) < turn for turn_id, _ in chat.messages)
    earlier = [one for one in chat.items[turn:place] if one["kind"] != "notice"]
    if not earlier:
        return turn - 1, turn_start, item["text"]
    # It steered a running turn. If the model never got it, as with a command, the turn stays whole.
    repeats = sum(one["kind"] == "userMessage" and one["text"] == item["text"] for one in earlier)
    same = [
        position
        for position, (_, message) in enumerate(chat.messages[turn_start:turn_end], turn_start)
        if isinstance(message, UserMessage) and message.text == item["text"]
    ]
    return place, same[repeats] if repeats < len(same) else turn_end, item["text"]
