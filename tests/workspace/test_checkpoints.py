"""Checkpoints, against real git."""

import os
import random
import shutil
import subprocess
import sys
import time

import anyio
import pytest

from perch_lsp.home import Home
from perch_lsp.workspace.disk import MAX_FILE_BYTES
from perch_lsp.workspace.git.checkpoints import CheckpointError, Checkpoints, snapshot
from perch_lsp.workspace.git.checkpoints import checkpoints as checkpoints_module
from tests.support.user import REPO, program

pytestmark = pytest.mark.anyio

COMMIT = "git -c user.name=t -c user.email=t@t commit -qm m"
TOO_LARGE = f"truncate -s {MAX_FILE_BYTES + 1}"
TAKER = """
import anyio, pathlib, sys
from perch_lsp.home import Home
from perch_lsp.workspace.git.checkpoints import Checkpoints
for number in range(5):
    pathlib.Path(f"{sys.argv[1]}-{number}").write_text("x")
    print(anyio.run(Checkpoints(Home.find()).take, pathlib.Path.cwd()), flush=True)
"""


async def read(checkpoints, root, version):
    return (await checkpoints.read_all(root, [version]))[0]


@pytest.fixture
def checkpoints(user):
    program("git")
    return Checkpoints(Home(user.perch_home, user.perch_home))


def sh(user, script):
    subprocess.run(["bash", "-ec", script], cwd=user.project, env=user.env, check=True)


async def changed_by(checkpoints, user, script, root=None):
    """Run the script, and return each changed file's name with its bytes before and after."""
    root = root or user.project
    before = await checkpoints.take(root)
    sh(user, script)
    after = await checkpoints.take(root)
    return {
        delta.path.relative_to(root).as_posix(): tuple(
            [side and await read(checkpoints, root, side) for side in (delta.before, delta.after)]
        )
        for delta in (await checkpoints.changes(root, before, after)).files
    }


def store_of(user):
    (store,) = user.perch_home.glob("checkpoints/*.git")
    return store


def take_in_a_process(user, name):
    return subprocess.Popen(
        [sys.executable, "-c", TAKER, name],
        cwd=user.project,
        env=user.env | {"PYTHONPATH": str(REPO)},
        stdout=subprocess.PIPE,
        text=True,
    )


NEW, GONE, EDITED = (None, b"2"), (b"1", None), (b"1", b"2")
CASES = {
    "nothing": ("one a", "touch a", {}),
    "no git": ("one a b", "two a c; rm b", {"a": EDITED, "b": GONE, "c": NEW}),
    "file to folder": ("one a", "rm a; two a/b", {"a": GONE, "a/b": NEW}),
    "folder to file": ("one a/b", "rm -r a; two a", {"a/b": GONE, "a": NEW}),
    "folder to link": (
        "one a/b c/b",
        "rm -r a; ln -s c a",
        {"a/b": GONE, "a": (None, b"c")},
    ),
    "file to pipe": ("one a", "rm a; mkfifo a", {}),
    "ignored": (
        "echo '*.db' >.gitignore; one a.db",
        "two a.db b.db",
        {"a.db": EDITED, "b.db": NEW},
    ),
    "ignored folder": (
        "echo d >.gitignore; one d/a d/e/b",
        "two d/a d/f/c; rm -r d/e",
        {"d/a": EDITED, "d/e/b": GONE, "d/f/c": NEW},
    ),
    "ignored and empty": ("echo d >.gitignore; mkdir d", "two d/a", {"d/a": NEW}),
    "ignored and not worth covering": (
        "echo '*' >.gitignore; one .env a.pyc dist/a v/pyvenv.cfg v/a d/node_modules/a d/id_rsa;"
        "head -c 6000000 /dev/zero >big; mkdir many; touch many/{0..1000}; git init -q n; one n/a",
        "two .env a.pyc dist/a v/a d/node_modules/a d/id_rsa many/1 n/a; echo >>big",
        {},
    ),
    "ignored and hidden": ("echo a >.gitignore; echo a >.perchignore; one a", "two a", {}),
    "excluded": ("git init -q; echo dist >.git/info/exclude", "two dist/a b", {"b": NEW}),
    "becomes excluded": ("git init -q; one out/a", "echo out >.git/info/exclude; two out/a", {}),
    "becomes ignored": ("one d/a", "printf d >.gitignore", {".gitignore": (None, b"d")}),
    "ignores itself": ("one out/a", "echo '*' >out/.gitignore; two out/a", {}),
    "no longer ignored": (
        "printf d >.gitignore; one d/e/a",
        "rm .gitignore",
        {".gitignore": (b"d", None)},
    ),
    "becomes large": ("one a", f"{TOO_LARGE} a", {}),
    "no longer large": (f"{TOO_LARGE} a", "two a", {}),
    "tracked but ignored": (
        "git init -q; echo out >.gitignore; one out/a out/b out/c; git add -f out/a out/b",
        "two out/a out/c; rm out/b",
        {"out/a": EDITED, "out/b": GONE},
    ),
    "becomes tracked": ("git init -q; echo a >.gitignore; one a", "git add -f a", {}),
    "stays tracked": (
        "git init -q; one a; git add a",
        "printf a >.gitignore; two a",
        {".gitignore": (None, b"a"), "a": EDITED},
    ),
    "nested": (
        f"one n/a; cd n; git init -q; git add a; {COMMIT}",
        "two n/a n/b",
        {"n/a": EDITED, "n/b": NEW},
    ),
    "nested twice, no commit": (
        "git init -q n; git init -q n/m; one n/m/a",
        "two n/m/a",
        {"n/m/a": EDITED},
    ),
    "nested, new": ("one n", "rm n; git init -q n; two n/a", {"n": GONE, "n/a": NEW}),
    "nested, removed": ("git init -q n; one n/a", "rm -rf n; two n", {"n/a": GONE, "n": NEW}),
    "nested, tracked but ignored": (
        "echo '*.log' >.gitignore; git init -q n; one n/a.log; git -C n add a.log",
        "two n/a.log",
        {"n/a.log": EDITED},
    ),
    "submodule in an ignored folder": (
        f"git init -q; one v/n/a; (cd v/n; git init -q; git add a; {COMMIT}); git add v/n;"
        "echo v >.gitignore",
        "two v/n/a",
        {"v/n/a": EDITED},
    ),
    "damaged repository": (
        "git init -q; echo junk >.git/index; echo b >.gitignore; one a b",
        "two a",
        {"a": EDITED},
    ),
}
WRITERS = """
put() { for f in "${@:2}"; do mkdir -p "$(dirname "$f")"; printf "$1" >"$f"; done; }
one() { put 1 "$@"; }; two() { put 2 "$@"; }
"""


@pytest.mark.parametrize(("setup", "script", "expected"), CASES.values(), ids=CASES)
async def test_changes(checkpoints, user, setup, script, expected):
    sh(user, WRITERS + setup)
    assert await changed_by(checkpoints, user, WRITERS + script) == expected
    assert await checkpoints.take(user.project) == await checkpoints.take(user.project)


async def test_a_tracked_but_ignored_file_that_returns_is_covered(checkpoints, user):
    sh(user, WRITERS + "git init -q; echo out >.gitignore; one out/{a,b}; git add -f out/a")
    sh(user, "rm out/a")
    await checkpoints.take(user.project)
    user.write("out/a", "1")
    assert await changed_by(checkpoints, user, "printf 2 >out/a") == {"out/a": EDITED}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
async def test_random_changes_are_reported_truthfully(checkpoints, user, seed):
    """Nothing false is ever reported, and with no ignore file nothing is missed."""

    def on_disk():
        return {
            path.relative_to(user.project).as_posix(): (
                os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
            )
            for path in user.project.rglob("*")
            if ".git" not in path.parts and (path.is_symlink() or path.is_file())
        }

    chance = random.Random(seed)
    steps = ["rm -rf $p; put $n $p"] * 3 + ["rm -rf $p", "git init -q $p", "mv $p $q"]
    steps += ["rm -rf $p; ln -s nowhere $p", "git -C $(dirname $p) add -f ."]
    if ignoring := seed % 2:
        steps += ["basename $q >$(dirname $p)/.gitignore", "find . -name .gitignore -delete"]
    sh(user, "git init -q")
    for number in range(15):
        script = WRITERS + "set +e; exec 2>/dev/null\n"
        for step in chance.choices(steps, k=3):
            p, q = ("/".join(chance.choices("ab", k=chance.randint(1, 3))) for _ in "pq")
            script += f"p={p} q={q} n={number}; {step}\n"
        before = on_disk()
        reported = await changed_by(checkpoints, user, script + "true")
        after = on_disk()
        both = {name: (before.get(name), after.get(name)) for name in before | after}
        real = {name: sides for name, sides in both.items() if sides[0] != sides[1]}
        assert reported.items() <= real.items() if ignoring else reported == real, script


async def test_bytes_are_exact_whatever_git_is_told(checkpoints, user, monkeypatch):
    (user.home / ".gitconfig").write_text("[core]\nautocrlf = true\n")
    (user.home / ".config/git").mkdir(parents=True)
    (user.home / ".config/git/ignore").write_text("a\n")
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.setenv("GIT_INDEX_FILE", str(user.folder / "index"))
    user.write(".gitattributes", "* text eol=lf ident working-tree-encoding=UTF-16\n")
    data = b"\xef\xbb\xbf$Id: x $\r\n\xe9\n\0"
    user.write("a", data)
    assert await changed_by(checkpoints, user, "rm a") == {"a": (data, None)}
    assert not (user.folder / "index").exists()


async def test_modes_and_links(checkpoints, user):
    user.write("a", "1")
    before = await checkpoints.take(user.project)
    sh(user, "chmod +x a; ln -s /nowhere b")
    a, b = (
        await checkpoints.changes(user.project, before, await checkpoints.take(user.project))
    ).files
    assert (a.before.mode, a.after.mode, b.after.mode) == (0o100644, 0o100755, 0o120000)
    assert await checkpoints.read_all(user.project, [b.after, a.after]) == [b"/nowhere", b"1"]


async def test_odd_names(checkpoints, user):
    names = ["a\nb", "-f", ":(top)x", "*", 'q"\\', " é😀 ", "git~1", os.fsdecode(b"\xff")]
    for name in names:
        user.write(name, "1")
    assert await changed_by(checkpoints, user, "rm ./*") == dict.fromkeys(names, GONE)


@pytest.mark.parametrize("keep_time", ["", "touch -t 202001010000 a"])
async def test_a_change_of_the_same_size_in_the_same_second(checkpoints, user, keep_time):
    sh(user, f"printf 0 >a; {keep_time}")
    for number in range(1, 6):
        changes = await changed_by(checkpoints, user, f"printf {number} >a; {keep_time}")
        assert changes == {"a": (b"%d" % (number - 1), b"%d" % number)}


async def test_a_folder_inside_a_repository_follows_its_rules(checkpoints, user):
    user.write(".gitignore", "*.o\n/top.pyc\n/p*/app/out/\n**/app/dist\n!keep.o\n")
    sh(user, WRITERS + "git init -q; one pkg/app/t.o; git add -f pkg/app/t.o")
    script = WRITERS + "cd pkg/app; two a.o keep.o top.pyc out/a dist/a t.o ../other"
    changes = await changed_by(checkpoints, user, script, user.project / "pkg/app")
    assert changes == {"keep.o": NEW, "top.pyc": NEW, "t.o": EDITED}


async def test_a_folder_that_the_repository_around_it_ignores_is_covered(checkpoints, user):
    sh(user, "git init -q ..; echo '*' >../.gitignore")
    assert await changed_by(checkpoints, user, "printf 2 >a") == {"a": NEW}


async def test_the_users_repository_is_left_alone(checkpoints, user):
    sh(user, f"git init -q; echo b >.gitignore; touch a b; git add -f .; {COMMIT}")
    sh(user, "git config core.fsmonitor 'touch ran'")

    def state():
        return {path: path.stat().st_mtime_ns for path in (user.project / ".git").rglob("*")}

    before = state()
    assert await changed_by(checkpoints, user, "printf 2 >c") == {"c": NEW}
    assert state() == before
    assert not (user.project / "ran").exists()


async def test_perchs_own_home_is_left_out(user):
    checkpoints = Checkpoints(Home(user.project / "p[1]", user.project / "p[1]"))
    user.write(".gitignore", "!*\n")
    assert await changed_by(checkpoints, user, "printf 2 >a; touch 'p[1]/c'") == {"a": NEW}


async def test_many_files_at_once(checkpoints, user):
    for number in range(300):
        user.write(f"d/{number}", str(number))
    changes = await changed_by(checkpoints, user, "rm d/7")
    assert changes == {"d/7": (b"7", None)}


async def test_several_processes_at_once(checkpoints, user):
    first = await checkpoints.take(user.project)
    takers = {name: take_in_a_process(user, name) for name in "abc"}
    for name, taker in takers.items():
        ids = taker.communicate()[0].split()
        assert len(ids) == 5
        for number, taken in enumerate(ids):
            changes = (await checkpoints.changes(user.project, first, taken)).files
            assert f"{name}-{number}" in [delta.path.name for delta in changes]


@pytest.mark.parametrize("debris", ["index.lock", "index", "HEAD", "latest", "reviewed"])
async def test_what_a_kill_or_a_crash_leaves_does_no_harm(checkpoints, user, debris):
    user.write("a", "1")
    before = await checkpoints.take(user.project)
    (store_of(user) / debris).write_text("junk")
    assert await checkpoints.take(user.project) == before


async def test_a_slow_one_reports_and_can_be_cancelled(checkpoints, user, monkeypatch):
    user.write("a", "1")
    # This git stalls where the real one would be reading a great many files.
    stalled = user.folder / "stalled"
    os.mkfifo(stalled)
    slow = user.folder / "git"
    slow.write_text(
        '#!/bin/sh\ncase "$*" in *update-index*) touch "$GIT_DIR/index.lock"\n'
        f'echo $$ >{stalled}; exec sleep 100;; esac\nexec {program("git")} "$@"\n'
    )
    slow.chmod(0o755)
    reported = anyio.Event()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{user.folder}:{os.environ['PATH']}")
        patch.setattr(checkpoints_module, "SLOW_SECONDS", 0.01)
        async with anyio.create_task_group() as group:
            group.start_soon(
                checkpoints.take, user.project, lambda text: "0 of 1" in text and reported.set()
            )
            pid = int(await anyio.Path(stalled).read_text())
            await reported.wait()
            group.cancel_scope.cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert not (store_of(user) / "index.lock").exists()
    assert await changed_by(checkpoints, user, "rm a") == {"a": GONE}


async def test_refusals_say_why(checkpoints, user, monkeypatch):
    sh(user, "touch a b c")
    monkeypatch.setattr(snapshot, "MAX_NEW_FILES", 2)
    with pytest.raises(CheckpointError, match="too large"):
        await checkpoints.take(user.project, print)
    with pytest.raises(CheckpointError, match="no folder"):
        await checkpoints.take(user.project / "gone")
    monkeypatch.setenv("PATH", str(user.folder))
    with pytest.raises(CheckpointError, match="Install git"):
        await checkpoints.take(user.project)


def test_a_full_disk(user):
    user.write("a", os.urandom(2_000_000))
    small_disk = ["--dev-bind", "/", "/", "--size", "500000", "--tmpfs", str(user.perch_home)]
    ended = subprocess.run(
        [program("bwrap"), *small_disk, sys.executable, "-c", TAKER, "x"],
        cwd=user.project,
        env=user.env | {"PYTHONPATH": str(REPO)},
        capture_output=True,
        text=True,
    )
    assert ended.stderr.endswith("is full. Free some space.\n")


async def test_pruning(checkpoints, user):
    def age(path, days):
        os.utime(path, (time.time() - days * 86400,) * 2)

    user.write("a", "1")
    old = await checkpoints.take(user.project)
    user.write("a", "2")
    new = await checkpoints.take(user.project)
    (delta,) = (await checkpoints.changes(user.project, old, new)).files
    refs, stamp = store_of(user) / "refs/checkpoints", user.perch_home / "checkpoints/pruned"
    await checkpoints.prune()
    age(refs / old, 31)
    age(refs / new, 29)
    await checkpoints.prune()  # too soon after the last
    assert await read(checkpoints, user.project, delta.before) == b"1"

    age(stamp, 2)
    await checkpoints.prune()
    assert await read(checkpoints, user.project, delta.after) == b"2"
    with pytest.raises(CheckpointError, match="pruned"):
        await read(checkpoints, user.project, delta.before)
    with pytest.raises(CheckpointError, match="pruned"):
        await checkpoints.changes(user.project, old, new)

    age(stamp, 2)
    age(refs / new, 31)
    await checkpoints.prune()
    assert not refs.exists()
    assert await checkpoints.take(user.project) == new


async def test_reading_after_the_folder_has_gone(checkpoints, user):
    before = await checkpoints.take(user.project)
    user.write("a", "1")
    after = await checkpoints.take(user.project)
    shutil.rmtree(user.project)
    (delta,) = (await checkpoints.changes(user.project, before, after)).files
    assert await read(checkpoints, user.project, delta.after) == b"1"
