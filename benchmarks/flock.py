"""Times a Flock of 8 independent workers against a Flock of 1, with 200 ms of model latency.

Run it from the repository: .venv/bin/python -m benchmarks.flock
"""

import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import anyio

from tests.support.harness import Harness
from tests.support.scripted import ScriptedModel, call, say
from tests.support.team import Cast, flock, report, worker, write
from tests.support.user import User

LATENCY_S = 0.2
ROUNDS = 7


def late(step):
    return lambda _: (time.sleep(LATENCY_S), step)[1]


async def one_turn(size):
    """Each worker reads a file, writes one and reports. The whole turn is timed."""
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        user = User(Path(folder).resolve())
        user.configure("learning = false\n" + model.config())
        user.write("spec.md", "A nest.\n")
        names = [f"w{number}" for number in range(size)]
        read = call("readLocalFile", path="spec.md")
        parts = {name: [read, write(f"{name}.py"), say("Done.")] for name in names}
        team = flock(*(worker(name, f"{name}.py") for name in names))
        parts |= {"main": [say("Ready."), team, say("Built.")], "checker": [report()]}
        Cast(model, **{name: list(map(late, steps)) for name, steps in parts.items()})
        async with Harness(user, model).running() as perch:
            await perch.new(flock=True, permissions="auto-review")
            await perch.turn()  # loads the provider's library
            started = time.perf_counter()
            turn = await perch.turn()
            assert len(turn["files"]) == size, perch.texts("notice")
            return time.perf_counter() - started


async def main():
    times = {1: [], 8: []}
    # A planner may not design a team of one, but it is the yardstick.
    with mock.patch("perch_lsp.agent.subagents.flock.MIN_WORKERS", 1):
        for _ in range(ROUNDS):
            for size, taken in times.items():
                taken.append(await one_turn(size))
    one, eight = map(statistics.median, times.values())
    print(f"Flock of 1: {one:.2f} s. Flock of 8: {eight:.2f} s. Ratio: {eight / one:.2f}.")


if __name__ == "__main__":
    anyio.run(main)
