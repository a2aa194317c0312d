"""Calls as servers really send them: in odd deltas, or written as text."""

import pytest

from perch_lsp.models.text_calls import recover_calls
from perch_lsp.types.messages import Reply, Text
from tests.models.lab import TOOLS, made, texts
from tests.support.scripted import chat, raw, say

A, B = '{"path": "a"}', '{"path": "b"}'
ONE, TWO = [("read", A)], [("read", A), ("read", B)]


def d(arguments, name=None, **keys):
    return {"function": {"arguments": arguments} | ({"name": name} if name else {}), **keys}


def streamed(*deltas):
    chunks = [chat.chunk({"tool_calls": [delta]}) for delta in deltas]
    return raw(*chunks, chat.chunk(finish="tool_calls"))


QUIRKS = {
    "no id": ([d(A, "read", index=0), d(B, "read", index=1)], TWO),
    "an id in the first delta only": ([d(A[:5], "read", index=0, id="x"), d(A[5:], index=0)], ONE),
    "an empty id after the first": ([d(A[:5], "read", index=0, id="x"), d(A[5:], id="")], ONE),
    "a new id in every delta": ([d(A[:5], "read", index=0, id="x"), d(A[5:], id="y")], ONE),
    "no index": ([d(A[:5], "read", id="x"), d(A[5:]), d("", "read", id="y"), d(B)], TWO),
    "neither id nor index": ([d("", "read"), d(A), d("", "read"), d(B)], TWO),
    "a first index of 1": ([d(A[:5], "read", index=1, id="x"), d(A[5:], index=1)], ONE),
    "two ids on one index": ([d(A, "read", index=0, id="x"), d(B, "read", index=0, id="y")], TWO),
    "one id on two indexes": ([d(A, "read", index=0, id="x"), d(B, "read", index=1, id="x")], TWO),
    "the name in every delta": ([d(p, "read", index=0) for p in ("", A[:5], A[5:], "")], ONE),
    "the name and id in every delta": ([d(p, "read", id="x") for p in (A[:5], A[5:])], ONE),
    "the name in pieces": ([d("", "re", index=0, id="x"), d(A, "ad", index=0)], ONE),
    "the whole call again": ([d(A, "read", index=0, id="x")] * 2, ONE),
    "arguments as an object": ([d({"path": "a"}, "read", index=0)], ONE),
    "no arguments": (
        [d("", "read", id="x"), d("", "stat", id="y")],
        [("read", "{}"), ("stat", "{}")],
    ),
    "two tools with no arguments or ids": (
        [d("{}", "read"), d("{}", "stat")],
        [("read", "{}"), ("stat", "{}")],
    ),
    "a nested object at the start of a delta": (
        [d('{"a": {}, "b": ', "read", index=0), d("{}}", "read", index=0)],
        [("read", '{"a": {}, "b": {}}')],
    ),
    "interleaved": (
        [
            d(A[:5], "read", index=0),
            d(B[:5], "read", index=1),
            d(A[5:], index=0),
            d(B[5:], index=1),
        ],
        TWO,
    ),
}


@pytest.mark.anyio
@pytest.mark.parametrize("quirk", QUIRKS)
async def test_the_calls_that_were_meant_arrive_once_each(lab, model, quirk):
    deltas, meant = QUIRKS[quirk]
    model.play(streamed(*deltas), streamed(*deltas))
    ids = []
    for _ in range(2):
        reply = await lab.ask()
        lab.answer()
        assert made(reply) == meant
        ids += [call.id for call in reply.calls]
    assert all(ids)
    assert len(set(ids)) == len(ids)


@pytest.mark.anyio
async def test_a_responses_call_whose_item_has_no_id_keeps_its_arguments(lab, model):
    item = {"type": "function_call", "call_id": "fc_1", "name": "read", "arguments": A}
    response = {"id": "resp_1", "object": "response", "status": "in_progress", "output": []}
    model.play(
        raw(
            {"type": "response.created", "response": response},
            {"type": "response.output_item.added", "item": item | {"arguments": ""}},
            {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": A},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"status": "completed"}},
        )
    )
    assert made(await lab.ask("openai-responses")) == ONE


CALL_A, CALL_B = (f'{{"name": "read", "arguments": {each}}}' for each in (A, B))


@pytest.mark.anyio
async def test_a_call_written_as_text_is_replayed_as_a_call(lab, model):
    model.play(say(f"Let me look.\n<tool_call>\n{CALL_A}\n</tool_call>"))
    reply = await lab.ask()
    assert (texts(reply), made(reply)) == (["Let me look."], ONE)
    lab.answer()
    await lab.ask()
    assert [entry.kind for entry in model.requests[1].entries] == ["user", "text", "call", "result"]


@pytest.mark.parametrize(
    ("text", "prose", "meant"),
    [
        (CALL_A, [], ONE),
        (f"```json\n{CALL_A}\n```\n", [], ONE),
        (f"[{CALL_A}, {CALL_B}]", [], TWO),
        (f"I'll read both.\n{CALL_A}\n{CALL_B}", ["I'll read both."], TWO),
        (f'{{"name": "read", "parameters": {A}}}', [], ONE),
        (f'{{"type": "function", "function": {CALL_A}}}', [], ONE),
        ('{"name": "read", "arguments": "{\\"path\\": \\"a\\"}"}', [], ONE),
        (f"<tool_call>{CALL_A}</tool_call>\n<tool_call>{CALL_B}", [], TWO),
        (
            '<tool_call>{"name": "read", "arguments": {"path": "`a`\n```"}}</tool_call> Then `b`.',
            ["Then `b`."],
            [("read", '{"path": "`a`\\n```"}')],
        ),
        (
            "<tool_call>\n<function=read>\n<parameter=path>\n12\n</parameter>\n"
            "<parameter=limit>\n5\n</parameter>\n</function>\n</tool_call>",
            [],
            [("read", '{"path": "12", "limit": 5}')],
        ),
        ('<tool_call>{"name": "read", "argu</tool_call>', [], [("read", '{"name": "read", "argu')]),
    ],
)
def test_text_that_is_a_call(text, prose, meant):
    reply = recover_calls(Reply([Text(text)], "lab/main"), TOOLS)
    assert (texts(reply), made(reply)) == (prose, meant)


@pytest.mark.parametrize(
    "text",
    [
        "I could read the file.",
        f"A call looks like this:\n```json\n{CALL_A}\n```",
        f"The format:\n```\n<tool_call>{CALL_A}</tool_call>\n```",
        f"Write `<tool_call>{CALL_A}</tool_call>` to call it.",
        f"Send {CALL_A} to the server.",
        f"{CALL_A}\nis what the log shows.",
        f"For example:\n\n    {CALL_A}",
        f"```python\n{CALL_A}\n```",
        '{"name": "read", "version": "1.0"}',
        '{"name": "read", "description": "A tool.", "parameters": {}}',
        '<tool_call>{"name": "launch", "arguments": {}}</tool_call>',
        "[]",
        pytest.param("[\n" * 20_000, id="deep nesting"),
    ],
)
def test_text_that_is_not_a_call(text):
    reply = Reply([Text(text)], "lab/main")
    assert recover_calls(reply, TOOLS) == reply


def test_text_cut_by_the_token_limit_is_not_a_call():
    reply = Reply([Text(CALL_A)], "lab/main", "length")
    assert recover_calls(reply, TOOLS) == reply
