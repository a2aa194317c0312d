"""Where bubblewrap doesn't work as it is."""

import os
import subprocess
from pathlib import Path

import pytest

from perch_lsp.execution.sandbox import remedies
from tests.support.harness import bash
from tests.support.user import PERCH, program


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        (
            "proc/sys/kernel/apparmor_restrict_unprivileged_userns",
            "1\n",
            'perch-bwrap "/opt/bwrap" flags=(unconfined) { userns, }\' | sudo tee /etc/apparmor.d/',
        ),
        ("proc/sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces=10000 | sudo tee"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"),
        (".dockerenv", "", "--security-opt seccomp=unconfined"),
    ],
)
def test_the_remedy_fits_the_cause(tmp_path, name, text, remedy):
    assert remedy not in remedies.not_working(Path("/opt/bwrap"), "no uid map", tmp_path)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    assert remedy in remedies.not_working(Path("/opt/bwrap"), "no uid map", tmp_path)


@pytest.mark.parametrize(
    ("release", "command"),
    [('ID=linuxmint\nID_LIKE="ubuntu debian"', "apt install"), ("ID=fedora", "dnf install")],
)
def test_the_install_command_fits_the_system(tmp_path, release, command):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text(release)
    assert f"`sudo {command} bubblewrap`" in remedies.not_installed(tmp_path)


@pytest.mark.slow
def test_it_works_in_a_container_that_masks_proc(user, model):
    bwrap = program("bwrap")
    container = [bwrap, "--unshare-user", "--uid", "1000", "--dev-bind", "/", "/"]
    container += ["--ro-bind", os.devnull, "/proc/version"]
    usual = [bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    assert b"proc" in subprocess.run([*container, *usual], capture_output=True).stderr
    user.env["LAB_TOKEN"] = "made-up"
    user.write("try.sh", "touch inside; touch ~/outside; grep -l made-up /proc/[0-9]*/environ")
    model.play(bash("sh try.sh 2>/dev/null"))
    run = [PERCH, "run", "--permissions", "auto-review", "Go."]
    subprocess.run([*container, *run], cwd=user.project, env=user.env, check=True, timeout=60)
    assert ((user.project / "inside").exists(), (user.home / "outside").exists()) == (True, False)
    assert model.requests[-1].results[0].startswith("(no output)")
