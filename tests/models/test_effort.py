"""The request on the wire, for each kind of model at each effort."""

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.models import Request, catalog
from perch_lsp.models.effort import nearest_level
from perch_lsp.settings import Settings
from perch_lsp.types.messages import UserMessage
from tests.models.lab import TOOLS, every_api, texts
from tests.support.scripted import error

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.filterwarnings("ignore:Model .* is deprecated", "ignore:.* valid ThinkingLevel"),
]

EFFORTS = ["off", "low", "medium", "high", "xhigh", "max", None]
CATALOG = """
["lab/switch"]
reasoning = "switch"
["lab/plain"]
reasoning = "none"
["lab/own"]
reasoning = ["off", "quick", "steady", "deep"]
"""


def thinking(seen):
    """Summarize a request's thinking options as one word."""
    body, config = seen.body, seen.body.get("generationConfig", {}).get("thinkingConfig", {})
    claude, reasoning = body.get("thinking", {}), body.get("reasoning", {})
    said = [
        claude.get("budget_tokens") or claude.get("type"),
        body.get("output_config", {}).get("effort"),
        body.get("reasoning_effort"),
        reasoning.get("effort", reasoning.get("enabled")),
        *body.get("chat_template_kwargs", {}).values(),
        *(value for key, value in config.items() if "include" not in key),
    ]
    return ":".join(str(word) for word in said if word is not None) or "-"


async def sent(lab, api, name, effort, limit=None, **options):
    model = lab.models.pick(name, lab.settings(api, name, **options))
    request = Request("Be brief.", [UserMessage("Hi.")], TOOLS, "chat-1", effort, limit)
    assert texts(await model.reply(request, lab.events.append)) == ["Done."]
    return lab.server.requests[-1]


def adaptive(levels):
    return " ".join(f"adaptive:{level}" for level in levels.split())


WIRE = [
    ("anthropic", "anthropic/claude-opus-5-5", adaptive("low low medium high xhigh max low")),
    ("anthropic", "lab/claude-haiku-5-5", "disabled " + adaptive("low medium high xhigh max low")),
    ("anthropic", "anthropic/claude-opus-4-6", "- " + adaptive("low medium high max max low")),
    ("anthropic", "anthropic/claude-haiku-4-5", "- 2048 8192 24576 24576 24576 2048"),
    ("anthropic", "lab/switch", "disabled 8192 8192 8192 8192 8192 disabled"),
    ("openai-responses", "openai/gpt-6.2-sol", "low low medium high xhigh max low"),
    ("openai-responses", "openai/gpt-6-luna", "none low medium high xhigh max low"),
    ("openai-responses", "openai/gpt-5-mini", "minimal low medium high high high low"),
    ("openai-responses", "openai/gpt-4.1", "- - - - - - -"),
    ("openai-responses", "lab/own", "none quick steady deep deep deep quick"),
    ("gemini", "gemini/gemini-4-argon", "LOW LOW MEDIUM HIGH HIGH HIGH LOW"),
    ("gemini", "gemini/gemini-3.5-flash", "MINIMAL LOW MEDIUM HIGH HIGH HIGH LOW"),
    ("gemini", "gemini/gemini-2.5-flash", "0 2048 8192 24576 24576 24576 2048"),
    ("openai-chat", "openrouter/anthropic/claude-opus-5.5", "low low medium high xhigh max low"),
    ("openai-chat", "lab/claude-opus-5-5", "low low medium high xhigh max low"),
    ("openai-chat", "lab/gemini-4-argon", "low low medium high high high low"),
    ("gemini", "lab/claude-opus-5-5", "LOW LOW MEDIUM HIGH XHIGH MAX LOW"),
    ("openai-chat", "lab/switch", "False True True True True True False"),
    ("openai-chat", "lab/own", "none quick steady deep deep deep quick"),
    ("openai-chat", "lab/plain", "- - - - - - -"),
    ("openai-chat", "lab/unknown", "- - - - - - -"),
    ("openai-chat", "ollama/gpt-oss:20b", "low low medium high high high low"),
]


@pytest.mark.parametrize(("api", "name", "expected"), WIRE, ids=[f"{a} {n}" for a, n, _ in WIRE])
async def test_each_effort_on_the_wire(lab, user, api, name, expected):
    (user.perch_home / "models.toml").write_text(CATALOG)
    words = [thinking(await sent(lab, api, name, effort)) for effort in EFFORTS]
    assert " ".join(words) == expected


def test_a_level_of_another_models_runs_as_high():
    assert nearest_level("deep", ("low", "medium", "high", "max")) == "high"


def limit_of(seen):
    body = seen.body | seen.body.get("generationConfig", {})
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    return next((body[name] for name in names if name in body), None)


@every_api
async def test_the_lower_limit_is_sent_and_the_default_comes_from_the_capabilities(lab, api):
    usual = lab.models.pick("lab/main", lab.settings(api)).capabilities.max_output_tokens
    assert limit_of(await sent(lab, api, "lab/main", "high")) == usual
    assert limit_of(await sent(lab, api, "lab/main", "high", 700, max_output_tokens=900)) == 700
    assert limit_of(await sent(lab, api, "lab/main", "high", 950, max_output_tokens=900)) == 900


async def test_a_thinking_budget_stays_under_the_limit(lab):
    claude = ("anthropic", "anthropic/claude-haiku-4-5", "high")
    assert thinking(await sent(lab, *claude, 5000)) == "2500"
    assert thinking(await sent(lab, *claude, 1500)) == "-"  # the least budget is 1,024
    assert thinking(await sent(lab, "gemini", "gemini/gemini-2.5-pro", "high", 5000)) == "2500"


async def test_a_server_that_refuses_a_level_is_asked_without(lab, model):
    model.play(error(400, "Unrecognized request argument supplied: reasoning_effort"))
    for _ in range(2):
        await sent(lab, "openai-chat", "lab/gpt-oss-20b", "high", retries=0)
    assert [thinking(seen) for seen in model.requests] == ["high", "-", "-"]
    assert "refuses the effort 'high'" in lab.events[0].notice


async def test_the_users_catalog_wins_key_by_key_and_gives_a_price(lab, user):
    (user.perch_home / "models.toml").write_text(
        '["claude-opus-*"]\ncontext_tokens = 50000\n'
        "input_price = 10\ncached_price = 1\noutput_price = 100"
    )
    name = "lab/claude-opus-5-5"
    capabilities = lab.models.pick(name, lab.settings()).capabilities
    assert (capabilities.context_tokens, capabilities.reasoning[-1]) == (50_000, "max")
    cost = (await lab.ask("anthropic", name)).usage.cost_usd
    assert cost == pytest.approx((400 * 10 + 600 * 1 + 50 * 100) / 1e6)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[lab/main]", r'A table begins like \["provider/model"\]'),
        ("[gpt-6.2]\ntools = true", "needs quotes"),
        ("tools = true", "a table is needed"),
        ('["a"]\ncontext_token = 1', "use context_tokens"),
        ('["a"]\ncontext_tokens = 0', "context_tokens must be 1 or more"),
        ('["a"]\ncontext_tokens = "8k"', "context_tokens must be a whole number"),
        ('["a"]\nreasoning = []', 'reasoning must be "none", "switch" or a list'),
        ('["a"]\ninput_price = 1', "go together"),
        ('["a"]\njobs = ["cook"]', "must be one of main, review"),
    ],
)
async def test_a_fault_in_the_users_catalog(models, user, text, advice):
    (user.perch_home / "models.toml").write_text(text)
    with pytest.raises(UsageError, match=rf"models\.toml.*{advice}"):
        models.pick("ollama/any", Settings())


@pytest.mark.parametrize("codec", ["utf-16", "cp1252"])
def test_a_catalog_saved_on_windows_loads(tmp_path, codec):
    (tmp_path / "Models.TOML").write_bytes('# Zoë\r\n["a"]\r\ntools\xa0= false\r\n'.encode(codec))
    assert catalog.from_file(tmp_path / "models.toml").of("lab/a").tools is False
