"""The rules and skills that a model is told of."""

from collections.abc import Callable
from pathlib import Path

from anyio import to_thread

from perch_lsp.agent import knowing_rules, shelf
from perch_lsp.agent.attachments import Kind
from perch_lsp.agent.briefing import is_cramped
from perch_lsp.agent.knowing_rules import RuleNotes, room_for
from perch_lsp.agent.thread import Thread
from perch_lsp.errors import PerchError
from perch_lsp.knowledge import markdown, skill_texts
from perch_lsp.knowledge.prompt_files import find_prompt_files
from perch_lsp.knowledge.reader import Reader
from perch_lsp.knowledge.rules import RuleBook
from perch_lsp.knowledge.skills import Skill, command_name
from perch_lsp.types.changes import Intent
from perch_lsp.types.messages import ToolResult
from perch_lsp.workspace.roots import Root

_LISTING_BYTES = 24_000
_LEAST_LISTING_BYTES = 1200
_BODY_BYTES = 64_000
_LEAST_BODY_BYTES = 6000
_MOST_TOUCHED = 200  # of one call
_UNCHECKED = "unchecked:"  # and a skill's name: a topic, so that it outlasts a turn cut short


class Knowing:
    """One for each turn of a chat, and one for each helper."""

    def __init__(self, thread: Thread) -> None:
        self._thread, self._chat = thread, thread.chat
        self._book: RuleBook | None = None
        self._skills: dict[str, Skill] = {}
        self._notes, self._listing = RuleNotes(), ""
        self._window: int | None = None  # that those two were made for
        self._touched: set[Path] = set()
        self._new_paths: list[Path] = []
        self._new_commands: list[str] = []
        self._wrote = False  # since the last request
        self._used: dict[str, Skill] = {}
        self._unchecked: dict[str, Skill] = {}
        self._unsent: list[Callable[[int], str]] = []  # each is given its room
        self._sent: list[str] = []

    async def brief(self) -> None:
        """Before each request, and again after a compaction."""
        thread = self._thread
        attachments = (one for letter in thread.inbox for one in letter.attachments)
        self._note_paths([one.path for one in attachments if one.kind is not Kind.PROBLEMS])
        is_first = self._book is None
        if self._book is None:
            self._book, _ = await shelf.read(self._chat.services, self._chat.roots(), self._open)
            for name, skill in self._skills.items():
                if _UNCHECKED + name in thread.told:
                    self._used[name] = self._unchecked[name] = skill
        wrote, self._wrote = self._wrote, False
        if is_first or self._new_paths or self._new_commands or self._window != thread.window:
            await self._compose(self._book, relist=is_first or self._window != thread.window)
        elif "briefed" in thread.told and not self._unsent:
            return
        knowing_rules.tell(thread, self._notes, self._book.reader.roots, wrote=wrote)
        self._tell(self._book, again=not is_first and "briefed" not in thread.told)

    def _open(self, reader: Reader) -> RuleBook:
        book = RuleBook(reader)
        book.recall(knowing_rules.told_sources(list(self._thread.told)))
        self._skills = shelf.skills_of(self._chat, reader)
        find_prompt_files(reader, self._chat.services.home)  # for what is wrong with them
        return book

    async def _compose(self, book: RuleBook, *, relist: bool) -> None:
        paths, commands, roots = self._new_paths, self._new_commands, book.reader.roots
        self._new_paths, self._new_commands = [], []
        told, window = list(self._thread.told), self._thread.window

        def work() -> RuleNotes:
            before = (len(book.rules), book.in_force())
            for command in commands if roots.approved else ():
                paths.extend(knowing_rules.named_files(command, roots.first))
            for path in paths:
                book.touch(path)
            if not relist and before == (len(book.rules), book.in_force()):
                return self._notes
            return knowing_rules.compose(book, told, window)

        self._notes = await to_thread.run_sync(work, abandon_on_cancel=True)
        self._window = window
        shelf.warn(self._chat, book.reader.problems + self._notes.warnings)
        if relist:
            room = max(room_for(window, _LISTING_BYTES), _LEAST_LISTING_BYTES)
            self._listing = skill_texts.listing(list(self._offered().values()), room)

    def _tell(self, book: RuleBook, *, again: bool) -> None:
        thread = self._thread
        thread.told["briefed"] = "yes"  # until a compaction clears it
        self._note_unchecked()
        if not is_cramped(thread):  # or it has no statPath
            thread.tell("rules to come", knowing_rules.foretold(book))
        had = bool(thread.told.get("skills"))
        if thread.tell("skills", self._listing) and had:
            thread.news.append("That replaces the list." if self._listing else "No skill is left.")
        if again:
            thread.news += self._sent
            if names := ", ".join(self._used):
                thread.news.append(f"You were following these skills; load them again: {names}.")
        room = self._body_room()
        thread.news += [write(room) for write in self._unsent]
        self._unsent = []

    def _body_room(self) -> int:
        return max(room_for(self._thread.window, _BODY_BYTES), _LEAST_BODY_BYTES)

    def _offered(self) -> dict[str, Skill]:
        return {name: skill for name, skill in self._skills.items() if skill.for_model}

    async def touch(self, intent: Intent) -> None:
        """A call has been assessed and is about to be judged."""
        written = [path for change in intent.changes for path in change.written]
        self._note_paths([*filter(None, [intent.path, intent.spelled]), *written[:_MOST_TOUCHED]])
        self._wrote |= bool(written)
        self._new_commands += [intent.command] if intent.command else []

    def _note_paths(self, paths: list[Path]) -> None:
        self._new_paths += [path for path in paths if path not in self._touched]
        self._touched.update(paths)

    async def load_skill(self, name: str) -> str:
        chat = self._chat
        # Afresh, for it may have been written in this very turn.
        self._skills, _ = await shelf.read(
            chat.services, chat.roots(), lambda reader: shelf.skills_of(chat, reader)
        )
        if (skill := self._skills.get(command_name(name))) is None:
            raise PerchError(skill_texts.unknown(name, self._offered()))
        if not (skill.for_model or skill.name in self._used):
            raise PerchError(f"Only the user can start that skill, with /{skill.name}.")
        files = await self._use(skill)
        return skill_texts.instructions(skill, files, None, self._body_room())

    async def start_skill(self, skill: Skill, arguments: str) -> None:
        """The user has named it in a slash command."""
        files = await self._use(skill)
        lead = f"The user's /{skill.name} loads this skill."
        self._unsent.append(
            lambda room: f"{lead}\n{skill_texts.instructions(skill, files, arguments, room)}"
        )

    def start_prompt(self, name: str, text: str, source: str = "") -> None:
        """What a slash command stands for is a note: only what the user typed is their word."""

        def write(room: int) -> str:
            shown = markdown.head(text, room)
            lines = [f"The user's /{name} stands for this prompt. Do as it says."]
            lines.append(markdown.tagged("prompt", shown, **{"from": source}))
            if shown != text:
                lines.append("That is only its start. Read the rest in its file.")
                self._thread.notice(f"/{name} is too long, so it was cut short.", "warning")
            if "!`" in shown:
                lines.append("No !`command` in it has been run. Run those that you need.")
            self._sent.append("\n".join(lines))
            return self._sent[-1]

        self._unsent.append(write)

    async def _use(self, skill: Skill) -> list[str]:
        """Gives its files, which the chat may read from now on."""
        if skill.verification and skill.name not in self._used:
            self._unchecked[skill.name] = skill
            self._note_unchecked()
        self._used[skill.name] = skill
        files = await to_thread.run_sync(skill_texts.own_files, skill.folder)
        roots, folder = self._chat.roots(), skill.folder
        if any(kept.is_relative_to(folder) for kept in [*roots.private, Path.home()]):
            return files if roots.containing(folder) else []
        holder = roots.containing(folder)
        private = [kept for kept in roots.private if folder.is_relative_to(kept)]
        is_closed = holder is None or any(kept not in holder.path.parents for kept in private)
        if is_closed and (files or markdown.size(skill.body) > _LEAST_BODY_BYTES):
            self._chat.state.added_roots.append(Root(folder, read_only=True, searched=False))
        return files

    def _note_unchecked(self) -> None:
        self._thread.told.update({_UNCHECKED + name: "yes" for name in self._unchecked})

    def hold(self) -> bool:
        """The model would stop. True if it has been given news to answer first."""
        thread, skills = self._thread, list(self._unchecked.values())
        # After a result, it was a tool that ended the work, and that can't be taken back.
        if not skills or isinstance(thread.history[-1], ToolResult):
            return False
        self._unchecked.clear()
        for skill in skills:
            thread.told.pop(_UNCHECKED + skill.name, None)
        ending = "give your whole report again, with" if thread.helper else "say briefly"
        thread.news += [
            "Before you stop, hold your work to the verification standard of what you used.",
            *(f"Skill {skill.name}:\n{skill_texts.standard(skill)}" for skill in skills),
            "Make the checks that apply and that you have not made yet, and mend what fails. "
            f"Then {ending} what you checked, what it showed, and what you could not check.",
        ]
        names = ", ".join(skill.name for skill in skills)
        thread.notice(f"Checking the result against the standard of {names}.")
        return True
