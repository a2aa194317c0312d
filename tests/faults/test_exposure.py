"""What must not get out: keys, the user's chats, and escape codes."""

import json
import re
import stat

import pytest

from tests.support.harness import bash
from tests.support.processes import started_by
from tests.support.scripted import ScriptedModel, call, error, say, think
from tests.support.user import program

KEY = "lab-4f1c9e7a2b"
HOSTILE = "\x1b]0;title\x07\x9b2J\u202e"
WHEEL = ["--permissions", "take-the-wheel"]


@pytest.fixture
def keyed(user):
    """A provider whose key is in a variable with a name that gives nothing away."""
    with ScriptedModel(key=KEY) as model:
        user.configure(model.config() + 'api_key_env = "LAB"\n')
        user.env["LAB"] = KEY
        yield model


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_key_reaches_no_program_that_perch_starts_and_nothing_that_it_writes(user, keyed):
    spies, seen = user.folder / "bin", user.folder / "seen"
    spies.mkdir()
    seen.mkdir()
    for name in ("git", "rg", "bash"):
        (spies / name).write_text(f'#!/bin/sh\nenv >> {seen}/{name}\nexec {program(name)} "$@"\n')
        (spies / name).chmod(0o755)
    user.env["PATH"] = f"{spies}:{user.env['PATH']}"
    keyed.play([bash("env > f; env"), call("grep", pattern="x")], error(400, f"Bad key {KEY}."))
    done = user.perch("run", *WHEEL, "Go.")
    assert "Bad key" in done.stderr
    assert sorted(path.name for path in seen.iterdir()) == ["bash", "git", "rg"]
    assert KEY not in done.stdout + done.stderr + keyed.requests[-1].text
    assert [path for path in files_under(user.folder) if KEY.encode() in path.read_bytes()] == []


def test_the_janitor_gets_no_key(user, keyed):
    janitors = []

    def look(_):
        found = (one for one in started_by(user) if "janitor.py" in " ".join(one.cmdline()))
        janitors.extend(one.environ() for one in found)
        return say("Done.")

    keyed.play(bash("true"), look)
    user.perch("run", *WHEEL, "Go.")
    assert [KEY in environment.values() for environment in janitors] == [False]


def test_no_state_is_open_to_other_users_even_in_a_home_that_is(connect, user, model):
    user.perch_home.chmod(0o755)
    lesson = call("save_memory", file="USER.md", text="Likes tabs.", quote="I like tabs")
    code = call("run_sandbox_code", language="python", code="print(1)")
    model.play([code, bash("touch f; seq 20000")], say("Done."), lesson)
    user.perch("chat", *WHEEL, stdin="I like tabs.\n/learn\n")
    user.perch("login", "lab", stdin=KEY)
    plain = connect().initialize(plain=True)
    plain.request("workspace/executeCommand", command="perch.send", arguments=["Hello."])
    model.wait_for_requests(5)
    plain.request("shutdown")

    def is_private(path):
        way = [path, *path.parents][: len(path.relative_to(user.perch_home).parts)]
        return any(not stat.S_IMODE(step.stat().st_mode) & 0o077 for step in way)

    files = files_under(user.perch_home)
    tops = {path.relative_to(user.perch_home).parts[0] for path in files}
    assert tops >= {"perch.db", "agents", "checkpoints", "documents", "output"}
    assert any(KEY.encode() in path.read_bytes() for path in files)
    assert [path.name for path in files if not is_private(path)] == ["config.toml"]


def test_no_command_prints_an_escape_code_that_came_from_a_file_or_a_model(user, model):
    quoted = json.dumps(HOSTILE)
    user.write(f"f{HOSTILE}", f"a{HOSTILE}\n")
    user.write(".perch/config.toml", f"{quoted} = 1\n")
    user.write(".perch/PERCH.md", f"{HOSTILE} @{HOSTILE}.md")
    user.write(".perch/skills/s/SKILL.md", f"---\nname: s\ndescription: {quoted}\n---\nBody.")
    user.write(".mcp.json", json.dumps({"mcpServers": {"a": {"command": HOSTILE}}}))
    edit = call("editLocalFile", path=f"f{HOSTILE}", old_text="a", new_text="b")
    calls = [call(HOSTILE), call("glob", pattern="*"), edit, bash(f"touch '{HOSTILE}'; ls")]
    model.play([think(HOSTILE), say(HOSTILE), *calls], error(400, HOSTILE))
    runs = [user.perch("chat", *WHEEL, stdin=f"Go{HOSTILE}\n/rules\n/skills\n/mcp\n/changes\n")]
    (trace, *_) = [
        one for one in json.loads(user.perch("traces", "--json").stdout) if "Go" in one["title"]
    ]
    commands = [["chats"], ["skills"], ["traces", trace["id"]], ["trust"], ["explain", HOSTILE]]
    runs += [user.perch(*command) for command in commands]
    for done in runs:
        assert "0;title" in done.stdout + done.stderr, done.args
        assert not re.search("[\x1b\x07\x9b\u202e]", done.stdout + done.stderr), done.args
