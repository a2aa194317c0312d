"""The menu, `/model` and `/effort`, and a change of provider in mid-chat."""

import itertools

import pytest

from perch_lsp.app.commands.models import model_menu
from perch_lsp.errors import UsageError
from tests.models.lab import vendors
from tests.support.scripted import call, think

pytestmark = pytest.mark.anyio

OPUS, SOL, ARGON = "anthropic/claude-opus-5-5", "openai/gpt-6.2-sol", "gemini/gemini-4-argon"


async def test_the_menu_offers_only_what_the_model_can_do(perch, user, model):
    vendors(user, model, "anthropic", "gemini")
    (user.perch_home / "models.toml").write_text(
        '["gemini/switch"]\nreasoning = "switch"\n["gemini/plain"]\nreasoning = "none"'
    )
    for name, effort, expected in [
        ("roost", "off", (OPUS, "low medium high xhigh max", "low")),
        (ARGON, "off", (ARGON, "low medium high", "low")),
        (ARGON, "max", (ARGON, "low medium high", "high")),
        ("gemini/switch", "low", ("gemini/switch", "off high", "high")),
        ("gemini/plain", "high", ("gemini/plain", "off", "off")),
        ("gemini/unknown", "medium", ("gemini/unknown", "off low medium high", "medium")),
    ]:
        shown = await model_menu(await perch.new(model=name, effort=effort))
        assert (shown.current, " ".join(shown.efforts), shown.effort) == expected
        assert shown.models[0].name == "roost"
    assert not model.requests


async def test_with_no_model_there_is_still_a_menu_and_a_remedy(perch, user, model):
    user.configure("")
    shown = await model_menu(await perch.new())
    assert ([choice.name for choice in shown.models], shown.current) == (["roost"], None)
    await perch.turn(text="/model")
    assert "perch-lsp local" in perch.texts("notice")[-1]
    user.configure(model.config())
    assert (await model_menu(perch.chat)).current == "lab/main"


async def test_model_lists_what_can_be_reached_with_prices_and_sizes(perch, user, model):
    vendors(user, model, "anthropic")
    await perch.turn(text="/model")
    [listing] = perch.texts("notice")
    assert f"- roost (chosen): picks a model for each job; now {OPUS}" in listing
    assert f"- {OPUS}: $4 in, $20 out per 1M tokens, 1M context" in listing
    assert "openai/" not in listing


async def test_effort_says_what_it_runs_as_and_refuses_what_no_model_has(perch, user, model):
    vendors(user, model, "gemini")
    await perch.turn(text="/effort off")
    assert perch.texts("notice")[-1].endswith("effort off runs as low.")
    await perch.turn(text="/effort hihg")
    assert "There is no effort 'hihg'. Did you mean high?" in perch.texts("notice")[-1]
    await perch.turn(text="/effort flock")
    assert (perch.chat.options.settings.effort, perch.chat.options.settings.flock) == ("off", True)


async def test_the_effort_setting_is_checked_against_the_users_catalog_too(perch, user):
    user.configure('effort = "deep"')
    with pytest.raises(UsageError, match="Your settings name an unknown effort, 'deep'"):
        await perch.new()
    (user.perch_home / "models.toml").write_text('["a"]\nreasoning = ["quick", "deep"]')
    assert (await perch.new()).options.settings.effort == "deep"


async def test_every_change_of_provider_with_signed_thinking_in_the_history(perch, user, model):
    vendors(user, model, "anthropic", "openai", "gemini")
    user.write("a", "text")
    order = [OPUS, SOL, ARGON, OPUS, ARGON, SOL, OPUS]
    assert len(set(itertools.pairwise(order))) == 6
    for number, name in enumerate(order):
        await perch.turn(text=f"/model {name}")
        turn = await perch.turn([think(f"Secret {number}."), call("readLocalFile", path="a")])
        assert turn["stopReason"] == "done", perch.texts("notice")
        seen = model.requests[-1]
        own = [n for n in range(number + 1) if order[n] == name]
        assert (seen.model, len(seen.results)) == (name.partition("/")[2], number + 1)
        # Gemini signs its calls, and needs no thinking back.
        assert [n for n in range(7) if b"Secret %d" % n in seen.raw] == own * (name != ARGON)
        assert sum(bool(entry.signature) for entry in seen.entries) == len(own)
