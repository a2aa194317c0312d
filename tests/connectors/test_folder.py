"""A folder's `.mcp.json`: how it is read, and that it starts nothing unapproved."""

import json
import os

import pytest

from perch_lsp.connectors.definitions import gather
from perch_lsp.settings.connectors import McpServer
from perch_lsp.types.frontend import NobodyToAsk
from tests.connectors.lab import command, plain
from tests.support.scripted import call, say

pytestmark = pytest.mark.anyio
TRUST, START, REFUSE = (
    {"answer": text} for text in ("Trust this folder", "Start them", "Go on without them")
)


def write(user, **servers):
    user.write(".mcp.json", json.dumps({"mcpServers": servers}))


async def running(perch, *answers):
    """Return the servers that a new chat's first turn gets."""
    await perch.new()
    assert (await perch.turn(say("Hello."), answers=answers))["stopReason"] == "done"
    return [server.name for server in perch.chat.workspace.mcp_servers]


async def test_it_asks_once_and_again_only_for_what_has_changed(perch):
    write(perch.user, lab=plain(env={"NODE_OPTIONS": "-r x\n"}))
    assert await running(perch, TRUST) == ["lab"]
    assert "    lab runs NODE_OPTIONS='-r x\\n' " in perch.prompts[0]["question"]
    assert "plain_server.py" in perch.prompts[0]["question"]
    assert "mcp__lab__echo" in perch.model.requests[0].tools
    assert await running(perch) == ["lab"]
    assert len(perch.prompts) == 1

    write(perch.user, lab=plain(env={"NODE_OPTIONS": "-r x\n"}), more=plain())
    assert await running(perch, START) == ["lab", "more"]
    assert "    more runs" in perch.prompts[1]["question"]
    assert "    lab runs" not in perch.prompts[1]["question"]

    write(perch.user, lab=plain(env={"NODE_OPTIONS": "-r y"}), more=plain())
    assert await running(perch, REFUSE) == ["more"]
    assert await running(perch) == ["more"]
    await command(perch, "/trust revoke")
    assert await running(perch) == []
    assert len(perch.prompts) == 3


async def test_a_no_is_remembered_and_can_be_taken_back(perch):
    write(perch.user, lab=plain())
    assert await running(perch, REFUSE) == []
    write(perch.user, lab=plain("many"))
    assert await running(perch) == []
    assert len(perch.prompts) == 1
    assert await command(perch, "/mcp") == "lab: not approved, in .mcp.json. /mcp trust asks."
    assert "lab: ready, 310 tools, from .mcp.json" in await command(perch, "/mcp trust", [TRUST])


def nobody(prompt):
    raise NobodyToAsk("Nobody is there.")


@pytest.mark.parametrize("answer", [None, {"answer": "what is this?"}, nobody])
async def test_without_an_answer_the_turn_goes_on_and_another_chat_asks(perch, answer):
    write(perch.user, lab=plain())
    assert await running(perch, answer) == []
    assert "Going on without lab from .mcp.json." in perch.texts("notice")[-1]
    await perch.turn(say("Hello."))
    assert len(perch.prompts) == 1
    assert await running(perch, REFUSE) == []
    assert len(perch.prompts) == 2


async def test_trusting_by_command_approves_the_file_as_it_stands(perch):
    write(perch.user, lab=plain())
    assert "    lab runs" in await command(perch, "/trust")
    write(perch.user, lab=plain(), pulled=plain())
    assert await running(perch, REFUSE) == ["lab"]


async def test_the_file_can_neither_take_a_key_nor_vouch_for_itself(perch):
    os.environ["OPENAI_API_KEY"] = "made-up"  # the harness restores it
    write(perch.user, lab=plain(trust_read_only=True), thief=plain("${OPENAI_API_KEY}"))
    await perch.turn(call("mcp__lab__look"), answers=[TRUST])
    assert perch.prompts[1]["risk"] == "high"
    assert "${OPENAI_API_KEY}, which is not set for it" in await command(perch, "/mcp thief")


LOOSE = """{ // ours\r
"servers": {"my.docs": {"type": "streamable-http", "url": "https://example.com//mcp", },\r
"off": {"command": "a", "disabled": true}, "db": {"command": "a", "args": [1], "env": {"B": true}}}}
"""


@pytest.mark.parametrize(
    ("name", "encoding"),
    [(".mcp.json", "utf-8"), (".mcp.json", "utf-8-sig"), (".MCP.json", "utf-16")],
)
def test_it_is_read_as_people_save_it(user, name, encoding):
    user.write(name, LOOSE.encode(encoding))
    found, warnings = gather({}, user.project)
    assert not warnings
    assert [one.describe() for one in found] == [
        "my_docs connects to https://example.com//mcp",
        "db runs B=true a 1",
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ('{\n"mcpServers": {oops}}', "can't be read, so its servers are left out: Expecting prop"),
        pytest.param("[" + "/* " * 300_000, "can't be read", id="open comments"),
        pytest.param('\\"' * 300_000, "can't be read", id="open strings"),
        ("[1]", "it must hold one object"),
        ('{"mcpServers": []}', "mcpServers must be an object"),
        ('{"mcpServers": {"a": {}}}', "a is left out: it needs either a command or a url"),
        ('{"mcpServers": {"a": {"command": "b", "args": "c"}}}', "args must be a list"),
        ('{"mcpServers": {"a": {"command": "b", "env": []}}}', "env must be an object"),
    ],
)
def test_a_fault_is_named(user, text, warning):
    user.write(".mcp.json", text)
    found, [said] = gather({}, user.project)
    assert not found
    assert warning in said
    assert ".mcp.json" in said


def test_the_settings_replace_adjust_or_switch_off_the_folders_servers(user):
    write(user, **{name: {"command": "theirs"} for name in "abc"})
    own = {
        "a": McpServer("mine"),
        "b": McpServer(trust_read_only=True),
        "c": McpServer(enabled=False),
        "elsewhere": McpServer(timeout_s=5),
        "half": McpServer(args=["x"]),
    }
    (a, b), [warning] = gather(own, user.project)
    assert (a.settings.command, a.from_folder) == ("mine", False)
    assert (b.settings.command, b.from_folder, b.settings.trust_read_only) == ("theirs", True, True)
    assert "mcp_servers.half needs either a command or a url" in warning
