"""The real acpx client drives the installed command."""

import json
import os
import shlex
import subprocess

import pytest

from tests.support import shop
from tests.support.scripted import call, say
from tests.support.user import PERCH, REPO, program

ACPX = REPO / ".tools/acpx/node_modules/acpx/dist/cli.js"
READS = [call("readLocalFile", path=name) for name in ("cart.ts", "tax.ts")]


def acpx(user, *flags):
    """Run the request, and return the exit status and the messages of both sides."""
    if not ACPX.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs acpx: run scripts/test")
    agent = ["--format", "json", "--agent", shlex.join([PERCH, "acp"])]
    done = subprocess.run(
        [program("node"), ACPX, *flags, *agent, "exec", shop.REQUEST],
        cwd=user.project,
        env=user.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        timeout=100,
    )
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def test_acpx_runs_the_main_job(user, model):
    shop.write_shop(user)
    user.commit()
    model.play(READS, *shop.SCRIPT, say("Each country has its tax."))
    status, messages = acpx(user, "--approve-all")
    assert (status, shop.texts(user)) == (0, shop.AFTER)
    asked = [m["params"]["toolCall"] for m in messages if "toolCall" in m.get("params", {})]
    assert [one["kind"] for one in asked] == ["edit", "edit", "execute"]
    diffs = [one["content"][0]["path"] for one in asked[:2]]
    assert diffs == [str(user.project / name) for name in ("cart.ts", "tax.ts")]
    assert messages[-1]["result"] == {"stopReason": "end_turn"}
