"""What forking, deleting and pruning do to everything that a chat has, and a renamed folder."""

import contextlib
import random
import sqlite3
import zlib

import pytest

from perch_lsp.errors import UsageError
from perch_lsp.store.lessons import LessonStore
from perch_lsp.types.chats import RewindScope
from perch_lsp.types.modes import Choices, Permissions
from tests.learning.school import School, remember, texts
from tests.support.harness import WAIT, bash
from tests.support.scripted import ScriptedModel, call, say

pytestmark = pytest.mark.anyio

WORD = "zebrafinch"


@pytest.fixture
def school(user, model):
    with ScriptedModel() as learner:
        yield School(user, model, learner)


def holding(user, word):
    """The files in the home folder that have the word. The search index may lack its start."""
    files = (path for path in user.home.rglob("*") if path.is_file())
    return sorted(path.name for path in files if word[2:].encode() in path.read_bytes().lower())


def change(user, statement):
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database, database:
        database.execute("PRAGMA secure_delete = OFF")  # as in most builds of SQLite
        database.execute(statement)


def write(path, content="x\n"):
    return call("writeLocalFile", path=path, content=content)


def edit(old, new, path="big.txt"):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


async def in_worktree(perch, user):
    user.write("a.py", "x = 1\n")
    user.commit()
    info = await perch.session.new_chat(
        Choices(permissions=Permissions.TAKE_THE_WHEEL), worktree=True
    )
    perch.chat, perch.chat_id = await perch.open(info.id), info.id
    return info.worktree


async def switch(perch, chat_id):
    perch.chat, perch.chat_id = await perch.open(chat_id), chat_id


async def test_deleting_leaves_none_of_its_text_in_any_file(school, user):
    user.write("a.py", "x = 1\n")
    user.commit()
    user.write("a.py", "x = 2\n")
    async with school.open() as perch:
        await perch.turn(say("It stays."), text="Another chat about a kingfisher.")
        await perch.new(permissions="take-the-wheel")
        await perch.turn(
            bash(f"yes {WORD} | head -50000; echo {WORD} > $TMPDIR/note"),
            write("kept.txt", f"{WORD}\n"),
            call("spawn_subagent", task=f"Find the {WORD}."),
            say(f"No {WORD}."),
            say(f"{WORD} " * 3000),
            text=f"The {WORD} says: I always indent with tabs.",
        )
        await perch.session.review.accept()
        await perch.turn(write("rejected.txt", f"{WORD} again\n"), edit("2", WORD, "a.py"))
        await perch.session.review.reject(feedback=f"Not the {WORD}.")
        finding = call("report_finding", path="a.py", line=1, message=f"A {WORD}.")
        await perch.turn(finding, say("One."), text="/review")
        await school.learn(perch, remember(quote=f"{WORD} says: I always indent with tabs"))
        assert len(await perch.session.history.search(WORD, 5)) == 1
        assert perch.rows("SELECT count(*) FROM annotations") == [(1,)]
        change(user, "CREATE TABLE copied AS SELECT * FROM items")
        change(user, "DROP TABLE copied")  # which leaves the text in free pages
        assert len(holding(user, WORD)) >= 2

        text = await perch.session.history.delete(perch.chat.id)

        assert "What Perch learned from it stays (1 lesson)" in text
        assert holding(user, WORD) == []
        blobs = [zlib.decompress(data) for (data,) in perch.rows("SELECT data FROM blobs")]
        assert blobs == []
        assert await texts(perch) == ["Indents with tabs."]
        assert len(await perch.session.history.search("kingfisher", 5)) == 1
    assert holding(user, WORD) == []


async def test_lessons_of_a_deleted_local_chat_stay_local(school, user):
    async with school.open() as perch:
        await school.teach(perch, remember())
        await perch.session.close(perch.chat.id)
        change(user, "UPDATE chats SET state = json_set(state, '$.staysLocal', json('true'))")
        await perch.session.history.delete(perch.chat.id)
        assert await LessonStore(perch.app.database).any_from_a_local_chat("assistant")


async def test_deleting_names_and_removes_a_worktree(perch, user):
    folder = await in_worktree(perch, user)
    await perch.turn(bash(f"echo {WORD} > new.txt"), write("other.txt", WORD))
    asked = await perch.session.history.delete(perch.chat.id, dry_run=True)
    assert asked.endswith(
        "It has no pending changes. No lessons came from it. Its worktree is removed, with "
        "work that your saved files lack: new.txt, other.txt."
    )
    assert folder.exists()
    await perch.session.history.delete(perch.chat.id)
    assert (folder.exists(), holding(user, WORD)) == (False, [])
    assert list((user.perch_home / "checkpoints").glob("*.git")) == []
    assert user.git("for-each-ref", "refs/perch") == ""


async def test_a_fork_of_a_worktree_chat_works_in_the_project(perch, user, model):
    await in_worktree(perch, user)
    await perch.turn(write("new.txt"))
    perch.answers.append(WAIT)
    model.play(call("propose_plan", title="Tidy", steps=["Sort."]))
    await perch.session.configure(perch.chat.id, Choices(permissions=Permissions.PLAN))
    await perch.start()
    await perch.until(lambda: perch.prompts)
    await perch.session.send(perch.chat.id, "Later.", queue=True)

    await switch(perch, (await perch.session.history.fork(perch.chat.id)).chat_id)

    page = await perch.session.load(perch.chat.id, 1)
    assert page.items[0].text.startswith(f"This fork works in the project itself, {user.project},")
    assert (page.summary.worktree, page.summary.queued) == (None, [])
    assert perch.chat.options.waiting_plan is None
    await perch.session.configure(perch.chat.id, Choices(permissions=Permissions.TAKE_THE_WHEEL))
    await perch.turn(write("here.txt"))
    assert "This fork works in the project itself" in model.requests[-1].text
    assert user.read("here.txt") == b"x\n"


async def test_the_learner_reads_only_what_is_new_in_a_fork(school):
    async with school.open() as perch:
        await school.teach(perch, remember(), text="First: I always indent with tabs.")
        await switch(perch, (await perch.session.history.fork(perch.chat.id)).chat_id)
        await school.teach(perch, text="Second: I like short names.")
        task = school.learner.requests[-1].text
        assert ("First:" in task, "Second:" in task) == (False, True)


async def test_slash_commands(perch, user):
    await perch.turn(say("Hello."), text="Hi.")
    for text in "/rename A better name", "/export", "/export json out.txt", "/export out.txt":
        await perch.turn(text=text)
    assert user.read(f"chat-{perch.chat.id}.md").startswith(b"# A better name\n")
    assert user.read("out.txt").startswith(b'{\n  "chatId"')
    assert perch.texts("notice")[-1].endswith("out.txt exists already. Give another path.")
    await perch.turn(text="/fork")
    (fork,) = [one for one in await perch.session.recent(5) if one.title == "A better name (fork)"]
    assert f"--resume {fork.chat_id}" in perch.texts("notice")[-1]
    assert "/fork" not in await perch.session.history.export(fork.chat_id)


async def test_slash_commands_give_way_to_a_teams_own(perch, user, model):
    user.write(".claude/commands/export.md", "Export the orders.")
    await perch.turn(text="/export")
    assert "Export the orders." in model.requests[-1].text
    await perch.turn(text="/perch:export mine.md")
    assert user.read("mine.md").startswith(b"# ")


async def test_storage_grows_with_the_changes_and_all_can_be_taken_back(perch, user):
    rng = random.Random(1)
    original = "".join(f"key_{n} = {rng.getrandbits(128)}\n" for n in range(4000))
    user.write("big.txt", original)
    await perch.new(autoEdits=True)
    await perch.turn(*(edit(f"key_{n * 100} ", f"name_{n} ") for n in range(10)))
    first, edited = perch.chat.id, user.read("big.txt")
    await perch.new(autoEdits=True)
    await perch.session.review.accept()
    await perch.turn(*(edit(f"key_{n * 100 + 50} ", f"later_{n} ") for n in range(10)))
    await perch.session.review.reject()
    ((wholes, rest),) = perch.rows(
        """SELECT (SELECT count(*) FROM blobs),
        (SELECT sum(length(data)) FROM deltas) + (SELECT sum(length(body)) FROM rejects)"""
    )
    assert (wholes, rest < len(original) / 10) == (1, True)

    await perch.session.history.delete(first)  # whose version was the base of all the others
    await perch.session.review.undo_reject()
    assert len((await perch.session.review.listing())[0].hunks) == 10
    await perch.turn(text="/rewind 1 files")
    assert user.read("big.txt") == edited


async def test_pruning_is_off_until_the_user_asks_and_spares_what_is_needed(perch, user, model):
    await in_worktree(perch, user)
    await perch.turn(text="Worktree")
    for title, script in {"Pending": [write("b.txt")], "Old": [], "New": [], "Open": []}.items():
        await perch.session.close(perch.chat.id)
        await perch.new(autoEdits=True)
        await perch.turn(*script, text=title)
    change(user, "UPDATE chats SET updated_at = updated_at - 31 * 86400 WHERE title != 'New'")
    user.write(".perch/config.toml", "keep_chats_days = 1")
    await perch.session.preferences.set_trust(trusted=True)
    await perch.session.retention.in_background()
    assert len(await perch.session.recent(9)) == 5

    user.configure("keep_chats_days = 30\n" + model.config())
    text = await perch.session.retention.prune()
    assert text.startswith("Deleted 1 chat that had been unused for 30 days. Kept 3:")
    titles = {chat.title for chat in await perch.session.recent(9)}
    assert titles == {"Worktree", "Pending", "New", "Open"}


async def test_a_chat_resumes_in_its_renamed_folder(school, user, model):
    user.write("a.txt", "a\n")
    user.write("old.txt", "old\n")
    async with school.open() as perch:
        await perch.session.preferences.set_trust(trusted=True)
        await perch.new(autoEdits=True)
        await perch.chat.preferences.save_rules(["bash(rm old.txt)"])
        await school.teach(
            perch, remember("Deploys on Fridays.", file="MEMORY.md", scope="project")
        )
        await perch.turn(edit("a", "b", "a.txt"), bash("rm old.txt"))
        key = perch.chat.id
    (elsewhere := user.folder / "elsewhere").mkdir()
    async with school.open(elsewhere) as perch:
        with pytest.raises(UsageError, match="resume it there"):
            await perch.open(key)
    user.project = user.project.rename(user.folder / "renamed")

    async with school.open() as perch:
        await switch(perch, key)
        await perch.turn(call("memory_search", query="deploys"))
        assert "Deploys on Fridays." in perch.told[-1]
        assert perch.texts("notice")[0].endswith(
            "You haven't trusted this folder yet: /trust does that."
        )
        assert await perch.chat.preferences.saved_rules() == ["bash(rm old.txt)"]
        assert not (await perch.chat.preferences.read()).trusted
        assert [one.chat_id for one in await perch.session.history.search("tabs", 5)] == [key]
        assert [file.path for file in await perch.session.review.listing()] == ["a.txt", "old.txt"]
        await perch.session.rewind(key, "1", RewindScope.FILES)
        assert (user.read("a.txt"), user.read("old.txt")) == (b"a\n", b"old\n")
        assert not (user.folder / "project").exists()
        assert "Fridays" not in await school.first_request(perch)
        assert await perch.chat.preferences.saved_rules() == []


async def test_a_chat_can_go_back_to_a_folder_that_was_only_away(school, user):
    user.write("a.txt", "a\n")
    async with school.open() as perch:
        await perch.new(autoEdits=True)
        await perch.turn(edit("a", "b", "a.txt"))
        key = perch.chat.id
    (elsewhere := user.folder / "elsewhere").mkdir()
    away = user.project.rename(user.folder / "away")
    async with school.open(elsewhere) as perch:
        await perch.open(key)
    away.rename(user.project)
    async with school.open() as perch:
        await perch.open(key)
        assert [file.path for file in await perch.session.review.listing()] == ["a.txt"]
