"""Takes a checkpoint before a command and one after it, and journals the difference."""

import contextlib
import hashlib
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from attrs import define, evolve, field

from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.knowledge.rules import imported_rule
from perch_lsp.permissions.protected import protected
from perch_lsp.store.journal import Journal, JournalEntry, RunningCommand, Side, Uncertainty
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.git.checkpoints import CheckpointError, Checkpoints, FileDelta, FileVersion
from perch_lsp.workspace.git.reflog import changed_by_git, log_size
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import NotText, decode, digest

_RECORDING_SECONDS = 120


@define
class CommandCheckpoints:
    """Records what one chat's commands change, so that a rewind can revert it."""

    _chat_id: str
    _checkpoints: Checkpoints
    _journal: Journal
    _task_group: TaskGroup
    _workspace: Workspace
    _roots: Callable[[], Roots]
    _reporter: Reporter
    _recording: set[anyio.Event] = field(init=False, factory=set)  # one for each ended command

    @contextlib.asynccontextmanager
    async def around(
        self,
        stats: TurnStats,
        on_slow: Callable[[str], None],
        has_subagents: Callable[[], bool],
        *,
        background: bool,
        confined: bool,
    ) -> AsyncIterator[None]:
        """Journal what changes during the block. Raises CheckpointError if it can't begin."""
        commands = await self._start(stats.turn.id, on_slow)
        had_background, had_subagents = bool(self._workspace.background_commands), has_subagents()
        recorded = anyio.Event()

        async def record() -> None:
            overlaps = background or had_background or self._workspace.background_commands
            uncertainty = Uncertainty.BACKGROUND_TASK if overlaps else None
            try:
                with anyio.move_on_after(_RECORDING_SECONDS, shield=True):
                    entries: list[JournalEntry] = []
                    for command in commands:
                        covered = {entry.path for entry in entries}
                        shared = background or had_subagents or has_subagents()
                        entries += await self._finish(command, uncertainty, covered, shared=shared)
                    self._report(stats, [] if background else entries, confined=confined)
            except PerchError as error:
                self._reporter.notice(
                    f"A rewind may miss what that command changed. {error}", "warning"
                )
            finally:
                self._recording.discard(recorded)
                recorded.set()

        try:
            yield
        finally:
            # Record in a task of its own, so that a cancel needn't wait for it.
            self._recording.add(recorded)
            self._task_group.start_soon(record)
        await recorded.wait()

    async def wait_until_recorded(self) -> None:
        """Wait until the journal has the changes of every command that has ended."""
        while self._recording:
            await next(iter(self._recording)).wait()

    async def record_abandoned(self, running_turns: set[str]) -> None:
        """Journal the changes of commands that were running when Perch was killed."""
        for command in await self._journal.unfinished_commands(self._chat_id):
            if command.turn_id not in running_turns:
                try:
                    await self._finish(command, Uncertainty.PERCH_STOPPED, set(), shared=True)
                except CheckpointError as error:
                    self._reporter.warn_once(
                        f"What an unfinished command changed is unknown. {error}"
                    )

    async def _start(self, turn_id: str, on_slow: Callable[[str], None]) -> list[RunningCommand]:
        # A root inside another gets its own checkpoint, since the outer one may ignore it.
        writable = [root.path for root in self._roots().approved if not root.read_only]
        taken = {r: await self._checkpoints.take(r, on_slow) for r in writable if r.is_dir()}
        commands = []
        for root, checkpoint in taken.items():
            logged = log_size(Repository.around(root))
            command = RunningCommand(turn_id, root, checkpoint, time.time(), logged)
            row = await self._journal.command_started(self._chat_id, command)
            commands.append(evolve(command, id=row))
        return commands

    async def _finish(
        self,
        command: RunningCommand,
        uncertainty: Uncertainty | None,
        covered: set[Path],
        *,
        shared: bool,
    ) -> list[JournalEntry]:
        """Take the second checkpoint of one root, and journal the files not yet `covered`.

        `shared` says that others were at work meanwhile. Then a change that matches a journalled
        edit or an editor's save is taken for that, and not for the command's.
        """
        root, started = command.root, command.started
        after = await self._checkpoints.take(root)
        deltas, entries = await self._checkpoints.changes(root, command.checkpoint, after), []
        if deltas:
            by_git = await changed_by_git(Repository.around(root), started, command.git_log_size)
            saves = self._workspace.documents.saved_since(started)
            journalled = await self._journal.changed_since(started) if shared else {}
            earlier = {delta.before.id for delta in deltas if delta.before}
            for delta in (delta for delta in deltas if delta.path not in covered):
                path, reason = delta.path, uncertainty
                if path in by_git.wholly:
                    if delta.before is None or delta.before.id == by_git.before.get(path):
                        continue
                    reason = Uncertainty.GIT_REPLACED_WORK
                elif path in by_git.partly:
                    reason = Uncertainty.GIT_CHANGED
                elif path in journalled and await self._matches(root, delta, journalled[path]):
                    continue
                elif path in saves and await self._digest(root, delta.before) != saves[path]:
                    if shared and await self._digest(root, delta.after) == saves[path]:
                        continue
                    reason = Uncertainty.USER_SAVED
                elif delta.after and delta.after.id not in earlier and _is_older(path, started):
                    reason = Uncertainty.OLDER_FILE
                entries.append(_entry(command, delta, reason))
        await self._journal.command_ended(self._chat_id, command, entries)
        return entries

    async def _matches(
        self, root: Path, delta: FileDelta, ends: tuple[str | None, str | None]
    ) -> bool:
        """Whether the file's two checkpoints hold the journal's first and last content for it."""
        for version, known in zip((delta.before, delta.after), ends, strict=True):
            if version and known and version.id != known:
                data = await self._checkpoints.read(root, version)
                if hashlib.sha256(data).hexdigest() != known:
                    return False
        return True

    async def _digest(self, root: Path, version: FileVersion | None) -> str | None:
        """Return a checkpointed text's digest, to compare with that of a save.

        The editor may report a save that Perch asked for only after the command has started.
        """
        with contextlib.suppress(NotText, CheckpointError):
            if version:
                return digest(decode(await self._checkpoints.read(root, version))[0])
        return None

    def _report(self, stats: TurnStats, entries: list[JournalEntry], *, confined: bool) -> None:
        stats.add_changes(*(Change(e.kind, e.path, members=[e.path]) for e in entries))
        # The sandbox guards settings and rule files, but can't stop a new one in every folder.
        roots, paths = self._roots(), [entry.path for entry in entries if confined]
        imported = imported_rule(paths, roots)
        if names := [roots.show(p) for p in paths if p == imported or protected(p, roots)]:
            self._reporter.notice(
                f"{', '.join(names[:10])} changed while a command ran unasked. Such files govern "
                "Perch or the editor, so check them.",
                "warning",
            )


def _is_older(path: Path, moment: float) -> bool:
    try:
        return path.lstat().st_mtime < moment - 0.02  # a file's clock lags by up to a tick
    except OSError:
        return False


def _entry(command: RunningCommand, delta: FileDelta, reason: Uncertainty | None) -> JournalEntry:
    def side(version: FileVersion | None) -> Side | None:
        return Side(version.id, version.mode) if version else None

    is_nested = Repository.around(delta.path.parent) != Repository.around(command.root)
    kind = ChangeKind.EDIT if delta.before else ChangeKind.CREATE
    return JournalEntry(
        kind if delta.after else ChangeKind.DELETE,
        delta.path,
        side(delta.before),
        side(delta.after),
        root=command.root,
        uncertain_reason=reason,
        started=command.started,
        git_log_size=0 if is_nested else command.git_log_size,
    )
