"""`explain`, `allowed` and `why`: show what Perch would allow, and what it has written."""

import json
import os
import re
import sys
from pathlib import Path

from perch_lsp import wire
from perch_lsp.app.headless import headless
from perch_lsp.cli.escapes import visible
from perch_lsp.errors import UsageError
from perch_lsp.home import Home
from perch_lsp.permissions.shell import rate_command
from perch_lsp.workspace.names import real
from perch_lsp.workspace.roots import Root, Roots


def explain(folder: Path, command: str | None, *, as_json: bool) -> int:
    """Print each command's risk, and return the exit status. A bad line still gets its output."""
    home, status = Home.find(), 0
    roots = Roots([Root(folder)], private=[home.config, home.state])
    if command is None and not as_json:
        raise UsageError("Give a command, or --json and one JSON string a line on standard input.")
    lines = sys.stdin.buffer if command is None else [json.dumps(command).encode()]
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            text = json.loads(line)
        except (ValueError, RecursionError):
            text = None
        if not isinstance(text, str):
            status, problem = 2, f"Line {number} is not a JSON string."
            print(problem, file=sys.stderr)
            print(json.dumps({"risk": "high", "reason": problem}), flush=True)
            continue
        verdict = rate_command(text, roots)
        if as_json:
            print(json.dumps({"risk": verdict.risk, "reason": verdict.reason}), flush=True)
            continue
        print(visible(f"{verdict.risk}: {verdict.reason}"))
        for part in verdict.parts if verdict.parts[1:] else ():
            print(visible(f"  {part.risk:<9}{part.reason}"))
    return status


async def allowed(folder: Path, remove: str | None) -> None:
    async with headless(folder) as (_, session):
        if remove is not None:
            await session.preferences.remove_rule(remove)
        print(visible(await session.preferences.describe_rules()))


async def why(folder: Path, place: str, *, as_json: bool) -> None:
    if not (given := re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?:?", place, re.DOTALL)):
        raise UsageError("Name a file and a line, such as src/cart.py:12.")
    path = real(folder / os.path.expanduser(given[1]))
    async with headless(folder) as (_, session):
        origin = await session.line_history.why(path, int(given[2]) - 1)
    print(json.dumps(wire.dump(origin)) if as_json else visible(origin.text))
