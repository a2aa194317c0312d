"""Reads and writes an agent's lesson files. Everything here blocks, so call it in a thread."""

import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path

from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.knowledge import memory
from perch_lsp.knowledge.decoding import decode_text
from perch_lsp.knowledge.memory_file import MemoryEntry
from perch_lsp.knowledge.skills import read_skill
from perch_lsp.learning.lessons import StoredLesson
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import view

_SKILL_FILE = "SKILL.md"
Files = dict[Path, bytes | None]  # None: there is no such file


def skill_source(name: str, description: str, body: str, **metadata: str | None) -> str:
    """Return the text of a SKILL.md."""
    quoted = functools.partial(json.dumps, ensure_ascii=False)
    extra = [f"  {key}: {quoted(value)}" for key, value in metadata.items() if value]
    head = [f"name: {quoted(name)}", f"description: {quoted(description)}"]
    return "\n".join(["---", *head, *(["metadata:", *extra] if extra else []), "---", "", body, ""])


def skill_text(skill: StoredLesson) -> str:
    return view(decode_text(_skill_bytes(skill)))


def _skill_bytes(skill: StoredLesson) -> bytes:
    return (skill.entry.source or "").encode("utf-8", "surrogateescape")


class LessonFiles:
    def __init__(self, home: Home, agent: str) -> None:
        self._home, self._agent, self._folder = home, agent, home.agent_folder(agent)

    def _skills(self, waiting: bool) -> Path:
        """Return the skills folder. Unapproved skills are kept where chats don't look."""
        return self._home.state / "waiting" / self._agent if waiting else self._folder / "skills"

    def path(self, lesson: StoredLesson) -> Path:
        if lesson.kind == "memory":
            return memory.path_of(self._folder, lesson.place)
        return disk.any_case(self._skills(lesson.waiting) / lesson.place / _SKILL_FILE).resolve()

    def read(self) -> tuple[list[StoredLesson], list[str]]:
        """Return the lessons, and an error message for each memory file that can't be read."""
        memories, problems = memory.read(self._folder)
        lessons = [StoredLesson(self._agent, "memory", one.file, one.entry) for one in memories]
        return [*lessons, *self._read_skills(False), *self._read_skills(True)], problems

    def _read_skills(self, waiting: bool) -> Iterator[StoredLesson]:
        for folder in sorted(self._skills(waiting).glob("*")):
            with contextlib.suppress(PerchError, OSError):  # the skills' loader reports it
                data = disk.read_bytes(disk.any_case(folder / _SKILL_FILE)) or b""
                skill, source = read_skill(folder), data.decode("utf-8", "surrogateescape")
                text = f"{skill.name}: {skill.description}"
                entry = MemoryEntry(text, skill.project or None, source=source)
                yield StoredLesson(self._agent, "skill", folder.name, entry, waiting)

    def is_in_the_way(self, add: list[StoredLesson], remove: list[StoredLesson]) -> Path | None:
        """Return a skill file that the change would overwrite without knowing its content."""
        for skill in (lesson for lesson in add if lesson.kind == "skill"):
            known = [_skill_bytes(one) for one in (skill, *remove) if one.place == skill.place]
            if disk.read_bytes(self.path(skill)) not in (None, *known):
                return self.path(skill)
        return None

    def apply(self, add: list[StoredLesson], remove: list[StoredLesson]) -> None:
        """Write the changes. It is idempotent, rolls back on failure, and is safe to kill."""
        written: Files = {}
        try:
            final = self._files(add, remove, remove)
            # Write additions first, since an entry's replacement may be in another file.
            steps = [self._files(add, [], remove), final] if remove and len(final) > 1 else [final]
            for path, data in (pair for step in steps for pair in step.items()):
                if (before := disk.read_bytes(path)) != data:
                    self._write(path, data)
                    written.setdefault(path, before)
        except OSError as error:
            for path, data in written.items():
                with contextlib.suppress(OSError):
                    self._write(path, data)
            raise PerchError(
                f"Perch can't write in {Path(error.filename or self._folder / '_').parent} "
                f"({error.strerror}), so nothing was changed. Check its permissions and the disk."
            ) from error

    def _files(
        self, add: list[StoredLesson], remove: list[StoredLesson], replaceable: list[StoredLesson]
    ) -> Files:
        """Return the new content of each file that changes."""
        files: Files = {}
        for name in memory.ROOM:
            new, old = (
                [one.entry for one in lessons if (one.kind, one.place) == ("memory", name)]
                for lessons in (add, remove)
            )
            if new or old:
                data = memory.open_file(self._folder, name).changed(new, old)
                files[memory.path_of(self._folder, name)] = data
        for skill in (lesson for lesson in remove if lesson.kind == "skill"):
            if disk.read_bytes(self.path(skill)) == _skill_bytes(skill):
                files[self.path(skill)] = None
        for skill in (lesson for lesson in add if lesson.kind == "skill"):
            if not self.is_in_the_way([skill], replaceable):
                files[self.path(skill)] = _skill_bytes(skill)
        return files

    def _write(self, path: Path, data: bytes | None) -> None:
        if data is None:
            path.unlink(missing_ok=True)
            if path.name.lower() == _SKILL_FILE.lower():
                with contextlib.suppress(OSError):  # the user may keep other files there
                    path.parent.rmdir()
            return
        if path.is_relative_to(self._home.state):
            self._home.state_folder(*path.parent.relative_to(self._home.state).parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        disk.write_atomically(path, data)
