import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.processes import Pids, assert_gone
from tests.support.scripted import ScriptedModel, call, error, hold, say
from tests.support.updates import Updates
from tests.support.user import PERCH

WHEEL = ["--permissions", "take-the-wheel"]


def test_run_prints_the_answer_and_keeps_progress_apart(user, model):
    user.write("f", "a\r\n")
    model.play(call("editLocalFile", path="f", old_text="a", new_text="b"), say("It is **b** now."))
    done = user.perch("run", "--auto-edits", "Change it.")
    assert (done.returncode, done.stdout) == (0, "It is **b** now.\n")
    assert "✓ Edit f\n  @@ -1,1 +1,1 @@\n  -a\n  +b\nChanged: f (edit +1 -1)" in done.stderr
    assert user.read("f") == b"b\r\n"


def test_json_is_one_update_a_line(user, model):
    done, seen = user.perch("run", "--json", "Read:", "-", stdin="From a pipe."), Updates()
    for line in done.stdout.splitlines():
        seen.take(json.loads(line))
    assert seen.texts("userMessage") == ["Read:\n\nFrom a pipe."]
    assert seen.texts("message") == ["Done."]
    assert seen.items("turn")[0]["stopReason"] == "done"


def test_chats_are_listed_and_resumed(user, model):
    for text in ("First.", "Second."):
        user.perch("run", text)
    second, first = json.loads(user.perch("chats", "--json").stdout)
    assert f"{first['chatId']}  " in user.perch("chats").stdout
    user.perch("run", "--continue", "-", stdin="More.")
    user.perch("run", "--resume", first["chatId"], "Again.")
    assert second["title"] == "Second."
    said = [request.user_texts[-2:] for request in model.requests[2:]]
    assert said == [["Second.", "More."], ["First.", "Again."]]


def test_a_prompt_that_nobody_can_answer_exits_3(user, model):
    model.play(call("bash", command="touch m"))
    done = user.perch("run", "Go.", stdin="y\n")
    assert (done.returncode, "Nobody can answer" in done.stderr) == (3, True)
    assert "Standard input was not read" in done.stderr
    assert not (user.project / "m").exists()


@pytest.mark.slow
def test_a_failed_turn_exits_1_with_a_sentence(user, model):
    model.play(error(401))
    done = user.perch("run", "Go.")
    assert (done.returncode, "Traceback" in done.stderr, "key" in done.stderr) == (1, False, True)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["Go."], "", "perch-lsp login"),
        (["Go."], "model = ", "config.toml can't be read"),
        (["--mode", "fast", "Go."], "", "'fast' is not one of"),
        (["--model", "antropic/x", "Go."], "", "anthropic"),
        (["--continue", "Go."], "", "no chat in this folder"),
        (["--resume", "nope", "Go."], "", "There is no chat 'nope'"),
        ([""], "", "empty"),
        (["/nope"], "", "no command /nope"),
    ],
)
def test_wrong_usage_or_settings_exit_2(user, arguments, settings, message):
    user.configure(settings)
    done = user.perch("run", *arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert message in done.stderr


@pytest.mark.parametrize(
    "command", [pytest.param(["run", "Go."], marks=pytest.mark.real_process), ["chat"]]
)
@pytest.mark.slow
def test_ctrl_c_exits_130_and_leaves_nothing(user, model, command):
    pids = Pids(user.folder)
    model.play(call("bash", command=f"sleep 600 & echo $$ $! > {pids.path}; wait"))
    with subprocess.Popen(
        [user.command, *command, *WHEEL], cwd=user.project, env=user.env, stdin=subprocess.PIPE
    ) as perch:
        perch.stdin.write(b"Go.\n")
        perch.stdin.flush()
        started = pids.read()
        perch.send_signal(signal.SIGINT)
        assert perch.wait(30) == 130
    assert_gone(started)
    assert user.perch("run", "--continue", "Go on.").returncode == 0
    assert "The user stopped this call" in model.requests[-1].results[0]


def test_text_cannot_drive_the_terminal_or_disguise_a_command(user, model):
    model.play([say("\x1b]0;owned\x07hi"), call("bash", command="echo \u202eok\rrm x")])
    done = user.perch("run", "Go.")
    assert done.stdout == "\\x1b]0;owned\\x07hi\nDone.\n"
    assert "echo \\u202eok\\rrm x" in done.stderr


def test_chat_takes_messages_and_answers_from_a_pipe(user, model):
    model.play(
        call("ask_user", question="Which?", options=["red", "blue"]),
        call("bash", command="touch a"),
        call("bash", command="touch b"),
    )
    done = user.perch("chat", "Go.", stdin="2\n\nyes please, but b\ny\n/new\nHello.\n")
    assert done.returncode == 0
    answered, rejected, _ = model.requests[-2].results
    assert (answered, "They said: yes please, but b" in rejected) == (
        "The user answered: blue",
        True,
    )
    assert [path.name for path in user.project.iterdir()] == ["b"]
    assert "Go." not in model.requests[-1].user_texts


@pytest.mark.real_process
@pytest.mark.slow
def test_chat_in_a_terminal_shows_a_paragraph_as_it_comes_and_says_how_to_resume(user, model):
    pty = pytest.importorskip("pty")

    def see(text):
        shown = b""
        while text.encode() not in shown:
            shown += os.read(ours, 4096)

    reply = hold([say("Halfway there."), call("bash", command="touch m")])
    model.play(reply)
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    command, env = [user.command, "chat", "Go."], user.env | {"PROMPT_TOOLKIT_NO_CPR": "1"}
    with subprocess.Popen(command, cwd=user.project, env=env, **streams) as perch:
        os.close(theirs)
        try:
            see("Halfway")
            reply.release()
            see("Allow")
            os.write(ours, b"y\r")
            see("tokens in")
            os.write(ours, b"/quit\r")
            see("perch-lsp chat --resume")
            assert perch.wait(30) == 0
        finally:
            os.close(ours)
    assert (user.project / "m").exists()


@pytest.fixture
def anthropic(forks):
    forks.preload("perch_lsp.models.adapters.sdk.anthropic")
    forks.preload("anthropic.resources.beta.messages.messages")


@pytest.mark.slow
def test_a_key_variable_alone_is_enough(user, anthropic):
    with ScriptedModel(key="sk-right") as provider:
        user.env |= {"ANTHROPIC_API_KEY": "sk-right", "ANTHROPIC_BASE_URL": provider.url}
        assert user.perch("run", "Hello.").stdout == "Done.\n"
        report = user.perch("doctor").stdout
    assert "key from ANTHROPIC_API_KEY, it answers" in report
    assert "sk-right" not in report


@pytest.mark.slow
def test_login_keeps_only_a_key_that_works(user, anthropic):
    with ScriptedModel(key="sk-right") as provider:
        user.env["ANTHROPIC_BASE_URL"] = provider.url
        assert user.perch("login", "anthropic", stdin="sk-wrong\n").returncode == 1
        assert user.perch("run", "Hello.").returncode == 2
        assert user.perch("login", "anthropic", stdin="sk-right\n").returncode == 0
        assert user.perch("run", "Hello.").returncode == 0
        user.perch("logout", "anthropic")
        assert user.perch("run", "Hello.").returncode == 2


def test_trust_lets_a_project_choose_its_model(user, model):
    user.write(".perch/config.toml", 'model = "lab/project"')
    assert "perch-lsp trust" in user.perch("run", "Go.").stderr
    for arguments in ([], ["--revoke"]):
        user.perch("trust", *arguments)
        user.perch("run", "Go.")
    assert [request.model for request in model.requests] == ["main", "project", "main"]


def test_doctor_names_the_projects_python_and_what_is_wrong(user):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", user.project / ".venv"], check=True
    )
    done = user.perch("doctor")
    assert done.returncode == 1
    assert f"ok    python    {user.project}/.venv/bin/python (Python 3." in done.stdout
    assert "WRONG model     Perch has no model yet." in done.stdout


def test_start_without_a_model_says_how_to_get_one_and_offers_the_demo(user):
    done = user.perch("start")
    assert (done.returncode, "perch-lsp login" in done.stdout, "--demo" in done.stdout) == (
        2,
        True,
        True,
    )


def test_the_demo_really_fixes_its_project_and_leaves_nothing_behind(user):
    scratch = user.folder / "tmp"
    scratch.mkdir()
    user.env["TMPDIR"] = str(scratch)
    done = user.perch("demo", stdin="y\ny\ny\n")
    assert "replies are scripted" in done.stdout
    assert "Ran 2 tests" in done.stderr
    assert "the tests pass" in done.stdout
    assert [*scratch.iterdir(), *user.perch_home.iterdir(), *user.project.iterdir()] == []


@pytest.mark.slow
def test_the_demo_learns_from_a_rejection_and_rewinds_a_command(user):
    done = user.perch("demo", stdin="n\nMore\ny\ny\nno debug prints\n/learn\n/rewind\n")
    assert "Rejected a debug print, saying: no debug prints" in done.stderr
    assert "Deleted what didn't exist before: prices.txt" in done.stderr


def test_the_demo_claims_no_fix_that_was_refused(user):
    done = user.perch("demo", stdin="y\nnot like that\n")
    assert "my script ends here" in done.stdout
    assert "Fixed" not in done.stdout


def test_the_server_starts_without_the_terminals_or_a_providers_libraries(user):
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.split("|")[-1].strip() for line in user.perch("serve").stderr.splitlines()}
    assert "lsprotocol.types" in imported
    assert not imported & {"typer", "rich", "prompt_toolkit", "pydantic_ai", "openai"}


def test_the_model_is_not_told_of_a_rejection_that_nobody_gave(user, model):
    model.play(call("bash", command="touch m"))
    user.perch("run", "Go.")
    user.perch("run", "--continue", "Again.")
    assert model.requests[-1].results[0].startswith("Nobody was there to answer")


def test_a_closed_output_does_not_stop_the_turn(user, model):
    model.play([say("One.\n\nTwo."), call("bash", command="touch m")])
    command = [user.command, "run", *WHEEL, "Go."]
    with subprocess.Popen(command, cwd=user.project, env=user.env, stdout=subprocess.PIPE) as perch:
        perch.stdout.close()
        assert perch.wait(30) == 0
    assert (user.project / "m").exists()


def test_explain_rates_each_line_and_runs_none(user):
    lines = [json.dumps(command) for command in ["ls", "touch m", "git push", "sudo ls"]]
    done = user.perch("explain", "--json", stdin="\n".join([*lines, "not json"]))
    risks = [json.loads(line)["risk"] for line in done.stdout.splitlines()]
    assert (risks, done.returncode) == (["low", "medium", "high", "critical", "high"], 2)
    assert user.perch("explain", "ls && git push").stdout.startswith("high: `git push`")
    assert not any(user.project.iterdir())


@pytest.mark.slow
def test_rewind_from_the_terminal_covers_a_command_that_a_kill_cut_short(user, model):
    pids = Pids(user.folder)
    user.write("f", "old\n")
    model.play(call("bash", command=f"echo new > f; echo $$ > {pids.path}; sleep 600"))
    with subprocess.Popen([PERCH, "run", *WHEEL, "Go."], cwd=user.project, env=user.env) as perch:
        started = pids.read()
        perch.kill()
    assert_gone(started)
    assert user.perch("run", "--continue", "/rewind").returncode == 3
    assert user.read("f") == b"new\n"
    done = user.perch("chat", "--continue", stdin="/rewind\n2\n")
    assert "f: Perch was stopped while a command ran" in done.stderr
    assert user.read("f") == b"old\n"
