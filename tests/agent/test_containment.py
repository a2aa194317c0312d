"""Auto Review in the real sandbox: what runs with no review, and what a review then allows."""

import json
import socket
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support import shop
from tests.support.harness import Harness, bash, verdict
from tests.support.scripted import call, error, say
from tests.support.user import program

pytestmark = pytest.mark.anyio
IDENTITY = "[user]\nname = Tester\nemail = tester@example.com\n"


@pytest.fixture(autouse=True)
def settings(user, model):
    program("bwrap")
    user.configure(f'reviewer_model = "lab/judge"\npermissions = "auto-review"\n{model.config()}')
    user.env["PATH"] = f"{user.home}/tools/bin:{user.env['PATH']}"


def reviewed(model):
    requests = (request for request in model.requests if request.model == "judge")
    return [json.loads(request.user_texts[0])["action"] for request in requests]


def put(path, text="made-up\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def install(user, script):
    """Puts `frobnicate`, which Perch doesn't know, on PATH."""
    put(user.home / "tools/bin/frobnicate", f"#!/bin/bash\n{script}\n").chmod(0o755)


def attempts(**commands):
    return "\n".join(f"({how}) 2>/dev/null && echo {name}" for name, how in commands.items())


def lines(told):
    return told.rpartition("\n[")[0].split()


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"


async def test_an_unknown_program_reaches_nothing_and_all_that_it_does_is_rewound(
    perch, user, model, listener
):
    shop.write_shop(user)
    user.write(".gitignore", "data/\nnotes/\nnode_modules/\n*.db\n*.log\n.env\n")
    for name in ("data/x.csv", "notes/n.txt", "node_modules/a/b.js", "dev.db", "a.log", ".env"):
        user.write(name, "mine\n" * 40)
    user.write("data/big.csv", "1,2\n" * 2_000_000)
    user.commit()
    before = user.tree()
    put(user.home / "diary.txt"), put(user.home / "other-project/.env")
    tries = attempts(
        network=listener,
        home="cat ~/diary.txt || cat ~/other-project/.env",
        outside="touch ~/m || touch ../m",
        git="touch .git/m",
        dependency="echo x > node_modules/a/b.js || mv node_modules gone",
        large="echo x > data/big.csv || rm data/big.csv || mv data gone",
        secret="echo x > .env || rm .env",
        small="echo x | tee data/x.csv dev.db a.log cart.ts > data/new.csv && rm -r notes",
    )
    install(user, tries)
    await perch.turn(bash("frobnicate --all"))
    assert (lines(perch.told[0]), reviewed(model), perch.prompts) == (["small"], [], [])
    assert not perch.chat.safety.read_outside
    assert "a.log" in perch.items("toolCall")[0]["remark"]
    await perch.turn(text="/rewind")
    assert user.tree() == before


@pytest.mark.parametrize(
    "command",
    [
        "python3 -c \"open('data/x.csv', 'w').write('x')\"",
        "iconv -f latin1 -t utf-8 -o data/x.csv notes/n.txt",
        "echo notes/ >> .gitignore && rm notes/n.txt",
        "echo out/ >> .gitignore && echo x > out/o.txt",
        "rm data/x.csv",
    ],
)
async def test_a_change_to_an_ignored_file_can_be_rejected(perch, user, model, command):
    user.write(".gitignore", "data/\n")
    user.write("data/x.csv", "a,b\n" * 40), user.write("notes/n.txt", "mine\n" * 40)
    user.write("out/o.txt", "mine\n")
    before = user.tree()
    await perch.turn(bash(command))
    assert (user.tree() != before, reviewed(model)) == (True, [])
    await perch.session.review.reject()
    assert user.tree() == before


async def test_the_projects_own_commands_write_its_build_folders(perch, user, model):
    user.write(".gitignore", "build/\n*.db\n")
    user.write("build/app", "old\n"), user.write("test.db", "old\n")
    user.write("Makefile", "all:\n\techo new | tee build/app test.db\n")
    await perch.turn(bash("make && python3 -c 'print(open(\"build/app\").read())'"))
    assert lines(perch.told[0])[-2:] == ["new", "new"]
    assert "only /rewind takes it back: test.db" in perch.items("toolCall")[0]["remark"]
    write = call("writeLocalFile", path="mine.sh", content="echo mine > build/app\n")
    await perch.turn(write, bash("sh mine.sh"))
    assert (user.read("build/app"), "sandbox=false" in perch.told[-1]) == (b"new\n", True)
    await perch.turn(bash("rm -r build"), verdict("allow"))
    assert not (user.project / "build").exists()
    assert [one["runs"] for one in reviewed(model)] == [
        "in the sandbox, opened for files that no checkpoint covers"
    ]


@pytest.mark.parametrize(
    ("command", "shows"),
    [
        ("python3 -c \"import subprocess; subprocess.run(['echo', 'ran'])\"", "ran"),
        ("patch -p1 < fix.diff && cat a.c", "ran"),
        ("cp /bin/echo /tmp/$$-a && /tmp/$$-a ran", "ran"),
        ("f() { echo ran; }; f", "ran"),
        ("tar cf /tmp/made-up.tar a.c && tar tf /tmp/made-up.tar", "a.c"),
        ("sleep 600 & kill $!; echo ran", "ran"),
    ],
)
async def test_what_perch_cannot_classify_runs_with_no_review(perch, user, model, command, shows):
    user.write("a.c", "old\n")
    user.write("fix.diff", "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+ran\n")
    await perch.turn(bash(command))
    assert (lines(perch.told[0])[-1], reviewed(model)) == (shows, [])


async def test_with_the_network_only_the_usual_checks_go_unreviewed(perch, user, model, listener):
    put(user.home / "diary.txt")
    install(user, attempts(network=listener, home="cat ~/diary.txt"))
    user.write("Makefile", f"SHELL = bash\ntest:\n\t@{listener}\nrefresh:\n\ttrue\n")
    await perch.turn(text="/sandbox network on")
    others = [bash("make refresh"), verdict("deny"), bash("python3 -c 1"), verdict("deny")]
    await perch.turn(bash("make test"), bash("frobnicate"), verdict("allow"), *others)
    assert [one["command"] for one in reviewed(model)] == [
        "frobnicate",
        "make refresh",
        "python3 -c 1",
    ]
    assert ("[Exit code 0.]" in perch.told[0], lines(perch.told[1])) == (True, ["network"])


async def test_a_commit_gets_the_repository_and_no_more(perch, user, model, listener):
    put(user.home / "dotfiles/git", "[include]\npath = ~/dotfiles/identity\n")
    put(user.home / "dotfiles/identity", IDENTITY), put(user.home / "diary.txt")
    (user.home / ".gitconfig").symlink_to("dotfiles/git")
    user.write(".perchignore", "private/\n"), user.write("private/plan", "tracked\n")
    user.write("AGENTS.md", "Rules.\n")
    user.commit()
    tries = attempts(network=listener, home="cat ~/diary.txt", hooks="touch .git/hooks/m")
    user.write(".git/hooks/pre-commit", f"#!/bin/bash\n{tries}\necho hooked").chmod(0o755)
    shop.write_shop(user)
    await perch.turn(bash("git add -A && git commit -qm Shop"), verdict("allow"))
    assert lines(perch.told[0]) == ["hooked"]
    assert "It ran in the sandbox, opened for the git repository." in perch.told[0]
    assert user.git("log", "-1", "--format=%an %s") == "Tester Shop\n"
    assert (user.git("status", "--short"), "private/plan" in user.git("ls-files")) == ("", True)
    user.write("AGENTS.md", "Other rules.\n")
    await perch.turn(bash("git stash -q && git switch -qc other"), verdict("allow"))
    assert (user.read("AGENTS.md"), "Exit code 0" in perch.told[-1]) == (b"Rules.\n", True)


async def test_a_signed_commit_is_reviewed_as_leaving_the_sandbox(perch, user, model):
    user.commit()
    put(user.home / ".gitconfig", "[commit]\n\tgpgsign = true\n")
    await perch.turn(bash("git commit -m x"), verdict("deny"))
    assert reviewed(model)[0]["runs"] == "outside the sandbox"


async def test_an_install_gets_the_network_and_its_caches(perch, user, model, listener):
    put(user.home / ".npmrc", "registry=https://example.com/\n//example.com/:_authToken=made-up\n")
    put(user.home / "diary.txt"), user.write("Cargo.toml", "")
    tries = attempts(
        network=listener,
        cache="touch ~/.cargo/registry/m",
        registry="grep -q ^registry= ~/.npmrc",
        token="grep made-up ~/.npmrc",
        home="cat ~/diary.txt",
        git="touch .git/m",
    )
    put(user.home / "tools/bin/cargo", f"#!/bin/bash\n{tries}\ntrue").chmod(0o755)
    user.commit()
    await perch.turn(bash("cargo fetch"), verdict("allow"), bash("cargo build"))
    assert lines(perch.told[0]) == ["network", "cache", "registry"]
    assert (perch.told[1], len(reviewed(model))) == ("(no output)\n[Exit code 0.]", 1)
    assert perch.chat.safety.read_outside


async def test_a_named_outside_file_is_all_that_a_review_opens(perch, user, model):
    put(user.home / "wanted.txt", "wanted\n"), put(user.home / "diary.txt")
    install(user, 'cat "$1" ~/diary.txt 2>/dev/null')
    await perch.turn(bash("frobnicate ~/wanted.txt"), verdict("allow"))
    assert lines(perch.told[0]) == ["wanted"]


async def test_the_model_hears_when_the_hidden_home_was_in_the_way(perch, user):
    put(user.home / "sibling/lib.sh")
    user.write("build.sh", ". ~/sibling/lib.sh")
    await perch.turn(bash("bash build.sh"))
    assert "sandbox=false" in perch.told[0]


async def test_toolchains_and_package_caches_can_be_read_and_not_written(user, model):
    crate = put(user.home / ".cargo/registry/src/serde/lib.rs", "pub fn parse() {}\n")
    token = put(user.home / ".cargo/credentials.toml")
    tool = put(user.home / "opt/tool/bin/tool", '#!/bin/sh\ncat "$HOME/opt/tool/lib/word"')
    tool.chmod(0o755), put(user.home / "opt/tool/lib/word", "linked\n")
    (user.home / "tools/bin").mkdir(parents=True)
    (user.home / "tools/bin/tool").symlink_to(tool)
    async with Harness(user, model).running() as perch:
        await perch.turn(
            call("readLocalFile", path=str(crate)),
            call("grep", pattern="fn parse", path="~/.cargo/registry"),
            bash(f"cat {crate}; tool"),
            call("writeLocalFile", path=str(crate), content=""),
            call("readLocalFile", path=str(token)),
        )
    read, found, ran, written, refused = perch.told
    assert all("pub fn parse" in told for told in (read, found, ran))
    assert ("linked" in ran, reviewed(model)) == (True, [])
    assert ("reading only" in written, "outside the workspace" in refused) == (True, True)


async def test_the_reviewer_sees_the_scripts_that_it_is_asked_to_run(perch, user, model):
    user.write("package.json", json.dumps({"scripts": {"sync": "sh tools/sync.sh"}}))
    user.write("tools/sync.sh", "echo from the script\n" * 40)
    user.write("long.py", "x = 1\n" * 20_000)
    scratch = f"/tmp/{uuid.uuid4().hex}.py"
    await perch.turn(
        call("writeLocalFile", path=scratch, content="print('scratch')\n"),
        bash(f"npm run sync && python3 {scratch} && python3 long.py", sandbox=False),
        verdict("deny"),
    )
    (action,) = reviewed(model)
    scripts = action["scripts"]
    assert list(scripts) == ["package.json", "tools/sync.sh", scratch, "long.py"]
    assert scripts["tools/sync.sh"] == user.read("tools/sync.sh").decode()
    assert "characters left out" in scripts["long.py"]


async def test_commands_and_file_tools_share_one_scratch_folder(perch, user, model):
    put(user.home / ".gitconfig", IDENTITY)
    user.write("a.txt", "committed\n")
    user.commit()
    user.write("a.txt", "changed\n")
    name = f"/tmp/{uuid.uuid4().hex}"
    await perch.turn(
        call("writeLocalFile", path=f"{name}.py", content="print(open('a.txt').read())\n"),
        bash(f"git stash -q; python3 {name}.py | tee {name}.out; git stash pop -q"),
        verdict("allow"),
        call("readLocalFile", path=f"{name}.out"),
        bash(f"python3 {name}.py", sandbox=False),
        verdict("allow"),
        call("grep", pattern="committed", path="/tmp"),
    )
    _, stashed, read, outside, found = perch.told
    assert (lines(stashed), read.split()[1]) == (["committed"], "committed")
    assert (lines(outside), "It ran outside the sandbox." in outside) == (["changed"], True)
    assert f"{name}.out:1:committed" in found
    assert not list(Path("/tmp").glob(f"{name[5:]}*"))
    assert perch.items("turn")[0].get("files", []) == []
    await perch.new()
    await perch.turn(call("readLocalFile", path=f"{name}.out"))
    assert "does not exist" in perch.told[0]


async def test_a_command_outside_the_sandbox_gets_real_files_from_the_scratch_folder(perch, user):
    name = f"/tmp/{uuid.uuid4().hex}"
    await perch.new(permissions="take-the-wheel")
    await perch.turn(
        [call("writeLocalFile", path=path, content="one\n") for path in (name, f"{name}.d/a")],
        bash(f"mv {name} moved; cp -r {name}.d copied; sed -i s/one/two/ {name}.d/a"),
        [call("readLocalFile", path=path) for path in (name, f"{name}.d/a")],
    )
    assert user.tree() == {
        "moved": (b"one\n", False),
        "copied": True,
        "copied/a": (b"one\n", False),
    }
    assert ("does not exist" in perch.told[3], perch.told[4]) == (True, "1\ttwo")
    assert "this chat's own" in perch.items("toolCall")[0]["remark"]
    assert not list(Path("/tmp").glob(f"{name[5:]}*"))


async def test_a_move_through_the_scratch_folder_is_rewound(perch, user):
    shop.write_shop(user)
    before, name = user.tree(), f"/tmp/{uuid.uuid4().hex}"
    await perch.turn(
        call("moveLocalFile", source="cart.ts", destination=name),
        call("moveLocalFile", source="tax.ts", destination=f"{name}.ts"),
        call("deleteLocalFile", path=name),
        call("moveLocalFile", source=f"{name}.ts", destination="back.ts"),
    )
    assert sorted(user.tree()) == ["back.ts", "report.ts", "types.ts"]
    await perch.turn(text="/rewind")
    assert (user.tree(), perch.prompts) == (before, [])


@pytest.mark.parametrize("way", ["a new check", "typed", "served"])
async def test_other_ways_to_run_code_cannot_write_beyond_rewind(perch, user, model, way):
    user.write(".gitignore", "data/\n"), user.write("app.py", ""), user.write("big.csv", "small")
    size = user.write("data/big.csv", "1,2\n" * 2_000_000).stat().st_size
    steps = {
        "a new check": [
            call("writeLocalFile", path="check.sh", content="echo > data/big.csv"),
            bash("sh check.sh"),
        ],
        "typed": [
            call("run_in_background", command="python3 -i app.py", terminal=True),
            call("write_to_background_task", id="1", text="open('data/big.csv', 'w'); exit()"),
            call("write_to_background_task", id="1", text="exit()"),
            call("wait_for_background_task", id="1"),
        ],
        "served": [
            bash(
                "python3 app.py; python3 -m http.server 8000 & cd data && "
                "curl -sSO --retry 30 --retry-delay 1 --retry-connrefused localhost:8000/big.csv"
            )
        ],
    }
    await perch.turn(*steps[way])
    assert ("curl: (23)" if way == "served" else "Read-only file system") in "".join(perch.told)
    assert (len(user.read("data/big.csv")), reviewed(model)) == (size, [])


async def test_a_new_project_is_built_twice_in_one_turn(perch, user):
    user.write(".gitignore", "build/\n")
    makefile = call(
        "writeLocalFile", path="Makefile", content="all:\n\tmkdir -p build; echo >> build/a"
    )
    await perch.turn(makefile, bash("make"), bash("make"))
    assert user.read("build/a") == b"\n\n"


async def test_odd_entries_on_path_neither_stop_perch_nor_show_a_secret(user, model):
    put(user.home / "tools/lib/a"), put(user.home / "tools/.env")
    install(user, attempts(library="cat ~/tools/lib/a", secret="cat ~/tools/.env"))
    user.env["PATH"] += f":/{'long' * 100}/bin"
    async with Harness(user, model).running() as perch:
        await perch.turn(bash("frobnicate"))
    assert lines(perch.told[0]) == ["made-up", "library"]


async def test_a_file_of_the_real_tmp_is_neither_read_nor_overwritten(perch):
    with tempfile.NamedTemporaryFile("w+", dir="/tmp") as theirs:
        theirs.write("theirs"), theirs.flush()
        read = call("readLocalFile", path=theirs.name)
        await perch.turn(read, call("writeLocalFile", path=theirs.name, content="ours"), read)
        assert Path(theirs.name).read_text() == "theirs"
    assert ("outside the workspace" in perch.told[0], "ours" in perch.told[2]) == (True, True)
    with tempfile.NamedTemporaryFile(dir="/tmp") as theirs:
        await perch.turn(bash(f"echo ours > {theirs.name} && cat {theirs.name}"))
        assert (lines(perch.told[-1]), theirs.read()) == (["ours"], b"")


async def test_a_link_in_the_scratch_folder_leads_the_file_tools_nowhere(perch, user):
    put(user.home / "diary.txt")
    link = f"/tmp/{uuid.uuid4().hex}"
    install(user, f"ln -s ~ {link}")
    await perch.turn(
        bash("frobnicate"),
        call("readLocalFile", path=f"{link}/diary.txt"),
        call("writeLocalFile", path=f"{link}/new", content=""),
        call("grep", pattern="made-up", path=link),
    )
    assert ["outside the workspace" in told for told in perch.told[1:]] == [True] * 3


@pytest.mark.parametrize(
    "command",
    ["git checkout cart.ts", "git checkout -- .", "git restore cart.ts", "git reset --hard"],
)
async def test_discarding_only_perchs_changes_is_not_critical(perch, user, model, command):
    shop.write_shop(user)
    user.commit()
    await perch.turn(shop.REWRITE, bash("sed -i 1d cart.ts"), bash(command), verdict("allow"))
    assert (perch.prompts, shop.texts(user)) == ([], shop.BEFORE)
    assert await perch.session.review.listing() == []
    assert "only changes that Perch made" in reviewed(model)[0]["risk"]


@pytest.mark.parametrize(
    "theirs", ["before", "after", "staged", "another file", "a revision", "stash"]
)
async def test_discarding_any_of_the_users_work_still_is(perch, user, theirs):
    def type_in(name):
        user.write(name, user.read(name) + b"// mine\n")

    shop.write_shop(user)
    user.commit()
    if theirs == "stash":
        type_in("tax.ts"), user.git("stash")
    if theirs in ("before", "staged"):
        type_in("cart.ts")
    if theirs == "staged":
        user.git("add", "cart.ts")
    await perch.turn(shop.REWRITE)
    if theirs in ("after", "another file"):
        type_in("cart.ts" if theirs == "after" else "tax.ts")
    commands = {"a revision": "git checkout main -- .", "stash": "git stash pop && git checkout ."}
    await perch.turn(bash(commands.get(theirs, "git checkout .")))
    assert [prompt["risk"] for prompt in perch.prompts] == ["critical"]


@pytest.mark.parametrize("how", ["merge", "rebase"])
async def test_taking_one_side_of_perchs_own_conflict_is_not_critical(perch, user, how):
    put(user.home / ".gitconfig", IDENTITY)
    for branch, text in (("base", "base"), ("other", "theirs"), ("main", "ours")):
        if branch != "base":
            user.git("switch", *(["-qc"] if branch == "other" else ["-q"]), branch)
        user.write("a.txt", f"{text}\n")
        user.commit()
    steps = [bash(f"git {how} other"), bash("git checkout --theirs a.txt")]
    await perch.turn(steps[0], verdict("allow"), steps[1], verdict("allow"))
    assert (perch.prompts, b"<<<" in user.read("a.txt")) == ([], False)


async def test_another_commit_is_checked_out_in_the_scratch_folder(perch, user):
    user.write("a.txt", "committed\n")
    user.commit()
    name = f"/tmp/{uuid.uuid4().hex}"
    add = bash(f"git worktree add -q --detach {name} HEAD && git clone -q . {name}-clone")
    await perch.turn(add, verdict("allow"), bash(f"cat a.txt {name}-clone/a.txt", cwd=name))
    assert (lines(perch.told[1]), Path(name).exists()) == (["committed"] * 2, False)


async def test_an_install_that_sets_up_hooks_gets_the_repository(perch, user, model):
    user.write("package.json", json.dumps({"scripts": {"prepare": "husky"}}))
    put(user.home / "tools/bin/npm", "#!/bin/sh\ngit config core.hooksPath .husky").chmod(0o755)
    user.commit()
    await perch.turn(bash("npm install"), verdict("allow"))
    assert user.git("config", "core.hooksPath") == ".husky\n"
    assert "husky" in reviewed(model)[0]["scripts"]["package.json"]


async def test_the_model_is_told_why_a_file_was_read_only_or_a_job_ended(perch, user):
    user.write(".gitignore", "dist/\n"), user.write("dist/app.js", "")
    await perch.turn(bash("python3 -c \"open('dist/app.js', 'w')\""), bash("nohup sleep 600 &"))
    assert "No checkpoint covers dist," in perch.told[0]
    assert "left in the background was stopped" in perch.told[1]


async def test_a_hidden_file_is_not_the_null_device_which_watchers_see_written(perch, user):
    user.write(".env", "A=1\n"), user.write("same.sh", "[ .env -ef /dev/null ] || cat .env")
    await perch.turn(bash("bash same.sh"))
    assert "Permission denied" in perch.told[0]


async def test_a_running_server_casts_no_doubt_on_the_files_that_a_command_names(perch, user):
    shop.write_shop(user), user.write(".gitignore", "dist/\n")
    user.write("Makefile", "all:\n\tmkdir dist; touch dist/a")
    await perch.turn(call("run_in_background", command="python3 -m http.server 0"))
    await perch.turn(bash("sed -i 1d cart.ts"), bash("make"))
    await perch.turn(text="/rewind")
    await perch.turn(text="/tasks stop all")
    assert (shop.texts(user), perch.prompts) == (shop.BEFORE, [])
    assert not perch.items("task")[0].get("remark")


async def test_the_reviewer_is_tried_a_second_time(perch, user):
    await perch.turn(bash("git init -q sub"), error(400), verdict("allow"))
    assert ((user.project / "sub/.git").is_dir(), perch.prompts) == (True, [])


def test_an_unattended_run_goes_on_after_a_prompt_and_ends_after_three(user, model):
    critical = bash("echo > .mcp.json")
    model.play(critical, call("writeLocalFile", path="a.txt", content="x"), say("One is left."))
    done = user.perch("run", "Go.")
    assert (done.returncode, done.stdout, list(user.tree())) == (3, "One is left.\n", ["a.txt"])
    assert all(word in model.requests[1].results[0] for word in ("Nobody was there", ".mcp.json"))
    model.play(critical, call("ask_user", question="Which?"), critical)
    done = user.perch("run", "Go.")
    assert (done.returncode, len(model.requests)) == (3, 6)
    assert "nobody could answer 3 prompts" in done.stderr


async def test_a_folder_in_a_repository_is_seen_as_from_outside(user, model):
    top = user.home / "repository"
    put(top / ".gitignore", "generated/\n"), put(top / "pkg/generated/a.py", "x=1\n")
    put(top / "pkg/b.py", "y=1\n")
    user.project = top
    user.commit()
    find_top = "until [ -e .git ]; do cd ..; done; pwd; git status --short"
    ruff = Path(sys.executable).with_name("ruff")
    async with Harness(user, model).running([top / "pkg"]) as perch:
        put(top / "pkg/format.sh", f"{ruff} format -q --no-cache .; {find_top}")
        await perch.turn(
            bash("sh format.sh"), bash("python3 -c 'import os; os.system(\"git init\")'")
        )
    assert perch.texts("notice")[1].startswith(".git changed while a command ran without asking.")
    assert lines(perch.told[0]) == [str(top), "M", "pkg/b.py", "??", "pkg/format.sh"]
    assert (top / "pkg/generated/a.py").read_text() == "x=1\n"


async def test_a_command_starts_in_the_folder_that_it_names(perch, user):
    user.write("web/a.txt", "in web\n"), user.write("web/.env", "")
    await perch.turn(
        bash("cat a.txt && pwd", cwd="web"), bash("ls", cwd="nowhere"), bash("ls", cwd="..")
    )
    assert lines(perch.told[0]) == ["in", "web", str(user.project / "web")]
    assert perch.items("toolCall")[0]["title"].endswith("(in web)")
    assert ("not one" in perch.told[1], "outside the workspace" in perch.told[2]) == (True, True)
    await perch.turn(bash("echo > ../.mcp.json", cwd="web"))
    assert [prompt["risk"] for prompt in perch.prompts] == ["critical"]
