"""Finding a running server. Ollama and LM Studio are played from their documented answers."""

import contextlib
import json
import socket
import threading
import time
from unittest import mock

import anyio
import pytest

from perch_lsp.app.commands.models import model_menu
from perch_lsp.errors import UsageError
from perch_lsp.models import Needs, NoModel
from perch_lsp.models.local import servers
from perch_lsp.models.providers import SERVERS, find_provider
from perch_lsp.settings import ProviderSettings, Settings
from perch_lsp.settings.providers import LocalSettings

pytestmark = pytest.mark.anyio


def play_ollama(server):
    able = {
        "embedder:latest": ["embedding"],
        "far:120b": ["completion", "tools"],
        "talker:latest": ["completion"],
        "qwen3:8b": ["completion", "tools", "thinking"],
    }
    tags = [{"name": name, "remote_host": "https://far.test" * ("far" in name)} for name in able]
    loaded = []

    def load(posted):
        loaded.append({"name": json.loads(posted)["model"], "context_length": 4096})
        return {"done": True}

    server.pages = {
        "/v1/models": {"data": [{"id": name, "owned_by": "library"} for name in able]},
        "/api/tags": {"models": tags},
        "/api/ps": {"models": loaded},
        "/api/generate": load,
        "/api/show": lambda posted: {
            "capabilities": able[json.loads(posted)["model"]],
            "model_info": {"qwen3.context_length": 40_960},
        },
    }


@pytest.fixture
def closed():
    """The address of a port of ours on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


async def test_ollama_is_found_with_the_context_that_it_really_gives(perch, user, model, closed):
    play_ollama(model)
    user.configure("")
    perch.app.environ["PERCH_LOCAL_SERVERS"] = f"{closed},{model.url}"
    shown = await model_menu(await perch.new(effort="off"))
    assert {choice.name: choice.detail for choice in shown.models[1:]} == {
        "ollama/qwen3:8b": "no charge, local",
        "ollama/talker:latest": "no charge, local, no tools",
        "ollama/far:120b": "price unknown",
    }
    assert (shown.current, shown.efforts) == ("ollama/qwen3:8b", ["off", "high"])
    assert "/api/generate" not in model.paths

    await perch.turn()
    assert "only 4,096 tokens of context" in perch.texts("notice")[1]
    [request] = model.requests
    assert (request.model, request.body["reasoning_effort"]) == ("qwen3:8b", "none")
    assert 0 < len(request.tools) <= 8
    assert (perch.items("usage")[0]["contextLimit"], perch.chat.snapshot().stays_local) == (
        4096,
        True,
    )


async def test_lm_studios_loaded_model_comes_first(models, model, environ):
    able = {"trained_for_tool_use": True, "reasoning": {"allowed_options": ["off", "on"]}}
    loaded = [{"config": {"context_length": 16_000}}]
    rows = [
        {"key": "embedder", "type": "embedding"},
        {"key": "a/idle", "type": "llm", "capabilities": able, "loaded_instances": []},
        {"key": "b/loaded", "type": "llm", "capabilities": able, "loaded_instances": loaded},
    ]
    model.pages = {"/v1/models": {"data": [{"id": "b/loaded"}]}, "/api/v1/models": {"models": rows}}
    del environ["PERCH_LOCAL_SERVERS"]
    settings = Settings(local=LocalSettings(servers=[model.base_url()]))
    found = await models.resolve("roost", settings, Needs())
    assert found.name == "lmstudio/b/loaded"
    assert (found.capabilities.context_tokens, found.capabilities.reasoning) == (16_000, "switch")


async def test_nothing_is_looked_for_once_a_model_is_configured(models, model, environ):
    play_ollama(model)
    environ.update(PERCH_LOCAL_SERVERS=model.url, ANTHROPIC_API_KEY="made-up")
    for settings in (Settings(), Settings(model="anthropic/claude-haiku-5-5")):
        await models.resolve(settings.model, settings, Needs())
        await models.reachable(settings)
    assert not model.paths


async def test_a_server_of_ones_own_is_asked_once_for_its_list(lab, models, model):
    model.pages = {"/v1/models": {"data": [{"id": "main", "max_model_len": 9000}]}}
    for _ in range(2):
        capabilities = (await models.resolve("lab/main", lab.settings(), Needs())).capabilities
    assert (capabilities.context_tokens, capabilities.price, model.paths) == (
        9000,
        None,
        ["/v1/models"],
    )


@pytest.mark.parametrize("name", ["lab/claude-opus-5-5", "lab/gemini-4-argon"])
async def test_a_gateway_to_a_vendors_model_is_asked_nothing(lab, models, model, name):
    capabilities = (await models.resolve(name, lab.settings(), Needs())).capabilities
    assert (capabilities.context_tokens >= 1_000_000, model.paths) == (True, [])


async def test_a_team_waits_for_a_silent_list_once_and_then_not_for_minutes(
    lab, models, model, monkeypatch
):
    released = threading.Event()
    model.pages["/v1/models"] = lambda _: released.wait()
    async with anyio.create_task_group() as team:
        for _ in range(4):
            team.start_soon(models.resolve, "lab/main", lab.settings(), Needs())
    monkeypatch.setattr(servers, "time", mock.Mock(monotonic=lambda: time.monotonic() + 240))
    await models.resolve("lab/main", lab.settings(), Needs())
    released.set()
    assert model.paths == ["/v1/models"]


async def test_a_silent_port_is_not_waited_for_at_every_step(models, model, environ, monkeypatch):
    monkeypatch.setattr(servers, "_ANSWER_S", 0.5)
    released = threading.Event()
    model.pages["/v1/models"] = lambda _: released.wait()
    environ["PERCH_LOCAL_SERVERS"] = model.url
    for _ in range(2):
        with pytest.raises(NoModel):
            await models.resolve("roost", Settings(), Needs())
    released.set()
    assert model.paths == ["/v1/models"]


def test_an_answer_that_never_ends_is_given_up():
    def drip():
        with listener.accept()[0] as peer, contextlib.suppress(OSError):
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                peer.sendall(b" " * 65536)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        own = ProviderSettings(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        provider = find_provider("lab", Settings(providers={"lab": own}), {})
        assert servers.LocalServers({}).of(provider, None) is None


def test_a_server_on_anothers_port_gets_the_name_that_leads_there(model, closed):
    model.pages["/v1/models"] = {"data": [{"id": "tiny", "owned_by": "llamacpp"}]}
    ports = dict.fromkeys(SERVERS, closed) | {"lmstudio": model.url}
    usual = {name: ProviderSettings(base_url=url) for name, url in ports.items()}
    [(provider, served)] = servers.LocalServers({}).search(Settings(providers=usual))
    assert (provider.name, served.kind) == ("lmstudio", "llama-server")


@pytest.mark.parametrize("page", [None, [], {"data": 7}, {"data": [{"id": "a web app's"}]}])
async def test_something_else_on_the_port_is_no_model(models, model, environ, page):
    model.pages = {"/v1/models": page, "/api/tags": {"models": [3]}}
    environ["PERCH_LOCAL_SERVERS"] = model.url
    with pytest.raises(NoModel, match="`perch-lsp local`"):
        await models.resolve("roost", Settings(), Needs())


async def test_a_list_that_leads_nowhere(models, environ, closed):
    environ["PERCH_LOCAL_SERVERS"] = closed
    with pytest.raises(NoModel, match="No Ollama answers at"):
        await models.resolve("ollama/qwen3:8b", Settings(), Needs())
    environ["PERCH_LOCAL_SERVERS"] = "8080"
    with pytest.raises(UsageError, match="PERCH_LOCAL_SERVERS must list addresses"):
        await models.resolve("roost", Settings(), Needs())
