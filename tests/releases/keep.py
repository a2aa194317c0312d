"""Keeps what this release stores, for every later one to open: python -m tests.releases.keep

It is kept under the version's number, or under a name that is given as an argument.
The database is kept as SQL, and the scratch folder's path as a placeholder.
"""

import contextlib
import sqlite3
import sys
import tempfile
from pathlib import Path

import anyio

from perch_lsp import __version__
from perch_lsp.types.pending import Selection
from tests.learning.school import School, remember, skill
from tests.support.harness import APPROVE, bash
from tests.support.scripted import ScriptedModel, call, say, think
from tests.support.user import User

HERE = Path(__file__).parent
SETTINGS = """effort = "medium"
max_steps = 50
max_turn_cost_usd = 2
subagent_model = "inherit"
"""
LARGE = "first\n" + f"{'.' * 999}\n" * 17  # enough for its versions to be stored as deltas
TABLES = """[rules]
deny = ["bash(git push *)"]

[agents.assistant]
trainers = ["tester"]

[mcp_servers.tickets]
command = "tickets"
enabled = false
"""


def spellings(folder):
    return {"@TOP@": str(folder), "@TOP_IN_HEX@": str(folder).encode().hex().upper()}


def restore(release, user):
    for file in (file for file in release.rglob("*") if file.is_file()):
        text = file.read_text("utf-8")
        for placeholder, real in spellings(user.folder).items():
            text = text.replace(placeholder, real)
        target = user.folder / file.relative_to(release)
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".sql":
            with contextlib.closing(sqlite3.connect(target.with_suffix(".db"))) as database:
                database.executescript(text)
        else:
            target.write_text(text, "utf-8")


async def use(user, school):
    user.write("a.py", "x = 1\n")
    user.write("large.txt", LARGE)
    async with school.open() as perch:
        await perch.new(mode="plan", autoEdits=True)
        await perch.turn(
            [think("A plan first."), call("propose_plan", title="Two", steps=["Set x to 2"])],
            call("update_todos", todos=["Set x"]),
            call("editLocalFile", path="a.py", old_text="1", new_text="2"),
            call("editLocalFile", path="large.txt", old_text="first", new_text="second"),
            bash("cat a.py"),
            call("spawn_subagent", task="Look."),
            say("I looked."),
            say("It is two."),
            text="Make it two. I always indent with tabs.",
            answers=[APPROVE, {"decision": "allowAlways"}],
        )
        await perch.session.review.reject(Selection(path=user.project / "large.txt"))
        await school.learn(perch, remember(), skill())
        await perch.turn(say("x went from 1 to 2."), text="/compact")
        await perch.turn(say("You are welcome."), text="Thanks.")
        assert await perch.session.history.search("welcome", 1)
    assert user.perch("learn", "auto", "assistant").returncode == 0


def as_sql(database):
    """Dumps the database. `iterdump` can't restore a search index, so that is written apart."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    (create,) = database.execute(
        "SELECT sql FROM sqlite_master WHERE name = 'chat_text'"
    ).fetchone()
    rows = database.execute("SELECT rowid, quote(title), quote(text) FROM chat_text").fetchall()
    insert = "INSERT INTO chat_text (rowid, title, text) VALUES ({}, {}, {});"
    index = [f"{create};", *(insert.format(*row) for row in rows)]
    database.execute("DROP TABLE chat_text")
    return "\n".join([*database.iterdump(), *index, f"PRAGMA user_version = {version};\n"])


def keep(release):
    with tempfile.TemporaryDirectory() as top, ScriptedModel() as model, ScriptedModel() as learner:
        user = User(Path(top).resolve())
        school = School(user, model, learner)
        school.configure(SETTINGS, TABLES)
        anyio.run(use, user, school)
        with contextlib.closing(sqlite3.connect(user.perch_home / "perch.db")) as database:
            dump = as_sql(database)
        files = [
            *school.folder.rglob("*.md"),
            user.perch_home / "config.toml",
            *user.project.iterdir(),
        ]
        texts = {file: file.read_text("utf-8") for file in files}
        for file, text in (texts | {user.perch_home / "perch.sql": dump}).items():
            for placeholder, real in spellings(user.folder).items():
                text = text.replace(real, placeholder)
            for server in (model, learner):
                text = text.replace(server.url, "http://model.invalid")
            target = release / file.relative_to(user.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text, "utf-8")


if __name__ == "__main__":
    folder = HERE / (sys.argv[1] if sys.argv[1:] else __version__)
    folder.mkdir()  # what a release stored is never written again
    keep(folder)
