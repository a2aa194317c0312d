"""Going back to before a turn, and undoing that."""

import enum
from collections.abc import Iterable
from pathlib import Path

from perch_lsp.agent import brackets
from perch_lsp.agent.chat import Chat, Rewound
from perch_lsp.agent.dialogue import TurnDialogue
from perch_lsp.errors import UsageError
from perch_lsp.review.reverting import RevertOutcome
from perch_lsp.store.journal import JournalEntry
from perch_lsp.workspace.git.checkpoints import CheckpointError
from perch_lsp.workspace.git.reflog import brought_in
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.text import count

_NAMED = 20
KEEP, REVERT = "Keep them as they are", "Revert them too"


class Scope(enum.StrEnum):
    FILES = "files"
    CHAT = "chat"
    BOTH = "both"


class Rewinder:
    """It works within a turn of its own, which gives it prompts and a way to be cancelled."""

    def __init__(self, chat: Chat, dialogue: TurnDialogue) -> None:
        self._chat, self._dialogue = chat, dialogue
        self._journal, self._turn_id = chat.services.journal, chat.transcript.turn_id
        self._reverter = chat.services.review.reverter(chat.roots(), chat.id, self._turn_id)
        self.kept: dict[Path, str] = {}  # left alone because the change may not be Perch's

    @property
    def outcome(self) -> RevertOutcome:
        return self._reverter.outcome

    async def rewind(self, turn_id: str, scope: Scope) -> None:
        chat, first = self._chat, int(turn_id)
        said = []
        stopping = [task for task in chat.tasks.running if int(task.turn_id) >= first]
        for task in stopping:
            await task.stop()
        if stopping:
            chat.transcript.notice(f"Stopped for good: task {', '.join(t.id for t in stopping)}.")
        record = Rewound(int(self._turn_id), first)
        entries = [] if scope is Scope.CHAT else await self._certain(first)
        chat.state.rewinds.append(record)  # before the files, so that half a rewind can be undone
        await chat.store()
        try:
            await self._reverter.revert(entries)
            if scope is not Scope.FILES:
                record.hides_chat = True
                chat.apply_rewinds()
                said.append("The chat is back to before that turn.")
        except BaseException:
            said.append("The rewind was cut short.")
            raise
        finally:
            said += ["The files were left as they are."] if scope is Scope.CHAT else self._report()
            by_commands = {entry.path for entry in entries if entry.root} & {*self.outcome.reverted}
            if by_commands and not chat.services.host.hears_saves:
                said.append(
                    f"If you saved {self._names(by_commands)} while a command ran, that is "
                    "reverted too: in the terminal, Perch can't tell your save from the command's."
                )
            if any(entry.root for entry in entries):
                said.append("What commands changed in ignored files, if anything, stays.")
            if self.outcome.reverted and not record.hides_chat:
                names = self._names(self.outcome.reverted)
                chat.news.append(f"The user reverted your changes to {names}.")
            self._announce([*said, "/rewind undo takes this back."])

    async def undo(self) -> None:
        chat = self._chat
        if not chat.state.rewinds:
            raise UsageError("There is no rewind to undo.")
        record = chat.state.rewinds[-1]
        await self._reverter.revert(await self._journal.made_by_rewind(chat.id, str(record.turn)))
        await self._journal.unmark_reverted(chat.id, str(record.turn))
        said = ["The rewind is undone.", *self._report("Restored")]
        chat.state.rewinds.pop()
        if record.hides_chat and chat.went_on_since(record.turn):
            # Two histories can't be joined: each reply is signed for the one before it.
            chat.state.dropped.append(record)
            said.append("The chat has gone on since, so its rewound turns stay out.")
        elif record.hides_chat:
            chat.apply_rewinds()
        if self.outcome.reverted:
            chat.news.append(f"The user undid a rewind of {self._names(self.outcome.reverted)}.")
        self._announce(said)

    async def _certain(self, first: int) -> list[JournalEntry]:
        """The entries to revert. The user decides on those that may be someone else's."""
        await self._close_abandoned_brackets()
        entries = await self._journal.standing(self._chat.id, first)
        repositories = {
            folder: Repository.around(folder) for folder in {e.path.parent for e in entries}
        }
        for repository in set(repositories.values()):
            own = [entry for entry in entries if repositories[entry.path.parent] == repository]
            first_change = min(own, key=lambda entry: entry.started)
            by_git = await brought_in(repository, first_change.started, first_change.git_log_size)
            moved = by_git.wholly
            moved -= {
                entry.path for entry in entries if entry.uncertain_reason == brackets.DISCARDED
            }
            self.kept |= {e.path: "git has put it there since" for e in entries if e.path in moved}
        entries = [entry for entry in entries if entry.path not in self.kept]
        doubts = {entry.path: entry.uncertain_reason for entry in entries if entry.uncertain_reason}
        if doubts:
            question = f"These changes may not be Perch's:\n{self._reasons(doubts)}\nWhat of them?"
            if await self._dialogue.choose(question, [KEEP, REVERT]) != REVERT:
                self.kept |= doubts
                return [entry for entry in entries if not entry.uncertain_reason]
        return entries

    async def _close_abandoned_brackets(self) -> None:
        chat = self._chat
        await chat.settled()
        live = {task.turn_id for task in chat.tasks.running}
        for bracket in await self._journal.unfinished_commands(chat.id):
            if bracket.turn_id not in live:
                try:
                    await brackets.close(chat, bracket, brackets.ABANDONED, set(), long=True)
                except CheckpointError as error:
                    chat.warn_once(f"What an unfinished command changed is unknown. {error}")

    def _report(self, verb: str = "Reverted") -> list[str]:
        outcome = self.outcome
        reverted = list(dict.fromkeys(outcome.reverted))
        said = [f"{verb} {self._names(reverted)}." if reverted else "No file was changed."]
        if outcome.unsaved:
            said.append(
                f"Not saved, since you have unsaved text there: {self._names(outcome.unsaved)}."
            )
        if outcome.conflicts:
            said.append(
                f"In conflict, so not wholly {verb.lower()}:\n{self._reasons(outcome.conflicts)}"
            )
        if self.kept:
            said.append(f"Left alone:\n{self._reasons(self.kept)}")
        return said

    def _announce(self, lines: list[str]) -> None:
        self._chat.transcript.notice(
            "\n".join(lines), "warning" if self.outcome.conflicts else "info"
        )

    def _names(self, paths: Iterable[Path]) -> str:
        names = sorted(set(map(self._chat.roots().show, paths)))
        more = f" and {count(len(names) - _NAMED, 'other')}" if names[_NAMED:] else ""
        return ", ".join(names[:_NAMED]) + more

    def _reasons(self, reasons: dict[Path, str]) -> str:
        groups = {why: [p for p in reasons if reasons[p] == why] for why in set(reasons.values())}
        return "\n".join(sorted(f"- {self._names(paths)}: {why}" for why, paths in groups.items()))
