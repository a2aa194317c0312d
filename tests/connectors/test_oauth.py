"""Signing in to an MCP server."""

import json
import os
import stat
import subprocess
import urllib.request

import anyio
import pytest

from perch_lsp.connectors.definitions import gather
from perch_lsp.settings.connectors import McpServer, OAuthClient
from tests.connectors.lab import command, configure, serve
from tests.support.ports import free_port
from tests.support.scripted import call, say

pytestmark = pytest.mark.anyio


@pytest.fixture
def issuer():
    from tests.connectors.oauth_server import protected

    with protected() as one:
        yield one


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    addresses = []
    monkeypatch.setattr("perch_lsp.connectors.oauth.open_in_browser", addresses.append)
    return addresses


def buttons(perch):
    return [one["text"] for notice in perch.items("notice") for one in notice.get("actions", [])]


def visit(address):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=30).close()


async def begin_login(perch):
    """Return the turn, and the address that the chat shows."""
    before = buttons(perch).count("/mcp cancel vault") if perch.chat else 0
    turn = await perch.start("/mcp login vault")
    await perch.until(lambda: buttons(perch).count("/mcp cancel vault") > before)
    return turn, perch.texts("notice")[-1].split()[-1]


async def finish_login(perch, turn, address):
    await anyio.to_thread.run_sync(visit, address)
    with anyio.fail_after(30):
        await turn.ended.wait()
    return perch.texts("notice")[-1]


async def log_in(perch):
    return await finish_login(perch, *await begin_login(perch))


async def test_sign_in_refresh_revocation_and_sign_out(perch, issuer, opened):
    serve(perch, vault={"url": issuer.url})
    assert "/mcp login vault" in await perch.tool("mcp_search", query="add")
    await perch.turn(say("Hello."))
    assert buttons(perch) == ["/mcp login vault"]
    assert not opened
    assert not issuer.clients

    assert "Signed in to vault.\nvault: ready, 1 tool" in await log_in(perch)
    assert len(opened) == 1
    assert await perch.tool("mcp__vault__add", a=1, b=2) == "3"
    assert "mcp__vault__add" in perch.model.requests[-1].tools

    issuer.access.clear()
    assert await perch.tool("mcp__vault__add", a=2, b=2) == "4"
    assert issuer.refreshes == 1

    issuer.revoke_all()
    assert "/mcp login vault" in await perch.tool("mcp__vault__add", a=2, b=2)
    assert buttons(perch)[-1] == "/mcp login vault"
    assert len(opened) == 1
    await log_in(perch)
    assert await perch.tool("mcp__vault__add", a=3, b=2) == "5"

    folder = perch.user.perch_home / "mcp-tokens"
    if os.name == "posix":
        assert [stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.iterdir())] == [
            0o700,
            0o600,
        ]
    others = (p for p in perch.user.home.rglob("*") if p.is_file() and p.parent != folder)
    written = b"".join([*(p.read_bytes() for p in others), perch.model.requests[-1].raw])
    assert not [token for token in issuer.issued if token.encode() in written]

    assert "Signed out of vault." in await command(perch, "/mcp logout vault")
    assert "vault: needs sign-in" in await command(perch, "/mcp")
    assert "was not signed in" in await command(perch, "/mcp logout vault")


async def test_another_process_uses_and_refreshes_the_stored_token(perch, issuer):
    serve(perch, vault={"url": issuer.url})
    await log_in(perch)
    issuer.access.clear()
    done = await anyio.to_thread.run_sync(perch.user.perch, "run", "/mcp")
    assert "vault: ready, 1 tool" in done.stdout + done.stderr
    assert "vault: ready" in await command(perch, "/mcp restart")
    assert issuer.refreshes == 1
    done = await anyio.to_thread.run_sync(perch.user.perch, "mcp", "logout", "vault")
    assert (done.returncode, done.stdout[:20]) == (0, "Signed out of vault.")
    assert await perch.session.recent(9) == []  # a sign-in or a sign-out makes no chat
    assert "vault: needs sign-in" in await command(perch, "/mcp restart")


def test_signing_in_from_the_command_line(user, model, issuer):
    configure(user, model, mcp_servers={"vault": {"url": issuer.url}})
    arguments = [user.command, "mcp", "login", "vault"]
    with subprocess.Popen(
        arguments, cwd=user.project, env=user.env, stdout=subprocess.PIPE, text=True
    ) as login:
        visit(next(line for line in login.stdout if line.startswith("http")).strip())
        assert "Signed in to vault." in login.stdout.read()
    assert login.returncode == 0
    assert user.perch("mcp", "login", "other").returncode == 1


async def test_a_sign_in_holds_up_no_message_and_can_end_in_several_ways(
    perch, issuer, monkeypatch
):
    serve(perch, vault={"url": issuer.url})
    turn, _ = await begin_login(perch)
    perch.model.play(say("Meanwhile."))
    await perch.start("Hello.")
    await perch.until(lambda: "Meanwhile." in perch.texts("message"))
    await perch.start("/mcp cancel vault")
    await turn.ended.wait()
    assert "The sign-in to vault was cancelled." in perch.texts("notice")

    await begin_login(perch)
    await perch.session.cancel(perch.chat.id)
    assert "No sign-in" in await command(perch, "/mcp cancel vault")

    issuer.agrees = False
    assert "Access was denied" in await log_in(perch)
    monkeypatch.setattr("perch_lsp.connectors.oauth.LOGIN_SECONDS", 0)
    assert "It was not finished" in await command(perch, "/mcp login vault")


async def test_a_folders_server_with_a_registered_client(perch):
    from mcp.shared.auth import OAuthClientInformationFull

    from tests.connectors.oauth_server import protected

    port = free_port()
    with protected(registers=False) as issuer:
        issuer.clients["ours"] = OAuthClientInformationFull(
            client_id="ours",
            client_secret="made-up",
            redirect_uris=[f"http://localhost:{port}/callback"],
            token_endpoint_auth_method="client_secret_post",
            scope="read write",
        )
        entry = {"type": "http", "url": issuer.url}
        perch.user.write(".mcp.json", json.dumps({"mcpServers": {"vault": entry}}))
        assert "is not approved" in await command(perch, "/mcp login vault")
        await command(perch, "/mcp trust", [{"answer": "yes"}])
        assert "It needs a registered client." in await command(perch, "/mcp login vault")

        entry["oauth"] = {"clientId": "ours", "callbackPort": port, "scopes": "read write"}
        perch.user.write(".mcp.json", json.dumps({"mcpServers": {"vault": entry}}))
        os.environ["VAULT_SECRET"] = "made-up"  # the harness restores it
        secret = {"client_secret": "${VAULT_SECRET}"}
        serve(perch, vault={"oauth": secret})
        await command(perch, "/mcp")
        assert any("the secret isn't used" in text for text in perch.texts("notice"))
        own = {"client_id": "ours", "callback_port": port, "scopes": ["read", "write"]}
        serve(perch, vault={"url": issuer.url, "oauth": own | secret})
        assert "Signed in" in await log_in(perch)
        assert issuer.asked[-1].scopes == ["read", "write"]
        issuer.access.clear()
        await perch.new(permissions="take-the-wheel")
        await perch.turn(call("mcp__vault__add", a=1, b=2))
        assert (perch.told, issuer.refreshes) == (["3"], 1)


@pytest.mark.parametrize(
    ("oauth", "warning"),
    [
        ({"clientId": "${HOME}"}, "only mcp_servers.a.oauth in your settings can use variables"),
        ({"clientSecret": "x"}, "has clientSecret, which Perch doesn't take"),
        ({"callbackPort": "high"}, "is left out"),
        (True, "it must be an object"),
    ],
)
def test_what_a_folder_cannot_say_of_sign_in(tmp_path, oauth, warning):
    entry = {"url": "https://example.com/mcp", "oauth": oauth}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"a": entry}}))
    (server,), (said,) = gather({"absent": McpServer(oauth=OAuthClient("id"))}, tmp_path)
    assert warning in said
    assert server.settings.oauth == OAuthClient()


async def test_sign_in_requests_go_through_the_proxy(site, monkeypatch):
    from perch_lsp.connectors.http import any_host_client

    monkeypatch.setattr(os, "environ", {"HTTP_PROXY": f"http://{site.host}"})
    async with any_host_client() as client:
        await client.get("http://issuer.invalid/token")
        await client.get(f"http://{site.host}/direct")
    assert site.paths == ["http://issuer.invalid/token", "/direct"]
