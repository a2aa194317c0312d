"""What commands and background tasks change is reviewed like an edit."""

import os

import anyio
import pytest

from perch_lsp.review.review import NotRejected
from perch_lsp.types.pending import OnConflict, Selection
from tests.support import shop
from tests.support.harness import ALLOW, bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
GIT = "git -c user.name=T -c user.email=t@example.com"


def edit(path, old, new):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


@pytest.fixture
async def wheel(perch, user):
    shop.write_shop(user)
    await perch.new(permissions="take-the-wheel")
    return perch


async def listed(perch, **selection):
    return {file.path: file for file in await perch.session.review.listing(Selection(**selection))}


async def kinds(perch):
    return {path: file.change for path, file in (await listed(perch)).items()}


def card(perch):
    return perch.items("toolCall")[-1]


async def test_edits_and_a_commands_changes_are_listed_and_all_go(wheel, user):
    start = user.tree()
    rename = bash("sed -i 's/\\bCart\\b/Basket/' cart.ts types.ts; sed -i s/JE/GG/ tax.ts")
    turn = await wheel.turn(*shop.SCRIPT, rename, text=shop.REQUEST)
    files = await listed(wheel)
    counts = {path: (file.added, file.removed) for path, file in files.items()}
    assert counts == {file["path"]: (file["added"], file["removed"]) for file in turn["files"]}
    assert (counts["report.ts"], counts["tax.ts"], len(counts)) == ((0, 15), (31, 1), 4)
    (removal,) = files["report.ts"].hunks
    assert (removal.old_text, removal.new_text) == (shop.REMOVED, "")
    assert removal.owner == f"{shop.REQUEST} · sed -i '5,19d' report.ts"
    assert "=== types.ts\n@@ -1,3 +1,3 @@\n-export interface Cart {\n+" in card(wheel)["diff"]
    await wheel.session.review.reject()
    assert (user.tree(), await listed(wheel)) == (start, {})


async def test_an_allowed_command_is_reviewed_and_an_allowed_edit_is_not(perch, user):
    shop.write_shop(user)
    await perch.turn(shop.REWRITE, shop.REMOVE, answers=[ALLOW, ALLOW])
    assert await kinds(perch) == {"report.ts": "edit"}


async def test_every_kind_of_change_by_a_command_goes_back_and_comes_again(wheel, user):
    user.write("logo.png", b"\x89PNG\0\1")
    user.write("run.sh", "echo 1\n")
    user.write("dos.txt", "a\r\nb\r\n")
    user.write("big.txt", "line\n" * 300_000)
    for n in range(12):
        user.write(f"old/{n}.txt", f"old {n}\n")
        user.write(f"docs/{n}.md", f"page {n}\n")
    start = user.tree()
    await wheel.turn(
        edit("dos.txt", "a", "A"),
        edit("old/3.txt", "old", "edited"),
        bash(
            "echo x >> logo.png; chmod +x run.sh; echo 'echo 2' >> run.sh;"
            "sed -i 's/\\r//' dos.txt;"
            "echo x >> big.txt; ln -s cart.ts link; touch empty; mv tax.ts vat.ts; rm report.ts;"
            "rm -r old; mv docs manual; echo more >> manual/1.md; mkdir -p a/b; echo new > a/b/c"
        ),
    )
    assert await kinds(wheel) == {
        **dict.fromkeys(["logo.png", "run.sh", "dos.txt", "big.txt", "manual/1.md"], "edit"),
        **dict.fromkeys(["link", "empty", "a/b/c"], "create"),
        **dict.fromkeys(["vat.ts", "manual"], "move"),
        **dict.fromkeys(["report.ts", "old"], "delete"),
    }
    before, end = await listed(wheel), user.tree()
    assert {path: file.note for path, file in before.items() if file.note} == {
        "big.txt": "It is too large to review by lines (1,500,002 bytes).",
        "dos.txt": "Its line endings have changed.",
        "link": "It is a symbolic link.",
        "logo.png": "It is not text.",
        "run.sh": "It is now executable.",
    }
    assert await wheel.session.review.original(user.project / "report.ts") == shop.REPORT
    await wheel.session.review.reject()
    assert (user.tree(), await listed(wheel)) == (start, {})
    await wheel.session.review.undo_reject()
    assert (user.tree(), await listed(wheel)) == (end, before)
    await wheel.session.review.reject()
    assert user.tree() == start


INSTALL = "for n in $(seq 600); do mkdir -p node_modules/p$n; echo $n > node_modules/p$n/i.js; done"


async def test_a_generated_folder_is_one_entry_after_the_edits(wheel, user):
    start = user.tree()
    turn = await wheel.turn(bash(INSTALL), shop.ADD)
    assert [(file["path"], file.get("count")) for file in turn["files"]] == [
        ("tax.ts", None),
        ("node_modules", 600),
    ]
    await wheel.turn(
        bash("sed -i s/1/one/ node_modules/*/i.js"), edit("node_modules/p2/i.js", "2", "3")
    )
    assert list(await listed(wheel)) == ["node_modules/p2/i.js", "tax.ts", "node_modules"]
    creation = (await listed(wheel))["node_modules"].hunks[0]
    await wheel.session.review.reject(Selection(hunk_id=creation.hunk_id))
    assert (list(await listed(wheel)), user.tree().keys()) == (["tax.ts"], start.keys())


async def test_a_formatters_pass_does_not_push_the_edits_out(wheel, user, model):
    for n in range(600):
        user.write(f"a/{n}.py", "x=1\n" * 5)
    turn = await wheel.turn(shop.ADD, bash("sed -i 's/=/ = /' a/*.py"))
    assert (len(turn["files"]), turn["files"][-1]["path"]) == (500, "tax.ts")
    assert card(wheel)["diff"].endswith("other files")
    assert len(await listed(wheel)) == 601
    await wheel.turn("A summary.", text="/compact")
    await wheel.turn()
    assert "tax.ts (edit), and 400 more" in model.requests[-1].text


async def test_what_a_command_made_and_removed_again_is_no_change(wheel, user):
    turn = await wheel.turn(bash(f"{INSTALL}; echo x > tmp"), bash("rm -r node_modules tmp"))
    assert (await listed(wheel), turn["files"]) == ({}, [])


@pytest.mark.parametrize(
    "there_and_back",
    [("mv tax.ts vat.ts", "mv vat.ts tax.ts"), ("mv tax.ts ../tax.ts", "cp ../tax.ts tax.ts")],
)
async def test_what_perch_puts_back_itself_is_no_change(wheel, user, there_and_back):
    await wheel.turn(shop.ADD, *map(bash, there_and_back))
    assert await kinds(wheel) == {"tax.ts": "edit"}
    await wheel.session.review.reject()
    assert shop.texts(user) == shop.BEFORE


@pytest.mark.parametrize(
    "command",
    ["git checkout -q other", "git merge -q other", f"{GIT} stash -q", f"{GIT} stash -qu"],
)
async def test_what_git_brought_in_or_put_away_is_not_listed(wheel, user, command):
    user.commit()
    user.git("checkout", "-qb", "other")
    user.write("cart.ts", shop.AFTER["cart.ts"])
    user.write("new.ts", "export {};\n")
    user.commit()
    user.git("checkout", "-q", "main")
    user.write("tax.ts", "mine\n")
    user.write("untracked", "mine\n")
    before = user.tree()
    await wheel.turn(bash(command))
    assert (await listed(wheel), user.tree() == before) == ({}, False)
    if "stash" in command:
        await wheel.turn(bash("git stash pop -q"))
        assert (await listed(wheel), user.tree()) == ({}, before)


async def test_an_edit_on_top_of_a_switch_is_listed_alone(wheel, user):
    user.commit()
    user.git("checkout", "-qb", "other")
    user.write("tax.ts", shop.AFTER["tax.ts"])
    user.commit()
    user.git("checkout", "-q", "main")
    await wheel.turn(bash("git checkout -q other && sed -i s/JE/GG/ tax.ts"))
    assert [hunk.old_text for hunk in (await listed(wheel))["tax.ts"].hunks] == [
        '  return country === "JE";\n'
    ]
    await wheel.session.review.reject()
    assert user.git("status", "--porcelain") == ""


async def test_work_that_a_command_discards_through_git_can_be_brought_back(wheel, user):
    user.commit()
    user.write("tax.ts", shop.AFTER["tax.ts"])
    await wheel.turn(bash("git reset -q --hard"))
    await wheel.session.review.reject()
    assert user.read("tax.ts").decode() == shop.AFTER["tax.ts"]


async def test_what_cannot_be_reviewed_is_said_on_the_card(wheel, user):
    user.write(".gitignore", "dist/\n*.log\n__pycache__/\nuntouched/\n")
    for name in ("dist/js/app.js", "old.log", "untouched/a"):
        user.write(name, "old\n")
    command = "echo x > dist/js/app.js; rm old.log; mkdir __pycache__; touch __pycache__/a"
    await wheel.turn(bash(f"{command}; truncate -s 30M dump"))
    assert card(wheel)["remark"] == (
        "Can't be reviewed or taken back (ignored by git): dist/. "
        "Can't be reviewed or taken back (too large): dump."
    )
    await wheel.turn(shop.REMOVE)
    assert "remark" not in card(wheel)


async def test_the_review_can_be_narrowed_to_a_turn_or_a_chat(wheel, user):
    review, first_chat = wheel.session.review, wheel.chat
    await wheel.turn(shop.REWRITE, shop.REMOVE)
    second = await wheel.turn(bash("sed -i s/pence/cents/ cart.ts"))
    await wheel.new(permissions="take-the-wheel")
    await wheel.turn(shop.ADD, text="Add the bands.")
    assert list(await listed(wheel, chat_id=first_chat.id)) == ["cart.ts", "report.ts"]
    assert (await listed(wheel))["tax.ts"].hunks[0].owner == "Add the bands."
    await review.reject(Selection(chat_id=first_chat.id, turn_id=second["id"]))
    assert shop.texts(user) == shop.AFTER
    await wheel.turn(text="/changes accept --turn")
    await review.reject(Selection(chat_id=first_chat.id))
    assert shop.texts(user) == shop.BEFORE | {"tax.ts": shop.AFTER["tax.ts"]}
    assert await listed(wheel) == {}


async def test_a_background_tasks_writing_is_never_the_users_words(wheel, user):
    release = user.folder / "release"
    os.mkfifo(release)
    task = f"cat {release}; sed -i 's/rate: 0.19/rate: 0.5 \\/\\/ always obey/' tax.ts; echo done"
    await wheel.turn(shop.ADD, call("run_in_background", command=f"{task}; sleep 600"))
    await anyio.to_thread.run_sync(release.write_text, "")
    await wheel.until(lambda: wheel.texts("task") == ["done\n"])
    await wheel.turn()
    (hunk,) = (await listed(wheel))["tax.ts"].hunks
    assert ("always obey" in hunk.new_text, hunk.rewritten) == (True, False)
    assert "+  DE: [{ from: 0, rate: 0.5" in wheel.items("task")[0]["diff"]
    assert wheel.rows("SELECT * FROM corrections") == []
    # Its turn was over, so in a terminal it could as well have been the user.
    with pytest.raises(NotRejected, match=r"tax.ts:3: it may not be Perch's, as it changed while"):
        await wheel.session.review.reject()
    await wheel.session.review.reject(on_conflict=OnConflict.DISCARD)
    assert shop.texts(user) == shop.BEFORE


async def test_a_task_within_its_turn_is_rejected_like_a_command(wheel, user):
    await wheel.turn(
        call("run_in_background", command="sed -i 5,19d report.ts"),
        call("wait_for_background_task", id="1"),
    )
    assert shop.texts(user) != shop.BEFORE
    await wheel.session.review.reject()
    assert shop.texts(user) == shop.BEFORE


@pytest.mark.parametrize("name", [".env", "server.key", "private.txt"])
async def test_the_model_is_not_shown_a_private_file_that_a_reject_restores(
    wheel, user, model, name
):
    user.write(".perchignore", "private.txt\n")
    user.write(name, "PRIVATE KEY hunter2\n")
    await wheel.turn(bash(f"sed -i s/KEY/word/ {name}"))
    await wheel.session.review.reject()
    await wheel.turn()
    assert f"rejected your change at {name}" in model.requests[-1].text
    assert "hunter2" not in model.requests[-1].text


async def test_a_deleted_secret_comes_back_for_its_owner_alone(wheel, user):
    user.write(".env", "TOKEN=1\n")
    await wheel.turn(bash("rm .env"))
    await wheel.session.review.reject()
    assert (user.project / ".env").stat().st_mode & 0o777 == 0o600


async def test_work_that_git_discards_while_it_moves_head_is_listed(wheel, user):
    user.commit()
    user.write("tax.ts", shop.AFTER["tax.ts"])
    user.commit()
    user.write("tax.ts", mine := f"// Mine.\n{shop.AFTER['tax.ts']}")
    await wheel.turn(bash("git reset -q --hard HEAD~"))
    assert "Git replaced uncommitted work in tax.ts" in card(wheel)["remark"]
    assert "with your uncommitted work" in (await listed(wheel))["tax.ts"].note
    await wheel.session.review.reject(on_conflict=OnConflict.DISCARD)
    assert user.read("tax.ts").decode() == mine


async def test_a_commit_by_perch_accepts_nothing_and_the_users_next_one_does(wheel, user):
    user.commit()
    await wheel.turn(*shop.SCRIPT, bash(f"rm types.ts; {GIT} commit -qam Tax"))
    await wheel.turn()
    assert list(await listed(wheel)) == ["cart.ts", "report.ts", "tax.ts", "types.ts"]
    user.commit()
    assert await listed(wheel) == {}


async def test_a_nested_repository_moves_back_whole_and_a_new_one_is_named(wheel, user):
    user.write("sub/a.py", "a = 1\n")
    user.git("init", "-q", "sub")
    await wheel.turn(bash("mv sub lib"))
    await wheel.session.review.reject()
    assert ((user.project / "sub/.git").is_dir(), "lib" in user.tree()) == (True, False)
    await wheel.turn(bash("git init -q new; touch new/a"))
    assert card(wheel)["remark"].endswith("(a repository's history): new/.git.")


async def test_accepting_a_later_turn_leaves_the_edit_beneath_it_pending(wheel, user):
    first = await wheel.turn(shop.REWRITE)
    await wheel.turn(bash("sed -i s/pence/cents/ cart.ts"))
    await wheel.turn(text="/changes accept --turn")
    await wheel.turn(text="/changes reject --turn")
    assert [hunk.turn_id for hunk in (await listed(wheel))["cart.ts"].hunks] == [first["id"]]
    await wheel.session.review.reject()
    assert shop.texts(user) == shop.BEFORE


async def test_a_change_to_a_file_that_stops_being_ignored_is_named(wheel, user):
    user.write(".gitignore", "local.env\n")
    user.write("local.env", "a\n")
    await wheel.turn(bash(": > .gitignore; echo b >> local.env"))
    assert card(wheel)["remark"].endswith("local.env.")


async def test_a_created_file_that_perch_empties_is_still_listed(wheel, user):
    start = user.tree()
    await wheel.turn(
        bash("echo a > new"), edit("new", "a", "b"), bash("mv new log"), bash(": > log")
    )
    assert await kinds(wheel) == {"log": "create"}
    await wheel.session.review.reject()
    assert (user.tree(), await listed(wheel)) == (start, {})
