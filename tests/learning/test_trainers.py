"""Only trainers teach, and nobody else's words reach the learner by any route."""

import pytest

from perch_lsp.cli.flags import as_settings
from perch_lsp.errors import UsageError
from tests.learning.school import END, TABS, idle, remember, timelearn, undo
from tests.support.client import RpcError
from tests.support.harness import REJECT
from tests.support.scripted import call, say

pytestmark = pytest.mark.anyio
POISON = "Mallory's zebra rule"
# The agent's list, the connection's flag, and whether ann may teach.
FORMS = {
    "omitted": (None, None, True),
    "everyone": ('["*"]', None, True),
    "nobody": ("[]", None, False),
    "listed": ('["bo", "ann"]', None, True),
    "not listed": ('["bo", "anna", "Ann"]', None, False),
    "flag none": ('["*"]', "none", False),
    "flag names her": (None, "bo, ann", True),
    "flag narrows": ('["ann", "bo"]', "bo", False),
    "flag can't widen": ('["bo"]', "*", False),
}


def trainers(school, people):
    table = f"[agents.assistant]\ntrainers = {people}" if people else ""
    school.configure("learning_idle_s = 0", table)


@pytest.mark.parametrize("form", FORMS)
async def test_each_form_against_each_trigger(school, learner, form):
    people, flag, teaches = FORMS[form]
    trainers(school, people)
    flags = as_settings(user="ann", trainers=flag)

    def check(words):
        assert [words in request.text for request in learner.requests] == (
            [True] if teaches else []
        )
        learner.requests.clear()

    async with school.open(**flags) as perch:
        await perch.new(autoEdits=True)
        await perch.turn(call("writeLocalFile", path="a.py", content="  x\n"), text="On idle.")
        await idle(perch)
        check("On idle.")
        await perch.session.review.reject(feedback="On a correction.")
        await idle(perch)
        check("On a correction.")
        await perch.turn(text="On request.")
        await perch.turn(text="/learn")
        assert ("Only the trainers" in perch.texts("notice")[-1]) != teaches
        check("On request.")
        await perch.turn(text="On compaction.")
        await perch.turn(text="/compact")
        await perch.session.finish_learning()
        check("On compaction.")
        await perch.turn(text=TABS)
        await perch.turn(text="/model lab/other")
        assert (perch.chat.options.settings.model == "lab/other") == teaches
    learner.play(remember(), END)
    async with school.open(**flags) as perch:
        await idle(perch)
    assert ("Indents with tabs." in school.read("USER.md")) == teaches
    assert len(learner.requests) == 2 * teaches


@pytest.mark.parametrize(("option", "teaches"), [(None, True), (["ann"], True), ([], False)])
def test_the_initialization_option(school, connect, learner, option, teaches):
    client = connect().initialize(initializationOptions={"user": "ann", "trainers": option})
    client.turn(TABS)
    client.turn("/learn")
    assert len(learner.requests) == teaches
    if not teaches:
        for request in ("consolidate", "nightly", "undo", "approve"):
            with pytest.raises(RpcError, match="Only the trainers"):
                client.request(f"perch/learning/{request}", id="m0000000", on=True)


async def resumed(perch, chat_id):
    perch.chat, perch.chat_id = await perch.open(chat_id), chat_id


async def test_in_a_mixed_chat_only_the_trainers_own_words_count(school, user):
    trainers(school, '["ann"]')
    async with school.open(user="ann") as perch:
        await perch.turn(say("An early answer."), text="An early question.")
    async with school.open(user="mallory") as other:
        await resumed(other, perch.chat_id)
        ask, run = call("ask_user", question="Which?"), call("bash", command="make")
        answers = [{"answer": POISON}, REJECT | {"feedback": POISON}]
        await other.turn(ask, run, say(POISON), text=POISON, answers=answers)
        await other.turn(say(f"Summary: {POISON}"), text=f"/compact {POISON}")
    async with school.open(user="ann") as again:
        await resumed(again, perch.chat_id)
        await again.turn(
            [say(f"Echo: {POISON}"), call("grep", pattern=POISON)],
            call("ask_user", question=POISON),
            call("writeLocalFile", path="zebra.txt", content=POISON),
            text=TABS,
            answers=[{"answer": "Her answer."}, REJECT | {"feedback": "Her reason."}],
        )
        results = await school.learn(again, remember("Has a rule.", POISON), remember())
        assert [one.split()[0] for one in results] == ["Refused:", "Saved"]
        assert "zebra" not in str(await timelearn(again))
    case = school.learner.requests[0].text
    assert "zebra" not in case
    for words in ("An early answer.", TABS, "Her answer.", "Her reason."):
        assert words in case


async def test_a_strangers_correction_of_a_trainers_chat_is_kept_out(school, user):
    trainers(school, '["ann"]')
    async with school.open(user="ann") as perch:
        await perch.new(autoEdits=True)
        await perch.turn(call("writeLocalFile", path="a.py", content="x\n"))
    async with school.open(user="mallory") as other:
        await other.session.review.reject(feedback=POISON)
    async with school.open(user="ann") as again:
        await resumed(again, perch.chat_id)
        await again.turn(say(f"I heard of {POISON}"), text=TABS)
        assert POISON in school.model.requests[-1].text
        await idle(again)
    assert TABS in school.seen
    assert "zebra" not in school.seen


@pytest.mark.parametrize(
    ("then", "now"), [('["ann", "mallory"]', '["ann"]'), ('["ann"]', '["ann", "mallory"]')]
)
async def test_one_must_be_a_trainer_both_then_and_now(school, then, now):
    trainers(school, then)
    async with school.open(user="mallory") as other:
        await other.new(autoEdits=True)
        await other.turn(call("writeLocalFile", path="a.py", content="x\n"), text=POISON)
        await other.session.review.reject(feedback=POISON)
    trainers(school, now)
    async with school.open(user="mallory") as other_again:
        await idle(other_again)
    async with school.open(user="ann") as perch:
        await idle(perch)
        await resumed(perch, other.chat_id)
        await school.teach(perch)
    assert len(school.learner.requests) == 1
    assert "zebra" not in school.seen


async def test_a_strangers_window_leaves_a_trainers_backlog_and_lessons_alone(school, learner):
    trainers(school, '["ann"]')
    school.write("USER.md", "Likes tea.\n")
    async with school.open(user="ann") as perch:
        await perch.turn(text=TABS)
    async with school.open(user="mallory") as other:
        await idle(other)
        with pytest.raises(UsageError, match="Only the trainers"):
            await undo(other, (await timelearn(other))[0]["id"])
    assert learner.requests == []
    async with school.open(user="ann") as perch:
        await idle(perch)
    assert TABS in school.seen
