"""A folder's `.mcp.json` starts nothing that the user hasn't approved, word for word."""

import contextlib
import weakref
from collections.abc import Sequence

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.chat import Chat
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.agent.services import Services
from perch_lsp.connectors.approvals import ServerApprovals
from perch_lsp.connectors.definitions import FILE, ServerDefinition, gather
from perch_lsp.types.frontend import NobodyToAsk

TRUST, START, REFUSE = "Trust this folder", "Start them", "Go on without them"

# What was asked about and not answered. A chat doesn't ask again.
_put_off: weakref.WeakKeyDictionary[Chat, set[str]] = weakref.WeakKeyDictionary()


@frozen
class Survey:
    trusted: bool
    allowed: list[ServerDefinition]
    withheld: list[ServerDefinition]
    undecided: list[ServerDefinition]  # those of the withheld about which to ask


async def survey(chat: Chat) -> Survey:
    services, folder = chat.services, next(iter(chat.services.folders), None)
    definitions, warnings = await to_thread.run_sync(gather, chat.config.mcp_servers, folder)
    for warning in warnings:
        chat.warn_once(warning)
    if not definitions:
        return Survey(False, [], [], [])
    trusted = (await services.workspaces.recall(chat.workspace)).trusted
    answers = await to_thread.run_sync(ServerApprovals(services.home, chat.workspace).read)
    theirs = [one for one in definitions if one.from_folder]
    withheld = [one for one in theirs if not (trusted and answers.get(one.fingerprint))]
    # A no to the folder stands, whatever its file comes to say.
    may_ask = trusted or not answers
    undecided = [one for one in withheld if may_ask and one.fingerprint not in answers]
    return Survey(trusted, [one for one in definitions if one not in withheld], withheld, undecided)


async def ask(chat: Chat, dialogue: TurnDialogue, found: Survey, *, again: bool = False) -> bool:
    """True if the user has now approved some."""
    services, put_off = chat.services, _put_off.setdefault(chat, set())
    asked = [one for one in found.undecided if one.fingerprint not in put_off]
    if not (asked := found.withheld if again else asked):
        return False
    yes, answer = START if found.trusted else TRUST, ""
    if services.host.attended:
        with contextlib.suppress(NobodyToAsk):
            answer = await dialogue.choose(_question(asked, found.trusted), [yes, REFUSE])
    meanings = {yes.lower(): True, "y": True, "yes": True}
    meanings |= {REFUSE.lower(): False, "n": False, "no": False}
    approved = meanings.get(answer.lower())
    if approved is None:
        put_off.update(one.fingerprint for one in asked)
    else:
        approvals = ServerApprovals(services.home, chat.workspace)
        await to_thread.run_sync(lambda: approvals.record(asked, approved=approved))
    if approved:
        await services.workspaces.set_switch(chat.workspace, "trusted", True)
    else:
        chat.transcript.notice(
            f"Going on without {', '.join(one.name for one in asked)} from {FILE}. "
            "To start its servers, use /mcp trust or `perch-lsp trust`.",
            "warning" if approved is None else "info",
        )
    return bool(approved)


def _question(asked: Sequence[ServerDefinition], trusted: bool) -> str:
    if trusted:
        lead = f"{FILE} has new or changed servers. They would have all your rights."
        return f"{lead}\n\n{_rows(asked)}\n\nStart them?"
    return (
        f"This folder's {FILE} has servers, which would have all your rights.\n\n{_rows(asked)}\n\n"
        "Trust this folder? Its settings could then also loosen yours."
    )


def _rows(definitions: Sequence[ServerDefinition]) -> str:
    """Indented as code, so that a front end which draws Markdown hides no part of a command."""
    return "\n".join(f"    {one.describe()}" for one in definitions)


async def trust(services: Services, workspace: str, *, trusted: bool) -> str:
    """Trust the folder with its servers as they now stand, or stop. Gives what will start."""
    await services.workspaces.set_switch(workspace, "trusted", trusted)
    theirs, _ = await to_thread.run_sync(gather, {}, next(iter(services.folders), None))
    approvals = ServerApprovals(services.home, workspace)
    await to_thread.run_sync(lambda: approvals.record(theirs, approved=trusted))
    return f"\nThese servers in {FILE} may start:\n\n{_rows(theirs)}" if trusted and theirs else ""
