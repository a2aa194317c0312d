"""Hooks in Claude Code's format, run by a real shell."""

import json

import pytest

from tests.support.harness import ALLOW, REJECT, WAIT, Harness, bash, happened
from tests.support.scripted import call, hold, say
from tests.support.setups import LOG, hook, logged, own_file, own_settings, prints, team_settings
from tests.support.team import Cast, spawn, write

pytestmark = pytest.mark.anyio

EVENTS = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop PreCompact"
FILE = """python3 -c 'import json, sys; print(json.load(sys.stdin)["tool_input"]["file_path"])'"""
FORMAT = f'sed -i "s/ *= */ = /" "$({FILE})"'


def cards(perch):
    return [card for card in perch.items("toolCall") if card["tool"] == "hook"]


async def test_each_event_gets_claude_codes_input(user, model):
    logs = hook(LOG, timeout=60)  # or SessionEnd's would get only 2 s
    own_settings(user, hooks=dict.fromkeys([*EVENTS.split(), "SessionEnd"], logs))
    user.configure(model.config())
    async with Harness(user, model).running() as perch:
        await perch.turn(write("a.md"), say("Written."), text="Write it.", answers=[ALLOW])
        await perch.turn(say("A summary."), text="/compact the tests")
    start, prompt, before, asked, after, stop, compact, end = inputs = logged(user)
    assert [one["hook_event_name"] for one in inputs] == [*EVENTS.split(), "SessionEnd"]
    assert {(one["session_id"], one["cwd"]) for one in inputs} == {
        (perch.chat_id, str(user.project))
    }
    assert (start["source"], prompt["prompt"], end["reason"]) == ("startup", "Write it.", "other")
    given = {"file_path": str(user.project / "a.md"), "content": "new\n"}
    for one in before, asked, after:
        assert (one["tool_name"], one["tool_input"]) == ("Write", given)
    assert after["tool_response"]["success"]
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Written.")
    assert (compact["trigger"], compact["custom_instructions"]) == ("manual", "the tests")
    first = (user.folder / stop["transcript_path"]).read_text().splitlines()[0]
    assert json.loads(first)["message"] == {"role": "user", "content": "Write it."}
    assert all(card["title"].endswith(" s)") for card in cards(perch))


async def test_exit_code_two_blocks_each_kind_of_change(perch, user):
    guard = 'grep -q locked && { echo "That file is locked." >&2; exit 2; }; exit 0'
    own_settings(user, hooks={"PreToolUse": hook(guard, "Edit|Write|Bash")})
    user.write("locked", "a\n")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(
        call("editLocalFile", path="locked", old_text="a", new_text="b"),
        call("apply_patch", patch="*** Begin Patch\n*** Add File: locked2\n+b\n*** End Patch"),
        call("deleteLocalFile", path="locked"),
        bash("rm locked"),
        write("free"),
    )
    assert perch.told[:4] == ["Blocked by a hook: That file is locked."] * 4
    assert sorted(user.tree()) == ["free", "locked"]


async def test_a_call_that_shared_a_prompt_still_meets_its_hook(perch, user):
    own_settings(user, hooks={"PreToolUse": hook("grep -q b.py && exit 2; exit 0")})
    await perch.turn([write("a.py"), write("b.py")], answers=[ALLOW])
    assert list(user.tree()) == ["a.py"]


@pytest.mark.parametrize(
    "hooks",
    [
        {"PreToolUse": hook(prints(permissionDecision="allow"))},
        {"PermissionRequest": hook(prints(decision={"behavior": "allow"}))},
    ],
)
async def test_an_allow_never_beats_a_rule_or_a_critical_rating(perch, user, hooks):
    own_settings(user, hooks=hooks, permissions={"deny": ["Edit(no)"], "ask": ["Edit(maybe)"]})
    calls = write("yes"), write("no"), write("maybe"), write(".claude/settings.json", "{}")
    await perch.turn(*calls, answers=[REJECT | {"feedback": "No."}] * 2)
    assert list(user.tree()) == ["yes"]
    assert [prompt["risk"] for prompt in perch.prompts] == ["medium", "critical"]


async def test_a_hook_can_make_a_call_ask(perch, user):
    asks = prints(permissionDecision="ask", permissionDecisionReason="It is Friday.")
    own_settings(user, hooks={"PreToolUse": hook(asks, "Bash", **{"if": "Bash(touch *)"})})
    await perch.new(permissions="take-the-wheel")
    await perch.turn(bash("echo a"), bash("touch a"), answers=[REJECT])
    (prompt,) = perch.prompts
    assert prompt["reason"].endswith("A hook says to ask: It is Friday.")


@pytest.mark.parametrize(
    ("new", "told"),
    [("echo new", "new\n[Exit code 0.]\nA hook changed"), ("touch a", "Blocked by the user's")],
)
async def test_rewritten_input_is_assessed_again(perch, user, new, told):
    rewrites = prints(permissionDecision="allow", updatedInput={"command": new, "timeout": 60000})
    own_settings(user, hooks={"PreToolUse": hook(rewrites)}, permissions={"deny": ["Bash(touch*)"]})
    await perch.turn(bash("echo old"))
    assert perch.told[0].startswith(told)
    assert (user.tree(), perch.prompts) == ({}, [])


async def test_what_a_hook_changes_is_in_the_review_and_the_rewind(perch, user, model):
    own_settings(user, hooks={"PostToolUse": hook(FORMAT, "Edit|Write")})
    user.write("a.py", before := "".join(f"v{n}={n}\n" for n in range(30)))
    await perch.new(autoEdits=True)
    edit = call("editLocalFile", path="a.py", old_text="v3=3", new_text="w=4")
    await perch.turn(edit)
    assert user.read("a.py").decode() == before.replace("v3=3", "w=4").replace("=", " = ")
    assert "+v29 = 29" in cards(perch)[0]["diff"]
    assert "Changed while a PostToolUse hook ran: a.py." in model.requests[-1].text
    await perch.session.review.reject()
    assert user.read("a.py").decode() == before
    await perch.turn(edit)
    await perch.turn(text="/rewind")
    assert user.read("a.py").decode() == before


async def test_a_slow_and_a_broken_hook_are_named_and_the_turn_goes_on(perch, user):
    hooks = hook("sleep 600", timeout=0.2) + hook("no-such-formatter") + hook("echo '{oops'")
    own_settings(user, hooks={"PreToolUse": hooks})
    assert (await perch.tool("bash", command="echo ran")).startswith("ran")
    notices = " ".join(perch.texts("notice"))
    assert "`sleep 600` in ~/.claude/settings.json was stopped after 0.2 s" in notices
    assert "`no-such-formatter` in ~/.claude/settings.json failed with exit code 127" in notices


async def test_a_stop_hook_keeps_the_model_working_but_not_for_ever(perch, user, model):
    own_settings(user, hooks={"Stop": hook(f"{LOG}; echo 'Tests fail.' >&2; exit 2")})
    assert (await perch.turn())["stopReason"] == "done"
    assert "not to stop yet: Tests fail." in model.requests[1].text
    assert [one["stop_hook_active"] for one in logged(user)] == [False] + [True] * 8
    assert "objected 8 times" in perch.texts("notice")[-1]


async def test_a_blocked_message_never_reaches_a_model(perch, user, model):
    guard = "grep -q swordfish && { echo 'No passwords.' >&2; exit 2; }; echo 'Ticket 7.'"
    own_settings(user, hooks={"UserPromptSubmit": hook(guard)})
    user.write(".claude/commands/fix.md", "Fix $ARGUMENTS.")
    assert (await perch.turn(text="It is swordfish."))["stopReason"] == "rejected"
    assert perch.texts("notice")[-1] == "A hook has blocked your message: No passwords."
    model.play(held := hold(say("One.")))
    turn = await perch.start("Begin.")
    await happened(held.reached)
    await perch.start("Still swordfish.")
    await perch.start("/fix swordfish")
    await perch.start("And go on.")
    held.release()
    await turn.ended.wait()
    assert "Ticket 7." in model.requests[0].text
    assert "And go on." in model.requests[-1].text
    assert "swordfish" not in model.requests[-1].text


async def test_a_session_start_hook_adds_context_and_variables(perch, user, model):
    command = """echo 'export STAGE=test' >> "$CLAUDE_ENV_FILE"; echo "In $CLAUDE_PROJECT_DIR" """
    own_settings(user, hooks={"SessionStart": hook(command, "startup")})
    assert (await perch.tool("bash", command="echo $STAGE")).startswith("test\n")
    assert f"In {user.project}" in model.requests[0].text
    await perch.turn()
    assert len(cards(perch)) == 1


async def test_a_subagents_calls_and_its_end_have_hooks(perch, user, model):
    own_settings(user, hooks={"PreToolUse": hook(LOG), "SubagentStop": hook(LOG, "Explore")})
    Cast(model, main=[spawn("one", agent="explorer")], one=[call("glob", pattern="*")])
    await perch.turn()
    seen = [(one.get("tool_name"), one.get("agent_type")) for one in logged(user)]
    assert seen == [("Agent", None), ("Glob", "Explore"), (None, "Explore")]


async def test_a_prompt_fires_a_notification(perch, user, model):
    own_settings(user, hooks={"Notification": hook(LOG, "permission_prompt")})
    model.play(write("a.py"))
    perch.answers.append(WAIT)
    await perch.start()
    await perch.until(lambda: [card for card in cards(perch) if card["status"] == "done"])
    assert logged(user)[0]["message"].startswith("Perch needs your permission")


async def test_a_folders_hooks_wait_for_trust_and_a_changed_one_asks_again(perch, user):
    script = user.write("tools/note.sh", 'echo one >> "$HOME/ran"\n')
    command = 'sh "$CLAUDE_PROJECT_DIR"/tools/note.sh'
    team_settings(user, hooks={"Stop": hook(command)}, permissions={"allow": ["Edit"]})
    ran = own_file(user, "ran", "")
    await perch.turn()
    assert f"Stop: {command}" in perch.prompts[0]["question"]
    assert "are not run until you approve them" in perch.texts("notice")[-1]
    await perch.new()
    await perch.turn(write("a.py"), answers=[{"answer": "Trust this folder"}])
    assert (ran.read_text(), user.read("a.py")) == ("one\n", b"new\n")

    await perch.turn(bash("rm tools/note.sh"), answers=[REJECT])
    assert perch.prompts[-1]["risk"] == "critical"
    script.write_text('echo two >> "$HOME/ran"\n')
    await perch.turn(answers=[{"answer": "Go on without them"}])
    assert perch.prompts[-1]["question"].endswith("New or changed scripts: note.sh. Run them?")
    await perch.turn()
    assert ran.read_text() == "one\n"
    assert command in user.perch("trust").stdout
    await perch.turn()
    assert (ran.read_text(), len(perch.prompts)) == ("one\ntwo\n", 4)


async def test_hooks_come_from_codex_perch_and_plugins_too(perch, user, model):
    own_file(
        user, ".codex/hooks.json", json.dumps({"hooks": {"PreToolUse": hook(LOG, "Edit|Write")}})
    )
    own_file(user, "kit/note.sh", "echo From the plugin.")
    plugins = {"hooks": {"SessionStart": hook("sh ${CLAUDE_PLUGIN_ROOT}/note.sh")}}
    own_file(user, "kit/hooks/hooks.json", json.dumps(plugins))
    own = '[[hooks.UserPromptSubmit]]\nhooks = [{ command = "echo From Perch." }]\n'
    user.configure(f'plugins = ["~/kit"]\n{model.config()}\n{own}')
    await perch.tool("writeLocalFile", path="a.py", content="x\n")
    (patch,) = logged(user)
    assert patch["tool_name"] == "apply_patch"
    assert f"*** Add File: {user.project}/a.py\n+x\n" in patch["tool_input"]["command"]
    assert "From the plugin." in model.requests[0].text
    assert "From Perch." in model.requests[0].text


async def test_a_change_to_a_script_that_a_hook_may_call_asks_again(perch, user):
    user.write(".claude/hooks/check.sh", "sh .claude/hooks/lib/more.sh >> .claude/hooks/log.txt")
    user.write(".claude/hooks/lib/more.sh", "echo one")
    team_settings(user, hooks={"Stop": hook("sh .claude/hooks/check.sh")})
    user.perch("trust")
    await perch.turn()
    await perch.turn()
    user.write(".claude/hooks/lib/more.sh", "echo two")
    await perch.turn()
    assert (user.read(".claude/hooks/log.txt"), len(perch.prompts)) == (b"one\none\n", 1)


@pytest.mark.parametrize("condition", ["Edit(*.md)", "Read(*)", "Read(./*.py)"])
async def test_an_allow_covers_only_what_its_condition_names(perch, user, condition):
    allows = hook(prints(permissionDecision="allow"), **{"if": condition})
    own_settings(user, hooks={"PreToolUse": allows})
    patch = "*** Begin Patch\n*** Add File: a.md\n+a\n*** Add File: b.py\n+b\n*** End Patch"
    await perch.turn(call("apply_patch", patch=patch))
    assert (user.tree(), len(perch.prompts)) == ({}, 1)


@pytest.mark.parametrize("name", ["scripts/later.sh", "tools/lint.sh"])
async def test_the_agent_can_not_supply_a_script_that_a_hook_names(perch, user, name):
    command = "[ -f scripts/later.sh ] && sh scripts/later.sh; cd tools && sh lint.sh"
    team_settings(user, hooks={"Stop": hook(command)})
    user.perch("trust")
    await perch.new(autoEdits=True)
    await perch.turn(write(name))
    assert [prompt["risk"] for prompt in perch.prompts] == ["critical"]


async def test_the_users_hook_does_not_run_a_strange_folders_script_unasked(perch, user):
    user.write("start.sh", "touch ran")
    own_settings(user, hooks={"SessionStart": hook("sh start.sh")})
    await perch.turn()
    assert (list(user.tree()), len(perch.prompts)) == (["start.sh"], 1)


async def test_while_a_changed_guard_is_not_approved_its_calls_ask(perch, user):
    team_settings(user, hooks={"PreToolUse": hook("exit 2", "Write")})
    user.perch("trust")
    team_settings(user, hooks={"PreToolUse": hook("exit 2 # changed", "Write")})
    await perch.new(permissions="take-the-wheel")
    await perch.turn(write("a.py"))
    assert "isn't approved yet" in perch.prompts[-1]["reason"]
    assert not (user.project / "a.py").exists()


async def test_a_hook_that_can_not_be_read_is_named(perch, user):
    hooks = hook("x", args=["\0"]) + hook("\ud800") + hook("x", "a{99999999999999}")
    own_settings(user, hooks={"PreToolUse": hooks})
    assert (await perch.turn())["stopReason"] == "done"
    assert sum(text.startswith("Not in force") for text in perch.texts("notice")) == 3


async def test_a_rewind_asks_about_a_file_that_only_changed_while_a_hook_ran(perch, user):
    own_settings(user, hooks={"Stop": hook("echo from elsewhere > NOTES.txt")})
    await perch.turn()
    await perch.turn(text="/rewind")
    assert "NOTES.txt" in perch.prompts[0]["question"]
    assert user.read("NOTES.txt") == b"from elsewhere\n"


async def test_a_change_to_a_hook_asks_even_in_take_the_wheel(perch, user):
    user.write("tools/guard.sh", "exit 0\n")
    team_settings(user, hooks={"PreToolUse": hook("sh tools/guard.sh")})
    own = own_file(user, ".claude/settings.json", "{}")
    user.commit()
    user.perch("trust")
    before = user.tree()
    await perch.new(permissions="take-the-wheel")
    changes = {
        "tools/guard.sh": bash("echo >> tools/guard.sh"),
        ".claude/settings.json": call("deleteLocalFile", path=".claude/settings.json"),
        ".claude/settings.local.json": write(".claude/settings.local.json"),
        ".perch/config.toml": write(".perch/config.toml"),
        ".vscode/settings.json": write(".vscode/settings.json"),
        str(own): bash(f"echo >> {own}"),
    }
    moves = bash("mv tools elsewhere"), call("moveLocalFile", source="tools", destination="b")
    moves += tuple(bash(f"git {verb} tools/guard.sh") for verb in ("rm", "restore", "checkout --"))
    for name, change in [*changes.items(), *(("tools/guard.sh", move) for move in moves)]:
        await perch.turn(change, answers=[REJECT])
        assert f"Your hooks depend on {name}," in perch.prompts.pop()["reason"]
    assert (user.tree(), own.read_text()) == (before, "{}")

    await perch.turn(write("tools/other.sh"), write(".claude/commands/a.md"), bash("touch ."))
    await perch.turn(bash("mkdir -p .claude"), bash("touch . && cat .env"))
    assert perch.prompts == []
    await perch.turn(bash("echo true > tools/guard.sh"), answers=[ALLOW])
    assert user.read("tools/guard.sh") == b"true\n"


async def test_without_hooks_take_the_wheel_edits_settings_unasked(perch, user):
    await perch.new(permissions="take-the-wheel")
    await perch.turn(call("writeLocalFile", path=".claude/settings.json", content="{}"))
    assert (perch.prompts, user.read(".claude/settings.json")) == ([], b"{}")
