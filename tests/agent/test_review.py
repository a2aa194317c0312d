"""Pending changes on the disk: files as a whole, git, restarts, and what the model hears."""

import pytest

from perch_lsp.errors import PerchError
from perch_lsp.types.pending import Selection
from tests.support.harness import ALLOW, Harness, bash
from tests.support.scripted import call

pytestmark = pytest.mark.anyio


def edit(old, new, path="f"):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


@pytest.fixture
async def wheel(perch, user):
    user.write("f", "a\n1\n2\n3\nb\n")
    await perch.new(permissions="take-the-wheel")
    return perch


async def pending(perch):
    files = await perch.session.review.listing()
    return {f.path: (f.change, [hunk.new_text for hunk in f.hunks]) for f in files}


async def test_only_what_nobody_approved_is_pending(perch, user):
    user.write("f", "a\nb\nc\n")
    await perch.turn(edit("a", "A"), answers=[ALLOW])
    assert await pending(perch) == {}
    await perch.turn(text="/edits auto")
    await perch.turn(edit("c", "C"))
    await perch.turn(edit("A", "top\nA"), text="And.")
    await perch.turn(text="/changes")
    assert perch.texts("notice")[-1] == "f: edit, 2 hunks, +2 -1"
    await perch.turn(text="/changes show f")
    assert perch.texts("notice")[-1].endswith("\n@@ line 1 @@ Go.\n+top\n@@ line 4 @@ Go.\n-c\n+C")
    await perch.turn(text="/changes accept")
    assert perch.texts("notice")[-1] == "Accepted the changes to f."


async def test_rejecting_everything_takes_back_every_kind_of_change(wheel, user):
    for name in ("moved", "deleted", "replaced", "folder/a"):
        user.write(name, b"x\r\n\xe9\n")
    start = user.tree()
    await wheel.turn(
        edit("a", "A"),
        edit("x", "y", "moved"),
        call("moveLocalFile", source="moved", destination="new/once"),
        call("moveLocalFile", source="new/once", destination="twice"),
        edit("x", "y", "deleted"),
        call("deleteLocalFile", path="deleted"),
        call("deleteLocalFile", path="replaced"),
        call("writeLocalFile", path="replaced", content="other\n"),
        call("copyLocalFile", source="folder", destination="copy"),
        call("deleteLocalFile", path="folder"),
        call("writeLocalFile", path="deep/made", content="x\n"),
        call("writeLocalFile", path="empty", content=""),
    )
    assert {path: kind for path, (kind, _) in (await pending(wheel)).items()} == {
        **dict.fromkeys(["copy", "deep/made", "empty"], "create"),
        **dict.fromkeys(["deleted", "folder"], "delete"),
        **dict.fromkeys(["f", "replaced"], "edit"),
        "twice": "move",
    }
    await wheel.turn(text="/changes reject")
    assert (user.tree(), await pending(wheel)) == (start, {})
    await wheel.turn()
    assert "The user rejected your delete of folder" in wheel.model.requests[-1].text


async def test_a_reject_never_overwrites(wheel, user):
    await wheel.turn(call("copyLocalFile", source="f", destination="g"))
    user.write("g", "mine\n")
    with pytest.raises(PerchError, match="Not rejected:\n- g:1: it has been changed there since"):
        await wheel.session.review.reject()
    assert user.read("g") == b"mine\n"


async def test_hunks_and_corrections_outlast_a_restart(user, model):
    user.write("f", "a\n1\nb\n2\nc\n")
    async with Harness(user, model).running() as first:
        await first.new(permissions="take-the-wheel")
        await first.turn([edit(x, x.upper()) for x in "abc"])
        ids = [hunk.hunk_id for hunk in (await first.session.review.listing())[0].hunks]
    user.write("f", "top\nA\n1\nB mine\n2\nC\n")
    async with Harness(user, model).running() as second:
        review = second.session.review
        (file,) = await review.listing()
        assert [(h.hunk_id, h.range.start.line, h.rewritten) for h in file.hunks] == [
            *[(ids[0], 1, False), (ids[1], 3, True), (ids[2], 5, False)]
        ]
        await review.accept(Selection(hunk_id=ids[0]))
        await review.reject(Selection(hunk_id=ids[2]), feedback="Keep it small.")
    async with Harness(user, model).running() as third:
        third.chat = await third.open(first.chat.id)
        await third.turn()
        await third.turn()
    told = model.requests[-1].text
    assert user.read("f") == b"top\nA\n1\nB mine\n2\nc\n"
    assert told.count("rewrote your change at f:4.\nFrom yours to theirs:\n-B\n+B mine") == 1
    assert (
        "rejected your change at f:6. They said: Keep it small.\nFrom yours to theirs:\n-C\n+c"
        in told
    )
    assert third.rows("SELECT kind, old, new, now, feedback FROM corrections ORDER BY line") == [
        ("rewritten", "b\n", "B\n", "B mine\n", None),
        ("rejected", "c\n", "C\n", "c\n", "Keep it small."),
    ]


async def test_another_window_sees_and_settles_them(wheel, user, model):
    async with Harness(user, model).running() as other:
        assert await pending(other) == {}
        await wheel.turn(edit("a", "A"))
        assert await pending(other) == {"f": ("edit", ["A\n"])}
        await other.session.review.accept()
    assert await pending(wheel) == {}


async def test_an_objection_at_a_prompt_is_recorded_too(perch, user):
    user.write("f", "a\n")
    await perch.turn(edit("a", "A"), answers=[{"decision": "reject", "feedback": "No capitals."}])
    assert perch.rows("SELECT path, new, feedback, told FROM corrections") == [
        ("f", "A\n", "No capitals.", 1)
    ]


async def test_committing_a_hunk_accepts_it(wheel, user):
    user.write("gone", "x")
    user.commit()
    await wheel.turn(edit("a", "A"), call("deleteLocalFile", path="gone"))
    user.git("add", "-A")
    await wheel.turn(edit("b", "B"))
    user.git("commit", "-qm", "Only what was staged")
    assert await pending(wheel) == {"f": ("edit", ["B\n"])}


async def test_a_stash_sets_hunks_aside_and_is_no_correction(wheel, user):
    user.commit()
    await wheel.turn(edit("a", "A"))
    user.git("stash", "-q")
    assert await pending(wheel) == {}
    user.git("stash", "pop", "-q")
    assert await pending(wheel) == {"f": ("edit", ["A\n"])}
    assert wheel.rows("SELECT * FROM corrections") == []


@pytest.mark.parametrize("theirs", ["theirs", "A"])
async def test_a_reject_leaves_what_a_switch_brought_in(wheel, user, theirs):
    user.commit()
    user.git("checkout", "-qb", "other")
    user.write("f", f"{theirs}\n1\n2\n3\nb\n")
    user.commit()
    user.git("checkout", "-q", "main")
    await wheel.turn(edit("a", "A"))
    user.git("checkout", "-qf", "other")
    await wheel.session.review.reject()
    assert user.git("status", "--porcelain") == ""


async def test_what_a_command_or_a_rewind_does_is_not_put_down_to_the_user(wheel, user):
    await wheel.turn(edit("a", "x=1"), edit("b", "B"), bash("sed -i 's/x=1/x = 1/; s/B/C/' f"))
    (file,) = await wheel.session.review.listing()
    shown = [(hunk.old_text, hunk.new_text, hunk.rewritten) for hunk in file.hunks]
    assert shown == [("a\n", "x = 1\n", False), ("b\n", "C\n", False)]
    await wheel.turn(text="/rewind files")
    assert (await pending(wheel), wheel.rows("SELECT * FROM corrections")) == ({}, [])


async def test_a_stash_returns_a_rewritten_hunk_and_a_deletion_too(wheel, user):
    user.write("gone", "x\n")
    user.commit()
    await wheel.turn(edit("a", "A\nA2"), call("deleteLocalFile", path="gone"))
    user.write("f", "A\nA2 mine\n1\n2\n3\nb\n")
    before = await pending(wheel)
    user.git("stash", "-q")
    assert await pending(wheel) == {}
    user.git("stash", "pop", "-q")
    assert (await pending(wheel), len(before)) == (before, 2)


async def test_a_reject_leaves_a_file_that_was_checked_out(wheel, user):
    user.write("f", "A\ntheirs\n")
    user.commit()
    user.write("f", "a\n")
    user.commit()
    await wheel.turn(edit("a", "A\nA2"))
    user.git("checkout", "-q", "HEAD~", "--", "f")
    await wheel.session.review.reject()
    assert (user.read("f"), wheel.rows("SELECT * FROM corrections")) == (b"A\ntheirs\n", [])
