"""`perch-lsp chats` and its subcommands."""

import datetime
import json
import sys
from typing import Annotated

import anyio
import typer
from typer import Argument, Option

from perch_lsp.cli.escapes import visible
from perch_lsp.cli.flags import AsJson, Limit
from perch_lsp.cli.running import async_command, session_here
from perch_lsp.errors import UsageError
from perch_lsp.types.chats import ChatSummary, ExportFormat

cli = typer.Typer()
chats = typer.Typer()
cli.add_typer(chats, name="chats")

ChatId = Annotated[str, Argument(metavar="ID", help="As `perch-lsp chats` shows it.")]


@chats.callback(invoke_without_command=True)
@async_command
async def _list(context: typer.Context, limit: Limit = 30, as_json: AsJson = False) -> None:
    """List this folder's chats, newest first, or search, rename, export, fork or delete them."""
    if context.invoked_subcommand is None:
        async with session_here() as session:
            found = await session.recent(limit)
        _print(found, as_json=as_json)
        if not (found or as_json):
            print("There are no chats in this folder yet.")


@chats.command()
@async_command
async def search(
    words: Annotated[list[str], Argument(metavar="TEXT", help="The last word may be a prefix.")],
    limit: Limit = 30,
    as_json: AsJson = False,
) -> None:
    """List this folder's chats that have all these words."""
    async with session_here() as session:
        found = await session.history.search(" ".join(words), limit)
    _print(found, as_json=as_json)
    if not (found or as_json):  # not on standard output, where a script expects ids
        print("No chat in this folder has that.", file=sys.stderr)


@chats.command()
@async_command
async def rename(chat_id: ChatId, words: Annotated[list[str], Argument(metavar="TITLE")]) -> None:
    """Give a chat another title."""
    async with session_here() as session:
        title = await session.history.rename(chat_id, " ".join(words))
    print(visible(f"The chat is now called “{title}”."))


@chats.command()
@async_command
async def export(
    chat_id: ChatId, form: Annotated[ExportFormat, Option("--format")] = ExportFormat.MARKDOWN
) -> None:
    """Print a chat as Markdown or JSON."""
    async with session_here() as session:
        text = await session.history.export(chat_id, form)
    print(visible(text) if sys.stdout.isatty() else text, end="")


@chats.command()
@async_command
async def fork(chat_id: ChatId) -> None:
    """Copy a chat, and print the copy's id."""
    async with session_here() as session:
        print((await session.history.fork(chat_id)).chat_id)


@chats.command()
def delete(
    chat_id: ChatId, yes: Annotated[bool, Option("--yes", "-y", help="Don't ask.")] = False
) -> None:
    """Delete a chat for good."""

    async def run(dry_run: bool) -> str:
        async with session_here() as session:
            return visible(await session.history.delete(chat_id, dry_run=dry_run))

    if not yes:
        text = anyio.run(run, True)
        if not sys.stdin.isatty():
            raise UsageError(f"{text}\nNothing was deleted. To go ahead, add --yes.")
        typer.confirm(f"{text}\nDelete it?", abort=True)
    print(anyio.run(run, False))


@chats.command()
@async_command
async def prune() -> None:
    """Delete the chats that are older than the setting keep_chats_days."""
    async with session_here() as session:
        print(await session.retention.prune())


def _print(found: list[ChatSummary], *, as_json: bool) -> None:
    if as_json:
        rows = [
            {"chatId": chat.chat_id, "title": chat.title, "updatedAt": chat.updated_at}
            | ({} if chat.snippet is None else {"snippet": chat.snippet})
            for chat in found
        ]
        print(json.dumps(rows))
        return
    for chat in found:
        updated = datetime.datetime.fromisoformat(chat.updated_at)
        print(f"{chat.chat_id}  {updated:%Y-%m-%d %H:%M}  {visible(chat.title)}")
        if chat.snippet:
            print(f"    {visible(chat.snippet)}")
