"""What the model is told unasked: the project, broken syntax, and that it has checked nothing."""

import itertools
import json

import psutil
import pytest

from perch_lsp.workspace.languages import new_syntax_fault
from tests.server.test_intelligence import FEATURES
from tests.support import shop
from tests.support.harness import REJECT, Harness, bash
from tests.support.processes import assert_gone
from tests.support.scripted import call, say

pytestmark = pytest.mark.anyio
REMINDER = "run nothing to check it"


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    """On a busy machine, git may take longer than a first request usually waits."""
    monkeypatch.setattr("perch_lsp.agent.context.project._GIT_SECONDS", 60)


async def test_the_first_note_describes_the_project(perch, user, model):
    shop.write_shop(user)
    (
        user.write("package.json", json.dumps({"scripts": {"test": "vitest"}})),
        user.write("yarn.lock", ""),
    )
    user.write(".perchignore", "private*\n"), user.write(".gitattributes", "* filter=trap\n")
    user.commit()
    user.git("config", "filter.trap.clean", "touch ran; cat")
    (
        user.write("cart.ts", shop.CART.replace("a", "b")),
        user.write("private.md", ""),
        user.write("lib/a", ""),
    )
    await perch.turn()
    note = model.requests[0].text
    assert "Git branch: main. Status now: M cart.ts, ?? lib/." in note
    assert (
        "Top level: cart.ts, lib/, package.json, report.ts, tax.ts, types.ts, yarn.lock, ." in note
    )
    assert ("python3" in note, "by the project's files: yarn test" in note) == (True, True)
    assert ("private.md" in note, (user.project / "ran").exists()) == (False, False)


@pytest.mark.parametrize("name", ["main", "gpt-5.2"])
async def test_the_first_request_is_small_and_later_ones_extend_it(perch, user, model, name):
    user.configure(model.config().replace("lab/main", f"lab/{name}"))
    user.write("Cargo.toml", "")
    user.commit()
    user.git("switch", "-qc", "long-" * 40 + "name")
    for number in range(500):
        user.write(f"a-file-with-a-long-name-{number}.rs", "")
    await perch.new(permissions="auto-review")
    await perch.turn(bash("touch new.txt"))
    await perch.turn()
    first = model.requests[0]
    assert len(first.raw) <= 14_000
    assert ("apply_patch" in first.tools) == (name != "main")
    for earlier, later in itertools.pairwise(request.body for request in model.requests):
        assert later["tools"] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert model.requests[-1].text.count("Git branch") == 1


def test_it_is_small_with_an_editors_tools_too(connect, user, model):
    user.configure(model.config().replace("lab/main", "lab/gpt-5.2"))
    user.write("Cargo.toml", "")
    user.commit()
    for number in range(500):
        user.write(f"a-file-with-a-long-name-{number}.rs", "")
    client = connect().initialize(features=FEATURES)
    client.new(permissions="auto-review")
    client.ended(client.send("Go."))
    assert {"rename", "apply_patch"} <= set(model.requests[0].tools)
    assert len(model.requests[0].raw) <= 14_000


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        ([shop.REWRITE, say("Done."), say("There is no test.")], 1),
        ([bash("sh test.sh"), shop.REWRITE], 1),
        ([bash("sed -i 1d cart.ts")], 1),
        ([shop.REWRITE, bash("sh test.sh")], 0),
        ([bash("sed -i 1d cart.ts && sh test.sh")], 0),
        ([call("writeLocalFile", path="README.md", content="Words.\n")], 0),
    ],
)
async def test_a_turn_that_checked_nothing_is_reminded_once(perch, user, model, steps, times):
    shop.write_shop(user), user.write("test.sh", "true\n")
    await perch.new(permissions="take-the-wheel")
    await perch.turn(*steps)
    await perch.turn()
    assert model.requests[-1].text.count(REMINDER) == times


async def test_a_check_that_the_user_refused_is_not_asked_for_again(perch, user, model):
    shop.write_shop(user)
    await perch.new(autoEdits=True)
    await perch.turn(shop.REWRITE, bash("npm test"), answers=[REJECT | {"feedback": "No tests."}])
    assert REMINDER not in model.requests[-1].text


async def test_an_edit_that_breaks_the_syntax_is_reported(perch, user, model):
    shop.write_shop(user)
    await perch.new(permissions="take-the-wheel")
    broken = shop.NEW_TOTAL.rstrip().removesuffix("}")
    breaks = call("editLocalFile", path="cart.ts", old_text=shop.OLD_TOTAL, new_text=broken)
    mends = call("editLocalFile", path="cart.ts", old_text=broken, new_text=shop.OLD_TOTAL)
    await perch.turn([breaks, mends, shop.ADD], breaks)
    assert ["syntax error at cart.ts:" in r.text for r in model.requests[:3]] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("name", "good", "bad", "line"),
    [
        ("a.py", "x = 1\nif x:\n    pass\n", "x = 1\nif x:\npass\n", 3),
        ("a.json", '{\n"a": 1\n}', '{\n"a": 1,\n"b"}', 3),
        ("a.toml", "a = 1\n", "a = 1\nb\n", 2),
        ("a.yml", "a: !Ref b\n", "a: 1\n b: [\n", 2),
        ("a.sh", "if a; then b; fi\n", "if a; then b\n", 2),
        ("a.tsx", "let a = <b>x</b>;\n", "let a = 1;\nlet b = (<b>x</b>;\n", 2),
        ("a.js", "f(1);\n", "f(1;\n", 1),
        ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f( {}\n", 2),
        ("a.rs", "fn f() { g(); }\n", "fn f() { g(; }\n", 1),
        ("A.java", "class A { int a; }\n", "class A { int a }\n", 1),
        ("a.c", "int f(void) { return 1; }\n", "int f(void) { return 1 }\n", 1),
        ("a.cpp", "auto a = [] { return 1; };\n", "auto a = [] { return 1 };\n", 1),
        ("a.lua", "if a then b() end\n", "if a then b()\n", 1),
        ("a.rb", "def a\nend\n", "def a(\nend\n", 1),
    ],
)
def test_syntax_errors_count_only_if_they_are_new(name, good, bad, line):
    assert new_syntax_fault(name, good, bad).line == line
    assert new_syntax_fault(name, "", good) is None
    assert new_syntax_fault(name, bad, f"\n{bad}") is None


@pytest.mark.parametrize("file", [".bashrc", ".profile"])
async def test_commands_get_the_path_of_the_users_shell(user, model, file):
    for name in ("frobnicate", "python3"):
        tool = user.home / "toolchain/bin" / name
        tool.parent.mkdir(parents=True, exist_ok=True)
        tool.write_text("#!/bin/sh\necho mine\n"), tool.chmod(0o755)
    lines = [
        "echo Welcome; setsid sleep 600 & echo $! >> ~/started",
        "PATH=~/toolchain/bin:$PATH",
        "export OTHER=made-up",
    ]
    (user.home / file).write_text("\n".join(lines))
    user.env |= {"SHELL": "/bin/bash"}
    async with Harness(user, model).running() as perch:
        await perch.new(permissions="auto-review")
        await perch.turn(bash("frobnicate; python3; echo $OTHER"))
    assert perch.told == ["mine\nmine\n[Exit code 0.]"]
    started = map(int, (user.home / "started").read_text().split())
    assert_gone([psutil.Process(pid) for pid in started if psutil.pid_exists(pid)])


async def test_a_shell_that_gives_no_path_is_named(user, model):
    user.env |= {"SHELL": "/bin/false"}
    async with Harness(user, model).running() as perch:
        assert await perch.tool("bash", command="echo works") == "works\n[Exit code 0.]"
    assert "Your shell, /bin/false, gave no PATH" in perch.texts("notice")[0]
