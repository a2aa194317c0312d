"""Implements `timelearn`, `learn` and `jobs`. Each function returns the text to print."""

import json
import sys
from collections.abc import Awaitable, Callable

import anyio

from perch_lsp import wire
from perch_lsp.app.headless import headless
from perch_lsp.app.learning.text import list_lessons
from perch_lsp.app.session import Session
from perch_lsp.cli.escapes import visible
from perch_lsp.cli.flags import here
from perch_lsp.errors import PerchError
from perch_lsp.learning.schedule import NIGHTLY
from perch_lsp.learning.timelearn import described, iso, minute
from perch_lsp.types import views
from perch_lsp.workspace.text import printable


def show(work: Callable[..., Awaitable[str]], *arguments: object) -> None:
    """Run `work` with a session in the current folder, and print what it returns."""

    async def run() -> str:
        async with headless(here()) as (_, session):
            return await work(session, *arguments)

    encoding = sys.stdout.encoding  # under cron, it may lack emoji
    print(visible(printable(anyio.run(run))).encode(encoding, "replace").decode(encoding))


async def timelearn(session: Session, agent: str | None, as_json: bool) -> str:
    found = await session.lessons.timelearn(agent or await session.preferences.usual_agent())
    for problem in await session.lessons.problems(found.agent):
        print(problem, file=sys.stderr)
    if as_json:
        return json.dumps(wire.dump(found.entries))
    return list_lessons(found.entries) or f"{found.agent} has learned nothing yet."


async def journal(session: Session, agent: str | None, as_json: bool) -> str:
    logged = await session.lessons.journal(agent or await session.preferences.usual_agent())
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
        rows += [f"  {row}{' (undone)' if one.undone else ''}" for row in described([one.change])]
    return "\n".join(rows) or "The journal is empty."


async def undo(session: Session, given: str) -> str:
    return await session.lessons.undo(given, as_trainer=False)


async def approve(session: Session, given: str) -> str:
    return await session.lessons.approve(given, as_trainer=False)


async def consolidate(session: Session, agent: str | None) -> str:
    return await session.lessons.consolidate(agent or await session.preferences.usual_agent())


async def auto(session: Session, agent: str | None, at: str | None, off: bool) -> str:
    schedule = None if off else NIGHTLY if at is None else at
    agent = agent or await session.preferences.usual_agent()
    return await session.scheduler.set_nightly(agent, schedule, as_trainer=False)


async def status(session: Session, agent: str | None) -> str:
    names = [agent] if agent else (await session.preferences.load()).settings.agent_names
    scheduled, rows = {job.agent: job for job in await session.scheduler.rows()}, []
    for name in names:
        job = scheduled.get(name)
        nightly = _job(job) if job else f"off; `perch-lsp learn auto {name}` turns it on"
        own = [*await session.lessons.status(name), f"Consolidation: {nightly}"]
        rows += [name, *(f"  {row}" for row in own)]
    return "\n".join(rows)


def _job(job: views.JobRow) -> str:
    last = f"; last at {minute(job.last_at)}: {job.outcome}" if job.last_at else ""
    return f"{job.schedule}, next at {minute(job.next_at)}{last}"


async def jobs(session: Session, as_json: bool) -> str:
    rows = await session.scheduler.rows()
    if as_json:
        return json.dumps(wire.dump(rows))
    listed = "\n".join(f"{job.kind} {job.agent}: {_job(job)}" for job in rows)
    return listed or "No job is scheduled. `perch-lsp learn auto` adds one."


async def run_due(session: Session) -> str:
    done = await session.scheduler.run_due()
    text = "\n".join(f"{run.agent}: {run.outcome}" for run in done)
    if any(run.failed for run in done):
        raise PerchError(text)
    return text or "No job is due."
