"""Puts an MCP server's request for input to the user, as questions that name the server."""

import re
import textwrap
from collections.abc import Awaitable, Callable
from typing import Literal, Protocol

from attrs import frozen

from perch_lsp.connectors.browser import has_desktop, open_in_browser
from perch_lsp.connectors.content import escape_unprintable, short_line
from perch_lsp.connectors.fields import Field, Value, fields_of
from perch_lsp.errors import UsageError
from perch_lsp.wire import Json

SEND, AGAIN, SKIP, DEFAULT = "Send", "Start again", "Leave it empty", "Use the default"
DECLINE, CANCEL = "Decline to answer", "Cancel the request"
OPEN, OPEN_MYSELF = "Open it in my browser", "I'll open it myself"

_MESSAGE_CHARACTERS = 2000
_WIDTH = 80
_ADDRESS = re.compile(r"https?://([A-Za-z0-9.:\[\]_-]+)(?:[/?#][!-~]{0,4000})?")


class User(Protocol):
    """Whom a server's questions go to. Nothing that is asked or answered here is recorded."""

    @property
    def attended(self) -> bool: ...

    async def ask_own_question(self, question: str, options: list[str]) -> str: ...


@frozen
class Reply:
    action: Literal["accept", "decline", "cancel"]
    values: dict[str, Value] | None = None


Dialogue = Callable[[User], Awaitable[Reply]]


async def fill_form(server: str, message: str, schema: Json, user: User) -> Reply:
    """Ask for each field in turn. The answers to several are shown before they are sent."""
    lead = f"The MCP server {server} asks:\n\n{_quoted(message)}"
    fields = fields_of({"properties": {}} | schema)
    while True:
        values: dict[str, Value] = {}
        for number, field in enumerate(fields, 1):
            place = f"Field {number} of {len(fields)}" if fields[1:] else "Its field"
            value = await _ask_field(f"{lead}\n\n{place}", field, user)
            if isinstance(value, Reply):
                return value
            if value is not None:
                values[field.name] = value
        if len(fields) == 1:
            return Reply("accept", values)
        rows = "\n".join(f"{one.title}: {values[one.name]}" for one in fields if one.name in values)
        question = f"{lead}\n\nSend it these answers?\n\n{_quoted(rows or 'None.')}"
        if fields:
            choice = await _choose(question, [SEND, AGAIN], user)
        else:
            choice = await _choose(f"{lead}\n\nDo you agree?", ["Yes"], user)
        if choice != AGAIN:
            return choice if isinstance(choice, Reply) else Reply("accept", values)


async def offer_address(server: str, message: str, address: str, user: User) -> Reply:
    """Show the address that a server wants opened, and open it only if the user says to."""
    if not (found := _ADDRESS.fullmatch(address)):
        return Reply("decline")
    question = (
        f"The MCP server {server} asks you to open a page on `{found[1]}`:\n\n"
        f"{_quoted(message)}\n\n    {address}"
    )
    choice = await _choose(question, [OPEN, OPEN_MYSELF] if has_desktop() else [OPEN_MYSELF], user)
    if choice == OPEN:
        open_in_browser(address)
    return choice if isinstance(choice, Reply) else Reply("accept")


async def _ask_field(lead: str, field: Field, user: User) -> Value | Reply | None:
    """Return the field's value, None if it is left empty, or the user's refusal."""
    about = short_line(str(field.schema.get("description") or ""), 500)
    lines = [f"{field.title}: {about}" if about else field.title]
    skip = [] if field.required else [SKIP]
    if field.default is not None:
        lines, skip = [*lines, f"Default: {field.default}"], [DEFAULT]
    question = f"{lead} takes {field.expects}:\n\n" + _quoted("\n".join(lines))
    options = [*field.choices, *skip, DECLINE, CANCEL]
    if field.is_number:  # it has no options, since a typed number would pick one
        question += f"\n\nOr answer {'skip, ' if skip else ''}decline or cancel."
        options = []
    problem = ""
    while True:
        answer = await user.ask_own_question(problem + question, options)
        if answer in skip or (skip and field.is_number and answer.lower() == "skip"):
            return field.default
        try:
            if answer not in ("", DECLINE, CANCEL):
                return field.parse(answer)
        except UsageError as error:
            problem = f"{error}\n\n"
        if refusal := _refusal(answer):
            return refusal


async def _choose(question: str, options: list[str], user: User) -> str | Reply:
    """Ask until the user picks an option or refuses. A plain yes picks the first."""
    meanings = {"y": options[0], "yes": options[0]} | {one.lower(): one for one in options}
    while True:
        answer = await user.ask_own_question(question, [*options, DECLINE, CANCEL])
        if answer.lower() in ("n", "no"):
            return Reply("decline")
        if choice := meanings.get(answer.lower()) or _refusal(answer):
            return choice


def _refusal(answer: str) -> Reply | None:
    if answer.lower() in (DECLINE.lower(), "decline"):
        return Reply("decline")
    return Reply("cancel") if answer.lower() in (CANCEL.lower(), "cancel", "") else None


def _quoted(text: str) -> str:
    """Show a server's text as a code block, so that it can't pass for Perch's or hold a link."""
    lines = map(escape_unprintable, text[:_MESSAGE_CHARACTERS].splitlines())
    return "\n".join(f"    {part}" for line in lines for part in textwrap.wrap(line, _WIDTH))
