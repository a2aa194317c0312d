"""`perch-lsp timelearn`, `learn` and `jobs`. Each imports what it needs as it runs."""

from typing import Annotated

import typer
from typer import Argument, Option

from perch_lsp.cli.flags import AsJson
from perch_lsp.errors import UsageError

cli = typer.Typer()
_learn = typer.Typer(help="Undo, approve and consolidate what was learned.", no_args_is_help=True)
_jobs = typer.Typer()
cli.add_typer(_learn, name="learn")
cli.add_typer(_jobs, name="jobs")

Agent = Annotated[str | None, Argument(help="This folder's usual one by default.")]
Id = Annotated[str, Argument(metavar="ID", help="From `perch-lsp timelearn`.")]


@cli.command()
def timelearn(agent: Agent = None, as_json: AsJson = False) -> None:
    """List what an agent has learned, newest first."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.timelearn, agent, as_json)


@_learn.command(short_help="Take back a lesson or a whole pass.")
def undo(given: Id) -> None:
    """Take back a lesson or a whole pass, and restore what it replaced."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.undo, given)


@_learn.command()
def approve(given: Id) -> None:
    """Put a skill that waits for approval to use."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.approve, given)


@_learn.command()
def consolidate(agent: Agent = None) -> None:
    """Merge duplicates and drop what is stale, now."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.consolidate, agent)


@_learn.command()
def auto(
    agent: Agent = None,
    at: Annotated[str | None, Option(metavar="CRON", help='By default "0 3 * * *".')] = None,
    off: Annotated[bool, Option("--off", help="Remove the job.")] = False,
) -> None:
    """Consolidate each night, or on another schedule."""
    from perch_lsp.cli import lessons

    if off and at is not None:
        raise UsageError("Give --at or --off, not both.")
    lessons.show(lessons.auto, agent, at, off)


@_learn.command()
def status(agent: Annotated[str | None, Argument(help="All by default.")] = None) -> None:
    """Show each agent's trainers, lessons, schedule and cost."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.status, agent)


@_learn.command()
def journal(agent: Agent = None, as_json: AsJson = False) -> None:
    """List every change, with the text that it replaced."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.journal, agent, as_json)


@_jobs.callback(invoke_without_command=True)
def jobs(context: typer.Context, as_json: AsJson = False) -> None:
    """List the scheduled jobs."""
    if context.invoked_subcommand is None:
        from perch_lsp.cli import lessons

        lessons.show(lessons.jobs, as_json)


@_jobs.command()
def run_due() -> None:
    """Run the jobs that are due: for cron or a systemd timer."""
    from perch_lsp.cli import lessons

    lessons.show(lessons.run_due)
