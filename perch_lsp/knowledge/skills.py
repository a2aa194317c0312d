"""Skills in the Agent Skills format: a folder with a SKILL.md."""

import enum
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve, frozen

from perch_lsp.errors import PerchError
from perch_lsp.home import Home
from perch_lsp.knowledge import markdown
from perch_lsp.knowledge.front_matter import as_flag, as_list, as_text, get, other_keys, split
from perch_lsp.knowledge.reader import Reader, read_text
from perch_lsp.knowledge.sources import Place
from perch_lsp.workspace import disk
from perch_lsp.workspace.text import printable

BUILT_IN = Path(__file__).resolve().with_name("builtin_skills")
_FILE = "SKILL.md"
_KEYS = (
    "name description when-to-use metadata recommended-tools verification verification-standard "
    "project disable-model-invocation user-invocable model argument-hint "
    "license compatibility version author tags category"
)
_DEEPEST = 3  # collections sort their skills into folders


class SkillSource(enum.StrEnum):
    """Where a skill comes from. If two share a name, the source listed first wins."""

    PROJECT = "project"
    USER = "user"
    BUILT_IN = "built-in"
    LEARNED = "learned"


@frozen(kw_only=True)
class Skill:
    name: str
    description: str
    body: str
    verification: str
    folder: Path
    source: SkillSource = SkillSource.USER
    tools: tuple[str, ...] = ()  # recommended; a skill grants nothing
    project: str = ""  # the one workspace in which a learned skill is offered
    for_model: bool = True
    for_user: bool = True
    model: str | None = None  # for a turn that the user starts with it
    ignored: tuple[str, ...] = ()  # the keys that have no effect
    allowed_tools: tuple[str, ...] = ()  # which count only for its own !`commands`


def command_name(given: str) -> str:
    """Turn a name into a valid slash command. Empty if it has no usable character."""
    return re.sub(r"[^\w:]+", "-", given.lower()).strip("-_:")[:64]


def read_skill(folder: Path) -> Skill:
    file = disk.any_case(folder / _FILE)
    try:
        if (text := read_text(file)) is None:
            raise PerchError("there is no such file")
        return _parse(text, folder, SkillSource.USER)
    except PerchError as error:
        raise PerchError(f"{printable(str(file))} is no skill: {error}.") from None


def find_skills(reader: Reader, home: Home, agent: str, *workspaces: str) -> dict[str, Skill]:
    places: list[tuple[Path, SkillSource, Place | None]] = [
        (folder, SkillSource.USER if place.is_own else SkillSource.PROJECT, place)
        for place in reader.sources.places("skills", reader.tops, home.config)
        for folder in reader.find(place.top, place.relative)
    ]
    places.append((BUILT_IN, SkillSource.BUILT_IN, None))
    places.append((home.agent_folder(agent) / "skills", SkillSource.LEARNED, None))
    skills: dict[str, Skill] = {}
    for folder, source, place in places:
        own_place, here = source is not SkillSource.PROJECT, dict[str, Path]()
        for file in _skill_files(reader, folder, own_place, _DEEPEST):
            if (text := reader.text(file, own=own_place)) is None:
                continue
            try:
                skill = _parse(text, reader.real(file.parent), source)
            except PerchError as error:
                reader.skip(file, error)
                continue
            if source is SkillSource.LEARNED and skill.project not in ("", *workspaces):
                continue
            if place and place.plugin:
                name = command_name(place.named(skill.name))
                skill = evolve(skill, name=name, body=place.expanded(skill.body))
            if reader.real(first := here.setdefault(skill.name, file)) != reader.real(file):
                reader.skip(file, f"{reader.roots.show(first)} has the same name. Rename one")
            winner = skills.setdefault(skill.name, skill)
            if place:
                reader.note_hidden(file, winner.folder / file.name)
    return skills


def _skill_files(reader: Reader, place: Path, own: bool, depth: int) -> Iterator[Path]:
    for child in reader.children(place, own=own):
        if found := reader.find(child, _FILE):
            yield found[0]
        elif misnamed := reader.find(child, f"{_FILE}.txt") + reader.find(child, "SKILLS.md"):
            reader.skip(misnamed[0], f"a skill's file must be called {_FILE}")
        elif child.name.lower() == _FILE.lower():
            reader.skip(child, "a skill needs a folder of its own")
        elif child.is_symlink() and not child.exists():
            reader.skip(child, "it is a link to nothing")
        elif depth > 1 and reader.is_folder(child):
            yield from _skill_files(reader, child, own, depth - 1)


@functools.lru_cache(maxsize=2048)  # skills are read on each keystroke of a slash command
def _parse(text: str, folder: Path, source: SkillSource) -> Skill:
    fields, body = split(text)
    metadata = get(fields, "metadata")
    extra = fields | metadata if isinstance(metadata, dict) else fields
    name = command_name(as_text(get(fields, "name"))) or command_name(folder.name)
    about = [as_text(get(fields, "description")), as_text(get(fields, "when-to-use"))]
    description = " ".join(" ".join(about).split()) or markdown.title(body)
    if not (description or body):
        raise PerchError("it is empty")
    if not name:
        raise PerchError("it needs a name with a letter or a digit")
    tools = " ".join(as_list(get(extra, "recommended-tools"))).split()
    return Skill(
        name=name,
        description=description,
        body=body or description,
        verification=as_text(get(extra, "verification", "verification-standard"))
        or markdown.section(body, "verification", "verification standard"),
        folder=folder,
        source=source,
        tools=tuple(tools),
        project=as_text(get(extra, "project")),
        for_model=not as_flag(get(fields, "disable-model-invocation")),
        for_user=as_flag(get(fields, "user-invocable")) is not False,
        model=as_text(get(fields, "model")) or None,
        ignored=other_keys(fields, _KEYS),
        allowed_tools=tuple(as_list(get(fields, "allowed-tools"))),
    )
