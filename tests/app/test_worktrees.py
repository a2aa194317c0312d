"""Chats in worktrees of their own, with real git."""

import sys

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.types.attachments import Attachment, AttachmentKind
from perch_lsp.types.modes import Choices, Permissions
from tests.support.harness import Harness, bash
from tests.support.scripted import call
from tests.support.setups import hook, team_settings
from tests.support.team import write

pytestmark = pytest.mark.anyio

BASE = "".join(f"def step_{n}():\n    return {n}\n\n\n" for n in range(30))


def edit(number, new, path="a.py"):
    return call(
        "editLocalFile", path=path, old_text=f"return {number}\n", new_text=f"return {new}\n"
    )


@pytest.fixture(autouse=True)
def project(user):
    for name, text in {"a.py": BASE, "old.py": "x\n", "logo.png": b"\0one"}.items():
        user.write(name, text)
    user.write(".gitignore", "node_modules/\ndist/\n.env\n")
    user.commit()


async def in_worktree(perch, permissions=Permissions.TAKE_THE_WHEEL):
    info = await perch.session.new_chat(Choices(permissions=permissions), worktree=True)
    perch.chat, perch.chat_id = await perch.open(info.id), info.id
    return info.worktree


async def said(perch, text, *answers):
    await perch.turn(text=text, answers=[{"answer": one} for one in answers])
    return perch.texts("notice")[-1]


async def test_it_starts_from_uncommitted_work_and_is_applied_as_pending_hunks(perch, user):
    user.write("a.py", mine := BASE.replace("return 1\n", "return 'uncommitted'\n"))
    user.write("new.txt", "untracked\n")
    status, folder = user.git("status", "--porcelain"), await in_worktree(perch)
    script = (
        "rm old.py; printf '\\0two' > logo.png; echo ls > run.sh; chmod +x run.sh; ln -s a.py b"
    )
    await perch.turn(bash("cat new.txt"), edit(5, "'five'"), write("lib/c.py"), bash(script))
    assert perch.told[0].startswith("untracked")
    assert user.project not in folder.parents
    assert user.git("status", "--porcelain") == status
    assert (await perch.session.recent(9))[0].pending_files == 0

    user.write("a.py", mine := "# typed since\n" + mine)
    assert (await said(perch, "/worktree apply")).startswith("Applied 6 files.")
    assert user.read("a.py").decode() == mine.replace("return 5\n", "return 'five'\n")
    assert (user.read("logo.png"), user.read("lib/c.py")) == (b"\0two", b"new\n")
    assert (user.project / "run.sh").stat().st_mode & 0o100
    assert (user.project / "b").is_symlink()
    assert not (user.project / "old.py").exists()
    assert (await perch.session.recent(9))[0].pending_files == 6
    assert await said(perch, "/worktree apply") == "There is nothing to apply."
    assert "reject it there" in await said(perch, "/rewind files")
    await said(perch, "/rewind undo")

    await perch.session.review.reject()
    assert (user.read("a.py").decode(), user.read("logo.png")) == (mine, b"\0one")
    assert user.git("status", "--porcelain") == status
    assert "/worktree apply --all" in await said(perch, "/worktree apply")
    assert await said(perch, "/worktree discard", "Keep it") == "The worktree stays."
    assert (await said(perch, "/worktree apply --all")).startswith("Applied 6 files.")
    assert (await said(perch, "/worktree discard")).startswith("The worktree is removed.")


async def test_a_conflict_is_marked_or_named_and_a_reject_gives_the_users_lines_back(perch, user):
    folder = await in_worktree(perch)
    await perch.turn(edit(3, "'chat'"), edit(20, "'twenty'"), bash("rm old.py"))
    user.write("a.py", mine := BASE.replace("return 3\n", "return 'mine'\n"))
    user.write("old.py", "still needed\n")
    notice = await said(perch, "/worktree apply")
    assert "marked with <<<<<<<: a.py:14." in notice
    assert "- old.py: you have changed it, and the chat has deleted it" in notice
    both = "<<<<<<< yours\n    return 'mine'\n=======\n    return 'chat'\n>>>>>>> chat: Go.\n"
    assert both in user.read("a.py").decode()
    assert "Not applied yet: old.py." in await said(perch, "/worktree")
    (file,) = await perch.session.review.listing()
    assert [hunk.new_text for hunk in file.hunks] == [both, "    return 'twenty'\n"]
    await perch.turn(edit(25, "'more'"))
    assert "Resolve that first" in await said(perch, "/worktree apply")
    await said(perch, "/changes reject a.py")
    assert user.read("a.py").decode() == mine
    assert "return 'chat'" in (folder / "a.py").read_text()


async def test_tests_run_the_worktrees_code_on_its_own_dependencies_in_the_sandbox(perch, user):
    version = "python{}.{}".format(*sys.version_info)
    user.write(".venv/pyvenv.cfg", "home = /usr/bin\n")
    user.write(".venv/bin/check", f"#!/bin/sh\ncat {user.project}/a.py | grep chat\n").chmod(0o755)
    user.write(f".venv/lib/{version}/site-packages/own.pth", f"{user.project}\n")
    user.write("node_modules/left/index.js", "theirs\n")
    user.write("dist/bundle.js", "built\n")
    folder = await in_worktree(perch, Permissions.AUTO_REVIEW)
    await perch.turn(edit(2, "'chat'"), bash("check; git status -s; echo more >> made.txt"))
    assert perch.told[-1].startswith("    return 'chat'\n M a.py")
    assert "Not applied yet: a.py, made.txt." in await said(perch, "/worktree")
    assert (folder / f".venv/lib/{version}/site-packages/own.pth").read_text() == f"{folder}\n"
    (folder / "node_modules/left/index.js").write_text("changed\n")
    assert user.read("node_modules/left/index.js") == b"theirs\n"
    assert "own copy of .venv/, node_modules/.\nNot copied: dist/." in perch.texts("notice")[0]
    await perch.turn(text="/rewind")
    assert ((folder / "a.py").read_text(), (folder / "made.txt").exists()) == (BASE, False)


async def test_it_has_the_projects_trust_rules_and_context(perch, user, model):
    user.write("check.sh", 'pwd > "$HOME/ran"')
    team_settings(user, hooks={"Stop": hook("sh check.sh")}, permissions={"allow": ["Edit"]})
    user.perch("trust")
    folder = await in_worktree(perch, Permissions.DEFAULT)
    await perch.turn(edit(0, "0\n    # one\n    # two"))
    assert ((user.home / "ran").read_text(), perch.prompts) == (f"{folder}\n", [])
    team_settings(user, permissions={"deny": ["Read(old.py)"]})
    model.play(call("readLocalFile", path="old.py"))
    selection = Attachment(AttachmentKind.SELECTION, user.project / "a.py", (5, 6))
    await perch.session.send(perch.chat_id, "This one.", [selection])
    await perch.session.wait(perch.chat_id)
    assert "7\tdef step_1():\n8\t    return 1" in model.requests[-1].text
    assert "off limits" in perch.told[-1]


async def test_it_outlasts_the_process_and_nothing_unapplied_goes_unasked(user, model):
    user.configure(model.config())
    async with Harness(user, model).running() as first:
        folder = await in_worktree(first)
        await first.turn(edit(4, "'four'"), text="Name four.")
    async with Harness(user, model).running() as perch:
        perch.chat, perch.chat_id = await perch.open(first.chat_id), first.chat_id
        assert (await perch.session.recent(9))[0].worktree == folder.as_uri()
        assert await said(perch, "/worktree discard", "Keep it") == "The worktree stays."
        assert "a.py" in perch.prompts[0]["question"]
        assert await said(perch, "/worktree branch four") == "The branch four has this chat's work."
        assert user.git("log", "--format=%s", "main..four") == "Name four.\n"
        assert "return 'four'" in user.git("show", "four:a.py")
        assert (await said(perch, "/worktree discard")).startswith("The worktree is removed.")
        with pytest.raises(UsageError, match="worktree is gone"):
            await perch.start("Go on.")
    assert (folder.exists(), user.git("worktree", "list").count("\n")) == (False, 1)
    assert (user.git("for-each-ref", "refs/perch"), user.read("a.py").decode()) == ("", BASE)


async def test_outside_a_repository_it_says_why_not(perch, user):
    (user.project / ".git").rename(user.home / "git")
    with pytest.raises(UsageError, match="needs a git repository, and project is not in one"):
        await in_worktree(perch)


async def test_a_setting_or_a_mistyped_command_makes_no_worktree(perch, user):
    user.write(".claude/commands/go.md", "Do it.")
    folder = await in_worktree(perch)
    for text in "/effort low", "/unknown":
        await perch.turn(text=text)
    assert (folder.exists(), await perch.session.recent(9)) == (False, [])
    assert not any("is gone" in text for text in perch.texts("notice"))
    assert (await perch.turn(text="/go"))["stopReason"] == "done"
    assert (folder / "a.py").exists()


async def test_a_file_that_the_chat_only_ignores_is_not_deleted(perch, user):
    user.write("data/results.csv", "1,2\n")
    await in_worktree(perch)
    await perch.turn(bash("echo data/ >> .gitignore"))
    await said(perch, "/worktree branch kept")
    assert (await said(perch, "/worktree apply")).startswith("Applied 1 file.")
    assert user.read("data/results.csv") == b"1,2\n"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo KEY=new > .env", ".env"),
        ("git init -q sub; echo x > sub/a", "sub/"),
        (
            "git -c user.name=a -c user.email=a@b commit -m x --allow-empty; git checkout @~",
            "1 commit",
        ),
    ],
)
async def test_discard_asks_about_work_that_apply_leaves_behind(perch, script, named):
    await in_worktree(perch)
    await perch.turn(bash(script), edit(7, "'seven'"))
    assert (await said(perch, "/worktree apply")).startswith("Applied 1 file.")
    await said(perch, "/worktree discard", "Keep it")
    assert perch.prompts[-1]["question"].endswith(f"files lack: {named}.")


async def test_it_stays_with_its_own_folder_and_no_link_leads_back_there(perch, user):
    user.write("pkg/i.js", "mine\n")
    (user.project / "node_modules").mkdir()
    (user.project / "node_modules/pkg").symlink_to(user.project / "pkg")
    await in_worktree(perch)
    await perch.turn(bash("echo chat > node_modules/pkg/i.js"))
    assert user.read("pkg/i.js") == b"mine\n"
    (other := user.folder / "other").mkdir()
    perch.session.set_folders([other, user.project])
    await said(perch, "/worktree apply")
    assert (user.read("pkg/i.js"), list(other.iterdir())) == (b"chat\n", [])


async def test_why_names_the_request_behind_an_applied_line(perch, user):
    await in_worktree(perch)
    await perch.turn(edit(5, "'five'"), text="Spell out five.")
    await perch.turn(bash("sed -i 's/return 9$/return \"nine\"/' a.py"), text="And nine.")
    user.write("a.py", "# typed since\n" + BASE)
    await said(perch, "/worktree apply")
    await said(perch, "/worktree discard", "Discard it")
    found = [await perch.session.line_history.why(user.project / "a.py", n) for n in (22, 38, 0)]
    assert [one.request for one in found] == ["Spell out five.", "And nine.", None]
    assert found[0].model == "lab/main"
