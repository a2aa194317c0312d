"""Roost: what it picks, what it keeps, and where it goes in an outage."""

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.models import Job, Needs, NoModel
from perch_lsp.settings import ProviderSettings, Settings
from tests.models.lab import vendors
from tests.support.harness import bash, verdict
from tests.support.scripted import cut, error, say

pytestmark = pytest.mark.anyio

OPUS, HAIKU, SOL = "anthropic/claude-opus-5-5", "anthropic/claude-haiku-5-5", "openai/gpt-6.2-sol"
OVERLOADED = error(529, "Overloaded", headers={"retry-after": "0"})
OWN = """
["lab/talker"]
tools = false
["lab/small"]
context_tokens = 8000
["lab/large"]
context_tokens = 100000
["lab/seeing"]
images = true
context_tokens = 8000
"""


def asked(model):
    return [request.model for request in model.requests]


@pytest.mark.parametrize(
    ("needs", "keyed", "picked"),
    [
        (Needs(), True, OPUS),
        (Needs(Job.REVIEW), True, HAIKU),
        (Needs(Job.SUMMARY, avoid=frozenset(["anthropic"])), True, "gemini/gemini-3.5-flash-lite"),
        (Needs(Job.REVIEW, avoid=frozenset(["anthropic"])), True, "gemini/gemini-3.8-flash"),
        (Needs(context_tokens=1_020_000), True, "gemini/gemini-4-argon"),
        (Needs(Job.LEARNING, local_only=True), True, "lab/small"),
        (Needs(), False, "lab/small"),
        (Needs(images=True), False, "lab/seeing"),
        (Needs(context_tokens=50_000), False, "lab/large"),
        (Needs(context_tokens=500_000), False, "lab/small"),
        (Needs(context_tokens=50_000, avoid=frozenset(["lab/large"])), False, None),
    ],
)
async def test_the_pick_follows_the_job_and_its_needs(lab, user, environ, needs, keyed, picked):
    environ.update(dict.fromkeys(["ANTHROPIC_API_KEY", "GEMINI_API_KEY"] * keyed, "made-up"))
    (user.perch_home / "models.toml").write_text(OWN)
    settings = Settings(providers={"lab": ProviderSettings(base_url=lab.server.base_url())})
    if picked is None:
        with pytest.raises(NoModel):
            await lab.models.resolve("roost", settings, needs)
    else:
        assert (await lab.models.resolve("roost", settings, needs)).name == picked
    assert not lab.server.requests


async def test_a_model_that_the_user_gives_a_job_comes_first(models, user, environ):
    environ["ANTHROPIC_API_KEY"] = "made-up"
    (user.perch_home / "models.toml").write_text('["anthropic/claude-fable-5"]\njobs = ["main"]')
    assert (await models.resolve("roost", Settings(), Needs())).name == "anthropic/claude-fable-5"


async def test_the_pick_is_shown_once_and_kept_until_roost_is_asked_again(perch, user, model):
    vendors(user, model, "openai")
    await perch.turn()
    vendors(user, model, "anthropic", "openai")
    await perch.turn()
    assert perch.texts("notice") == [f"Roost picked {SOL}."]
    await perch.turn(text="/model roost")
    await perch.turn()
    assert asked(model) == ["gpt-6.2-sol", "gpt-6.2-sol", "claude-opus-5-5"]


@pytest.mark.parametrize(
    "failures",
    [
        [OVERLOADED] * 3,
        [error(429, headers={"retry-after": "60"})],
        [error(429, headers={"retry-after": "3600"})],
        [error(401)],
        [error(404, "model: not found")],
    ],
    ids=["overloaded", "a wait", "a long wait", "wrong key", "no such model"],
)
async def test_an_outage_moves_the_chat_on_for_good(perch, user, model, failures):
    vendors(user, model, "anthropic", "openai")
    assert (await perch.turn(*failures, say("Here.")))["stopReason"] == "done"
    assert perch.texts("notice")[-1].startswith("Anthropic")
    assert perch.texts("notice")[-1].endswith(f". Roost moves to {SOL}.")
    await perch.turn()
    assert asked(model) == ["claude-opus-5-5"] * len(failures) + ["gpt-6.2-sol"] * 2


async def test_the_last_model_gets_every_retry(perch, user, model):
    vendors(user, model, "anthropic")
    assert (await perch.turn(*[OVERLOADED] * 10))["stopReason"] == "error"
    assert asked(model) == ["claude-opus-5-5"] * 3 + ["claude-sonnet-5-5"] * 7


async def test_what_a_failed_model_began_to_say_is_taken_back(perch, user, model):
    vendors(user, model, "openai", "anthropic")
    config = user.perch_home / "config.toml"
    config.write_text(config.read_text() + "\nretries = 0")
    await perch.turn(cut(say("Half of it")), say("Whole."))
    await perch.turn(say("More."))
    assert [text for text in perch.texts("message") if text] == ["Whole.", "More."]


async def test_when_nothing_answers_the_chat_keeps_its_pick_and_is_not_held_local(
    perch, user, model
):
    (user.perch_home / "models.toml").write_text('["lab/main"]')
    vendors(user, model, "anthropic", more=model.config().partition("\n")[2])
    assert (await perch.turn(error(401), error(401)))["stopReason"] == "error"
    await perch.turn()
    assert asked(model) == ["claude-opus-5-5", "main", "claude-opus-5-5"]


async def test_a_bad_request_is_no_outage(perch, user, model):
    vendors(user, model, "anthropic", "openai")
    assert (await perch.turn(error(400)))["stopReason"] == "error"
    assert asked(model) == ["claude-opus-5-5"]


async def test_a_pinned_model_is_never_replaced_and_does_the_side_jobs(perch, user, model):
    vendors(user, model, "anthropic", "openai", more=f'model = "{OPUS}"')
    await perch.new(permissions="auto-review")
    await perch.turn(bash("git init a"), verdict("deny"))
    assert (await perch.turn(*[OVERLOADED] * 7))["stopReason"] == "error"
    assert asked(model) == ["claude-opus-5-5"] * 10


async def test_side_jobs_go_to_the_cheapest_and_a_failed_one_is_left_to_rest(perch, user, model):
    vendors(user, model, "anthropic")
    await perch.new(permissions="auto-review")
    script = [bash("git init a"), error(404, "model: not found"), verdict("deny")]
    await perch.turn(*script, bash("git init b"), verdict("deny"))
    names = [name.split("-")[1] for name in asked(model)]
    assert names == ["opus", "haiku", "sonnet", "opus", "sonnet", "opus"]
    assert any("claude-sonnet-5-5 for reviews" in text for text in perch.texts("notice"))
    assert model.requests[1].body["output_config"]["effort"] == "low"


async def test_a_chat_that_began_locally_stays_there_until_asked(perch, user, model):
    own = model.config().partition("\n")[2] + "retries = 0"
    (user.perch_home / "models.toml").write_text('["lab/main"]')
    vendors(user, model, more=own)
    await perch.new(permissions="auto-review")
    await perch.turn()

    vendors(user, model, "anthropic", more=own)
    await perch.turn(bash("git init a"), verdict("deny"))
    assert (await perch.turn(OVERLOADED))["stopReason"] == "error"
    await perch.turn(text="/compact")
    vendors(user, model, "anthropic")
    await perch.turn()
    assert "began on a local model, and none answers" in perch.texts("notice")[-1]
    vendors(user, model, "anthropic", more=f'model = "{OPUS}"')
    await perch.turn()
    assert perch.texts("notice")[-1].endswith(f"write /model {OPUS}.")
    assert set(asked(model)) == {"main"}

    await perch.turn(text=f"/model {OPUS}")
    await perch.turn()
    assert (asked(model)[-1], perch.chat.snapshot().stays_local) == ("claude-opus-5-5", False)


async def test_a_local_chat_is_learned_from_by_a_hosted_model_only_if_that_is_named(
    models, environ
):
    environ["ANTHROPIC_API_KEY"] = "made-up"
    needs = Needs(Job.LEARNING, local_only=True)
    with pytest.raises(UsageError, match="began on a local model"):
        await models.resolve(OPUS, Settings(model=OPUS), needs)
    assert (await models.resolve(OPUS, Settings(learning_model=OPUS), needs)).name == OPUS
