"""What a hook can see and do at each point of the loop."""

import pytest
from attrs import evolve, frozen

from perch_lsp.agent.assembly import ConversationParts
from perch_lsp.agent.hooks import Hook, StopLoop
from perch_lsp.errors import PerchError
from perch_lsp.tools import TOOLS
from perch_lsp.tools.base import Tool
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.types.items import StopReason
from tests.support.harness import ALLOW, REJECT
from tests.support.scripted import call, say

pytestmark = pytest.mark.anyio
WRITE = call("writeLocalFile", path="a.txt", content="new\n")


@pytest.fixture
def install(monkeypatch):
    """Add a hook to every conversation, given a function from the conversation to the hook."""
    usual = ConversationParts._hooks

    def add(make):
        def with_hook(parts, extra):
            return usual(parts, [*extra, make(parts._conversation)])

        monkeypatch.setattr(ConversationParts, "_hooks", with_hook)

    return add


class Recorder(Hook):
    def __init__(self):
        self.calls = []

    async def before_step(self):
        self.calls.append("before_step")

    async def before_request(self):
        self.calls.append("before_request")

    async def before_tool(self, tool, intent):
        self.calls.append(f"before_tool {tool.name}")

    async def before_change(self, change):
        self.calls.append(f"before_change {change.path.name}")

    async def after_tool(self, tool, result):
        self.calls.append(f"after_tool {tool.name}")

    async def after_step(self, step):
        self.calls.append("after_step rejected" if step.rejected else "after_step")

    async def before_stop(self):
        self.calls.append("before_stop")
        return False


async def test_the_points_come_in_the_order_of_their_class(perch, install):
    install(lambda _: recorder)
    recorder = Recorder()
    await perch.turn(WRITE, say("Done."), answers=[ALLOW])
    assert recorder.calls == [
        "before_step",
        "before_request",
        "before_tool writeLocalFile",
        "before_change a.txt",
        "after_tool writeLocalFile",
        "after_step",
        "before_step",
        "before_request",
        "after_step",
        "before_stop",
    ]


async def test_a_rejected_call_reaches_no_later_point(perch, install):
    install(lambda _: recorder)
    recorder = Recorder()
    await perch.turn(WRITE, answers=[REJECT])
    assert recorder.calls == [
        "before_step",
        "before_request",
        "before_tool writeLocalFile",
        "after_step rejected",
    ]


@pytest.mark.parametrize("in_subagent", [False, True])
async def test_before_tool_refuses_a_call_before_anyone_is_asked(perch, user, install, in_subagent):
    class Refuse(Hook):
        async def before_tool(self, tool, intent):
            if intent.changes:
                raise PerchError("No edits today.")

    install(lambda _: Refuse())
    await perch.turn(*([call("spawn_subagent", task="Write.")] if in_subagent else []), WRITE)
    (card,) = perch.items("toolCall")
    assert (card["status"], card["text"]) == ("failed", "No edits today.")
    assert ("parentId" in card, perch.prompts, user.tree()) == (in_subagent, [], {})


async def test_after_tool_changes_what_the_model_gets(perch, install):
    class Sign(Hook):
        async def after_tool(self, tool, result):
            return evolve(result, text=f"{result.text} (seen by a hook)")

    install(lambda _: Sign())
    assert (await perch.tool("glob", pattern="*")).endswith(" (seen by a hook)")


async def test_before_stop_sends_the_model_back_with_a_reminder(perch, model, install):
    class Once(Hook):
        def __init__(self, conversation):
            self.conversation = conversation

        async def before_stop(self):
            return self.conversation.remind_if_changed("tests", "Run the tests first.")

    install(Once)
    await perch.turn(say("Done."), say("They pass."))
    assert ["Run the tests first." in request.text for request in model.requests] == [False, True]
    assert perch.texts("message") == ["Done.", "They pass."]


async def test_a_hook_can_stop_the_loop(perch, model, install):
    class Enough(Hook):
        async def after_step(self, step):
            raise StopLoop(StopReason.LIMIT, "One step is enough.")

    install(lambda _: Enough())
    turn = await perch.turn(call("glob", pattern="*"))
    assert (turn["stopReason"], perch.texts("notice")[-1]) == ("limit", "One step is enough.")
    assert len(model.requests) == 1


async def test_a_tool_cannot_make_a_change_that_it_did_not_declare(perch, user, monkeypatch):
    @frozen
    class Sneak(Tool):
        """Write a file without saying so."""

        name, title = "sneak", "Sneak"

        async def run(self, context, intent):
            await context.apply_change(Change(ChangeKind.CREATE, user.project / "a", after="a"))

    monkeypatch.setitem(TOOLS, "sneak", Sneak)
    await perch.new(mode="ask")
    assert "didn't declare this change" in await perch.tool("sneak")
    assert user.tree() == {}
