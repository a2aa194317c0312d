"""Typed updates: their JSON, their independence from the transcript, and the reducer."""

import pytest

from perch_lsp import wire
from perch_lsp.agent.transcript import Transcript
from perch_lsp.server.plain.log import Log
from perch_lsp.types.items import (
    Check,
    MessageItem,
    StopReason,
    TaskItem,
    ToolCallItem,
    TurnItem,
    UsageItem,
)
from perch_lsp.types.updates import ItemReducer


@pytest.fixture
def updates():
    return []


@pytest.fixture
def chat(updates):
    return Transcript("chat", updates.append, [], 0)


def test_each_update_dumps_as_the_protocol_has_it(chat, updates):
    call = chat.add(ToolCallItem(tool="glob", title="Find", remark="Soon."))
    chat.append(call, "a.py")
    chat.update(call, title="Find", status="done", remark=None)
    name = {"id": "1", "kind": "toolCall", "turnId": ""}
    whole = {"tool": "glob", "title": "Find", "text": "", "remark": "Soon."}
    items = [
        name | whole | {"status": "running", "statusText": "running"},
        name | {"append": "a.py"},
        name | {"status": "done", "statusText": "done", "remark": None},
    ]
    assert [wire.dump(update) for update in updates] == [
        {"chatId": "chat", "seq": seq, "item": item} for seq, item in enumerate(items, 1)
    ]


def test_neither_the_transcript_nor_a_reducer_changes_an_update_once_it_is_sent(chat, updates):
    turn, message = chat.add(TurnItem()), chat.add(MessageItem(text="a"))
    sent = [wire.dump(update) for update in updates]
    turn.checks.append(Check("make"))
    chat.append(message, "b")
    for reducer in (ItemReducer(), ItemReducer()):
        assert [reducer.apply(update) for update in updates][-1] == message
    assert [wire.dump(update) for update in updates[:2]] == sent


def test_an_item_that_changes_after_its_chat_was_forgotten_comes_back_whole(chat, updates):
    task, message = chat.add(TaskItem(task_id="1", command="make")), chat.add(MessageItem())
    chat.update(task, status="done")
    chat.append(message, "late")
    reducer = ItemReducer()
    for update in updates[:2]:
        reducer.apply(update)
    reducer.forget("chat")
    assert [reducer.apply(update) for update in updates[2:]] == [task, None]


def test_the_chat_document_notes_a_withdrawn_reply_and_writes_a_turn_once():
    written = []
    chat = Transcript("chat", Log(written.append).on_update, [], 0)
    turn, message = chat.add(TurnItem()), chat.add(MessageItem(text="One\nTw"))
    chat.update(message, text="One\n")
    chat.update(message, text="")
    chat.append(chat.add(MessageItem(text="Thr")), "ee")
    usage = chat.add(UsageItem(model="m", input_tokens=5))
    chat.update(turn, status="ended", stop_reason=StopReason.DONE)
    chat.update(usage, input_tokens=6)
    chat.update(turn, rewound=True)
    chat.update(chat.add(TurnItem()), status="ended", stop_reason=StopReason.REJECTED)
    assert "".join(written).split("\n\n")[2:] == [
        "> One",
        "**Note:** That reply was withdrawn.",
        "> Three",
        "**Done.** 5 tokens in, 0 out",
        "**Stopped: rejected.**",
        "",
    ]
