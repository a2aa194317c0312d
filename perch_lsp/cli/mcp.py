"""`perch-lsp mcp`: signs in to MCP servers and out of them."""

from pathlib import Path

import anyio
import typer

from perch_lsp.cli.flags import here

cli = typer.Typer()
_mcp = typer.Typer(help="Sign in to an MCP server, or out of it.", no_args_is_help=True)
cli.add_typer(_mcp, name="mcp")


@_mcp.command()
def login(name: str) -> None:
    """Sign in with a browser, for every front end."""
    raise typer.Exit(anyio.run(_run, here(), f"/mcp login {name}"))


@_mcp.command()
def logout(name: str) -> None:
    """Forget the server's tokens."""
    raise typer.Exit(anyio.run(_run, here(), f"/mcp logout {name}"))


async def _run(folder: Path, command: str) -> int:
    """Run a slash command, print its notices, and return the exit code."""
    from perch_lsp.app.headless import headless
    from perch_lsp.cli.escapes import visible
    from perch_lsp.types.items import NoticeItem
    from perch_lsp.types.updates import ItemAdded

    levels = set()

    def show(event: object) -> None:
        if isinstance(event, ItemAdded) and isinstance(notice := event.item, NoticeItem):
            levels.add(notice.level)
            typer.echo(visible(notice.text), err=notice.level != "info")

    async with headless(folder) as (_, session):
        session.subscribe(show)
        await session.run_command(command)
    return 1 if "error" in levels else 0
