import pytest

from tests.support.harness import APPROVE, REJECT, bash, happened
from tests.support.scripted import call, error, hold, say, stall
from tests.support.team import Cast, flock, report, together, worker, write

pytestmark = pytest.mark.anyio
PAIR = flock(worker("ada", "a"), worker("bo", "b"))


@pytest.fixture
async def chat(perch):
    return await perch.new(effort="flock", permissions="auto-review")


def verdict_of(perch):
    return next(text for text in perch.texts("notice") if text.startswith("Flock verdict"))


async def test_flock_is_a_switch_that_keeps_the_effort(perch, model):
    await perch.turn(text="/effort low")
    await perch.turn()
    assert "run_flock" not in model.requests[-1].tools
    await perch.turn(text="/effort flock")
    await perch.turn()
    assert (perch.chat.options.settings.effort, perch.chat.options.settings.flock) == ("low", True)
    assert "run_flock" in model.requests[-1].tools
    assert "Flock is on" in model.requests[-1].text


async def test_phases_a_verdict_and_one_rewind(perch, chat, user, model):
    user.write("c", "old\n")
    meet = together(2)
    cast = Cast(
        model,
        main=[flock(worker("cy", "c", "a", phase=2), worker("ada", "a"), worker("bo", "lib"))],
        ada=[meet(write("a")), say("The name is nest().")],
        bo=[meet(write("lib/b")), bash("echo made > lib/made")],
        cy=[call("editLocalFile", path="c", old_text="old", new_text="newer")],
        checker=[report()],
    )
    turn = await perch.turn(text="Build it, and keep the old names.")
    assert all("keep the old names" in cast.requests[name][0].text for name in ("bo", "checker"))
    assert "=== c\n@@ -1,1 +1,1 @@\n-old\n+newer" in cast.requests["checker"][0].text
    assert [file["path"] for file in turn["files"]] == ["a", "c", "lib/b", "lib/made"]
    assert "The name is nest()." in cast.requests["cy"][0].text
    assert "The name is nest()." not in cast.requests["bo"][-1].text
    assert verdict_of(perch) == "Flock verdict: passed. I ran the tests."
    assert verdict_of(perch) in cast.requests["main"][1].results[0]
    states = [(h["name"], h.get("phase"), h["status"]) for h in perch.items("helper")]
    assert states == [
        ("ada", 1, "done"),
        ("bo", 1, "done"),
        ("cy", 2, "done"),
        ("Checker", None, "done"),
    ]
    assert {file.path for file in await perch.session.review.listing()} >= {"a", "c", "lib/b"}
    await perch.turn(text="/rewind")
    assert [path.name for path in user.project.iterdir()] == ["c"]
    assert user.read("c") == b"old\n"


async def test_a_rewind_after_an_edit_during_anothers_command(perch, chat, user, model):
    user.write("a", "old\n")
    user.write("wait.sh", "until grep -q newer a; do sleep 0.02; done; echo x > b\n")
    begun = together(2)
    Cast(
        model,
        main=[PAIR],
        ada=[
            begun(bash("sh wait_for_b.sh")),
            call("editLocalFile", path="a", old_text="old", new_text="newer"),
        ],
        bo=[begun(bash("sh begin.sh"))],
        checker=[report()],
    )
    user.write("begin.sh", "echo begun > b; sh wait.sh\n")
    user.write("wait_for_b.sh", "until [ -e b ]; do sleep 0.02; done\n")
    await perch.turn()
    assert (user.read("a"), user.read("b")) == (b"newer\n", b"x\n")
    await perch.turn(text="/rewind")
    assert user.read("a") == b"old\n"
    assert not (user.project / "b").exists()
    assert "conflict" not in perch.texts("notice")[-1]
    assert not perch.prompts


@pytest.mark.parametrize(
    "trespass",
    [
        write("b"),
        bash("echo x > b"),
        bash("rm keep"),
        call("deleteLocalFile", path="keep"),
        call("copyLocalFile", source="keep", destination="b"),
        call("moveLocalFile", source="keep", destination="a"),
    ],
)
async def test_a_worker_changes_only_its_own_files(perch, user, model, trespass):
    user.write("keep", "kept\n")
    await perch.new(flock=True, permissions="take-the-wheel")
    cast = Cast(model, main=[PAIR], ada=[trespass], bo=[], checker=[write("a"), report()])
    await perch.turn()
    assert "is not yours to change" in cast.requests["ada"][1].results[0]
    assert "is not yours to change" in cast.requests["checker"][1].results[0]
    assert [path.name for path in user.project.iterdir()] == ["keep"]


@pytest.mark.parametrize(
    ("team", "complaint"),
    [
        ([worker("ada", "a")], "2 to 10"),
        ([worker(f"w{n}") for n in range(11)], "2 to 10"),
        ([worker("ada", "a"), worker("bo", "./A")], "would both change"),
        ([worker("ada", "src"), worker("bo", "src/b")], "would both change src/b"),
        ([worker("ada", "a"), worker("Ada", "b")], "a name of its own"),
        ([worker("ada", "*.py"), worker("bo", "b")], "is a pattern"),
        ([worker("ada", "../a"), worker("bo", "b")], "outside"),
    ],
)
async def test_a_bad_team_goes_back_to_the_planner(perch, chat, team, complaint):
    await perch.turn(flock(*team))
    assert complaint in perch.told[0]
    assert not perch.items("helper")


@pytest.mark.parametrize("mended", [True, False])
async def test_gaps_get_one_revision_and_a_recheck(perch, chat, model, mended):
    gap = ("bo", "b is missing.")
    again = report() if mended else report(gap)
    cast = Cast(model, main=[PAIR], ada=[], bo=[say("First try.")], checker=[report(gap), again])
    await perch.turn()
    assert [len(cast.requests[name]) for name in ("ada", "bo", "checker")] == [1, 2, 2]
    assert all(text in cast.requests["bo"][1].text for text in ("First try.", "b is missing."))
    outcome = "passed" if mended else "1 gap left"
    assert verdict_of(perch).startswith(f"Flock verdict: {outcome} after one revision.")
    assert ("- bo: b is missing." in verdict_of(perch)) != mended


async def test_a_failed_worker_is_reported_whatever_the_checker_says(perch, chat, model):
    cast = Cast(model, main=[PAIR], ada=[], bo=[error(400, "Refused.")], checker=[report()])
    await perch.turn()
    assert "bo failed" in cast.requests["checker"][0].text
    assert "Did not finish: bo." in verdict_of(perch)
    assert perch.items("notice")[-1]["level"] == "warning"


async def test_no_verdict_is_no_pass(perch, chat, model):
    Cast(model, main=[PAIR], ada=[], bo=[], checker=[say("Fine."), say("Really.")])
    await perch.turn()
    assert verdict_of(perch) == "Flock verdict: not checked. The checker gave no verdict."


@pytest.mark.parametrize(
    ("answer", "runs"),
    [(APPROVE, True), (REJECT, False), (APPROVE | {"plan": {"title": "T", "steps": ["x"]}}, False)],
)
async def test_in_plan_mode_the_team_is_approved_first(perch, user, model, answer, runs):
    await perch.new(flock=True, mode="plan", permissions="auto-review")
    Cast(model, main=[PAIR], ada=[write("a")], bo=[], checker=[report()])
    await perch.turn(answers=[answer])
    assert perch.prompts[0]["plan"]["steps"][0] == "Phase 1, ada (a builder): Do the ada part. [a]"
    assert (user.project / "a").exists() == bool(perch.items("helper")) == runs


async def test_cancel_reaches_every_worker(perch, chat, model):
    stuck = stall()
    Cast(model, main=[flock(worker("ada"), worker("bo", phase=2))], ada=[stuck], bo=[])
    await perch.start()
    await happened(stuck.reached)
    await perch.session.cancel(chat.id)
    assert [helper["status"] for helper in perch.items("helper")] == ["cancelled"] * 2


async def test_an_approved_plan_is_no_approval_of_a_team(perch, model):
    await perch.new(flock=True, mode="plan")
    Cast(model, main=[call("propose_plan", title="Nest", steps=["Build"]), PAIR], ada=[], bo=[])
    assert (await perch.turn(answers=[APPROVE, REJECT]))["stopReason"] == "rejected"
    assert not perch.items("helper")


@pytest.mark.parametrize(
    ("bo", "checker"), [([say("First try."), write("b")], []), ([], [bash("sh check.sh")])]
)
async def test_a_rejection_ends_the_checking_and_hides_no_gap(perch, model, bo, checker):
    await perch.new(flock=True)
    checker = [report(("Bo (a builder)", "b is missing.")), *checker]
    cast = Cast(model, main=[PAIR], ada=[], bo=bo, checker=checker)
    assert (await perch.turn(answers=[REJECT]))["stopReason"] == "rejected"
    assert len(cast.requests["checker"]) == len(checker)
    assert "not checked again" in verdict_of(perch)
    assert "b is missing." in verdict_of(perch)


async def test_a_worker_hears_the_user_once(perch, chat, model):
    slow = hold(say("First try."))
    cast = Cast(model, main=[PAIR], ada=[], bo=[slow], checker=[report(("bo", "No b.")), report()])
    turn = await perch.start()
    await happened(slow.reached)
    await perch.start("Use tabs.")
    slow.release()
    await turn.ended.wait()
    assert [cast.requests[w][-1].text.count("Use tabs.") for w in ("bo", "checker")] == [1, 1]
