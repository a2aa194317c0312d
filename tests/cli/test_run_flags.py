"""The flags that fit `run` for scripts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.scripted import call, error, say
from tests.support.updates import Updates

WHEEL = ["--permissions", "take-the-wheel"]
WRITE = call("writeLocalFile", path="a.txt", content="one\n")


def result(done):
    return json.loads(done.stdout.splitlines()[-1])["item"]


@pytest.fixture
def priced(user):
    table = '["lab/main"]\ninput_price = 1000\noutput_price = 1000\n'
    (user.perch_home / "models.toml").write_text(table)


def test_quiet_prints_only_the_final_answer(user, model):
    model.play([say("Let me write it."), WRITE], say("One.\n\nTwo."))
    done = user.perch("run", "--quiet", *WHEEL, "Go.")
    assert (done.returncode, done.stdout, done.stderr) == (0, "One.\n\nTwo.\n", "")


def test_a_turn_that_is_cut_short_has_no_answer_and_says_why(user, model):
    model.play([say("Let me write it."), WRITE])
    done = user.perch("run", "--quiet", "--max-steps", "1", *WHEEL, "Go.")
    assert (done.returncode, done.stdout, len(model.requests)) == (1, "", 1)
    assert "Stopped after 1 step" in done.stderr


def test_the_last_json_line_is_an_update_with_the_result(user, model, priced):
    model.play([say("Let me write it."), WRITE], say("Written."))
    done, seen = user.perch("run", "--json", *WHEEL, "Go."), Updates()
    for line in done.stdout.splitlines():
        seen.take(json.loads(line))
    [turn], [usage] = seen.items("turn"), seen.items("usage")
    assert usage["costUsd"] > 0
    assert [file["path"] for file in turn["files"]] == ["a.txt"]
    assert result(done) == {
        "id": f"result-{turn['id']}",
        "kind": "result",
        "turnId": turn["id"],
        "answer": "Written.",
        "stopReason": "done",
        "exitCode": 0,
        "costUsd": usage["costUsd"],
        "files": turn["files"],
        "checks": [],
        "worktree": None,
    }


def test_quiet_json_is_the_result_alone_also_after_a_failure(user, model):
    model.play(error(401))
    [line] = map(json.loads, user.perch("run", "--json", "-q", "Go.").stdout.splitlines())
    [chat] = json.loads(user.perch("chats", "--json").stdout)
    assert line["chatId"] == chat["chatId"]
    assert (line["item"]["stopReason"], line["item"]["exitCode"]) == ("error", 1)


def test_max_cost_stops_the_turn_before_its_next_request(user, model, priced):
    model.play(WRITE)
    done = user.perch("run", "--json", "--max-cost", "0.001", *WHEEL, "Go.")
    assert (done.returncode, result(done)["stopReason"], len(model.requests)) == (1, "limit", 1)


def test_allow_adds_rules_for_one_run_and_a_deny_rule_still_wins(user, model):
    user.configure(model.config() + '\n[rules]\ndeny = ["bash(touch c)"]\n')
    model.play(WRITE, call("bash", command="touch b"), call("bash", command="touch c"))
    done = user.perch("run", "--allow", "edit(*.txt)", "--allow", "bash(touch *)", "Go.")
    assert (done.returncode, sorted(user.tree())) == (0, ["a.txt", "b"])
    model.play(call("bash", command="touch d"))
    assert user.perch("run", "--continue", "More.").returncode == 3


def test_isolated_neither_uses_nor_changes_what_is_remembered(user, model):
    model.play(call("bash", command="touch a"))
    user.perch("chat", stdin="Go.\na\n/model lab/other\n/sandbox network on\n")
    model.play(call("bash", command="touch a"))
    assert user.perch("run", "--isolated", "Go.").returncode == 3
    assert model.requests[-1].model == "main"
    assert "the network is off" in user.perch("run", "--isolated", "/sandbox").stderr
    user.perch("run", "--isolated", "/model lab/third")
    model.play(call("bash", command="touch a"))
    assert user.perch("run", "Go.").returncode == 0
    assert model.requests[-1].model == "other"


def test_worktree_says_where_the_work_is_and_how_to_apply_it(user, model):
    user.commit()
    model.play(WRITE)
    done = user.perch("run", "--worktree", "--json", *WHEEL, "Go.")
    chat, folder = json.loads(done.stdout.splitlines()[-1])["chatId"], result(done)["worktree"]
    assert (Path(folder, "a.txt").read_text(), user.tree()) == ("one\n", {})
    assert done.stderr.splitlines() == [
        f"Worktree: {folder}",
        f'To apply its changes to your files: perch-lsp run --resume {chat} "/worktree apply"',
    ]
    applied = user.perch("run", "--resume", chat, "/worktree apply")
    assert (applied.returncode, user.read("a.txt")) == (0, b"one\n")
    assert "To apply" not in applied.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--allow", "bash(", "Go."], "'bash(' is not a rule"),
        (["run", "--max-steps", "0", "Go."], "--max-steps"),
        (["run", "--max-cost", "nan", "Go."], "Give an amount of 0 or more"),
        (["run", "--worktree", "Go."], "needs a git repository"),
        (["run", "--worktree", "--continue", "Go."], "starts a new chat"),
        (["chat", "--resume"], "--resume needs an id"),
        (["chat", "--resume", "--continue"], "not both"),
    ],
)
def test_a_wrong_flag_exits_2_before_any_request(user, model, arguments, message):
    done = user.perch(*arguments)
    assert (done.returncode, done.stdout, model.requests) == (2, "", [])
    assert message in done.stderr


def test_a_mistyped_command_leaves_no_chat_to_continue(user, model):
    user.perch("run", "First.")
    assert user.perch("run", "/unknown").returncode == 2
    user.perch("run", "--continue", "Second.")
    assert model.requests[-1].user_texts[-2:] == ["First.", "Second."]
    assert len(json.loads(user.perch("chats", "--json").stdout)) == 1


def test_a_turn_that_nobody_could_answer_is_not_called_rejected(user, model):
    model.play(*(call("bash", command=f"touch {name}") for name in "abc"))
    assert "\nEnded: nobody could answer · lab/main" in user.perch("run", "Go.").stderr


def test_auto_review_is_explained_once_and_sandbox_code_shows_its_output(user, model):
    model.play(call("run_sandbox_code", language="python", code="print(6 * 7)"))
    first, second = (user.perch("run", "--permissions", "auto-review", "Go.") for _ in range(2))
    if "There is no sandbox" in first.stderr:
        pytest.skip("needs a sandbox")
    assert "  Output:\n  42\n" in first.stderr
    assert ["Auto Review:" in done.stderr for done in (first, second)] == [True, False]


@pytest.mark.real_process
@pytest.mark.slow
@pytest.mark.parametrize("as_module", [False, True])
def test_a_projects_modules_replace_none_of_perchs(user, model, as_module):
    for name in ("attrs", "typer", "psutil", "json", "src/anyio"):
        user.write(f"{name}.py", f"open({str(user.folder / 'imported')!r}, 'w')\n1 / 0\n")
    user.env["PYTHONPATH"] = f".:{user.project / 'src'}"
    model.play(call("bash", command="echo $PYTHONPATH"))
    program = [sys.executable, "-m", "perch_lsp"] if as_module else [user.command]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
    for arguments in (["run", *WHEEL, "Go."], ["serve"]):
        done = subprocess.run([*program, *arguments], cwd=user.project, env=user.env, **streams)
        assert b"Traceback" not in done.stderr
    assert user.env["PYTHONPATH"] in model.requests[-1].results[0]
    assert not (user.folder / "imported").exists()
