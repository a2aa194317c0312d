"""Works out whether the sandbox can hold a command, and what it must be opened for."""

import enum
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.agent.stats import TurnStats
from perch_lsp.execution import toolchains
from perch_lsp.execution.sandbox import Sandboxes
from perch_lsp.execution.sandbox.loopback import listeners_of
from perch_lsp.execution.tasks import Tasks
from perch_lsp.permissions.shell import Need, Runs, Verdict
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.types.modes import Risk
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.roots import Roots

_GRANTS = {
    Need.NETWORK: "the network",
    Need.PACKAGES: "the package caches",
    Need.GIT: "the git repository",
    Need.UNCOVERED: "files that no checkpoint covers",
    Need.READS: "the outside files that it names",
}


class Protection(enum.Enum):
    NONE = enum.auto()  # it only reads
    CHECKPOINT = enum.auto()  # if one can be taken
    READ_ONLY = enum.auto()  # the read-only sandbox, if there is one
    READ_ONLY_REQUIRED = enum.auto()  # the read-only sandbox, or it doesn't run
    SANDBOX = enum.auto()  # the sandbox or it doesn't run, and a checkpoint if one can be taken
    FULL = enum.auto()  # the sandbox and a checkpoint, or it doesn't run


@frozen
class Containment:
    """What a command needs in this chat, as things stand."""

    needs: Need = Need.NOTHING
    runs: frozenset[Runs] = frozenset()
    has_network: bool = False  # the workspace gives it to every command

    def needs_review(self, risk: Risk) -> bool:
        """Whether it could do what a rewind can't undo, even in the sandbox."""
        is_routine = risk is Risk.MEDIUM and self.runs <= {Runs.CHECKS}
        return self.is_opened or (self.has_network and not is_routine)

    @property
    def is_opened(self) -> bool:
        """Whether it gets more than the usual sandbox, which has the chat's loopback."""
        return bool(self.needs & ~Need.LOOPBACK)

    @property
    def is_online(self) -> bool:
        return self.has_network or bool(self.needs & (Need.NETWORK | Need.EVERYTHING))

    def describe(self) -> str:
        """Say where the command runs."""
        if Need.EVERYTHING in self.needs:
            return "outside the sandbox"
        needs = self.needs | (Need.NETWORK if self.has_network else Need.NOTHING)
        granted = " and ".join(words for need, words in _GRANTS.items() if need in needs)
        return f"in the sandbox, opened for {granted}" if granted else "in the sandbox"


@frozen
class SandboxPolicy:
    """How an allowed command is to run."""

    protection: Protection = Protection.FULL
    containment: Containment = Containment()
    hides_secrets: bool = True  # even in a workspace whose tests may read them
    verdict: Verdict | None = None
    is_announced: bool = False  # its result says where it ran, as that is not the usual place

    @property
    def deletes(self) -> Sequence[Path]:
        """What it deletes, as far as its text tells."""
        return self.verdict.deletes if self.verdict else ()

    @property
    def writes(self) -> set[Path]:
        parts = self.verdict.parts if self.verdict else ()
        return {*self.deletes, *(path for part in parts for path in part.writes)}

    @property
    def reads(self) -> list[Path]:
        parts = self.verdict.parts if self.verdict else ()
        return list(dict.fromkeys(path for part in parts for path in part.reads))


@frozen
class Containments:
    """Turns a command's rating into its containment, for one turn."""

    _sandboxes: Sandboxes
    _preferences: WorkspaceStore
    _tasks: Tasks
    _stats: TurnStats
    _environ: Mapping[str, str]

    async def of(self, verdict: Verdict, roots: Roots, *, leaves: bool) -> Containment:
        runs = {
            # A script that the model has only just written is not the project's.
            Runs.OTHER if any(map(self._stats.is_new, part.scripts)) else part.runs
            for part in verdict.parts
        } - {Runs.NOTHING}
        needs, has_network = verdict.needs, (await self._preferences.read()).network
        if Need.LOOPBACK in needs and await self._is_server_outside(verdict.local_ports):
            needs |= Need.NETWORK
        if (
            leaves
            or await self._sandboxes.problem()
            or (Need.GIT in needs and await to_thread.run_sync(self._signs_commits, roots))
        ):
            needs = Need.EVERYTHING
        return Containment(needs, frozenset(runs), has_network)

    async def _is_server_outside(self, ports: Collection[int]) -> bool:
        """Whether a request to these ports is meant for the machine's loopback, not the chat's."""
        tasks = self._tasks.running
        if not self._sandboxes.has_own_loopback:
            return True
        if any(task.is_online for task in tasks) and not any(task.on_loopback for task in tasks):
            return True
        missing = set(ports) - (await self._tasks.outer_ports(ports)).keys()
        return any(one.port in missing for one in listeners_of(os.getpid()))

    def _signs_commits(self, roots: Roots) -> bool:
        repository = Repository.around(roots.first)
        return repository is not None and toolchains.signs_commits(
            self._environ, repository.common / "config"
        )
