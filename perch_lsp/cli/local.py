"""`perch-lsp local`."""

from typing import Annotated

import typer
from typer import Argument, Option

from perch_lsp.cli.flags import here
from perch_lsp.errors import UsageError

cli = typer.Typer()


@cli.command()
def local(
    model: Annotated[
        str | None,
        Argument(help="A GGUF file, or OWNER/REPOSITORY/FILE.gguf on Hugging Face."),
    ] = None,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Download and install without asking.")
    ] = False,
    forget: Annotated[bool, Option("--forget", help="Stop using it. Its file stays.")] = False,
) -> None:
    """Set up a model on this machine, which needs no key."""
    from perch_lsp.cli import local_setup

    if forget and model:
        raise UsageError("Give a model or --forget, not both.")
    if forget:
        local_setup.forget()
    elif not local_setup.set_up(here(), model, yes=yes):
        raise typer.Exit(1)
