"""Runs an allowed command, in the sandbox and between checkpoints as its policy demands."""

import contextlib
import enum
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.agent.changes.command_checkpoints import CommandCheckpoints
from perch_lsp.agent.changes.effects import Effects
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.execution.environment import command_environment
from perch_lsp.execution.processes import Processes, ProcessExit
from perch_lsp.execution.sandbox import Confinement, SandboxError, Sandboxes
from perch_lsp.models import Models
from perch_lsp.permissions.protected import imported_or_linked
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.tools.base import CommandResult, ShellJob
from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.programs import shell_command
from perch_lsp.workspace.roots import Roots


class Protection(enum.Enum):
    NONE = enum.auto()  # it only reads
    CHECKPOINT = enum.auto()  # if one can be taken
    READ_ONLY = enum.auto()  # the read-only sandbox, if there is one
    CODE = enum.auto()  # the read-only sandbox, or it doesn't run
    FULL = enum.auto()  # the sandbox and a checkpoint, or it doesn't run


@frozen
class SandboxPolicy:
    protection: Protection = Protection.FULL
    hides_secrets: bool = True  # even in a workspace whose tests may read them
    deletes: Sequence[Path] = ()  # as far as the command's text tells


class Unprotected(PerchError):
    """The command was not started, because the sandbox or a checkpoint is not available."""


@frozen
class CommandRunner:
    """Runs the commands of one turn."""

    _processes: Processes
    sandboxes: Sandboxes
    _environ: Mapping[str, str]
    _models: Models
    _scratch_folder: Path
    workspace: Workspace
    _preferences: WorkspaceStore
    _options: ChatOptions
    _roots: Callable[[], Roots]
    _checkpoints: CommandCheckpoints
    _reporter: Reporter
    stats: TurnStats

    def environment(self) -> dict[str, str]:
        """Return the variables that a command gets, which lack the providers' keys."""
        secrets = self._models.key_variables(self._options.config)
        return command_environment(self._roots().first, self._environ, secrets)

    async def run(
        self,
        job: ShellJob,
        policy: SandboxPolicy,
        show_status: Callable[[str], None],
        on_output: Callable[[], None],
        on_start: Callable[[CommandResult], None],
        effects: Effects,
        *,
        background: bool = False,
    ) -> CommandResult:
        """Save Perch's edits, protect and run the command, and reload the buffers it changed."""
        files, protection = self.workspace.files, policy.protection
        environment = self.environment()
        bare = argv = shell_command(job.command, environment)
        saved, unsaved = await files.save_edited()
        async with contextlib.AsyncExitStack() as stack:
            if protection in (Protection.CHECKPOINT, Protection.FULL):
                confined = protection is Protection.FULL
                around = self._checkpoints.around(
                    job.command,
                    self.stats,
                    effects,
                    show_status,
                    background=background,
                    confined=confined,
                )
                await self._checkpoint(stack, around, is_required=confined)
                show_status("")
            if protection not in (Protection.NONE, Protection.CHECKPOINT):
                confinement = await self._confinement(job, policy)
                try:
                    argv, environment = await stack.enter_async_context(
                        self.sandboxes.confine(bare, confinement, environment)
                    )
                except SandboxError as error:
                    if protection is not Protection.READ_ONLY:
                        raise Unprotected(str(error)) from error
            result = CommandResult(
                ProcessExit(None, 0), saved, unsaved, [], confined=argv is not bare
            )
            on_start(result)
            ended = await self._processes.run(
                argv,
                folder=self._roots().first,
                environment=environment,
                seconds=job.seconds,
                output=job.output,
                on_progress=on_output,
            )
        conflicts = await files.reload_changed()
        return evolve(
            result, ended=ended, conflicts=conflicts, diff=effects.diff, remark=effects.remark
        )

    async def _checkpoint(
        self,
        stack: contextlib.AsyncExitStack,
        around: contextlib.AbstractAsyncContextManager[None],
        *,
        is_required: bool,
    ) -> None:
        try:
            await stack.enter_async_context(around)
        except CheckpointError as error:
            self._reporter.warn_once(
                f"The review and a rewind won't cover what commands change here. {error}"
            )
            if is_required:
                raise Unprotected(str(error)) from error

    async def _confinement(self, job: ShellJob, policy: SandboxPolicy) -> Confinement:
        writes, allowed = policy.protection is Protection.FULL, await self._preferences.read()
        roots = self._roots()
        return Confinement(
            roots,
            self._scratch_folder,
            write_workspace=writes,
            network=writes and allowed.network,
            secrets=writes and allowed.secrets and not policy.hides_secrets,
            also_write=job.also_write,
            also_read=job.also_read,
            also_hide=roots.denied,
            also_protect=imported_or_linked,
        )
