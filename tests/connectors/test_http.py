"""MCP servers that are reached over HTTP."""

import os

import pytest

from tests.connectors.lab import command, guarded, listening, serve

pytestmark = pytest.mark.anyio


@pytest.fixture
def sums():
    from tests.connectors.sdk_server import build

    return build()


async def test_streamable_http_with_a_token_and_a_session_that_expires(perch, sums):
    sessions, expired = set(), set()

    def refuses(headers):
        sessions.add(session := headers.get(b"mcp-session-id"))
        if headers.get(b"authorization") != b"Bearer made-up":
            return 401
        return 404 if session and session in expired else None

    os.environ["SUMS_TOKEN"] = "made-up"  # the harness restores it
    with listening(guarded(sums.streamable_http_app(), refuses)) as url:
        signed = {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${SUMS_TOKEN}"}}
        wrong = signed | {"headers": {"authorization": "Bearer other"}}
        serve(perch, sums=signed, wrong=wrong, unsigned={"url": f"{url}/mcp"})
        assert await perch.tool("mcp__sums__add", a=1, b=2) == "3"
        told = await perch.tool("mcp__sums__repeat", text="a line\n", times=200_000)
        assert "of 200,001 lines" in told  # over the SDK's own limit for an event
        expired |= sessions
        assert "Call again." in await perch.tool("mcp__sums__add", a=1, b=2)
        assert await perch.tool("mcp__sums__add", a=2, b=2) == "4"
        assert "unsigned: needs sign-in" in await command(perch, "/mcp unsigned")
        assert "It answered HTTP 401. Check its token" in await command(perch, "/mcp wrong")
        assert "so it has no sign-in" in await command(perch, "/mcp login wrong")
    assert "No connection could be made" in await command(perch, "/mcp restart sums")
    assert "made-up" not in str(perch.texts("notice"))


async def test_a_server_that_has_only_the_newest_protocol(perch, sums):
    app = guarded(sums.streamable_http_app(), lambda h: None if b"mcp-method" in h else 400)
    with listening(app) as url:
        serve(perch, sums={"url": f"{url}/mcp"})
        assert await perch.tool("mcp__sums__add", a=1, b=2) == "3"


async def test_the_older_sse_transport(perch, sums):
    with listening(sums.sse_app()) as url:
        serve(perch, sums={"url": f"{url}/sse", "type": "sse"})
        assert await perch.tool("mcp__sums__add", a=1, b=2) == "3"


async def test_an_address_that_is_no_mcp_server(perch, site):
    serve(perch, page={"url": site.page("/", "<p>Hello")}, lost={"url": f"http://{site.host}/x"})
    listing = await command(perch, "/mcp")
    assert "Unexpected content type: text/html" in listing
    assert "It answered HTTP 404." in listing


async def test_the_older_sse_transport_may_need_a_sign_in(perch, sums):
    with listening(guarded(sums.sse_app(), lambda _: 401)) as url:
        serve(perch, sums={"url": f"{url}/sse", "type": "sse"})
        assert "sums: needs sign-in" in await command(perch, "/mcp")
