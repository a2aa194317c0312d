"""A reject or a rewind never loses a text, and a reject can be undone."""

import os
import shutil

import anyio
import pytest

from perch_lsp.agent.changes.rewind import DISCARD, KEEP
from perch_lsp.errors import PerchError
from perch_lsp.review.review import NotRejected
from perch_lsp.review.undoing import files
from perch_lsp.types.pending import OnConflict, Selection
from tests.support import shop
from tests.support.harness import Harness, bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio
COMMENTED = shop.AFTER["cart.ts"].replace("let discount = 0;", "let discount = 0; // in pence")


@pytest.fixture
async def wheel(perch, user):
    shop.write_shop(user)
    await perch.new(permissions="take-the-wheel")
    return perch


async def take_back(perch, how, answers=()):
    await perch.turn(
        text={"reject": "/changes reject", "rewind": "/rewind files"}[how], answers=answers
    )
    return perch.texts("notice")[-1]


async def test_a_rewritten_function_is_one_hunk(wheel):
    await wheel.turn(shop.REWRITE)
    ((hunk,),) = (file.hunks for file in await wheel.session.review.listing())
    assert (hunk.old_text + "}\n", hunk.new_text + "}\n") == (shop.OLD_TOTAL, shop.NEW_TOTAL)


@pytest.mark.parametrize("choice", OnConflict)
async def test_a_conflict_is_shown_at_its_line_and_the_user_chooses(wheel, user, choice):
    review = wheel.session.review
    await wheel.turn(*shop.SCRIPT)
    user.write("cart.ts", COMMENTED)
    assert (await review.listing())[0].hunks[0].conflicts == [15]
    with pytest.raises(NotRejected, match=r"- cart.ts:16: you have changed it there since"):
        await review.reject()
    assert shop.texts(user) == shop.BEFORE | {"cart.ts": COMMENTED}
    await review.reject(on_conflict=choice)
    text, mine = user.read("cart.ts").decode(), "  let discount = 0; // in pence\n"
    assert await review.listing() == []
    if choice is OnConflict.MERGE:
        assert (mine in text, "taxable" in text, "sum * 1.2" in text) == (True, False, True)
    else:
        assert text == (COMMENTED if choice is OnConflict.KEEP else shop.CART)
    if choice is not OnConflict.KEEP:
        await review.undo_reject()
        assert user.read("cart.ts").decode() == COMMENTED
        assert (await review.listing())[0].hunks[0].conflicts == [15]


@pytest.mark.parametrize(
    ("how", "answer", "expected"),
    [
        ("rewind", None, COMMENTED),
        ("rewind", KEEP, COMMENTED),
        ("rewind", DISCARD, shop.CART),
        ("reject", None, COMMENTED),
        ("reject", "Restore the old text, and drop my changes there", shop.CART),
    ],
    ids=range(5),
)
async def test_a_command_asks_about_a_conflict_and_leaves_no_half(
    wheel, user, how, answer, expected
):
    await wheel.turn(*shop.SCRIPT)
    user.write("cart.ts", COMMENTED)
    await take_back(wheel, how, [{"answer": answer}])
    assert "\n- cart.ts:16: " in wheel.prompts[0]["question"]
    assert shop.texts(user) == shop.BEFORE | {"cart.ts": expected}
    await wheel.turn(text="/rewind undo" if how == "rewind" else "/changes undo")
    assert user.read("cart.ts").decode() == COMMENTED


MOVES = {
    "tools": [
        call("writeLocalFile", path="core.ts", content=f"// Moved.\n{shop.REPORT}"),
        call("deleteLocalFile", path="report.ts"),
    ],
    "mv": [bash("mv report.ts core.ts")],
    "mv and edit": [bash("mv report.ts core.ts; sed -i s/Your/The/ core.ts")],
    "append": [bash("cat report.ts >> tax.ts; rm report.ts")],
    "overwrite": [bash("mv report.ts tax.ts")],
}


@pytest.mark.parametrize("how", ["reject", "rewind"])
@pytest.mark.parametrize("move", MOVES)
async def test_nothing_is_removed_until_what_replaces_it_is_back(wheel, user, move, how):
    start = user.tree()
    await wheel.turn(*MOVES[move])
    user.write("report.ts", "mine\n")
    end = user.tree()
    assert "report.ts: another file has taken its name" in await take_back(wheel, how)
    assert user.tree() == end
    (user.project / "report.ts").unlink()
    await wheel.session.review.reject()
    assert user.tree() == start


async def test_a_created_file_that_now_holds_the_users_is_not_removed_alone(wheel, user):
    start = user.tree()
    await wheel.turn(call("writeLocalFile", path="new", content="x\n"), bash("mv report.ts new"))
    with pytest.raises(NotRejected, match="new: it has the only copy of text that was in report"):
        await wheel.session.review.reject(Selection(user.project / "new"))
    assert user.read("new").decode() == shop.REPORT
    await wheel.session.review.reject()
    assert user.tree() == start


@pytest.mark.parametrize("how", ["reject", "rewind"])
async def test_a_file_that_came_from_an_ignored_name_stays_unless_the_user_says(wheel, user, how):
    user.write(".gitignore", "*.env\n")
    user.write("notes.env", "mine\n")
    await wheel.turn(bash("mv notes.env notes.md; echo more >> notes.md"))
    assert "this may be its only copy" in await take_back(wheel, how)
    assert user.read("notes.md") == b"mine\nmore\n"


async def test_a_rewind_of_a_popped_stash_asks(wheel, user):
    user.commit()
    user.write("cart.ts", COMMENTED)
    user.git("stash", "-q")
    await wheel.turn(bash("git stash pop -q"))
    await take_back(wheel, "rewind")
    assert "cart.ts: it came from a stash that is now dropped" in wheel.prompts[0]["question"]
    assert user.read("cart.ts").decode() == COMMENTED


async def test_a_reject_says_how_to_undo_it_and_that_outlasts_a_restart(user, model):
    shop.write_shop(user)
    async with Harness(user, model).running() as first:
        await first.new(permissions="take-the-wheel")
        await first.turn(*shop.SCRIPT, call("writeLocalFile", path="new/file", content="x\n"))
        end, before = user.tree(), await first.session.review.listing()
        said = await take_back(first, "reject")
        assert said == "Rejected 4 changes in 4 files. /changes undo takes this back."
    async with Harness(user, model).running() as second:
        second.chat = await second.open(first.chat.id)
        await second.turn(text="/changes undo")
        assert (user.tree(), await second.session.review.listing()) == (end, before)
        await second.turn()
        assert "rejected" not in model.requests[-1].text
        with pytest.raises(PerchError, match="no reject to undo"):
            await second.session.review.undo_reject()


async def test_an_undo_that_conflicts_changes_nothing_and_can_be_tried_again(wheel, user):
    await wheel.turn(*shop.SCRIPT)
    await wheel.session.review.reject()
    user.write("cart.ts", shop.CART.replace("1.2", "1.25"))
    tree = user.tree()
    with pytest.raises(PerchError, match=r"can't be undone:\n- cart.ts:29: "):
        await wheel.session.review.undo_reject()
    assert user.tree() == tree
    user.write("cart.ts", f"// Mine.\n{shop.CART}")
    await wheel.session.review.undo_reject()
    assert shop.texts(user) == shop.AFTER | {"cart.ts": f"// Mine.\n{shop.AFTER['cart.ts']}"}
    assert len(await wheel.session.review.listing()) == 3


async def test_if_restoring_fails_the_other_copy_stays(wheel, user, monkeypatch):
    await wheel.turn(*MOVES["tools"], shop.ADD)
    write = files.write_file

    def disk_is_full(path, *arguments):
        if path.name == "report.ts":
            raise OSError(28, "No space left on device")
        write(path, *arguments)

    monkeypatch.setattr(files, "write_file", disk_is_full)
    with pytest.raises(
        NotRejected, match=r"core.ts: it has the only copy.*\n- report.ts: No space"
    ):
        await wheel.session.review.reject()
    assert [file.path for file in await wheel.session.review.listing()] == ["core.ts", "report.ts"]
    assert shop.REPORT in user.read("core.ts").decode()


async def test_a_moved_folder_goes_back_in_one_step(wheel, user):
    for n in range(500):
        user.write(f"vendor/p{n % 20}/{n}.js", "the same in all\n")
    start, inode = user.tree(), os.stat(user.project / "vendor/p0/0.js").st_ino
    await wheel.turn(bash("mv vendor third; echo x >> third/p1/1.js; rm third/p2/2.js"))
    await take_back(wheel, "rewind")
    assert (user.tree(), os.stat(user.project / "vendor/p0/0.js").st_ino) == (start, inode)
    assert wheel.rows("SELECT count(*) FROM changes WHERE by_rewind") == [(3,)]


async def test_a_rewind_that_is_cancelled_has_restored_before_it_removes(wheel, user, monkeypatch):
    for n in range(500):
        user.write(f"vendor/{n}.js", f"file {n}\n")
    vendor = {name: file for name, file in user.tree().items() if "vendor" in name}
    await wheel.turn(bash("mv vendor third; sed -i s/file/File/ third/*"))
    write = files.write_file

    def cancel_at_once(*arguments):
        monkeypatch.undo()
        anyio.from_thread.run_sync(turn.cancel)
        write(*arguments)

    monkeypatch.setattr(files, "write_file", cancel_at_once)
    turn = await wheel.start("/rewind")
    await turn.ended.wait()
    assert turn.item.stop_reason == "cancelled"
    assert vendor.items() <= user.tree().items()
    assert "third/0.js" in user.tree()
    await wheel.session.review.reject()
    assert "third" not in user.tree()


GENERATE = bash("mkdir gen; for n in $(seq 12); do echo file$n > gen/$n.txt; done")


async def test_a_reject_can_be_undone_after_the_checkpoints_have_expired(wheel, user):
    await wheel.turn(GENERATE)
    end = user.tree()
    (store,) = user.perch_home.glob("checkpoints/*.git")
    shutil.rmtree(store)
    await wheel.session.review.reject()
    assert "gen" not in user.tree()
    await wheel.session.review.undo_reject()
    assert user.tree() == end


async def test_the_users_file_in_a_generated_folder_can_be_kept(wheel, user):
    await wheel.turn(GENERATE)
    user.write("gen/3.txt", "mine\n")
    with pytest.raises(NotRejected, match=r"gen/3.txt:1: it has been changed there since"):
        await wheel.session.review.reject()
    await wheel.session.review.reject(on_conflict=OnConflict.KEEP)
    assert (os.listdir(user.project / "gen"), await wheel.session.review.listing()) == (
        ["3.txt"],
        [],
    )


async def test_an_undo_lists_again_only_what_was_rejected(wheel, user):
    review = wheel.session.review
    await wheel.turn(shop.ADD, bash("rm report.ts"))
    user.write("report.ts", "mine\n")
    with pytest.raises(NotRejected):
        await review.reject()
    await review.accept()
    await review.undo_reject()
    assert [file.path for file in await review.listing()] == ["tax.ts"]
