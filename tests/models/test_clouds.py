"""Azure, Bedrock, Vertex and ChatGPT, each at the scripted server and with made-up credentials."""

import base64
import json
import ssl
import time
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import anyio
import pytest
import trustme

from perch_lsp.errors import UsageError
from perch_lsp.models import ModelError, Needs, NoModel
from perch_lsp.models.providers import find_provider
from perch_lsp.settings import ProviderSettings, Settings
from tests.models.lab import Lab, made, texts
from tests.support.ports import free_port
from tests.support.scripted import ScriptedModel, call, think

pytestmark = pytest.mark.anyio

CLAUDE = "bedrock/us.anthropic.claude-opus-5-5"


@pytest.fixture(autouse=True)
def process_environment(user):
    """Isolate the environment, so that the clouds' SDKs find no real key or metadata address."""
    off = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    with mock.patch.dict("os.environ", user.env | off, clear=True) as environment:
        yield environment


@pytest.mark.parametrize(
    ("api", "name", "path"),
    [
        ("openai-responses", "azure/gpt-6.2-sol", "/openai/v1/responses"),
        ("anthropic", CLAUDE, "/model/us.anthropic.claude-opus-5-5/invoke-with-response-stream"),
        ("anthropic", "vertex/claude-opus-5-5", "/v1/projects/p/locations/r/publishers/anthropic/"),
        ("gemini", "vertex/gemini-4-argon", "/v1beta1/projects/p/locations/r/publishers/google/"),
    ],
)
async def test_two_steps_with_thinking(lab, model, environ, api, name, path):
    model.key = environ["TOKEN"] = "made-up"
    options = {"base_url": model.url, "api_key_env": "TOKEN", "region": "r", "project": "p"}
    model.play([think("Hm."), call("read", path="a")])
    assert made(await lab.ask(api, name, **options))[0][0] == "read"
    lab.answer()
    reply = await lab.ask(api, name, **options)
    assert (texts(reply), model.paths[-1][: len(path)]) == (["Done."], path)
    assert b'"low"' in model.requests[1].raw.lower()
    assert any(entry.signature for entry in model.requests[1].entries)


async def test_bedrock_signs_with_the_accounts_credentials(lab, model, process_environment):
    with pytest.raises(ModelError, match="no valid credentials; sign in to AWS"):
        await lab.ask("anthropic", CLAUDE, region="no-such-1")
    process_environment.update(AWS_ACCESS_KEY_ID="MADEUP", AWS_SECRET_ACCESS_KEY="made-up")
    await lab.ask("anthropic", CLAUDE, region="eu-west-1")
    signature = model.requests[0].headers["authorization"]
    assert signature.startswith("AWS4-HMAC-SHA256 Credential=MADEUP/")


@pytest.mark.parametrize(
    ("name", "variables", "url"),
    [
        ("azure", {"AZURE_OPENAI_ENDPOINT": "https://a.test/"}, "https://a.test/openai/v1"),
        ("bedrock", {"AWS_REGION": "r"}, "https://bedrock-runtime.r.amazonaws.com"),
        ("vertex", {"GOOGLE_CLOUD_PROJECT": "p"}, "https://aiplatform.googleapis.com"),
    ],
)
def test_a_clouds_address_comes_from_its_usual_variables(name, variables, url):
    assert find_provider(name, Settings(), variables).base_url == url
    with pytest.raises(UsageError, match=rf"\[providers.{name}\] needs a"):
        find_provider(name, Settings(), {})


def token(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode()}.x"


async def test_signing_in_to_chatgpt_and_renewing_the_token(models, user, environ, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    environ["SSL_CERT_FILE"] = str(user.write("ca.pem", authority.cert_pem.bytes()))
    port = free_port()
    asked = {}

    def grant(posted):
        renews = b"grant_type=refresh_token" in posted
        claims = {"iss": "https://auth.openai.com", "aud": "app", "sub": "me"}
        return {
            "access_token": "renewed" if renews else token(exp=1),
            "refresh_token": "again",
            "id_token": token(**claims, nonce=asked["nonce"], exp=time.time() + 600),
            "scope": asked["scope"],
        }

    async def browser():
        while True:  # the callback's server starts after the address is shown
            try:
                stream = await anyio.connect_tcp("127.0.0.1", port)
            except OSError:
                continue
            async with stream:
                query = f"code=c&client_id=app&state={asked['state']}"
                await stream.send(f"GET /auth/callback?{query} HTTP/1.0\r\n\r\n".encode())
                return await stream.receive()

    with ScriptedModel() as accounts, ScriptedModel(key="renewed", tls=tls) as api:
        accounts.pages["/token"] = grant
        monkeypatch.setattr(
            "pydantic_ai.providers.openai_chatgpt._TOKEN_URL", f"{accounts.url}/token"
        )
        settings = Settings(providers={"chatgpt": ProviderSettings(base_url=api.base_url())})
        with pytest.raises(NoModel, match="perch-lsp login chatgpt"):
            models.pick("chatgpt/gpt-6.2-sol", settings)
        async with anyio.create_task_group() as group:

            def show(address):
                asked.update(parse_qsl(urlsplit(address).query))
                group.start_soon(browser)

            await models.sign_in(port, show)
        name = (await models.resolve("roost", settings, Needs())).name
        reply = await Lab(models, api).ask("openai-responses", name)
    assert (reply.model, reply.usage.cost_usd) == ("chatgpt/gpt-6.2-sol", 0)
    [seen] = api.requests
    assert (seen.tools, "tools" in seen.body) == (["read", "stat"], False)
    assert '"renewed"' in (user.perch_home / "keys" / "chatgpt.key").read_text()
