"""The work that the adapters skip changes nothing on the wire."""

import pytest
from openai.resources.responses import AsyncResponses
from pydantic_ai.models.google import GoogleModel

from perch_lsp.models import Request
from perch_lsp.models.adapters.sdk import gemini, openai_responses
from perch_lsp.models.adapters.sdk.shortcuts import CachesToolSchemas
from perch_lsp.types.messages import Image, Note, Reply, Text, ToolCall, ToolResult, ToolSpec
from tests.support.scripted import call, say, think

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("api", "name"),
    [
        ("openai-responses", "lab/qwen3"),
        ("openai-responses", "openai/gpt-6.1-sol"),
        ("anthropic", "lab/claude-opus-4-6"),
        ("gemini", "lab/gemini-3.8-flash"),
    ],
)
async def test_the_request_is_the_one_that_the_sdk_would_make(
    lab, model, user, monkeypatch, api, name
):
    (user.perch_home / "models.toml").write_text('["qwen3"]\nreasoning = "switch"')
    result = ToolResult("a", "read", "A picture.", images=[Image("image/png", "+/+/AA==")])
    lab.history += [Reply([Text("So."), ToolCall("a", "read", '{"no_such": null}')], "other/x")]
    lab.history += [result, Note("Né.")]
    model.play([think("Hm."), say("Both."), call("read", path="a"), call("stat", path="b")])
    await lab.ask(api, name, images=True)
    lab.history.append(ToolResult(lab.history[-1].calls[0].id, "read", "No.", failed=True))
    await lab.ask(api, name, images=True)
    lab.history.pop()
    monkeypatch.setattr(openai_responses, "_Responses", AsyncResponses)
    monkeypatch.setattr(gemini, "_GeminiModel", GoogleModel)
    monkeypatch.delattr(CachesToolSchemas, "customize_request_parameters")
    await lab.ask(api, name, images=True, retries=1)  # other settings get another connection
    assert model.requests[1].body == model.requests[2].body


async def test_a_history_is_sent_as_it_now_is_after_it_was_cut_or_changed(lab, model):
    def step(n):
        return [Reply([ToolCall(f"c{n}", "read", "{}")], "other/x"), ToolResult(f"c{n}", "read", n)]

    (start,), a, b, c = lab.history, step("a"), step("b"), step("c")
    histories = [a + b[:1], a + b + c, a + b, a + b[1:] + c, c + b + a, [], a + b]
    for number, history in enumerate(histories):
        picked = lab.models.pick("lab/main", lab.settings())
        for chat in ("kept", f"fresh-{number}"):
            await picked.reply(Request("", [start, *history], [], chat), print)
        assert model.requests[-2].body == model.requests[-1].body


async def test_a_tool_that_changes_under_its_name_is_sent_as_it_now_is(lab, model):
    picked = lab.models.pick("lab/main", lab.settings("openai-responses"))
    for field in ("first", "first", "second"):
        tool = ToolSpec(
            "read", "A tool.", {"type": "object", "properties": {field: {"type": "string"}}}
        )
        await picked.reply(Request("", lab.history, [tool], "chat-1"), print)
        [sent] = model.requests[-1].body["tools"]
        assert list(sent["parameters"]["properties"]) == [field]
