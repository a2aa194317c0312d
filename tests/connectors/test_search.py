"""`web_search`, through an endpoint of the user's or the provider's own tool."""

import json
import os

import pytest

from perch_lsp.models.searching import can_search, search
from perch_lsp.settings import Api, ProviderSettings, Settings
from tests.connectors.lab import configure
from tests.support.harness import ALLOW
from tests.support.scripted import call, raw, say

pytestmark = pytest.mark.anyio
ADDRESS = "https://example.com/perch"
SEARCH = call("web_search", query="perch & pike")


async def test_an_endpoint(perch, site):
    answer = {"results": [{"title": "Perch", "url": ADDRESS, "content": "A <b>fish</b>."}]}
    url = site.page("/search", json.dumps(answer), "application/json")
    configure(perch.user, perch.model, web={"search_url": url})
    await perch.turn(SEARCH, SEARCH, answers=[{"decision": "allowAlways"}])
    [prompt] = perch.prompts
    assert prompt["command"] == "perch & pike"
    assert prompt["reason"] == f"It sends the query to {site.host}."
    assert site.paths[0] == "/search?format=json&q=perch%20%26%20pike"
    assert perch.told == [f"1. [Perch]({ADDRESS})\n   A fish."] * 2
    assert perch.chat.snapshot().read_outside


async def test_an_endpoint_with_a_key_which_no_message_shows(perch, site):
    os.environ["SEARCH_KEY"] = "made-up"  # the harness restores it
    answer = {"web": {"results": [{"title": "Perch", "url": ADDRESS, "description": "A fish."}]}}
    url = site.page("/", json.dumps(answer)) + "?key=${SEARCH_KEY}&q={query}"
    web = {"search_url": url, "search_headers": {"X-Token": "${SEARCH_KEY}"}}
    configure(perch.user, perch.model, web=web)
    assert ADDRESS in await perch.tool("web_search", query="perch")
    assert site.paths == ["/?key=made-up&q=perch"]
    assert site.requests[0].headers["x-token"] == "made-up"
    site.page("/", "made-up is no key", status=403)
    assert "failed. It answered HTTP 403." in await perch.tool("web_search", query="perch")
    assert b"made-up" not in perch.model.requests[-1].raw


async def test_a_providers_search_is_assumed_only_of_its_own_service(perch):
    os.environ |= dict.fromkeys(["ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"], "made-up")

    async def offered(name, wanted=None):
        """It asks no server."""
        return can_search(perch.app.models.pick(name, Settings()), wanted)

    assert await offered("anthropic/claude-opus-5-5")
    assert await offered("openrouter/some/model")
    assert not await offered("anthropic/claude-opus-5-5", False)
    os.environ["ANTHROPIC_BASE_URL"] = perch.model.url
    assert not await offered("anthropic/claude-opus-5-5")
    assert await offered("anthropic/claude-opus-5-5", True)


def anthropic_searching():
    usage = {"input_tokens": 7, "output_tokens": 3}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "main", "content": []}
    page = {"type": "web_search_result", "url": ADDRESS, "title": "Perch", "encrypted_content": "x"}
    blocks = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page]},
        {"type": "text", "text": "A fish."},
    ]
    yield {"type": "message_start", "message": message | {"usage": usage}}
    for index, block in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


async def test_the_providers_search_is_a_request_apart_and_is_paid_for(perch):
    configure(perch.user, perch.model, "anthropic", web={"provider_search": True})
    steps = SEARCH, raw(*anthropic_searching()), SEARCH, say("From memory.")
    await perch.turn(*steps, text="My secret plan.", answers=[ALLOW, ALLOW])
    searched = perch.model.requests[1]
    assert [tool["type"][:10] for tool in searched.body["tools"]] == ["web_search"]
    assert searched.user_texts == ["perch & pike"]
    assert perch.told[0] == f"A fish.\nSources:\n- [Perch]({ADDRESS})"
    assert "gave no sources" in perch.told[1]
    assert perch.chat.snapshot().spent["lab/main"].output_tokens == 4 * 50 + 3


def openai_searching():
    response = {"id": "r", "object": "response", "created_at": 1, "model": "main", "output": []}
    item = {"type": "message", "id": "m", "role": "assistant", "content": []}
    where = {"item_id": "m", "output_index": 0, "content_index": 0}
    cited = {"type": "url_citation", "url": ADDRESS, "title": "Perch"}
    cited |= {"start_index": 0, "end_index": 7}
    text = {"type": "output_text", "text": "A fish.", "annotations": [cited]}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.output_text.delta", "delta": "A fish.", **where}
    added = {"annotation": cited, "annotation_index": 0}
    yield {"type": "response.output_text.annotation.added", **added, **where}
    yield {"type": "response.output_text.done", "text": "A fish.", **where}
    item = item | {"content": [text]}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    response = response | {"status": "completed", "output": [item]}
    yield {"type": "response.completed", "response": response}


def gemini_searching():
    chunks = [{"web": {"uri": ADDRESS, "title": "Perch"}}]
    grounds = {"webSearchQueries": ["perch"], "groundingChunks": chunks}
    said = {"content": {"role": "model", "parts": [{"text": "A fish."}]}, "finishReason": "STOP"}
    yield {"candidates": [said | {"groundingMetadata": grounds}]}


@pytest.mark.parametrize(
    ("api", "path", "events"),
    [
        (Api.OPENAI_RESPONSES, "/responses", openai_searching),
        (Api.GEMINI, "/v1beta/models/main:streamGenerateContent", gemini_searching),
    ],
)
async def test_the_sources_of_other_providers(perch, site, api, path, events):
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events())
    site.page(path, stream, "text/event-stream")
    settings = Settings(providers={"own": ProviderSettings(api, f"http://{site.host}")})
    found = await search(perch.app.models.pick("own/main", settings), "perch")
    assert (found.text, found.sources) == ("A fish.", {ADDRESS: "Perch"})
