"""The macOS profile, as text. Nothing here shows that `sandbox-exec` accepts or enforces it."""

import os
import re

import pytest

from perch_lsp.execution.sandbox import Confinement, Sandboxes, seatbelt
from perch_lsp.home import Home
from perch_lsp.workspace.roots import Root, Roots
from tests.support.user import program

pytestmark = pytest.mark.anyio

READING = "file-read-data file-read-xattr"
WRITING = "file-write* file-link"


@pytest.fixture
def profile(user, monkeypatch):
    monkeypatch.setattr(seatbelt, "PROGRAM", program("true"))
    sandboxes = Sandboxes(Home(user.perch_home, user.perch_home), user.env, "darwin")

    async def lines(root=user.project, write_workspace=True, **options):
        scratch = user.perch_home / "scratch"
        confinement = Confinement(Roots([Root(root)]), scratch, write_workspace, **options)
        async with sandboxes.confine(["make"], confinement, user.env) as (argv, environment):
            assert argv[:2] + argv[3:] == [seatbelt.PROGRAM, "-p", "--", "make"]
            assert os.path.realpath(environment["TMPDIR"]) == str(scratch / "tmp")
            assert len(environment["TMPDIR"]) < 30  # a socket's path can have only 104 bytes
            assert not (root / ".git").exists()  # a profile needs no placeholder
        assert argv[2].count("(") == argv[2].count(")")
        return argv[2].splitlines()

    return lines


def rule(verdict, operations, path):
    return f'({verdict} {operations} (subpath "{path}"))'


async def test_only_the_workspace_and_scratch_are_writable(profile, user):
    lines = await profile()
    assert lines[:2] == ["(version 1)", "(deny default)"]
    scratch = user.perch_home / "scratch"
    assert {line for line in lines if line.startswith(f"(allow {WRITING}")} == {
        rule("allow", WRITING, path)
        for path in (user.project, scratch, scratch / "tmp", scratch / "cache")
    }
    assert rule("allow", WRITING, user.project) not in await profile(write_workspace=False)


async def test_inner_rules_come_after_outer_ones(profile, user):
    secret = user.write("a/.env", "")
    lines = await profile()
    for outer, inner in [
        (rule("allow", READING, user.project), rule("deny", READING, secret)),
        ("(allow file-read*)", rule("deny", READING, user.home)),
        (
            rule("deny", READING, user.home),
            rule("allow", READING, user.perch_home / "scratch"),
        ),
    ]:
        assert lines.index(outer) < lines.index(inner)
    assert f'(deny file-write-unlink (literal "{secret.parent}"))' in lines
    assert rule("deny", READING, secret) not in await profile(secrets=True)


async def test_protected_names_are_denied_whether_or_not_they_exist(profile, user):
    root = user.folder / 'c++ "a\\b"'
    root.mkdir()
    lines = await profile(root)
    both = r'file-link \(require-all \(regex "(.*)"\) \(require-not \(regex "(.*)"\)\)\)\)'
    ((quoted, excepted),) = re.findall(both, "\n".join(lines))
    installed = re.compile(re.sub(r"\\(.)", r"\1", excepted))
    assert installed.search(f"{root}/a/node_modules/b/.vscode/settings.json")
    assert not installed.search(f"{root}/a/.vscode/settings.json")
    assert not re.search(r'(?<!\\)"', quoted)
    pattern = re.compile(re.sub(r"\\(.)", r"\1", quoted))
    for name in (".git", "a/.GIT/config", ".perch/x", "a/b/AGENTS.md", ".mcp.json"):
        assert pattern.search(f"{root}/{name}")
    for name in (".gitignore", "a.git", ".github/x", "xgit"):
        assert not pattern.search(f"{root}/{name}")


async def test_the_home_folder_is_hidden_but_for_toolchains(profile, user):
    (user.home / ".rustup").mkdir()
    lines = await profile()
    hidden, shown = rule("deny", READING, user.home), rule("allow", READING, user.home / ".rustup")
    assert lines.index(hidden) < lines.index(shown)


async def test_terminals_certificates_and_the_systems_temporary_folder(profile, user, monkeypatch):
    monkeypatch.setattr(seatbelt, "_system_temporary", lambda: [user.folder / "T"])
    text = "\n".join(await profile(terminal=True))
    assert rule("allow", "file-write*", user.folder / "T") in text
    assert all(word in text for word in ("pseudo-tty", "^/dev/ttys", '"/dev/tty"', "trustd"))
    assert "SecurityServer" not in text
    assert "SecurityServer" in "\n".join(await profile(network=True))


async def test_the_network_is_opened_only_on_request(profile):
    assert not any(" ip " in line for line in await profile())
    assert any('(remote ip "*:*")' in line for line in await profile(network=True))
