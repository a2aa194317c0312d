"""The work of `timelearn`, `learn` and `jobs`."""

import json
import sys
from collections.abc import Awaitable, Callable

import anyio

from perch_lsp import wire
from perch_lsp.app.app import App
from perch_lsp.app.jobs import FAILED
from perch_lsp.app.learning_commands import listing
from perch_lsp.cli.escapes import visible
from perch_lsp.cli.flags import here
from perch_lsp.cli.unattended import app_in
from perch_lsp.errors import PerchError
from perch_lsp.learning.schedule import NIGHTLY
from perch_lsp.learning.timelearn import described, iso, minute
from perch_lsp.types import views
from perch_lsp.workspace.text import printable


def show(work: Callable[..., Awaitable[str]], *arguments: object) -> None:
    async def run() -> str:
        async with app_in(here()) as app:
            return await work(app, *arguments)

    encoding = sys.stdout.encoding  # a scheduler's may have no emoji
    print(visible(printable(anyio.run(run))).encode(encoding, "replace").decode(encoding))


async def timelearn(app: App, agent: str | None, as_json: bool) -> str:
    found = await app.learning.lessons.timelearn(agent or await app.usual_agent())
    for problem in await app.learning.lessons.problems(found.agent):
        print(problem, file=sys.stderr)
    if as_json:
        return json.dumps(wire.dump(found.entries))
    return listing(found.entries) or f"{found.agent} has learned nothing yet."


async def journal(app: App, agent: str | None, as_json: bool) -> str:
    logged = await app.learning.lessons.journal(agent or await app.usual_agent())
    if as_json:
        return json.dumps(
            [
                {"id": one.made_in.id, "date": iso(one.made_in.at), "origin": one.made_in.origin}
                | {"undone": one.undone, **wire.dump(one.change)}
                for one in logged
            ]
        )
    rows, last = [], None
    for one in logged:
        if last != (last := one.made_in):
            rows.append(f"{last.id}  {minute(iso(last.at))}  {last.origin}")
        rows += [f"  {row}{' (undone)' * one.undone}" for row in described([one.change])]
    return "\n".join(rows) or "The journal is empty."


async def undo(app: App, given: str) -> str:
    return await app.learning.lessons.undo(given, as_trainer=False)


async def approve(app: App, given: str) -> str:
    return await app.learning.lessons.approve(given, as_trainer=False)


async def consolidate(app: App, agent: str | None) -> str:
    return await app.learning.lessons.consolidate(agent or await app.usual_agent())


async def auto(app: App, agent: str | None, at: str | None, off: bool) -> str:
    schedule = None if off else NIGHTLY if at is None else at
    agent = agent or await app.usual_agent()
    return await app.learning.jobs.set_nightly(agent, schedule, as_trainer=False)


async def status(app: App, agent: str | None) -> str:
    names = [agent] if agent else (await app.load_settings()).settings.agent_names
    scheduled, rows = {job.agent: job for job in await app.learning.jobs.rows()}, []
    for name in names:
        job = scheduled.get(name)
        nightly = _job(job) if job else f"off; `perch-lsp learn auto {name}` turns it on"
        own = [*await app.learning.lessons.status(name), f"Consolidation: {nightly}"]
        rows += [name, *(f"  {row}" for row in own)]
    return "\n".join(rows)


def _job(job: views.JobRow) -> str:
    last = f"; last at {minute(job.last_at)}: {job.outcome}" if job.last_at else ""
    return f"{job.schedule}, next at {minute(job.next_at)}{last}"


async def jobs(app: App, as_json: bool) -> str:
    rows = await app.learning.jobs.rows()
    if as_json:
        return json.dumps(wire.dump(rows))
    listed = "\n".join(f"{job.kind} {job.agent}: {_job(job)}" for job in rows)
    return listed or "No job is scheduled. `perch-lsp learn auto` adds one."


async def run_due(app: App) -> str:
    done = await app.learning.jobs.run_due()
    said = "\n".join(f"{agent}: {outcome}" for agent, outcome in done)
    if any(outcome.startswith(FAILED) for _, outcome in done):
        raise PerchError(said)
    return said or "No job is due."
