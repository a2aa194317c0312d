"""What is retried, what is not, and what the user is told."""

import socket
import traceback
from unittest import mock

import anyio
import pytest

from perch_lsp.models import ContextOverflow, ModelError, Outage, Request, Retrying, TextDelta
from tests.models.lab import every_api, texts
from tests.support.scripted import call, cut, error, hold, raw, say, stall

pytestmark = pytest.mark.anyio

NOW = {"retry-after": "0"}
KEY = "sk-lab-0123456789"


@pytest.fixture
def waits(monkeypatch):
    """Record the seconds before each retry, instead of sleeping."""
    noted = []

    async def sleep(seconds):
        noted.append(seconds)

    monkeypatch.setattr("perch_lsp.models.model.anyio", mock.Mock(wraps=anyio, sleep=sleep))
    return noted


async def failure(lab, *where, **options):
    with pytest.raises(ModelError) as caught:
        await lab.ask(*where, **options)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@every_api
async def test_retry_after_is_obeyed_and_each_retry_is_reported(lab, model, waits, api):
    model.play(error(429, headers={"retry-after": "1"}), error(503, "Busy.", headers=NOW))
    assert texts(await lab.ask(api)) == ["Done."]
    assert lab.retries == [
        Retrying("Provider lab is limiting requests (Scripted failure)", 1, 1),
        Retrying("Provider lab failed (HTTP 503: Busy)", 2, 0),
    ]
    assert (waits, len(model.requests)) == ([1, 0], 3)


async def test_retries_back_off_and_a_cancel_ends_the_wait(lab, model):
    model.play(*[error(500)] * 3)
    delays = []
    with anyio.CancelScope() as scope:

        def listen(event):
            delays.append(event.delay_s)
            if event.attempt == 3:
                scope.cancel()

        picked = lab.models.pick("lab/main", lab.settings())
        await picked.reply(Request("", lab.history, [], "chat-1"), listen)
    assert delays == pytest.approx([0.5, 1, 2], rel=0.21)
    assert len(model.requests) == 3


async def test_retries_end(lab, model):
    model.play(*[error(502, headers=NOW, body=b"<html>Bad gateway</html>")] * 9)
    message = await failure(lab)
    assert message == "Provider lab failed (HTTP 502); try again later, or choose another model."
    assert len(model.requests) == 7


async def test_a_long_wait_is_reported_not_sat_out(lab, model):
    model.play(error(429, headers={"retry-after": "3600"}))
    assert "a wait of 60 minutes" in await failure(lab)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (error(401), "needs a key"),
        (error(402), "says that the account is out of credit or quota (Scripted failure)"),
        (error(404, "No such model."), "has no model 'main'"),
        (error(503, "Busy; sorry."), "failed (HTTP 503: Busy; sorry)"),
        (
            error(429, headers={"retry-after": "3600"}),
            "is limiting requests (Scripted failure) and asks for a wait of 60 minutes",
        ),
    ],
)
async def test_an_outage_has_its_reason_apart_from_the_remedy(lab, model, step, reason):
    model.play(step)
    with pytest.raises(Outage) as caught:
        await lab.ask(retries=1 if "wait" in reason else 0)
    assert caught.value.reason == f"Provider lab {reason}"


@every_api
async def test_a_wrong_key(lab, model, environ, api):
    model.key, environ["LAB_KEY"] = "another", KEY
    assert await failure(lab, api, api_key_env="LAB_KEY") == (
        "Provider lab rejected the key from LAB_KEY; "
        "correct that variable, or unset it and run `perch-lsp login lab`."
    )
    assert not lab.events


async def test_geminis_wrong_key_is_a_400(lab, model, environ):
    environ["GEMINI_API_KEY"] = KEY
    model.play(error(400, "API key not valid. Please pass a valid API key."))
    assert "rejected the key from GEMINI_API_KEY" in await failure(lab, "gemini", "gemini/x")


async def test_a_missing_key(lab, model):
    model.key = KEY
    message = await failure(lab, api_key_env="LAB_KEY")
    assert message == "Provider lab needs a key; run `perch-lsp login lab` or set LAB_KEY."


@every_api
async def test_a_key_that_the_server_quotes_is_hidden(lab, model, environ, api):
    environ["LAB_KEY"] = KEY
    model.play(error(403, f"{KEY} is barred\nin this region."))
    message = await failure(lab, api, api_key_env="LAB_KEY")
    assert "refused the request (HTTP 403: [key] is barred in this region)" in message


@every_api
async def test_an_unknown_model(lab, model, api):
    model.play(error(404, "No such model."))
    assert await failure(lab, api) == "Provider lab has no model 'main'; correct the model setting."


@every_api
async def test_a_redirect_is_named_and_neither_followed_nor_retried(lab, model, api):
    model.play(error(307, headers={"location": "/moved/v2?key=hidden"}))
    with pytest.raises(ModelError, match=f"redirects to {model.url}/moved/v2, .*lab.base_url"):
        await lab.ask(api)
    assert len(model.requests) == 1


async def test_a_model_that_ollama_lacks(lab, model):
    model.play(error(404, "model 'qwen3:8b' not found"))
    assert "`ollama pull qwen3:8b`" in await failure(lab, "openai-chat", "ollama/qwen3:8b")


async def test_a_base_url_without_its_version(lab, model):
    assert f"that {model.url} is its openai-chat address" in await failure(lab, base_url=model.url)


@pytest.mark.parametrize(
    ("api", "step"),
    [
        ("openai-chat", error(429, code="insufficient_quota")),
        ("openai-chat", error(402)),
        ("anthropic", error(400, "Your credit balance is too low to access the Anthropic API.")),
    ],
)
async def test_an_empty_account_is_not_retried(lab, model, api, step):
    model.play(step)
    assert "out of credit" in await failure(lab, api)


@pytest.mark.parametrize(
    ("api", "step"),
    [
        ("openai-chat", error(400, code="context_length_exceeded")),
        ("openai-responses", error(400, code="context_length_exceeded")),
        ("anthropic", error(400, "prompt is too long: 210000 tokens > 200000 maximum")),
        ("openai-chat", error(400, "Prompt exceeds max length")),
        ("openai-chat", error(400, "<400> Algo: Range of input length should be [1, 16000]")),
        (
            "gemini",
            error(400, "The input token count (9) exceeds the maximum number of tokens allowed"),
        ),
    ],
)
async def test_overflow(lab, model, api, step):
    model.play(step)
    with pytest.raises(ContextOverflow, match="too long for lab/main"):
        await lab.ask(api)


@every_api
async def test_a_dead_server(lab, waits, api):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        message = await failure(lab, api, base_url=f"http://me:{KEY}@{address}")
    assert message == (
        f"Provider lab can't be reached at http://{address}; "
        "start the server, or correct providers.lab.base_url."
    )
    assert 0 < sum(waits) <= 1.5


@every_api
@pytest.mark.parametrize("step", [stall, lambda: hold(say("Half of it"))])
async def test_a_silent_stream_times_out(lab, model, api, step):
    model.play(step())
    message = await failure(lab, api, silence_timeout_s=0.2, retries=0)
    assert message.startswith("Provider lab sent nothing for 0.2 s")


@every_api
@pytest.mark.parametrize("abruptly", [False, True])
async def test_a_stream_with_no_finish_reason_is_retried(lab, model, waits, api, abruptly):
    model.play(cut(say("Half of it"), abruptly=abruptly), say("Whole"))
    assert texts(await lab.ask(api)) == ["Whole"]
    assert [type(event) for event in lab.events] == [TextDelta, Retrying, TextDelta]


@every_api
@pytest.mark.parametrize("step", [cut(call("read", path="a")), raw()])
async def test_a_stream_that_never_finishes_is_reported(lab, model, api, step):
    model.play(step)
    assert "ended its reply before it was finished" in await failure(lab, api, retries=0)


@every_api
@pytest.mark.parametrize("garbage", [b"event: message_start\ndata: {nope\n\n", b"data: [1]\n\n"])
async def test_garbage_is_reported(lab, model, api, garbage):
    model.play(raw(garbage))
    assert (await failure(lab, api, retries=0)).startswith("Provider lab ")


async def test_an_error_in_mid_stream_is_retried(lab, model, waits):
    model.play(
        raw({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
    )
    assert texts(await lab.ask("anthropic")) == ["Done."]
    assert "Overloaded" in lab.retries[0].reason


async def test_low_credit_shortens_the_reply(lab, model):
    model.play(error(402, "You requested up to 128000 tokens, but can only afford 4000."))
    for _ in range(2):
        await lab.ask(name="openrouter/anthropic/claude-opus-5.5")
    assert [seen.body["max_tokens"] for seen in model.requests] == [128_000, 3000, 3000]
    assert "limited to 3,000 tokens" in lab.events[0].notice


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("Your plan's limit is reached", "subscription_sharing_usage_limit_exceeded"),
        ("Too large on tokens per min (TPM): Limit 30000, Requested 41000", "rate_limit_exceeded"),
        ("Quota exceeded, limit: 0", None),
    ],
)
async def test_a_limit_that_no_wait_cures_is_quoted_at_once(lab, model, api, message, code):
    model.play(error(429, message, code=code))
    assert message in await failure(lab, api)
    assert len(model.requests) == 1


@every_api
@pytest.mark.parametrize(("words", "seconds"), [("1m30.5s", 90.5), ("250ms", 0.25), ("7 sec", 7)])
async def test_a_wait_that_only_the_message_names_is_obeyed(lab, model, waits, api, words, seconds):
    model.play(error(429, f"Slow down. Please try again in {words}."))
    await lab.ask(api)
    assert waits == [seconds]


async def test_an_error_inside_a_chat_stream_is_explained(lab, model):
    inner = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "Bad tool"}}
    model.play(raw({"error": inner}))
    assert "(HTTP 400: Provider returned error: Bad tool)" in await failure(lab)
