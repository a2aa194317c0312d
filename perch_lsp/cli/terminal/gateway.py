"""`perch-lsp gateway`. Each command imports what it needs as it runs."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import anyio
import typer
from typer import Argument, Option

from perch_lsp.cli.flags import here
from perch_lsp.cli.running import async_command
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.gateway import DEFAULT_GUEST_LIMIT
from perch_lsp.home import Home
from perch_lsp.types.modes import DEFAULT_AGENT

cli = typer.Typer()
_gateway = typer.Typer(help="Reach Perch from Telegram.", no_args_is_help=True)
_telegram = typer.Typer(help="Add, list and remove Telegram bots.", no_args_is_help=True)
cli.add_typer(_gateway, name="gateway")
_gateway.add_typer(_telegram, name="telegram")

Name = Annotated[str, Argument(help="Your name for the bot.")]


@_telegram.command()
@async_command
async def add(
    name: Name,
    token: Annotated[str, Option(help="From @BotFather; - reads it from standard input.")],
    agent: Annotated[str, Option(help="The agent that answers.")] = DEFAULT_AGENT,
    users: Annotated[
        str, Option(metavar="IDS", help="Who may talk to it: Telegram's ids, '*' or none.")
    ] = "none",
    trainers: Annotated[
        str, Option(metavar="IDS", help="Which users may use this machine, and teach the agent.")
    ] = "none",
    folder: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, resolve_path=True, help="This one by default."),
    ] = None,
    api_url: Annotated[str | None, Option(metavar="URL", help="Another Bot API server.")] = None,
    guest_limit: Annotated[
        int, Option(min=0, metavar="N", help="The most answers a day to users who aren't trainers.")
    ] = DEFAULT_GUEST_LIMIT,
) -> None:
    """Add a bot, or replace the one of that name."""
    from perch_lsp.app.headless import headless
    from perch_lsp.gateway.access import warnings_about
    from perch_lsp.gateway.bots import Bot, BotStore, parse_ids

    bot = Bot(
        name=name,
        token=(sys.stdin.readline() if token == "-" else token).strip(),
        agent=agent,
        folder=str(folder or here()),
        users=parse_ids(users, "--users"),
        trainers=parse_ids(trainers, "--trainers"),
        api_url=api_url,
        guest_limit=guest_limit,
    )
    async with headless(Path(bot.folder)) as (app, session):
        settings = (await session.preferences.load()).settings
    if agent not in settings.agent_names:
        raise UsageError(f"There is no agent {agent!r}. Add [agents.{agent}] to your settings.")
    BotStore(app.home).add(bot)
    print(f"Added {bot.describe()}\n`perch-lsp gateway run` starts it.")
    for warning in warnings_about(bot, settings):
        print(warning, file=sys.stderr)


@_telegram.command("list")
def list_bots() -> None:
    """List the bots, without their tokens."""
    from perch_lsp.gateway.bots import BotStore

    print("\n".join(bot.describe() for bot in BotStore(Home.find()).all()) or "There are no bots.")


@_telegram.command()
def remove(name: Name) -> None:
    """Forget a bot, with its token and its guests' chats."""
    from perch_lsp.gateway.bots import BotStore

    BotStore(Home.find()).remove(name)
    print(f"Removed {name}.")


@_gateway.command()
@async_command
async def run() -> None:
    """Run every bot, and the scheduled jobs, until Ctrl-C."""
    if importlib.util.find_spec("telegram") is None:
        raise PerchError(
            "The gateway needs python-telegram-bot. Install Perch with its `telegram` extra: "
            "in its checkout, `pipx install --force '.[telegram]'`."
        )
    from perch_lsp.app.app import App
    from perch_lsp.cli.terminal.signals import on_signals
    from perch_lsp.gateway.running import log_to_stderr, run_bots

    log_to_stderr()
    async with App.running() as app:
        with anyio.CancelScope() as running:
            async with on_signals(app, running.cancel):
                await run_bots(app)
