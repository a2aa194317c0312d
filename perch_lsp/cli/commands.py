"""The commands and their flags. Each imports what it needs as it runs, so --help is quick."""

import functools
import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
import typer
from typer import Argument, Exit, Option

from perch_lsp import __version__
from perch_lsp.cli import history, learning, local, mcp, piping, skills, traces
from perch_lsp.cli.flags import (
    AddDirs,
    Agent,
    Allowed,
    AllowRules,
    AsJson,
    AutoEdits,
    Effort,
    Folder,
    InTerminal,
    InWorktree,
    Isolated,
    Latest,
    MaxCost,
    MaxSteps,
    Mode,
    Model,
    OptionalResume,
    Resume,
    Trainers,
    User,
    as_settings,
    here,
)
from perch_lsp.cli.terminal import gateway
from perch_lsp.errors import PerchError, UsageError
from perch_lsp.types.modes import Choices

cli = typer.Typer(
    help="Perch: a coding agent that lives in the editor.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="New here? Try `perch-lsp demo`, then `perch-lsp start`.",
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    rich_markup_mode=None,
)

for family in (gateway, history, learning, local, mcp, skills, traces):
    cli.add_typer(family.cli)


def run_command_line() -> None:
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:  # a scheduler may start Perch with it closed
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
        if sys.platform == "win32":  # a pipe would get the code page, which lacks most characters
            getattr(sys, name).reconfigure(encoding="utf-8", errors="replace")
    try:
        cli(prog_name="perch-lsp")
    except PerchError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # or Python would complain of it on leaving
            piping.silence(sys.stdout)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"perch-lsp {__version__}")
        raise Exit


@cli.callback()
def _common(
    version: Annotated[
        bool,
        Option(
            "--version", help="Show the version and exit.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


@cli.command(
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage or settings, "
    "3 a prompt that nobody could answer, 130 interrupted."
)
def run(
    prompt: Annotated[str, Argument(help="What to do; - reads it from standard input.")],
    then: Annotated[
        str | None, Argument(metavar="-", help="Add standard input to the prompt.")
    ] = None,
    mode: Mode = None,
    permissions: Allowed = None,
    auto_edits: AutoEdits = None,
    model: Model = None,
    effort: Effort = None,
    agent: Agent = None,
    user: User = None,
    trainers: Trainers = None,
    latest: Latest = False,
    resume: Resume = None,
    add_dirs: AddDirs = None,
    allow: AllowRules = None,
    max_steps: MaxSteps = None,
    max_cost: MaxCost = None,
    isolated: Isolated = False,
    worktree: InWorktree = False,
    as_json: Annotated[
        bool, Option("--json", help="Print one update a line, and last the result.")
    ] = False,
    quiet: Annotated[
        bool, Option("--quiet", "-q", help="Print only the answer, or with --json the result.")
    ] = False,
) -> None:
    """Run one turn in the current folder."""
    from perch_lsp.cli.terminal import turn_by_turn
    from perch_lsp.cli.terminal.opening import Options

    flock = False if effort else None  # any other effort turns Flock off
    choices = Choices(mode, permissions, auto_edits, model, effort, flock, agent)
    flags = as_settings(
        user=user, trainers=trainers, max_steps=max_steps, max_turn_cost_usd=max_cost
    )
    options = Options(
        here(),
        choices,
        flags,
        latest,
        resume,
        add_dirs or [],
        allow=allow or [],
        isolated=isolated,
        worktree=worktree,
    )
    text = piping.message(prompt, then)
    turn = functools.partial(turn_by_turn.run, options, text, as_json=as_json, quiet=quiet)
    raise Exit(anyio.run(turn))


@cli.command(cls=OptionalResume, epilog="--resume with no ID lists the chats to choose from.")
def chat(
    prompt: Annotated[str, Argument(help="The first message.", show_default=False)] = "",
    mode: Mode = None,
    permissions: Allowed = None,
    auto_edits: AutoEdits = None,
    model: Model = None,
    effort: Effort = None,
    agent: Agent = None,
    user: User = None,
    trainers: Trainers = None,
    latest: Latest = False,
    resume: Resume = None,
    add_dirs: AddDirs = None,
    allow: AllowRules = None,
    max_steps: MaxSteps = None,
    max_cost: MaxCost = None,
    isolated: Isolated = False,
    worktree: InWorktree = False,
    picks: Annotated[bool, Option("--pick", hidden=True)] = False,
) -> None:
    """Chat in the current folder."""
    from perch_lsp.cli.terminal import chat as terminal
    from perch_lsp.cli.terminal.opening import Options

    flock = False if effort else None  # any other effort turns Flock off
    choices = Choices(mode, permissions, auto_edits, model, effort, flock, agent)
    flags = as_settings(
        user=user, trainers=trainers, max_steps=max_steps, max_turn_cost_usd=max_cost
    )
    options = Options(
        here(),
        choices,
        flags,
        latest,
        resume,
        add_dirs or [],
        prompt,
        allow=allow or [],
        isolated=isolated,
        worktree=worktree,
        picks=picks,
    )
    raise Exit(anyio.run(terminal.chat, options))


@cli.command()
def explain(
    command: Annotated[
        str | None, Argument(help="With --json, they can come on standard input.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rate a command without running it."""
    from perch_lsp.cli import inspection

    raise Exit(inspection.explain(here(), command, as_json=as_json))


@cli.command()
def why(
    place: Annotated[str, Argument(metavar="PATH:LINE", help="Such as src/cart.py:12.")],
    as_json: AsJson = False,
) -> None:
    """Show the request and the chat behind a line, if Perch wrote it."""
    from perch_lsp.cli import inspection

    anyio.run(functools.partial(inspection.why, here(), place, as_json=as_json))


@cli.command()
def allowed(
    remove: Annotated[
        str | None, Option(metavar="RULE", help="A rule, its number, or all.")
    ] = None,
) -> None:
    """List or remove this folder's saved rules."""
    from perch_lsp.cli import inspection

    anyio.run(inspection.allowed, here(), remove)


@cli.command()
def start(folder: Folder, terminal: InTerminal = False) -> None:
    """Open Perch on a folder, in Neovim or else in the terminal."""
    from perch_lsp.cli.start import start

    raise Exit(start(folder, terminal=terminal))


@cli.command()
def demo(
    terminal: InTerminal = False,
    serve: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="Be a language server for the demo, in this empty folder.",
        ),
    ] = None,
) -> None:
    """Take a tour, with a scripted model: no key, no network."""
    from perch_lsp.cli.demo import demo

    if serve:
        from perch_lsp.cli.demo import serve_demo

        serve_demo(serve)
    raise Exit(demo(terminal=terminal))


@cli.command()
def serve(
    stdio: Annotated[bool, Option("--stdio", help="The only transport, and the default.")] = True,
    model: Model = None,
    agent: Agent = None,
    user: User = None,
    trainers: Trainers = None,
) -> None:
    """Run the language server."""
    from perch_lsp.server.server import serve

    serve(as_settings(model=model, agent=agent, user=user, trainers=trainers))


@cli.command()
def acp(
    mode: Mode = None,
    permissions: Allowed = None,
    model: Model = None,
    agent: Agent = None,
    user: User = None,
    trainers: Trainers = None,
    max_steps: MaxSteps = None,
    max_cost: MaxCost = None,
    isolated: Isolated = False,
) -> None:
    """Serve an editor that speaks the Agent Client Protocol, such as Zed."""
    from perch_lsp.acp.agent import Options
    from perch_lsp.acp.running import serve

    flags = as_settings(
        user=user, trainers=trainers, max_steps=max_steps, max_turn_cost_usd=max_cost
    )
    serve(Options(Choices(mode, permissions, model=model, agent=agent), flags, isolated))


@cli.command()
def login(
    provider: Annotated[
        str | None, Argument(help="Such as anthropic. Without it, Perch asks.")
    ] = None,
) -> None:
    """Check a provider's key, and keep it for every front end."""
    from perch_lsp.cli import account

    anyio.run(account.login, here(), *account.ask_for_key(provider))


@cli.command()
def logout(provider: str) -> None:
    """Forget a kept key."""
    from perch_lsp.cli import account

    anyio.run(account.logout, here(), provider)


@cli.command()
def trust(
    folder: Folder,
    revoke: Annotated[bool, Option("--revoke", help="Take the trust back.")] = False,
) -> None:
    """Let a folder's own settings loosen yours."""
    from perch_lsp.cli import account

    anyio.run(functools.partial(account.trust, folder, trusted=not revoke))


@cli.command()
def doctor(
    offline: Annotated[
        bool, Option("--offline", help="Don't send the model a test request.")
    ] = False,
    model: Annotated[
        str | None,
        Option("--model", metavar="NAME", help="Prove this model in a few requests, and report."),
    ] = None,
) -> None:
    """Show what Perch would use here, and what is wrong."""
    from perch_lsp.cli.doctor import doctor, prove_model

    if model and offline:
        raise UsageError("--model sends requests, so it can't go with --offline.")
    if model:
        raise Exit(anyio.run(prove_model, here(), model))
    raise Exit(anyio.run(functools.partial(doctor, here(), offline=offline)))
