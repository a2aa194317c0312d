"""`perch-lsp traces`."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

from perch_lsp import wire
from perch_lsp.cli.escapes import visible
from perch_lsp.cli.flags import AsJson, Limit
from perch_lsp.cli.running import async_command, session_here
from perch_lsp.errors import UsageError
from perch_lsp.types.views import ReplayStep, TraceRow

cli = typer.Typer()


@cli.command()
@async_command
async def traces(
    trace_id: Annotated[str | None, Argument(metavar="ID", help="The run to replay.")] = None,
    find: Annotated[
        str | None,
        Option(metavar="TEXT", help="List the sandbox runs whose code or output has this."),
    ] = None,
    limit: Limit = 30,
    as_json: AsJson = False,
) -> None:
    """List this folder's runs with their cost, or replay one."""
    if trace_id and find:
        raise UsageError("Give an ID or --find, but not both.")
    async with session_here() as session:
        if trace_id:
            steps = await session.traces.replay(trace_id)
            text = json.dumps(wire.dump(steps)) if as_json else _replayed(steps)
        else:
            rows = await session.traces.recent(limit, find)
            nothing = "No sandbox run has that." if find else "This folder has no traces yet."
            text = json.dumps(wire.dump(rows)) if as_json else _listed(rows) or nothing
    print(visible(text))


def _cost(amount: float | None) -> str:
    from perch_lsp.workspace.text import dollars

    return "" if amount is None else dollars(amount)


def _listed(rows: list[TraceRow]) -> str:
    ids, kinds = (max((len(getattr(r, key)) for r in rows), default=0) for key in ("id", "kind"))
    return "\n".join(
        f"{row.id:<{ids}}  {row.date[:16].replace('T', ' ')}  {row.kind:<{kinds}}  "
        f"{_cost(row.cost_usd):>7}  {row.title}"
        for row in rows
    )


def _replayed(steps: list[ReplayStep]) -> str:
    parts = []
    for number, step in enumerate(steps, 1):
        took = f"{step.seconds:.2f} s" if step.seconds else ""
        head = " · ".join(filter(None, [step.title, took, _cost(step.cost_usd)]))
        parts.append(f"=== {number}. {step.kind}: {head}\n{step.text}".rstrip())
    if costs := [step.cost_usd for step in steps if step.cost_usd is not None]:
        parts.append(f"The steps with a known price cost {_cost(sum(costs))}.")
    return "\n\n".join(parts)
