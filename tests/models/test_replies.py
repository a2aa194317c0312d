"""A reply in each wire format: streamed, priced, replayed and cancelled."""

import json

import anyio
import anyio.to_thread
import pytest

from perch_lsp.models import ModelError, Request, TextDelta, ThinkingDelta
from perch_lsp.types.messages import Note, Usage, UserMessage
from tests.models.lab import TOOLS, every_api, made, texts
from tests.support.scripted import APIS, call, chat, error, hold, raw, say, think, truncated

pytestmark = pytest.mark.anyio

VENDORS = [
    ("anthropic", "anthropic/claude-opus-5-5"),
    ("openai-responses", "openai/gpt-6.2-sol"),
    ("gemini", "gemini/gemini-4-argon"),
]
WORKING = [think("Two files."), say("I will look."), call("read", path="a"), call("stat", path="é")]


@every_api
async def test_thinking_text_and_calls_arrive(lab, model, api):
    model.play(WORKING)
    reply = await lab.ask(api)
    assert lab.streamed(ThinkingDelta) == "Two files."
    assert lab.streamed(TextDelta) == "I will look."
    assert [part.kind for part in reply.parts] == ["thinking", "text", "toolCall", "toolCall"]
    assert [(name, json.loads(arguments)) for name, arguments in made(reply)] == [
        ("read", {"path": "a"}),
        ("stat", {"path": "é"}),
    ]
    assert (reply.model, reply.finish) == ("lab/main", "complete")
    assert reply.usage == Usage(1000, 600, 50, cost_usd=None)
    assert (model.requests[0].system, model.requests[0].tools) == ("Be brief.", ["read", "stat"])


@pytest.mark.parametrize(("api", "name"), [*VENDORS, *((api, "lab/main") for api in APIS)])
async def test_each_request_extends_the_last_over_one_connection(lab, model, api, name):
    model.play(WORKING, WORKING, say("Fixed."))
    for _ in range(2):
        await lab.ask(api, name)
        lab.answer()
        lab.history.append(Note("The mode changed."))
    await lab.ask(api, name)
    lab.history.append(UserMessage("Thanks."))
    await lab.ask(api, name)
    key = {"openai-responses": "input", "gemini": "contents"}.get(api, "messages")
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.body | {key: later.body[key][: len(earlier.body[key])]} == earlier.body
    signatures = [entry.signature for entry in model.requests[-1].entries if entry.signature]
    assert len(signatures) == (0 if api == "openai-chat" else 2)
    assert len(model.connections) == 1


async def test_a_messages_phase_is_replayed(lab, model):
    model.play(WORKING)
    await lab.ask("openai-responses")
    lab.answer()
    await lab.ask("openai-responses")
    items = model.requests[1].body["input"]
    assert [item["phase"] for item in items if item.get("role") == "assistant"] == ["commentary"]


async def test_openrouters_reasoning_details_are_replayed(lab, model):
    detail = {"type": "reasoning.text", "text": "Hm.", "signature": "c2ln", "index": 0}
    detail["format"] = "anthropic-claude-v1"
    chunks = [chat.chunk({"reasoning_details": [detail]}), chat.chunk({"content": "Yes."}, "stop")]
    model.play(raw(*chunks))
    name = "openrouter/anthropic/claude-opus-5.5"
    await lab.ask(name=name)
    lab.history.append(UserMessage("Go on."))
    await lab.ask(name=name)
    assert lab.streamed(ThinkingDelta) == "Hm."
    [sent] = model.requests[1].body["messages"][2]["reasoning_details"]
    assert (sent["text"], sent["signature"]) == ("Hm.", "c2ln")
    assert b"cache_control" in model.requests[1].raw


@pytest.mark.parametrize("second", APIS)
@pytest.mark.parametrize("first", APIS)
async def test_another_model_gets_the_calls_but_not_the_thinking(lab, model, first, second):
    model.play(WORKING)
    await lab.ask(first)
    lab.answer()
    await lab.ask(second, "lab/other")
    seen = model.requests[1]
    assert seen.results == ["read ran", "stat ran"]
    assert "I will look." in seen.text
    assert b"Two files" not in seen.raw
    assert not any(entry.signature for entry in seen.entries)


async def test_known_models_think_are_cached_and_have_a_price(lab, model):
    costs = []
    for api, name in VENDORS:
        lab.history = [UserMessage("Hello.")]
        costs.append((await lab.ask(api, name)).usage.cost_usd)
    claude, gpt, gemini = (seen.body for seen in model.requests)
    assert claude["thinking"]["type"] == "adaptive"
    assert claude["cache_control"]["type"] == "ephemeral"
    assert gpt["reasoning"]["summary"] == "auto"
    assert (gpt["prompt_cache_key"], gpt["store"]) == ("chat-1", False)
    assert True in gemini["generationConfig"]["thinkingConfig"].values()
    assert all(0.0001 < cost < 0.1 for cost in costs)


@every_api
async def test_an_unknown_model_is_not_asked_to_think(lab, model, api):
    await lab.ask(api)
    body = model.requests[0].body
    asked = {*body, *body.get("generationConfig", {})}
    assert not asked & {"thinking", "reasoning", "reasoning_effort", "thinkingConfig"}


async def test_an_account_that_may_not_see_summaries_goes_on_without(lab, model):
    model.play(error(400, "Your organization must be verified to generate reasoning summaries."))
    reply = await lab.ask("openai-responses", "openai/gpt-6.2-sol")
    assert texts(reply) == ["Done."]
    assert ["summary" in seen.body["reasoning"] for seen in model.requests] == [True, False]


async def test_a_model_that_needs_responses_says_so(lab):
    with pytest.raises(ModelError, match=r'providers\.openai\.api = "openai-responses"'):
        await lab.ask("openai-chat", "openai/gpt-6.2-sol")


@every_api
async def test_the_token_limit_is_sent_and_reported(lab, model, api):
    model.play(truncated([say("Reading."), call("read", path="a")]))
    assert (await lab.ask(api, max_output_tokens=4321)).finish == "length"
    assert b"4321" in model.requests[0].raw


async def test_a_reply_that_used_every_token_is_cut_whatever_the_server_says(lab, model):
    reply = await lab.ask("openai-responses", max_output_tokens=model.usage.output)
    assert reply.finish == "length"


async def test_a_refusal_keeps_its_words(lab, model):
    model.play(raw(chat.chunk({"refusal": "I won't."}), chat.chunk(finish="stop")))
    reply = await lab.ask()
    assert (reply.finish, texts(reply)) == ("refusal", ["I won't."])


async def test_a_surrogate_pair_split_over_two_deltas_is_joined(lab, model):
    halves = [chat.chunk({"content": half}) for half in ("a\ud83d", "\ude00b\ud800")]
    model.play(raw(*halves, chat.chunk(finish="stop")))
    assert texts(await lab.ask()) == ["a😀b\ufffd"]


@every_api
async def test_a_cancel_ends_the_reply_and_the_next_one_works(lab, model, api):
    held = hold(say("Half of it"))
    model.play(held)
    received = []
    with anyio.CancelScope() as scope:

        def listen(event):
            received.append(event)
            scope.cancel()

        picked = lab.models.pick("lab/main", lab.settings(api))
        await picked.reply(Request("", lab.history, [], "chat-1"), listen)
    assert scope.cancelled_caught
    assert received == [TextDelta("Half")]
    assert texts(await lab.ask(api)) == ["Done."]


async def test_one_chat_does_not_wait_for_another(lab, model):
    held = hold(say("Slow one"))
    model.play(held, say("Quick"))
    async with anyio.create_task_group() as group:
        group.start_soon(lab.ask)
        assert await anyio.to_thread.run_sync(held.reached.wait, 60)
        assert texts(await lab.ask()) == ["Quick"]
        held.release()
    assert texts(lab.history[-1]) == ["Slow one"]


async def test_a_listeners_own_failure_is_not_blamed_on_the_provider(lab):
    picked = lab.models.pick("lab/main", lab.settings())
    with pytest.raises(ZeroDivisionError):
        await picked.reply(Request("", lab.history, [], "chat-1"), lambda _: 1 / 0)


async def test_claudes_thinking_is_left_out_once_the_tools_have_changed(lab, model):
    model.play(WORKING, WORKING)
    await lab.ask("anthropic")
    picked = lab.models.pick("lab/main", lab.settings("anthropic"))
    for _ in range(2):
        lab.answer()
        request = Request("Be brief.", lab.history, TOOLS[:1], "chat-1")
        lab.history.append(await picked.reply(request, print))
    assert [len(seen.texts("thinking")) for seen in model.requests] == [0, 0, 1]
