"""Streams recorded from real providers. They are not part of the project."""

import json

import pytest

from perch_lsp.models import ContextOverflow, ModelError, ThinkingDelta
from perch_lsp.types.messages import UserMessage
from tests.models.lab import made, texts
from tests.support.scripted import error, raw
from tests.support.user import REPO

STREAMS = REPO.parent / "shared" / "data" / "streams"

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(not STREAMS.is_dir(), reason="needs the recorded streams"),
]


def events(name):
    return [json.loads(line) for line in (STREAMS / name).read_text("utf-8").splitlines()]


def signatures(seen):
    return [entry.signature for entry in seen.entries if entry.signature]


async def test_anthropic_thinking(lab, model):
    recorded = events("anthropic-clear-thinking.1.jsonl")
    model.play(raw(*recorded))
    reply = await lab.ask("anthropic")
    assert texts(reply) == ["925 ÷ 5 = 185"]
    assert lab.streamed(ThinkingDelta).startswith("The previous result was")
    assert reply.usage.cost_usd == pytest.approx((69 * 3 + 53 * 15) / 1e6)
    lab.history.append(UserMessage("Thanks."))
    await lab.ask("anthropic")
    deltas = [event.get("delta", {}) for event in recorded]
    assert signatures(model.requests[1]) == [d["signature"] for d in deltas if "signature" in d]


async def test_anthropic_call_with_no_arguments(lab, model):
    model.play(raw(*events("anthropic-tool-no-args.jsonl")))
    assert made(await lab.ask("anthropic")) == [("updateIssueList", "{}")]


async def test_deepseek_reasoning_goes_back_with_its_call(lab, model):
    model.play(raw(*events("deepseek-tool-call.jsonl")))
    reply = await lab.ask()
    assert made(reply) == [("weather", '{"location": "San Francisco"}')]
    assert (reply.usage.input_tokens, reply.usage.cached_tokens) == (339, 320)
    lab.answer()
    await lab.ask()
    assert model.requests[1].texts("thinking") == [lab.streamed(ThinkingDelta)]


async def test_gemini_call(lab, model):
    recorded = events("google-tool-call-gemini3.jsonl")
    model.play(raw(*recorded))
    reply = await lab.ask("gemini")
    assert made(reply) == [("weather", '{"location": "San Francisco"}')]
    assert reply.usage.output_tokens == 15 + 804
    lab.answer()
    await lab.ask("gemini")
    [part] = recorded[0]["candidates"][0]["content"]["parts"]
    assert signatures(model.requests[1]) == [part["thoughtSignature"]]


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
async def test_openai_turn_of_four_responses(lab, model):
    recorded = events("openai-reasoning-encrypted-content.1.jsonl")
    starts = [n for n, event in enumerate(recorded) if event["type"] == "response.created"]
    model.play(*(raw(*recorded[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=True)))
    operations = []
    while (reply := await lab.ask("openai-responses", "openai/gpt-5.1-codex-max")).calls:
        operations += [json.loads(call.arguments)["op"] for call in reply.calls]
        lab.answer()
    assert operations == ["add", "multiply", "multiply"]
    assert "570" in texts(reply)[0]
    done = [event["item"] for event in recorded if event["type"] == "response.output_item.done"]
    assert signatures(model.requests[3]) == [done[0]["encrypted_content"]]


async def test_openai_out_of_quota_in_the_stream(lab, model):
    model.play(raw(*events("openai-error.1.jsonl")))
    with pytest.raises(ModelError, match="out of credit or quota"):
        await lab.ask("openai-responses")
    assert not lab.retries


async def test_llama_server_call(lab, model):
    model.play(raw((STREAMS / "llama-server-tool-call.sse").read_bytes()))
    reply = await lab.ask()
    [(name, arguments)] = made(reply)
    assert (name, list(json.loads(arguments)), reply.finish) == ("read_file", ["path"], "complete")
    assert (reply.usage.input_tokens, reply.usage.cached_tokens) == (976, 956)


async def test_llama_server_call_cut_by_the_token_limit(lab, model):
    model.play(raw((STREAMS / "llama-server-truncated-call.sse").read_bytes()))
    reply = await lab.ask()
    assert (reply.calls[0].name, reply.finish) == ("edit_file", "length")


async def test_llama_server_overflow(lab, model):
    model.play(error(400, body=(STREAMS / "llama-server-overflow.json").read_bytes()))
    with pytest.raises(ContextOverflow, match="5010 tokens"):
        await lab.ask()
