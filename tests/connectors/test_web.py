"""`web_fetch`, against servers on loopback."""

import gzip
import json
import os
import re
import socket

import pytest

from tests.connectors.lab import Site, configure
from tests.support.harness import ALLOW, REJECT, verdict
from tests.support.pictures import picture
from tests.support.scripted import call

pytestmark = pytest.mark.anyio


def fetch(url):
    return call("web_fetch", url=url)


async def test_a_page_comes_as_markdown_with_its_address_once_it_is_allowed(perch, site):
    page = "<title>Guide</title><h1>Größe</h1><a href=b>Next</a>".encode("latin-1")
    site.page("/docs/a", page, "text/html; charset=ISO-8859-1")
    url = site.page("/old", status=301, location="/docs/a")
    await perch.turn(fetch(url), answers=[REJECT])
    assert not site.requests
    assert not perch.chat.snapshot().read_outside
    await perch.turn(fetch(f"{url}?q=é 1#top"), answers=[ALLOW])
    prompt = perch.prompts[1]
    assert (prompt["risk"], prompt["command"]) == ("high", f"{url}?q=%C3%A9%201")
    assert "which is this machine" in prompt["reason"]
    assert perch.told[-1] == (
        f"Address: http://{site.host}/docs/a\nTitle: Guide\n\n# Größe\n\n"
        f"[Next](http://{site.host}/docs/b)"
    )
    assert perch.chat.snapshot().read_outside
    assert "web_search" not in perch.model.requests[0].tools


async def test_always_allow_is_for_one_site_and_a_redirect_to_another_asks_again(perch, site):
    with Site() as other:
        target = other.page("/", "Elsewhere")
        away = site.page("/away", status=302, location=target)
        steps = fetch(site.page("/", "Here")), fetch(away)
        await perch.turn(*steps, answers=[{"decision": "allowAlways"}, REJECT | {"feedback": "No"}])
        assert not other.requests
        assert perch.told[1].startswith(f"{away} redirects to {target}\nThe user rejected")
        await perch.turn(fetch(away), answers=[ALLOW])
        assert perch.told[-1] == f"{away} redirects to {target}\nAddress: {target}\nElsewhere"
        other.page("/", status=302, location=away)
        await perch.turn(fetch(away), answers=[{"decision": "allowAlways"}])
        assert "5 other sites, and it redirects again" in perch.told[-1]
        configure(perch.user, perch.model, rules={"deny": [f"web_fetch({other.host})"]})
        await perch.turn(fetch(away))
        assert f"to {target}\nBlocked by the user's rule" in perch.told[-1]
    assert perch.prompts[0]["always"] == f"Always allow web_fetch({site.host}) in this workspace"
    assert [prompt["command"] for prompt in perch.prompts[1:]] == [target] * 3
    assert perch.prompts[1]["title"] == f"Fetch {target}, after a redirect"


async def test_it_asks_while_planning_and_reviewed_in_auto_review(perch, site):
    url = site.page("/", "Here") + "?data=1"
    for mode in ("plan", "ask"):
        await perch.new(mode=mode, permissions="take-the-wheel")
        assert (await perch.turn(fetch(url)))["stopReason"] == "rejected"
    await perch.turn(fetch(site.page("/read", "A page")), answers=[ALLOW])
    assert (len(perch.prompts), "A page" in perch.told[-1]) == (3, True)
    await perch.new(mode="agents", permissions="auto-review")
    await perch.turn(fetch(url), verdict("allow"))
    assert json.loads(perch.model.requests[-2].user_texts[0])["action"]["request"] == url
    assert site.paths == ["/read", "/?data=1"]


async def test_a_public_name_that_leads_inward_is_judged_again(perch, site, monkeypatch):
    def resolve(host, *more, real=socket.getaddrinfo, **options):
        return real("127.0.0.1", *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    site.page("/", "Inside")
    url = f"http://wiki.example.test:{site.port}/"
    await perch.turn(fetch(url), fetch(url), answers=[ALLOW, ALLOW])
    assert "local or private" not in perch.prompts[0]["reason"]
    assert "so nothing was sent" in perch.told[0]
    assert "leads to 127.0.0.1" in perch.prompts[1]["reason"]
    assert "Inside" in perch.told[1]
    assert site.paths == ["/"]


async def test_a_proxy_is_used_but_not_for_this_machine(perch, site):
    os.environ["HTTP_PROXY"] = f"http://{site.host}"  # the harness restores it
    site.page("http://docs.example.test/", "By proxy")
    assert "By proxy" in await perch.tool("web_fetch", url="http://docs.example.test/")
    assert "Direct" in await perch.tool("web_fetch", url=site.page("/", "Direct"))


async def test_a_redirect_to_https_goes_through_the_proxy_for_https(perch, site):
    with Site() as second:  # it has no CONNECT, so it refuses to tunnel
        os.environ.update(HTTP_PROXY=f"http://{site.host}", HTTPS_PROXY=f"http://{second.host}")
        site.page("http://docs.example.test/", status=301, location="https://docs.example.test/")
        result = await perch.tool("web_fetch", url="http://docs.example.test/")
    assert "The proxy refused the connection." in result
    assert site.paths == ["http://docs.example.test/"]


async def test_a_long_page_goes_on_in_a_file(perch, site):
    text = "".join(f"line {number}\n" for number in range(10_000))
    told = await perch.tool("web_fetch", url=site.page("/", text, "text/plain"))
    *_, last, footer = told.split("\n")
    assert len(told) < 25_000
    file, offset = re.search(
        r"in (\S+): go on with readLocalFile and offset=(\d+)", footer
    ).groups()
    rest = await perch.tool("readLocalFile", path=file, offset=int(offset), limit=1)
    assert f"\tline {int(last.split()[1]) + 1}\n" in rest


async def test_size_and_time_are_bounded(perch, site, monkeypatch):
    def endless(handler):
        while True:
            handler.wfile.write(b"more and more\n" * 5000)

    monkeypatch.setattr("perch_lsp.connectors.fetching.MAX_BYTES", 100_000)
    bomb = gzip.compress(b"a" * 1_000_000) * 2000
    for url in [
        site.page("/bomb", bomb, "text/plain", content_encoding="gzip"),
        site.page("/endless", endless, "text/plain"),
    ]:
        told = await perch.tool("web_fetch", url=url)
        assert "[Only its first 100,000 bytes were fetched.]" in told
        assert len(told) < 25_000
    url = site.page("/zip", b"\0" * 200_000, "application/zip")
    assert "a file of over 100,000 bytes" in await perch.tool("web_fetch", url=url)
    url = site.page("/loop", status=302, location="/loop")
    assert "without end" in await perch.tool("web_fetch", url=url)
    monkeypatch.setattr("perch_lsp.connectors.fetching.SECONDS", 0.2)
    url = site.page("/stall", lambda _: site.closed.wait() and b"")
    assert "no whole answer in 0.2 s" in await perch.tool("web_fetch", url=url)


async def test_other_types_and_failures(perch, site):
    configure(perch.user, perch.model, provider="images = true")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        cases = {
            site.page("/j", '{"a_b": "<i>"}', "application/json"): '{"a_b": "<i>"}',
            site.page("/g", picture(1, 1, "GIF"), "image/gif"): "[An image: image/png",
            site.page("/e", ""): "(It is empty.)",
            site.page("/f", status=302, location="file:///etc/hostname"): "can't be fetched",
            site.page("/z", "x", content_encoding="gzip"): "can't be decompressed",
            f"http://{site.host}/missing": "answered HTTP 404.\n\nNo such.",
            f"http://127.0.0.1:{not_listening.getsockname()[1]}/": "No connection could be made.",
            "file:///etc/hostname": "starts with https:// or http://",
            site.page("/p", b"%PDF-1.4 \0", "application/octet-stream"): "application/pdf, 10 b",
        }
        await perch.new(permissions="take-the-wheel")
        await perch.turn(list(map(fetch, cases)))
    for told, expected in zip(perch.told, cases.values(), strict=True):
        assert expected in told
    code = f"print(open({re.search(r'It is in (.+?),', perch.told[-1])[1]!r}, 'rb').read(8))"
    assert "%PDF-1.4" in await perch.tool("run_sandbox_code", language="python", code=code)
