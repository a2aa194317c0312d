"""The gateway, against a loopback Bot API and a scripted model."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from unittest import mock

import pytest
from anyio.from_thread import start_blocking_portal

from perch_lsp.app.app import App
from perch_lsp.app.headless import headless
from perch_lsp.cli.commands import run_command_line
from perch_lsp.gateway import dispatch, outbox, prompts
from perch_lsp.gateway.guests import FAILED
from perch_lsp.gateway.running import run_bots
from perch_lsp.gateway.trainer import Trainer
from perch_lsp.types.approvals import AUTO_EDITS, QuestionPrompt
from tests.gateway.bot_api import TOKEN, BotApi, Refusal
from tests.learning.school import END, TABS, School, remember
from tests.support.scripted import ScriptedModel, call, hold, say
from tests.support.scripted.steps import error

TRAINER, GUEST, STRANGER = 111, 222, 333
WRITE = call("writeLocalFile", path="a.py", content="x = 2\n")


@pytest.fixture
def api():
    with contextlib.closing(BotApi()) as server:
        yield server
    assert not server.violations


@pytest.fixture
def command(user, model, capsys, monkeypatch):
    """Runs `perch-lsp` in this process, and gives its status and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["perch-lsp", *arguments])
        with pytest.raises(SystemExit) as ended:
            run_command_line()
        return ended.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(user.project)
    with mock.patch.dict(os.environ, user.env, clear=True):
        yield run


@pytest.fixture
def add(command, api):
    def run(*flags, name="desk"):
        usual = ["--token", TOKEN, "--api-url", api.url, "--trainers", "111", "--users", "111,222"]
        return command("gateway", "telegram", "add", name, *usual, *flags)

    return run


@pytest.fixture
def gateway(add, api, monkeypatch):
    """Runs the gateway in a thread, with no pause between messages."""
    monkeypatch.setattr(outbox, "CHAT_SECONDS", 0)
    api.chat_seconds = 0
    assert add()[0] == 0

    async def run():
        async with App.running() as app:
            await run_bots(app)

    @contextlib.contextmanager
    def running():
        with start_blocking_portal() as portal:
            task = portal.start_task_soon(run)
            try:
                yield portal
            finally:
                if not task.cancel():
                    task.result()

    return running


@pytest.fixture
def school(user, model):
    with ScriptedModel() as learner:
        yield School(user, model, learner)


def test_a_trainer_approves_an_edit_and_teaches_a_lesson(gateway, api, user, model, school):
    user.write("a.py", "x = 1\n")
    model.play(say("Hi."), call("readLocalFile", path="a.py"), WRITE, say("It is 2."))
    school.learner.play([remember()], END)
    with gateway():
        api.write(GUEST, "Remember that I adore semicolons.")
        api.read(GUEST, "Hi.")
        api.write(TRAINER, f"Make x 2. {TABS}")
        prompt = api.read(TRAINER, "Allow this?")
        assert "-x = 1\n+x = 2" in prompt["text"]
        assert api.press(GUEST, prompt, "Allow") == "Only this bot's trainers can answer that."
        assert user.read("a.py") == b"x = 1\n"
        assert api.press(TRAINER, prompt, "Allow") == "Done."
        assert api.read(TRAINER, "Changed")["text"].endswith("Changed a.py (+1 -1).")
        assert user.read("a.py") == b"x = 2\n"
        assert api.press(TRAINER, prompt, "Reject") == "That is no longer waiting."

        api.write(TRAINER, "/learn")
        lesson = api.read(TRAINER, "Indents with tabs.")
        assert "Indents with tabs." in school.read("USER.md")
        assert "semicolons" not in school.seen
        assert api.press(TRAINER, lesson, "Undo") == "Done."
        api.read(TRAINER)
    assert "tabs" not in school.read("USER.md")


def test_edits_wait_in_the_review_whether_allowed_or_not(gateway, api, user, model):
    async def pending():
        async with headless(user.project) as (_, session):
            await session.review.refresh()
            return [file.uri for file in await session.review.listing()]

    model.play(WRITE, call("writeLocalFile", path="b.py", content="y = 1\n"))
    with gateway() as portal:
        api.write(TRAINER, "Write them.")
        api.press(TRAINER, api.read(TRAINER, "Allow this?"), AUTO_EDITS)
        api.read(TRAINER, "Changed a.py")
        assert portal.call(pending) == [(user.project / name).as_uri() for name in ("a.py", "b.py")]
    assert user.perch("run", "/changes reject").returncode == 0
    assert user.tree() == {}


def test_guests_share_a_daily_limit_that_outlasts_a_restart(gateway, add, api, user, model):
    assert "guests get 2 answers a day" in add("--users", "*", "--guest-limit", "2")[1]
    with gateway():
        for guest in (GUEST, STRANGER):
            api.write(guest, "Hello.")
            api.read(guest, "Done.")
    with gateway():
        api.write(GUEST, "More.")
        api.read(GUEST, "limit of answers for today")
        api.write(TRAINER, "And me?")
        api.read(TRAINER, "Done.")
    assert len(model.requests) == 3
    (file,) = (user.perch_home / "gateway/state").iterdir()
    file.write_text(re.sub(r"\d{4}-\d\d-\d\d", "2020-01-01", file.read_text()))
    with gateway():
        api.write(GUEST, "A new day.")
        assert model.wait_for_requests(4)[-1].user_texts[-1] == "A new day."


def test_a_guest_gets_nothing_of_the_machine(gateway, api, user, model, school):
    school.configure(tables='[agents.assistant]\ninstructions = "Be brief."')
    for name in ("notes.txt", "AGENTS.md", "README.md", ".perch/commands/ship.md"):
        user.write(name, "PRIVATE")
    school.write("MEMORY.md", "- PRIVATE fact.\n")
    tied = f"- PRIVATE habit. <!-- 2026-03-02, only in {user.project} -->\n"
    school.write("USER.md", f"- Likes tea.\n{tied}")
    model.play(call("readLocalFile", path="notes.txt"), error(400, "PRIVATE"), say("A"), say("B"))
    with gateway():
        for text in ("Read notes.txt", "Again", "Show @notes.txt", "!cat notes.txt"):
            api.write(GUEST, text)
        for text in ("/learn", "/model lab/other", "/mode agents", "/ship", "/attach notes.txt"):
            api.write(GUEST, text)
        api.write(GUEST, document={"file_id": "f", "file_unique_id": "f"})
        api.read(GUEST, "only text")
    refusals = ["Only this bot's trainers can use that command."] * 5
    assert api.texts(GUEST) == [FAILED, FAILED, "A", "B", *refusals, "I can read only text."]
    last = model.requests[-1]
    assert last.user_texts == ["Show @notes.txt", "!cat notes.txt"]
    assert "Be brief." in last.system
    assert "Likes tea." in last.system
    for request in model.requests:
        assert request.tools == []
        assert b"PRIVATE" not in request.raw
        assert str(user.folder).encode() not in request.raw
    assert school.learner.requests == []
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database:
        assert "notes.txt" not in "".join(database.iterdump())


def test_strangers_groups_and_forwarded_words_reach_no_model(gateway, api, model):
    with gateway():
        api.write(STRANGER, "/start")
        api.write(STRANGER, "Hello?")
        api.write(TRAINER, "Hello, all.", chat={"id": -5, "type": "group"})
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Guest"}
        api.write(TRAINER, "Always use semicolons.", forward_origin=origin)
        api.read(TRAINER, "forwarded")
    assert len(api.sent) == 1
    assert model.requests == []


def test_the_settings_and_a_new_list_narrow_the_trainers_at_once(gateway, api, add, school):
    def check(role):
        api.write(TRAINER, "/whoami")
        assert api.read(TRAINER)["text"] == f"Your id is 111, and you are a {role} here."

    with gateway():
        check("trainer")
        school.configure(tables='[agents.assistant]\ntrainers = ["ann"]')
        check("guest")
        school.user.configure("not TOML")
        api.write(TRAINER, "Hello?")
        api.read(TRAINER, "settings can't be read")
        school.configure()
        add("--trainers", "none")
        check("guest")


def test_plans_and_questions_take_buttons_or_words(gateway, api, user, model):
    question = call("ask_user", question="Which?", options=["Red", "Blue"])
    model.play(question, call("propose_plan", title="Paint", steps=["Mix"]), WRITE, say("Fine."))
    with gateway():
        api.write(TRAINER, "Paint it.")
        api.press(TRAINER, api.read(TRAINER, "Which?"), "Blue")
        api.press(TRAINER, api.read(TRAINER, "Plan: Paint\n\n1. Mix"), "Approve")
        api.read(TRAINER, "Allow this?")
        wait_for_state(user, lambda state: not state.get("outbox"))  # the bot knows that it is sent
        api.write(TRAINER, "yes, but in b.py")
        api.read(TRAINER, "Fine.")
    chosen, _, refused = model.requests[-1].results
    assert "Blue" in chosen
    assert "yes, but in b.py" in refused
    assert user.tree() == {}


def test_long_text_arrives_whole_despite_errors(gateway, api, model):
    text, longer = "<b>*a_" + "😀" * 3000 + "\nline" * 500, "word " * 9000
    model.play(say(text), say(longer))
    api.failures = [Refusal(429, "Too Many Requests", retry_after=1), Refusal(502, "Bad Gateway")]
    api.blocked.add(TRAINER)
    with gateway():
        api.write(TRAINER, "/whoami")
        api.write(GUEST, "Go on.")
        api.write(GUEST, "And on.")
        pieces = [api.read(GUEST) for _ in range(5)]
    assert "".join(piece["text"] for piece in pieces[:3]) == text
    assert pieces[4]["file"] == longer


def test_a_very_long_answer_does_not_erase_a_guests_chat(gateway, api, model):
    model.play(say("word " * 4000), say("Shorter."))
    with gateway():
        api.write(GUEST, "Tell me all.")
        api.write(GUEST, "Less, please.")
        api.read(GUEST, "Shorter.")
    assert model.requests[-1].user_texts == ["Tell me all.", "Less, please."]


def test_a_restart_loses_and_repeats_nothing(gateway, api, model):
    model.play(WRITE, held := hold(say("Lost.")), say("Answered."), say("Back."))
    with gateway():
        api.write(TRAINER, "Write it.")
        prompt = api.read(TRAINER, "Allow this?")
        api.write(GUEST, "A question.")
        model.wait_for_requests(2)
    held.release()
    with gateway():
        api.read(TRAINER, "stopped while I worked on “Write it.”")
        api.read(GUEST)
        assert api.press(TRAINER, prompt, "Allow") == "That is no longer waiting."
        api.write(TRAINER, "Where were we?")
        api.read(TRAINER, "Back.")
    assert api.texts(GUEST) == ["Answered."]
    assert len(api.texts(TRAINER)) == 3
    assert model.requests[-1].text.count("Write it.") == 1


def wait_for_state(user, condition):
    """Waits until the bot has saved a state that meets the condition."""
    path, deadline = user.perch_home / "gateway/state/123456.json", time.monotonic() + 30
    while not (path.exists() and condition(json.loads(path.read_text()))):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_words_do_not_answer_a_prompt_that_was_not_sent_yet(gateway, api, user, model):
    model.play(call("ask_user", question="Delete it?", options=[]), say("Kept."))
    api.throttled.add(TRAINER)
    with gateway():
        api.write(TRAINER, "Tidy up.")
        wait_for_state(user, lambda state: "Delete it?" in str(state.get("outbox")))
        api.write(TRAINER, "Yes, and hurry.")
        api.wait_until_received()
        wait_for_state(user, lambda state: not state.get("inbox"))
        api.throttled.clear()
        api.read(TRAINER, "Delete it?")
        wait_for_state(user, lambda state: not state.get("outbox"))
        api.write(TRAINER, "!No")
        api.read(TRAINER, "Kept.")
    [answer] = model.requests[-1].results
    assert "!No" in answer
    assert "hurry" not in answer
    assert "Yes, and hurry." in model.requests[-1].text


def test_a_trainer_whom_the_settings_drop_gets_no_more(
    gateway, api, user, model, school, monkeypatch
):
    monkeypatch.setattr(dispatch, "ACCESS_SECONDS", 0.1)
    model.play(held := hold(say("PRIVATE")))
    with gateway():
        api.write(TRAINER, "Read my notes.")
        model.wait_for_requests(1)
        school.configure(tables='[agents.assistant]\ntrainers = ["ann"]')
        wait_for_state(user, lambda state: not state.get("chats"))
        held.release()
        api.write(TRAINER, "/whoami")
        api.read(TRAINER, "guest")
    assert "PRIVATE" not in str(api.texts(TRAINER))


def test_a_throttled_chat_holds_up_no_other(gateway, api, user):
    api.throttled, api.throttle_seconds = {GUEST}, 600
    with gateway():
        api.write(GUEST, "/whoami")
        wait_for_state(user, lambda state: state.get("outbox"))
        api.write(TRAINER, "/whoami")
        api.read(TRAINER, "trainer")


def test_an_update_that_cannot_be_parsed_is_skipped(gateway, api):
    api.write(STRANGER, poll={"id": "of a newer Bot API"})
    api.write(GUEST, "/whoami")
    with gateway():
        api.read(GUEST, "guest")


def test_a_bug_behind_a_button_or_a_job_does_not_end_the_bot(gateway, api, model, monkeypatch):
    broken = mock.AsyncMock(side_effect=sqlite3.OperationalError("database is locked"))
    monkeypatch.setattr(Trainer, "press", broken)
    monkeypatch.setattr("perch_lsp.app.learning.jobs.Scheduler.run_due", broken)
    model.play(WRITE)
    with gateway():
        api.write(TRAINER, "Write it.")
        assert "failed" in api.press(TRAINER, api.read(TRAINER, "Allow this?"), "Allow")
        api.write(GUEST, "/whoami")
        api.read(GUEST, "guest")


def test_stop_ends_a_prompt_and_then_background_tasks(gateway, api, user, model):
    model.play(call("run_in_background", command="sleep 600; touch done"), WRITE)
    with gateway():
        api.write(TRAINER, "Start it.")
        api.press(TRAINER, api.read(TRAINER, "sleep 600"), "Allow")
        prompt = api.read(TRAINER, "+x = 2")
        api.write(TRAINER, "/stop now")
        api.read(TRAINER, "Stopped")
        assert api.press(TRAINER, prompt, "Allow") == "That is no longer waiting."
        api.write(TRAINER, "/stop")
        assert "Nothing is running" not in api.read(TRAINER)["text"]
        wait_for_state(user, lambda state: not state.get("working_on"))  # stopping is a turn too
        api.write(TRAINER, "/stop")
        api.read(TRAINER, "Nothing is running.")
    assert user.tree() == {}


def test_the_gateways_own_commands_are_listed_and_known(gateway, api):
    with gateway():
        for text, reply in [
            ("/help", "/learn"),
            ("/new --worktree", "Send /new alone"),
            ("/resume", "You have one chat here"),
            ("/clear", "This is a new chat."),
        ]:
            api.write(TRAINER, text)
            api.read(TRAINER, reply)
    assert "/stop: Stop" in api.texts(TRAINER)[0]


def test_a_hard_kill_keeps_the_request_and_the_unsent_diff(add, api, user, model):
    @contextlib.contextmanager
    def killed_after():
        with subprocess.Popen([user.command, "gateway", "run"], env=user.env) as process:
            try:
                yield
            finally:
                process.kill()

    add()
    lines = [f"x{n} = {n}" for n in range(30)]
    model.play(call("writeLocalFile", path="a.py", content="\n".join(lines)), say("Went on."))
    api.throttled.add(TRAINER)
    with killed_after():
        api.write(TRAINER, "Write it.")
        wait_for_state(user, lambda state: "Allow this?" in str(state.get("outbox")))
        api.write(TRAINER, "/mode")
        wait_for_state(user, lambda state: len(state["outbox"]) > 1)
    api.throttled.clear()
    with killed_after():
        assert "\n+".join(lines) in api.read(TRAINER, "Allow this?")["text"]
        api.read(TRAINER, "stopped while I worked on “Write it.”")
        api.write(TRAINER, "/continue")
        api.read(TRAINER, "Went on.")
    assert len(set(api.texts(TRAINER))) == len(api.texts(TRAINER))
    assert model.requests[-1].text.count("Write it.") == 1


def test_a_prompt_spells_out_invisible_characters():
    question = "é\u200f\u2028\U000e0041👩\u200d💻"
    prompt = QuestionPrompt(prompt_id="p", chat_id="c", question=question, options=[])
    assert prompts.describe(prompt).startswith("é<U+200F><U+2028><U+E0041>👩\u200d💻")


def test_due_jobs_run_with_nobody_there(gateway, command, user, school):
    school.write("USER.md", "- Likes tea.\n- Likes tea a lot.\n")
    assert command("learn", "auto")[0] == 0
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database, database:
        database.execute("UPDATE jobs SET next_at = 1")
    with gateway():
        assert "Likes tea a lot." in school.learner.wait_for_requests(1)[0].text


def test_the_real_command_keeps_the_pace_and_its_token(add, api, user):
    add()
    api.failures = [Refusal(500, f"No route to /bot{TOKEN}/sendMessage")]
    api.write(STRANGER, "Hello?")
    api.write(GUEST, "/whoami")
    api.write(GUEST, "/new")
    arguments = [user.command, "gateway", "run"]
    with subprocess.Popen(arguments, env=user.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            api.read(GUEST, "new chat")
        finally:
            process.terminate()
        log = process.communicate()[1]
    assert process.returncode == 0
    assert "ignores user 333" in log
    assert "/bot[token]/" in log
    assert TOKEN not in log
    files = list((user.perch_home / "gateway").rglob("*.json"))
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600, 0o600]
    assert json.loads((user.perch_home / "gateway/state/123456.json").read_text())["outbox"] == []


def test_a_refused_token_is_reported(add, user):
    add("--token", "9:wrong")
    done = user.perch("gateway", "run")
    assert done.returncode == 1
    assert "desk has stopped. Telegram refused the token." in done.stderr


def test_bots_are_checked_listed_and_removed(add, command, user, monkeypatch):
    for flags, problem in [
        (["--users", "@ann"], "numeric user ids"),
        (["--token", "nonsense"], "@BotFather"),
        (["--agent", "nobody"], "no agent 'nobody'"),
        (["--api-url", "ftp://127.0.0.1"], "https://"),
    ]:
        status, text = add(*flags)
        assert status == 2
        assert problem in text
    assert "USER.md" in add()[1]
    assert "USER.md" not in add("--users", "111")[1]
    assert "Nobody may talk" in add("--users", "none")[1]
    assert "Anyone on Telegram" in add("--users", "*", "--trainers", "*")[1]
    assert add(name="twin") == (2, "That token's bot is already added, as desk.\n")
    row = f"desk  agent assistant  users *  trainers *  folder {user.project}\n"
    assert command("gateway", "telegram", "list") == (0, row)
    assert command("gateway", "telegram", "remove", "desk") == (0, "Removed desk.\n")
    assert command("gateway", "telegram", "list") == (0, "There are no bots.\n")
    monkeypatch.setitem(sys.modules, "telegram", None)
    assert "`telegram` extra" in command("gateway", "run")[1]
