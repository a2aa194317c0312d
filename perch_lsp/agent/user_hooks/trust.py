"""Withholds a folder's hooks until the user has approved them, with the scripts that they name."""

import contextlib
import hashlib
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread
from attrs import define, field, frozen

from perch_lsp.agent.calls.approvals import Approvals
from perch_lsp.agent.calls.mcp_trust import TRUST, ask_for_trust
from perch_lsp.agent.reporter import Reporter
from perch_lsp.connectors.approvals import ServerApprovals
from perch_lsp.connectors.content import escape_unprintable
from perch_lsp.home import Home
from perch_lsp.settings.hooks import UserHook
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.workspace.text import count, digest, listed

_RUN = "Run them"


@frozen
class Fingerprinted:
    hook: UserHook
    fingerprint: str


def fingerprinted(hooks: Sequence[UserHook]) -> list[Fingerprinted]:
    """Return a hash of all that decides what each of the folder's hooks does. It blocks."""

    def content(script: Path) -> str:
        with contextlib.suppress(OSError), script.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return ""

    def facts(hook: UserHook) -> list[object]:
        when = [hook.event, hook.matcher, hook.conditions]
        return [*when, hook.command, hook.args, list(map(content, hook.scripts))]

    theirs = (hook for hook in hooks if hook.source.is_folders)
    return [Fingerprinted(hook, digest(json.dumps(facts(hook)))) for hook in theirs]


def describe_hooks(hooks: Sequence[UserHook]) -> str:
    """List hooks in full, as a code block, so that rendered Markdown hides no part of one."""
    rows = (
        f"{hook.event}{f' ({hook.matcher})' if hook.matcher else ''}: "
        f"{hook.command} {shlex.join(hook.args or [])}".strip()
        for hook in hooks
    )
    return "\n".join(f"    {escape_unprintable(row)}" for row in rows)


async def withheld_hooks(
    home: Home, preferences: WorkspaceStore, hooks: Sequence[UserHook]
) -> list[Fingerprinted]:
    if not any(hook.source.is_folders for hook in hooks):
        return []
    found = await to_thread.run_sync(fingerprinted, hooks)
    if not (await preferences.read()).trusted:
        return found
    answers = await to_thread.run_sync(ServerApprovals(home, preferences.key).read)
    return [one for one in found if not answers.get(one.fingerprint)]


async def set_hook_trust(
    home: Home, preferences: WorkspaceStore, hooks: Sequence[UserHook], *, trusted: bool
) -> list[UserHook]:
    """Approve or refuse the folder's own hooks as they stand, and return them."""
    found, answers = (
        await to_thread.run_sync(fingerprinted, hooks),
        ServerApprovals(home, preferences.key),
    )
    await to_thread.run_sync(lambda: answers.record(found, approved=trusted))
    return [one.hook for one in found]


@define
class HookTrust:
    _home: Home
    _preferences: WorkspaceStore
    _reporter: Reporter
    _unanswered: set[str] = field(init=False, factory=set)  # this chat doesn't ask again

    async def ask_about(self, hooks: Sequence[UserHook], approvals: Approvals) -> bool:
        """Ask about the new and changed hooks. Return True if the user has approved some."""
        withheld = await withheld_hooks(self._home, self._preferences, hooks)
        return bool(withheld) and await self._ask(approvals, withheld)

    async def allowed(
        self, hooks: Sequence[UserHook], approvals: Approvals | None
    ) -> list[UserHook]:
        """Return those that may run. With `approvals`, first ask about new and changed ones."""
        withheld = await withheld_hooks(self._home, self._preferences, hooks)
        if withheld and approvals and await self._ask(approvals, withheld):
            withheld = await withheld_hooks(self._home, self._preferences, hooks)
        if names := listed(one.hook.source.name for one in withheld):
            self._reporter.warn_once(
                f"The hooks in {names} are not run until you approve them as they now stand, with "
                "/trust or `perch-lsp trust`."
            )
        return [hook for hook in hooks if all(hook is not one.hook for one in withheld)]

    async def _ask(self, approvals: Approvals, withheld: list[Fingerprinted]) -> bool:
        trusted = (await self._preferences.read()).trusted
        answers = await to_thread.run_sync(self._answers().read)
        new = [one for one in withheld if one.fingerprint not in {*answers, *self._unanswered}]
        if not new or (not trusted and False in answers.values()):  # a no to the folder stands
            return False
        what, rows = count(len(new), "hook"), describe_hooks([one.hook for one in new])
        lead = f"This folder has {what}, which would run with all your rights."
        ending = "Trust this folder? Its settings could then also loosen yours."
        if trusted:
            lead, ending = f"New or changed, and with all your rights: {what}.", "Run them?"
        question, yes = f"{lead}\n\n{rows}\n\n{ending}", _RUN if trusted else TRUST
        if (approved := await ask_for_trust(approvals, question, yes)) is None:
            self._unanswered.update(one.fingerprint for one in new)
            return False
        await to_thread.run_sync(lambda: self._answers().record(new, approved=approved))
        if approved:
            await self._preferences.set_switch("trusted", True)
        return approved

    def _answers(self) -> ServerApprovals:
        return ServerApprovals(self._home, self._preferences.key)
