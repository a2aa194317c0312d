"""Times the list and the search of many stored chats, and measures what edits add to the database.

python -m benchmarks.history
"""

import contextlib
import itertools
import json
import random
import sqlite3
import string
import time

from benchmarks.bench import finish, median_ms, scratch, served, timed
from tests.support.client import Client
from tests.support.scripted import call

CHATS, TURNS, ROUNDS, EDITS = 10_000, 5, 15, 100


def database(user):
    return contextlib.closing(sqlite3.connect(user.perch_home / "perch.db"))


def megabytes(user):
    with database(user) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return (user.perch_home / "perch.db").stat().st_size / 1e6


def store_chats(user):
    """Copies the one real chat's rows, with other words. Returns those, commonest first."""
    rng = random.Random(1)
    letters = string.ascii_lowercase
    words = ["".join(rng.choices(letters, k=rng.randint(3, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    lengths = {"userMessage": 30, "message": 200}
    with database(user) as db, db:
        workspace, state = db.execute("SELECT workspace, state FROM chats").fetchone()
        items = [json.loads(body) for (body,) in db.execute("SELECT body FROM items")]
        for number in range(CHATS):
            key, at = f"{number:012x}", time.time() - 60 * (CHATS - number)
            title = " ".join(rng.choices(words, cum_weights=weights, k=8))
            row = key, workspace, title, at, at, 0, state
            db.execute("INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            for position, item in enumerate(items * TURNS):
                turn = position - position % len(items) + 1
                own = {"id": str(position + 1), "turnId": str(turn)}
                if length := lengths.get(item["kind"]):
                    own["text"] = " ".join(rng.choices(words, cum_weights=weights, k=length))
                row = key, position, json.dumps(item | own)
                db.execute("INSERT INTO items VALUES (?, ?, ?)", row)
    return words


def many_chats():
    with scratch() as (user, _):
        with served(user):
            pass
        words = store_chats(user)
        with contextlib.closing(Client(user).initialize()) as client:

            def search(text):
                return client.request("perch/chat/search", text=text)["chats"]

            started = time.perf_counter()
            with database(user) as db:
                while db.execute("SELECT 1 FROM indexed_chats WHERE stale").fetchone():
                    time.sleep(0.2)
            print(f"Indexing {CHATS:,} chats: {time.perf_counter() - started:.1f} s")
            print(f"The database: {megabytes(user):.0f} MB")
            print(f"Listing: {median_ms(lambda: client.request('perch/chat/list'), ROUNDS):.0f} ms")
            queries = {
                "a rare word": words[-1],
                "a word that is in every chat": words[0],
                "three common words": " ".join(words[:3]),
                "two letters": words[0][:2],
                "one letter": words[0][0],
            }
            for name, text in queries.items():
                took = median_ms(lambda text=text: search(text), ROUNDS)
                print(f"Searching for {name}: {took:.0f} ms, {len(search(text))} results")
            took = timed(client.request, "perch/chat/delete", chatId=f"{0:012x}")
            print(f"Deleting one: {took / 1000:.1f} s")


def many_edits():
    """One word at a time changes in a large file. Then some of the hunks are rejected."""
    with scratch() as (user, model):
        rng = random.Random(1)
        lines = [f"key_{number} = '{rng.getrandbits(88):022x}'\n" for number in range(30_000)]
        user.write("big.txt", "".join(lines))
        with served(user, autoEdits=True) as client:
            empty = megabytes(user)
            for numbers in (range(1), range(1, EDITS)):
                changes = ((f"key_{n * 290} ", f"name_{n} ") for n in numbers)
                edits = (
                    call("editLocalFile", path="big.txt", old_text=a, new_text=b)
                    for a, b in changes
                )
                model.play(*edits)
                finish(client)
                print(f"{numbers.stop} edits of a 1.1 MB file: {megabytes(user) - empty:.2f} MB")
            (file,) = client.request("perch/changes/list")["files"]
            assert len(file["hunks"]) == EDITS
            for hunk in file["hunks"][:20]:
                client.request("perch/changes/reject", uri=file["uri"], hunkId=hunk["hunkId"])
            print(f"And 20 rejects: {megabytes(user) - empty:.2f} MB")


if __name__ == "__main__":
    many_edits()
    many_chats()
