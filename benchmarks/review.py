"""Times the review of what commands change, over the protocol.

python -m benchmarks.review [CHECKOUT]

With another checkout of Perch, it also compares a command's step in the two.
"""

import gc
import statistics
import sys

from benchmarks.bench import finish, plant, scratch, served, timed
from tests.support.harness import bash

MODULE = "".join(
    f"def f{n}(a,b):\n    total = a + b\n    return total * {n}\n\n\n" for n in range(10)
)
STEPS, ROUNDS = 30, 7


def formatter():
    """A command changes ten lines, far apart, in each file."""
    for files in (300, 3000):
        with scratch() as (user, model):
            for number in range(files):
                user.write(f"src/d{number // 100}/f{number}.py", f"# {number}\n{MODULE}")
            user.commit()
            with served(user, permissions="take-the-wheel") as client:
                model.play(bash("touch first"))
                finish(client)
                model.play(bash("rm first; sed -i 's/a,b/a, b/' src/*/*.py"))
                gc.disable()  # here, where a collection would be counted against the server
                turn = timed(finish, client)
                listing = timed(client.request, "perch/changes/list")
                pending = client.request("perch/changes/list")["files"]
                assert sum(len(file["hunks"]) for file in pending) == 10 * files
                reject = timed(client.request, "perch/changes/reject")
                assert user.git("status", "--porcelain") == ""
                undo = timed(client.request, "perch/changes/undo")
                gc.enable()
            print(
                f"{files:,} files: the turn {turn / 1000:.2f} s, list {listing / 1000:.2f} s, "
                f"reject {reject / 1000:.2f} s, undo {undo / 1000:.2f} s"
            )


def moved_folder():
    with scratch() as (user, model):
        plant(user, 10_000)
        with served(user, permissions="take-the-wheel") as client:
            model.play(bash("touch first"))
            finish(client)
            model.play(bash("mv src moved"))
            turn, rewind = timed(finish, client), timed(client.turn, "/rewind")
            assert user.git("status", "--porcelain") == "?? first\n"
        print(
            f"Moving 10,000 files: the turn {turn / 1000:.2f} s, its rewind {rewind / 1000:.2f} s"
        )


def step(other):
    """The two servers take turns, each in a project of 1,000 files and 500 ignored ones."""
    commands = {
        "changes nothing": "test -e absent && rm absent; true",
        "edits a file": "echo 'x = {n}' >> src/d0/f{n}.py",
    }
    with scratch() as ours, scratch() as theirs:
        theirs[0].env["PYTHONPATH"] = other
        for user, _ in (ours, theirs):
            user.write(".gitignore", "deps/\n")
            plant(user, 1000)
            for number in range(500):
                user.write(f"deps/p{number // 10}/{number}.js", "")
        choices = {"permissions": "take-the-wheel"}
        with served(ours[0], **choices) as one, served(theirs[0], **choices) as two:

            def step_ms(client, model, command):
                client.request("perch/changes/accept")
                client.new(**choices)
                client.received.clear()
                model.play(*(bash(f"{command.format(n=n)} # {n}") for n in range(STEPS)))
                return timed(client.turn) / STEPS

            for name, command in commands.items():
                pairs = [
                    (step_ms(one, ours[1], command), step_ms(two, theirs[1], command))
                    for _ in range(ROUNDS)
                ]
                mine, others = map(statistics.median, zip(*pairs, strict=True))
                print(f"It {name}: {mine:.0f} ms against {others:.0f}, {mine / others:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        step(sys.argv[1])
    formatter()
    moved_folder()
