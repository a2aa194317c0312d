"""An MCP server's prompts as slash commands, and its resources as mentions."""

import pytest

from perch_lsp.connectors.library import PromptArgument, RemotePrompt
from tests.connectors.lab import command, configure, serve
from tests.support.scripted import say

pytestmark = pytest.mark.anyio


async def completions(perch, text):
    return [item.text for item in (await perch.session.completer.complete(text)).items]


async def test_a_prompt_is_a_command_and_not_the_users_words(perch, desk):
    serve(perch, desk=desk)
    typed = "/mcp__desk__review_pr 12 the parser's errors"
    await perch.turn(say("Done."), text=typed)
    sent = perch.model.requests[0].text
    assert "Look at 12 for the parser's errors." in sent
    assert sent.count("</perch-prompt>") == 1
    assert list(perch.chat.log.user_texts()) == [typed]
    assert perch.chat.safety.read_outside

    assert "needs NUMBER (Which one). Write" in await command(perch, "/mcp__desk__review_pr")
    assert "Did you mean" in await command(perch, "/mcp__desk__review")
    assert "/mcp__desk__review_pr NUMBER [FOCUS]: Review a pull" in await command(perch, "/help")
    assert await completions(perch, "/mcp_") == ["/mcp__desk__review_pr"]
    assert await completions(perch, "/mcp login d") == ["desk"]


async def test_a_resource_is_a_mention(perch, desk):
    serve(perch, desk=desk)
    await perch.turn(say("Done."), text="See @desk:notes://today, not @other:notes://today.")
    sent = perch.model.requests[0].text
    assert '<perch-resource from="MCP server desk">\nnotes://today:\nBuy cheese.' in sent
    assert perch.items("userMessage")[0]["context"] == ["desk:notes://today"]
    assert perch.chat.safety.read_outside

    await perch.turn(say("Done."), text="@desk:notes://long/50000 @desk:notes://none")
    assert "of 50,002 lines" in perch.model.requests[1].text
    assert len(perch.model.requests[1].text) < len(sent) + 26_000
    assert "Nothing was attached for @desk:notes://none." in perch.texts("notice")[-1]

    assert "2 resources" in await command(perch, "/mcp")
    assert await completions(perch, "@de") == ["@desk:notes://today", "@desk:notes://long/{lines}"]
    assert await completions(perch, "See @desk:tod") == ["@desk:notes://today"]


@pytest.mark.parametrize("desk", ["older"], indirect=True)
@pytest.mark.parametrize("rule", ["mcp__desk", "mcp__desk__*"])
async def test_a_deny_rule_covers_both(perch, desk, rule):
    configure(perch.user, perch.model, mcp_servers={"desk": desk}, rules={"deny": [rule]})
    await perch.turn(say("Done."), text="See @desk:notes://today")
    assert "cheese" not in perch.model.requests[0].text
    assert f"The rule {rule} denies it." in perch.texts("notice")[-1]
    assert "denies it" in await command(perch, "/mcp__desk__review_pr 1")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("", {}),
        ("x y z", {"a": "x", "b": "y z"}),
        ('"x y" "z"', {"a": "x y", "b": "z"}),
        ('"" don\'t', {"b": "don't"}),
    ],
)
def test_a_prompts_arguments(typed, values):
    arguments = [PromptArgument(name, "", required=False) for name in "ab"]
    assert RemotePrompt("s", "p", "", arguments).parse(typed) == values
