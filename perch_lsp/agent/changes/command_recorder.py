"""Records what one command changes: in the journal, the review, the turn's totals and its card."""

import functools
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from attrs import Factory, define, evolve, field

from perch_lsp.agent.changes.attribution import Attribution, Found, Meanwhile
from perch_lsp.agent.changes.listing import Lister, group
from perch_lsp.agent.changes.unreviewable import Unreviewable
from perch_lsp.agent.workspace import Workspace
from perch_lsp.review.mark import Author
from perch_lsp.review.recording import Made, Recorder
from perch_lsp.review.running import CommandRun, changed_on_disk
from perch_lsp.review.undoing.contents import Contents
from perch_lsp.store.journal import Journal, RunningCommand, Uncertainty
from perch_lsp.types.changes import Change, ChangeKind
from perch_lsp.workspace.git import reflog
from perch_lsp.workspace.git.checkpoints import Checkpoints, Difference
from perch_lsp.workspace.git.ignore import IgnoreFiles
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.stored import stashes, tracked
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import listed

_LONGEST_COMMAND_SECONDS = 3600
_MAX_NAMED = 5


@define(eq=False)
class CommandRecorder:
    """Records a command's changes when it ends, and also earlier whenever `record` is called."""

    _author: Author
    _checkpoints: Checkpoints
    _journal: Journal
    _workspace: Workspace
    _roots: Callable[[], Roots]
    _commands: list[RunningCommand]  # one for each root
    _background: bool
    _on_recorded: Callable[[list[Change], list[str]], None]  # with remarks for the user
    _has_outlived_turn: Callable[[], bool]
    uncertainty: Uncertainty | None = None  # of every change
    lists_ignored: bool = False  # in the review; a log never is
    named: Collection[Path] = ()  # the files that the command says it writes
    run: CommandRun = field(init=False)
    _stashes: dict[Path, list[str]] = Factory(dict)
    _own_ids: set[int] = Factory(set)
    _has_ended: bool = False

    def __attrs_post_init__(self) -> None:
        since = min((command.started for command in self._commands), default=time.time())
        self.run = CommandRun(since, self._background, self.record)
        self._stashes = {one.root: stashes(Repository.around(one.root)) for one in self._commands}

    async def record(self, *, ended: bool = False) -> None:
        """Record what has changed since the last call."""
        tracker = self._workspace.tracker
        async with tracker.running.recording:
            if self._has_ended:
                return
            self._has_ended, now, covered = ended, time.time(), set[Path]()
            if self._workspace.background_commands:
                self.uncertainty = self.uncertainty or Uncertainty.BACKGROUND_TASK
            for n, command in enumerate(self._commands):
                logged = reflog.log_size_at(command.root)
                checkpoint = await self._checkpoints.take(command.root, keeps_ignored=True)
                following = evolve(command, checkpoint=checkpoint, started=now, git_log_size=logged)
                with anyio.CancelScope(shield=True):
                    await self._record_root(command, following, covered)
                    self._commands[n] = following
            recorded, self.run.since = evolve(self.run), now
            await tracker.refresh(ended=recorded)

    async def _record_root(
        self, command: RunningCommand, following: RunningCommand, covered: set[Path]
    ) -> None:
        root, checkpoints = command.root, self._checkpoints
        difference = await checkpoints.changes(root, command.checkpoint, following.checkpoint)
        difference = evolve(
            difference, files=[d for d in difference.files if d.path not in covered]
        )
        covered.update(delta.path for delta in difference.files)
        left_out = [
            await checkpoints.left_out(root, one.checkpoint) for one in (command, following)
        ]
        outside = Unreviewable([], [])
        if any(left_out):
            outside = await to_thread.run_sync(
                Unreviewable.find, root, left_out[0], left_out[1], command.started
            )
        contents = Contents(self._journal, checkpoints)
        found = await self._attribute(command, difference, outside, contents)
        entries = [one.entry for one in found]
        who = self._author.chat_id, self._author.turn_id
        ids = await self._journal.record(*who, entries, "applied") if entries else []
        self._own_ids.update(ids)
        pairs = zip(found, ids, strict=True)
        found = [evolve(one, entry=evolve(one.entry, id=key)) for one, key in pairs]
        shown = [one for one in found if self._is_listed(one)]
        # A deletion is always listed, since a new file may hold what it removed.
        kept = [one.entry.paths for one in shown if one.entry.kind is not ChangeKind.DELETE]
        unlisted = await self._unlisted_ignored(root, kept)
        shown = [one for one in shown if one.entry.path not in unlisted]
        made = await self._list(shown, difference, contents)
        await self._add_to_review(made)
        # Only now, or another process would take these changes for the user's.
        await self._journal.command_recorded(following, ended=self._has_ended)
        remarks = list(self._git_remarks(found, difference))
        if not (
            self._background
            and self._workspace.tracker.running.was_foreground_since(command.started)
        ):
            remarks[:0] = outside.remarks(self._roots())
        if names := listed(map(self._roots().show, unlisted), _MAX_NAMED):
            remarks.append(f"Ignored by git, so only /rewind takes it back: {names}.")
        self._on_recorded([one.change for one in made], remarks)

    async def _attribute(
        self,
        command: RunningCommand,
        difference: Difference,
        outside: Unreviewable,
        contents: Contents,
    ) -> list[Found]:
        workspace, since = self._workspace, command.started
        old, new = self._stashes[command.root], stashes(Repository.around(command.root))
        self._stashes[command.root] = new
        if not difference.files:
            return []
        meanwhile = Meanwhile(
            [
                one
                for one in await self._journal.changed_since(since)
                if one.id not in self._own_ids
            ],
            workspace.watcher.renamed_since(since),
            workspace.documents.saved_since(since),
            [stash for stash in new if stash not in old],
            [stash for stash in old if stash not in new],
            outside.gone,
        )
        attribution = Attribution(command, meanwhile, workspace.files, contents, self._background)
        return [
            evolve(one, entry=evolve(one.entry, uncertain_reason=self.uncertainty))
            if self.uncertainty and not (one.entry.uncertain_reason or one.entry.path in self.named)
            else one
            for one in await attribution.find(difference)
        ]

    async def _unlisted_ignored(self, root: Path, changes: list[list[Path]]) -> set[Path]:
        """Return the changed paths that stay out of the review, such as a test run's database."""
        ignores = IgnoreFiles.git(root).ignores
        found = await to_thread.run_sync(
            lambda: [
                paths[0]
                for paths in changes
                if not self.lists_ignored or paths[0].suffix == ".log"
                if all(ignores(path, is_folder=path.is_dir()) for path in paths)
            ]
        )
        repository = Repository.around(root) if found else None
        return set(found) - (await tracked(repository, found) if repository else set())

    def _is_listed(self, found: Found) -> bool:
        if self.uncertainty is Uncertainty.PERCH_STOPPED:  # the user may have worked for days since
            return found.is_listed and not changed_on_disk(
                found.entry.path, self.run.since + _LONGEST_COMMAND_SECONDS
            )
        return found.is_listed

    async def _list(
        self, found: list[Found], difference: Difference, contents: Contents
    ) -> list[Made]:
        if not found:
            return []
        files, states = self._workspace.files, self._workspace.tracker.tracked
        generated = [
            p
            for p, state in states.items()
            if any(o.count and o.kind is ChangeKind.COPY for o in state.operations)
        ]
        groups = group(found, difference, generated)
        single = [members[0].entry for folder, members in groups if folder is None]
        await contents.load(single)
        in_conflict = [entry.path for entry in single if await files.is_in_conflict(entry.path)]
        lister = Lister(
            self._author,
            files,
            contents,
            in_conflict,
            self._has_outlived_turn(),
            self._roots().hidden_filter(),
        )
        return await to_thread.run_sync(lambda: [lister.made(*one) for one in groups])

    async def _add_to_review(self, made: Sequence[Made]) -> None:
        if not made:
            return
        tracker = self._workspace.tracker
        named = {path for one in made for path in (one.change.path, one.change.destination) if path}
        sizes = functools.cache(reflog.log_size_at)
        await tracker.states.load_titles([self._author.chat_id])
        async with tracker.locked(tracker.around(named), follow=False):
            recorder = Recorder(tracker)
            for one in made:
                recorder.record(one)
            # The tracker must not take these changes for git's.
            for path in named & tracker.tracked.keys():
                tracker.tracked[path].git_log_size = sizes(path.parent)
            await tracker.follow_written()

    def _git_remarks(self, found: list[Found], difference: Difference) -> Iterator[str]:
        show, entries = self._roots().show, (one.entry for one in found)
        lost = (e.path for e in entries if e.uncertain_reason is Uncertainty.GIT_REPLACED_WORK)
        if names := listed(map(show, lost)):
            yield f"Git replaced uncommitted work in {names}. Rejecting that brings it back."
        moved = {one.entry.destination for one in found}
        new = (folder / ".git" for folder in difference.new_folders - moved)
        if names := listed(show(folder) for folder in new if folder.exists()):
            yield f"Can't be reviewed or taken back (a repository's history): {names}."
