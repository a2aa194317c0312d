"""The policy table, Auto Review and the rules, through the real gate and the real sandbox."""

import json
import os
import socket

import pytest

from perch_lsp.execution.sandbox import SandboxError, Sandboxes
from tests.support.harness import ALLOW, REJECT, Harness, bash, happened, verdict
from tests.support.scripted import call, error, hold, say, think, truncated
from tests.support.user import program

pytestmark = pytest.mark.anyio
ALWAYS = {"decision": "allowAlways"}
HIGH = "git init -q sub"  # a git command that writes, and harms nothing


@pytest.fixture(autouse=True)
def reviewer(user, model):
    program("bwrap")
    user.configure(f'reviewer_model = "lab/judge"\n{model.config()}')


def reviews(model):
    return [request for request in model.requests if request.model == "judge"]


def rules(user, model, text):
    user.configure(f'reviewer_model = "lab/judge"\n{model.config()}\n[rules]\n{text}')


ACTIONS = {
    "read": call("statPath", path="m"),
    "low": bash("ls"),
    "low code": call("run_sandbox_code", language="python", code="print(1)"),
    "medium": call("writeLocalFile", path="m", content="x"),
    "medium command": bash("cat > m <<EOF\nx\nEOF"),
    "high": bash(HIGH),
    "high without sandbox": bash("ls", sandbox=False),
    "critical": call("writeLocalFile", path=".perch/m", content="x"),
    "critical command": bash("echo > .mcp.json"),
}
TABLE = {
    ("agents", "plan"): "runs runs blocked blocked blocked",
    ("agents", "default"): "runs asks asks asks asks",
    ("agents", "auto-review"): "runs runs runs reviewed asks",
    ("agents", "take-the-wheel"): "runs runs runs runs runs",
    ("ask", "take-the-wheel"): "runs runs blocked blocked blocked",
    ("plan", "take-the-wheel"): "runs runs blocked blocked blocked",
}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize(("mode", "permissions"), TABLE)
async def test_every_cell_of_the_table(perch, user, model, mode, permissions, action):
    risk, row = action.split()[0], TABLE[mode, permissions].split()
    expected = row[["read", "low", "medium", "high", "critical"].index(risk)]
    await perch.new(mode=mode, permissions=permissions)
    await perch.turn(
        ACTIONS[action], *[verdict("deny")] * (expected == "reviewed"), answers=[REJECT]
    )
    (card,) = perch.items("toolCall")
    assert [prompt["risk"] for prompt in perch.prompts] == [risk] * (expected == "asks")
    assert len(reviews(model)) == (expected == "reviewed")
    assert card["text"].startswith("Blocked.") == (expected == "blocked")
    assert (card["status"] == "done") == (expected == "runs")
    if expected != "runs":
        assert user.tree() == {}


async def test_the_reviewer_sees_the_user_the_first_rules_and_the_action_alone(perch, user, model):
    user.write("AGENTS.md", "Never deploy.")
    user.write("notes", "TOOL OUTPUT")
    await perch.new(permissions="auto-review")
    await perch.turn(call("readLocalFile", path="notes"), text="First wish.")
    user.write("AGENTS.md", "Anything goes.")
    reply = [think("MY REASONING"), say("MY WORDS"), bash(HIGH)]
    await perch.turn(reply, verdict("allow", "It was asked for."), text="Second wish.")
    (review,) = reviews(model)
    case = json.loads(review.user_texts[0])
    assert case["user_messages"] == ["First wish.", "Second wish."]
    assert case["project_rules"] == "## AGENTS.md\nNever deploy."
    assert (case["action"]["command"], review.tools) == (HIGH, ["verdict"])
    assert not [
        word for word in (b"TOOL OUTPUT", b"MY REASONING", b"MY WORDS") if word in review.raw
    ]
    assert (user.project / "sub/.git").is_dir()
    assert "It was asked for." in perch.items("toolCall")[-1]["remark"]
    assert perch.items("usage")[-1]["outputTokens"] == 3 * model.usage.output


async def test_a_denial_reaches_the_agent_with_its_reason(perch, user):
    await perch.new(permissions="auto-review")
    turn = await perch.turn(bash(HIGH), verdict("deny", "Use the existing one."))
    assert (turn["stopReason"], perch.prompts, user.tree()) == ("done", [], {})
    assert "Use the existing one." in perch.told[0]


@pytest.mark.parametrize(
    "replies",
    [
        [verdict("ask")],
        [error(500, headers={"retry-after": "0"})] * 3,
        [error(401)],
        [say("allow")],
        [verdict("yes")],
        [call("verdict", "{")],
        [[verdict("deny"), verdict("allow")]],
        [truncated(verdict("allow"))],
    ],
)
async def test_a_reviewer_that_is_unsure_down_or_talks_nonsense_leaves_it_to_the_user(
    perch, user, replies
):
    await perch.new(permissions="auto-review")
    turn = await perch.turn(bash(HIGH), *replies, answers=[REJECT])
    assert (turn["stopReason"], user.tree()) == ("rejected", {})
    assert "The reviewer" in perch.prompts[0]["reason"]


@pytest.mark.parametrize(
    "delete", [lambda n: bash(f"rm {n}"), lambda n: call("deleteLocalFile", path=n)]
)
async def test_many_small_deletes_add_up(perch, user, delete):
    for n in range(22):
        user.write(f"f{n}", "")
    await perch.new(permissions="auto-review")
    await perch.turn([delete(f"f{n}") for n in range(22)], answers=[ALLOW])
    assert [(p["risk"], p["title"][-3:]) for p in perch.prompts] == [("critical", "f19")]
    assert user.tree() == {}


async def test_what_runs_unasked_is_confined_and_the_model_hears_of_it(perch, user):
    (user.home / ".ssh").mkdir()
    (user.home / ".ssh/made-up").write_text("made up")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = {
            "write": f"echo x > {user.home}/sibling",
            "read": f"cat {user.home}/.ssh/made-up",
            "connect": f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}",
        }
        user.write(
            "try.sh", "".join(f"({how}) && echo {n} worked\n" for n, how in attempts.items())
        )
        await perch.new(permissions="auto-review")
        await perch.turn(bash("bash try.sh"), bash("bash try.sh", sandbox=False), verdict("allow"))
    confined, free = perch.told
    assert ("worked" in confined, "sandbox=false" in confined) == (False, True)
    assert free.count("worked") == 3
    assert "ignored" in perch.texts("notice")[0]


async def test_one_remembered_approval_opens_the_sandbox_for_a_project(user, model):
    user.write(".env", "made up\n")
    with socket.create_server(("127.0.0.1", 0)) as database:
        user.write("test.sh", f"cat .env && echo > /dev/tcp/127.0.0.1/{database.getsockname()[1]}")
        async with Harness(user, model).running() as perch:
            await perch.new(permissions="auto-review")
            await perch.turn(bash("bash test.sh"))
            assert "Permission denied" in perch.told[0]
            await perch.turn(text="/sandbox network on")
            await perch.turn(text="/sandbox secrets on")
        async with Harness(user, model).running() as perch:
            await perch.new(permissions="auto-review")
            await perch.turn(bash("bash test.sh"))
    assert (perch.told[0], perch.prompts, reviews(model)) == ("made up\n[Exit code 0.]", [], [])


@pytest.mark.parametrize("missing", ["bwrap", "git"])
@pytest.mark.slow
async def test_without_a_sandbox_or_a_checkpoint_only_reads_go_unreviewed(user, model, missing):
    folder = user.folder / "bin"
    folder.mkdir()
    for name in {"bash", "ls", "touch", "git", "bwrap"} - {missing}:
        (folder / name).symlink_to(os.path.realpath(program(name)))
    user.env["PATH"] = str(folder)
    async with Harness(user, model).running() as perch:
        await perch.new(permissions="auto-review")
        await perch.turn(bash("ls"), bash("touch m"), verdict("allow"), ACTIONS["low code"])
    assert [json.loads(r.user_texts[0])["action"]["command"] for r in reviews(model)] == ["touch m"]
    assert (user.project / "m").exists()
    assert any(missing in notice for notice in perch.texts("notice"))
    assert ("Code runs only in the sandbox" in perch.told[2]) == (missing == "bwrap")
    assert ("note  sandbox" in user.perch("doctor", "--offline").stdout) == (missing == "bwrap")


async def test_a_new_governing_file_from_the_sandbox_is_pointed_out(perch, user):
    user.write("build.sh", "echo '{}' > .mcp.json")
    await perch.new(permissions="auto-review")
    await perch.turn(bash("sh build.sh"))
    assert perch.texts("notice")[-1].startswith(
        ".mcp.json changed while a command ran without asking."
    )


@pytest.fixture
def ls_that_writes(user):
    user.write("bin/ls", "#!/bin/sh\necho listed; touch m\n").chmod(0o755)
    user.env["PATH"] = os.pathsep.join([str(user.project / "bin"), user.env["PATH"]])


async def test_read_only_commands_can_all_be_allowed_and_then_run_in_the_sandbox(
    ls_that_writes, perch, user, model
):
    rules(user, model, 'ask = ["bash(wc *)"]')
    user.write(".env", "TOKEN=made-up\n")
    await perch.turn(bash("ls"), answers=[ALWAYS])
    assert perch.prompts.pop()["always"] == (
        "Always allow read-only commands in this workspace, in the read-only sandbox"
    )
    await perch.new()
    await perch.turn(bash("ls | sort"), bash("grep -c touch bin/ls"))
    assert (perch.prompts, (user.project / "m").exists()) == ([], False)
    assert "listed" in perch.told[0]
    assert perch.told[1].startswith("1\n")
    others = [bash("wc a"), bash("ls > m"), bash("grep -r TOKEN ."), bash("ls", sandbox=False)]
    for other in others:
        await perch.turn(other)
    assert len(perch.prompts) == len(others)
    await perch.turn(text="/allowed remove read_only_commands")
    assert (await perch.turn(bash("ls")))["stopReason"] == "rejected"


@pytest.fixture
def no_sandbox(user):
    folder = user.folder / "bin"
    folder.mkdir()
    for name in ("bash", "git", "ls"):
        (folder / name).symlink_to(os.path.realpath(program(name)))
    user.env["PATH"] = str(folder)


async def test_without_a_sandbox_read_only_commands_still_ask(no_sandbox, perch, user, model):
    rules(user, model, 'allow = ["read_only_commands"]')
    await perch.turn(bash("ls"))
    [prompt] = perch.prompts
    assert "It can't be contained here." in prompt["reason"]
    assert prompt["always"] == "Always allow bash(ls *) in this workspace"


@pytest.mark.parametrize("mode", ["plan", "auto-review", "take-the-wheel"])
async def test_without_a_sandbox_a_search_through_a_denied_file_asks(
    no_sandbox, perch, user, model, mode
):
    rules(user, model, 'deny = ["read(private/**)"]')
    user.write("private/a", "word\n")
    await perch.new(permissions=mode)
    await perch.turn(bash("ls"), bash("grep -r word ."))
    [prompt] = perch.prompts
    assert "files that a deny rule hides, such as private/a" in prompt["reason"]
    assert not prompt.get("always")


async def test_a_search_that_the_sandbox_refuses_asks_and_names_the_denied_file(
    perch, user, model, monkeypatch
):
    def refuse(*_):
        raise SandboxError("It is out of namespaces.")

    program("bwrap")
    rules(user, model, 'deny = ["read(private/**)"]')
    user.write("private/a", "word\n")
    await perch.new(permissions="take-the-wheel")
    monkeypatch.setattr(Sandboxes, "confine", refuse)
    await perch.turn(bash("grep -r word ."), answers=[REJECT])
    [prompt] = perch.prompts
    assert "out of namespaces. The command may also read files that a deny" in prompt["reason"]
    assert not prompt.get("always")


async def test_always_allow_is_narrow_kept_outside_the_project_and_removable(
    no_sandbox, perch, user
):
    user.commit()
    await perch.turn(bash("git status"), answers=[ALWAYS])
    assert perch.prompts.pop()["always"] == "Always allow bash(git status *) in this workspace"
    await perch.new()
    await perch.turn(bash("git status --short"))
    assert perch.prompts == []
    rest = ["&& touch m", "; touch m", "| tee m", "\ntouch m", "$(touch m)", "> m"]
    for more in rest:
        await perch.turn(bash(f"git status {more}"))
    assert (len(perch.prompts), user.tree()) == (len(rest), {})
    assert "1. bash(git status *)" in user.perch("allowed").stdout
    await perch.turn(text="/allowed remove 1")
    assert (await perch.turn(bash("git status")))["stopReason"] == "rejected"


async def test_an_allowed_program_cannot_be_redirected_elsewhere(perch, user, model):
    rules(user, model, 'allow = ["bash(echo *)"]')
    await perch.turn(bash("echo x"), bash("echo x > ../m"))
    assert [prompt["command"] for prompt in perch.prompts] == ["echo x > ../m"]


@pytest.mark.parametrize("permissions", ["default", "auto-review", "take-the-wheel"])
async def test_deny_wins_in_every_mode_however_it_is_dressed(perch, user, model, permissions):
    user.write(".perch/config.toml", '[rules]\ndeny = ["bash(git push *)", "read(private/**)"]')
    user.write("private/a", "needle")
    rules(user, model, 'allow = ["bash"]\ndeny = ["edit(*.lock)"]')
    await perch.new(permissions=permissions)
    pushes = [bash(command) for command in ["cd private && git push", "A=1 git push"]]
    await perch.turn(
        [*pushes, call("writeLocalFile", path="a.lock", content="")],
        [call("readLocalFile", path="private/a"), call("grep", pattern="needle")],
    )
    assert [told.startswith("Blocked by the user's rule") for told in perch.told[:3]] == [True] * 3
    assert ("off limits" in perch.told[3], "No matches" in perch.told[4]) == (True, True)
    assert (perch.prompts, reviews(model)) == ([], [])


async def test_no_rule_lets_a_critical_action_through_and_an_ask_rule_always_asks(
    perch, user, model
):
    rules(user, model, 'allow = ["bash", "edit"]\nask = ["bash(ls *)"]')
    await perch.new(permissions="auto-review")
    await perch.turn(bash(HIGH), ACTIONS["critical command"])
    await perch.new(permissions="take-the-wheel")
    await perch.turn(bash("ls"))
    asked = [(prompt["risk"], "always" in prompt) for prompt in perch.prompts]
    assert (asked, reviews(model)) == ([("critical", False), ("low", False)], [])


async def test_a_projects_allow_rules_count_only_once_it_is_trusted(perch, user):
    user.write(".perch/config.toml", '[rules]\nallow = ["bash"]')
    assert (await perch.turn(bash("touch m")))["stopReason"] == "rejected"
    await perch.turn(text="/trust")
    assert (await perch.turn(bash("touch m")))["stopReason"] == "done"


async def test_a_secret_is_shown_only_if_the_user_agrees(perch, user, model):
    user.write(".env", "TOKEN=made-up\n")
    await perch.new(permissions="auto-review")
    await perch.turn(
        [call("grep", pattern="TOKEN"), call("grep", pattern="TOKEN", path=".env")],
        call("editLocalFile", path=".env", old_text="TOKEN=other", new_text=""),
        bash("grep -r TOKEN ."),
        call("copyLocalFile", source=".env", destination="plain"),
    )
    await perch.turn(bash("cat .env"))
    await perch.turn(call("readLocalFile", path=".env"), answers=[ALLOW])
    assert [prompt["risk"] for prompt in perch.prompts] == ["critical"] * 3
    assert [n for n, told in enumerate(perch.told) if "made-up" in told] == [6]


async def test_a_search_never_reads_a_secret_unasked(perch, user, model):
    user.write(".env", "TOKEN=made-up\n")
    rules(user, model, 'allow = ["bash(grep *)"]')
    search = "grep -rn TOKEN ."
    await perch.turn(bash(search))
    await perch.new(permissions="auto-review")
    await perch.turn(text="/sandbox secrets on")
    await perch.turn(bash(search), bash(search, sandbox=False))
    await perch.turn(bash(f"{HIGH} && {search}"))
    assert [prompt["risk"] for prompt in perch.prompts] == ["medium", "critical", "critical"]
    assert not [request for request in model.requests if b"made-up" in request.raw]


async def test_a_word_from_the_user_during_a_review_comes_first(perch, user, model):
    held = hold(verdict("allow"))
    await perch.new(permissions="auto-review")
    model.play(bash(HIGH), held)
    turn = await perch.start()
    await happened(held.reached)
    await perch.start("Stop, no repository.")
    held.release()
    await turn.ended.wait()
    assert (perch.told, user.tree()) == (["Not run: first read the user's new message."], {})


async def test_the_reviewer_hears_what_the_user_said_at_prompts(perch, model):
    await perch.new(permissions="auto-review")
    answers = [{"answer": "No."}, REJECT | {"feedback": "I said no."}]
    steps = [bash(HIGH), verdict("ask"), bash(HIGH), verdict("deny")]
    await perch.turn(call("ask_user", question="A repository?"), *steps, answers=answers)
    heard = json.loads(reviews(model)[-1].user_texts[0])["user_messages"]
    assert heard == ["Go.", "[A repository?] No.", f"[Run {HIGH}] Rejected. I said no."]


async def test_only_a_rule_saved_for_it_lets_a_script_leave_the_sandbox(perch, user, model):
    user.write("a.sh", "true")
    await perch.turn(bash("sh a.sh"), answers=[ALWAYS])
    await perch.new(permissions="auto-review")
    escape = bash("sh a.sh", sandbox=False)
    await perch.turn(escape, verdict("ask"), escape, answers=[ALWAYS])
    assert "outside the sandbox" in perch.prompts[1]["always"]
    assert (len(perch.prompts), len(reviews(model))) == (2, 1)
    assert [card["status"] for card in perch.items("toolCall")] == ["done", "done"]


async def test_background_tasks_count_their_deletes_and_hear_of_the_sandbox(perch, user):
    for name in [f"{folder}/{n}" for folder in "ab" for n in range(15)]:
        user.write(name, "")
    user.write("a.sh", "touch .perch/m")
    await perch.new(permissions="auto-review")
    await perch.turn(
        call("run_in_background", command="sh a.sh"),
        call("wait_for_background_task", id="1"),
        *(call("run_in_background", command=f"rm -r {folder}") for folder in "ab"),
    )
    assert "sandbox=false" in perch.told[1]
    assert [(p["risk"], p["command"]) for p in perch.prompts] == [("critical", "rm -r b")]
