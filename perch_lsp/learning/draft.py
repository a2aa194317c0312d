"""Validates and stages the changes that a learning pass wants to make. It touches no file."""

import datetime
import re
from collections.abc import Collection

from attrs import Factory, define, evolve

from perch_lsp.errors import PerchError
from perch_lsp.knowledge import memory
from perch_lsp.knowledge.memory_file import MemoryEntry
from perch_lsp.knowledge.memory_search import folded
from perch_lsp.knowledge.skills import command_name
from perch_lsp.learning import guards
from perch_lsp.learning.lesson_files import skill_source, skill_text
from perch_lsp.learning.lessons import LessonChange, StoredLesson, added, removed
from perch_lsp.learning.scope import Scope, of_memory
from perch_lsp.workspace.redaction import Secrets
from perch_lsp.workspace.text import one_line

_SKILL_CHARACTERS = 12_000
_DESCRIPTION_CHARACTERS = 1024


@define
class ChatFacts:
    """The facts about a chat that a reflection's lessons are checked against."""

    workspace: str
    user_texts: list[str]  # what trainers wrote in the part that is being read
    foreign: guards.Foreign
    commands: list[str]
    read_outside: bool
    corrected: bool  # if so, a lesson may come from a diff and share no word with `user_texts`


@define
class Draft:
    """The stored lessons plus the staged changes. A refused change raises `PerchError`."""

    agent: str
    stored: list[StoredLesson]
    secrets: Secrets
    taken: Collection[str]  # skill names that would override a learned skill
    chat: ChatFacts | None = None  # a consolidation has none
    changes: list[LessonChange] = Factory(list)
    _relied_on: set[StoredLesson] = Factory(set)  # saving a duplicate of these was skipped

    @property
    def lessons(self) -> list[StoredLesson]:
        """The lessons that the learner may see, with changes applied: not unapproved ones."""
        gone = {lesson.id for lesson in removed(self.changes)}
        now = [one for one in self.stored if one.id not in gone] + added(self.changes)
        return [one for one in now if not one.waiting and self._is_in_scope(one)]

    def _is_in_scope(self, lesson: StoredLesson) -> bool:
        return self.chat is None or lesson.project in (None, self.chat.workspace)

    def find(self, kind: str, given: str, *, or_dropped: bool = False) -> StoredLesson:
        """Find a lesson by its id, a skill's name, a memory's text, or a unique part of that."""
        dropped = removed([change for change in self.changes if or_dropped and not change.after])
        own = [lesson for lesson in dropped + self.lessons if lesson.kind == kind]
        bare, wanted = given.strip(" []`'\""), folded(given)
        tests = [
            lambda one: bare == one.id or (kind == "skill" and command_name(bare) in _names(one)),
            lambda one: kind == "memory" and wanted in map(folded, (one.text, one.entry.text)),
            lambda one: kind == "memory" and len(wanted) >= 4 and wanted in folded(one.text),
        ]
        for number, test in enumerate(tests):
            if (found := list(filter(test, own))) and (len(found) == 1 or number < 2):
                return found[-1]
        if kind == "skill":
            raise PerchError(f"there is no learned skill called {one_line(given)!r}.")
        raise PerchError(f"{one_line(given)!r} names no single memory. Give its id, in brackets.")

    def save_memory(
        self, file: str, text: str, quote: str, replaces: list[StoredLesson], scope: Scope | None
    ) -> str:
        text = " ".join(guards.visible(text).replace("<!--", "<! --").split())
        text = re.sub(r"^[-*•] ", "", text)
        if not folded(text):
            raise PerchError("text is empty.")
        if len(text) > memory.ENTRY_CHARACTERS:
            raise PerchError(f"a memory is one fact, in {memory.ENTRY_CHARACTERS} characters.")
        self._check_secrets(text)
        is_new = self._check_source(text, quote, replaces)
        usual: Scope = "project" if file == memory.FACTS else "everywhere"
        if self.chat:
            scope = of_memory(text, quote, self.chat.user_texts, self.chat.workspace, scope)
        sources = replaces or ([] if is_new else self._sources_of(text))
        general = [one for one in sources if one.project is None]
        # A merge that adds nothing to a general entry leaks no project's facts, so stays general.
        is_general = general and not is_new and not guards.novel(text, (o.text for o in general))
        project = self._project(scope, usual, general if is_general else sources, is_new=is_new)
        others = [one for one in self.lessons if one.kind == "memory" and one not in replaces]
        others = [one for one in others if one.project in (None, project)]
        if same := next((one for one in others if folded(one.text) == folded(text)), None):
            if replaces:
                self._stage(LessonChange(replaces, None, f"the same as {same.id}"))
            self._relied_on.add(same)
            return f"That is in memory already, as {same.id}."
        if self.chat and not replaces and self._is_full(file, project, text):
            raise PerchError(
                f"{file} is full. Save this with `replaces` naming what it outdates or can be "
                "merged with, or first drop the least useful entry with forget_memory."
            )
        # A merge takes the date of its newest source, so that it can't override a later fact.
        dates = [one.entry.date for one in sources if one.entry.date]
        date = str(datetime.date.today()) if is_new else max(dates, default=None)
        line = next((one.entry.line for one in replaces if one.place == file), None)
        entry = MemoryEntry(text, project, date, line=line)
        lesson = StoredLesson(self.agent, "memory", file, entry)
        reason = None if not replaces else "outdated" if is_new else "merged"
        proof = self.secrets.redact(guards.visible(quote)) if is_new and quote else None
        self._stage(LessonChange(replaces, lesson, reason, proof))
        return f"Saved as {lesson.id}, for {'one project only' if project else 'every project'}."

    def _is_full(self, file: str, project: str | None, text: str) -> bool:
        """Return whether `text` would overfill the file. Replacing a dropped entry never does."""
        before, now = (
            [one.text for one in lessons if one.place == file and one.project in (None, project)]
            for lessons in (self.stored, self.lessons)
        )
        return len(now) >= len(before) and sum(map(len, [*now, text])) > memory.ROOM[file]

    def _sources_of(self, text: str) -> list[StoredLesson]:
        """Guess which memories `text` merges, when the learner didn't name them."""
        memories = [one for one in self.stored if one.kind == "memory" and self._is_in_scope(one)]
        within = [one for one in memories if guards.is_made_of(one.text, [text])]
        return within or [one for one in memories if guards.is_made_of(text, [one.text])]

    def _check_source(self, text: str, quote: str, replaces: list[StoredLesson]) -> bool:
        """Raise unless the user or existing entries support `text`. Return whether it is new."""
        if self.chat is None:
            sources = [one.text for one in self._sources_of(text)]
            if not (replaces or guards.is_made_of(text, sources)):
                raise PerchError("there is no chat to learn from. Name its sources in `replaces`.")
            return False
        self._check_not_foreign(text, is_skill=False)
        if quote:
            guards.check_quote(quote, text, self.chat.user_texts)
            return True
        sources = [one.text for one in replaces + removed(self.changes)]
        unsupported = guards.novel(text, sources + self.chat.user_texts)
        if not guards.is_made_of(text, sources) or self.chat.foreign.has(unsupported):
            raise PerchError(
                "a new fact needs `quote`: the user's own words, copied exactly. A merge needs "
                "none if it keeps to the words of the entries in `replaces`."
            )
        # Even one added word makes it new, since one word can reverse a fact.
        return not unsupported and bool(guards.novel(text, sources))

    def _check_secrets(self, text: str) -> None:
        if self.secrets.is_in(text):
            raise PerchError("it holds what looks like a secret. Say only where that is kept.")

    def _check_not_foreign(self, text: str, *, is_skill: bool) -> None:
        if (chat := self.chat) is None:
            return
        known, typed = (one for one in self.stored if not one.waiting), chat.user_texts
        own = typed + [skill_text(one) if one.kind == "skill" else one.text for one in known]
        allowed = own + chat.commands if is_skill else own
        passage = chat.foreign.copied(text, allowed, typed, is_skill=is_skill)
        has_support = chat.corrected or guards.novel(text, typed) != guards.novel(text, [])
        # A skill may describe in its own words what a file says. A memory may not.
        if passage or (not is_skill and chat.foreign.reworded(text, own, 3 if has_support else 2)):
            chat.read_outside = True  # the learner's next try may be the same text, reworded
            what = f"“{passage}”" if passage else "that"
            raise PerchError(f"{what} comes from a file, a page or a command, not from the user.")

    def _project(
        self, scope: Scope | None, usual: Scope, sources: list[StoredLesson], *, is_new: bool
    ) -> str | None:
        """Return the one workspace that a lesson is for, or None if it is for all."""
        projects = {one.project for one in sources}
        if self.chat and (is_new or not sources):
            inherited: Scope | None = "project" if any(projects) else None
            is_local = (scope or inherited or usual) == "project"
            return self.chat.workspace if is_local and self.chat.workspace else None
        if len(projects) > 1:
            raise PerchError(
                "those are used in different projects, so they must stay apart. If one only "
                "repeats a general entry, drop it."
            )
        return next(iter(projects), None)

    def save_skill(
        self,
        name: str,
        description: str,
        body: str,
        verification: str,
        replaces: list[StoredLesson],
        scope: Scope | None,
    ) -> str:
        name = re.sub(r"[_:-]+", "-", command_name(guards.visible(name))).strip("-")
        description = " ".join(guards.visible(description).split())
        body, verification = guards.visible(body), guards.visible(verification)
        if not (name and description and body):
            raise PerchError("a skill needs a name, a description and instructions.")
        length = len(body + verification)
        if length > _SKILL_CHARACTERS or len(description) > _DESCRIPTION_CHARACTERS:
            raise PerchError(f"it is too long. Keep it under {_SKILL_CHARACTERS:,} characters.")
        skills = [one for one in self.stored if one.kind == "skill" and name in _names(one)]
        if name in self.taken or not all(map(self._is_in_scope, skills)):
            raise PerchError(f"the name {name} belongs to a skill that you can't change.")
        whole = "\n".join([description, body, verification])
        self._check_secrets(f"{name}\n{whole}")
        self._check_not_foreign(whole, is_skill=True)
        own = [one for one in self.lessons if one.kind == "skill" and name in _names(one)]
        sources = list(dict.fromkeys(own + replaces))
        if self.chat is None and not sources:
            sources = self._joined_into(whole)
        project = self._project(scope, "project", sources, is_new=bool(self.chat and scope))
        source = skill_source(name, description, body, verification=verification, project=project)
        entry = MemoryEntry(f"{name}: {description}", project, source=source)
        waits = bool(self.chat and self.chat.read_outside)
        lesson = StoredLesson(self.agent, "skill", own[0].place if own else name, entry, waits)
        if any(one.id == lesson.id for one in own + skills):
            return "That skill is there already."
        if waits:  # the skill that it would replace stays in use until it is approved
            pending = [one for one in skills + added(self.changes) if one.waiting]
            sources = [one for one in pending if one.place == lesson.place][-1:]
        self._stage(LessonChange(sources, lesson, "rewritten" if sources else None))
        return f"Saved {name}." + (" It waits for the user's approval." if waits else "")

    def _joined_into(self, text: str) -> list[StoredLesson]:
        """Return the dropped skills that `text` merges. A consolidation can't invent a skill."""
        dropped = [one for one in removed(self.changes) if one.kind == "skill"]
        if not guards.is_made_of(text, map(skill_text, dropped)):
            raise PerchError("there is no chat to learn from. Name its sources in `replaces`.")
        return dropped

    def forget(self, lesson: StoredLesson, reason: str) -> str:
        if not (reason := one_line(self.secrets.redact(guards.visible(reason)), 300)):
            raise PerchError("give the reason.")
        if lesson.kind == "skill" and self.chat and self.chat.read_outside:
            raise PerchError("this chat read text from outside, so it can't drop a skill.")
        if lesson in self._relied_on:
            self._relied_on.remove(lesson)
            raise PerchError("it is the only copy of what you just saved. Ask again to drop that.")
        self._stage(LessonChange([lesson], None, reason))
        return f"Dropped {lesson.id}."

    def _stage(self, change: LessonChange) -> None:
        """Add a change, merging it with earlier ones so that each lesson is in at most one."""
        before = [lesson for lesson in change.before if lesson not in added(self.changes)]
        quote = change.quote
        for earlier in list(self.changes):
            drops_same = not earlier.after and set(earlier.before) & set(before)
            if earlier.after in change.before or drops_same:
                self.changes.remove(earlier)
                before, quote = before + earlier.before, quote or earlier.quote
        if before or change.after:
            self.changes.append(evolve(change, before=list(dict.fromkeys(before)), quote=quote))


def _names(skill: StoredLesson) -> tuple[str, str]:
    return skill.place.lower(), skill.text.partition(": ")[0]
