"""Consolidation lands whole or not at all, and scheduled jobs run once."""

import contextlib
import datetime
import json
import os
import sqlite3
import subprocess
import sys
import time

import anyio
import pytest

from perch_lsp.errors import PerchError
from perch_lsp.learning.schedule import next_time
from perch_lsp.workspace import disk
from tests.learning.school import END, remember, skill, texts, timelearn, undo
from tests.support.harness import happened
from tests.support.scripted import call, error, hold, truncated

pytestmark = pytest.mark.anyio
UPDATE = "perch/learning/update"
USER = "# Me\r\n\r\n* Likes tea.\r\n* Is on holiday until May 2020.\r\n* Uses Vim.\r\n"
MERGE = remember("Likes tea, green above all.", None, "MEMORY.md", replaces=["Likes tea", "green"])
DROP = call("forget_memory", id="holiday", reason="That is past.")
JOIN = skill("release", "Tag, then build.", replaces="tag, build")
AFTER = {"Likes tea, green above all.", "Uses Vim.", "release: How to do it."}


@pytest.fixture
def before(school):
    school.write("USER.md", USER)
    school.write("MEMORY.md", "- Drinks green tea. <!-- 2024-05-06 -->\n")
    for name in ("tag", "build"):
        school.write(f"skills/{name}/SKILL.md", f"---\ndescription: To {name}.\n---\nJust {name}.")
    return school.tree()


async def test_it_merges_drops_and_is_undone_to_the_byte(school, perch, before):
    await perch.turn(text="A chat's words.")
    listed = await timelearn(perch)
    said = await school.consolidate(perch, MERGE, DROP, JOIN)
    assert said.startswith("Consolidated 6 lessons of assistant: 1 kept, 4 merged, 1 dropped")
    assert "Dropped “Is on holiday until May 2020.” (That is past.)" in said
    assert "Just build." in school.seen
    assert "chat's words" not in school.seen
    assert set(await texts(perch)) == {*AFTER, "Dropped 1 lesson: That is past."}
    assert school.read("MEMORY.md") == "- Likes tea, green above all. <!-- 2024-05-06 -->\n"
    after = school.tree()

    redo = (await undo(perch, (await timelearn(perch))[0]["id"])).split()[-1].rstrip(".")
    assert school.tree() == before
    assert sorted(await timelearn(perch), key=str) == sorted(listed, key=str)
    await undo(perch, redo)
    assert school.tree() == after


async def test_roost_keeps_what_a_local_chat_taught_from_a_hosted_model(school, perch, user, model):
    catalog, named = user.perch_home / "models.toml", (user.perch_home / "config.toml").read_text()
    by_roost = named.replace('"school/learner"', '"roost"')
    hosted = '["school/learner"]\nlocal = false\n'
    catalog.write_text(hosted)
    school.write("USER.md", "Likes tea.\n")
    user.configure(by_roost)
    await school.consolidate(perch)
    assert "Likes tea." in school.seen

    user.configure(named)
    await school.teach(perch, remember())
    asked = len(school.learner.requests)
    user.configure(by_roost)
    with pytest.raises(PerchError, match=r"local model, and none answers now.*learning_model"):
        await perch.session.lessons.consolidate("assistant")
    catalog.write_text(f'{hosted}["lab/main"]')
    await perch.session.lessons.consolidate("assistant")
    assert "Indents with tabs." in model.requests[-1].text
    assert len(school.learner.requests) == asked

    user.configure(named)
    await school.consolidate(perch)
    assert "Indents with tabs." in school.learner.requests[-1].text


async def test_it_invents_nothing_and_keeps_projects_apart(school, perch):
    school.write(
        "MEMORY.md", "- Uses uv. <!-- only in /a -->\n- Uses uv too. <!-- only in /b -->\n"
    )
    school.write("USER.md", "- Likes tea.\n- Likes figs.\n")
    await school.consolidate(
        perch,
        remember("Adores surprises.", "Likes tea"),
        skill(),
        remember("Uses uv.", None, replaces=["Uses uv.", "Uses uv too."]),
        call("forget_memory", id="Likes tea."),
        remember("Uses uv for all.", None, replaces="Uses uv.", scope="everywhere"),
        call("forget_memory", id="Likes tea.", reason="Merged."),
        call("forget_memory", id="Likes figs.", reason="Merged."),
        remember("Likes tea and figs.", None),
    )
    results = school.learner.requests[-1].results
    assert [one.startswith("Refused") for one in results] == [True] * 4 + [False] * 4
    entries = {entry["text"]: entry["origin"] for entry in await timelearn(perch)}
    assert entries["Uses uv for all."] == "consolidation; only in /a"
    assert entries["Likes tea and figs."] == "consolidation"


@pytest.mark.parametrize("ending", [error(400), truncated(END)], ids=["error", "cut off"])
async def test_a_pass_that_does_not_finish_changes_nothing(school, perch, before, ending):
    school.learner.play([MERGE, DROP, JOIN], ending)
    with pytest.raises(PerchError):
        await perch.session.lessons.consolidate("assistant")
    assert school.tree() == before


async def test_a_full_disk_halfway_changes_nothing(school, perch, before, monkeypatch):
    def write(path, data, write=disk.write_atomically):
        if path.parent.name == "release":
            raise OSError(28, "No space left on device", str(path))
        write(path, data)

    monkeypatch.setattr(disk, "write_atomically", write)
    with pytest.raises(PerchError, match="No space left"):
        await school.consolidate(perch, MERGE, DROP, JOIN)
    assert school.tree() == before
    assert await perch.session.lessons.journal("assistant") == []


@pytest.mark.parametrize(("old", "lands"), [("Uses Vim.", True), ("Likes tea.", False)])
async def test_what_the_user_edits_meanwhile_is_kept(school, perch, before, old, lands):
    edited = USER.replace(old, "Edited.") + "Added."
    school.learner.play([MERGE, DROP, JOIN], lambda _: school.write("USER.md", edited) or END)
    with contextlib.nullcontext() if lands else pytest.raises(PerchError, match="edited meanwhile"):
        await perch.session.lessons.consolidate("assistant")
    if lands:
        assert school.tree()["USER.md"] == b"# Me\r\n\r\n* Edited.\r\nAdded."
    else:
        assert school.tree() == before | {"USER.md": edited.encode()}


async def test_more_than_fits_is_read_in_parts_and_lands_once(school, perch, learner):
    school.write("USER.md", "".join(f"- Habit {n}: {'long ' * 60}\n" for n in range(40)))
    too_long = error(400, "Too long.", code="context_length_exceeded")

    def step(request):
        if len(request.text) > 9000:
            return too_long
        first = request.user_texts[0].partition("[")[2][:8]
        return END if request.results else call("forget_memory", id=first, reason="Stale.")

    learner.play(*[step] * 20)
    said = await perch.session.lessons.consolidate("assistant")
    parts = [r.text for r in learner.requests if len(r.text) <= 9000 and not r.results]
    assert [sum(f"Habit {n}:" in part for part in parts) for n in range(40)] == [1] * 40
    assert f"{len(parts)} dropped" in said
    assert len({one.made_in for one in await perch.session.lessons.journal("assistant")}) == 1


def make_due(user):
    with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database, database:
        database.execute("UPDATE jobs SET next_at = next_at - 8 * 86400")


def test_two_servers_make_up_a_missed_job_once(school, user, command, connect, learner, before):
    assert "0 3 * * *" in command("learn", "auto", "assistant").stdout
    make_due(user)
    learner.play(held := hold(DROP), END)
    clients = [connect().initialize(features=[UPDATE]) for _ in range(2)]
    assert held.reached.wait(60)
    for client in clients:  # both are up, and have it as due
        [job] = client.request("perch/jobs/list")["jobs"]
        assert datetime.datetime.fromisoformat(job["nextAt"]).timestamp() < time.time()
    held.release()
    assert command("jobs", "run-due").stdout == "No job is due.\n"
    for client in clients:
        client.close()
    assert len(learner.requests) == 2
    [job] = json.loads(command("jobs", "--json").stdout)
    assert "1 dropped" in job["outcome"]
    assert datetime.datetime.fromisoformat(job["nextAt"]).timestamp() > time.time()


def test_a_kill_while_the_model_works_loses_nothing(
    school, user, command, connect, learner, before
):
    command("learn", "auto", "--at", "@weekly")
    make_due(user)
    learner.play([MERGE, DROP, JOIN], held := hold(END))
    client = connect().initialize()
    assert held.reached.wait(60)
    client.process.kill()
    client.process.wait()
    assert school.tree() == before
    learner.play(error(400, "Out of order."))
    made_up = command("jobs", "run-due")
    assert (made_up.returncode, "Out of order" in made_up.stderr) == (1, True)
    assert "Failed: " in command("jobs").stdout


KILLED_WHILE_SAVING = """
import os, sys, anyio
import perch_lsp.learning.ledger
from perch_lsp.home import Home
from perch_lsp.knowledge.memory_file import MemoryEntry
from perch_lsp.learning.ledger import Ledger
from perch_lsp.learning.lessons import LessonChange, StoredLesson
from perch_lsp.learning.lesson_files import LessonFiles
from perch_lsp.store.database import Database

def moved(old, place):
    return StoredLesson("assistant", "memory", place, MemoryEntry(f"Still {old.text}"))

def merge(home, writes):
    def write(*arguments, write=LessonFiles._write):
        writes.pop() if writes else os.kill(os.getpid(), 9)
        write(*arguments)

    LessonFiles._write = write
    ids = (f"p{number:07}" for number in range(100))
    perch_lsp.learning.ledger.new_pass_id = lambda: next(ids)
    ledger = Ledger(home, Database(home), "assistant")
    tea, figs = ledger.files.read()[0]
    crossed = [
        LessonChange([old], moved(old, other.place))
        for old, other in [(tea, figs), (figs, tea)]
    ]
    anyio.run(ledger.apply, "consolidation", "consolidation", crossed)

for writes, folder in enumerate(sys.argv[1:]):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 9
    else:
        os.environ["PERCH_HOME"] = folder
        merge(Home.find(), [None] * writes)
        os._exit(0)
"""


async def test_a_kill_between_any_two_writes_loses_no_entry(school, user):
    homes = [user.folder / f"killed-{writes}" for writes in range(4)]
    for home in homes:
        school.folder = home / "agents" / "assistant"
        school.write("USER.md", "- tea\n")
        school.write("MEMORY.md", "- figs\n")
    subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *homes], env=user.env, check=True)
    for home in homes:
        school.folder, user.env["PERCH_HOME"] = home / "agents" / "assistant", str(home)
        assert all(word in str(school.tree()) for word in ("tea", "figs"))
        async with school.open() as perch:
            assert sorted(await texts(perch)) == ["Still figs", "Still tea"]
            await undo(perch, "p0000000")
        assert school.tree() == {"USER.md": b"- tea\n", "MEMORY.md": b"- figs\n"}


async def test_a_job_that_is_turned_off_while_it_runs_stays_off(school, perch, user, before):
    jobs = perch.session.scheduler
    await jobs.set_nightly("assistant", "0 3 * * *", as_trainer=True)
    make_due(user)
    school.learner.play(held := hold(END))
    async with anyio.create_task_group() as group:
        group.start_soon(jobs.run_due)
        await happened(held.reached)
        await jobs.set_nightly("assistant", None, as_trainer=True)
        held.release()
    assert await jobs.rows() == []


@pytest.mark.parametrize("start", ["2026-03-27T12:00+01:00", "2026-10-23T12:00+02:00"])
def test_a_job_runs_once_a_night_when_the_clocks_change(monkeypatch, start):
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        moments = [datetime.datetime.fromisoformat(start).timestamp()]
        for _ in range(4):
            moments.append(next_time("30 2 * * *", moments[-1] + 1))
        days = [datetime.datetime.fromtimestamp(moment).day for moment in moments]
    time.tzset()
    assert days == list(range(days[0], days[0] + 5))
