"""The sandbox, in real bubblewrap."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio
import pytest
from attrs import evolve

from perch_lsp.execution.sandbox import (
    Confinement,
    SandboxError,
    Sandboxes,
    layout,
    may_have_blocked,
)
from perch_lsp.home import Home
from perch_lsp.permissions.protected import imported_or_linked
from perch_lsp.workspace.roots import Root, Roots
from tests.support.harness import bash
from tests.support.user import REPO, program

pytestmark = pytest.mark.anyio

COMMIT = "git add -A; git -c user.name=t -c user.email=t@t commit -qm m"
HOLDER = """
import anyio, os, pathlib
from perch_lsp.home import Home
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.execution.sandbox import Confinement, Sandboxes
async def main():
    home = Home.find()
    confinement = Confinement(Roots([Root(pathlib.Path.cwd())]), home.state / "other", True)
    async with Sandboxes(home, os.environ).confine(["true"], confinement, {}):
        print("holding", flush=True)
        input()
anyio.run(main)
"""


class Box:
    def __init__(self, user):
        self.user = user
        self.sandboxes = Sandboxes(Home(user.perch_home, user.perch_home), user.env)
        self.scratch = user.perch_home / "scratch/chat"
        self.confinement = Confinement(Roots([Root(user.project)]), self.scratch, True)

    def confine(self, script, **changes):
        confinement = evolve(self.confinement, **changes)
        return self.sandboxes.confine(["bash", "-ec", script], confinement, self.user.env)

    async def spawn(self, argv, environment):
        ended = await anyio.run_process(
            argv,
            cwd=self.user.project,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            check=False,
        )
        return ended.stdout.decode(), ended.returncode

    async def works(self, script, **changes):
        async with self.confine(script, **changes) as command:
            output, code = await self.spawn(*command)
        assert code == 0, output
        return output

    async def fails(self, script, **changes):
        async with self.confine(f"echo started; {script}", **changes) as command:
            output, code = await self.spawn(*command)
        assert output.startswith("started"), output
        assert code != 0, output
        return output

    async def outside(self, script):
        output, code = await self.spawn(["bash", "-ec", script], self.user.env)
        assert code == 0, output
        return output

    async def refuses(self, script, **changes):
        """Check that the script fails in the sandbox, and succeeds outside it."""
        output = await self.fails(script, **changes)
        await self.outside(script)
        return output


@pytest.fixture
def box(user):
    user.env["PATH"] += os.pathsep + str(Path(program("bwrap")).parent)
    return Box(user)


def put(path, text="made-up"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def connect(family, address):
    code = f"import socket; socket.socket(socket.{family}).connect({address!r})"
    return f'{sys.executable} -c "{code}"'


async def test_what_rules_import_or_link_to_is_read_only_too(box, user):
    user.write("AGENTS.md", "@docs/style.md and @README.md")
    user.write("sub/CLAUDE.md", "@local.md")
    user.write("docs/style.md", "@deeper.txt")
    guarded = ["docs/deeper.txt", "sub/local.md", "shared/SKILL.md"]
    for name in [*guarded, "README.md"]:
        user.write(name, "Text.")
    (user.project / ".claude/skills").mkdir(parents=True)
    (user.project / ".claude/skills/one").symlink_to("../../shared")
    attempts = [f"echo >>{name}" for name in [*guarded, "docs/style.md"]] + ["mv docs other"]
    await box.refuses(" || ".join(attempts), also_protect=imported_or_linked)
    await box.works("echo >>README.md; echo >docs/new.md", also_protect=imported_or_linked)


async def test_an_unasked_script_cannot_change_an_import_and_is_caught_making_one(perch, user):
    user.write("AGENTS.md", "@style.md and @missing.md")
    user.write("style.md", "Tabs.")
    user.write("build.sh", "echo x >style.md; echo x >missing.md")
    await perch.new(permissions="auto-review")
    await perch.turn(bash("sh build.sh"))
    assert user.read("style.md") == b"Tabs."
    assert perch.texts("notice")[-1].startswith(
        "missing.md changed while a command ran without asking."
    )


async def test_a_sibling_folder_cannot_be_written(box, user):
    (user.folder / "sibling").mkdir()
    await box.works("echo 1 >a; ln -s ../sibling link")
    assert user.read("a") == b"1\n"
    assert may_have_blocked(await box.refuses("echo 1 >../sibling/m"), 1)
    await box.refuses("echo 1 >link/n")
    await box.refuses("echo 1 >~/m")


@pytest.mark.parametrize("name", [".ssh/key", ".config/gh/hosts.yml", ".netrc", "perch/keys/a"])
async def test_credentials_cannot_be_read(box, user, name):
    path = put(user.home / name)
    (user.project / "AGENTS.md").symlink_to(path)
    await box.refuses(f"cat {path}", secrets=True, network=True)
    await box.refuses("cat AGENTS.md")


async def test_a_loopback_listener_needs_the_network(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = connect("AF_INET", listener.getsockname())
        assert may_have_blocked(await box.refuses(script), 1)
        await box.works(script, network=True)


async def test_the_users_unix_sockets_cannot_be_reached(box, user):
    for address in (str(user.home / "s"), str(user.project / "s"), f"\0perch-{os.getpid()}"):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen()
            await box.refuses(connect("AF_UNIX", address))
    await box.works(f"{sys.executable} -c 'import multiprocessing as m; m.Manager().list()'")


async def test_which_roots_can_be_written(box, user):
    inner, other = user.project / "a/inner", user.folder / "other"
    output = put(user.perch_home / "output/chat/1").parent
    put(inner / "f"), put(other / "f")
    roots = Roots([Root(user.project), Root(other), Root(inner, True), Root(output, True)])
    await box.works(f"touch m {other}/m; cat {output}/1", roots=roots)
    for script in (f"touch {inner}/m", f"touch {output}/m", "mv a b", f"touch {output}/../m"):
        await box.fails(script, roots=roots)
    await box.fails("touch n", write_workspace=False)
    await box.works(f"touch {other}/n /tmp/n", write_workspace=False, also_write=[other])


@pytest.mark.parametrize(
    "script",
    [
        "touch .git/hooks/pre-commit",
        "rm -rf .git/objects",
        "mv .git gone",
        "touch deep/nested/.git/m",
        "mv deep gone",
        "mv deep/nested deep/gone",
        "echo 1 >linked/.git",
        "touch store/m",
        "ln .git/config m",
        "echo 1 >.perch/config.toml",
        "rm .perchignore",
        "echo 1 >m; mv m .mcp.json",
        "touch .vscode/tasks.json",
        "echo 1 >>docs/AGENTS.md",
    ],
)
async def test_what_governs_cannot_be_changed(box, user, script):
    await box.outside("git init -q; git init -q deep/nested")
    await box.outside("git init -q --separate-git-dir store linked")
    for name in (".perch/config.toml", ".perchignore", ".mcp.json", ".vscode/a", "docs/AGENTS.md"):
        user.write(name, "")
    await box.refuses(script)


async def test_files_can_be_renamed_into_a_folder_that_holds_a_rule_file(box, user):
    user.write("docs/AGENTS.md", "")
    await box.works(f"touch a; {sys.executable} -c \"import os; os.rename('a', 'docs/a')\"")


@pytest.mark.parametrize("script", ["git init", "mkdir -p .perch/a", "rmdir .perch", "mv .git a"])
async def test_what_governs_cannot_be_created_and_no_litter_is_left(box, user, script):
    await box.fails(script)
    assert os.listdir(user.project) == []


async def test_one_command_ending_does_not_unprotect_another(box, user):
    first = box.confine("true")
    await first.__aenter__()
    async with box.confine("echo ready; read; mkdir -p .git/hooks") as (argv, environment):
        process = await anyio.open_process(argv, env=environment)
        await process.stdout.receive()
        await first.__aexit__(None, None, None)
        await process.stdin.send(b"\n")
        assert await process.wait() == 1
        await process.aclose()
    assert os.listdir(user.project) == []


async def test_the_next_command_clears_up_after_a_killed_perch(box, user):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER],
        cwd=user.project,
        env=user.env | {"PYTHONPATH": str(REPO)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        assert holder.stdout.readline() == b"holding\n"
        await box.works("true")
        assert (user.project / ".git").is_dir()
        user.write(".perch/config.toml", "")  # no longer empty, so it must stay
        holder.kill()
    await box.works("true", write_workspace=False)
    assert os.listdir(user.project) == [".perch"]


async def test_cancelling_clears_up_and_the_users_empty_folder_stays(box, user):
    (user.project / ".vscode").mkdir()
    with anyio.CancelScope() as scope:
        async with box.confine("true"):
            scope.cancel()
            await anyio.sleep_forever()
    assert os.listdir(user.project) == [".vscode"]


async def test_secret_and_ignored_files_are_hidden(box, user):
    hidden = [".env", "a/b/id_rsa", "private/x", "a/notes.txt", "denied/x"]
    for name in [*hidden, ".env.example"]:
        user.write(name, "made-up")
    (user.project / "link.env").symlink_to(put(user.folder / "shared/settings"))
    user.write(".perchignore", "private/\n/a/notes.txt\n")
    box.confinement = evolve(box.confinement, also_hide=lambda path: path.name == "denied")
    for name in [*hidden, "link.env"]:
        await box.refuses(f"cat {name}")
    for script in ("echo 1 >.env", "touch private/y", "mv a node_modules"):
        await box.fails(script)
    await box.works("cat .env.example")
    await box.works("cat .env a/b/id_rsa", secrets=True)
    await box.fails("cat private/x", secrets=True)


async def test_later_changes_are_seen_without_listing_every_folder(box, user, monkeypatch):
    for name in ("a/b/f", "c/f", "c/cert.pem", ".perchignore"):
        user.write(name, "")
    scandir, listed = os.scandir, []
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    with anyio.fail_after(30):
        while not listed or str(user.project / "c") in listed:  # until their times have settled
            listed.clear()
            await box.works("cat a/b/f c/*")
    user.write("a/b/.env", "")
    user.write("c/cert.pem", "PRIVATE KEY")
    await box.fails("cat a/b/.env")
    await box.fails("cat c/cert.pem")
    assert str(user.project / "c") not in listed
    user.write(".perchignore", "f\n")
    await box.fails("cat c/f")


async def test_too_many_hidden_files_are_refused(box, user, monkeypatch):
    monkeypatch.setattr(layout, "MAX_RULES", 30)
    user.write(".perchignore", "*.csv\n")
    for number in range(40):
        user.write(f"data/{number}.csv", "")
    assert await box.works("ls data") == ""  # one rule hides a folder with only hidden files
    user.write("data/README", "")
    with pytest.raises(SandboxError, match="whole folders"):
        await box.works("true")
    assert not (user.project / ".git").exists()


async def test_secret_variables_are_dropped(box, user):
    user.env |= {"LAB_TOKEN": "made-up", "COLOUR": "blue"}
    assert "made-up" not in await box.works("env; cat /proc/*/environ || true")
    assert await box.works("echo $LAB_TOKEN $COLOUR", secrets=True) == "made-up blue\n"


async def test_scratch_is_private_and_lasts(box, user):
    with tempfile.NamedTemporaryFile(dir="/tmp") as systems:
        await box.refuses(f"cat {systems.name}")
    await box.works("echo 1 >$TMPDIR/a; echo 2 >$XDG_CACHE_HOME/a")
    assert await box.works("cat /tmp/a $XDG_CACHE_HOME/a") == "1\n2\n"
    await box.fails(f"cat {box.scratch}/tmp/a", scratch=user.perch_home / "scratch/other")
    await box.fails(f"mv {box.scratch}/tmp {box.scratch}/gone")
    assert box.scratch.stat().st_mode & 0o777 == 0o700


async def test_a_link_cannot_redirect_what_is_writable(box, user):
    await box.works(f"ln -s {user.home} {box.scratch}/out")
    with pytest.raises(SandboxError, match="is a link"):
        await box.works("true", also_write=[box.scratch / "out"])


async def test_programs_elsewhere_in_tmp_work(box, user):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        await box.works(f"ln -s {user.home} {folder}")  # in the way of the next mount
        await box.outside(f"{sys.executable} -m venv --without-pip {folder}/venv")
        user.env["PATH"] = f"{folder}/venv/bin:{user.env['PATH']}"
        assert await box.works("python -c 'import sys; print(sys.prefix)'") == f"{folder}/venv\n"


async def test_git_shows_hidden_tracked_files_as_unchanged(box, user):
    for name in (".env", "private/x", "a"):
        user.write(name, "made-up\n" if name != "a" else "1\n")
    user.write(".perchignore", "private\n")
    await box.outside(f"git init -q; {COMMIT}; git worktree add -q ../linked")
    index = user.read(".git/index")
    assert await box.works("echo 2 >a; git status --short") == " M a\n"
    diff = await box.works("git diff; git diff HEAD; git log --oneline")
    assert "+2" in diff
    assert "made-up" not in diff
    assert user.read(".git/index") == index
    await box.outside("git add a")
    assert await box.works("git status --short") == "M  a\n"
    assert await box.works("git status --short", roots=Roots([Root(user.folder / "linked")])) == ""


async def test_a_folder_inside_a_repository_still_finds_it(box, user):
    user.write("pkg/a", "")
    await box.outside(f"git init -q; {COMMIT}")
    roots = Roots([Root(user.project / "pkg")])
    assert await box.works("echo 1 >a; git status --short", roots=roots) == " M a\n"


@pytest.mark.parametrize(
    ("tool", "command", "name", "content"),
    [
        ("bash", f"{sys.executable} -m pytest", "test_a.py", "def test(tmp_path): pass"),
        ("npm", "npm test", "package.json", '{"scripts": {"test": "node -e 0"}}'),
        ("make", "make", "Makefile", "-include .env\nout:\n\tcp Makefile $$(mktemp); touch out"),
    ],
)
async def test_ordinary_runners_work(box, user, tool, command, name, content):
    user.env["PATH"] += os.pathsep + str(Path(program(tool)).parent)
    user.write(name, content)
    user.write(".env", "A=1")
    put(user.home / ".npmrc", "")
    await box.works(command)


async def test_problems_come_with_a_remedy(box, user):
    assert await box.sandboxes.problem() is None
    home, environ = Home(user.perch_home, user.perch_home), {"PATH": str(user.folder)}
    assert "install the bubblewrap" in await Sandboxes(home, environ).problem()
    assert "WSL" in await Sandboxes(home, environ, "win32").problem()
    put(user.folder / "bwrap", "#!/bin/sh\necho 'bwrap: no uid map' >&2; exit 1").chmod(0o755)
    box.sandboxes = Sandboxes(home, environ)
    with pytest.raises(SandboxError, match=r"no uid map.*user namespaces"):
        await box.works("true")


@pytest.mark.parametrize(
    ("output", "exit_code", "expected"),
    [
        ("fatal: Unable to create '.git/index.lock': Read-only file system", 128, True),
        ("npm error code ENOTCACHED", 1, True),
        ("Temporary failure in name resolution", None, True),
        ("warning: Read-only file system", 0, False),
        ("bash: ./run.sh: Permission denied", 126, False),
        ("AssertionError: assert 1 == 2", 1, False),
        ("FileNotFoundError: [Errno 2]", 1, False),
    ],
)
def test_may_have_blocked(output, exit_code, expected):
    assert may_have_blocked(output, exit_code) is expected
