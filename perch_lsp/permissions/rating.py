"""Rates the risk of a tool call, from what it would read, change or run."""

import re
from pathlib import Path

from attrs import Factory, evolve, frozen

from perch_lsp.knowledge.rules import imported_rule
from perch_lsp.permissions.hosts import Reach, parse_site, reach, reach_of_peer
from perch_lsp.permissions.protected import MASS_DELETION, protected
from perch_lsp.permissions.shell import Part, Verdict, rate_command
from perch_lsp.types.changes import Change, ChangeKind, Intent, Remote, RemoteKind, Typed
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.secrets import is_secret
from perch_lsp.workspace.text import count

_SHELL = re.compile(r"(^|[\s/;&|])(ba|z|da|k|fi)?sh(\s+-[\w-]+)*\s*$")
_DOES = {
    ChangeKind.EDIT: "It edits a file.",
    ChangeKind.CREATE: "It creates a file.",
    ChangeKind.MOVE: "It moves files.",
    ChangeKind.COPY: "It copies files.",
    ChangeKind.DELETE: "It deletes files; Perch keeps a copy.",
    ChangeKind.MKDIR: "It creates a folder.",
}
_IN_THE_DEBUGGER = {
    RemoteKind.DEBUG_EVALUATE: (
        Risk.HIGH,
        "It runs code in your paused program, outside the sandbox; Perch can't undo that.",
    ),
    RemoteKind.DEBUG_STEP: (Risk.HIGH, "It lets your paused program go on; Perch can't undo that."),
    RemoteKind.DEBUG_BREAKPOINT: (Risk.MEDIUM, "It changes your breakpoints."),
}


@frozen
class Rating:
    risk: Risk
    reason: str
    verdict: Verdict | None = None  # for a command; it has that command's reads and writes
    reads: list[Path] = Factory(list)
    writes: list[Path] = Factory(list)
    deletes: list[Path] = Factory(list)
    outside: bool = False  # its result may hold text from the web or an MCP server

    @property
    def written(self) -> list[Path]:
        """The paths that it would write or delete, as far as is known before it runs."""
        parts = self.verdict.parts if self.verdict else ()
        return [*self.writes, *self.deletes, *(path for one in parts for path in one.writes)]

    def replaced(self) -> list[Path]:
        """Return the files that it changes, and the folders whose content it may replace.

        A folder counts only in a critical change, such as moving or deleting it. So a formatter
        that is given a whole folder doesn't count.
        """
        parts = self.verdict.parts if self.verdict else ()
        changes = [(_paths_changed_by(part), part.risk) for part in parts]
        changes.append((self.verdict.discards if self.verdict else (), Risk.HIGH))
        changes.append(((*self.writes, *self.deletes), self.risk))
        return [
            path
            for paths, risk in changes
            for path in paths
            if risk is Risk.CRITICAL or not path.is_dir()
        ]


def _paths_changed_by(part: Part) -> tuple[Path, ...]:
    if part.bare[:2] in (("git", "rm"), ("git", "mv")):  # their paths are rated as reads
        return part.reads
    return () if part.bare[:1] == ("mkdir",) else part.writes


def rate(intent: Intent, roots: Roots, *, discards_own_work: bool = False) -> Rating:
    """Rate what a tool call would do. This reads the disk, so call it in a worker thread."""
    rating = _rate(intent, roots, discards_own_work)
    if rating.risk is not Risk.CRITICAL and (rule := imported_rule(rating.written, roots)):
        reason = f"It changes {roots.show(rule)}, which a rule file imports, so it governs Perch."
        return evolve(rating, risk=Risk.CRITICAL, reason=reason)
    return rating


def _rate(intent: Intent, roots: Roots, discards_own_work: bool) -> Rating:
    if intent.remote and intent.remote.kind in _IN_THE_DEBUGGER:
        return Rating(*_IN_THE_DEBUGGER[intent.remote.kind])
    if intent.remote:
        return Rating(*_rate_remote(intent.remote), outside=not intent.remote.is_own_server)
    if intent.typed:
        return _rate_typed(intent.typed, roots)
    if intent.code is not None:
        reason = "It runs in the sandbox, with no network and a read-only workspace."
        return Rating(Risk.LOW, reason)
    if intent.command is not None:
        verdict = rate_command(
            intent.command, roots, intent.folder, discards_own_work=discards_own_work
        )
        risk, reason = verdict.risk, verdict.reason
        if verdict.masked and (intent.leaves_sandbox or verdict.needs):
            risk = Risk.CRITICAL
            reason += " Outside the sandbox, it would show the model a likely secret."
        elif intent.leaves_sandbox and risk.rank < Risk.HIGH.rank:
            risk = Risk.HIGH
            reason += " It leaves the sandbox."
        outside = any(map(_may_fetch, verdict.parts))
        return Rating(risk, reason, verdict, deletes=list(verdict.deletes), outside=outside)
    if intent.changes:
        ratings = [_rate_change(change, intent.unresolved_path, roots) for change in intent.changes]
        worst = max(ratings, key=lambda rating: rating.risk.rank)
        if ratings[1:] and worst.risk is Risk.MEDIUM:
            worst = evolve(worst, reason=f"It edits {len(ratings)} files.")
        return evolve(worst, writes=[path for rating in ratings for path in rating.writes])
    reads = [intent.path] if intent.path else []
    names = filter(None, [intent.path, intent.unresolved_path]) if intent.shows_text else ()
    if secret := next(filter(is_secret, names), None):
        reason = f"It shows the model {roots.show(secret)}, which may hold secrets."
        return Rating(Risk.CRITICAL, reason, reads=reads)
    return Rating(Risk.READ, "It only reads.", reads=reads)


def _rate_typed(typed: Typed, roots: Roots) -> Rating:
    """Rate input for a task. What is typed into a shell is also rated as a command."""
    verdict = rate_command(typed.text, roots) if _SHELL.search(typed.into) else None
    if verdict and verdict.risk is Risk.CRITICAL:
        return Rating(Risk.CRITICAL, verdict.reason, verdict, outside=not typed.is_contained)
    if typed.is_contained:
        return Rating(Risk.MEDIUM, "It types into a program that runs in the sandbox.", verdict)
    reason = "It types into a program that the sandbox doesn't contain."
    return Rating(Risk.HIGH, reason, verdict, outside=True)


def _may_fetch(part: Part) -> bool:
    """Whether this part's output may hold text from outside, such as a web page."""
    if part.opaque or part.bare[:1] in (("docker",), ("podman",)):
        return True
    if part.risk.rank < Risk.HIGH.rank:
        return part.risk is Risk.MEDIUM and "://" in part.text
    return part.fetches or (part.inherent is not None and part.inherent.fetches)


def _rate_remote(remote: Remote) -> tuple[Risk, str]:
    place, address = remote.place, remote.private_address
    if remote.kind is RemoteKind.MCP_LISTING:
        return Risk.READ, "It only reads."
    if remote.kind is RemoteKind.SEARCH:
        return Risk.HIGH, f"It sends the query to {place}."
    if remote.kind is RemoteKind.MCP:
        if remote.only_reads:
            return Risk.READ, f"The MCP server {place} says that it only reads."
        reason = f"It calls the MCP server {place}; Perch can't see or undo what that does."
        return Risk.HIGH, reason
    if remote.is_own_server:
        return Risk.MEDIUM, f"It fetches from {place}, a server in this chat's sandbox."
    where = reach_of_peer(address) if address else reach(parse_site(place).host)
    if where is Reach.PUBLIC:
        return Risk.HIGH, f"It uses the network, to fetch from {place}."
    which = f"leads to {address}, and that is" if address else "is"
    risk = Risk.CRITICAL if where is Reach.METADATA else Risk.HIGH
    return risk, f"It fetches from {place}, which {which} {where}: a local or private address."


def _rate_change(change: Change, spelled: Path | None, roots: Roots) -> Rating:
    reads = change.members if change.kind is ChangeKind.COPY else []
    deletes = change.members if change.kind is ChangeKind.DELETE else []
    writes = change.written
    names = [*writes, spelled] if spelled else writes
    reasons = [reason for path in names if (reason := protected(path, roots))]
    secrets = (path for path in [*reads, *names] if is_secret(path))
    reasons += [f"It touches {roots.show(path)}, which may hold secrets." for path in secrets]
    if len(deletes) >= MASS_DELETION:
        reasons.append(f"It deletes {count(len(deletes), 'file')} at once.")
    risk = Risk.CRITICAL if reasons else Risk.MEDIUM
    return Rating(risk, next(iter(reasons), _DOES[change.kind]), None, reads, writes, deletes)
