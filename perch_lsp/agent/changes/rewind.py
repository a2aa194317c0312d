"""Takes the files, the chat or both back to before a turn, and undoes that."""

import itertools
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from attrs import define, field

from perch_lsp.agent.changes.command_checkpoints import CommandCheckpoints
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.reporter import Reporter
from perch_lsp.errors import UsageError
from perch_lsp.execution.tasks import Tasks
from perch_lsp.review.reverting import Reverter
from perch_lsp.review.undoing.plan import Problem, describe_problems
from perch_lsp.store.journal import Journal, JournalEntry, Uncertainty
from perch_lsp.types.chats import RewindOutcome, RewindScope
from perch_lsp.workspace.git.reflog import changed_by_git
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.roots import Roots
from perch_lsp.workspace.text import listed

KEEP, REVERT = "Keep them as they are", "Revert them too"
DISCARD = "Revert them, and drop the later changes there"


@define
class Rewinder:
    """Makes one rewind. It runs in a turn of its own, so it can ask the user and be cancelled."""

    _turn_id: str
    _conversation: Conversation  # the chat's own, whose id is the chat's
    _reporter: Reporter
    _tasks: Tasks
    _checkpoints: CommandCheckpoints
    _journal: Journal
    _reverter: Reverter
    _roots: Callable[[], Roots]
    _reports_saves: bool  # whether the front end tells of the user's saves
    _ask: Callable[[str, list[str]], Awaitable[str]]
    _store: Callable[[], Awaitable[None]]
    _apply_rewinds: Callable[[], None]
    _is_in_worktree: bool
    # Files left alone because the change may not be Perch's, each with the reason.
    _kept: dict[Path, str] = field(init=False, factory=dict)

    @property
    def outcome(self) -> RewindOutcome:
        done = self._reverter.outcome
        return RewindOutcome(list(done.reverted), list(done.conflicts), list(self._kept))

    async def rewind(self, turn_id: str, scope: RewindScope) -> None:
        """Go back to before that turn."""
        log, first, lines, hides_chat = self._conversation.log, int(turn_id), [], False
        await self._stop_tasks(first)
        entries = [] if scope is RewindScope.CHAT else await self._entries_to_revert(first)
        rewind = log.start_rewind(int(self._turn_id), first)
        await self._store()
        self._reverter.should_discard = self._should_discard
        try:
            await self._reverter.revert(entries)
            if hides_chat := scope is not RewindScope.FILES:
                log.hide_turns(rewind)
                self._apply_rewinds()
                lines.append("The chat is back to before that turn.")
        except BaseException:
            lines.append("The rewind was cut short.")
            raise
        finally:
            if scope is RewindScope.CHAT:
                lines.append("The files were left as they are.")
            else:
                lines += [
                    *self._describe("Reverted", "Deleted what didn't exist before"),
                    *self._caveats(entries),
                ]
            if (reverted := self.outcome.reverted) and not hides_chat:
                names = self._names(reverted)
                self._conversation.remind(f"The user reverted your changes to {names}.")
            self._announce([*lines, "/rewind undo takes this back."])

    async def undo(self) -> None:
        """Undo the last rewind."""
        log = self._conversation.log
        if not log.rewinds:
            raise UsageError("There is no rewind to undo.")
        last = log.rewinds[-1]
        entries = await self._journal.made_by_rewind(self._conversation.id, str(last.turn))
        await self._reverter.revert(entries)
        await self._reverter.reinstate(str(last.turn))
        lines = ["The rewind is undone.", *self._describe("Restored", "Deleted again")]
        if not log.undo_rewind():
            lines.append("The chat has gone on since, so its rewound turns stay out.")
        elif last.hides_chat:
            self._apply_rewinds()
        if restored := self.outcome.reverted:
            self._conversation.remind(f"The user undid a rewind of {self._names(restored)}.")
        self._announce(lines)

    async def _should_discard(self, conflicts: list[Problem]) -> bool:
        places = describe_problems(conflicts, self._roots().show)
        question = f"These files have been changed again since:\n{places}\nRevert them anyway?"
        return await self._ask(question, [KEEP, DISCARD]) == DISCARD

    async def _stop_tasks(self, first: int) -> None:
        tasks = [task for task in self._tasks.running if int(task.turn_id) >= first]
        for task in tasks:
            await task.stop()
        if tasks:
            self._reporter.notice(
                f"Stopped task {listed(task.id for task in tasks)}. "
                "Undoing the rewind doesn't restart tasks."
            )

    async def _entries_to_revert(self, first: int) -> list[JournalEntry]:
        """Return the journal's entries to revert. The user decides on the uncertain ones."""
        await self._checkpoints.wait_until_recorded()
        await self._checkpoints.record_abandoned({task.turn_id for task in self._tasks.running})
        entries = await self._journal.standing(self._conversation.id, first)
        for path in await _written_by_git_since(entries):
            self._kept[path] = "git has put it there since"
        if self._is_in_worktree:
            applied = (e.path for e in entries if not self._roots().containing(e.path))
            self._kept |= dict.fromkeys(applied, "it was applied to your files, so reject it there")
        entries = [entry for entry in entries if entry.path not in self._kept]
        uncertain = {e.path: e.uncertain_reason.value for e in entries if e.uncertain_reason}
        if uncertain:
            reasons = self._reasons(uncertain)
            question = f"These changes may not be Perch's:\n{reasons}\nRevert them too?"
            if await self._ask(question, [KEEP, REVERT]) != REVERT:
                self._kept |= uncertain
                return [entry for entry in entries if not entry.uncertain_reason]
        return entries

    def _describe(self, verb: str, deletion: str) -> list[str]:
        done = self._reverter.outcome
        gone = {path: None for path in done.reverted if not os.path.lexists(path)}
        lines = [] if done.reverted else ["No file was changed."]
        if present := [path for path in done.reverted if path not in gone]:
            lines.append(f"{verb} {self._names(present)}.")
        if gone:
            lines.append(f"{deletion}: {self._names(gone)}.")
        if done.unsaved:
            names = self._names(done.unsaved)
            lines.append(f"Not saved, since you have unsaved text there: {names}.")
        if done.conflicts:
            reasons = describe_problems(done.conflicts.values(), self._roots().show)
            lines.append(f"In conflict, so not fully {verb.lower()}:\n{reasons}")
        if self._kept:
            lines.append(f"Left alone:\n{self._reasons(self._kept)}")
        return lines

    def _caveats(self, entries: list[JournalEntry]) -> list[str]:
        """Say what checkpoints can't know about the changes that commands made."""
        by_commands, lines = {entry.path for entry in entries if entry.root}, []
        if (reverted := by_commands & {*self.outcome.reverted}) and not self._reports_saves:
            lines.append(
                f"If you saved {self._names(reverted)} while a command ran, that is "
                "reverted too: in the terminal, Perch can't tell your save from the command's."
            )
        if by_commands:
            lines.append(
                "What commands changed in generated folders and large files, if anything, stays."
            )
        return lines

    def _announce(self, lines: list[str]) -> None:
        self._reporter.notice("\n".join(lines), "warning" if self.outcome.conflicts else "info")

    def _names(self, paths: Iterable[Path]) -> str:
        return listed(map(self._roots().show, paths))

    def _reasons(self, reasons: dict[Path, str]) -> str:
        return describe_problems(itertools.starmap(Problem, reasons.items()), self._roots().show)


async def _written_by_git_since(entries: list[JournalEntry]) -> set[Path]:
    """Return the entries' files that a checkout, a pull or the like has replaced since."""
    folders = {entry.path.parent for entry in entries}
    repositories = {folder: Repository.around(folder) for folder in folders}
    written: set[Path] = set()
    for repository in set(repositories.values()):
        own = [entry for entry in entries if repositories[entry.path.parent] == repository]
        first = min(own, key=lambda entry: entry.started)
        written |= (await changed_by_git(repository, first.started, first.git_log_size)).wholly
    # Where Perch's own git command replaced uncommitted work, the user may want that work back.
    lost = {e.path for e in entries if e.uncertain_reason is Uncertainty.GIT_REPLACED_WORK}
    return {entry.path for entry in entries} & (written - lost)
