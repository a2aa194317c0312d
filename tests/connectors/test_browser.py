"""Browser control: Playwright's MCP server and a real Chromium, on a page served here."""

import json
import re

import psutil
import pytest

from tests.connectors.lab import configure
from tests.support.chromium import QUIET, chromium
from tests.support.harness import ALLOW, Harness, verdict
from tests.support.ports import free_port
from tests.support.processes import assert_gone
from tests.support.scripted import call
from tests.support.user import REPO, program

pytestmark = pytest.mark.anyio
SERVER = REPO / ".tools/playwright-mcp/node_modules/@playwright/mcp/cli.js"
PAGE = """<title>Shop</title>
<button onclick="fetch('/ordered'); this.textContent = 'Thank you'">Place the order</button>"""


def browser(action, **arguments):
    return call("mcp_call", name=f"mcp__playwright__browser_{action}", arguments=arguments)


def click(request):
    reference = re.search(r'button "Place the order" \[ref=(\w+)\]', request.results[-1])[1]
    return browser("click", element="The order button", target=reference)


@pytest.fixture(autouse=True)
def playwright(user, model):
    # No name resolves, so the browser can reach nothing but this test's page.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    options = user.folder / "playwright.json"
    options.write_text(json.dumps({"browser": {"launchOptions": {"args": [*QUIET, offline]}}}))
    arguments = [program(str(SERVER)), "--isolated", "--headless", "--no-sandbox"]
    arguments += ["--executable-path", chromium(), "--config", str(options)]
    arguments += ["--timeout-action", "60000"]
    servers = {"playwright": {"command": program("node"), "args": arguments}}
    configure(user, model, provider="images = true", mcp_servers=servers)


async def test_it_reaches_a_server_in_the_sandbox(user, model):
    user.write("index.html", PAGE)
    port = free_port()
    async with Harness(user, model).running() as perch:
        await perch.new(permissions="auto-review")
        await perch.turn(call("run_in_background", command=f"python3 -m http.server {port}"))
        await perch.until(lambda: perch.items("task")[0].get("addresses"))
        steps = [browser("navigate", url=f"http://127.0.0.1:{port}/"), browser("snapshot")]
        await perch.turn(steps[0], verdict("allow"), steps[1], verdict("allow"))
    assert 'button "Place the order"' in perch.told[-1]


async def test_it_clicks_a_button_and_leaves_no_browser_behind(user, model, site):
    before = set(psutil.Process().children(recursive=True))
    async with Harness(user, model).running() as perch:
        await perch.turn(
            call("mcp_search", query="click a button"),
            browser("navigate", url=site.page("/", PAGE)),
            browser("snapshot"),
            click,
            browser("snapshot"),
            browser("take_screenshot"),
            answers=[ALLOW] * 5,
        )
        started = set(psutil.Process().children(recursive=True)) - before
        assert any("chrom" in process.name().lower() for process in started)
    assert perch.told[0].startswith("mcp__playwright__browser_click: ")
    assert "/ordered" in site.paths
    assert 'button "Thank you"' in perch.told[4]
    assert len(model.requests[-1].images) == 1
    assert [prompt["risk"] for prompt in perch.prompts] == ["high"] * 5
    assert "browser_navigate, " in model.requests[0].text
    assert_gone(list(started))
