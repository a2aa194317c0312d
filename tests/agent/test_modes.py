import pytest

from tests.support.harness import ALLOW, APPROVE, REJECT, Harness, happened
from tests.support.scripted import call, hold

pytestmark = pytest.mark.anyio
PLAN = call("propose_plan", title="Fix", steps=["Edit f", "Test"])


def write(name):
    return call("writeLocalFile", path=name, content="x\n")


async def test_an_approved_plan_is_carried_out_in_its_turn_and_no_later(perch, user):
    await perch.new(mode="plan")
    await perch.turn(write("a"), PLAN, write("b"), answers=[APPROVE, ALLOW])
    await perch.turn(write("c"))
    assert [path.name for path in user.project.iterdir()] == ["b"]
    assert perch.items("plan")[0]["status"] == "approved"


async def test_continue_keeps_the_approval_of_an_unfinished_plan(perch, user, model):
    user.configure("max_steps = 1\n" + model.config())
    await perch.new(mode="plan", permissions="take-the-wheel")
    assert (await perch.turn(PLAN, answers=[APPROVE]))["stopReason"] == "limit"
    await perch.turn(write("a"), text="/continue")
    await perch.turn(text="/continue")
    await perch.turn(write("b"), text="/continue")
    assert [path.name for path in user.project.iterdir()] == ["a"]


@pytest.mark.parametrize(("named", "prompts"), [(None, 2), ("take-the-wheel", 1)])
async def test_approval_moves_plan_permissions_on(perch, user, named, prompts):
    await perch.new(permissions="plan")
    await perch.turn(PLAN, write("a"), answers=[APPROVE | {"permissions": named}, ALLOW])
    assert perch.chat.options.settings.permissions == (named or "default")
    assert (len(perch.prompts), user.read("a")) == (prompts, b"x\n")


async def test_a_plan_can_be_sent_back_and_edited(perch):
    await perch.new(mode="plan")
    mine = {"title": "Mine", "steps": ["Only test"]}
    answers = [{"decision": "revise", "feedback": "Smaller."}, APPROVE | {"plan": mine}]
    await perch.turn(PLAN, write("a"), PLAN, answers=answers)
    assert "They said: Smaller." in perch.told[0]
    assert "Blocked." in perch.told[1]
    assert perch.told[2].endswith("Mine\n1. Only test")
    plans = [(plan["status"], plan["title"]) for plan in perch.items("plan")]
    assert plans == [("revised", "Fix"), ("approved", "Mine")]


async def test_ask_mode_takes_no_plan(perch):
    await perch.new(mode="ask")
    await perch.turn(PLAN)
    assert "Ask mode" in perch.told[0]
    assert perch.prompts == []


@pytest.mark.parametrize("step", [PLAN, write("a")])
@pytest.mark.parametrize("answer", [REJECT, None, {}, "yes", [1], {"decision": "sure"}])
async def test_anything_but_a_yes_ends_the_turn(perch, user, model, step, answer):
    assert (await perch.turn(step, answers=[answer]))["stopReason"] == "rejected"
    assert len(model.requests) == 1
    assert not any(user.project.iterdir())


async def test_with_feedback_the_turn_goes_on_but_the_replys_other_calls_do_not(perch, user):
    reply = [write("a"), write("b"), call("bash", command="touch m")]
    turn = await perch.turn(reply, answers=[REJECT | {"feedback": "Use c."}])
    assert turn["stopReason"] == "done"
    assert "They said: Use c." in perch.told[0]
    assert "rejected" in perch.told[1]
    assert "Not run" in perch.told[2]
    assert not any(user.project.iterdir())


@pytest.mark.parametrize(
    ("first", "answer"),
    [(PLAN, APPROVE | {"autoEdits": True}), (write("first"), {"decision": "allowAlways"})],
)
async def test_thirty_files_are_not_thirty_prompts(perch, user, first, answer):
    files = [write(f"f{n}") for n in range(30)]
    script = [first, files, call("bash", command="touch z"), write("AGENTS.md")]
    await perch.turn(*script, answers=[answer, {"decision": "allowAlways"}, REJECT])
    assert len(list(user.project.glob("f[0-9]*"))) == 30
    assert [prompt["tool"] for prompt in perch.prompts[1:]] == ["bash", "writeLocalFile"]
    assert "always" not in perch.prompts[-1]


async def test_a_mass_deletion_asks_even_when_edits_do_not(perch, user):
    for n in range(20):
        user.write(f"d/{n}", "")
    await perch.new(autoEdits=True)
    await perch.turn(call("deleteLocalFile", path="d"))
    assert (perch.prompts[0]["risk"], perch.prompts[0]["reason"]) == (
        "critical",
        "It deletes 20 files at once.",
    )


async def test_choices_are_remembered_for_their_workspace_alone(user, model):
    async with Harness(user, model).running() as perch:
        await perch.new(permissions="take-the-wheel")  # a flag, not a choice
        await perch.turn(text="/mode plan")
        await perch.turn(text="/edits auto")
    async with Harness(user, model).running([user.home]) as perch:
        assert (await perch.new()).options.settings.mode == "agents"
    async with Harness(user, model).running() as perch:
        settings = (await perch.new()).options.settings
        assert (settings.mode, settings.permissions, settings.auto_edits) == (
            "plan",
            "default",
            True,
        )
        await perch.turn(text="/reset")
        assert (await perch.new()).options.settings.mode == "agents"


@pytest.mark.parametrize(
    ("taken", "expected"),
    [(["2"], b"x\nkept\nY\n"), (["1", "2"], b"Y\nkept\nY\n"), ([], None), (["1", "9"], None)],
)
async def test_some_hunks_can_be_taken(perch, user, taken, expected):
    user.write("f", "x\nkept\nx\n")
    edit = call("editLocalFile", path="f", old_text="x", new_text="Y", replace_all=True)
    turn = await perch.turn(edit, answers=[ALLOW | {"hunkIds": taken}])
    assert perch.prompts[0]["files"][0]["hunks"][1] == {
        "hunkId": "2",
        "range": {"start": {"line": 2, "character": 0}, "end": {"line": 3, "character": 0}},
        "oldText": "x\n",
        "newText": "Y\n",
        "oldParts": [],
        "newParts": [],
    }
    assert user.read("f") == (expected or b"x\nkept\nx\n")
    assert turn["stopReason"] == ("done" if expected else "rejected")
    assert any("only 1 of your 2 hunks" in told for told in perch.told) == (taken == ["2"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/hlep", "There is no command /hlep. Did you mean /help?"),
        ("/mode fast", "mode must be one of ask, plan, agents, not 'fast'"),
        ("/model nowhere/x", "nowhere"),
        ("/add-dir missing", "missing is not a folder."),
        ("/continue", "There is nothing to continue"),
    ],
)
async def test_a_wrong_slash_command_is_explained_without_the_model(perch, model, text, message):
    assert (await perch.turn(text=text))["stopReason"] == "error"
    assert message in perch.texts("notice")[0]
    assert model.requests == []


async def test_a_message_may_start_with_a_path(perch, model):
    await perch.turn(text="/etc/hosts is odd")
    assert model.requests[0].user_texts[-1] == "/etc/hosts is odd"


async def test_sending_a_plan_back_stops_the_rest_of_its_reply(perch, user):
    await perch.new(autoEdits=True)
    await perch.turn([PLAN, write("a")], answers=[{"decision": "revise", "feedback": "Not a."}])
    assert not any(user.project.iterdir())


async def test_switching_to_plan_mode_withdraws_an_approval(perch, user, model):
    held = hold(write("a"))
    await perch.new(autoEdits=True)
    model.play(PLAN, held)
    perch.answers.append(APPROVE)
    turn = await perch.start()
    await happened(held.reached)
    await perch.start("/mode plan")
    held.release()
    await turn.ended.wait()
    assert not any(user.project.iterdir())


async def test_a_remembered_choice_shows_and_yields_to_the_projects_limit(perch, user):
    await perch.turn(text="/permissions take-the-wheel")
    await perch.new()
    await perch.turn()
    assert "Nothing will ask" in perch.texts("notice")[0]
    user.write(".perch/config.toml", 'permissions = "plan"')
    assert (await perch.new()).options.settings.permissions == "plan"


async def test_permissions_are_shown_by_their_labels_and_taken_by_either_name(perch):
    await perch.turn(text="/permissions Read only")
    await perch.turn(text="/permissions")
    shown = "Mode: Agents · Permissions: Read only · Model: lab/main · Effort: High"
    assert perch.texts("notice") == [
        shown,
        shown,
        "/permissions takes one of plan (Read only), default (Ask first), "
        "auto-review (Auto Review), take-the-wheel (Take the Wheel).",
    ]
