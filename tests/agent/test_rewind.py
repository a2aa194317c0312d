import os
import random

import anyio
import pytest

from perch_lsp import wire
from perch_lsp.agent.changes.rewind import KEEP, REVERT
from perch_lsp.review.reverting import Reverter
from tests.support.harness import ALLOW, WAIT, Harness, bash
from tests.support.processes import Pids
from tests.support.scripted import APIS, call, hold, say, think

pytestmark = pytest.mark.anyio


def edit(path, old, new):
    return call("editLocalFile", path=path, old_text=old, new_text=new)


@pytest.fixture
async def wheel(perch):
    await perch.new(permissions="take-the-wheel")
    return perch


async def rewind(perch, arguments="", answers=()):
    turn = await perch.turn(text=f"/rewind {arguments}", answers=answers)
    assert turn["stopReason"] == "done", perch.texts("notice")
    return perch.texts("notice")[-1]


@pytest.mark.parametrize("permissions", ["default", "take-the-wheel"])
async def test_every_kind_of_change_goes_back_exactly_and_comes_again(perch, user, permissions):
    for name in ["edited", "moved", "copied/a", "doomed/deep/a", "swapped", "nested/a", "gone"]:
        user.write(name, b"1\r\n\xe9\n")
    user.write("run.sh", "").chmod(0o755)
    user.write("blob", b"\0\1")
    (user.project / "link").symlink_to("edited")
    (user.project / "doomed/empty").mkdir()
    user.git("init", "-q", "nested")
    start = user.tree()
    await perch.new(permissions=permissions)
    turn = await perch.turn(
        edit("edited", "1", "2"),
        call("moveLocalFile", source="moved", destination="new/place"),
        edit("new/place", "1", "3"),
        call("copyLocalFile", source="copied", destination="copy"),
        call("createDirectory", path="made/inner"),
        call("writeLocalFile", path="fresh/a", content="x"),
        call("deleteLocalFile", path="doomed"),
        bash(
            "echo more >> edited; echo x >> blob; echo x > nested/a; chmod -x run.sh; "
            "rm gone swapped; mkdir swapped; touch swapped/a; ln -sf blob link"
        ),
        answers=[ALLOW] * 8,
    )
    assert {file["path"]: file["change"] for file in turn["files"]}["gone"] == "delete"
    end = user.tree()
    assert "conflict" not in await rewind(perch, "files")
    assert user.tree() == start
    await rewind(perch, "undo")
    assert user.tree() == end
    await rewind(perch, "files")
    assert user.tree() == start


async def test_the_users_later_work_is_merged_or_reported(wheel, user):
    for name in ("merged", "fought"):
        user.write(name, "a\nb\nc\n")
    await wheel.turn(bash("sed -i s/a/A/ merged fought; echo x > made"))
    user.write("merged", "A\nb\nc\nmine\n")
    user.write("fought", "A mine\nb\nc\n")
    user.write("made", "x\nmine\n")
    user.write("data/x", "mine")
    user.write(".gitignore", "data/\n")
    report = await rewind(wheel)
    assert "Reverted merged.\nIn conflict" in report
    assert "- fought:1, made:2: it has been changed there since" in report
    texts = [user.read(name) for name in ("merged", "fought", "made", "data/x", ".gitignore")]
    assert texts == [b"a\nb\nc\nmine\n", b"A mine\nb\nc\n", b"x\nmine\n", b"mine", b"data/\n"]


@pytest.mark.parametrize("api", APIS)
async def test_a_rewound_chat_forgets_and_can_remember_again(user, model, api):
    user.configure(model.config(api))
    user.write("f", "0\n")
    async with Harness(user, model).running() as perch:
        await perch.new(permissions="take-the-wheel")
        for n in (1, 2, 3):
            await perch.turn([think("Hm."), edit("f", f"{n - 1}", f"{n}")], text=f"Wish {n}.")
        assert await rewind(perch, "list") == "1. Wish 3.\n2. Wish 2.\n3. Wish 1."
        await rewind(perch, "2")
        assert [turn.get("rewound") for turn in perch.items("turn")[:3]] == [None, True, True]
    async with Harness(user, model).running() as again:
        again.chat = await again.open(perch.chat.id)
        shown = wire.dump(again.chat.transcript.page(None, 99)[0])
        assert [item["text"] for item in shown if item["kind"] == "userMessage"] == [
            "Wish 1.",
            "/rewind 2",
        ]
        assert user.read("f") == b"1\n"
        await rewind(again, "undo")
        await again.turn(text="Wish 4.")
        assert (user.read("f"), model.requests[-1].text.count("Wish")) == (b"3\n", 4)
        await rewind(again, "3 chat")
        await again.turn(text="Wish 5.")
        assert (user.read("f"), model.requests[-1].text.count("Wish")) == (b"3\n", 2)
        assert "stay out" in await rewind(again, "undo")
        await again.turn(text="Wish 6.")
        assert model.requests[-1].text.count("Wish") == 3


async def test_after_a_rewind_the_model_knows_only_what_is_true(wheel, user, model):
    user.write("f", "a\n")
    await wheel.turn(call("readLocalFile", path="f"), edit("f", "a", "b"))
    await rewind(wheel, "files")
    await wheel.turn(call("readLocalFile", path="f"))
    assert "The user reverted your changes to f." in model.requests[-1].text
    await rewind(wheel, "2 chat")
    assert "not read all of it" in await wheel.tool("writeLocalFile", path="f", content="")
    assert "Workspace folders" in model.requests[-1].text


async def test_cancelling_a_turn_and_sending_it_again_keeps_the_one_before(wheel, user, model):
    user.write("f", "a\n")
    await wheel.turn(edit("f", "a", "b"))
    model.play(hold(say("Second")))
    await wheel.start("Two.")
    await wheel.until(lambda: "Second" in wheel.texts("message"))
    await wheel.start("/rewind")
    assert wheel.texts("notice")[-1] == "Stop the turn before you rewind."
    await wheel.session.cancel(wheel.chat.id)
    await wheel.turn(text="Two.")
    await rewind(wheel, "2")
    assert user.read("f") == b"b\n"


async def test_a_cancelled_commands_changes_are_covered(wheel, user, model):
    pids = Pids(user.folder)
    model.play(bash(f"touch made; echo $$ > {pids.path}; sleep 600"))
    await wheel.start()
    await anyio.to_thread.run_sync(pids.read)
    await wheel.session.cancel(wheel.chat.id)
    assert "Deleted what didn't exist before: made." in await rewind(wheel)


@pytest.mark.parametrize("by", ["perch", "user"])
async def test_what_a_branch_switch_brought_in_stays(wheel, user, by):
    user.write("f", "main\n")
    user.commit()
    user.git("checkout", "-qb", "other")
    user.write("f", "other\n")
    user.write("g", "other\n")
    user.commit()
    user.git("checkout", "-q", "main")
    if by == "perch":
        await wheel.turn(bash("git checkout -q other && touch ours"))
    else:
        await wheel.turn(edit("f", "main", "other"), bash("touch ours"))
        user.git("checkout", "-qf", "other")
    await rewind(wheel)
    assert user.git("status", "--porcelain") == ""


async def test_a_committed_change_is_still_perchs(wheel, user):
    user.write("f", "a\n")
    user.commit()
    await wheel.turn(
        bash("echo b > f && git -c user.name=T -c user.email=t@example.com commit -qam x")
    )
    await rewind(wheel)
    assert user.read("f") == b"a\n"


@pytest.mark.parametrize(("answer", "left"), [(None, True), (KEEP, True), (REVERT, False)])
async def test_a_background_tasks_changes_are_asked_about(wheel, user, answer, left):
    await wheel.turn(
        call("run_in_background", command="touch built"),
        call("wait_for_background_task", id="1"),
        call("writeLocalFile", path="sure", content=""),
    )
    await rewind(wheel, answers=[{"answer": answer}])
    assert "- built: it changed while a background task ran" in wheel.prompts[0]["question"]
    assert list(user.tree()) == ["built"] * left


async def test_another_chats_edit_during_a_command_is_left_alone(wheel, user, model):
    begun, release = Pids(user.folder), user.folder / "release"
    os.mkfifo(release)
    model.play(bash(f"echo $$ > {begun.path}; cat {release}; touch ours"))
    first, turn = wheel.chat, await wheel.start()
    await anyio.to_thread.run_sync(begun.read)
    await wheel.new(permissions="take-the-wheel")
    await wheel.turn(call("writeLocalFile", path="theirs", content="x"))
    await anyio.to_thread.run_sync(release.write_text, "")
    await turn.ended.wait()
    wheel.chat, wheel.chat_id = first, first.id
    assert "Deleted what didn't exist before: ours.\n" in await rewind(wheel)
    assert (list(user.tree()), wheel.prompts) == (["theirs"], [])


async def test_a_rewind_that_is_stopped_at_its_question_changes_nothing(wheel, user):
    await wheel.turn(
        call("run_in_background", command="touch built"), call("wait_for_background_task", id=1)
    )
    wheel.answers.append(WAIT)
    await wheel.start("/rewind")
    await wheel.until(lambda: wheel.prompts)
    await wheel.session.cancel(wheel.chat.id)
    assert (list(user.tree()), len(wheel.chat.log.requests())) == (["built"], 1)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow
async def test_whatever_everyone_did_the_users_text_survives_a_rewind(wheel, user, seed):
    chance, names = random.Random(seed), ["a", "b", "d/c"]
    for name in names[:2]:
        user.write(name, "".join(f"{name}{n}\n" for n in range(6)))

    def files():  # checkpoints don't hold empty folders
        return {name: file for name, file in user.tree().items() if name != "d"}

    start, numbers = files(), iter(range(10**6))

    def lines(name):
        path = user.project / name
        return path.read_text().splitlines(keepends=True) if path.exists() else []

    def the_users():
        paths = [path for path in user.project.rglob("*") if path.is_file()]
        return {line for path in paths for line in path.read_text().split() if "user" in line}

    def user_types():
        name = chance.choice(names)
        text, at = lines(name), chance.randint(0, len(lines(name)))
        replaced = chance.random() < 0.4 and "user" not in "".join(text[at : at + 1])
        text[at : at + replaced] = [f"user{next(numbers)}\n"]
        user.write(name, "".join(text))

    def agent_acts():
        name, new = chance.choice(names), f"agent{next(numbers)}"
        old = chance.choice(lines(name) or ["none\n"])
        return chance.choice(
            [
                edit(name, old, f"{new}\n"),
                edit(name, old, f"{old}{new}\n"),
                edit(name, old, ""),
                bash(f"mkdir -p d; echo {new} >> {name}"),
                bash(f"sed -i '/^{old.strip()}$/s/$/\\n{new}/' {name}"),
                bash(f"sed -i '/^{old.strip()}$/d' {name}"),
                bash(f"rm {name}"),
                call("moveLocalFile", source=name, destination=chance.choice(names)),
            ]
        )

    typed = False
    for _ in range(5):
        await wheel.turn(agent_acts())
        for _ in range(chance.choice([0, 1, 2]) if seed % 5 else 0):
            user_types()
            typed = True
    before, tree = the_users(), files()
    report = await rewind(wheel, "5 files")
    assert the_users() >= before
    if not typed:
        assert files() == start
    if "conflict" not in report:
        assert b"agent" not in b"".join(data for data, _ in files().values())
    await rewind(wheel, "undo")
    assert files() == tree


async def test_the_only_copy_of_a_renamed_ignored_file_is_not_deleted_unasked(wheel, user):
    user.write(".gitignore", "*.env\n")
    for name in ("a.env", "plain"):
        os.utime(user.write(name, name), (0, 0))
    await wheel.turn(bash("mv a.env a.bak; mv plain renamed"))
    assert "a.bak: it is older than the command" in await rewind(wheel)
    assert sorted(user.tree()) == [".gitignore", "a.bak", "plain"]


async def test_uncommitted_work_that_git_replaced_can_be_brought_back(wheel, user):
    for text in ("one\n", "two\n"):
        user.write("f", text)
        user.commit()
    user.write("f", "two\nmine\n")
    await wheel.turn(bash("git checkout -qf HEAD~"))
    await rewind(wheel, answers=[{"answer": REVERT}])
    assert user.read("f") == b"two\nmine\n"


async def test_a_switch_away_and_back_brings_nothing_in(wheel, user):
    user.write("f", "a\n")
    user.commit()
    await wheel.turn(edit("f", "a", "b"))
    user.commit()
    user.git("checkout", "-q", "HEAD~")
    user.git("checkout", "-q", "main")
    await rewind(wheel)
    assert user.read("f") == b"a\n"


async def test_a_tasks_change_to_a_file_that_perch_edited_too_is_asked_about(wheel, user):
    for name in "fg":
        user.write(name, "a\n")
    await wheel.turn(call("run_in_background", command="echo task >> f; echo begun; sleep 600"))
    await wheel.until(lambda: wheel.texts("task") == ["begun\n"])
    await wheel.turn(edit("f", "a\nt", "A\nt"), edit("g", "a", "A"))
    await rewind(wheel, "2", answers=[{"answer": REVERT}])
    assert "\n- f: it changed while" in wheel.prompts[0]["question"]
    assert (user.read("f"), user.read("g")) == (b"a\n", b"a\n")


async def test_broken_settings_can_be_rewound(user, model):
    async with Harness(user, model).running() as perch:
        await perch.tool("writeLocalFile", path=".perch/config.toml", content="broken")
    assert user.perch("run", "--continue", "Go.").returncode == 2
    assert user.perch("run", "--continue", "/rewind 2").returncode == 0
    assert user.tree() == {}


async def test_the_terminal_says_that_a_save_during_a_command_goes_too(wheel, user):
    user.write("f", "old\n")
    await wheel.turn(call("writeLocalFile", path="by_tool", content="x"), bash("echo saved > f"))
    assert "If you saved f while a command ran" in await rewind(wheel)
    await rewind(wheel, "undo")
    assert user.read("f") == b"saved\n"


@pytest.mark.parametrize(
    ("second", "left"), [("/rewind 1 files", []), ("/rewind undo", ["One.", "Two."])]
)
async def test_a_rewind_sent_during_another_keeps_each_its_own(wheel, monkeypatch, second, left):
    await wheel.turn(bash("touch a"), text="One.")
    await wheel.turn(bash("touch b"), text="Two.")
    revert, reached, go_on = Reverter.revert, anyio.Event(), anyio.Event()

    async def first_is_slow(reverter, entries):
        if not reached.is_set():
            reached.set()
            await go_on.wait()
        await revert(reverter, entries)

    monkeypatch.setattr(Reverter, "revert", first_is_slow)
    turn = await wheel.start("/rewind 2")
    await reached.wait()
    await wheel.start(second)
    go_on.set()
    await turn.ended.wait()
    assert (turn.item.stop_reason, wheel.chat.log.user_texts()) == ("done", left)


def test_a_rewind_in_a_new_chat_points_to_continue(user, model):
    done = user.perch("run", "/rewind")
    assert done.returncode != 0
    assert "add --continue" in done.stderr
