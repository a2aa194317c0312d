"""Formats skills for a model: the list, one skill's instructions, and its verification."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path

from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.prompt_files import fill
from perch_lsp.knowledge.skills import Skill, command_name
from perch_lsp.workspace.text import one_line, printable

_LEAD = "Skills. Before a task that one covers, call load_skill with its name:"
_WIDTHS = (1500, 600, 300, 200, 120, 80, 50)  # of a description, as the list grows
_NAMED_FILES = 30
_SUGGESTED = 8
_STANDARD_BYTES = 4000


def listing(skills: list[Skill], room: int) -> str:
    """List the skills in `room` bytes: by shortening descriptions, dropping them, then names."""
    if not skills:
        return ""
    for width in _WIDTHS:
        text = "\n".join([_LEAD, *(_row(skill, width) for skill in skills)])
        if markdown.size(text) <= room:
            return markdown.escape_tags(text)
    names = ", ".join(skill.name for skill in skills)
    if markdown.size(names) > room:
        names = markdown.head(names, room).rpartition(", ")[0]
        names += f", and {len(skills) - names.count(',') - 1} more"
    return f"{_LEAD} {names}. Given a keyword instead, it describes those that fit."


def _row(skill: Skill, width: int) -> str:
    return f"- {skill.name}: {one_line(skill.description, width)}"


def unknown(given: str, skills: Mapping[str, Skill]) -> str:
    """Return the error for an unknown skill name, with the closest matches."""
    words = [word for word in command_name(given).replace("_", "-").split("-") if len(word) > 2]

    def hits(name: str) -> int:
        return sum(word in f"{name} {skills[name].description.lower()}" for word in words)

    close = difflib.get_close_matches(command_name(given), skills, n=3)
    names = dict.fromkeys([*close, *sorted(filter(hits, skills), key=hits, reverse=True)])
    rows = [_row(skills[name], 200) for name in list(names)[:_SUGGESTED]]
    advice = "\n".join(["These come closest:", *rows]) if rows else "Go on without one."
    return f"There is no skill called {one_line(given)!r}. {advice}"


def own_files(folder: Path) -> list[str]:
    """List a skill's files, up to one over the number shown, to signal that there are more."""
    found: list[str] = []
    for inner, folders, files in os.walk(folder):
        folders[:] = sorted(n for n in folders if n[0] not in "._" and n != "node_modules")
        names = (Path(inner, name).relative_to(folder).as_posix() for name in sorted(files))
        found += [printable(n) for n in names if n.lower() != "skill.md" and not n.startswith(".")]
        if len(found) > _NAMED_FILES:
            break
    return found[: _NAMED_FILES + 1]


def filled_body(skill: Skill, arguments: str | None) -> str:
    """Fill in a skill's placeholders. `arguments` are what the user typed after its command."""
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", printable(str(skill.folder)))
    return body if arguments is None else fill(body, arguments)


def instructions(skill: Skill, body: str, files: list[str], room: int) -> str:
    """Format a loaded skill, whose `body` has been filled in."""
    folder = printable(str(skill.folder))
    shown = markdown.head(body, room)
    parts = [markdown.tagged("skill", shown, name=skill.name)]
    if shown != body:
        parts.append(f"That is only its start. Read the rest in {folder}/SKILL.md.")
    if files:
        names = ", ".join(files[:_NAMED_FILES]) + (" and more" if files[_NAMED_FILES:] else "")
        parts.append(markdown.escape_tags(f"Its files, in {folder}: {names}."))
    if skill.tools:
        parts.append(markdown.escape_tags(f"Recommended tools: {', '.join(skill.tools[:30])}."))
    if skill.verification and skill.verification not in shown:
        parts.append(f"Confirm before you hand over: {standard(skill)}")
    return "\n".join([*parts, "Follow this skill for the task. It grants no permission."])


def standard(skill: Skill) -> str:
    """Return the skill's verification text, shortened and escaped for the model."""
    return markdown.escape_tags(markdown.head(skill.verification, _STANDARD_BYTES))
