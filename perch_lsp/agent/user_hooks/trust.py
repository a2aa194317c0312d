"""Withholds a folder's hooks until the user has approved them, with the scripts that they name."""

import contextlib
import hashlib
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import anyio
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
    scripts: tuple[str, ...] = ()  # a hash for each of the hook's


def fingerprinted(hooks: Sequence[UserHook]) -> list[Fingerprinted]:
    """Return a hash of all that decides what each of the folder's hooks does. It blocks."""

    def content(script: Path) -> str:
        with contextlib.suppress(OSError), script.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return ""

    def of(hook: UserHook) -> Fingerprinted:
        when, scripts = (
            [hook.event, hook.matcher, hook.conditions],
            tuple(map(content, hook.scripts)),
        )
        return Fingerprinted(
            hook, digest(json.dumps([*when, hook.command, hook.args, scripts])), scripts
        )

    return [of(hook) for hook in hooks if hook.needs_approval]


def _any_form(one: Fingerprinted) -> Fingerprinted:
    """Return what stands for all the hooks of that file and event, whatever they run."""
    return Fingerprinted(one.hook, digest(f"{one.hook.source.name} {one.hook.event}"))


def _to_record(found: list[Fingerprinted]) -> list[Fingerprinted]:
    """Add what lets a later question say which scripts have changed."""
    scripts = (Fingerprinted(one.hook, script) for one in found for script in one.scripts)
    return [*found, *map(_any_form, found), *scripts]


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
    if not any(hook.needs_approval for hook in hooks):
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
    await to_thread.run_sync(lambda: answers.record(_to_record(found), approved=trusted))
    return [one.hook for one in found]


@define
class HookTrust:
    _home: Home
    _preferences: WorkspaceStore
    _reporter: Reporter
    _unanswered: set[str] = field(init=False, factory=set)  # this chat doesn't ask again
    _asking: anyio.Lock = field(init=False, factory=anyio.Lock)

    async def ask_about(self, hooks: Sequence[UserHook], approvals: Approvals) -> bool:
        """Ask about the new and changed hooks. Return True if the user has approved some."""
        withheld = await withheld_hooks(self._home, self._preferences, hooks)
        return bool(withheld) and await self._ask(approvals, withheld)

    async def allowed(
        self, hooks: Sequence[UserHook], approvals: Approvals | None
    ) -> list[UserHook]:
        """Return those that may run. With `approvals`, first ask about new and changed ones."""
        withheld = await withheld_hooks(self._home, self._preferences, hooks)
        if withheld and approvals:
            async with self._asking:  # parallel calls get one question
                await self._ask(approvals, withheld)
            withheld = await withheld_hooks(self._home, self._preferences, hooks)
        if names := listed(one.hook.source.name for one in withheld):
            self._reporter.warn_once(
                f"The hooks in {names} are not run until you approve them as they now stand, with "
                "/trust or `perch-lsp trust`."
            )
        return [hook for hook in hooks if all(hook is not one.hook for one in withheld)]

    async def has_lapsed(self, hooks: Sequence[UserHook]) -> bool:
        """Whether one of them was approved in an earlier form, and not yet answered about."""
        withheld = await withheld_hooks(self._home, self._preferences, hooks)
        answers = await to_thread.run_sync(self._answers().read) if withheld else {}
        return any(
            one.fingerprint not in answers and answers.get(_any_form(one).fingerprint)
            for one in withheld
        )

    async def _ask(self, approvals: Approvals, withheld: list[Fingerprinted]) -> bool:
        trusted = (await self._preferences.read()).trusted
        answers = await to_thread.run_sync(self._answers().read)
        new = [one for one in withheld if one.fingerprint not in {*answers, *self._unanswered}]
        if not new or (not trusted and False in answers.values()):  # a no to the folder stands
            return False
        what, rows = count(len(new), "hook"), describe_hooks([one.hook for one in new])
        lead = f"{what} would run code from this folder, with all your rights."
        ending = "Trust this folder? Its settings could then also loosen yours."
        if trusted:
            lead, ending = f"New or changed, and with all your rights: {what}.", "Run them?"
            pairs = (
                pair for one in new for pair in zip(one.hook.scripts, one.scripts, strict=True)
            )
            changed = listed(path.name for path, mark in pairs if mark and mark not in answers)
            ending = f"New or changed scripts: {changed}. {ending}" if changed else ending
        question, yes = f"{lead}\n\n{rows}\n\n{ending}", _RUN if trusted else TRUST
        if (approved := await ask_for_trust(approvals, question, yes)) is None:
            self._unanswered.update(one.fingerprint for one in new)
            return False
        await to_thread.run_sync(lambda: self._answers().record(_to_record(new), approved=approved))
        if approved:
            await self._preferences.set_switch("trusted", True)
        return approved

    def _answers(self) -> ServerApprovals:
        return ServerApprovals(self._home, self._preferences.key)
