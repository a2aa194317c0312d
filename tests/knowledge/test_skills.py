import json

import pytest

from perch_lsp.errors import PerchError
from perch_lsp.knowledge.prompt_files import fill
from perch_lsp.knowledge.skill_texts import listing
from perch_lsp.knowledge.skills import Skill, read_skill
from tests.support.harness import REJECT, bash
from tests.support.scripted import call, say
from tests.support.team import Cast, spawn
from tests.support.user import program

pytestmark = pytest.mark.anyio
LEARNED = "../home/perch/agents/assistant/skills"


def skill(user, name, more="", body=None, place=".perch/skills"):
    head = f"---\nname: {name}\ndescription: For {name}: and more\n{more}\n---\n"
    return user.write(f"{place}/{name}/SKILL.md", head + (body or f"BODY {name}")).resolve().parent


def load(name):
    return call("load_skill", name=name)


@pytest.mark.parametrize(
    ("more", "body"),
    [
        ("metadata:\n  recommended-tools: grep bash\n  verification: Sums: agree", "Do."),
        ("recommended_tools: [grep, bash]\nverification: |\n  Sums: agree", "Do."),
        ("Recommended-Tools: grep, bash", "## Verification\nSums: agree\n## Next\nNo."),
    ],
)
def test_a_skill_names_its_tools_and_its_standard(user, more, body):
    found = read_skill(skill(user, "sums", more, body))
    assert (found.tools, found.verification) == (("grep", "bash"), "Sums: agree")
    assert (found.name, found.description, found.body) == ("sums", "For sums: and more", body)


def test_a_bare_skill_and_none(user):
    file = user.write("My Skill/skill.md", "# Tidy up\r\nSweep.".encode("utf-16"))
    found = read_skill(file.parent)
    assert (found.name, found.description) == ("my-skill", "Tidy up")
    with pytest.raises(PerchError, match=r"SKILL\.md is no skill: there is no such file"):
        read_skill(user.project)


def test_the_command_line_lists_every_source(user):
    places = {
        ".perch/skills": "project",
        ".agents/skills/group": "project",
        ".claude/skills": "project",
        "../home/perch/skills": "user",
        "../home/Documents/Perch/skills": "user",
        LEARNED: "learned",
    }
    for number, place in enumerate(places):
        skill(user, f"s{number}", place=place)
        skill(user, "pdf" if number else "first", place=place)
    skill(user, "here", f"metadata:\n  project: {user.project}", place=LEARNED)
    skill(user, "elsewhere", "metadata:\n  project: /other", place=LEARNED)
    user.write(".perch/skills/empty/SKILL.md", "")
    (user.project / ".perch/skills/out").symlink_to(skill(user, "out", place="../home/other"))
    done = user.perch("skills", "--json")
    listed = json.loads(done.stdout)
    assert {"name": "s0", "description": "For s0: and more", "source": "project"} in listed
    sources = {one["name"]: one["source"] for one in listed}
    assert [sources[f"s{number}"] for number in range(6)] == list(places.values())
    expected = {"pdf": "project", "here": "learned", "research": "built-in"}
    expected |= {"elsewhere": None, "out": None}
    assert {name: sources.get(name) for name in expected} == expected
    empty, out = done.stderr.splitlines()
    assert empty == "Skipped .perch/skills/empty/SKILL.md: it is empty."
    assert out.startswith("Skipped .perch/skills/out/SKILL.md: it leads outside the workspace")


async def test_of_200_skills_no_body_is_sent_until_it_is_loaded(perch, user, model):
    for number in range(200):
        skill(user, f"job-{number}", "verification: STANDARD" if number != 7 else "")
    await perch.turn(load("Job 7"))
    first, second = model.requests
    assert all(f"- job-{number}: For job-{number}: and more" in first.text for number in range(200))
    assert b"BODY" not in first.raw
    assert b"STANDARD" not in second.raw
    assert second.text.count("BODY") == second.results[0].count("BODY job-7") == 1


@pytest.mark.parametrize(
    ("room", "end"),
    [
        (40_000, "…\n- job-499: Long. "),
        (5000, ", job-499. Given"),
        (1000, ", job-122, and 377 more."),
    ],
)
def test_the_list_shrinks_to_its_room(tmp_path, room, end):
    same = {"description": "Long. " * 300, "body": "", "verification": "", "folder": tmp_path}
    text = listing([Skill(name=f"job-{n}", **same) for n in range(500)], room)
    assert len(text.encode()) < room + 200
    assert end in text


async def test_a_read_only_turn_is_held_to_the_standard_once(perch, user, model):
    skill(user, "sums", "verification: The totals agree.")
    await perch.new(mode="ask")
    turn = await perch.turn(load("sums"), say("42."), load("sums"), say("I checked."))
    await perch.turn()
    held = [request.text.count("Skill sums:\nThe totals agree.") for request in model.requests]
    assert (turn["stopReason"], held) == ("done", [0, 0, 1, 1, 1])
    assert perch.texts("notice") == ["Checking the result against the standard of sums."]


async def test_a_turn_that_is_cut_short_leaves_the_standard_to_the_next(perch, user, model):
    skill(user, "sums", "verification: The totals agree.")
    await perch.turn(load("sums"), bash("touch a"), answers=[REJECT])
    await perch.turn(say("42."), say("I checked."), text="/continue")
    await perch.turn()
    held = [request.text.count("Skill sums:\nThe totals agree.") for request in model.requests]
    assert held == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("checks", [True, False])
async def test_checks_that_were_made_cost_no_further_step(perch, user, model, checks):
    skill(user, "sums", "verification: The totals agree.")
    await perch.new(permissions="take-the-wheel")
    work = [load("sums"), call("writeLocalFile", path="sums.csv", content="42\n")]
    await perch.turn(*work, *[bash("cat sums.csv")] * checks, say("42."))
    assert len(model.requests) == 4
    assert ("give your whole answer again" in model.requests[-1].text) != checks


async def test_a_helper_is_held_too(perch, user, model):
    skill(user, "sums", "verification: The totals agree.")
    cast = Cast(model, main=[spawn("one")], one=[load("sums"), say("42."), say("42, checked.")])
    await perch.turn()
    assert "give your whole report again" in cast.requests["one"][-1].text
    assert cast.requests["main"][-1].results[0].endswith("42, checked.")
    assert len(cast.requests["main"]) == 2


async def test_a_slash_command_loads_a_skill_which_grants_nothing(perch, user, model):
    more = "allowed-tools: bash\ndisable-model-invocation: true\nverification: It is up."
    skill(user, "deploy", more, "Deploy to $ARGUMENTS with awk '$1'.")
    await perch.turn(load("deploy"), load("spreadsheet"))
    assert "For deploy" not in model.requests[-1].text
    assert perch.told[0] == "Only the user can start that skill, with /deploy."
    assert "These come closest:\n- spreadsheets: " in perch.told[1]
    await perch.turn(say("Up."), bash("touch up"), text="/Deploy staging", answers=[REJECT])
    assert "Deploy to staging with awk '$1'." in model.requests[-2].text
    assert "Skill deploy:\nIt is up." in model.requests[-1].text
    assert perch.chat.log.user_texts() == ["Go.", "/deploy staging"]
    assert not (user.project / "up").exists()


async def test_loading_a_skill_opens_its_own_files_and_no_others(perch, user, model):
    program("bwrap")
    folder = skill(user, "mine", place="../home/perch/skills")
    notes, other = folder / "notes.txt", skill(user, "other", place="../home/perch/skills")
    notes.write_text("The notes.")
    (folder / "link").symlink_to(user.perch_home / "config.toml")
    assert "outside the workspace" in await perch.tool("readLocalFile", path=str(notes))
    await perch.turn(load("mine"))
    assert f"Its files, in {folder}: link, notes.txt." in perch.told[-1]
    assert "The notes." in await perch.tool("readLocalFile", path=str(notes))
    assert "reading only" in await perch.tool("deleteLocalFile", path=str(notes))
    closed = [str(folder / "link"), str(other / "SKILL.md")]
    for path in closed:
        assert "outside the workspace" in await perch.tool("readLocalFile", path=path)
    code = f"import os\nprint(open({str(notes)!r}).read(), [*map(os.path.exists, {closed})])"
    output = await perch.tool("run_sandbox_code", language="python", code=code)
    assert "The notes. [False, False]" in output


async def test_a_dotted_name_is_a_command_only_if_it_has_a_file(perch, user, model):
    user.write(".perch/commands/spec.plan.md", "Plan $ARGUMENTS well.")
    await perch.turn(text="/Spec.plan the shop")
    assert "Plan the shop well." in model.requests[-1].text
    await perch.turn(text="/setup.py is broken")
    assert model.requests[-1].user_texts[-1] == "/setup.py is broken"


async def test_a_prompt_file_is_a_command_but_not_the_users_words(perch, user, model):
    head = "---\ndescription: Review: closely\nargument-hint: [file]\n---\n"
    user.write(".claude/commands/Team/Review.md", f"{head}Review $ARGUMENTS. !`touch ran`")
    user.write(".perch/commands/help.md", "The other help.")
    user.write("a.py", "x = 1\n")
    (offer,) = (await perch.session.completer.complete("/team")).items
    assert (offer.text, offer.description) == ("/team:review", "Review: closely")
    await perch.turn(text="/help")
    shadowed, listed = perch.texts("notice")
    assert shadowed == "/help is built in. Yours of that name is /my:help."
    assert "/team:review [file]: Review: closely" in listed
    for _ in range(2):
        await perch.turn(text="/team:review @a.py", answers=[{"feedback": "Skip it."}])
    assert model.requests[-1].text.count("Review @a.py.") == 2
    assert "x = 1" in model.requests[0].text
    assert perch.chat.log.user_texts() == ["/team:review @a.py"] * 2
    assert not (user.project / "ran").exists()
    await perch.turn(text="/my:help")
    assert "The other help." in model.requests[-1].text


@pytest.mark.parametrize(
    ("body", "arguments", "filled"),
    [
        ("$ARGUMENTS!", r"a\1 $1", r"a\1 $1!"),
        ("$2 then $1", r'"a b" C:\c', r"C:\c then a b"),
        ("$0 then $1", "it's so", "it's then so"),
        ("$ARGUMENTS[1]$ARGUMENTS[5] for $1.50 or $3", "a b", "b for $1.50 or $3"),
    ],
)
def test_arguments(body, arguments, filled):
    assert fill(body, arguments) == filled
