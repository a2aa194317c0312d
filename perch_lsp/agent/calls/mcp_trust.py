"""Withholds the servers in a folder's `.mcp.json` until the user approves their exact entries."""

import contextlib
from collections.abc import Sequence

from anyio import to_thread
from attrs import define, field, frozen

from perch_lsp.agent.calls.approvals import Approvals
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.workspace import Workspace
from perch_lsp.connectors.approvals import ServerApprovals
from perch_lsp.connectors.definitions import FILE, ServerDefinition, gather
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.types.frontend import NobodyToAsk

TRUST, START, REFUSE = "Trust this folder", "Start them", "Go on without them"


@frozen
class TrustStatus:
    trusted: bool  # the folder itself
    allowed: list[ServerDefinition]
    withheld: list[ServerDefinition]
    undecided: list[ServerDefinition]  # the withheld ones to ask about


@define
class McpTrust:
    _workspace: Workspace
    _preferences: WorkspaceStore
    _options: ChatOptions
    _reporter: Reporter
    # Fingerprints that were asked about and got no answer. This chat doesn't ask again.
    _unanswered: set[str] = field(init=False, factory=set)

    async def check(self, approvals: Approvals, *, ask_again: bool = False) -> TrustStatus:
        """Ask about the undecided servers, or all withheld ones. Return the status after that."""
        status = await self.status()
        new = [one for one in status.undecided if one.fingerprint not in self._unanswered]
        asked = status.withheld if ask_again else new
        if asked and (await self._ask(approvals, asked, status.trusted) or ask_again):
            return await self.status()
        return status

    async def status(self) -> TrustStatus:
        configured, folder = self._options.config.mcp_servers, self._workspace.main_folder
        definitions, warnings = await to_thread.run_sync(gather, configured, folder)
        for warning in warnings:
            self._reporter.warn_once(warning)
        if not definitions:
            return TrustStatus(False, [], [], [])
        trusted = (await self._preferences.read()).trusted
        answers = await to_thread.run_sync(self._answers().read)
        theirs = [one for one in definitions if one.from_folder]
        withheld = [one for one in theirs if not (trusted and answers.get(one.fingerprint))]
        may_ask = trusted or not answers  # a no to the folder stands, however its file changes
        undecided = [one for one in withheld if may_ask and one.fingerprint not in answers]
        allowed = [one for one in definitions if one not in withheld]
        return TrustStatus(trusted, allowed, withheld, undecided)

    def _answers(self) -> ServerApprovals:
        return ServerApprovals(self._workspace.home, self._preferences.key)

    async def _ask(
        self, approvals: Approvals, asked: list[ServerDefinition], trusted: bool
    ) -> bool:
        """Return True if the user approved the servers."""
        approved = await ask_for_trust(
            approvals, _question(asked, trusted), START if trusted else TRUST
        )
        if approved is None:
            self._unanswered.update(one.fingerprint for one in asked)
        else:
            await to_thread.run_sync(lambda: self._answers().record(asked, approved=approved))
        if approved:
            await self._preferences.set_switch("trusted", True)
        else:
            self._reporter.notice(
                f"Going on without {', '.join(one.name for one in asked)} from {FILE}. "
                "To start its servers, use /mcp trust or `perch-lsp trust`.",
                "warning" if approved is None else "info",
            )
        return bool(approved)


async def ask_for_trust(approvals: Approvals, question: str, yes: str) -> bool | None:
    """Return the user's yes or no, or None if there is neither."""
    answer = ""
    if approvals.attended:
        with contextlib.suppress(NobodyToAsk):
            answer = await approvals.ask_own_question(question, [yes, REFUSE])
    meanings = {yes.lower(): True, "y": True, "yes": True}
    meanings |= {REFUSE.lower(): False, "n": False, "no": False}
    return meanings.get(answer.lower())


def _question(asked: Sequence[ServerDefinition], trusted: bool) -> str:
    if trusted:
        lead = f"{FILE} has new or changed servers. They would have all your rights."
        return f"{lead}\n\n{_rows(asked)}\n\nStart them?"
    return (
        f"This folder's {FILE} has servers, which would have all your rights.\n\n{_rows(asked)}\n\n"
        "Trust this folder? Its settings could then also loosen yours."
    )


def _rows(definitions: Sequence[ServerDefinition]) -> str:
    """List servers as a code block, so that rendered Markdown hides no part of a command."""
    return "\n".join(f"    {one.describe()}" for one in definitions)


async def set_server_trust(
    workspace: Workspace, preferences: WorkspaceStore, *, trusted: bool
) -> str:
    """Trust the folder and its servers as they are now, or revoke that. Return what to show."""
    await preferences.set_switch("trusted", trusted)
    theirs, _ = await to_thread.run_sync(gather, {}, workspace.main_folder)
    answers = ServerApprovals(workspace.home, preferences.key)
    await to_thread.run_sync(lambda: answers.record(theirs, approved=trusted))
    may = "may now name models and endpoints, and loosen" if trusted else "can now only tighten"
    text = f"The settings in {preferences.key} {may} yours."
    if trusted and theirs:
        text += f"\nThese servers in {FILE} may start:\n\n{_rows(theirs)}"
    return text
