"""`perch-lsp timelearn`, `learn` and `jobs`. Each imports what it needs as it runs."""

import json
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from perch_lsp import wire
from perch_lsp.cli.escapes import visible
from perch_lsp.cli.flags import AsJson
from perch_lsp.cli.running import async_command, session_here
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.views import JobRow

cli = typer.Typer()
_learn = typer.Typer(help="Undo, approve and consolidate what was learned.", no_args_is_help=True)
_jobs = typer.Typer()
cli.add_typer(_learn, name="learn")
cli.add_typer(_jobs, name="jobs")

Agent = Annotated[str | None, Argument(help="This folder's usual one by default.")]
Id = Annotated[str, Argument(metavar="ID", help="From `perch-lsp timelearn`.")]


@cli.command()
@async_command
async def timelearn(agent: Agent = None, as_json: AsJson = False) -> None:
    """List what an agent has learned, newest first."""
    from perch_lsp.app.learning.text import list_lessons

    async with session_here() as session:
        found = await session.lessons.timelearn(agent or await session.preferences.usual_agent())
        for problem in await session.lessons.problems(found.agent):
            print(problem, file=sys.stderr)
    if as_json:
        _print(json.dumps(wire.dump(found.entries)))
    else:
        _print(list_lessons(found.entries) or f"{found.agent} has learned nothing yet.")


@_learn.command(short_help="Take back a lesson or a whole pass.")
@async_command
async def undo(given: Id) -> None:
    """Take back a lesson or a whole pass, and restore what it replaced."""
    async with session_here() as session:
        outcome = await session.lessons.undo(given, as_trainer=False)
    _print(outcome)


@_learn.command()
@async_command
async def approve(given: Id) -> None:
    """Put a skill that waits for approval to use."""
    async with session_here() as session:
        outcome = await session.lessons.approve(given, as_trainer=False)
    _print(outcome)


@_learn.command()
@async_command
async def consolidate(agent: Agent = None) -> None:
    """Merge duplicates and drop what is stale, now."""
    async with session_here() as session:
        agent = agent or await session.preferences.usual_agent()
        outcome = await session.lessons.consolidate(agent)
    _print(outcome)


@_learn.command()
@async_command
async def auto(
    agent: Agent = None,
    at: Annotated[
        str | None, Option(metavar="CRON", help='By default "0 3 * * *": 03:00 every day.')
    ] = None,
    off: Annotated[bool, Option("--off", help="Remove the job.")] = False,
) -> None:
    """Consolidate each night, or on another schedule."""
    from perch_lsp.learning.schedule import NIGHTLY

    if off and at is not None:
        raise UsageError("Give --at or --off, not both.")
    schedule = None if off else NIGHTLY if at is None else at
    async with session_here() as session:
        agent = agent or await session.preferences.usual_agent()
        outcome = await session.scheduler.set_nightly(agent, schedule, as_trainer=False)
    _print(outcome)


@_learn.command()
@async_command
async def status(agent: Annotated[str | None, Argument(help="All by default.")] = None) -> None:
    """Show each agent's trainers, lessons, schedule and cost."""
    async with session_here() as session:
        names = [agent] if agent else (await session.preferences.load()).settings.agent_names
        scheduled, rows = {job.agent: job for job in await session.scheduler.rows()}, []
        for name in names:
            job = scheduled.get(name)
            nightly = _describe(job) if job else f"off; `perch-lsp learn auto {name}` turns it on"
            own = [*await session.lessons.status(name), f"Consolidation: {nightly}"]
            rows += [name, *(f"  {row}" for row in own)]
    _print("\n".join(rows))


@_learn.command()
@async_command
async def journal(agent: Agent = None, as_json: AsJson = False) -> None:
    """List every change, with the text that it replaced."""
    from perch_lsp.learning.timelearn import described, iso, minute

    async with session_here() as session:
        logged = await session.lessons.journal(agent or await session.preferences.usual_agent())
    if as_json:
        entries = [
            {"id": one.made_in.id, "date": iso(one.made_in.at), "origin": one.made_in.origin}
            | {"undone": one.undone, **wire.dump(one.change)}
            for one in logged
        ]
        _print(json.dumps(entries))
        return
    rows, last = [], None
    for one in logged:
        if last != (last := one.made_in):
            rows.append(f"{last.id}  {minute(iso(last.at))}  {last.origin}")
        rows += [f"  {row}{' (undone)' if one.undone else ''}" for row in described([one.change])]
    _print("\n".join(rows) or "The journal is empty.")


@_jobs.callback(invoke_without_command=True)
@async_command
async def jobs(context: typer.Context, as_json: AsJson = False) -> None:
    """List the scheduled jobs."""
    if context.invoked_subcommand is not None:
        return
    async with session_here() as session:
        rows = await session.scheduler.rows()
    if as_json:
        _print(json.dumps(wire.dump(rows)))
    else:
        listed = "\n".join(f"{job.kind} {job.agent}: {_describe(job)}" for job in rows)
        _print(listed or "No job is scheduled. `perch-lsp learn auto` adds one.")


@_jobs.command()
@async_command
async def run_due() -> None:
    """Run the jobs that are due: for cron or a systemd timer."""
    async with session_here() as session:
        done = await session.scheduler.run_due()
    text = "\n".join(f"{run.agent}: {run.outcome}" for run in done)
    if any(run.failed for run in done):
        raise PerchError(text)
    _print(text or "No job is due.")


def _describe(job: JobRow) -> str:
    from perch_lsp.learning.schedule import describe_schedule
    from perch_lsp.learning.timelearn import minute

    when = f"{describe_schedule(job.schedule)} (cron: {job.schedule})"
    last = f" · Last run: {minute(job.last_at)}: {job.outcome}" if job.last_at else ""
    return f"{when} · Next run: {minute(job.next_at)}{last}"


def _print(text: str) -> None:
    from perch_lsp.workspace.text import printable

    encoding = sys.stdout.encoding  # under cron, it may lack emoji
    print(visible(printable(text)).encode(encoding, "replace").decode(encoding))
