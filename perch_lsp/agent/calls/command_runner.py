"""Runs an allowed command, in the sandbox and between checkpoints as its policy demands."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from anyio import to_thread
from attrs import evolve, field, frozen

from perch_lsp.agent.calls.containment import Protection, SandboxPolicy
from perch_lsp.agent.changes.command_checkpoints import CommandCheckpoints
from perch_lsp.agent.changes.effects import Effects
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.state.options import ChatOptions
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.execution import scratch
from perch_lsp.execution.environment import command_environment
from perch_lsp.execution.login_shell import UserEnvironment
from perch_lsp.execution.processes import Processes, ProcessExit
from perch_lsp.execution.sandbox import Confinement, SandboxError, Sandboxes
from perch_lsp.execution.tasks import Tasks
from perch_lsp.models import Models
from perch_lsp.permissions.protected import imported_or_linked
from perch_lsp.permissions.shell import Need, Runs
from perch_lsp.store.workspaces import WorkspaceStore
from perch_lsp.tools.base import CommandResult, ShellJob
from perch_lsp.workspace.git import ignored
from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.git.checkpoints.store import is_among
from perch_lsp.workspace.programs import shell_command
from perch_lsp.workspace.roots import Roots

_LeftOut = Mapping[Path, Collection[str]]  # by root: what its checkpoint doesn't cover
_WRITING = (Protection.SANDBOX, Protection.FULL)


class Unprotected(PerchError):
    """The command was not started, because the sandbox or a checkpoint is not available."""


@frozen
class CommandRunner:
    """Runs the commands of one turn."""

    _processes: Processes
    sandboxes: Sandboxes
    _environment: UserEnvironment
    _models: Models
    _scratch_folder: Path
    _variables_file: Path
    _tasks: Tasks
    workspace: Workspace
    _preferences: WorkspaceStore
    _options: ChatOptions
    _roots: Callable[[], Roots]
    _checkpoints: CommandCheckpoints
    _reporter: Reporter
    stats: TurnStats
    _left_out_at_first: dict[Path, Collection[str]] = field(init=False, factory=dict)

    def environment(self, folder: Path | None = None) -> dict[str, str]:
        """Return the variables that a command gets, which lack the providers' keys."""
        secrets = self._models.key_variables(self._options.config)
        variables = self._environment.variables
        if self._variables_file.exists():
            variables = {**variables, "BASH_ENV": self._variables_file.as_posix()}
        return command_environment(self._roots().first, variables, secrets, folder)

    async def run(
        self,
        job: ShellJob,
        policy: SandboxPolicy,
        show_status: Callable[[str], None],
        on_output: Callable[[], None],
        on_start: Callable[[CommandResult, int], None],  # with the process's id
        effects: Effects,
        *,
        background: bool = False,
    ) -> CommandResult:
        """Save Perch's edits, protect and run the command, and reload the buffers it changed."""
        files, protection = self.workspace.files, policy.protection
        environment = self.environment(job.folder)
        bare = argv = shell_command(job.command, environment)
        saved, unsaved = await files.save_edited()
        if job.folder == self._roots().scratch:
            self._roots().make_scratch()
        async with contextlib.AsyncExitStack() as stack:
            left_out: _LeftOut = {}
            read_only: Sequence[Path] = ()
            if protection in (Protection.CHECKPOINT, *_WRITING):
                around = self._checkpoints.around(
                    job.command,
                    self.stats,
                    effects,
                    show_status,
                    background=background,
                    unasked=protection is Protection.FULL,
                    named=policy.writes,
                    lists_ignored=policy.containment.runs <= {Runs.OTHER},
                )
                left_out = await self._checkpoint(
                    stack, around, is_required=protection is Protection.FULL
                )
                show_status("")
                for root, names in left_out.items():
                    self._left_out_at_first.setdefault(root, names)
            if protection not in (Protection.NONE, Protection.CHECKPOINT):
                confinement = await self._confinement(job, policy, left_out, background=background)
                read_only = confinement.read_only
                try:
                    argv, environment = await stack.enter_async_context(
                        self.sandboxes.confine(bare, confinement, environment)
                    )
                except SandboxError as error:
                    if protection is not Protection.READ_ONLY:
                        raise Unprotected(str(error)) from error
            if argv is bare or not self.sandboxes.has_own_tmp:
                await stack.enter_async_context(
                    scratch.copied_into_tmp(job.command, self._scratch_folder / "tmp")
                )
            place = policy.containment.describe() if policy.is_announced else None
            result = CommandResult(
                ProcessExit(None, 0),
                saved,
                unsaved,
                [],
                argv is not bare,
                place,
                policy.reads,
                read_only,
                policy.verdict.denied if policy.verdict and argv is not bare else None,
            )
            ended = await self._processes.run(
                argv,
                folder=job.folder or self._roots().first,
                environment=environment,
                seconds=job.seconds,
                output=job.output,
                on_progress=on_output,
                on_spawn=lambda pid: on_start(result, pid),
                terminal=job.terminal,
            )
        if result.confined and policy.verdict and policy.verdict.leaves_jobs:
            ended = evolve(ended, leftovers=1)  # they end with the sandbox, uncounted
        conflicts = await files.reload_changed()
        return evolve(
            result, ended=ended, conflicts=conflicts, diff=effects.diff, remark=effects.remark
        )

    async def _checkpoint(
        self,
        stack: contextlib.AsyncExitStack,
        around: contextlib.AbstractAsyncContextManager[_LeftOut],
        *,
        is_required: bool,
    ) -> _LeftOut:
        try:
            return await stack.enter_async_context(around)
        except CheckpointError as error:
            self._reporter.warn_once(
                f"The review and a rewind won't cover what commands change here. {error}"
            )
            if is_required:
                raise Unprotected(str(error)) from error
            return {}

    async def _confinement(
        self, job: ShellJob, policy: SandboxPolicy, left_out: _LeftOut, *, background: bool
    ) -> Confinement:
        writes, allowed = policy.protection in _WRITING, await self._preferences.read()
        roots, needs, loopback = self._roots(), policy.containment.needs, self._tasks.loopback
        outside = [path for path in policy.reads if not roots.containing(path) and path.exists()]
        # Only a background task can leave a server for other commands to reach.
        shares_loopback = writes and (background or loopback.is_open)
        return Confinement(
            roots,
            self._scratch_folder,
            write_workspace=writes,
            network=writes and policy.containment.is_online,
            secrets=writes and allowed.secrets and not policy.hides_secrets,
            also_write=job.also_write,
            also_read=[*job.also_read, *(outside if Need.READS in needs else ())],
            also_hide=roots.denied,
            also_protect=imported_or_linked,
            read_only=await to_thread.run_sync(self._beyond_rewind, job, policy, left_out),
            packages=Need.PACKAGES in needs,
            git=Need.GIT in needs,
            git_settings=Need.GIT_SETTINGS in needs,
            loopback=loopback if shares_loopback else None,
            folder=job.folder,
            terminal=job.terminal is not None,
        )

    def _beyond_rewind(
        self, job: ShellJob, policy: SandboxPolicy, left_out: _LeftOut
    ) -> list[Path]:
        """Return the files that no checkpoint covers, and that the command may not write."""
        runs, needs = policy.containment.runs, policy.containment.needs
        # Any code can be typed in a terminal.
        if not (Runs.OTHER in runs or job.terminal) or Need.UNCOVERED in needs:
            return []
        builds = bool(runs - {Runs.OTHER}) or Need.PACKAGES in needs  # in another of its parts

        def is_free(root: Path, name: str) -> bool:
            is_new = not is_among(name, self._left_out_at_first[root])  # in this turn
            is_cache = any(map(ignored.is_cache, name.split("/")))
            is_own = (builds or is_new) and ignored.can_be_made_again(root, name)
            return is_cache or is_own or root / name in left_out  # a root has its own checkpoint

        return [r / name for r, names in left_out.items() for name in names if not is_free(r, name)]
