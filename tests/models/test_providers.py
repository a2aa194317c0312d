"""Names, addresses and keys. A provider's usual address is inspected, never called."""

import stat
import subprocess
import sys

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.home import Home
from perch_lsp.models import ModelError, Models, Needs, NoModel
from perch_lsp.models.providers import find_provider
from perch_lsp.settings import ProviderSettings, Settings
from tests.models.lab import every_api
from tests.support.scripted import error

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("variables", "picked"),
    [
        (["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "anthropic/claude-opus-5-5"),
        (["OPENAI_API_KEY"], "openai/gpt-6.2-sol"),
        (["GOOGLE_API_KEY"], "gemini/gemini-4-argon"),
        (["OPENROUTER_API_KEY"], "openrouter/anthropic/claude-opus-5.5"),
    ],
)
async def test_a_key_is_enough_for_roost(models, environ, variables, picked):
    environ.update(dict.fromkeys(variables, "made-up"))
    chosen = await models.resolve("roost", Settings(), Needs())
    assert (chosen.name, chosen.takes_images) == (picked, True)


@pytest.mark.parametrize(
    ("name", "kind", "advice"),
    [
        ("roost", NoModel, "Run `perch-lsp login`, or set ANTHROPIC_API_KEY"),
        ("openai/gpt-6.2-sol", NoModel, "`perch-lsp login openai` or set OPENAI_API_KEY"),
        ("antropic/x", UsageError, "Did you mean 'anthropic'"),
        ("google/x", UsageError, "Did you mean 'gemini'"),
        ("claude-haiku-5-5", UsageError, "Did you mean 'anthropic/claude-haiku-5-5'"),
        ("ollama/", UsageError, "Did you mean 'ollama/NAME'"),
        ("bare/x", UsageError, "needs a base_url"),
        ("typo/x", UsageError, "providers.typo.base_url must be an address"),
    ],
)
async def test_a_name_that_leads_nowhere(models, environ, name, kind, advice):
    environ["ANTHROPIC_API_KEY"] = " "
    providers = {"bare": ProviderSettings(), "typo": ProviderSettings(base_url="localhost:80")}
    with pytest.raises(kind, match=advice):
        await models.resolve(name, Settings(providers=providers), Needs())


@pytest.mark.parametrize(
    ("name", "variables", "url"),
    [
        ("anthropic", {}, "https://api.anthropic.com"),
        ("anthropic", {"ANTHROPIC_BASE_URL": "https://a.test/v1/"}, "https://a.test"),
        ("openai", {"OPENAI_BASE_URL": "https://o.test/v1"}, "https://o.test/v1"),
        ("gemini", {"GOOGLE_GEMINI_BASE_URL": "https://g.test/"}, "https://g.test"),
        ("ollama", {}, "http://127.0.0.1:11434/v1"),
        ("ollama", {"OLLAMA_HOST": "0.0.0.0"}, "http://127.0.0.1:11434/v1"),
        ("ollama", {"OLLAMA_HOST": ":9"}, "http://127.0.0.1:9/v1"),
        ("ollama", {"OLLAMA_HOST": "box.test"}, "http://box.test:11434/v1"),
        ("ollama", {"OLLAMA_HOST": "https://box.test/"}, "https://box.test/v1"),
    ],
)
def test_addresses(name, variables, url):
    assert find_provider(name, Settings(), variables).base_url == url


def test_a_vendors_own_text_is_never_taken_for_a_call():
    names = ["anthropic", "openai", "gemini", "chatgpt", "openrouter", "ollama"]
    recovering = [n for n in names if find_provider(n, Settings(), {}).may_write_calls_as_text]
    assert recovering == ["openrouter", "ollama"]


@every_api
async def test_a_custom_provider_gets_nobody_elses_credentials(
    lab, model, models, environ, monkeypatch, api
):
    for name in [*models.key_variables(Settings()), "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"]:
        environ[name] = "private"
        monkeypatch.setenv(name, "private")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway-Key: private")
    await lab.ask(api)
    headers = model.requests[0].headers
    assert "private" not in str(headers)
    assert not {"authorization", "x-api-key", "x-goog-api-key"} & set(headers)


async def test_which_variables_hold_keys_and_which_are_in_use(lab, models, environ):
    environ.update(LAB_KEY="one", GOOGLE_API_KEY="two")
    settings = lab.settings(api_key_env="LAB_KEY")
    assert {"LAB_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"} <= models.key_variables(settings)
    assert models.keyed_providers(settings) == {"gemini": "GOOGLE_API_KEY", "lab": "LAB_KEY"}


@every_api
async def test_login_reaches_a_window_that_is_already_open(lab, model, models, user, api):
    model.key = "right"
    settings = lab.settings(api)
    picked = models.pick("lab/main", settings)
    terminal = Models(Home(user.perch_home, user.perch_home), {})
    with pytest.raises(ModelError, match="rejected the key from what you entered"):
        await terminal.login("lab", "wrong", settings)
    assert terminal.keyed_providers(settings) == {}

    await terminal.login("lab", "right\n", settings)
    await terminal.aclose()
    await picked.check()
    [file] = (user.perch_home / "keys").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert models.keyed_providers(settings) == {"lab": "perch-lsp login"}

    assert [models.logout("lab"), models.logout("lab")] == [True, False]
    with pytest.raises(ModelError, match="needs a key"):
        await models.check("lab/main", settings)


async def test_login_keeps_a_good_key_that_has_no_credit_and_roost_uses_it(model, models):
    model.play(error(429, code="insufficient_quota"))
    settings = Settings(providers={"openai": ProviderSettings(base_url=model.base_url())})
    await models.login("openai", "right", settings)
    assert (await models.resolve("roost", settings, Needs())).name == "openai/gpt-6.2-sol"
    assert model.requests[0].body["max_output_tokens"] == 16


@pytest.mark.parametrize("key", ["", "two\nlines", "sk-abc…"])
async def test_a_key_that_cannot_be_sent(lab, models, key):
    with pytest.raises(UsageError, match="copy it again"):
        await models.login("lab", key, lab.settings())


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        ("192.168.1.7", True),
        ("host.docker.internal", True),
        ("gpu.tail1234.ts.net", True),
        ("gpu.home.arpa", True),
        ("internal.models.test", False),
    ],
)
async def test_which_addresses_are_local(lab, models, host, is_local):
    settings = lab.settings(base_url=f"http://{host}/v1")
    assert models.pick("lab/main", settings).capabilities.local is is_local


async def test_warming_never_raises(models):
    await models.warm("roost", Settings())


@pytest.mark.slow
def test_only_the_sdk_in_use_is_imported_and_only_when_needed(model, user):
    program = f"""
import sys, anyio
from perch_lsp.home import Home
from perch_lsp.models import Models
from perch_lsp.settings import ProviderSettings, Settings

def loaded():
    heavy = ["pydantic_ai", "httpx2", "genai_prices", "openai", "anthropic", "google.genai"]
    print(*(name for name in heavy if name in sys.modules))

settings = Settings(providers={{"lab": ProviderSettings(base_url="{model.base_url()}")}})
models = Models(Home.find(), {{}})
models.pick("lab/main", settings)
loaded()
anyio.run(models.warm, "lab/main", settings)
loaded()
"""
    ran = subprocess.run(
        [sys.executable, "-c", program], env=user.env, capture_output=True, text=True
    )
    assert (ran.stdout, ran.stderr) == ("\nhttpx2 genai_prices\n", "")
    assert not model.requests
