import pytest

from tests.support.harness import Harness, bash, verdict
from tests.support.scripted import call, say
from tests.support.team import Cast, spawn

pytestmark = pytest.mark.anyio
# 400 new tokens at $3 a million, 600 cached at $0.30, and 50 out at $15.
A_CALL = 0.00213


@pytest.fixture
def priced(user, model):
    def configure(more=""):
        table = f'[providers.anthropic]\nbase_url = "{model.base_url("anthropic")}"\n'
        user.configure(f'model = "anthropic/claude-sonnet-4-6"\n{more}\n{table}')

    configure()
    return configure


def looks(count):
    return [call("glob", pattern=f"{n}*") for n in range(count)]


async def test_a_turn_counts_helpers_and_reviewers_and_a_chat_its_turns(priced, user, model):
    Cast(model, main=[spawn("one")], one=[bash("pip install x")], reviewer=[verdict("deny")])
    async with Harness(user, model).running() as first:
        await first.new(permissions="auto-review")
        await first.turn()
    (usage,) = first.items("usage")
    assert (usage["inputTokens"], usage["cachedTokens"]) == (5000, 3000)
    assert usage["costUsd"] == pytest.approx(5 * A_CALL)
    assert first.items("helper")[0]["costUsd"] == pytest.approx(3 * A_CALL)
    async with Harness(user, model).running() as second:
        second.chat = await second.open(first.chat_id)
        await second.turn()
        await second.turn(text="/cost")
    assert second.items("usage")[0]["chatCostUsd"] == pytest.approx(6 * A_CALL)
    rows = second.texts("notice")[-1].split("\n")
    assert rows[0] == "This chat: $0.0128; 6,000 tokens in (60% cached), 300 out"
    assert rows[2].startswith("Last turn: $0.0021;")
    assert rows[3].startswith("Context: ")


async def test_the_turns_cap_stops_it_cleanly_and_continue_goes_on(priced, perch, model):
    priced("max_turn_cost_usd = 0.005")
    assert (await perch.turn(*looks(4)))["stopReason"] == "limit"
    assert len(model.requests) == 3
    assert "$0.0064, and max_turn_cost_usd is $0.0050" in perch.texts("notice")[-1]
    assert (await perch.turn(text="/continue"))["stopReason"] == "done"


async def test_the_chats_cap_holds_until_it_is_raised(priced, perch, model):
    priced("max_chat_cost_usd = 0.003")
    assert (await perch.turn(*looks(2)))["stopReason"] == "limit"
    assert (await perch.turn(text="Once more."))["stopReason"] == "limit"
    assert len(model.requests) == 2
    priced("max_chat_cost_usd = 1")
    assert (await perch.turn(text="/continue"))["stopReason"] == "done"
    assert "Once more." in model.requests[-1].text


async def test_a_summary_that_reaches_the_cap_is_kept_and_is_the_last_request(priced, perch, model):
    priced("learning = false\nmax_turn_cost_usd = 0.002")
    await perch.turn(say("many words " * 8000))
    await perch.turn()
    perch.chat.router.state.windows["anthropic/claude-sonnet-4-6"] = 20_000
    assert (await perch.turn(say("NOTES"), text="And now?"))["stopReason"] == "limit"
    summaries = model.requests[2:]
    assert summaries
    assert all("<transcript>" in request.text for request in summaries)
    assert (await perch.turn(text="/continue"))["stopReason"] == "done"
    assert len(model.requests) == 2 + len(summaries) + 1
    assert "And now?" in model.requests[-1].text


async def test_the_cap_stops_helpers_too(priced, perch, model):
    priced("max_turn_cost_usd = 0.005")
    Cast(model, main=[spawn("one")], one=looks(9))
    assert (await perch.turn())["stopReason"] == "limit"
    assert len(model.requests) == 3


async def test_an_unknown_price_is_not_zero_and_a_cap_says_so(perch, user, model):
    user.configure("max_turn_cost_usd = 1\n" + model.config())
    await perch.turn(*looks(1))
    assert perch.items("usage")[0].get("costUsd") is None
    assert "no known price" in perch.texts("notice")[0]
