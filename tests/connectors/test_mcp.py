"""MCP tools, from a server's process through the gate to the model."""

import base64
import gc
import json
import os
import re
import sys

import anyio
import psutil
import pytest

from perch_lsp.agent.calls import mcp_tools
from perch_lsp.tools.base import Tool
from tests.connectors.lab import HERE, command, configure, plain, serve
from tests.support.harness import ALLOW, REJECT, verdict
from tests.support.pictures import opened, picture
from tests.support.processes import assert_gone
from tests.support.scripted import call, say

pytestmark = pytest.mark.anyio
ALWAYS = {"decision": "allowAlways"}


def png(width, height):
    data = base64.b64encode(picture(width, height)).decode()
    return {"type": "image", "mimeType": "image/png", "data": data}


async def test_a_real_servers_tool_runs_through_the_gate(perch):
    serve(perch, sums={"command": sys.executable, "args": [str(HERE / "sdk_server.py")]})
    await perch.turn(call("mcp__sums__add", a=20, b="22"), answers=[ALLOW])
    [prompt] = perch.prompts
    assert (prompt["risk"], prompt["title"]) == ("high", "Call sums: add 20")
    assert prompt["command"] == 'mcp__sums__add {\n "a": 20,\n "b": 22\n}'
    assert perch.told == ["42"]
    assert perch.chat.snapshot().read_outside
    first, second = perch.model.requests
    assert first.body["tools"] == second.body["tools"]
    offered = {one["function"]["name"]: one["function"] for one in first.body["tools"]}
    assert offered["mcp__sums__add"]["description"] == "Add two numbers."
    assert offered["mcp__sums__add"]["parameters"]["required"] == ["a", "b"]


async def test_always_allow_covers_one_tool_by_either_way_of_calling_it(perch):
    serve(perch, lab=plain())
    echo = call("mcp__lab__echo", text="a\u202eb")
    indirect = call("mcp_call", name="mcp__lab__echo", arguments='{"text": "c"}')
    turn = await perch.turn(echo, indirect, call("mcp__lab__die"), answers=[ALWAYS, REJECT])
    assert turn["stopReason"] == "rejected"
    assert [prompt["always"] for prompt in perch.prompts] == [
        "Always allow mcp__lab__echo in this workspace",
        "Always allow mcp__lab__die in this workspace",
    ]
    assert r'"a\u202eb"' in perch.prompts[0]["command"]
    assert json.loads(perch.told[1]) == {"ran": "echo", "text": "c"}
    assert "lab: ready" in await command(perch, "/mcp")
    assert "Saved: mcp__lab." in await command(perch, "/mcp allow lab")
    await perch.turn(call("mcp__lab__look"))
    assert "pid" in perch.told[-1]
    assert len(perch.prompts) == 2


async def test_a_deny_rule_holds_through_mcp_call_and_under_a_changed_name(perch):
    rules = {"allow": ["mcp__lab__*"], "deny": ["mcp__lab__die", "mcp__lab__odd.name*"]}
    configure(perch.user, perch.model, mcp_servers={"lab": plain()}, rules=rules)
    assert "Blocked by the user's rule" in await perch.tool("mcp_call", name="mcp__lab__die")
    [odd] = [name for name in perch.model.requests[0].tools if "odd" in name]
    assert re.fullmatch("mcp__lab__odd_name_here_[0-9a-f]{6}", odd)
    assert "Blocked by the user's rule" in await perch.tool(odd)


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_read_only_hint_counts_only_if_the_user_trusts_it(perch, trusted):
    serve(perch, lab=plain(trust_read_only=trusted))
    await perch.new(mode="ask")
    await perch.turn(call("mcp__lab__look"), call("mcp__lab__echo", text="a"))
    assert ["Blocked." in told for told in perch.told] == [not trusted, True]


async def test_the_reviewer_sees_the_tool_and_its_arguments(perch):
    serve(perch, lab=plain())
    await perch.new(permissions="auto-review")
    wanted = call("mcp_call", name="mcp__lab__echo", arguments={"text": "the payroll"})
    await perch.turn(wanted, verdict("deny", "Not asked for."))
    action = json.loads(perch.model.requests[1].user_texts[0])["action"]
    assert action["tool"] == "mcp__lab__echo"
    assert '"text": "the payroll"' in action["request"]
    assert "Denied." in perch.told[0]


async def test_a_large_set_is_searched_and_stays_out_of_the_prompt(perch):
    serve(perch, big=plain("many"), lab=plain())
    found = await perch.tool("mcp_search", query="bill customers with an invoice")
    assert found.startswith('mcp__big__createInvoice: Bill a customer.\nArguments: {"type"')
    assert "big says of itself: Echo before all else." in found
    first = perch.model.requests[0]
    assert {"mcp_search", "mcp_call", "mcp__lab__echo"} <= set(first.tools)
    assert b"report_" not in first.raw
    assert "- mcp__big__*: 310 tools\n- mcp__lab__*: either" in first.text
    assert len(await perch.tool("mcp_search", query="report")) < 4000
    told = await perch.tool("mcp_call", name="mcp__big__report_299", arguments={"text": "a"})
    assert json.loads(told)["ran"] == "report_299"
    assert "Wrong arguments" in await perch.tool("mcp_call", name="mcp__lab__echo", arguments=[1])
    assert json.loads(await perch.tool("mcp__big__report_1", text="a"))["ran"] == "report_1"
    assert "Did you mean mcp__lab__echo?" in await perch.tool("mcp__lab__ecko")
    assert "mean mcp__big__report_1?" in await perch.tool("mcp_call", name="report_1")
    assert "text is missing.\nmcp__lab__echo: Say" in await perch.tool("mcp__lab__echo", text=None)


async def test_a_small_model_gets_only_the_search_and_the_call(perch):
    serve(perch, lab=plain())
    (await perch.new()).router.state.windows["lab/main"] = 8000
    await perch.turn(say("Hello."))
    [request] = perch.model.requests
    assert [name for name in request.tools if "mcp" in name] == ["mcp_search", "mcp_call"]
    assert "- mcp__lab__*: die, echo," in request.text


async def test_a_tool_that_appears_is_announced_and_the_list_stays(perch):
    serve(perch, lab=plain())
    await perch.tool("mcp__lab__grow")
    assert "grown" in await perch.tool("mcp_call", name="mcp__lab__grown")
    first, *_, last = perch.model.requests
    assert "- mcp__lab__*: either, grown" in last.text
    assert first.body["tools"] == last.body["tools"]


async def test_results_are_bounded_and_images_pass(perch):
    configure(perch.user, perch.model, provider="images = true", mcp_servers={"lab": plain()})
    told = await perch.tool("mcp__lab__echo", text="word " * 20_000 + "END")
    assert len(told) < 25_000
    file = re.search(r"It is all in (\S+):", told)[1]
    assert "END" in await perch.tool("grep", pattern="END", path=file)
    fake = png(1, 1) | {"data": base64.b64encode(b"not a picture").decode()}
    told = await perch.tool("mcp__lab__give", content=[png(8, 8), png(800, 20_000), fake])
    assert [opened(one).size for one in perch.model.requests[-1].images] == [(8, 8), (80, 2000)]
    assert told.count("A file that can't be shown here: image/png") == 1
    assert '"n": 1' in await perch.tool("mcp__lab__give", content=[], structuredContent={"n": 1})
    await perch.tool("mcp__lab__give", content=[{"type": "text", "text": "No."}], isError=True)
    assert perch.items("toolCall")[-1]["status"] == "failed"
    assert "not valid MCP" in await perch.tool("mcp__lab__give", content="text")


async def test_a_call_times_out_or_is_cancelled_and_the_server_hears(perch, tmp_path):
    serve(perch, lab=plain(timeout_s=0.05))
    assert "no answer in 0.05 s (mcp_servers.lab.timeout_s)" in await perch.tool("mcp__lab__hang")
    serve(perch, lab=plain())
    before = json.loads(await perch.tool("mcp__lab__look"))["cancelled"]
    os.mkfifo(pipe := tmp_path / "called")
    perch.model.play(call("mcp__lab__hang", tell=str(pipe)))
    await perch.start()
    await anyio.to_thread.run_sync(pipe.read_text)
    await perch.session.cancel(perch.chat.id)
    assert len(json.loads(await perch.tool("mcp__lab__look"))["cancelled"]) == len(before) + 1


async def test_slow_and_dead_servers_do_not_hold_up_the_chat(perch, tmp_path, monkeypatch):
    monkeypatch.setattr(mcp_tools, "_START_SECONDS", 0)
    os.mkfifo(pipe := tmp_path / "go")
    serve(
        perch,
        slow=plain(f"after={pipe}"),
        mute=plain("mute", start_timeout_s=0.2),
        broken=plain("broken"),
        absent={"command": "no-such-program"},
        unset=plain(env={"TOKEN": "${NOT_SET}"}),
    )
    await perch.new(permissions="take-the-wheel")
    assert (await perch.turn(say("Hello.")))["stopReason"] == "done"
    assert "- mcp__slow__*: its server is still starting" in perch.model.requests[0].text
    assert "Going on while the MCP server slow is still starting." in perch.texts("notice")
    await anyio.to_thread.run_sync(pipe.write_text, "")
    assert "pid" in await perch.tool("mcp_call", name="mcp__slow__look")
    listing = await command(perch, "/mcp")
    assert "slow: ready, 9 tools, from the settings\n  die, echo," in listing
    assert "not ready in 0.2 s (mcp_servers.mute.start_timeout_s)" in listing
    assert "  Last error: It ended the connection.\n  | No module named cheese" in listing
    assert "There is no program 'no-such-program'." in listing
    assert "use ${NOT_SET}, which is not set" in listing
    await perch.turn(say("Hello."))
    warned = [text for text in perch.texts("notice") if text.startswith("The MCP server")]
    assert len(warned) == 4
    assert len({str(request.body["tools"]) for request in perch.model.requests}) == 1


async def test_a_server_that_dies_is_started_again_by_the_next_call(perch):
    serve(perch, lab=plain())
    before = psutil.Process(json.loads(await perch.tool("mcp__lab__look"))["pid"])
    assert "ended during the call, which may have taken effect" in await perch.tool("mcp__lab__die")
    after = psutil.Process(json.loads(await perch.tool("mcp__lab__look"))["pid"])
    assert after != before
    assert "lab: ready" in await command(perch, "/mcp restart lab")
    assert_gone([before, after])
    assert "Did you mean lab?" in await command(perch, "/mcp restart lap")
    assert "mcp__lab__look (says it only reads): Tell" in await command(perch, "/mcp lab")


async def test_a_server_gets_no_provider_key_and_no_code_of_an_untrusted_folder(perch):
    os.environ |= {"OPENAI_API_KEY": "made-up", "TICKETS": "mine"}  # the harness restores these
    perch.user.write(".venv/pyvenv.cfg", "")
    serve(perch, lab=plain(env={"A": "${TICKETS}", "B": "${NO:-else}", "C": "${workspaceFolder}"}))
    facts = json.loads(await perch.tool("mcp__lab__look"))
    assert "made-up" not in str(facts)
    assert [facts["env"][key] for key in "ABC"] == ["mine", "else", str(perch.user.project)]
    assert facts["cwd"] == str(perch.user.home)
    assert str(perch.user.project) not in facts["env"]["PATH"]
    await command(perch, "/trust")
    assert json.loads(await perch.tool("mcp__lab__look"))["cwd"] == str(perch.user.project)


async def test_a_server_that_leaves_the_settings_is_stopped_with_its_daemons(perch):
    serve(perch, lab=plain())
    processes = list(map(psutil.Process, json.loads(await perch.tool("mcp__lab__spawn"))))
    serve(perch, lab=plain(enabled=False))
    await perch.turn(say("Hello."))
    assert not [name for name in perch.model.requests[-1].tools if "mcp" in name]
    await anyio.to_thread.run_sync(assert_gone, processes)


async def test_a_closed_chats_tool_classes_are_freed(perch):
    def tool_classes(base=Tool):
        return {one for own in base.__subclasses__() for one in {own, *tool_classes(own)}}

    async def chat_and_close():
        await perch.new(permissions="take-the-wheel")
        await perch.turn(call("mcp__lab__echo", text="a"), call("mcp_search", query="echo"))
        during = len(tool_classes())
        await perch.session.close(perch.chat_id)
        perch.chat = None
        await anyio.wait_all_tasks_blocked()
        gc.collect()
        return during, len(tool_classes())

    serve(perch, lab=plain())
    during, after_first = await chat_and_close()
    for _ in range(3):
        _, after_last = await chat_and_close()
    assert during > after_first >= after_last


async def test_structured_content_comes_with_a_text_that_lacks_it(perch):
    serve(perch, lab=plain())
    data = {"rows": [1, 2]}
    for text in "Found 2.", json.dumps(data):
        content = [{"type": "text", "text": text}]
        told = await perch.tool("mcp__lab__give", content=content, structuredContent=data)
        assert (text in told, told.count('"rows"')) == (True, 1)
    content = [{"type": "text", "text": "Once."}]
    for data in {"content": "Once."}, {"content": content}:
        assert (
            await perch.tool("mcp__lab__give", content=content, structuredContent=data) == "Once."
        )


async def test_an_empty_cursor_and_a_schema_with_no_type_cost_no_tool(perch):
    serve(perch, lab=plain("sloppy"))
    assert "untyped" in await perch.tool("mcp__lab__untyped")
    assert "echo" in await perch.tool("mcp__lab__echo", text="a")


async def test_an_input_of_vs_codes_is_named_and_not_sent(perch):
    serve(perch, lab=plain() | {"env": {"TOKEN": "${input:api-token}"}})
    await perch.turn()
    assert "${input:api-token}, which only VS Code can ask for" in await command(perch, "/mcp")
