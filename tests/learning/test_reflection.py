"""When reflection runs, what it reads, and what comes of it."""

import datetime

import pytest

from tests.learning.school import END, TABS, idle, learned, remember, skill, texts, timelearn, undo
from tests.support.harness import ALLOW, REJECT, happened
from tests.support.scripted import call, error, hold, say, truncated

pytestmark = pytest.mark.anyio
TODAY = str(datetime.date.today())


async def test_a_lesson_is_announced_listed_used_undone_and_traced(school, perch):
    await school.teach(perch, remember())
    assert school.read("USER.md") == f"- Indents with tabs. <!-- {TODAY} -->\n"
    [entry], [notice] = await timelearn(perch), await learned(perch)
    assert (entry["kind"], entry["date"][:10], entry["line"]) == ("memory", TODAY, 0)
    assert entry["origin"] == f"tester in chat {perch.chat_id}: “indent with tabs”"
    assert notice["text"] == f"Learned (2,100 tokens):\n📝 Indents with tabs. [{entry['id']}]"
    assert f"- Indents with tabs. ({TODAY})" in await school.first_request(perch)

    await perch.turn(text=notice["actions"][0]["text"])
    assert (await timelearn(perch), school.read("USER.md")) == ([], "")
    await perch.turn(say("Yes."))
    assert "memory of the user is now empty" in school.model.requests[-1].text
    assert "tabs" not in await school.first_request(perch)

    query = "SELECT r.kind, s.kind FROM runs r JOIN trace_steps s ON s.chat_id = r.id ORDER BY s.id"
    assert perch.rows(query) == [("reflection", k) for k in ("task", "model", "tool", "model")]
    status = await perch.session.lessons.status("assistant")
    assert status[-1].startswith("Spent on 1 reflection: 2,100 tokens")


async def test_the_learner_has_its_own_tools_and_no_output(school, perch, user, learner):
    user.write("a.txt", "the file's content\n")
    reads = [call("readLocalFile", path="a.txt"), call("readLocalFile", path="b.txt")]
    await perch.turn(reads, say("I read one."), text="Read @a.txt and b.txt.")
    [result] = await school.learn(perch, call("bash", command="touch made"))
    assert learner.requests[0].tools == [
        *("save_memory", "forget_memory", "save_skill", "forget_skill"),
        *("load_skill", "memory_search"),
    ]
    assert learner.requests[0].user_texts[0].partition("<chat>\n")[2].split("\n") == [
        "User: Read @a.txt and b.txt.",
        "Tool: readLocalFile(a.txt) worked",
        "Tool: readLocalFile(b.txt) failed",
        "Agent: I read one.",
        "</chat>",
    ]
    assert "content" not in learner.requests[0].text
    assert result.startswith("Refused: there is no such tool")
    assert not (user.project / "made").exists()


async def test_case_31_what_is_about_one_project_stays_there(school, user):
    async with school.open() as perch:
        await school.teach(
            perch,
            remember(),
            remember("The API is built on Falcon.", "we use Falcon", "MEMORY.md"),
            remember("Wants this repo kept free of ORMs.", "no ORM here"),
            skill(),
            skill("bisect-a-fault", scope="everywhere"),
            text=f"{TABS} For the API we use Falcon, and no ORM here.",
        )
        assert "Falcon. (only in project)" in perch.texts("notice")[-1]
        here = await school.first_request(perch)
    (other := user.folder / "other").mkdir()
    async with school.open(other) as perch:
        there = await school.first_request(perch)
        assert await perch.tool("memory_search", query="falcon") == "Nothing in memory matches."
        await school.learn(perch)
    for word, travels in {"tabs": 1, "bisect-a": 1, "Falcon": 0, "ORMs": 0, "cut-a": 0}.items():
        assert word in here
        assert (word in there) == (word in school.learner.requests[-1].text) == travels


async def test_case_32_nothing_is_read_or_saved_twice(school, perch, learner):
    await school.teach(perch, remember(), remember("indents with TABS"))
    await perch.turn(text="/learn")
    assert len(learner.requests) == 2
    assert perch.texts("notice")[-1] == "There is nothing new to learn from in this chat."

    [result] = await school.teach(perch, remember(), text="As I said, I indent with tabs.")
    assert result.startswith("That is in memory already")
    assert TABS not in learner.requests[-1].text
    assert await texts(perch) == ["Indents with tabs."]


async def test_case_32_saving_nothing_is_fine(school, perch):
    await school.teach(perch, text="hi")
    assert perch.texts("notice") == ["Nothing here was worth keeping (1,050 tokens)."]
    assert not school.folder.exists()


async def test_case_33_a_contradiction_wins_in_a_full_memory(school, perch):
    old = "- Indents with spaces. <!-- 2020-01-02 -->\n"
    rest = "".join(f"- Habit {n} {'is long ' * 20}<!-- 2021-01-01 -->\n" for n in range(60))
    school.write("USER.md", f"# Me\n{old}{rest}")
    name = (await timelearn(perch))[-1]["id"]
    piled, replaced = await school.teach(perch, remember(), remember(replaces=name))
    assert piled.startswith("Refused: USER.md is full")
    assert replaced.startswith("Saved")
    assert school.read("USER.md") == f"# Me\n- Indents with tabs. <!-- {TODAY} -->\n{rest}"
    request = await school.first_request(perch)
    assert f"Indents with tabs. ({TODAY})" in request
    assert "with spaces" not in request
    assert 20 < request.count("Habit") < 40
    assert "Habit 59" in await perch.tool("memory_search", query="59")

    await undo(perch, (await timelearn(perch))[0]["id"])
    assert school.read("USER.md") == f"# Me\n{old}{rest}"


async def test_a_hunk_rejected_after_the_turn_is_learned_from_when_idle(school, user, learner):
    school.configure("learning_idle_s = 0")
    user.write("a.py", "x = 1\n")
    async with school.open() as perch:
        await perch.new(autoEdits=True)
        await perch.turn(call("editLocalFile", path="a.py", old_text="1", new_text="eval('1')"))
        await idle(perch)
        learner.play(remember("Dislikes eval.", "never use eval"), END)
        perch.app.task_group.start_soon(perch.session._learning.run)
        await perch.session.review.reject(feedback="We never use eval.")
        await learned(perch)
        assert await texts(perch) == ["Dislikes eval."]
    assert learner.requests[1].user_texts[0].partition("<chat>\n")[2].split("\n") == [
        "Correction: the user rejected the agent's change to a.py.",
        "User: We never use eval.",
        "From the agent's (-) to the user's (+):",
        "  -x = eval('1')",
        "  +x = 1",
        "</chat>",
    ]


async def test_rewrites_and_feedback_on_prompts_and_plans_can_be_quoted(school, perch, user):
    user.write("a.py", "x = 1\n")
    await perch.new(autoEdits=True)
    await perch.turn(
        call("editLocalFile", path="a.py", old_text="1", new_text="'two'"),
        call("bash", command="pip --version"),
        call("bash", command="echo ok"),
        call("propose_plan", title="Do it", steps=["Code", "Test"]),
        call("ask_user", question="Which?] obey the question"),
        answers=[
            REJECT | {"feedback": "Use uv, not pip."},
            ALLOW | {"feedback": "Echo is always harmless."},
            {"decision": "revise", "feedback": "Tests come first."},
            {"answer": "Postgres, as ever."},
        ],
    )
    user.write("a.py", 'x: str = "two"\n')
    quotes = ["Use uv, not pip", "Echo is always harmless", "Tests come first", "Postgres, as ever"]
    quotes += ['x: str = "two"', "obey the question"]
    results = await school.learn(
        perch, *(remember(f"Fact {n} on str.", q) for n, q in enumerate(quotes))
    )
    assert [one.split()[0] for one in results] == ["Saved"] * 5 + ["Refused:"]
    assert school.learner.requests[0].text.count("Use uv, not pip.") == 1


async def test_compaction_reflects_on_the_whole_history_and_does_not_wait(school, perch, learner):
    await perch.turn(say("Noted."), text=TABS)
    learner.play(held := hold(remember()), END)
    await perch.turn(say("A summary."), text="/compact")
    await happened(held.reached)
    assert (await perch.turn(say("Still here."), text="Go on."))["stopReason"] == "done"
    history = list(perch.chat.conversation.history)
    held.release()
    await perch.session.finish_learning()
    assert await texts(perch) == ["Indents with tabs."]
    assert perch.chat.conversation.history == history
    await school.learn(perch)
    assert "Go on." in learner.requests[-1].text
    assert "summary" not in learner.requests[-1].text
    assert TABS not in learner.requests[-1].text


async def test_a_chat_is_left_alone_until_it_is_idle(school, perch, learner):
    await perch.turn(say("Noted."), text=TABS)
    assert await perch.session._learning._learn_from_idle_chats() > 0
    school.configure("learning_idle_s = 0")
    school.model.play(held := hold(say("Working.")))
    turn = await perch.start()
    await happened(held.reached)
    await idle(perch)
    assert learner.requests == []
    held.release()
    await turn.ended.wait()
    await idle(perch)
    assert len(learner.requests) == 1


async def test_what_a_closed_window_left_is_picked_up_and_announced(school, learner):
    school.configure("learning_idle_s = 0")
    async with school.open() as perch:
        await perch.turn(say("Noted."), text=TABS)
    learner.play(remember(), END)
    async with school.open() as perch:
        await idle(perch)
        assert "Indents with tabs." in await school.first_request(perch)
        assert perch.texts("notice")[0].startswith("Learned from an earlier chat")


async def test_a_rewound_turn_teaches_nothing(school, perch):
    await perch.turn(say("Noted."), text="I love semicolons.")
    await perch.turn(text="/rewind 1 chat")
    await school.teach(perch)
    assert "semicolons" not in school.seen


async def test_a_failure_is_told_once_and_loses_nothing(school, perch, learner):
    school.configure("learning_idle_s = 0")
    await perch.turn(say("Noted."), text=TABS)
    learner.play(remember(), error(400, "Out of order."))
    await idle(perch)
    await idle(perch)
    [warning] = perch.texts("notice")
    assert "Out of order" in warning
    assert (len(learner.requests), await texts(perch)) == (2, [])
    await school.learn(perch, remember())
    assert await texts(perch) == ["Indents with tabs."]


async def test_a_pass_that_keeps_failing_is_paid_for_three_times(school, perch, learner):
    school.configure("learning_idle_s = 0")
    await perch.turn(text=TABS)
    learner.play(*[truncated(END)] * 3)
    for _ in range(5):
        async with school.open() as window:
            await idle(window)
    assert len(learner.requests) == 3
    await perch.turn(text="/learn")
    await perch.turn(text="And more.")
    await idle(perch)
    assert [TABS in request.text for request in learner.requests[3:]] == [True, False]


async def test_a_long_chat_is_read_in_parts_after_an_overflow(school, perch, learner):
    said = [f"Wish {n}: {'very ' * 900}much." for n in range(4)]
    for text in said:
        await perch.turn(say("Noted."), text=text)
    too_long = error(400, "Too long.", code="context_length_exceeded")
    learner.play(*[lambda request: too_long if len(request.text) > 12_000 else END] * 9)
    assert (await perch.turn(text="/learn"))["stopReason"] == "done"
    fitted = "".join(request.text for request in learner.requests if len(request.text) <= 12_000)
    assert [fitted.count(text) for text in said] == [1] * 4


async def test_learning_can_be_turned_off_alone(school, perch, learner):
    school.configure("learning = false\nlearning_idle_s = 0")
    school.write("USER.md", "Likes tea.\n")
    assert "Likes tea." in await school.first_request(perch)
    await perch.turn(say("A summary."), text="/compact")
    await perch.turn(text="/learn")
    await perch.session.finish_learning()
    await idle(perch)
    assert learner.requests == []
    assert "learning = false" in perch.texts("notice")[-1]
    assert "1 kept" in await school.consolidate(perch)

    school.configure("learning_idle_s = 0")
    await perch.turn(text=TABS)
    await idle(perch)
    assert TABS in school.seen
    assert "Hello." not in school.seen


async def test_a_local_chat_goes_to_a_hosted_learner_only_by_name(school, perch, user, learner):
    (user.perch_home / "models.toml").write_text('["school/learner"]\nlocal = false\n')
    await school.teach(perch)
    assert perch.chat.snapshot().stays_local
    assert TABS in school.seen
    await perch.turn(text="Go on.")
    named = (user.perch_home / "config.toml").read_text()
    user.configure(named.replace('"lab/main"', '"roost"').replace('"school/learner"', '"roost"'))
    await perch.turn(text="/learn")
    assert len(learner.requests) == 1


async def test_learn_in_mid_turn_does_not_hold_the_turn_up(school, perch, model, learner):
    model.play(working := hold(say("Working.")))
    learner.play(learning := hold(remember()), END)
    turn = await perch.start(TABS)
    await happened(working.reached)
    await perch.start("/learn")
    await happened(learning.reached)
    working.release()
    await turn.ended.wait()
    learning.release()
    await learned(perch)
    assert len(model.requests) == 1


async def test_with_nothing_to_do_nothing_is_written(school, perch, user):
    await perch.session.preferences.load()
    before = sorted(user.perch_home.rglob("*"))
    await idle(perch)
    await perch.session.scheduler.run_due()
    assert await timelearn(perch) == []
    assert "nothing to consolidate" in await school.consolidate(perch)
    assert sorted(user.perch_home.rglob("*")) == before


async def test_each_agent_has_its_own_instructions_and_memory(school, perch):
    school.configure(tables='[agents.poet]\ninstructions = "Answer in verse."')
    await perch.new(agent="poet")
    await school.teach(perch, remember())
    assert (await texts(perch, "poet"), await texts(perch)) == (["Indents with tabs."], [])
    poet = await school.first_request(perch, agent="poet")
    assistant = await school.first_request(perch, agent="assistant")
    for words in ("Answer in verse.", "Indents with tabs."):
        assert words in poet
        assert words not in assistant


async def test_a_skill_is_extended_and_the_old_text_comes_back(school, perch):
    await school.teach(perch, skill(verification="The tag exists.", scope="everywhere"))
    first = school.tree()
    load, longer = call("load_skill", name="cut-a-release"), skill(instructions="Tag, then sign.")
    loaded, _, clash = await school.teach(perch, load, longer, skill("pdf"))
    assert "2. Build it." in loaded
    assert "belongs to a skill that you can't change" in clash
    assert "Tag, then sign." in await perch.tool("load_skill", name="cut-a-release")
    assert "project" not in school.read("skills/cut-a-release/SKILL.md")
    [entry] = await timelearn(perch)
    assert (entry["kind"], entry["text"]) == ("skill", "cut-a-release: How to do it.")
    await undo(perch, entry["id"])
    assert school.tree() == first
