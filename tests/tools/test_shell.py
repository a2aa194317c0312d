import os
import re
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest

from tests.support.harness import Harness
from tests.support.processes import Pids, assert_gone
from tests.support.scripted import call

pytestmark = pytest.mark.anyio


async def test_output_and_exit_code(perch, user):
    told = await perch.tool("bash", command="pwd; echo oops >&2; exit 3")
    assert told.endswith(f"{user.project}\noops\n[Exit code 3.]")
    assert perch.items("toolCall")[0]["status"] == "failed"


async def test_a_background_job_does_not_hold_the_command_up_and_is_stopped(perch, user):
    told = await perch.tool("bash", command="sleep 600 & echo $! > pid; echo hi")
    assert told == "hi\n[Exit code 0. What it left in the background was stopped.]"
    pid = int(user.read("pid"))
    assert_gone([process for process in psutil.process_iter() if process.pid == pid])


async def test_what_would_wait_for_a_person_ends_by_itself(user, model):
    user.env |= {"EDITOR": "sleep 600 #", "GIT_EDITOR": "sleep 600 #", "PAGER": "sleep 600"}
    (user.home / ".gitconfig").write_text(
        "[user]\nname=T\nemail=t@example.com\n[core]\npager=sleep 600\neditor=sleep 600\n"
    )
    user.write("f", "")
    async with Harness(user, model).running() as perch:
        assert await perch.tool("bash", command="cat") == "(no output)\n[Exit code 0.]"
        told = await perch.tool("bash", command="git init -q && git add f && git commit")
        assert "empty commit message" in told
        assert "first" in await perch.tool("bash", command="git commit -qm first && git -p log")
        assert "Exit code 1" in await perch.tool("bash", command="read -r line </dev/tty")


async def test_a_timeout_stops_it_and_keeps_its_output(perch):
    told = await perch.tool("bash", command="trap '' TERM; echo begun; sleep 600", timeout_s=2)
    assert told.endswith("begun\n[Stopped after 2 s; raise timeout_s if it needs longer.]")


async def test_long_output_is_bounded_and_the_rest_can_be_read(perch):
    told = await perch.tool("bash", command="seq 100000")
    assert len(told) < 25_000
    assert told.startswith("1\n2\n")
    assert told.endswith("100000\n[Exit code 0.]")
    file = re.search(r"The whole output is in (\S+):", told)[1]
    assert ":50000:50000" in await perch.tool("grep", pattern="^50000$", path=file)
    assert "70000\t70000" in await perch.tool("readLocalFile", path=file, offset=70000, limit=1)


async def test_escape_codes_and_progress_bars_are_cleaned(perch):
    told = await perch.tool("bash", command=r"printf '\e[31mred\e[0m\r\n1%%\r99%%\n\xff\e]0;t\a'")
    assert told == "red\n99%\n\ufffd\n[Exit code 0.]"


async def test_commands_get_the_projects_virtualenv_and_no_keys(user, model):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", user.project / ".venv"], check=True
    )
    own = str(Path(sys.executable).parent)
    user.configure(model.config() + 'api_key_env = "LAB_KEY"\n')
    user.env |= {"LAB_KEY": "sk-one", "ANTHROPIC_API_KEY": "sk-two", "MINE": "kept"}
    user.env |= {"PATH": f"{own}:/opt/mine:{os.defpath}", "VIRTUAL_ENV": sys.prefix}
    async with Harness(user, model).running() as perch:
        told = await perch.tool("bash", command="command -v python; env")
    assert told.startswith(f"{user.project}/.venv/bin/python\n")
    assert f"PATH={user.project}/.venv/bin:/opt/mine:{os.defpath}\n" in told
    assert "MINE=kept" in told
    assert "sk-" not in told
    assert sys.prefix not in told


async def test_cancel_stops_even_what_left_the_session(perch, user, model):
    pids = Pids(user.folder)
    command = f"echo begun; setsid sleep 600 & a=$!; sleep 600 & echo $$ $a $! > {pids.path}; wait"
    await perch.new(permissions="take-the-wheel")
    model.play(call("bash", command=command))
    await perch.start()
    started = await anyio.to_thread.run_sync(pids.read)
    await perch.until(lambda: perch.texts("toolCall") == ["begun\n"])  # shown while it runs
    await perch.session.cancel(perch.chat.id)
    assert_gone(started)
    assert perch.items("turn")[0]["checks"] == [{"command": command}]
    await perch.turn()
    assert "The user stopped this call" in perch.told[0]
    assert "begun" in perch.told[0]
