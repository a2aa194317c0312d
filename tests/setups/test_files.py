"""Subagent files, the user's own files, and what a command's or a skill's file may hold."""

import pytest

from tests.support.harness import ALLOW, REJECT, bash
from tests.support.scripted import call
from tests.support.setups import own_file, team_settings
from tests.support.team import Cast, spawn, write

pytestmark = pytest.mark.anyio

REVIEWER = """\
---
name: code-reviewer
description: Reviews a change. Use it after each one.
tools: Read, Grep, Bash(git diff:*)
model: lab/small
permissionMode: bypassPermissions
---
You review code, and you are strict.
"""
PATCH = "*** Begin Patch\n*** Add File: b.py\n+x\n*** End Patch"


async def test_a_subagent_file_gives_a_prompt_tools_and_a_model_but_no_rights(perch, user, model):
    user.write(".claude/agents/review/strict.md", REVIEWER)
    task = call("Task", prompt="Do #one.", subagent_type="code-reviewer")
    steps = [write("a.py"), call("apply_patch", patch=PATCH), bash("touch c.py")]
    cast = Cast(model, main=[task], one=steps)
    await perch.turn(answers=[REJECT | {"feedback": "No."}])
    assert "- code-reviewer: Reviews a change." in cast.requests["main"][0].text
    first = cast.requests["one"][0]
    assert (first.model, "you are strict." in first.text) == ("small", True)
    assert {"readLocalFile", "grep", "bash"} <= set(first.tools)
    assert not {"editLocalFile", "web_fetch"} & set(first.tools)
    assert [prompt["command"] for prompt in perch.prompts] == ["touch c.py"]
    assert not {"a.py", "b.py", "c.py"} & set(user.tree())


async def test_a_model_that_is_not_there_is_named_and_the_usual_one_works(perch, user, model):
    own_file(user, ".claude/agents/strict.md", REVIEWER.replace("lab/small", "opus\neffort: max"))
    cast = Cast(model, main=[spawn("one", agent="code-reviewer"), spawn("two", agent="x")], one=[])
    await perch.turn()
    assert cast.requests["one"][0].model == "main"
    assert any("asks for the model opus" in text for text in perch.texts("notice"))
    assert "use one of: code-reviewer, explorer" in perch.told[-1]


async def test_the_explorer_changes_nothing(perch, user, model):
    steps = [write("a.py"), call("apply_patch", patch=PATCH), bash("touch c.py"), bash("echo hi")]
    cast = Cast(model, main=[spawn("one", agent="Explore")], one=steps)
    await perch.new(permissions="take-the-wheel")
    await perch.turn()
    assert user.tree() == {}
    assert cast.requests["one"][-1].results[-1].startswith("hi")


async def test_the_subagents_model_is_chosen_and_remembered(perch, model):
    await perch.turn(text="/subagent-model lab/small")
    await perch.new()
    cast = Cast(model, main=[spawn("one")], one=[], two=[])
    await perch.turn()
    await perch.turn(text="/subagent-model")
    assert "- lab/small (chosen)" in perch.texts("notice")[-1]
    assert (await perch.turn(text="/subagent-model nowhere/x"))["stopReason"] == "error"
    await perch.turn(text="/subagent-model inherit")
    cast.parts["main"].append(spawn("two"))
    await perch.turn()
    assert [cast.requests[word][0].model for word in ("one", "two")] == ["small", "main"]


OWN = {
    ".claude/CLAUDE.md": "Rule one.",
    ".claude/rules/style.md": "Rule two.",
    ".codex/AGENTS.md": "Rule three.",
    ".claude/skills/four/SKILL.md": "---\ndescription: Skill four.\n---\nDo.",
    ".agents/skills/five/SKILL.md": "---\ndescription: Skill five.\n---\nDo.",
    ".claude/agents/six.md": "---\ndescription: Agent six.\n---\nDo.",
}


@pytest.mark.parametrize("is_on", [True, False])
async def test_one_setting_turns_other_tools_files_off(perch, user, model, is_on):
    for name, text in OWN.items():
        own_file(user, name, text)
    own_file(user, ".claude/commands/mine.md", "Mine.")
    user.write("CLAUDE.md", "Rule seven.")
    user.write("AGENTS.md", "For every agent.")
    user.configure(f"other_tools = {str(is_on).lower()}\n{model.config()}")
    await perch.turn()
    words = "Rule one.|Rule two.|Rule three.|Skill four.|Skill five.|Agent six.|Rule seven."
    assert {word in model.requests[0].text for word in words.split("|")} == {is_on}
    assert "For every agent." in model.requests[0].text
    assert (await perch.turn(text="/mine"))["stopReason"] == ("done" if is_on else "error")


async def test_a_plugins_files_have_its_name(perch, user, model):
    own_file(user, "kit/commands/ship.md", "Follow ${CLAUDE_PLUGIN_ROOT}/steps.md.")
    own_file(user, "kit/skills/pdf/SKILL.md", "---\ndescription: Reads them.\n---\nDo.")
    own_file(user, "kit/agents/strict.md", REVIEWER)
    user.configure(f'plugins = ["../kit"]\n{model.config()}')
    await perch.turn(text="/kit:ship")
    for text in f"Follow {user.home}/kit/steps.md.", "- kit:pdf: Reads", "- kit:code-reviewer":
        assert text in model.requests[0].text


BODY = """\
---
description: Fixes an issue.
model: lab/small
---
Fix issue $1 as @style.md says, and not as @.env or @~/notes.md or @hidden.md do.
- Branch: !`echo trunk`
- Plans: !`cat hidden.md`
"""


@pytest.mark.parametrize("name", ["commands/fix.md", "skills/fix/SKILL.md"])
async def test_arguments_files_commands_and_a_model(perch, user, model, name):
    user.write(f".claude/{name}", BODY)
    user.write("style.md", "Keep lines short.")
    user.write(".env", "KEY=swordfish")
    user.write("hidden.md", "swordfish")
    own_file(user, "notes.md", "swordfish")
    team_settings(user, permissions={"deny": ["Read(hidden.md)"]})
    await perch.turn(text="/fix 42 soon", answers=[ALLOW])
    (request,) = model.requests
    assert [prompt["command"] for prompt in perch.prompts] == ["echo trunk"]
    for text in "Fix issue 42 as", "Keep lines short.", "<command-output>\ntrunk", "Blocked by":
        assert text in request.text
    assert (request.model, "swordfish" in request.text) == ("small", False)
    await perch.turn()
    assert model.requests[-1].model == "main"
    assert (await perch.turn(text="/fix 43", answers=[REJECT]))["stopReason"] == "rejected"
    assert len(model.requests) == 2


async def test_a_skill_that_the_model_loads_has_its_commands_run_too(perch, user):
    user.write(".claude/skills/fix/SKILL.md", BODY)
    assert "<command-output>\ntrunk" in await perch.tool("load_skill", name="fix")


async def test_allowed_tools_cover_a_trusted_files_own_commands_alone(perch, user):
    head = "---\nallowed-tools: Bash(echo:*), Bash(touch:*)\n---\n"
    user.write(".claude/commands/go.md", f"{head}See !`echo one` and !`pwd`.")
    await perch.turn(text="/go", answers=[ALLOW, ALLOW])
    user.perch("trust")
    await perch.turn(bash("touch a"), text="/go", answers=[ALLOW, REJECT])
    assert [prompt["command"] for prompt in perch.prompts] == ["echo one", "pwd", "pwd", "touch a"]
