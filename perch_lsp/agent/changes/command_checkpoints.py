"""Runs commands between checkpoints, so that what they change can be reviewed and rewound."""

import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from attrs import define, evolve, field

from perch_lsp.agent.changes.command_recorder import CommandRecorder
from perch_lsp.agent.changes.effects import Effects
from perch_lsp.agent.reporter import Reporter
from perch_lsp.agent.stats import TurnStats
from perch_lsp.agent.workspace import Workspace
from perch_lsp.errors import PerchError
from perch_lsp.knowledge.rules import imported_rule
from perch_lsp.permissions.protected import protected
from perch_lsp.review.mark import Author
from perch_lsp.store.journal import Journal, RunningCommand, Uncertainty
from perch_lsp.types.changes import Change
from perch_lsp.workspace.git.checkpoints import Checkpoints
from perch_lsp.workspace.git.reflog import log_size_at
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.roots import Roots

_log = logging.getLogger(__name__)
_RECORDING_SECONDS = 120
_POLL_SECONDS, _MAX_POLL_SECONDS = 2, 60  # between looks at what a background task has changed
_BACKOFF_FACTOR = 50


@define
class CommandCheckpoints:
    """Starts a `CommandRecorder` for each of a chat's commands, and runs it to its end."""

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
        command: str,
        stats: TurnStats,
        effects: Effects,
        on_slow: Callable[[str], None],
        *,
        background: bool,
        unasked: bool,
        named: Collection[Path],
        lists_ignored: bool,
        uncertainty: Uncertainty | None = None,  # of a change to any file that isn't named
    ) -> AsyncIterator[dict[Path, set[str]]]:
        """Record what changes during the block. Raises CheckpointError if it can't begin.

        It yields the names that each root's checkpoint leaves out. Without `lists_ignored`, changes
        to files that git ignores can be rewound, but are not in the review. A change to a file that
        the command has `named` is its own, even if a background task is running.
        """
        running = self._workspace.tracker.running
        await running.catch_up(only_background=True)
        await self._workspace.review.refresh()

        def on_recorded(changes: list[Change], remarks: list[str]) -> None:
            stats.add_changes(*changes, by_command=True, counts_deletes=not background)
            effects.add(changes, remarks, self._roots())
            if unasked and not background:
                self._warn_of_protected([path for one in changes for path in one.written])

        commands = await self._start(stats.turn.id, on_slow)
        left_out = {
            c.root: await self._checkpoints.left_out(c.root, c.checkpoint) for c in commands
        }
        recorder = self._recorder(
            Author(self._chat_id, stats.turn.id, command),
            commands,
            background=background,
            on_recorded=on_recorded,
            has_outlived_turn=lambda: background and stats.turn.status == "ended",
        )
        recorder.lists_ignored, recorder.named = lists_ignored, () if background else named
        is_beside = background or self._workspace.background_commands
        recorder.uncertainty = uncertainty or (Uncertainty.BACKGROUND_TASK if is_beside else None)
        polling, recorded = anyio.CancelScope(), anyio.Event()
        running.own.append(recorder.run)
        if background:
            self._task_group.start_soon(self._poll, recorder, polling)
        gitless = [root for root in left_out if unasked and not Repository.at(root)]
        try:
            yield left_out
        finally:
            # Record in a task of its own, so that a cancel needn't wait for it.
            polling.cancel()
            self._recording.add(recorded)
            self._task_group.start_soon(self._finish, recorder, recorded)
        await recorded.wait()
        self._warn_of_protected(
            [root / ".git" for root in gitless if not background and Repository.at(root)]
        )

    def _recorder(
        self,
        author: Author,
        commands: list[RunningCommand],
        *,
        background: bool,
        on_recorded: Callable[[list[Change], list[str]], None],
        has_outlived_turn: Callable[[], bool],
    ) -> CommandRecorder:
        parts = self._checkpoints, self._journal, self._workspace, self._roots
        return CommandRecorder(author, *parts, commands, background, on_recorded, has_outlived_turn)

    async def _poll(self, recorder: CommandRecorder, scope: anyio.CancelScope) -> None:
        running, pause = self._workspace.tracker.running, float(_POLL_SECONDS)
        with scope:
            while True:
                await anyio.sleep(pause)
                began = time.monotonic()
                if all(run.background for run in running.own):  # or the change may be that one's
                    with contextlib.suppress(Exception):  # the last recording reports it
                        await recorder.record()
                spent = time.monotonic() - began
                pause = min(max(_POLL_SECONDS, spent * _BACKOFF_FACTOR), _MAX_POLL_SECONDS)

    async def _finish(self, recorder: CommandRecorder, recorded: anyio.Event) -> None:
        try:
            with anyio.fail_after(_RECORDING_SECONDS, shield=True):
                await recorder.record(ended=True)
        except Exception as error:  # it would end every chat of the process
            _log.debug("A command's changes were not recorded", exc_info=error)
            why = str(error) if isinstance(error, PerchError) else repr(error)
            text = f"The review and a rewind may miss what that command changed. {why}"
            self._reporter.notice(text, "warning")
        finally:
            self._workspace.tracker.running.ended(recorder.run)
            self._recording.discard(recorded)
            recorded.set()

    async def wait_until_recorded(self) -> None:
        """Wait until the changes of every command that has ended are recorded."""
        while self._recording:
            await next(iter(self._recording)).wait()

    async def record_abandoned(self, running_turns: set[str]) -> None:
        """Record the changes of commands that were running when Perch was killed."""
        for command in await self._journal.unfinished_commands(self._chat_id):
            if command.turn_id in running_turns:
                continue
            recorder = self._recorder(
                Author(self._chat_id, command.turn_id, "an unfinished command"),
                [command],
                background=True,
                on_recorded=lambda *_: None,
                has_outlived_turn=lambda: True,
            )
            recorder.uncertainty = Uncertainty.PERCH_STOPPED
            try:
                await recorder.record(ended=True)
            except PerchError as error:
                self._reporter.warn_once(f"What an unfinished command changed is unknown. {error}")

    async def _start(self, turn_id: str, on_slow: Callable[[str], None]) -> list[RunningCommand]:
        # A root inside another gets its own checkpoint, since the outer one may ignore it.
        writable = [root.path for root in self._roots().approved if not root.read_only]
        taken = {r: await self._checkpoints.take(r, on_slow) for r in writable if r.is_dir()}
        commands = []
        for root, checkpoint in taken.items():
            logged = log_size_at(root)
            command = RunningCommand(turn_id, root, checkpoint, time.time(), logged)
            row = await self._journal.command_started(self._chat_id, command)
            commands.append(evolve(command, id=row))
        return commands

    def _warn_of_protected(self, written: list[Path]) -> None:
        """Warn of changed settings and rule files. The sandbox can't stop every new one."""
        roots, paths = self._roots(), list(dict.fromkeys(written))
        imported = imported_rule(paths, roots)
        if names := [roots.show(p) for p in paths if p == imported or protected(p, roots)]:
            self._reporter.notice(
                f"{', '.join(names[:10])} changed while a command ran without asking. "
                "Such files control Perch or the editor, so check them.",
                "warning",
            )
