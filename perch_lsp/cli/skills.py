"""`perch-lsp skills`."""

import json
import sys

import typer

from perch_lsp.cli.escapes import visible
from perch_lsp.cli.flags import AsJson
from perch_lsp.cli.running import async_command, session_here

cli = typer.Typer()


@cli.command()
@async_command
async def skills(as_json: AsJson = False) -> None:
    """List the skills that a chat in this folder has."""
    from perch_lsp.workspace.text import one_line

    async with session_here() as session:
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
        description = one_line(skill.description, 100)
        print(visible(f"{skill.name:<{width}}  {skill.source:<8}  {description}"))
