"""Gives the model the project's rules, and more of them as it touches the files that they match."""

from pathlib import Path

from anyio import to_thread

from perch_lsp.agent.context import rules
from perch_lsp.agent.context.loader import InstructionLoader
from perch_lsp.agent.context.skills import SkillContext
from perch_lsp.agent.conversation import Conversation
from perch_lsp.agent.hooks import Hook
from perch_lsp.agent.reporter import Reporter
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.knowledge.skills import Skill
from perch_lsp.tools.base import Tool
from perch_lsp.types.changes import Intent

_MAX_TOUCHED_PATHS = 200  # of one call
_MAX_WARNINGS = 10


class InstructionContext(Hook):
    """Reads the rule and skill files once a turn, and keeps the model's rules up to date.

    Without `skills`, it reads only the rules.
    """

    def __init__(
        self,
        conversation: Conversation,
        reporter: Reporter,
        loader: InstructionLoader,
        skills: SkillContext | None,
    ) -> None:
        self._conversation, self._reporter = conversation, reporter
        self._loader, self._skills = loader, skills
        self._book: RuleBook | None = None
        self._notes = rules.RuleNotes()
        self._window: int | None = None  # the one that the notes were fitted to
        self._context_resets = conversation.context_resets
        self._touched: set[Path] = set()
        # These three are since the last request.
        self._new_paths: list[Path] = []
        self._new_commands: list[str] = []
        self._wrote = False

    async def before_tool(self, tool: Tool, intent: Intent) -> None:
        written = [path for change in intent.changes for path in change.written]
        self._touch(
            [*filter(None, [intent.path, intent.unresolved_path]), *written[:_MAX_TOUCHED_PATHS]]
        )
        self._wrote |= bool(written)
        if intent.command:
            self._new_commands.append(intent.command)

    async def before_request(self) -> None:
        conversation = self._conversation
        for message in conversation.inbox:
            self._touch([*message.about, *(one.path for one in message.attachments if one.path)])
        must_refit = self._book is None or self._window != conversation.window
        if self._book is None:
            (self._book, skills), _ = await self._loader.read(self._read_files)
            if self._skills:
                self._skills.set_available(skills)
        wrote, self._wrote = self._wrote, False
        if must_refit or self._new_paths or self._new_commands:
            await self._update_notes(self._book, must_refit=must_refit)
        elif self._context_resets == conversation.context_resets:
            return
        self._context_resets = conversation.context_resets
        rules.send(conversation, self._notes, self._book.reader.roots, wrote=wrote)
        if not conversation.has_small_window:  # the note names statPath, which it would lack
            conversation.remind_if_changed("rules to come", rules.pending_globs(self._book))

    def _touch(self, paths: list[Path]) -> None:
        self._new_paths += [path for path in paths if path not in self._touched]
        self._touched.update(paths)

    def _read_files(self, reader: Reader) -> tuple[RuleBook, dict[str, Skill]]:
        """Read all kinds of files with one reader, which collects their problems."""
        book = RuleBook(reader)
        book.reactivate(rules.sent_sources(list(self._conversation.sent_context)))
        if not self._skills:
            return book, {}
        skills = self._loader.skills(reader)
        self._loader.prompt_files(reader)
        self._loader.agent_files(reader)
        return book, skills

    async def _update_notes(self, book: RuleBook, *, must_refit: bool) -> None:
        paths, commands, roots = self._new_paths, self._new_commands, book.reader.roots
        self._new_paths, self._new_commands = [], []
        topics, window = list(self._conversation.sent_context), self._conversation.window

        def work() -> rules.RuleNotes:
            before = (len(book.rules), book.in_force())
            for command in commands if roots.approved else ():
                paths.extend(rules.named_files(command, roots.first))
            for path in paths:
                book.activate_for(path)
            if not must_refit and before == (len(book.rules), book.in_force()):
                return self._notes
            return rules.compose(book, topics, window)

        self._notes = await to_thread.run_sync(work, abandon_on_cancel=True)
        self._window = window
        warnings = book.reader.problems + self._notes.warnings
        for warning in warnings[:_MAX_WARNINGS]:
            self._reporter.warn_once(warning)
        if warnings[_MAX_WARNINGS:]:
            self._reporter.warn_once(
                "More files were skipped or cut short. /rules and /skills list them."
            )
