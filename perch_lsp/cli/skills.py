"""`perch-lsp skills`."""

import json
import sys

import anyio
import typer

from perch_lsp.cli.flags import AsJson, here

cli = typer.Typer()


@cli.command()
def skills(as_json: AsJson = False) -> None:
    """List the skills that a chat in this folder has."""
    anyio.run(_list, as_json)


async def _list(as_json: bool) -> None:
    from perch_lsp.app.headless import headless
    from perch_lsp.cli.escapes import visible
    from perch_lsp.workspace.text import one_line

    async with headless(here()) as (_, session):
        found, problems = await session.skills()
    for problem in problems:
        print(visible(problem), file=sys.stderr)
    listed = [found[name] for name in sorted(found)]
    if as_json:
        keys = ("name", "description", "source")
        print(json.dumps([{key: getattr(skill, key) for key in keys} for skill in listed]))
        return
    width = max(map(len, found), default=0)
    for skill in listed:
        print(
            visible(f"{skill.name:<{width}}  {skill.source:<8}  {one_line(skill.description, 100)}")
        )
